//! Plans the query that yields each row to change, with the clause that applies and its values.

use std::sync::Arc;

use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{self as logical, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, Value,
};
use paimon_core::{Edit, Table};
use paimon_datafusion::PaimonTableProvider;

use super::assigned_columns;
use super::by_key::KeyPairs;
use super::fields::with_fields;
use super::packing::{Packed, Places, names_in, pack};
use super::scope::Side;
use crate::SqlSession;
use crate::error::{Failure, Result};
use crate::insert::{column, is_default};
use crate::plan::{bound, distinct_scan, table_reference};
use crate::syntax::build::{aliased, case, named, number, select, wildcard};
use crate::syntax::{Action, Clause, MergeSource, Mutation, When};

const CLAUSE: &str = "paimon clause";
/// Null where the join found no source row.
const SOURCE_ROW: &str = "paimon source row";
const ORDER: &str = "paimon order";

/// In place of a clause's number: the row has a match, and no clause holds for it.
pub(super) const UNCHANGED: i64 = -1;

pub(super) struct Choice {
    pub plan: LogicalPlan,
    pub layout: Layout,
    pub follows_source_order: bool,
    /// Whether no row of the target has a bearing on another key's.
    pub is_by_key: bool,
}

/// The plan's outputs are the clause's number, the old row, and then the values of each clause.
pub(super) struct Layout {
    pub old: Vec<String>,
    pub assigned: Vec<Vec<String>>,
    pub places: Places,
}

impl SqlSession {
    pub(super) async fn choose(
        &self,
        table: &Table,
        edit: &Edit,
        mutation: &Mutation,
    ) -> Result<Choice> {
        let rows = Arc::new(PaimonTableProvider::edited(table.clone(), edit.rows().clone()));
        let name = mutation.alias.as_ref().map_or(&mutation.table[..], std::slice::from_ref);
        let target = distinct_scan(table_reference(name), rows, "edited")?;
        let used = names_in(mutation);
        let target =
            self.with_computed(target, table.schema(), &|name| used.contains(name)).await?;
        let assigned = mutation.clauses.iter().map(|c| assigned_columns(table, &c.action));
        let (needed, assigned) = (edit.needed_columns(), assigned.collect::<Result<Vec<_>>>()?);
        let own = Side::of(target, "target");
        let old = needed.iter().map(|name| own.column(name)).collect::<Result<Vec<_>>>()?;

        let Some(source) = &mutation.source else {
            let clause = &mutation.clauses[0];
            let values = values(table, clause, &assigned[0], &own, &own)?;
            let outputs = [number(0)].into_iter().chain(old).chain(values).collect();
            let Packed { inputs, items, places } = pack([&own], outputs, &clause.condition)?;
            let query = select(items, bound(0), Vec::new(), clause.condition.clone())?;
            let plan = self.plan_over(query, inputs.into()).await?;
            let layout = Layout { old: needed, assigned, places };
            return Ok(Choice { plan, layout, follows_source_order: false, is_by_key: true });
        };
        let inserts = mutation.clauses.iter().any(|clause| clause.when == When::NotMatched);
        let is_ordered = inserts && !table.schema().primary_keys.is_empty();
        let source_rows = self.source_rows(source).await?;
        let pairs = KeyPairs::of(table, &source.on, &own.rows, &source_rows);
        let is_by_key = pairs.cover_inserts(table, &mutation.clauses, &source_rows)?;
        let other = Side::of(pairs.narrow(source_rows, edit.rows().keys())?, "source");
        let mut clauses = mutation.clauses.clone();
        for clause in &mut clauses {
            match clause.when {
                When::Matched => {}
                When::NotMatched => other.confine(clause, &own)?,
                When::NotMatchedBySource => own.confine(clause, &other)?,
            }
        }
        let is_new =
            Expr::IsNull(Box::new(own.column(&edit.identity().pop().unwrap_or_default())?));
        let mut outputs: Vec<_> = [named(CLAUSE)].into_iter().chain(old).collect();
        for ((clause, columns), position) in clauses.iter().zip(&assigned).zip(0..) {
            let values = values(table, clause, columns, &own, &other)?;
            outputs.extend(values.into_iter().map(|value| only_for(position, value)));
        }
        let chosen = clause_number(&clauses, &is_new);
        let Packed { inputs: [source_rows, target], mut items, places } =
            pack([&other, &own], outputs, [&source.on, &chosen])?;

        let all = vec![wildcard(), aliased(chosen, CLAUSE)];
        let query = select(all, bound(0), vec![join(source, &clauses)], None)?;
        let joined = self.plan_over(query, vec![marked(source_rows, is_ordered)?, target]).await?;

        let order = case(vec![(is_new, named(SOURCE_ROW))], None);
        items.extend(is_ordered.then(|| aliased(order, ORDER)));
        let has_clause = Expr::IsNotNull(Box::new(named(CLAUSE)));
        let query = select(items, bound(0), Vec::new(), Some(has_clause))?;
        let mut plan = self.plan_over(query, vec![joined]).await?;
        if is_ordered {
            // The last row of a key wins: an insert beats a delete, and a later source row an earlier.
            let order = logical::ident(ORDER).sort(true, true);
            plan = LogicalPlanBuilder::from(plan).sort([order])?.build()?;
        }
        let layout = Layout { old: needed, assigned, places };
        Ok(Choice { plan, layout, follows_source_order: is_ordered, is_by_key })
    }

