//! The big-endian numbers, names and keys that indexes are made of.

use roaring::RoaringBitmap;

use crate::error::{Error, Result};
use crate::predicate::{ColumnStats, Test};
use crate::types::{Datum, TypeKind};

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Input<'a>(pub &'a [u8]);

fn cut_short() -> Error {
    Error::corrupt("an index points outside itself")
}

impl<'a> Input<'a> {
    pub(super) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    pub(super) fn from(self, offset: usize) -> Result<Self> {
        self.0.get(offset..).map(Self).ok_or_else(cut_short)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| cut_short())
    }

    pub(super) fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub(super) fn int(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub(super) fn count(&mut self) -> Result<usize> {
        self.int()?.try_into().map_err(|_| cut_short())
    }

    pub(super) fn long(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// A part that starts with its length.
    pub(super) fn part(&mut self) -> Result<Self> {
        let length = self.count()?;
        self.take(length).map(Self)
    }

    /// Java's own form of UTF-8 differs for rare characters. Such a name then matches no column.
    pub(super) fn name(&mut self) -> Result<String> {
        let length = self.array().map(u16::from_be_bytes)?;
        Ok(String::from_utf8_lossy(self.take(length.into())?).into())
    }

    pub(super) fn bitmap(&mut self) -> Result<RoaringBitmap> {
        RoaringBitmap::deserialize_from(&mut self.0).map_err(|e| Error::corrupt(e.to_string()))
    }

    /// A value of a type that [`has_keys`]. A timestamp counts [`steps`].
    pub(super) fn key(&mut self, kind: &TypeKind) -> Result<Datum> {
        Ok(match (kind, width(kind)) {
            (TypeKind::Float, _) => Datum::float(self.array().map(f32::from_be_bytes)?.into()),
            (TypeKind::Double, _) => Datum::float(self.array().map(f64::from_be_bytes)?),
            (_, None) => Datum::Bytes(self.part()?.0.to_vec()),
            (_, Some(width)) => {
                let mut bytes = self.take(width)?.iter();
                let first = bytes.next().map_or(0, |byte| i128::from(*byte as i8));
                Datum::Int(bytes.fold(first, |high, byte| high << 8 | i128::from(*byte)))
            }
        })
    }
}

pub(super) fn write_key(key: &Datum, kind: &TypeKind, out: &mut Vec<u8>) {
    match key {
        Datum::Float(float) if *kind == TypeKind::Float => {
            out.extend((float.0 as f32).to_be_bytes())
        }
        Datum::Float(float) => out.extend(float.0.to_be_bytes()),
        Datum::Int(value) => out.extend(&value.to_be_bytes()[16 - width(kind).unwrap_or(8)..]),
        Datum::Bytes(text) => {
            write_count(text.len(), out);
            out.extend(text);
        }
        Datum::Null => {}
    }
}

pub(super) fn write_count(count: usize, out: &mut Vec<u8>) {
    out.extend((count as u32).to_be_bytes());
}

pub(super) fn has_keys(kind: &TypeKind) -> bool {
    !kind.is_nested() && !kind.is_binary() && !kind.is_read_only()
}

/// `None` for text.
fn width(kind: &TypeKind) -> Option<usize> {
    match kind {
        TypeKind::Boolean => Some(1),
        TypeKind::Decimal(..) => Some(8),
        other => other.to_arrow().primitive_width(),
    }
}

/// How many nanoseconds a key of a timestamp counts in; one for any other type.
pub(super) fn steps(kind: &TypeKind) -> i128 {
    match kind.timestamp_precision() {
        Some(..=3) => 1_000_000,
        Some(_) => 1_000,
        None => 1,
    }
}

/// Whether a value whose key lies from `low` to `high` may pass.
pub(super) fn may_pass(test: &Test, kind: &TypeKind, low: &Datum, high: &Datum) -> bool {
    let step = steps(kind);
    let (min, max) = match (low, high) {
        (Datum::Int(low), Datum::Int(high)) => {
            // Keys of finer timestamps drop their last digits.
            let dropped = if kind.timestamp_precision() > Some(6) { step - 1 } else { 0 };
            (Datum::Int(low * step - dropped), Datum::Int(high * step + dropped))
        }
        _ => (low.clone(), high.clone()),
    };
    test.may_match(ColumnStats { min, max, nulls: Some(0), rows: 1 }, true)
}

pub(super) fn passes_null(test: &Test) -> bool {
    matches!(test, Test::IsNull { negated: false })
}
