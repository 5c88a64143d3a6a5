//! Settles, before DataFusion does, the conversions on which it differs from Flink.
//!
//! Where a float meets a decimal, DataFusion makes both `DECIMAL(30, 15)`, which fails on 1E20 and
//! makes 1E-20 zero; Flink makes both doubles.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Projection, Union, cast, lit,
};

use super::arithmetic::{
    merge_numbers, null_if, on_decimals, restore_operator, settle_call, type_of_remainder,
};
use super::calls::adapt_call;
use super::casts::flink_cast;
use super::decimals::widen_compared;
use super::times::{Meeting, as_timestamp, unify_times};

/// The functions whose arguments take one common type.
const UNIFYING: [&str; 6] = ["coalesce", "greatest", "least", "make_array", "nullif", "nvl"];

pub(super) fn adapt_plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let adapted = plan.transform_up_with_subqueries(|node| {
        let node = match with_common_keys(node) {
            LogicalPlan::Union(union) => adapt_union(super::rows::with_common_fields(union)?)?,
            LogicalPlan::Unnest(unnest) => super::unnest::without_keys(unnest)?,
            other => {
                let (schema, names) = (merge_schema(&other.inputs()), NamePreserver::new(&other));
                let adapt = |expr| under_its_name(expr, &names, &|expr| adapt_expr(expr, &schema));
                let other = other.map_subqueries(|inner| with_outer_types(inner, &schema))?.data;
                with_new_types(other.map_expressions(adapt)?.data)?
            }
        };
        Ok(Transformed::yes(node))
    });
    Ok(adapted?.data)
}

/// Tells a subquery the types that the columns around it have by now.
fn with_outer_types(subquery: LogicalPlan, outer: &DFSchema) -> Result<Transformed<LogicalPlan>> {
    let retype = |expr: Expr| match &expr {
        Expr::OuterReferenceColumn(planned, column)
            if let Ok((_, field)) = outer.qualified_field_from_column(column)
                && field.data_type() != planned.data_type() =>
        {
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field.clone(), column.clone())))
        }
        _ => Ok(Transformed::no(expr)),
    };
    subquery.transform_up(|node| {
        let node = node.map_expressions(|expr| expr.transform_up(retype))?;
        if node.transformed { node.map_data(LogicalPlan::recompute_schema) } else { Ok(node) }
    })
}

fn with_new_types(node: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Values(rows) = node else { return node.recompute_schema() };
    let mut cells = rows.values.iter().flat_map(|row| row.iter().zip(rows.schema.fields()));
    match cells
        .all(|(cell, it)| cell.get_type(&rows.schema).is_ok_and(|own| own == *it.data_type()))
    {
        true => Ok(LogicalPlan::Values(rows)),
        false => LogicalPlanBuilder::values(rows.values)?.build(),
    }
}