    pub(crate) async fn source_rows(&self, source: &MergeSource) -> Result<LogicalPlan> {
        let query = select(vec![wildcard()], source.relation.clone(), Vec::new(), None)?;
        let mut rows = LogicalPlanBuilder::from(self.plan_query(query).await?);
        if rows.schema().iter().any(|(table, _)| table.is_none()) {
            rows = rows.alias("source")?;
        }
        Ok(rows.build()?)
    }
}

/// Adds [`SOURCE_ROW`].
fn marked(source: LogicalPlan, is_ordered: bool) -> Result<LogicalPlan> {
    let mut rows = LogicalPlanBuilder::from(source);
    let mut columns: Vec<_> = rows.schema().iter().map(logical::Expr::from).collect();
    if is_ordered {
        rows = rows.window([row_number().alias(SOURCE_ROW)])?;
        columns.push(logical::ident(SOURCE_ROW));
    } else {
        columns.push(logical::lit(0_i64).alias(SOURCE_ROW));
    }
    Ok(rows.project(columns)?.build()?)
}

/// The source is on the left, where a hash join builds unless it knows better.
fn join(source: &MergeSource, clauses: &[Clause]) -> Join {
    let has = |when| clauses.iter().any(|clause| clause.when == when);
    let operator = match (has(When::NotMatched), has(When::NotMatchedBySource)) {
        (false, false) => JoinOperator::Inner,
        (true, false) => JoinOperator::LeftOuter,
        (false, true) => JoinOperator::RightOuter,
        (true, true) => JoinOperator::FullOuter,
    };
    let join_operator = operator(JoinConstraint::On(source.on.clone()));
    Join { relation: bound(1), global: false, join_operator }
}

/// The first clause that holds for a joined row, or null if the row is of no interest.
fn clause_number(clauses: &[Clause], is_new: &Expr) -> Expr {
    let first_of = |when: When, otherwise: Option<Expr>| {
        let own = clauses.iter().zip(0..).filter(|(clause, _)| clause.when == when);
        let branches: Vec<_> = own
            .map(|(clause, position)| {
                let always = || Expr::value(Value::Boolean(true));
                (clause.condition.clone().unwrap_or_else(always), number(position))
            })
            .collect();
        if branches.is_empty() { Expr::value(Value::Null) } else { case(branches, otherwise) }
    };
    let unmatched = vec![
        (is_new.clone(), first_of(When::NotMatched, None)),
        (Expr::IsNull(Box::new(named(SOURCE_ROW))), first_of(When::NotMatchedBySource, None)),
    ];
    case(unmatched, Some(first_of(When::Matched, Some(number(UNCHANGED)))))
}

/// Keeps a value from failing on the rows of other clauses.
fn only_for(clause: i64, value: Expr) -> Expr {
    if matches!(value, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_)) {
        return value;
    }
    let (left, right) = (Box::new(named(CLAUSE)), Box::new(number(clause)));
    case(vec![(Expr::BinaryOp { left, op: BinaryOperator::Eq, right }, value)], None)
}

/// What a clause gives its `columns`. A `*` takes them from `source`, by name.
fn values(
    table: &Table,
    clause: &Clause,
    columns: &[String],
    target: &Side,
    source: &Side,
) -> Result<Vec<Expr>> {
    let given = match &clause.action {
        Action::Delete => Vec::new(),
        Action::Update(Some(set)) => {
            let value = |name: &String| {
                let own = set.iter().filter(|(path, _)| path[0] == *name);
                let own = Vec::from_iter(own.map(|(path, value)| (&path[1..], value)));
                with_fields(column(table, name)?, target.column(name)?, &own)
            };
            columns.iter().map(value).collect::<Result<_>>()?
        }
        Action::Insert { values: Some(values), .. } => values.clone(),
        _ => return columns.iter().map(|name| source.column(name)).collect(),
    };
    if given.len() != columns.len() {
        let (wanted, names, given) = (columns.len(), columns.join(", "), given.len());
        let message = format!("the INSERT takes {wanted} values ({names}), but has {given}");
        return Err(Failure::invalid(message).at(clause.start));
    }
    let resolved = |(value, name): (Expr, &String)| {
        if !is_default(&value) {
            return Ok(value);
        }
        let default = column(table, name)?.default_value.as_deref().map(crate::unquoted);
        Ok(Expr::value(default.map_or(Value::Null, |text| Value::SingleQuotedString(text.into()))))
    };
    given.into_iter().zip(columns).map(resolved).collect()
}
