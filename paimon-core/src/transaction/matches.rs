//! The target rows that a `MERGE` has found a source row for.

use std::hash::BuildHasher;

use arrow::array::ArrayRef;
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
    /// Takes the columns that tell rows apart, and gives the first row that it has had before.
    pub(super) fn first_repeat(
        &mut self,
        identity: &[ArrayRef],
        rows: usize,
    ) -> Result<Option<usize>> {
        let batch = self.batches.len();
        self.batches.push(BinaryRows::encode(identity, rows)?);
        let widened = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        for row in 0..rows {
            let key = self.batches[batch].row(row);
            let hash = self.hasher.hash_one(key) as u32;
            let is_same = |other: &(u32, u32, u32)| {
                other.2 == hash && self.batches[other.0 as usize].row(other.1 as usize) == key
            };
            match self.rows.entry(widened(hash), is_same, |other| widened(other.2)) {
                Entry::Occupied(_) => return Ok(Some(row)),
                Entry::Vacant(place) => drop(place.insert((batch as u32, row as u32, hash))),
            }
        }
        Ok(None)
    }
}
