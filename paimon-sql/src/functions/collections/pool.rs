//! The elements of a call's arrays, side by side, so that a function only has to pick positions.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, DynComparator, ListArray, UInt64Array, make_comparator,
    new_null_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{CastOptions, SortOptions, cast_with_options, concat, take};
use datafusion::arrow::datatypes::{DataType, Field, Float32Type, Float64Type};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::{exec_datafusion_err, plan_datafusion_err};
use datafusion::error::Result;

use super::types::common_type;
use crate::functions::scalar::Call;

pub(super) struct Pool {
    pub values: ArrayRef,
    /// Null where any of the arrays is, or an argument that was [required](Self::requiring).
    pub nulls: Option<NullBuffer>,
    /// For each array, where its elements start among the values, and its own offsets.
    parts: Vec<(usize, OffsetBuffer<i32>)>,
    rows: usize,
}

impl Pool {
    pub(super) fn new(arrays: &[ListArray]) -> Result<Self> {
        let common = common_type(arrays.iter().map(ListArray::value_type))
            .ok_or_else(|| plan_datafusion_err!("the elements have no type in common"))?;
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let (mut values, mut parts, mut nulls, mut start) = (Vec::new(), Vec::new(), None, 0);
        for array in arrays {
            let offsets = array.offsets();
            let (first, end) = (offsets[0] as usize, offsets[array.len()] as usize);
            let used = array.values().slice(first, end - first);
            values.push(cast_with_options(&used, &common, &strict)?);
            parts.push((start, offsets.clone()));
            nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
            start += used.len();
        }
        let values = concat(&Vec::from_iter(values.iter().map(AsRef::as_ref)))?;
        Ok(Self { values, nulls, parts, rows: arrays.first().map_or(0, Array::len) })
    }

    /// Of the first argument.
    pub(super) fn of_array(call: &Call) -> Result<Self> {
        Self::new(&[list(call, 0)?])
    }

    /// Of all arguments.
    pub(super) fn of_arrays(call: &Call) -> Result<Self> {
        let arrays = (0..call.arguments.len()).map(|position| list(call, position));
        Self::new(&arrays.collect::<Result<Vec<_>>>()?)
    }

    /// Of an array, and of the second argument as an array of one.
    pub(super) fn with_element(array: ListArray, call: &Call) -> Result<Self> {
        let offsets = OffsetBuffer::from_lengths(std::iter::repeat_n(1, call.rows));
        Self::new(&[array, list_of(call.array(1)?, offsets, None)?])
    }

    /// Makes the result null where the argument is.
    pub(super) fn requiring(mut self, argument: &dyn Array) -> Self {
        self.nulls = NullBuffer::union(self.nulls.as_ref(), argument.logical_nulls().as_ref());
        self
    }

    /// The positions of one array's elements in a row.
    pub(super) fn range(&self, part: usize, row: usize) -> Range<usize> {
        let (start, offsets) = &self.parts[part];
        let position = |row: usize| start + (offsets[row] - offsets[0]) as usize;
        position(row)..position(row + 1)
    }

    /// The positions of all arrays' elements in a row.
    pub(super) fn all(&self, row: usize) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).flat_map(move |part| self.range(part, row))
    }

    /// Each row, or `None` where the result is null.
    pub(super) fn rows(&self) -> impl Iterator<Item = Option<usize>> {
        let is_valid = |row: &usize| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        (0..self.rows).map(move |row| Some(row).filter(is_valid))
    }

    /// Whether the element at a position is not null.
    pub(super) fn presence(&self) -> impl Fn(&usize) -> bool + use<> {
        let nulls = self.values.logical_nulls();
        move |at| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*at))
    }

    /// Compares two positions. A null is the least, and equals a null.
    pub(super) fn comparator(&self) -> Result<DynComparator> {
        let values = self.comparable();
        Ok(make_comparator(&values, &values, SortOptions::default())?)
    }

    /// The elements as keys of a hash table.
    pub(super) fn keys(&self) -> Result<Rows> {
        let converter = RowConverter::new(vec![SortField::new(self.values.data_type().clone())])?;
        Ok(converter.convert_columns(&[self.comparable()])?)
    }

    /// Arrow would tell -0.0 from 0.0.
    fn comparable(&self) -> ArrayRef {
        match self.values.data_type() {
            DataType::Float32 => Arc::new(
                self.values.as_primitive::<Float32Type>().unary::<_, Float32Type>(|it| it + 0.0),
            ),
            DataType::Float64 => Arc::new(
                self.values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|it| it + 0.0),
            ),
            _ => self.values.clone(),
        }
    }

    /// For each row, an array of the elements at the positions that `pick` adds.
    pub(super) fn arrays(
        &self,
        mut pick: impl FnMut(usize, &mut Vec<usize>) -> Result<()>,
    ) -> Result<ArrayRef> {
        let (mut positions, mut picked, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
        for row in self.rows() {
            if let Some(row) = row {
                pick(row, &mut picked)?;
                positions.extend(picked.drain(..).map(|at| at as u64));
            }
            let end = i32::try_from(positions.len());
            offsets.push(end.map_err(|_| exec_datafusion_err!("the arrays are too long"))?);
        }
        let values = take(&self.values, &UInt64Array::from(positions), None)?;
        Ok(Arc::new(list_of(values, OffsetBuffer::new(offsets.into()), self.nulls.clone())?))
    }

    /// For each row, the element at the position that `pick` gives.
    pub(super) fn elements(
        &self,
        mut pick: impl FnMut(usize) -> Result<Option<usize>>,
    ) -> Result<ArrayRef> {
        let position = |row: Option<usize>| -> Result<Option<u64>> {
            Ok(row.map(&mut pick).transpose()?.flatten().map(|at| at as u64))
        };
        let positions = self.rows().map(position).collect::<Result<UInt64Array>>()?;
        Ok(match self.values.is_empty() {
            true => new_null_array(self.values.data_type(), self.rows),
            false => take(&self.values, &positions, None)?,
        })
    }
}

/// An argument that was taken as an array.
pub(super) fn list(call: &Call, position: usize) -> Result<ListArray> {
    Ok(call.array(position)?.as_list::<i32>().clone())
}

pub(crate) fn list_of(
    values: ArrayRef,
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
) -> Result<ListArray> {
    let field = Field::new_list_field(values.data_type().clone(), true);
    Ok(ListArray::try_new(Arc::new(field), offsets, values, nulls)?)
}
