//! Java's `BinaryRow`: the bytes of keys, partitions and statistics, and what buckets hash.
//!
//! ```text
//! | row kind, null bits | one 8-byte slot per field | variable area, in 8-byte words |
//! ```
//!
//! Contents are little-endian. A stored row has a big-endian field count in front.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType as ArrowType, Decimal128Type, TimeUnit};
use bytes::Bytes;

use super::columns::{bytes_at, fixed_width_values};
use super::{Datum, TypeKind, nanos_per};
use crate::error::{Error, Result};

const LONGEST_INLINE: usize = 7;
const WIDEST_INLINE_DECIMAL: u8 = 18;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// The binary rows of a batch, back to back.
pub(crate) struct BinaryRows {
    fields: usize,
    words: Vec<u64>,
    starts: Vec<usize>,
}

impl BinaryRows {
    pub(crate) fn encode(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        let header = header_words(columns.len());
        let mut lengths = vec![header + columns.len(); rows];
        let mut used = lengths.clone();
        for column in columns {
            add_variable_words(column, &mut lengths);
        }
        let mut starts = Vec::with_capacity(rows + 1);
        let mut total = 0;
        starts.push(0);
        starts.extend(lengths.iter().map(|length| {
            total += length;
            total
        }));
        let mut encoded = Self { fields: columns.len(), words: vec![0; total], starts };
        for (field, column) in columns.iter().enumerate() {
            encoded.fill(header + field, column, &mut used)?;
            if column.null_count() > 0 {
                for row in (0..rows).filter(|row| column.is_null(*row)) {
                    encoded.words[encoded.starts[row] + (field + 8) / 64] |=
                        1 << ((field + 8) % 64);
                }
            }
        }
        Ok(encoded)
    }

    pub(crate) fn row(&self, row: usize) -> &[u64] {
        &self.words[self.starts[row]..self.starts[row + 1]]
    }

    /// One row as manifests hold it.
    pub(crate) fn stored(&self, row: usize) -> Bytes {
        let count = (self.fields as u32).to_be_bytes();
        count.into_iter().chain(self.row(row).iter().flat_map(|word| word.to_le_bytes())).collect()
    }

    fn fill(&mut self, slot: usize, column: &ArrayRef, used: &mut [usize]) -> Result<()> {
        let nulls = column.nulls();
        let is_valid = |row: usize| nulls.is_none_or(|nulls| nulls.is_valid(row));
        let Self { words, starts, .. } = self;
        let rows = used.iter_mut().zip(starts.iter().copied()).enumerate();
        match column.data_type() {
            ArrowType::Utf8View | ArrowType::BinaryView => {
                let value = bytes_at(column);
                for (row, (used, start)) in rows.filter(|(row, _)| is_valid(*row)) {
                    let bytes = value(row);
                    words[start + slot] = if bytes.len() <= LONGEST_INLINE {
                        word(bytes) | (0x80 | bytes.len() as u64) << 56
                    } else {
                        copy(bytes, &mut words[start + *used..]);
                        reserve(used, bytes.len().div_ceil(8)) | bytes.len() as u64
                    };
                }
            }
            ArrowType::Decimal128(precision, _) => {
                let values = column.as_primitive::<Decimal128Type>().values();
                for (row, (used, start)) in rows {
                    if *precision <= WIDEST_INLINE_DECIMAL {
                        words[start + slot] = if is_valid(row) { values[row] as u64 } else { 0 };
                        continue;
                    }
                    let whole = values[row].to_be_bytes();
                    let length = if is_valid(row) { decimal_length(values[row]) } else { 0 };
                    copy(&whole[16 - length..], &mut words[start + *used..]);
                    words[start + slot] = reserve(used, 2) | length as u64;
                }
            }
            ArrowType::Timestamp(unit, _) if *unit != TimeUnit::Millisecond => {
                let values = fixed_width_values::<i64>(column);
                let (step, per_milli) = (nanos_per(*unit), NANOS_PER_MILLI / nanos_per(*unit));
                for (row, (used, start)) in rows {
                    let value = if is_valid(row) { values[row] } else { 0 };
                    words[start + *used] = value.div_euclid(per_milli) as u64;
                    words[start + slot] =
                        reserve(used, 1) | (value.rem_euclid(per_milli) * step) as u64;
                }
            }
            _ => {
                let values = slot_values(column)?;
                for (row, (_, start)) in rows.filter(|(row, _)| is_valid(*row)) {
                    words[start + slot] = values[row];
                }
            }
        }
        Ok(())
    }
}

