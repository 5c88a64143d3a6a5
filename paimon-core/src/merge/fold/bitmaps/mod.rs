//! `rbm32` and `rbm64`: unions of serialised Roaring bitmaps.
//!
//! Users compare these columns as bytes, so a union has to be laid out as Java's library lays it
//! out. The `roaring` crate chooses other containers in some cases, and lacks the 64-bit format.

mod bits32;
mod bits64;
mod container;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder};

use container::Container;

use super::plan::Column;
use super::script::{Next, Reducer, Script};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub(super) enum Format {
    Bits32,
    Bits64,
}

pub(super) fn fold(
    format: Format,
    column: &Column,
    array: &ArrayRef,
    script: &Script,
) -> Result<ArrayRef> {
    let mut results = BinaryViewBuilder::with_capacity(script.groups());
    script.replay(column, Union { format, array: array.as_binary_view() }, |state| {
        match (state, format) {
            (None, _) => results.append_null(),
            (Some(State::Bytes(bytes)), _) => results.try_append_value(bytes)?,
            (Some(State::Set(set)), Format::Bits32) => {
                results.try_append_value(bits32::write(&set))?
            }
            (Some(State::Set(set)), Format::Bits64) => {
                results.try_append_value(bits64::write(&set))?
            }
        }
        Ok(())
    })?;
    Ok(Arc::new(results.finish()))
}

/// A set of integers, split by all but their low 16 bits.
#[derive(Default)]
struct Bitmap {
    /// In the order in which they were added, which shows in the 64-bit format.
    containers: Vec<Container>,
    /// The position in `containers` of each high part.
    slots: BTreeMap<u64, usize>,
}

impl Bitmap {
    fn insert(&mut self, high: u64, container: Container) {
        let slot = *self.slots.entry(high).or_insert(self.containers.len());
        match self.containers.get_mut(slot) {
            Some(existing) => existing.unite(&container),
            None => self.containers.push(container),
        }
    }

    fn unite(&mut self, mut other: Self) {
        for (high, slot) in other.slots {
            self.insert(high, std::mem::take(&mut other.containers[slot]));
        }
        self.containers.iter_mut().for_each(Container::choose_form);
    }
}

enum State<'a> {
    /// One record's value, which stays undecoded until it meets another.
    Bytes(&'a [u8]),
    Set(Bitmap),
}

struct Union<'a> {
    format: Format,
    array: &'a BinaryViewArray,
}

impl Union<'_> {
    fn decode(&self, state: State<'_>) -> Result<Bitmap> {
        let (set, expected) = match (state, self.format) {
            (State::Set(set), _) => return Ok(set),
            (State::Bytes(bytes), Format::Bits32) => (bits32::read(Input(bytes)), "RoaringBitmap"),
            (State::Bytes(bytes), Format::Bits64) => {
                (bits64::read(Input(bytes)), "Roaring64Bitmap")
            }
        };
        set.ok_or_else(|| Error::invalid(format!("a value is not a serialised {expected}")))
    }
}

impl<'a> Reducer for Union<'a> {
    type State = State<'a>;

    fn value(&self, row: usize) -> Option<State<'a>> {
        self.array.is_valid(row).then(|| State::Bytes(self.array.value(row)))
    }

    fn add(&mut self, old: Option<State<'a>>, new: Option<State<'a>>) -> Next<Self> {
        match (old, new) {
            (Some(old), Some(new)) => {
                let mut set = self.decode(old)?;
                set.unite(self.decode(new)?);
                Ok(Some(State::Set(set)))
            }
            (old, new) => Ok(old.or(new)),
        }
    }
}

/// Little-endian bytes that remain to be read. Every method gives `None` at their end.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
