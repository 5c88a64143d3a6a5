//! Keeps the casts that DataFusion adds to an `INSERT` from cutting values short.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, WriteOp};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use paimon_core::Field;

use crate::PaimonTableProvider;
use crate::convert::convert;

/// An analyzer rule that makes every value inserted into a Paimon table fit its column or fail.
///
/// DataFusion casts constants while it plans, before a table can see them, so without this rule
/// `VALUES (1.5)` puts 1 into an `INT` column. Add it with `SessionContext::add_analyzer_rule`.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct StrictInsert {}

impl AnalyzerRule for StrictInsert {
    fn name(&self) -> &str {
        "paimon_strict_insert"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_down(check_insert)?.data)
    }
}

fn check_insert(mut plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Dml(insert) = &mut plan
        && let WriteOp::Insert(_) = insert.op
        && let LogicalPlan::Projection(projection) = insert.input.as_ref()
        && let Ok(target) = source_as_provider(&insert.target)
        && let Some(target) = target.downcast_ref::<PaimonTableProvider>()
        && projection.expr.len() == target.table().schema().fields.len()
    {
        insert.input = Arc::new(check_columns(projection, &target.table().schema().fields)?);
        return Ok(Transformed::yes(plan));
    }
    Ok(Transformed::no(plan))
}

/// Replaces the casts of the projection that `INSERT` adds, and of a `VALUES` list beneath it.
fn check_columns(projection: &Projection, fields: &[Field]) -> Result<LogicalPlan> {
    let mut source = projection.input.as_ref().clone();
    let mut columns = Vec::new();
    for (expr, field) in projection.expr.iter().zip(fields) {
        let value = uncast(expr.clone().unalias());
        if let (LogicalPlan::Values(values), Expr::Column(column)) = (&mut source, &value) {
            let index = values.schema.index_of_column(column)?;
            for row in &mut values.values {
                row[index] = convert(uncast(std::mem::take(&mut row[index])), field);
            }
        }
        columns.push(convert(value, field).alias(&field.name));
    }
    Projection::try_new(columns, Arc::new(source)).map(LogicalPlan::Projection)
}

fn uncast(expr: Expr) -> Expr {
    match expr {
        Expr::Cast(cast) if may_cut(cast.field.data_type()) => *cast.expr,
        other => other,
    }
}

/// Without [`StrictInsert`], hands core the columns as they were before their last cast.
///
/// It goes by names, since a plan from Python's DataFusion is of that library's own types.
pub(crate) fn without_lossy_casts(input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let [source] = input.children()[..] else { return Ok(input) };
    if input.name() != ProjectionExec::static_name() {
        return Ok(input);
    }
    let mut values = Vec::new();
    input.apply_expressions(&mut |value| {
        values.push(value.clone());
        Ok(TreeNodeRecursion::Continue)
    })?;
    let schema = input.schema();
    let columns = values.iter().zip(schema.fields()).map(|(value, field)| {
        let uncast = match value.children()[..] {
            [operand] if value.to_string().starts_with(&format!("CAST({operand} AS ")) => operand,
            _ => value,
        };
        (if may_cut(field.data_type()) { uncast } else { value }.clone(), field.name().clone())
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, source.clone())?))
}

fn may_cut(target: &DataType) -> bool {
    target.is_numeric() || target.is_temporal() || target.is_nested()
}