/// The slots of a column whose values sit in them unchanged, with no sign extension.
pub(crate) fn slot_values(column: &ArrayRef) -> Result<Vec<u64>> {
    fn widen<T: arrow::datatypes::ArrowNativeType + Into<u64>>(column: &ArrayRef) -> Vec<u64> {
        fixed_width_values::<T>(column).iter().map(|value| (*value).into()).collect()
    }
    Ok(match (column.data_type(), column.data_type().primitive_width()) {
        (ArrowType::Boolean, _) => column.as_boolean().values().iter().map(u64::from).collect(),
        (_, Some(1)) => widen::<u8>(column),
        (_, Some(2)) => widen::<u16>(column),
        (_, Some(4)) => widen::<u32>(column),
        (_, Some(8)) => widen::<u64>(column),
        _ if column.null_count() == column.len() => vec![0; column.len()],
        (other, _) => return Err(Error::unsupported(format!("a key cannot have type {other}"))),
    })
}

fn add_variable_words(column: &ArrayRef, lengths: &mut [usize]) {
    let fixed = match column.data_type() {
        ArrowType::Decimal128(precision, _) if *precision > WIDEST_INLINE_DECIMAL => 2,
        ArrowType::Timestamp(unit, _) if *unit != TimeUnit::Millisecond => 1,
        ArrowType::Utf8View | ArrowType::BinaryView => {
            let (value, nulls) = (bytes_at(column), column.nulls());
            for (row, length) in lengths.iter_mut().enumerate() {
                let bytes = value(row).len();
                if bytes > LONGEST_INLINE && nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                    *length += bytes.div_ceil(8);
                }
            }
            return;
        }
        _ => return,
    };
    lengths.iter_mut().for_each(|length| *length += fixed);
}

fn header_words(fields: usize) -> usize {
    (fields + 8).div_ceil(64)
}

/// Takes words from a row's variable area, and gives their offset as a slot holds it.
fn reserve(used: &mut usize, words: usize) -> u64 {
    let offset = (*used as u64 * 8) << 32;
    *used += words;
    offset
}

fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
}

fn copy(bytes: &[u8], words: &mut [u64]) {
    let (whole, rest) = bytes.as_chunks::<8>();
    for (target, source) in words.iter_mut().zip(whole) {
        *target = u64::from_le_bytes(*source);
    }
    if !rest.is_empty() {
        words[whole.len()] = word(rest);
    }
}

/// The fewest bytes that hold a value in two's complement.
fn decimal_length(value: i128) -> usize {
    let magnitude = if value < 0 { !value } else { value };
    (128 - magnitude.leading_zeros() as usize) / 8 + 1
}

/// Reads up to 16 big-endian bytes of two's complement.
pub(crate) fn decimal_from_bytes(bytes: &[u8]) -> Option<i128> {
    let sign = i128::from(*bytes.first()? as i8) >> 8;
    (bytes.len() <= 16).then(|| bytes.iter().fold(sign, |all, byte| all << 8 | i128::from(*byte)))
}

/// The stored form of one row of values.
pub(crate) fn encode<'a>(
    values: impl IntoIterator<Item = (&'a Datum, &'a TypeKind)>,
) -> Result<Bytes> {
    let columns: Result<Vec<_>> =
        values.into_iter().map(|(value, kind)| value.to_array(kind, 1)).collect();
    Ok(BinaryRows::encode(&columns?, 1)?.stored(0))
}

