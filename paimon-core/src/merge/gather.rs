//! Collects chosen rows of several parts into one batch.

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::interleave;
use arrow::datatypes::ArrowNativeType;

use super::RowRef;
use crate::error::Result;
use crate::types::columns::{Batch, fixed_width_values};

/// Takes the first `width` columns. Parts that no row refers to may have fewer.
pub(crate) fn gather(parts: &[Batch], rows: &[RowRef], width: usize) -> Result<Batch> {
    let Some(wide) = parts.iter().find(|part| part.columns.len() >= width) else {
        return Ok(Batch::default());
    };
    let mut pairs = None;
    let column = |index: usize| -> Result<ArrayRef> {
        let arrays: Vec<&dyn Array> = parts
            .iter()
            .map(|p| p.columns.get(index).unwrap_or(&wide.columns[index]).as_ref())
            .collect();
        let values = match arrays[0].data_type().primitive_width() {
            Some(1) => values::<u8>(&arrays, rows),
            Some(2) => values::<u16>(&arrays, rows),
            Some(4) => values::<u32>(&arrays, rows),
            Some(8) => values::<u64>(&arrays, rows),
            _ => {
                let pair = |row: &RowRef| (row.part as usize, row.row as usize);
                let pairs: &Vec<_> = pairs.get_or_insert_with(|| rows.iter().map(pair).collect());
                return Ok(interleave(&arrays, pairs)?);
            }
        };
        let data = ArrayData::builder(arrays[0].data_type().clone()).len(rows.len());
        Ok(make_array(data.add_buffer(values).nulls(nulls(&arrays, rows)).build()?))
    };
    Ok(Batch::new((0..width).map(column).collect::<Result<_>>()?, rows.len()))
}

fn values<T: ArrowNativeType>(arrays: &[&dyn Array], rows: &[RowRef]) -> Buffer {
    let buffers: Vec<_> = arrays.iter().map(|array| fixed_width_values::<T>(*array)).collect();
    let slices: Vec<&[T]> = buffers.iter().map(AsRef::as_ref).collect();
    Buffer::from_vec(
        rows.iter().map(|r| slices[r.part as usize][r.row as usize]).collect::<Vec<T>>(),
    )
}

fn nulls(arrays: &[&dyn Array], rows: &[RowRef]) -> Option<NullBuffer> {
    let nulls: Vec<_> = arrays.iter().map(|a| a.nulls().filter(|n| n.null_count() > 0)).collect();
    let is_valid = |index: usize| {
        let RowRef { part, row } = rows[index];
        nulls[part as usize].is_none_or(|nulls| nulls.is_valid(row as usize))
    };
    nulls
        .iter()
        .any(Option::is_some)
        .then(|| BooleanBuffer::collect_bool(rows.len(), is_valid).into())
}
