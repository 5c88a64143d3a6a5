//! PLAIN values, straight into the Arrow type that is wanted.

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BinaryViewBuilder, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowNativeType, DataType as ArrowType};
use parquet::basic::Type as Physical;

use crate::error::{Error, Result};

/// Whether values of this physical type can be given in that type.
pub(super) fn can_decode(physical: Physical, wanted: &ArrowType) -> bool {
    use ArrowType::*;
    matches!(
        (physical, wanted),
        (Physical::INT32, Int8 | Int16 | Int32 | Date32 | Time32(_) | Decimal128(..))
            | (Physical::INT64, Int64 | Timestamp(..) | Time64(_) | Decimal128(..))
            | (Physical::FLOAT, Float32)
            | (Physical::DOUBLE, Float64)
            | (Physical::BYTE_ARRAY, Utf8View | BinaryView)
    )
}

/// The bytes of each value, if all have the same.
pub(super) fn width(physical: Physical) -> Option<usize> {
    match physical {
        Physical::INT32 | Physical::FLOAT => Some(4),
        Physical::INT64 | Physical::DOUBLE => Some(8),
        _ => None,
    }
}

/// The first `count` values.
pub(super) fn values(
    bytes: &[u8],
    count: usize,
    physical: Physical,
    wanted: &ArrowType,
) -> Result<ArrayRef> {
    match width(physical) {
        Some(width) => numbers(bytes.get(..count * width).ok_or_else(short)?, width, None, wanted),
        None => strings(bytes, count, wanted),
    }
}

/// Those at some places, or else all.
pub(super) fn numbers(
    bytes: &[u8],
    width: usize,
    places: Option<&[u32]>,
    wanted: &ArrowType,
) -> Result<ArrayRef> {
    let (narrow, wide) = (i32::from_le_bytes, i64::from_le_bytes);
    let buffer = match (width, wanted.primitive_width()) {
        (4, Some(1)) => gather(bytes, places, |value| narrow(value) as i8),
        (4, Some(2)) => gather(bytes, places, |value| narrow(value) as i16),
        (4, Some(4)) => gather(bytes, places, narrow),
        (4, _) => gather(bytes, places, |value| i128::from(narrow(value))),
        (_, Some(8)) => gather(bytes, places, wide),
        _ => gather(bytes, places, |value| i128::from(wide(value))),
    };
    let rows = places.map_or(bytes.len() / width, <[_]>::len);
    Ok(make_array(ArrayData::builder(wanted.clone()).len(rows).add_buffer(buffer).build()?))
}

fn gather<const WIDTH: usize, T: ArrowNativeType>(
    bytes: &[u8],
    places: Option<&[u32]>,
    convert: impl Fn([u8; WIDTH]) -> T,
) -> Buffer {
    let values = bytes.as_chunks().0;
    Buffer::from_vec(match places {
        Some(places) => Vec::from_iter(places.iter().map(|at| convert(values[*at as usize]))),
        None => Vec::from_iter(values.iter().map(|value| convert(*value))),
    })
}

fn strings(mut bytes: &[u8], count: usize, wanted: &ArrowType) -> Result<ArrayRef> {
    let block = u32::try_from(bytes.len()).unwrap_or(u32::MAX).max(1);
    let mut strings =
        BinaryViewBuilder::with_capacity(count.min(bytes.len())).with_fixed_block_size(block);
    for _ in 0..count {
        let (length, rest) = bytes.split_first_chunk().ok_or_else(short)?;
        let value;
        (value, bytes) =
            rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(short)?;
        strings.append_value(value);
    }
    Ok(match wanted {
        ArrowType::BinaryView => Arc::new(strings.finish()),
        _ => Arc::new(strings.finish().to_string_view().map_err(|_| not_text())?),
    })
}

pub(super) fn short() -> Error {
    Error::corrupt("a page has fewer values than its header says")
}

fn not_text() -> Error {
    Error::corrupt("a text column has bytes that are not UTF-8")
}
