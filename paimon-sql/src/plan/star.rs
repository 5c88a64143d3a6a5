//! Plans `SELECT * FROM x`, or a long list of its columns, in a time that is linear in the columns.
//!
//! DataFusion compares the printed name of each item of a `SELECT` with that of all others. So the
//! query is planned with one constant in place of the items, and gets its columns afterwards.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast::{self, GroupByExpr, Query, SelectItem, SetExpr, TableFactor};

use crate::syntax::build::{aliased, number, wildcard};

/// A shorter list is quick to plan anyway.
const LONG_LIST: usize = 64;

pub(super) enum Columns {
    All,
    /// Each with the name that it is given, if it is.
    Listed(Vec<(String, Option<String>)>),
}

/// Takes the items out of a query that only picks columns of one relation, and filters or limits it.
pub(super) fn take_out(query: &mut Query) -> Option<Columns> {
    let SetExpr::Select(select) = query.body.as_mut() else { return None };
    let is_plain = matches!(&select.from[..], [from] if from.joins.is_empty())
        && !matches!(select.from[0].relation, TableFactor::NestedJoin { .. })
        && matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
        && (select.distinct.is_none() && select.having.is_none() && select.qualify.is_none())
        && (select.into.is_none() && query.order_by.is_none() && query.pipe_operators.is_empty());
    let column = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(ast::Expr::Identifier(name)) => Some((name.value.clone(), None)),
        SelectItem::ExprWithAlias { expr: ast::Expr::Identifier(name), alias } => {
            Some((name.value.clone(), Some(alias.value.clone())))
        }
        _ => None,
    };
    let columns = match &select.projection {
        _ if !is_plain => return None,
        items if *items == [wildcard()] => Columns::All,
        items if items.len() < LONG_LIST => return None,
        items => Columns::Listed(items.iter().map(column).collect::<Option<_>>()?),
    };
    select.projection = vec![aliased(number(0), "paimon star")];
    Some(columns)
}

/// For the plan of a query whose `columns` were taken out.
pub(super) fn put_back(plan: LogicalPlan, columns: &Columns) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(Projection { input, .. }) = plan else {
        let limit = plan.map_children(|input| put_back(input, columns).map(Transformed::yes))?;
        return limit.data.recompute_schema();
    };
    let schema = input.schema().clone();
    let Columns::Listed(listed) = columns else {
        return Ok(LogicalPlan::Projection(Projection::new_from_schema(input, schema)));
    };
    let mut by_name = HashMap::new();
    for column in schema.iter() {
        by_name.entry(column.1.name()).and_modify(|only| *only = None).or_insert(Some(column));
    }
    let (mut items, mut fields) = (Vec::new(), Vec::new());
    for (name, alias) in listed {
        let (table, field) = match by_name.get(name) {
            Some(Some(only)) => *only,
            // It says that the name is missing, or ambiguous.
            _ => schema.qualified_field_with_unqualified_name(name)?,
        };
        let column = Expr::from((table, field));
        let (item, field) = match alias {
            Some(alias) => {
                (column.alias(alias), (None, Arc::new((**field).clone().with_name(alias))))
            }
            None => (column, (table.cloned(), field.clone())),
        };
        items.push(item);
        fields.push(field);
    }
    let output = DFSchema::new_with_metadata(fields, schema.metadata().clone())?;
    Projection::try_new_with_schema(items, input, Arc::new(output)).map(LogicalPlan::Projection)
}