/// Rewrites an expression of a plan, and keeps the names by which later steps know its columns.
pub(crate) fn under_its_name(
    expr: Expr,
    names: &NamePreserver,
    rewrite: &dyn Fn(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<Expr>> {
    // Each part of a `ROLLUP` is a column, and `GROUPING` must name it by an equal expression.
    let is_grouping =
        matches!(&expr, Expr::AggregateFunction(call) if call.func.name() == "grouping");
    if is_grouping || matches!(expr, Expr::GroupingSet(_)) {
        return expr.map_children(|part| under_its_name(part, names, rewrite));
    }
    let name = names.save(&expr);
    Ok(rewrite(expr)?.update_data(|expr| name.restore(expr)))
}

pub(super) fn adapt_expr(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    expr.transform_up(|mut expr| {
        expr = restore_operator(expr);
        match &mut expr {
            Expr::BinaryExpr(binary)
                if !matches!(binary.op, Operator::And | Operator::Or | Operator::StringConcat) =>
            {
                let is_arithmetic = binary.op.is_numerical_operators();
                let meeting = if is_arithmetic { Meeting::Arithmetic } else { Meeting::Compared };
                unify([&mut *binary.left, &mut *binary.right], meeting, schema);
                if let Some(exact) = on_decimals(binary, schema)? {
                    expr = exact;
                } else if let Some(narrower) = type_of_remainder(binary, schema) {
                    expr = cast(expr, narrower);
                }
            }
            Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => {
                // DataFusion would spell these otherwise than `CAST` does.
                let differs = |own: DataType| {
                    own.is_floating() || own.is_temporal() || own == DataType::Boolean
                };
                let types = [&binary.left, &binary.right].map(|side| side.get_type(schema).ok());
                if types.iter().flatten().all(|own| !own.is_nested())
                    && types.into_iter().flatten().any(differs)
                {
                    let sides =
                        vec![std::mem::take(&mut *binary.left), std::mem::take(&mut *binary.right)];
                    expr = crate::functions::numbers::call("concat", sides)?;
                }
            }
            Expr::Between(range) => unify(
                [&mut *range.expr, &mut *range.low, &mut *range.high],
                Meeting::Compared,
                schema,
            ),
            Expr::InList(list) => {
                unify(list.list.iter_mut().chain([&mut *list.expr]), Meeting::Compared, schema)
            }
            Expr::ScalarFunction(call) if UNIFYING.contains(&call.name()) => {
                let equals = |mut left, mut right| {
                    unify([&mut left, &mut right], Meeting::Compared, schema);
                    Expr::eq(left, right)
                };
                match null_if(call, schema, equals) {
                    Some(typed) => expr = typed,
                    None => unify(&mut call.args, Meeting::Merged, schema),
                }
            }
            Expr::ScalarFunction(call) if let Some(typed) = settle_call(call, schema) => {
                expr = typed
            }
            Expr::ScalarFunction(call) => match adapt_call(call, schema) {
                Some(adapted) => expr = adapted,
                None => return Ok(Transformed::no(expr)),
            },
            Expr::Case(case) => {
                let (tests, results): (Vec<_>, Vec<_>) = case
                    .when_then_expr
                    .iter_mut()
                    .map(|(when, then)| (&mut **when, &mut **then))
                    .unzip();
                unify(tests.into_iter().chain(case.expr.as_deref_mut()), Meeting::Compared, schema);
                unify(
                    results.into_iter().chain(case.else_expr.as_deref_mut()),
                    Meeting::Merged,
                    schema,
                );
            }
            Expr::InSubquery(test) => {
                let listed = &mut test.subquery.subquery;
                let tested = test.expr.get_type(schema).unwrap_or(DataType::Null);
                let types = [tested, column_type(listed, 0)];
                *listed = with_common_types(listed, |_| types.to_vec())?;
                if let Some(common) = common_type(&types[0], &types) {
                    *test.expr = nearest_float(&test.expr, &common)
                        .unwrap_or_else(|| cast(*test.expr.clone(), common));
                }
            }
            Expr::Cast(cast) => {
                let target = cast.field.data_type();
                if let Some(float) = nearest_float(&cast.expr, target) {
                    expr = float;
                } else if let Some(own) = flink_cast("_cast", &cast.expr, target, schema)? {
                    expr = own;
                }
            }
            Expr::TryCast(cast) => {
                let target = cast.field.data_type();
                if let Some(own) = flink_cast("_try_cast", &cast.expr, target, schema)? {
                    expr = own;
                }
            }
            _ => return Ok(Transformed::no(expr)),
        }
        Ok(Transformed::yes(expr))
    })
}

/// Settles times, and if one operand is a float, makes the decimals among them doubles. The same goes
/// for the parts of `ROW`, `ARRAY` and `MAP` literals.
fn unify<'a>(
    operands: impl IntoIterator<Item = &'a mut Expr>,
    meeting: Meeting,
    schema: &DFSchema,
) {
    let mut operands: Vec<_> = operands.into_iter().collect();
    unify_times(&mut operands, meeting, schema);
    if operands.iter().any(|operand| operand.get_type(schema).is_ok_and(|t| t.is_floating())) {
        operands.iter_mut().for_each(|operand| decimal_to_double(operand, schema));
    } else if meeting == Meeting::Compared {
        widen_compared(&mut operands, schema);
    }
    if meeting == Meeting::Merged {
        merge_numbers(&mut operands, schema);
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
    parts.into_values().for_each(|alike| unify(alike, Meeting::Merged, schema));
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
    let types = |index| union.inputs.iter().map(|input| column_type(input, index)).collect();
    let inputs = union.inputs.iter().map(|input| with_common_types(input, types));
    Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?).map(LogicalPlan::Union)
}

/// The columns of `USING` are paired by no operator.
fn with_common_keys(mut node: LogicalPlan) -> LogicalPlan {
    let LogicalPlan::Join(join) = &mut node else { return node };
    for (left, right) in &mut join.on {
        let types = [left.get_type(join.left.schema()), right.get_type(join.right.schema())];
        let types = types.map(|known| known.unwrap_or(DataType::Null));
        for (key, own) in [left, right].into_iter().zip(&types) {
            if let Some(common) = common_type(own, &types) {
                *key = cast(key.clone(), common);
            }
        }
    }
    node
}

fn column_type(plan: &LogicalPlan, index: usize) -> DataType {
    plan.schema().fields().get(index).map_or(DataType::Null, |field| field.data_type().clone())
}

/// The type that a column must take to meet the `others`, where DataFusion would choose another.
fn common_type(own: &DataType, others: &[DataType]) -> Option<DataType> {
    match own.is_decimal() && others.iter().any(DataType::is_floating) {
        true => Some(DataType::Float64),
        false => as_timestamp(own, others),
    }
}

/// The plan with each column fit to meet the `others` of its position.
fn with_common_types(
    plan: &Arc<LogicalPlan>,
    others: impl Fn(usize) -> Vec<DataType>,
) -> Result<Arc<LogicalPlan>> {
    let mut changed = false;
    let columns = plan.schema().iter().enumerate().map(|(index, (table, field))| {
        let column = Expr::from((table, field));
        let Some(common) = common_type(field.data_type(), &others(index)) else { return column };
        changed = true;
        cast(column, common).alias_qualified(table.cloned(), field.name())
    });
    let columns = columns.collect();
    Ok(match changed {
        true => Arc::new(LogicalPlan::Projection(Projection::try_new(columns, plan.clone())?)),
        false => plan.clone(),
    })
}
