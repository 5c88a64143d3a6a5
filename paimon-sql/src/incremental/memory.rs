//! What a running process remembers of the groups that it has computed, so as to look up fewer.
//!
//! It is only a cache: all of it can be computed from the tables again.

use datafusion::arrow::array::RecordBatch;
use datafusion::common::HashMap;

use super::batches::{Encoder, mask};
use super::keys::Keys;
use super::node::Node;
use crate::error::Result;

/// For each operator. With more, it forgets all and starts again.
const MOST_BYTES: usize = 32 << 20;
/// What a key or a row takes besides its own bytes.
const ENTRY_BYTES: usize = 40;

type Bytes = Box<[u8]>;

/// By node. It is right only for the step after the one that it has last seen.
#[derive(Default)]
pub(crate) struct Memory {
    nodes: HashMap<usize, Groups>,
    /// Set where the rows are in no table. It then starts from none, and forgets nothing.
    is_only_copy: bool,
}

#[derive(Default)]
pub(super) struct Groups {
    /// A key with no rows is known to have none.
    rows: HashMap<Bytes, Box<[Bytes]>>,
    bytes: usize,
    /// Whether a key that is not there has no rows either.
    pub is_complete: bool,
    pub is_too_large: bool,
    pub has_been_used: bool,
    is_only_copy: bool,
}

impl Memory {
    pub(crate) fn only_copy() -> Self {
        Self { is_only_copy: true, ..Self::default() }
    }

    pub(super) fn is_only_copy(&self) -> bool {
        self.is_only_copy
    }

    pub(super) fn of(&mut self, node: &Node) -> &mut Groups {
        let is_only_copy = self.is_only_copy;
        let new = || Groups { is_complete: is_only_copy, is_only_copy, ..Groups::default() };
        self.nodes.entry(node.id).or_insert_with(new)
    }

    pub(super) fn complete(&self, node: &Node) -> Option<&Groups> {
        self.nodes.get(&node.id).filter(|groups| groups.is_complete)
    }
}

impl Groups {
    /// The rows of those keys that it knows, and the other keys.
    pub(super) fn find(&self, node: &Node, keys: &Keys) -> Result<(RecordBatch, Keys)> {
        let mut found: Vec<&[u8]> = Vec::new();
        let is_unknown = mask(keys.encode(keys.rows())?.iter().map(|key| {
            let rows = self.rows.get(key.data());
            found.extend(rows.into_iter().flatten().map(|row| &**row));
            rows.is_none() && !self.is_complete
        }));
        Ok((Encoder::new(&node.schema)?.decode(&found)?, keys.only(&is_unknown)?))
    }

    pub(super) fn all(&self, node: &Node) -> Result<RecordBatch> {
        let rows = Vec::from_iter(self.rows.values().flatten().map(|row| &**row));
        Encoder::new(&node.schema)?.decode(&rows)
    }

    /// `rows` are all that the keys now have.
    pub(super) fn put(&mut self, node: &Node, keys: &Keys, rows: &RecordBatch) -> Result<()> {
        let mut by_key = vec![Vec::new(); keys.len()];
        let encoded = Encoder::new(&node.schema)?.encode(rows)?;
        for (place, row) in keys.find(rows)?.into_iter().zip(&encoded) {
            if let Some(place) = place {
                by_key[place as usize].push(Bytes::from(row.data()));
            }
        }
        for (key, rows) in keys.encode(keys.rows())?.iter().zip(by_key) {
            let (key, rows) = (key.data(), rows.into_boxed_slice());
            let size = |rows: &[Bytes]| {
                let own: usize = rows.iter().map(|row| row.len() + ENTRY_BYTES).sum();
                own + key.len() + ENTRY_BYTES
            };
            let is_kept = !rows.is_empty() || !self.is_complete;
            self.bytes += if is_kept { size(&rows) } else { 0 };
            let old = match self.rows.get_mut(key) {
                _ if !is_kept => self.rows.remove(key),
                Some(known) => Some(std::mem::replace(known, rows)),
                None => self.rows.insert(key.into(), rows),
            };
            self.bytes -= old.map_or(0, |old| size(&old));
        }
        if self.bytes > MOST_BYTES && !self.is_only_copy {
            *self = Self { is_too_large: true, ..Self::default() };
        }
        self.has_been_used = true;
        Ok(())
    }
}
