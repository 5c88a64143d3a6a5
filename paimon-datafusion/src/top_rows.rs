//! Tells a scan that only the first rows of some order are wanted.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use paimon_core::Top;

use crate::PaimonTableProvider;

/// An optimizer rule with which `ORDER BY ... LIMIT`, and a lone `min` or `max`, read only the pages
/// of a Paimon table that can hold their rows.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct TopRows;

impl OptimizerRule for TopRows {
    fn name(&self) -> &str {
        "paimon_top_rows"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        match wanted(&plan) {
            Some((column, top)) => plan.map_children(|input| tell_scan(input, &column, &top)),
            None => Ok(Transformed::no(plan)),
        }
    }
}

/// The column of the plan's input that the order begins with.
fn wanted(plan: &LogicalPlan) -> Option<(Column, Top)> {
    let (expr, descending, nulls_first, rows) = match plan {
        LogicalPlan::Sort(sort) => {
            let first = sort.expr.first()?;
            (first.expr.clone(), !first.asc, first.nulls_first, sort.fetch?)
        }
        LogicalPlan::Aggregate(all) if all.group_expr.is_empty() => {
            let [only] = &all.aggr_expr[..] else { return None };
            let Expr::AggregateFunction(call) = only.clone().unalias() else { return None };
            let ([argument], None) = (&call.params.args[..], &call.params.filter) else {
                return None;
            };
            let name = Some(call.func.name()).filter(|name| matches!(*name, "min" | "max"))?;
            (argument.clone(), name == "max", false, 1)
        }
        _ => return None,
    };
    let column = expr.try_as_col()?.clone();
    Some((column, Top { column: String::new(), descending, nulls_first, rows }))
}

/// Goes down through the steps that keep every row and the column as it is.
fn tell_scan(plan: LogicalPlan, column: &Column, top: &Top) -> Result<Transformed<LogicalPlan>> {
    let Some(place) = plan.schema().maybe_index_of_column(column) else {
        return Ok(Transformed::no(plan));
    };
    let field = plan.schema().field(place).clone();
    let below = match &plan {
        LogicalPlan::Projection(list) => list.expr[place].clone().unalias().try_as_col().cloned(),
        LogicalPlan::SubqueryAlias(alias) => {
            Some(alias.input.schema().qualified_field(place).into())
        }
        _ => None,
    };
    match (plan, below) {
        (plan, Some(column)) => plan.map_children(|input| tell_scan(input, &column, top)),
        // DataFusion orders zeros and NaNs by their bits, and core does not.
        (LogicalPlan::TableScan(mut scan), _)
            if scan.fetch.is_none() && !field.data_type().is_floating() =>
        {
            let top = Some(Top { column: field.name().clone(), ..top.clone() });
            let provider = source_as_provider(&scan.source).ok();
            let provider =
                provider.as_ref().and_then(|any| any.downcast_ref::<PaimonTableProvider>());
            let told = provider.filter(|own| own.top != top && !own.is_edited()).cloned();
            let Some(mut told) = told else {
                return Ok(Transformed::no(LogicalPlan::TableScan(scan)));
            };
            told.top = top;
            scan.source = provider_as_source(Arc::new(told));
            Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
        }
        (plan, _) => Ok(Transformed::no(plan)),
    }
}
