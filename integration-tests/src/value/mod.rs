//! One representation for the values of every engine.

mod arrow;
mod json;

use std::cmp::Ordering;
use std::fmt::Write;

use paimon_core::{Field, TypeKind};

pub(crate) use self::arrow::{batch_rows, to_batch};
pub(crate) use self::json::parse_row;

pub type Row = Vec<Value>;

/// A value with enough of its type that a date never equals a number. `Display` gives JSON.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null,
    Boolean(bool),
    Int(i64),
    /// The bits of an `f64`, so that the two zeros differ and NaN equals itself.
    Float(u64),
    /// The unscaled value and the scale.
    Decimal(i128, i8),
    Text(String),
    Bytes(Vec<u8>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970 on a wall clock.
    Timestamp(i128),
    /// Nanoseconds since 1970 in UTC.
    Instant(i128),
    /// An array's elements, a row's fields, or a map's entries, each a list of key and value.
    List(Vec<Value>),
}

impl Value {
    pub fn float(value: f64) -> Self {
        Self::Float(if value.is_nan() { f64::NAN } else { value }.to_bits())
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// Puts the entries of every map in order, since theirs has no meaning.
    fn sort_maps(&mut self, kind: &TypeKind) {
        let Self::List(items) = self else { return };
        match kind {
            TypeKind::Array(element) => items.iter_mut().for_each(|i| i.sort_maps(&element.kind)),
            TypeKind::Row(fields) => sort_maps(items, fields),
            TypeKind::Map(_, value) => {
                for entry in items.iter_mut() {
                    if let Self::List(pair) = entry {
                        pair[1].sort_maps(&value.kind);
                    }
                }
                items.sort();
            }
            _ => items.sort(),
        }
    }
}

pub(crate) fn sort_maps(row: &mut [Value], fields: &[Field]) {
    row.iter_mut().zip(fields).for_each(|(value, field)| value.sort_maps(&field.data_type.kind));
}

/// Says how two multisets of rows differ, if they do.
pub fn difference(expected: &[Row], found: &[Row]) -> Option<String> {
    const MOST_SHOWN: usize = 20;
    let sorted = |rows| {
        let mut rows: Vec<&Row> = <[Row]>::iter(rows).collect();
        rows.sort();
        rows.into_iter().peekable()
    };
    let (mut expected, mut found) = (sorted(expected), sorted(found));
    let mut faults = Vec::new();
    loop {
        let order = match (expected.peek(), found.peek()) {
            (None, None) => break,
            (Some(expected), Some(found)) => expected.cmp(found),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        match order {
            Ordering::Less => faults.extend(expected.next().map(|row| ("missing   ", row))),
            Ordering::Greater => faults.extend(found.next().map(|row| ("unexpected", row))),
            Ordering::Equal => drop((expected.next(), found.next())),
        }
    }
    let mut text = String::new();
    for (fault, row) in faults.iter().take(MOST_SHOWN) {
        let _ = write!(text, "\n  {fault} {}", Value::List(row.to_vec()));
    }
    (!faults.is_empty()).then(|| format!("{} rows differ:{text}", faults.len()))
}
