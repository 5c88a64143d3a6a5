//! Gives keys of any type a cheap, `Copy` form with Java's order, for the sort and merge kernels.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::datatypes::{DataType as ArrowType, Decimal128Type, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};

use crate::error::Result;
use crate::types::columns::{bytes_at, fixed_width_values};

pub(super) trait Key: Ord + Copy + Default {
    /// A number that never falls as keys rise.
    fn rough(self) -> u64;
}

impl Key for u64 {
    fn rough(self) -> u64 {
        self
    }
}

impl Key for u128 {
    fn rough(self) -> u64 {
        (self >> 64) as u64
    }
}

impl Key for (u64, &[u8]) {
    fn rough(self) -> u64 {
        self.0
    }
}

/// An algorithm that is compiled once for each form of key.
pub(super) trait Kernel {
    type Output;

    fn run<K: Key>(self, parts: Vec<Vec<K>>) -> Self::Output;
}

/// Runs a kernel on the key columns of several parts. Keys are never null.
pub(super) fn with_keys<T: Kernel>(parts: &[&[ArrayRef]], kernel: T) -> Result<T::Output> {
    let Some(first) = parts.first() else { return Ok(kernel.run::<u64>(Vec::new())) };
    let bits: Option<u32> = first.iter().map(|column| packed_bits(column.data_type())).sum();
    Ok(match (bits, first) {
        (Some(..=64), _) => kernel.run(parts.iter().map(|part| packed_64(part)).collect()),
        (Some(..=128), _) => kernel.run(parts.iter().map(|part| packed_128(part)).collect()),
        (_, [only]) if matches!(only.data_type(), ArrowType::Utf8View | ArrowType::BinaryView) => {
            let rows =
                parts.iter().map(|part| (0..part[0].len()).map(bytes_at(&part[0])).collect());
            kernel.run(prefixed(rows.collect()))
        }
        _ => {
            let parts: Vec<Vec<_>> =
                parts.iter().map(|part| part.iter().map(without_floats).collect()).collect();
            let fields = parts[0].iter().map(|column| SortField::new(column.data_type().clone()));
            let converter = RowConverter::new(fields.collect())?;
            let rows = parts.iter().map(|part| converter.convert_columns(part));
            let rows = rows.collect::<Result<Vec<_>, _>>()?;
            let rows = rows.iter().map(|rows| rows.iter().map(|row| row.data()).collect());
            kernel.run(prefixed(rows.collect()))
        }
    })
}

fn packed_bits(arrow: &ArrowType) -> Option<u32> {
    match arrow {
        ArrowType::Boolean => Some(1),
        ArrowType::Decimal128(..=18, _) | ArrowType::Float32 => Some(64),
        other => other.primitive_width().filter(|width| *width <= 8).map(|width| width as u32 * 8),
    }
}

fn packed_64(columns: &[ArrayRef]) -> Vec<u64> {
    let Some((first, rest)) = columns.split_first() else { return Vec::new() };
    let mut keys = unsigned(first);
    for column in rest {
        let bits = packed_bits(column.data_type()).unwrap_or(0);
        keys.iter_mut().zip(unsigned(column)).for_each(|(key, low)| *key = *key << bits | low);
    }
    keys
}

fn packed_128(columns: &[ArrayRef]) -> Vec<u128> {
    let mut keys = vec![0_u128; columns.first().map_or(0, Array::len)];
    let mut free = 128;
    for column in columns {
        free -= packed_bits(column.data_type()).unwrap_or(0);
        for (key, part) in keys.iter_mut().zip(unsigned(column)) {
            *key |= u128::from(part) << free;
        }
    }
    keys
}

/// Values as unsigned integers of `packed_bits` bits, in the same order.
fn unsigned(column: &ArrayRef) -> Vec<u64> {
    fn flipped<T: arrow::datatypes::ArrowNativeType + Into<u64>>(column: &ArrayRef) -> Vec<u64> {
        let sign = 1 << (size_of::<T>() * 8 - 1);
        fixed_width_values::<T>(column).iter().map(|value| (*value).into() ^ sign).collect()
    }
    fn float(value: f64) -> u64 {
        let bits = if value.is_nan() { f64::NAN } else { value }.to_bits();
        bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
    }
    match (column.data_type(), column.data_type().primitive_width()) {
        (ArrowType::Boolean, _) => column.as_boolean().values().iter().map(u64::from).collect(),
        (ArrowType::Float32, _) => column
            .as_primitive::<Float32Type>()
            .values()
            .iter()
            .map(|v| float((*v).into()))
            .collect(),
        (ArrowType::Float64, _) => {
            column.as_primitive::<Float64Type>().values().iter().map(|v| float(*v)).collect()
        }
        (ArrowType::Decimal128(..), _) => {
            let values = column.as_primitive::<Decimal128Type>().values();
            values.iter().map(|value| *value as u64 ^ 1 << 63).collect()
        }
        (_, Some(1)) => flipped::<u8>(column),
        (_, Some(2)) => flipped::<u16>(column),
        (_, Some(4)) => flipped::<u32>(column),
        _ => flipped::<u64>(column),
    }
}

/// Arrow orders NaNs by their bits, and Java does not.
fn without_floats(column: &ArrayRef) -> ArrayRef {
    match column.data_type().is_floating() {
        true => Arc::new(UInt64Array::from(unsigned(column))),
        false => column.clone(),
    }
}

/// Puts in front of each key the first eight bytes that are not common to all, which settle most
/// comparisons without following the pointer.
fn prefixed(parts: Vec<Vec<&[u8]>>) -> Vec<Vec<(u64, &[u8])>> {
    let mut keys = parts.iter().flatten();
    let mut common = keys.next().copied().unwrap_or_default();
    for key in keys {
        if common.is_empty() {
            break;
        }
        if !key.starts_with(common) {
            common = &common[..common.iter().zip(*key).take_while(|(a, b)| a == b).count()];
        }
    }
    let skip = common.len();
    let prefix = |key: &[u8]| match key[skip..].first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => key[skip..].iter().zip((0..8).rev()).map(|(b, at)| u64::from(*b) << (at * 8)).sum(),
    };
    parts.into_iter().map(|keys| keys.into_iter().map(|key| (prefix(key), key)).collect()).collect()
}
