//! Functions over arrays and maps. Their state is a list of positions among the input's elements.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, NullBufferBuilder, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

use super::picks::with_one_nan;
use super::plan::Column;
use super::script::{Next, Reducer, Script};
use crate::error::{Error, Result};
use crate::options::NullKeyStrategy;

#[derive(Debug)]
pub(super) enum Collection {
    Collect {
        distinct: bool,
    },
    MergeMap,
    /// `merge_map_with_keytime`, with the position of the values' time field.
    TimedMap {
        time: usize,
    },
    /// `nested_update` without a key.
    Append {
        limit: usize,
    },
    /// `nested_update` with a key.
    Upsert {
        key: NestedKey,
        sequence: Vec<usize>,
        limit: usize,
    },
}

#[derive(Debug)]
pub(super) struct NestedKey {
    pub fields: Vec<usize>,
    pub on_null: NullKeyStrategy,
}

impl NestedKey {
    pub(super) fn encode(&self, elements: &ArrayRef) -> Result<Rows> {
        encode_fields(elements, &self.fields)
    }

    /// Whether an element takes part in the merge.
    pub(super) fn admits(&self, elements: &ArrayRef, at: usize) -> Result<bool> {
        let is_null = |&field: &usize| elements.as_struct().column(field).is_null(at);
        match self.on_null {
            _ if elements.is_null(at) => Ok(false),
            NullKeyStrategy::Ignore if self.fields.iter().any(is_null) => Ok(false),
            NullKeyStrategy::Error if self.fields.iter().any(is_null) => Err(Error::invalid(
                "an element has a null in its 'nested-key', and 'nested-key-null-strategy' is 'error'",
            )),
            _ => Ok(true),
        }
    }
}

/// Bytes that are equal, and ordered, as the values are.
fn encode(columns: impl IntoIterator<Item = ArrayRef>) -> Result<Rows> {
    let columns: Vec<_> = columns.into_iter().map(|column| with_one_nan(&column)).collect();
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
    Ok(RowConverter::new(fields.collect())?.convert_columns(&columns)?)
}

fn encode_fields(elements: &ArrayRef, fields: &[usize]) -> Result<Rows> {
    encode(fields.iter().map(|&field| elements.as_struct().column(field).clone()))
}

/// The offsets and nulls of a list or map array that is being built.
pub(super) struct Shape {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Shape {
    pub(super) fn new(rows: usize) -> Self {
        Self { offsets: vec![0], nulls: NullBufferBuilder::new(rows) }
    }

    pub(super) fn end_row(&mut self, is_valid: bool, total_elements: usize) -> Result<()> {
        let too_many = |_| Error::invalid("the merged values have over 2^31 elements");
        self.offsets.push(total_elements.try_into().map_err(too_many)?);
        self.nulls.append(is_valid);
        Ok(())
    }

    pub(super) fn finish(mut self, data_type: &DataType, elements: ArrayRef) -> Result<ArrayRef> {
        let (offsets, nulls) = (OffsetBuffer::new(self.offsets.into()), self.nulls.finish());
        Ok(match data_type.clone() {
            DataType::List(field) => Arc::new(ListArray::try_new(field, offsets, elements, nulls)?),
            DataType::Map(field, sorted) => {
                let entries = elements.as_struct().clone();
                Arc::new(MapArray::try_new(field, offsets, entries, nulls, sorted)?)
            }
            other => return Err(Error::internal(format!("{other} has no elements"))),
        })
    }
}

pub(super) fn fold(
    rule: &Collection,
    column: &Column,
    array: &ArrayRef,
    script: &Script,
) -> Result<ArrayRef> {
    let (offsets, elements): (_, ArrayRef) = match array.as_map_opt() {
        Some(map) => (map.value_offsets(), Arc::new(map.entries().clone())),
        None => (array.as_list::<i32>().value_offsets(), array.as_list::<i32>().values().clone()),
    };
    let sequences = match rule {
        Collection::Upsert { sequence, .. } if !sequence.is_empty() => {
            Some(encode_fields(&elements, sequence)?)
        }
        _ => None,
    };
    let keys = OnceCell::new();
    let merger = Merger {
        rule,
        // Java's `collect` keeps the order of arrival, unless it is wrapped to ignore retractions.
        appends_late: matches!(rule, Collection::Collect { .. }) && !column.ignores_retract,
        offsets,
        nulls: array.nulls(),
        elements: &elements,
        keys: &keys,
        sequences,
    };
    let (mut shape, mut kept) = (Shape::new(script.groups()), Vec::new());
    script.replay(column, merger, |state| {
        kept.extend(state.iter().flat_map(|state| &state.positions).map(|&at| at as u32));
        shape.end_row(state.is_some(), kept.len())
    })?;
    shape.finish(array.data_type(), take(&elements, &UInt32Array::from(kept), None)?)
}

#[derive(Default)]
struct Elements<'a> {
    positions: Vec<usize>,
    /// Where each key is in `positions`, once keys are known to be unique.
    slots: Option<HashMap<&'a [u8], usize>>,
}

