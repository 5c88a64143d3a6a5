//! Finds for each aggregate how it follows its changes. An average becomes a sum and a count.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::execution::FunctionRegistry;
use datafusion::functions_aggregate::count::{count, count_udaf};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{
    self as logical, AggregateUDF, Expr, ExprSchemable, cast, ident, lit,
};

use super::{Lowering, Rows, obstacle};
use crate::error::Result;
use crate::incremental::keys::can_be_key;
use crate::incremental::node::{Aggregate, Op, Rule};
use crate::incremental::sums::{average, steady_sum};

/// Over whole numbers or decimals, these give one value in whatever order the rows come.
const ORDERLESS: [&str; 9] =
    ["approx_count_distinct", "avg", "bit_and", "bit_or", "bit_xor", "count", "max", "min", "sum"];

type Calls = Vec<(Expr, Rule)>;

/// Whether a function of this name and result depends on no order.
pub(super) fn is_orderless(name: &str, result: &DataType) -> bool {
    matches!(name, "min" | "max" | "bool_and" | "bool_or" | "count_if")
        || ORDERLESS.contains(&name) && !result.is_floating()
}

impl Lowering<'_> {
    pub(super) fn aggregate(&mut self, plan: &logical::Aggregate) -> Result<Rows> {
        if plan.group_expr.iter().any(|group| matches!(group, Expr::GroupingSet(_))) {
            return Err(obstacle("ROLLUP, CUBE or GROUPING SETS"));
        }
        let mut rows = self.lower(&plan.input)?;
        let own = |exprs: &[Expr]| -> Result<Vec<_>> {
            exprs.iter().map(|expr| rows.translated(expr, plan.input.schema())).collect()
        };
        let (groups, given) = (own(&plan.group_expr)?, own(&plan.aggr_expr)?);
        let mut names = self.as_columns(&mut rows, groups)?;
        let mut groups = Vec::new();
        for name in &names {
            groups.extend((!groups.contains(name)).then(|| name.clone()));
        }
        let schema = DFSchema::try_from(rows.node.schema.clone())?;
        let mut calls = vec![(self.named(count(lit(1_i64)), "rows"), Rule::Count)];
        let mut values = Vec::from_iter(groups.iter().map(ident));
        for (call, field) in given.iter().zip(&plan.schema.fields()[names.len()..]) {
            let Expr::AggregateFunction(call) = call else {
                return Err(obstacle(format!("the aggregate {}", field.name())));
            };
            let value = self.value_of(call, &given, &schema, &mut calls)?;
            let value = match value {
                Expr::Column(_) if values.contains(&value) => {
                    names.push(value.qualified_name().1);
                    continue;
                }
                Expr::Column(_) => value,
                computed => self.named(computed, call.func.name()),
            };
            names.push(value.qualified_name().1);
            values.push(value);
        }
        let node = self.node(Op::Aggregate(Aggregate { groups, calls }), vec![rows.node])?;
        Ok(Rows { node: self.node(Op::Project(values), vec![node])?, names })
    }

    /// The value of `call` in terms of `calls`, to which it adds what that takes.
    fn value_of(
        &mut self,
        call: &AggregateFunction,
        given: &[Expr],
        schema: &DFSchema,
        calls: &mut Calls,
    ) -> Result<Expr> {
        let whole = Expr::AggregateFunction(call.clone());
        let name = call.func.name().trim_start_matches("_float_");
        let result = whole.get_type(schema)?;
        let like = |func: Arc<AggregateUDF>, value: Expr| {
            let mut params = call.params.clone();
            params.args = vec![value];
            Expr::AggregateFunction(AggregateFunction { func, params })
        };
        let in_doubles = |value: &Expr| value.clone().cast_to(&DataType::Float64, schema);
        let is_exact = |it: &DataType| matches!(it, DataType::Int64 | DataType::Decimal128(..));
        let rule = match (name, &call.params.args[..], call.params.distinct) {
            ("min" | "bool_and", ..) if can_be_key(&result) || result.is_floating() => Rule::Min,
            ("max" | "bool_or", ..) if can_be_key(&result) || result.is_floating() => Rule::Max,
            ("count" | "count_if", _, false) => Rule::Count,
            ("sum", _, false) if is_exact(&result) => Rule::ExactSum,
            ("sum", [value], false) if result.is_floating() => {
                let sum = self.add(like(steady_sum(), in_doubles(value)?), Rule::FloatSum, calls);
                return Ok(if result == DataType::Float64 { sum } else { cast(sum, result) });
            }
            ("avg", [value], false) if result.is_floating() || is_exact(&result) => {
                let value = match value {
                    Expr::Cast(cast)
                        if cast.expr.get_type(schema)?.is_signed_integer()
                            && *cast.field.data_type() == DataType::Float64 =>
                    {
                        &cast.expr
                    }
                    other => other,
                };
                let exact = |value| Result::<_>::Ok(like(self.state.udaf("sum")?, value));
                let (sum, rule) = match value.get_type(schema)? {
                    // An average is in range where the sum may not be.
                    DataType::Int64 if !given.contains(&exact(value.clone())?) => {
                        (exact(cast(value.clone(), DataType::Decimal128(20, 0)))?, Rule::ExactSum)
                    }
                    DataType::Decimal128(..) => (exact(value.clone())?, Rule::ExactSum),
                    whole if whole.is_signed_integer() => {
                        (exact(value.clone().cast_to(&DataType::Int64, schema)?)?, Rule::ExactSum)
                    }
                    _ => (like(steady_sum(), in_doubles(value)?), Rule::FloatSum),
                };
                let sum = self.add(sum, rule, calls);
                let count = self.add(like(count_udaf(), value.clone()), Rule::Count, calls);
                return Ok(average(sum, count, result));
            }
            _ => Rule::Recompute,
        };
        let value = self.add(whole, rule, calls);
        if !is_orderless(name, &result) {
            self.unsteady.insert(value.qualified_name().1);
        }
        Ok(value)
    }

    /// The column of a call, which may be there already.
    fn add(&mut self, call: Expr, rule: Rule, calls: &mut Calls) -> Expr {
        let is_same = |known: &&(Expr, Rule)| known.0.clone().unalias() == call;
        if let Some((known, _)) = calls.iter().find(is_same) {
            return ident(known.qualified_name().1);
        }
        let rule = if self.check_steady(&call).is_ok() { rule } else { Rule::Recompute };
        let like = match &call {
            Expr::AggregateFunction(call) => call.func.name().to_owned(),
            _ => String::new(),
        };
        let call = self.named(call, &like);
        let column = ident(call.qualified_name().1);
        calls.push((call, rule));
        column
    }
}
