//! Plans `UNNEST` and Spark's `EXPLODE`, which give rows for the collection in each row to their left.

use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::common::{
    Column, Dependency, FunctionalDependence, NullHandling, TableReference, UnnestOptions,
    not_impl_err, plan_err,
};
use datafusion::error::Result;
use datafusion::functions::core::expr_fn::get_field;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Unnest, lit};
use datafusion::sql::sqlparser::ast::{
    self, JoinConstraint, JoinOperator, TableAlias, TableFactor, TableWithJoins,
};

use super::planners::declared;
use crate::functions::collections::element_type;
use crate::functions::scalar::shown_type;
use crate::syntax::lateral::{Expansion, Generator, nested};

const ITEM: &str = "paimon item";
const POSITION: &str = "paimon position";

/// `None` for a relation that expands nothing.
pub(super) fn plan(
    relation: &TableFactor,
    context: &mut dyn RelationPlannerContext,
) -> Result<Option<LogicalPlan>> {
    if let Some(expansion) = Expansion::of(relation) {
        let one_row = LogicalPlanBuilder::empty(true).build()?;
        return expand(one_row, &expansion, false, context).map(Some);
    }
    let TableFactor::NestedJoin { table_with_joins, .. } = relation else { return Ok(None) };
    let TableWithJoins { relation: first, joins } = table_with_joins.as_ref();
    let mut expansions = joins.iter().enumerate().rev();
    let Some((at, expansion)) =
        expansions.find_map(|(at, join)| Some((at, Expansion::of(&join.relation)?)))
    else {
        return Ok(None);
    };
    if at + 1 < joins.len() {
        let (before, after) = joins.split_at(at + 1);
        return context
            .plan(nested(nested(first.clone(), before.to_vec()), after.to_vec()))
            .map(Some);
    }
    let left = context.plan(nested(first.clone(), joins[..at].to_vec()))?;
    let (is_outer, condition) = match &joins[at].join_operator {
        JoinOperator::CrossJoin(JoinConstraint::None)
        | JoinOperator::Join(JoinConstraint::None) => (false, None),
        JoinOperator::Join(JoinConstraint::On(condition))
        | JoinOperator::Inner(JoinConstraint::On(condition)) => (false, Some(condition)),
        JoinOperator::Left(JoinConstraint::On(ast::Expr::Value(condition)))
        | JoinOperator::LeftOuter(JoinConstraint::On(ast::Expr::Value(condition)))
            if condition.value == ast::Value::Boolean(true) =>
        {
            (true, None)
        }
        _ => {
            return not_impl_err!(
                "this join with UNNEST is not supported; write CROSS JOIN, or LEFT JOIN ... ON TRUE"
            );
        }
    };
    let rows = expand(left, &expansion, is_outer, context)?;
    let Some(condition) = condition else { return Ok(Some(rows)) };
    let condition = context.sql_to_expr(condition.clone(), rows.schema())?;
    LogicalPlanBuilder::from(rows).filter(condition)?.build().map(Some)
}

fn expand(
    left: LogicalPlan,
    expansion: &Expansion,
    is_outer: bool,
    context: &mut dyn RelationPlannerContext,
) -> Result<LogicalPlan> {
    let collection = context.sql_to_expr(expansion.collection.clone(), left.schema())?;
    if collection.contains_outer() {
        return not_impl_err!(
            "UNNEST of an outer query's column is not supported; join it to that column's table"
        );
    }
    let names = expansion.alias.map_or(0, |alias| alias.columns.len());
    let names = names.saturating_sub(usize::from(expansion.first_position.is_some()));
    let (items, is_map) = match collection.get_type(left.schema())? {
        DataType::Map(entries, _) if is_multiset(entries.data_type(), expansion, names) => {
            (declared("_multiset_elements", vec![collection])?, false)
        }
        DataType::Map(..) => (declared("map_entries", vec![collection])?, true),
        other if !other.is_null() && element_type(&other).is_some() => (collection, false),
        other => {
            let found = shown_type(&other);
            return plan_err!("only an array, a map or a multiset has elements, not {found}");
        }
    };
    let spread = match (element_type(&items.get_type(left.schema())?), expansion.generator) {
        (Some(DataType::Struct(fields)), Generator::Unnest) if names != 1 || fields.len() == 1 => {
            Some(fields)
        }
        (Some(DataType::Struct(fields)), generator) if is_map || generator == Generator::Inline => {
            Some(fields)
        }
        (_, Generator::Inline) => return plan_err!("INLINE takes an array of rows"),
        _ => None,
    };
    let kept = Vec::from_iter(left.schema().columns().into_iter().map(Expr::Column));
    let mut lists = vec![(ITEM, items.clone())];
    if let Some(first) = expansion.first_position {
        lists.push((POSITION, declared("_numbering", vec![items, lit(first)])?));
    }
    let unnested = lists.iter().map(|(name, _)| Column::from_name(*name)).collect();
    let lists = lists.into_iter().map(|(name, list)| list.alias(name));
    let empties = match is_outer || expansion.is_outer {
        true => NullHandling::PreserveAndExpandEmpty,
        false => NullHandling::Drop,
    };
    let added = named(columns(expansion, spread, is_map), expansion.alias)?;
    let rows =
        LogicalPlanBuilder::from(left).project(kept.iter().cloned().chain(lists))?.build()?;
    let options = UnnestOptions::new().with_null_handling(empties);
    let rows = without_keys(Unnest::try_new(rows.into(), unnested, options)?)?;
    LogicalPlanBuilder::from(rows).project(kept.into_iter().chain(added))?.build()
}

