//! Puts the batches of DuckDB's threads back in the order of their query, so that the last row of a
//! key is the one that wins.

use std::collections::{BTreeMap, VecDeque};

use arrow::array::RecordBatch;

/// DuckDB numbers the stretches of its input, and gives each to one thread.
#[derive(Default)]
pub(crate) struct Queue {
    held: BTreeMap<u64, VecDeque<RecordBatch>>,
    bytes: usize,
    /// All stretches before this one are complete.
    earliest: u64,
    pub(crate) most_bytes: usize,
}

impl Queue {
    /// For another pass over the input.
    pub(crate) fn restart(&mut self) {
        *self = Self { most_bytes: self.most_bytes, ..Self::default() };
    }

    pub(crate) fn push(&mut self, place: u64, batch: RecordBatch) {
        self.bytes += batch.get_array_memory_size();
        self.held.entry(place).or_default().push_back(batch);
    }

    /// Says whether that is news.
    pub(crate) fn advance(&mut self, earliest: u64) -> bool {
        let is_news = earliest > self.earliest;
        self.earliest = self.earliest.max(earliest);
        is_news
    }

    pub(crate) fn has_due(&self) -> bool {
        self.held.first_key_value().is_some_and(|(place, _)| *place <= self.earliest)
    }

    pub(crate) fn pop_due(&mut self) -> Option<RecordBatch> {
        let mut first = self.held.first_entry().filter(|first| *first.key() <= self.earliest)?;
        let batch = first.get_mut().pop_front()?;
        if first.get().is_empty() {
            first.remove();
        }
        self.bytes -= batch.get_array_memory_size();
        Some(batch)
    }

    /// The thread with the earliest stretch never waits, so the others' turns come.
    pub(crate) fn must_wait(&self, place: u64) -> bool {
        place > self.earliest && self.bytes > self.most_bytes
    }
}
