//! The target rows that a `MERGE` has found a source row for.

use std::hash::BuildHasher;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::error::Result;
use crate::types::binary_row::BinaryRows;

#[derive(Default)]
pub(super) struct Matches {
    batches: Vec<BinaryRows>,
    /// Each is a batch, a row in it, and a part of its hash, which spares growing from reading it.
    rows: HashTable<(u32, u32, u32)>,
    hasher: DefaultHashBuilder,
}

impl Matches {
    /// Takes the columns that tell rows apart, and says of each row whether it is new.
    pub(super) fn take(&mut self, identity: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let batch = self.batches.len();
        self.batches.push(BinaryRows::encode(identity, rows)?);
        let widened = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        Ok(BooleanBuffer::collect_bool(rows, |row| {
            let key = self.batches[batch].row(row);
            let hash = self.hasher.hash_one(key) as u32;
            let is_same = |other: &(u32, u32, u32)| {
                other.2 == hash && self.batches[other.0 as usize].row(other.1 as usize) == key
            };
            match self.rows.entry(widened(hash), is_same, |other| widened(other.2)) {
                Entry::Occupied(_) => false,
                Entry::Vacant(place) => {
                    place.insert((batch as u32, row as u32, hash));
                    true
                }
            }
        }))
    }
}