/// All values of a stored row.
pub(crate) fn decode(stored: &[u8], kinds: &[TypeKind]) -> Result<Vec<Datum>> {
    kinds.iter().enumerate().map(|(field, kind)| decode_field(stored, field, kind)).collect()
}

/// One value of a stored row. Nested values read as null.
pub(crate) fn decode_field(stored: &[u8], field: usize, kind: &TypeKind) -> Result<Datum> {
    read_field(stored, field, kind).ok_or_else(|| {
        Error::corrupt(format!("a binary row of {} bytes has no {kind} at {field}", stored.len()))
    })
}

fn read_field(stored: &[u8], field: usize, kind: &TypeKind) -> Option<Datum> {
    let (count, row) = stored.split_first_chunk::<4>()?;
    let fields = Some(u32::from_be_bytes(*count) as usize).filter(|fields| field < *fields)?;
    if row.get((field + 8) / 8)? >> (field % 8) & 1 == 1 {
        return Some(Datum::Null);
    }
    let slot_bytes = row.get((header_words(fields) + field) * 8..)?.first_chunk::<8>()?;
    let slot = u64::from_le_bytes(*slot_bytes);
    let (variable, low) = (row.get((slot >> 32) as usize..), slot as u32 as usize);
    let nanos = |millis: i64| i128::from(millis) * i128::from(NANOS_PER_MILLI);
    Some(Datum::Int(match kind {
        TypeKind::Boolean => (slot as u8 != 0).into(),
        TypeKind::TinyInt => (slot as i8).into(),
        TypeKind::SmallInt => (slot as i16).into(),
        TypeKind::Int | TypeKind::Date | TypeKind::Time(_) => (slot as i32).into(),
        TypeKind::BigInt | TypeKind::Decimal(..=WIDEST_INLINE_DECIMAL, _) => (slot as i64).into(),
        TypeKind::Decimal(..) => decimal_from_bytes(variable?.get(..low)?)?,
        TypeKind::Timestamp(..=3) | TypeKind::TimestampLtz(..=3) => nanos(slot as i64),
        TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => {
            nanos(i64::from_le_bytes(*variable?.first_chunk()?)) + low as i128
        }
        TypeKind::Float => return Some(Datum::float(f32::from_bits(slot as u32).into())),
        TypeKind::Double => return Some(Datum::float(f64::from_bits(slot))),
        _ if kind.is_nested() => return Some(Datum::Null),
        _ if slot_bytes[7] & 0x80 == 0 => return Some(Datum::Bytes(variable?.get(..low)?.into())),
        _ => {
            return Some(Datum::Bytes(slot_bytes.get(..usize::from(slot_bytes[7] & 0x7f))?.into()));
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_row_is_twelve_zero_bytes() {
        assert_eq!(encode([]).unwrap(), [0; 12].as_slice());
    }

    #[test]
    fn values_come_back_and_cut_rows_are_errors() {
        let (values, kinds): (Vec<_>, Vec<_>) = [
            (Datum::Int(-3), TypeKind::TinyInt),
            (Datum::Null, TypeKind::Decimal(30, 2)),
            (Datum::Bytes(b"seven!!".into()), TypeKind::STRING),
            (Datum::Int(-129), TypeKind::Decimal(30, 2)),
            (Datum::Int(-1_000), TypeKind::Timestamp(6)),
            (Datum::float(-0.0), TypeKind::Float),
            (Datum::Bytes(b"sixteen bytes ..".into()), TypeKind::BYTES),
        ]
        .into_iter()
        .unzip();
        let stored = encode(values.iter().zip(&kinds)).unwrap();
        assert_eq!(decode(&stored, &kinds).unwrap(), values);
        for length in 0..stored.len() {
            assert!(decode(&stored[..length], &kinds).is_err(), "cut to {length}");
        }
    }
}