struct Merger<'a> {
    rule: &'a Collection,
    appends_late: bool,
    offsets: &'a [i32],
    nulls: Option<&'a NullBuffer>,
    elements: &'a ArrayRef,
    /// What identifies each element. Plain appends never need it.
    keys: &'a OnceCell<Rows>,
    sequences: Option<Rows>,
}

impl<'a> Merger<'a> {
    fn keys(&self) -> Result<&'a Rows> {
        if let Some(keys) = self.keys.get() {
            return Ok(keys);
        }
        let keys = match self.rule {
            Collection::Collect { .. } | Collection::Append { .. } => {
                encode([self.elements.clone()])
            }
            Collection::MergeMap | Collection::TimedMap { .. } => {
                encode_fields(self.elements, &[0])
            }
            Collection::Upsert { key, .. } => key.encode(self.elements),
        }?;
        Ok(self.keys.get_or_init(|| keys))
    }

    fn admits(&self, at: usize) -> Result<bool> {
        match self.rule {
            Collection::Upsert { key, .. } => key.admits(self.elements, at),
            Collection::Append { .. } => Ok(self.elements.is_valid(at)),
            _ => Ok(true),
        }
    }

    /// The time of a map entry, for `merge_map_with_keytime`.
    fn time(&self, field: usize, at: usize) -> Option<&str> {
        let values = self.elements.as_struct().column(1).as_struct();
        let times = values.column(field).as_string_view();
        (values.is_valid(at) && times.is_valid(at)).then(|| times.value(at))
    }

    fn replaces(&self, new: usize, old: usize) -> bool {
        match self.rule {
            Collection::TimedMap { time } => {
                let utf16 = |at| self.time(*time, at).map(str::encode_utf16);
                utf16(old).is_none_or(|old| utf16(new).is_some_and(|new| new.gt(old)))
            }
            _ => self.sequences.as_ref().is_none_or(|order| order.row(new) >= order.row(old)),
        }
    }

    /// Adds or replaces elements by key. New keys are taken while there are fewer than `limit`.
    fn upsert(&self, state: Elements<'a>, new: &[usize], limit: usize) -> Result<Elements<'a>> {
        let keys = self.keys()?;
        let (mut positions, mut slots, unkeyed) = match state.slots {
            Some(slots) => (state.positions, slots, Vec::new()),
            None => (Vec::new(), HashMap::new(), state.positions),
        };
        for (index, &at) in unkeyed.iter().chain(new).enumerate() {
            if !self.admits(at)? {
                continue;
            }
            match slots.entry(keys.row(at).data()) {
                Entry::Occupied(slot) if self.replaces(at, positions[*slot.get()]) => {
                    positions[*slot.get()] = at;
                }
                Entry::Vacant(slot) if index < unkeyed.len() || positions.len() < limit => {
                    slot.insert(positions.len());
                    positions.push(at);
                }
                _ => {}
            }
        }
        Ok(Elements { positions, slots: Some(slots) })
    }

    /// Drops every element that has the key of one of `unwanted`.
    fn remove(&self, state: Elements<'a>, unwanted: &[usize]) -> Result<Elements<'a>> {
        let keys = self.keys()?;
        let mut dropped = HashSet::new();
        for &at in unwanted {
            if self.admits(at)? {
                dropped.insert(keys.row(at));
            }
        }
        let mut positions = Vec::new();
        for at in state.positions {
            if self.admits(at)? && !dropped.contains(&keys.row(at)) {
                positions.push(at);
            }
        }
        Ok(Elements { positions, slots: None })
    }

    /// Drops the first equal element for each of `unwanted`.
    fn remove_once(&self, mut positions: Vec<usize>, unwanted: &[usize]) -> Result<Elements<'a>> {
        let keys = self.keys()?;
        let mut owed = HashMap::<_, usize>::new();
        unwanted.iter().for_each(|&at| *owed.entry(keys.row(at)).or_default() += 1);
        positions.retain(|&at| {
            let count = owed.get_mut(&keys.row(at)).filter(|count| **count > 0);
            count.map(|count| *count -= 1).is_none()
        });
        Ok(Elements { positions, slots: None })
    }

    fn merge_by_time(
        &self,
        mut state: Elements<'a>,
        new: &[usize],
        time: usize,
    ) -> Result<Elements<'a>> {
        for &at in new {
            if self.elements.as_struct().column(1).is_null(at) {
                state = self.remove(state, &[at])?;
            } else if self.time(time, at).is_some() {
                state = self.upsert(state, &[at], usize::MAX)?;
            }
        }
        Ok(state)
    }
}

