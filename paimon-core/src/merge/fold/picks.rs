//! Functions whose result is one record's value. Their state is that record's row.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DynComparator, UInt32Array, UInt32Builder, make_comparator,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{SortOptions, take};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

use super::function::Pick;
use super::plan::Column;
use super::script::{Next, Reducer, Script};
use crate::error::Result;

/// The row that each group takes its value from; null for a null value.
pub(super) fn rows(
    pick: Pick,
    column: &Column,
    array: &ArrayRef,
    script: &Script,
) -> Result<UInt32Array> {
    chosen(Picker { pick, nulls: array.nulls(), has_first: false }, column, script)
}

pub(super) fn extreme(
    wins: Ordering,
    column: &Column,
    array: &ArrayRef,
    script: &Script,
) -> Result<ArrayRef> {
    let reducer = Extreme { wins, nulls: array.nulls(), compare: comparator(array)? };
    Ok(take(array, &chosen(reducer, column, script)?, None)?)
}

/// Compares two rows of an array as Java does, nulls first.
pub(super) fn comparator(array: &ArrayRef) -> Result<DynComparator> {
    let array = with_one_nan(array);
    Ok(make_comparator(&array, &array, SortOptions { descending: false, nulls_first: true })?)
}

/// Arrow orders NaNs by their bits. To Java they are all equal, and above every number.
pub(super) fn with_one_nan(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Float32 => {
            let one = |value: f32| if value.is_nan() { f32::NAN.abs() } else { value };
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(one))
        }
        DataType::Float64 => {
            let one = |value: f64| if value.is_nan() { f64::NAN.abs() } else { value };
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(one))
        }
        _ => array.clone(),
    }
}

fn chosen(
    reducer: impl Reducer<State = u32>,
    column: &Column,
    script: &Script,
) -> Result<UInt32Array> {
    let mut rows = UInt32Builder::with_capacity(script.groups());
    script.replay(column, reducer, |row| {
        rows.append_option(row);
        Ok(())
    })?;
    Ok(rows.finish())
}

fn unless_null(nulls: Option<&NullBuffer>, row: usize) -> Option<u32> {
    nulls.is_none_or(|nulls| nulls.is_valid(row)).then_some(row as u32)
}

struct Picker<'a> {
    pick: Pick,
    nulls: Option<&'a NullBuffer>,
    /// As in Java, this outlives a delete that removes the row.
    has_first: bool,
}

impl Reducer for Picker<'_> {
    type State = u32;

    fn value(&self, row: usize) -> Option<u32> {
        unless_null(self.nulls, row)
    }

    fn begin(&mut self) {
        self.has_first = false;
    }

    fn add(&mut self, old: Option<u32>, new: Option<u32>) -> Next<Self> {
        Ok(match self.pick {
            Pick::Input | Pick::Ordering | Pick::Protected | Pick::Last => new,
            Pick::LastNonNull => new.or(old),
            Pick::First | Pick::FirstNonNull if self.has_first => old,
            Pick::FirstNonNull if new.is_none() => old,
            Pick::First | Pick::FirstNonNull => {
                self.has_first = true;
                new
            }
        })
    }

    fn retract(&mut self, state: Option<u32>, value: Option<u32>) -> Next<Self> {
        Ok(match self.pick {
            Pick::Input | Pick::Ordering => value,
            Pick::LastNonNull if value.is_none() => state,
            _ => None,
        })
    }

    fn retract_late(&mut self, state: Option<u32>, late: Option<u32>) -> Next<Self> {
        match self.pick {
            Pick::Ordering | Pick::Protected => Ok(state),
            _ => self.retract(state, late),
        }
    }
}

struct Extreme<'a> {
    wins: Ordering,
    nulls: Option<&'a NullBuffer>,
    compare: DynComparator,
}

impl Reducer for Extreme<'_> {
    type State = u32;

    fn value(&self, row: usize) -> Option<u32> {
        unless_null(self.nulls, row)
    }

    fn add(&mut self, old: Option<u32>, new: Option<u32>) -> Next<Self> {
        Ok(match old.zip(new) {
            Some((a, b)) if (self.compare)(b as usize, a as usize) == self.wins => new,
            _ => old.or(new),
        })
    }
}
