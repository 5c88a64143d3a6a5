//! Plans `SELECT * FROM x` in a time that is linear in the columns.
//!
//! DataFusion compares the printed name of each item of a `SELECT` with that of all others. So the
//! query is planned with one constant in place of the `*`, and gets its columns afterwards.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast::{GroupByExpr, Query, SetExpr, TableFactor};

use crate::syntax::build::{aliased, number, wildcard};

/// Takes the `*` out of a query that only filters or limits one relation, and says whether it did.
pub(super) fn take_out(query: &mut Query) -> bool {
    let SetExpr::Select(select) = query.body.as_mut() else { return false };
    let is_plain = select.projection == [wildcard()]
        && matches!(&select.from[..], [from] if from.joins.is_empty())
        && !matches!(select.from[0].relation, TableFactor::NestedJoin { .. })
        && matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
        && (select.distinct.is_none() && select.having.is_none() && select.qualify.is_none())
        && (select.into.is_none() && query.order_by.is_none() && query.pipe_operators.is_empty());
    if is_plain {
        select.projection = vec![aliased(number(0), "paimon star")];
    }
    is_plain
}

/// For the plan of a query whose `*` was taken out.
pub(super) fn put_back(plan: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(Projection { input, .. }) = plan else {
        let limit = plan.map_children(|input| put_back(input).map(Transformed::yes))?;
        return limit.data.recompute_schema();
    };
    let schema = input.schema().clone();
    Ok(LogicalPlan::Projection(Projection::new_from_schema(input, schema)))
}
