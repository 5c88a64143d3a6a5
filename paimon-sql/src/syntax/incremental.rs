//! Spark's table functions for incremental reads, which are a table with an option.

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, Spanned, TableFactor, Value,
};

use super::hints::as_table_hints;
use crate::error::{Failure, Result};

/// Each with its option and the arguments that follow the table's name.
const FUNCTIONS: [(&str, &str, &[&str]); 3] = [
    ("paimon_incremental_query", "incremental-between", &["start", "end"]),
    ("paimon_incremental_between_timestamp", "incremental-between-timestamp", &["start", "end"]),
    ("paimon_incremental_to_auto_tag", "incremental-to-auto-tag", &["tag"]),
];

pub(super) fn rewrite(factor: &mut TableFactor) -> Result<()> {
    let TableFactor::Table { name, args, with_hints, .. } = factor else { return Ok(()) };
    let Some(given) = args.as_ref() else { return Ok(()) };
    let (typed, span) = (name.to_string(), name.span());
    let Some((function, option, parameters)) =
        FUNCTIONS.into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(&typed))
    else {
        return Ok(());
    };
    let texts: Option<Vec<_>> = given.args.iter().map(literal).collect();
    let texts = texts.filter(|texts| texts.len() == 1 + parameters.len());
    let Some([table, ends @ ..]) = texts.as_deref() else {
        let parameters = parameters.join(", ");
        let message = format!("write {function}('table', {parameters}), with literals");
        return Err(Failure::invalid(message).at(span.start));
    };
    // A stored query's names are qualified by their places, and this one is inside of a text.
    let parts = name_parts(table).into_iter().map(|part| Ident::with_quote('`', part));
    *name = ObjectName::from(Vec::from_iter(parts));
    (*args, *with_hints) = (None, as_table_hints([(option.to_owned(), ends.join(","))].into()));
    Ok(())
}

/// Of a table's name that is given as text.
pub(crate) fn name_parts(name: &str) -> Vec<String> {
    name.split('.').map(|part| part.trim_matches('`').to_owned()).collect()
}

/// The text of an argument that is a string or a number.
pub(crate) fn literal(argument: &FunctionArg) -> Option<String> {
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(value))) = argument else {
        return None;
    };
    match &value.value {
        Value::SingleQuotedString(text) | Value::Number(text, _) => Some(text.clone()),
        _ => None,
    }
}
