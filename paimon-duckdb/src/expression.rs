//! The part of DuckDB's bound expressions that a scan can use.

use paimon_core::{Comparison, Literal};

#[derive(Debug, Clone)]
pub(crate) enum Expression {
    /// A column, by its position in the table.
    Column(usize, Scalar),
    Constant(Literal),
    Cast(Box<Expression>, Scalar),
    Call(Operator, Vec<Expression>),
    /// Anything else, such as a parameter that has no value yet.
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    And,
    Or,
    Not,
    Compare(Comparison),
    IsNull,
    IsNotNull,
    DistinctFrom,
    NotDistinctFrom,
    In,
    NotIn,
    /// DuckDB does not tell whether the bounds are included.
    Between,
    Prefix,
}

/// As much of a type as decides whether a cast changes values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scalar {
    Boolean,
    /// An integer or a decimal.
    Exact {
        scale: u8,
    },
    Float {
        bits: u8,
    },
    Timestamp {
        digits: u8,
        zoned: bool,
    },
    /// Text, bytes, a date or a time.
    Other,
}

impl Scalar {
    /// Whether each value either survives a cast to `target` unchanged or fails it.
    pub(crate) fn fits(self, target: Self) -> bool {
        match (self, target) {
            (Self::Exact { scale: from }, Self::Exact { scale: to })
            | (Self::Float { bits: from }, Self::Float { bits: to }) => from <= to,
            (
                Self::Timestamp { digits: from, zoned },
                Self::Timestamp { digits: to, zoned: stays },
            ) => from <= to && zoned == stays,
            _ => false,
        }
    }
}
