//! One value of a text file, on its way into a column.

use std::borrow::Cow;
use std::fmt;

use crate::types::{DataType, TypeKind};

/// A value that is known to fit its type, in the form that [`Column`](super::Column) stores.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// Of any type.
    Null,
    /// An integer or a truth value; a date, time or timestamp in the unit of its Arrow type.
    Int(i64),
    /// Of either width.
    Float(f64),
    /// Without its point.
    Decimal(i128),
    /// Characters.
    Text(Cow<'a, str>),
    /// Bytes.
    Bytes(Vec<u8>),
    /// The elements of an array, the fields of a row, or a map's entries as rows of two.
    Parts(Vec<Value<'a>>),
}

/// Why a value cannot go into a column.
#[derive(Debug)]
pub struct Misfit(pub String);

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misfit {}

impl Misfit {
    /// `why` may be empty.
    pub fn new(text: &str, kind: &TypeKind, why: &str) -> Self {
        let separator = if why.is_empty() { "" } else { ": " };
        Self(format!("{} does not fit {kind}{separator}{why}", quoted(text)))
    }
}

impl Value<'_> {
    /// Refuses a null that the type forbids.
    #[inline]
    pub fn checked(self, data_type: &DataType) -> Result<Self, Misfit> {
        match self {
            Self::Null if !data_type.nullable => {
                Err(Misfit(format!("a missing value does not fit {data_type}")))
            }
            value => Ok(value),
        }
    }

    /// The value with nothing borrowed.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Decimal(value) => Value::Decimal(value),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            Self::Parts(parts) => Value::Parts(parts.into_iter().map(Self::into_owned).collect()),
        }
    }
}

/// A value as a message shows it: in quotes, on one line, and not too long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let start: String = text.chars().take(LONGEST).collect();
    let rest = if start.len() < text.len() { "..." } else { "" };
    format!(
        "'{}{rest}'",
        start.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'")
    )
}
