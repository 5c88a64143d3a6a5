//! Settles, before DataFusion does, the conversions on which it differs from Flink.
//!
//! Where a float meets a decimal, DataFusion makes both `DECIMAL(30, 15)`, which fails on 1E20 and
//! makes 1E-20 zero; Flink makes both doubles. And DataFusion casts rows by name, not position.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, Operator, Projection, Union, cast, lit,
};
use paimon_core::Field;

use crate::convert::convert;

/// The functions whose arguments take one common type.
const UNIFYING: [&str; 6] = ["coalesce", "greatest", "least", "make_array", "nullif", "nvl"];

pub(super) fn adapt_plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let adapted = plan.transform_up_with_subqueries(|node| {
        let node = match node {
            LogicalPlan::Union(union) => adapt_union(union)?,
            other => {
                let (schema, names) = (merge_schema(&other.inputs()), NamePreserver::new(&other));
                let adapt = |expr: Expr| {
                    let name = names.save(&expr);
                    Ok(adapt_expr(expr, &schema)?.update_data(|expr| name.restore(expr)))
                };
                other.map_expressions(adapt)?.data.recompute_schema()?
            }
        };
        Ok(Transformed::yes(node))
    });
    Ok(adapted?.data)
}

pub(super) fn adapt_expr(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut expr| {
        match &mut expr {
            Expr::BinaryExpr(binary)
                if !matches!(binary.op, Operator::And | Operator::Or | Operator::StringConcat) =>
            {
                unify([&mut *binary.left, &mut *binary.right], schema);
            }
            Expr::Between(range) => {
                unify([&mut *range.expr, &mut *range.low, &mut *range.high], schema)
            }
            Expr::InList(list) => unify(list.list.iter_mut().chain([&mut *list.expr]), schema),
            Expr::ScalarFunction(call) if UNIFYING.contains(&call.name()) => {
                unify(&mut call.args, schema)
            }
            Expr::Case(case) => {
                let (tests, results): (Vec<_>, Vec<_>) = case
                    .when_then_expr
                    .iter_mut()
                    .map(|(when, then)| (&mut **when, &mut **then))
                    .unzip();
                unify(tests.into_iter().chain(case.expr.as_deref_mut()), schema);
                unify(results.into_iter().chain(case.else_expr.as_deref_mut()), schema);
            }
            Expr::InSubquery(test) => {
                let listed = &mut test.subquery.subquery;
                if test.expr.get_type(schema).is_ok_and(|tested| tested.is_floating()) {
                    *listed = with_doubles(listed, |_| true)?;
                } else if is_float_column(listed, 0) {
                    decimal_to_double(&mut test.expr, schema);
                }
            }
            Expr::Cast(cast) => {
                let target = cast.field.data_type();
                if let Some(float) = nearest_float(&cast.expr, target) {
                    expr = float;
                } else if target.is_nested()
                    && let Ok(paimon) = paimon_core::DataType::from_arrow(target)
                    && paimon.to_arrow() == *target
                {
                    expr = convert(std::mem::take(&mut cast.expr), &Field::new("CAST", paimon));
                }
            }
            _ => return Ok(Transformed::no(expr)),
        }
        Ok(Transformed::yes(expr))
    })
}

/// If one operand is a float, makes the decimals among them doubles. The same goes for the parts
/// of `ROW`, `ARRAY` and `MAP` literals.
fn unify<'a>(operands: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) {
    let operands: Vec<_> = operands.into_iter().collect();
    if operands.iter().any(|operand| operand.get_type(schema).is_ok_and(|t| t.is_floating())) {
        return operands.into_iter().for_each(|operand| decimal_to_double(operand, schema));
    }
    let mut parts = BTreeMap::<usize, Vec<&mut Expr>>::new();
    for operand in operands {
        // DataFusion plans `ROW(...)` as `struct(...)` under an alias.
        let operand = if let Expr::Alias(alias) = operand { &mut *alias.expr } else { operand };
        let Expr::ScalarFunction(call) = operand else { continue };
        match call.name() {
            "make_array" => parts.entry(0).or_default().extend(&mut call.args),
            "struct" | "map" => {
                for (position, part) in call.args.iter_mut().enumerate() {
                    parts.entry(position).or_default().push(part);
                }
            }
            _ => {}
        }
    }
    parts.into_values().for_each(|alike| unify(alike, schema));
}

fn decimal_to_double(expr: &mut Expr, schema: &DFSchema) {
    if expr.get_type(schema).is_ok_and(|data_type| data_type.is_decimal()) {
        *expr = nearest_float(expr, &DataType::Float64)
            .unwrap_or_else(|| cast(expr.clone(), DataType::Float64));
    }
}

/// A decimal literal as a float. Arrow's cast divides, and can miss the nearest float.
fn nearest_float(expr: &Expr, target: &DataType) -> Option<Expr> {
    let text = match expr.as_literal()? {
        ScalarValue::Decimal128(Some(digits), _, scale) => {
            format!("{digits}e{}", -i32::from(*scale))
        }
        ScalarValue::Decimal256(Some(digits), _, scale) => {
            format!("{digits}e{}", -i32::from(*scale))
        }
        _ => return None,
    };
    match target {
        DataType::Float32 => text.parse::<f32>().ok().map(lit),
        DataType::Float64 => text.parse::<f64>().ok().map(lit),
        _ => None,
    }
}

fn adapt_union(union: Union) -> Result<LogicalPlan> {
    let has_float = |index| union.inputs.iter().any(|input| is_float_column(input, index));
    let inputs = union.inputs.iter().map(|input| with_doubles(input, has_float));
    Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?).map(LogicalPlan::Union)
}

fn is_float_column(plan: &LogicalPlan, index: usize) -> bool {
    plan.schema().fields().get(index).is_some_and(|field| field.data_type().is_floating())
}

/// The plan with the `chosen` among its decimal columns as doubles.
fn with_doubles(
    plan: &Arc<LogicalPlan>,
    chosen: impl Fn(usize) -> bool,
) -> Result<Arc<LogicalPlan>> {
    let mut changed = false;
    let columns = plan.schema().iter().enumerate().map(|(index, (table, field))| {
        let column = Expr::from((table, field));
        if !(field.data_type().is_decimal() && chosen(index)) {
            return column;
        }
        changed = true;
        cast(column, DataType::Float64).alias_qualified(table.cloned(), field.name())
    });
    let columns = columns.collect();
    Ok(match changed {
        true => Arc::new(LogicalPlan::Projection(Projection::try_new(columns, plan.clone())?)),
        false => plan.clone(),
    })
}
