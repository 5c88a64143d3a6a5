//! Finds the precision that a timestamp has in SQL. Its Arrow type only tells 3 from 6 and 9.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use paimon_core::TypeKind;
use paimon_datafusion::PaimonTableProvider;

use crate::functions::time::{KEEP_DIGITS, digits_of};

/// For an expression over the `inputs`. `None` if it is no timestamp.
pub(super) fn declared_digits(
    expr: &Expr,
    schema: &DFSchema,
    inputs: &[LogicalPlan],
) -> Option<u8> {
    let own = expr.get_type(schema).ok().filter(|own| matches!(own, DataType::Timestamp(..)))?;
    let declared = match expr {
        Expr::Column(column) => inputs.iter().find_map(|input| of_column(input, column)),
        Expr::ScalarFunction(call) if call.name() == KEEP_DIGITS => {
            match call.args.get(1).and_then(Expr::as_literal) {
                Some(ScalarValue::Int64(Some(digits))) => u8::try_from(*digits).ok(),
                _ => None,
            }
        }
        Expr::ScalarSubquery(query) => at_position(&query.subquery, 0),
        Expr::Cast(_) | Expr::TryCast(_) => None,
        // Any other has the most digits of the timestamps that it is made of.
        _ => {
            let mut most = None;
            let visited = expr.apply_children(|part| {
                most = most.max(declared_digits(part, schema, inputs));
                Ok(TreeNodeRecursion::Continue)
            });
            visited.ok().and(most)
        }
    };
    Some(declared.unwrap_or(9).min(digits_of(&own)))
}

fn of_column(plan: &LogicalPlan, column: &Column) -> Option<u8> {
    at_position(plan, plan.schema().maybe_index_of_column(column)?)
}

fn at_position(plan: &LogicalPlan, position: usize) -> Option<u8> {
    let over = |expr: &Expr, input: &LogicalPlan| {
        declared_digits(expr, input.schema(), std::slice::from_ref(input))
    };
    let column = Column::from(plan.schema().iter().nth(position)?);
    match plan {
        LogicalPlan::TableScan(scan) => {
            let provider = source_as_provider(&scan.source).ok()?;
            let fields = &provider.downcast_ref::<PaimonTableProvider>()?.table().schema().fields;
            match fields.iter().find(|field| field.name == column.name)?.data_type.kind {
                TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits) => Some(digits),
                _ => None,
            }
        }
        LogicalPlan::Projection(step) => over(step.expr.get(position)?, &step.input),
        LogicalPlan::SubqueryAlias(step) => at_position(&step.input, position),
        LogicalPlan::Aggregate(step) => {
            let is_named = |expr: &&Expr| {
                expr.qualified_name() == (column.relation.clone(), column.name.clone())
            };
            let own = step.group_expr.iter().chain(&step.aggr_expr).find(is_named);
            own.map_or_else(|| of_column(&step.input, &column), |own| over(own, &step.input))
        }
        LogicalPlan::Union(step) => {
            step.inputs.iter().map(|input| at_position(input, position).unwrap_or(9)).max()
        }
        LogicalPlan::Values(step) => {
            let cells = step.values.iter().filter_map(|row| row.get(position));
            cells.filter_map(|cell| declared_digits(cell, &DFSchema::empty(), &[])).max()
        }
        _ => plan.inputs().into_iter().find_map(|input| of_column(input, &column)),
    }
}
