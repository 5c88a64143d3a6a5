//! `nested_partial_update`. Overwriting with non-null values is associative, so a group's elements
//! are gathered first and merged once.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, NullBufferBuilder, StructArray, UInt32Array,
};
use arrow::compute::take;
use hashbrown::HashMap;

use super::collections::{NestedKey, Shape};
use super::plan::Column;
use super::script::{Next, Reducer, Script};
use crate::error::Result;

pub(super) fn fold(
    key: &NestedKey,
    column: &Column,
    array: &ArrayRef,
    script: &Script,
) -> Result<ArrayRef> {
    let list = array.as_list::<i32>();
    let (elements, keys) = (list.values().as_struct(), key.encode(list.values())?);
    // For each field, the input element that each output element takes it from.
    let mut sources = vec![Vec::<u32>::new(); elements.num_columns()];
    let mut nulls = NullBufferBuilder::new(0);
    let (mut shape, mut slots) = (Shape::new(script.groups()), HashMap::new());
    script.replay(column, Gatherer { list }, |state| {
        let Some(Gathered { positions, is_merged }) = state else {
            return shape.end_row(false, nulls.len());
        };
        slots.clear();
        for at in positions {
            if is_merged && !key.admits(list.values(), at)? {
                continue;
            }
            let fresh = nulls.len();
            let slot = if is_merged { *slots.entry(keys.row(at)).or_insert(fresh) } else { fresh };
            if slot == fresh {
                nulls.append(elements.is_valid(at));
                sources.iter_mut().for_each(|source| source.push(at as u32));
            }
            for (source, field) in sources.iter_mut().zip(elements.columns()) {
                if field.is_valid(at) {
                    source[slot] = at as u32;
                }
            }
        }
        shape.end_row(true, nulls.len())
    })?;
    let fields = (elements.columns().iter().zip(sources))
        .map(|(field, source)| take(field, &UInt32Array::from(source), None))
        .collect::<Result<_, _>>()?;
    let merged = StructArray::try_new(elements.fields().clone(), fields, nulls.finish())?;
    shape.finish(array.data_type(), Arc::new(merged))
}

struct Gathered {
    positions: Vec<usize>,
    /// False for one record's value that is to stay as it is.
    is_merged: bool,
}

struct Gatherer<'a> {
    list: &'a ListArray,
}

impl Reducer for Gatherer<'_> {
    type State = Gathered;

    fn value(&self, row: usize) -> Option<Gathered> {
        let offsets = self.list.value_offsets();
        self.list.is_valid(row).then(|| Gathered {
            positions: (offsets[row] as usize..offsets[row + 1] as usize).collect(),
            is_merged: false,
        })
    }

    fn add(&mut self, old: Option<Gathered>, new: Option<Gathered>) -> Next<Self> {
        let Some(new) = new else { return Ok(old) };
        let mut positions = old.map_or_else(Vec::new, |old| old.positions);
        positions.extend(new.positions);
        Ok(Some(Gathered { positions, is_merged: true }))
    }
}
