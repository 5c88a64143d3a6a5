//! Gives the `MIN` and `MAX` of floats within groups the order that floats sort in.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;

use super::under_its_name;
use crate::functions::aggregate_function;

#[derive(Debug)]
pub(super) struct FloatExtremes;

impl AnalyzerRule for FloatExtremes {
    fn name(&self) -> &str {
        "paimon_float_extremes"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let adapted = plan.transform_up_with_subqueries(|node| {
            let schema = match &node {
                LogicalPlan::Aggregate(step) if !step.group_expr.is_empty() => {
                    step.input.schema().clone()
                }
                _ => return Ok(Transformed::no(node)),
            };
            let is_float =
                |value: &Expr| value.get_type(&schema).is_ok_and(|own| own.is_floating());
            let replace = |mut expr: Expr| {
                if let Expr::AggregateFunction(call) = &mut expr
                    && matches!(call.func.name(), "min" | "max")
                    && call.params.args.iter().all(is_float)
                    && let Some(own) = aggregate_function(&format!("_float_{}", call.func.name()))
                {
                    call.func = own;
                    return Ok(Transformed::yes(expr));
                }
                Ok(Transformed::no(expr))
            };
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                under_its_name(expr, &names, &|expr| expr.transform_up(replace))
            })
        });
        Ok(adapted?.data)
    }
}
