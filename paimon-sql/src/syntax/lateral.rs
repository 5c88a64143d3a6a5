//! Brings `, UNNEST(...)` and `LATERAL VIEW` into one form: a join inside of parentheses, which
//! the planner is handed whole.

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Join, JoinConstraint, JoinOperator,
    LateralView, Select, Spanned, TableAlias, TableAliasColumnDef, TableFactor, TableWithJoins,
    Value,
};

use super::aggregates::name_of;
use crate::error::{Failure, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Generator {
    Unnest,
    Explode,
    Inline,
}

/// A relation with a row for each element of a collection.
pub(crate) struct Expansion<'a> {
    pub generator: Generator,
    pub collection: &'a Expr,
    pub alias: Option<&'a TableAlias>,
    /// Whether an empty or null collection gives one row of nulls.
    pub is_outer: bool,
    /// The number of the first element, if they are numbered.
    pub first_position: Option<i64>,
}

impl<'a> Expansion<'a> {
    pub(crate) fn of(relation: &'a TableFactor) -> Option<Self> {
        let (name, arguments, alias) = match relation {
            TableFactor::UNNEST {
                alias, array_exprs, with_offset: false, with_ordinality, ..
            } => {
                let [collection] = &array_exprs[..] else { return None };
                return Some(Self {
                    generator: Generator::Unnest,
                    collection,
                    alias: alias.as_ref(),
                    is_outer: false,
                    first_position: with_ordinality.then_some(1),
                });
            }
            TableFactor::Function { name, args, alias, with_ordinality: false, .. } => {
                (name, args, alias)
            }
            TableFactor::Table {
                name, args: Some(list), alias, with_ordinality: false, ..
            } => (name, &list.args, alias),
            _ => return None,
        };
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(collection))] = &arguments[..] else {
            return None;
        };
        let name = name_of(name);
        let (generator, first_position) = match name.strip_suffix("_OUTER").unwrap_or(&name) {
            "UNNEST" => (Generator::Unnest, None),
            "EXPLODE" => (Generator::Explode, None),
            "POSEXPLODE" => (Generator::Explode, Some(0)),
            "INLINE" => (Generator::Inline, None),
            _ => return None,
        };
        let is_outer = name.ends_with("_OUTER");
        Some(Self { generator, collection, alias: alias.as_ref(), is_outer, first_position })
    }
}

pub(crate) fn nested(relation: TableFactor, joins: Vec<Join>) -> TableFactor {
    let table_with_joins = Box::new(TableWithJoins { relation, joins });
    TableFactor::NestedJoin { table_with_joins, alias: None }
}

pub(super) fn gather(select: &mut Select) -> Result<()> {
    let relations = select.from.iter().flat_map(|from| {
        std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation))
    });
    let expands = relations.skip(1).any(|relation| Expansion::of(relation).is_some());
    if !expands && select.lateral_views.is_empty() {
        return Ok(());
    }
    let mut tables = std::mem::take(&mut select.from).into_iter();
    let Some(TableWithJoins { relation, mut joins }) = tables.next() else {
        return Err(Failure::invalid("LATERAL VIEW needs a FROM clause"));
    };
    for table in tables {
        joins.push(joined(table.relation, false));
        joins.extend(table.joins);
    }
    for view in std::mem::take(&mut select.lateral_views) {
        joins.push(lateral_join(view)?);
    }
    select.from = vec![TableWithJoins { relation: nested(relation, joins), joins: Vec::new() }];
    Ok(())
}

fn joined(relation: TableFactor, is_outer: bool) -> Join {
    let join_operator = match is_outer {
        true => JoinOperator::Left(JoinConstraint::On(Expr::value(Value::Boolean(true)))),
        false => JoinOperator::CrossJoin(JoinConstraint::None),
    };
    Join { relation, global: false, join_operator }
}

fn lateral_join(view: LateralView) -> Result<Join> {
    let LateralView { lateral_view, lateral_view_name, lateral_col_alias, outer } = view;
    let refusal = Failure::unsupported(format_args!("LATERAL VIEW {lateral_view}"))
        .at(lateral_view.span().start);
    let Expr::Function(call) = lateral_view else { return Err(refusal) };
    let FunctionArguments::List(list) = call.args else { return Err(refusal) };
    let column = |name| TableAliasColumnDef { name, data_type: None };
    let table = lateral_view_name.0.last().and_then(|part| part.as_ident());
    let alias = table.map(|name| TableAlias {
        explicit: true,
        name: name.clone(),
        columns: lateral_col_alias.into_iter().map(column).collect(),
        at: None,
    });
    let (name, args) = (call.name, list.args);
    let relation =
        TableFactor::Function { lateral: true, name, args, with_ordinality: false, alias };
    if Expansion::of(&relation).is_none() {
        return Err(refusal);
    }
    Ok(joined(relation, outer))
}