/// In Arrow a multiset is a `MAP<element, INT NOT NULL>`, so the number of `names` decides too.
fn is_multiset(entries: &DataType, expansion: &Expansion, names: usize) -> bool {
    let DataType::Struct(pair) = entries else { return false };
    let [element, count] = &pair[..] else { return false };
    let holds_rows = matches!(element.data_type(), DataType::Struct(_));
    expansion.generator == Generator::Unnest
        && *count.data_type() == DataType::Int32
        && (names == 1 || !count.is_nullable() && (names != 2 || holds_rows))
}

/// The new columns, with the names that they have without an alias.
fn columns(expansion: &Expansion, spread: Option<Fields>, is_map: bool) -> Vec<(Expr, String)> {
    let column = |name: &str| Expr::Column(Column::from_name(name));
    let is_flink = expansion.generator == Generator::Unnest;
    let mut columns = match spread {
        Some(fields) => Vec::from_iter(fields.iter().map(|field| {
            let name = field.name();
            let shown = if is_flink && is_map { name.to_uppercase() } else { name.clone() };
            (get_field(column(ITEM), name.as_str()), shown)
        })),
        None if is_flink => {
            let name = expansion.alias.map_or("EXPR$0", |alias| &alias.name.value);
            vec![(column(ITEM), name.to_owned())]
        }
        None => vec![(column(ITEM), "col".to_owned())],
    };
    match expansion.first_position {
        Some(_) if is_flink => columns.push((column(POSITION), "ORDINALITY".to_owned())),
        Some(_) => columns.insert(0, (column(POSITION), "pos".to_owned())),
        None => {}
    }
    columns
}

fn named(mut columns: Vec<(Expr, String)>, alias: Option<&TableAlias>) -> Result<Vec<Expr>> {
    if let Some(alias) = alias.filter(|alias| !alias.columns.is_empty()) {
        let (table, given, found) = (&alias.name.value, alias.columns.len(), columns.len());
        if given != found {
            return plan_err!("`{table}` names {given} columns, but its elements give {found}");
        }
        for ((_, name), column) in columns.iter_mut().zip(&alias.columns) {
            name.clone_from(&column.name.value);
        }
    }
    let table = alias.map(|alias| TableReference::bare(alias.name.value.as_str()));
    Ok(columns.into_iter().map(|(expr, name)| expr.alias_qualified(table.clone(), name)).collect())
}

/// DataFusion believes that a key of the input, such as that of a `GROUP BY`, is still unique among
/// the expanded rows and decides their elements. It would then drop a `DISTINCT` or a grouping
/// column. A join with one row ends the first belief, and a copy of the array the second.
pub(super) fn without_keys(unnest: Unnest) -> Result<LogicalPlan> {
    let is_expanded = |at: &usize| unnest.list_type_columns.iter().any(|(list, _)| list == at);
    let schema = unnest.input.schema();
    let is_misleading = |key: &FunctionalDependence| {
        key.mode == Dependency::Single || key.target_indices.iter().any(is_expanded)
    };
    if unnest.list_type_columns.is_empty()
        || !schema.functional_dependencies().iter().any(is_misleading)
    {
        return LogicalPlan::Unnest(unnest).recompute_schema();
    }
    let columns = schema.iter().enumerate().map(|(at, (table, field))| {
        let column = Expr::from((table, field));
        Ok(match is_expanded(&at) {
            true => declared("array_concat", vec![column])?
                .alias_qualified(table.cloned(), field.name()),
            false => column,
        })
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    LogicalPlanBuilder::values(vec![vec![lit(true)]])?
        .project([Expr::Column(Column::from_name("column1")).alias("paimon one")])?
        .cross_join(unnest.input.as_ref().clone())?
        .project(columns)?
        .unnest_columns_with_options(unnest.exec_columns, unnest.options)?
        .build()
}