impl<'a> Reducer for Merger<'a> {
    type State = Elements<'a>;

    fn value(&self, row: usize) -> Option<Elements<'a>> {
        self.nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| Elements {
            positions: (self.offsets[row] as usize..self.offsets[row + 1] as usize).collect(),
            slots: None,
        })
    }

    fn add(&mut self, old: Option<Elements<'a>>, new: Option<Elements<'a>>) -> Next<Self> {
        let is_distinct = matches!(self.rule, Collection::Collect { distinct: true });
        let (mut state, new) = match (old, new, self.rule) {
            (Some(old), None, _) if is_distinct => (old, Vec::new()),
            (old, None, _) => return Ok(old),
            (None, new, Collection::MergeMap | Collection::TimedMap { .. }) => return Ok(new),
            (old, Some(new), _) => (old.unwrap_or_default(), new.positions),
        };
        match *self.rule {
            Collection::Collect { distinct: false } => state.positions.extend(new),
            Collection::Collect { .. } | Collection::MergeMap => {
                state = self.upsert(state, &new, usize::MAX)?;
            }
            Collection::TimedMap { time } => state = self.merge_by_time(state, &new, time)?,
            Collection::Upsert { limit, .. } => state = self.upsert(state, &new, limit)?,
            Collection::Append { limit } if state.positions.len() < limit => {
                let room = limit - state.positions.len();
                let is_valid = |at: &usize| self.elements.is_valid(*at);
                if self.elements.null_count() > 0 {
                    state.positions.retain(is_valid);
                }
                state.positions.extend(new.into_iter().filter(is_valid).take(room));
            }
            Collection::Append { .. } => {}
        }
        Ok(Some(state))
    }

    fn add_late(&mut self, state: Option<Elements<'a>>, late: Option<Elements<'a>>) -> Next<Self> {
        if self.appends_late { self.add(state, late) } else { self.add(late, state) }
    }

    fn retract(&mut self, state: Option<Elements<'a>>, value: Option<Elements<'a>>) -> Next<Self> {
        let Some(Elements { positions: unwanted, .. }) = value else { return Ok(state) };
        let retracted = state.map(|state| match self.rule {
            Collection::Collect { .. } => self.remove_once(state.positions, &unwanted),
            Collection::Upsert { .. } => self.remove(self.upsert(state, &[], 0)?, &unwanted),
            _ => self.remove(state, &unwanted),
        });
        retracted.transpose()
    }
}
