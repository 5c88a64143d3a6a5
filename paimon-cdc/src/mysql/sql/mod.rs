//! Reads as much of MySQL's statements as says what became of a table.
//!
//! A general parser refuses a statement for one clause that it lacks. Here every statement must at
//! least yield its tables, so that those can be copied again.

mod alter;
mod create;
mod statement;
mod tokens;

pub(super) use alter::{Altered, alter};
pub(super) use create::{ForeignKey, parse_create};
pub(super) use statement::{Effect, Statement};
pub(super) use tokens::Mode;

/// A name as it goes into a statement.
pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A text as it goes into a statement.
pub(super) fn literal(text: &str) -> String {
    mysql_async::Value::from(text).as_sql(false)
}

pub(super) fn qualified(name: &crate::sync::SourceName) -> String {
    format!("{}.{}", quoted(&name.database), quoted(&name.table))
}
