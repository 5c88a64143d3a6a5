//! Builds the parts of `sqlparser`'s tree that statements are translated into.

use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{
    CaseWhen, CastKind, Expr, Ident, Join, ObjectName, Query, SelectItem, SetExpr, TableFactor,
    TableWithJoins, Value,
};
use datafusion::sql::sqlparser::parser::Parser;
use paimon_core::TypeKind;

use super::dialect::{FlinkDialect, syntax_type};
use crate::error::Result;

/// `SELECT items FROM relation joins WHERE condition`
pub(crate) fn select(
    items: Vec<SelectItem>,
    relation: TableFactor,
    joins: Vec<Join>,
    condition: Option<Expr>,
) -> Result<Box<Query>> {
    select_from(items, vec![TableWithJoins { relation, joins }], condition)
}

pub(crate) fn select_from(
    items: Vec<SelectItem>,
    from: Vec<TableWithJoins>,
    condition: Option<Expr>,
) -> Result<Box<Query>> {
    // The parser knows the neutral value of each of a query's thirty clauses.
    let mut query = Parser::new(&FlinkDialect).try_with_sql("SELECT 1")?.parse_query()?;
    if let SetExpr::Select(select) = query.body.as_mut() {
        (select.projection, select.from, select.selection) = (items, from, condition);
    }
    Ok(query)
}

pub(crate) fn table(name: ObjectName) -> TableFactor {
    TableFactor::Table {
        name,
        alias: None,
        args: None,
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    }
}

pub(crate) fn aliased(expr: Expr, name: impl Into<String>) -> SelectItem {
    SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('`', name) }
}

pub(crate) fn wildcard() -> SelectItem {
    SelectItem::Wildcard(Default::default())
}

pub(crate) fn named(column: &str) -> Expr {
    Expr::Identifier(Ident::with_quote('`', column))
}

pub(crate) fn number(value: i64) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

/// `CASE WHEN condition THEN result ... ELSE otherwise END`
pub(crate) fn case(branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    let branch = |(condition, result)| CaseWhen { condition, result };
    Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions: branches.into_iter().map(branch).collect(),
        else_result: otherwise.map(Box::new),
    }
}

pub(crate) fn cast(expr: Expr, kind: &TypeKind) -> Expr {
    let (expr, data_type) = (Box::new(expr), syntax_type(kind));
    Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None }
}
