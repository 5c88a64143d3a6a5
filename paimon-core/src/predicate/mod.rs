//! Filters: as callers write them, bound to columns, evaluated, and tested against statistics.

mod bind;
mod evaluate;
mod filter;
mod prune;

use std::fmt;

pub(crate) use evaluate::among_ascending;
pub(crate) use filter::{Filter, Test, one_zero};
pub(crate) use prune::ColumnStats;

use crate::types::Literal;

/// A condition on top-level columns, in SQL's three-valued logic.
///
/// Among floats `-0.0` equals `0.0`, and NaN equals NaN and is greater than all else.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Predicate {
    /// `column <comparison> constant`
    Compare(String, Comparison, Literal),
    /// `column IN (constants)`
    In(String, Vec<Literal>),
    /// `column IS NULL`
    IsNull(String),
    /// A text column starts with the prefix.
    StartsWith(String, String),
    /// All hold; true when empty.
    And(Vec<Predicate>),
    /// One holds; false when empty.
    Or(Vec<Predicate>),
    /// `NOT predicate`
    Not(Box<Predicate>),
}

/// How a column compares with a constant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
}

impl Comparison {
    fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }

    fn holds(self, ordering: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => ordering.is_eq(),
            Self::NotEq => ordering.is_ne(),
            Self::Lt => ordering.is_lt(),
            Self::LtEq => ordering.is_le(),
            Self::Gt => ordering.is_gt(),
            Self::GtEq => ordering.is_ge(),
        }
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn join(items: &[impl ToString], separator: &str) -> String {
            items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
        }
        match self {
            Self::Compare(column, comparison, value) => {
                let symbol = ["=", "<>", "<", "<=", ">", ">="][*comparison as usize];
                write!(f, "{column} {symbol} {value}")
            }
            Self::In(column, values) => write!(f, "{column} IN ({})", join(values, ", ")),
            Self::IsNull(column) => write!(f, "{column} IS NULL"),
            Self::StartsWith(column, prefix) => write!(f, "starts_with({column}, '{prefix}')"),
            Self::And(parts) if parts.is_empty() => f.write_str("true"),
            Self::Or(parts) if parts.is_empty() => f.write_str("false"),
            Self::And(parts) => f.write_str(&join(parts, " AND ")),
            Self::Or(parts) => write!(f, "({})", join(parts, " OR ")),
            Self::Not(inner) => write!(f, "NOT ({inner})"),
        }
    }
}
