//! Holds a write's rows until they are flushed.
//!
//! Rows are sorted by bucket and key as they arrive, while they are in the processor's cache. A
//! flush then gathers from sequential streams instead of from all over memory.

use std::collections::VecDeque;
use std::ops::Range;

use crate::error::Result;
use crate::merge::kernels::sort_spans;
use crate::runtime::{Task, cores, on_cpu};
use crate::storage::Spilled;
use crate::types::columns::Batch;

/// Fewer rows are sorted sooner than another thread wakes.
const INLINE_ROWS: usize = 2048;

#[derive(Default)]
pub(super) struct Buffer {
    sorting: VecDeque<Task<Chunk>>,
    /// By slot.
    buckets: Vec<Buffered>,
    /// In memory.
    pub bytes: usize,
}

/// One bucket's rows as sorted pieces. The spilled ones are the older.
#[derive(Clone, Default)]
pub(super) struct Buffered {
    pub spilled: Vec<Spilled>,
    pub pieces: Vec<Batch>,
    pub rows: usize,
    pub bytes: usize,
}

struct Chunk {
    rows: Batch,
    /// By slot.
    spans: Vec<Range<usize>>,
    bytes: usize,
}

impl Buffer {
    /// Adds rows whose first `keys` columns are the key, each with its slot.
    pub(super) async fn add(
        &mut self,
        batches: Vec<Batch>,
        slots: Vec<u32>,
        keys: usize,
        bytes: usize,
    ) -> Result<()> {
        self.bytes += bytes;
        let is_small = slots.len() <= INLINE_ROWS;
        let sort = move || Chunk::sorted(&Batch::concat(&batches)?, &slots, keys, bytes);
        if is_small && self.sorting.is_empty() {
            self.file(sort()?);
            return Ok(());
        }
        self.sorting.push_back(on_cpu(async move { sort() }));
        self.settle(cores() * 2).await
    }

    /// Takes out every bucket that has rows, with its slot.
    pub(super) async fn drain(&mut self) -> Result<Vec<(usize, Buffered)>> {
        self.settle(0).await?;
        self.bytes = 0;
        Ok(self.buckets.drain(..).enumerate().filter(|(_, bucket)| bucket.rows > 0).collect())
    }

    /// The spilled pieces, and those in memory, all of which stay.
    pub(super) async fn pieces(&mut self) -> Result<(Vec<Spilled>, Vec<Batch>)> {
        self.settle(0).await?;
        let spilled = self.buckets.iter().flat_map(|bucket| bucket.spilled.clone()).collect();
        Ok((spilled, self.buckets.iter().flat_map(|bucket| bucket.pieces.clone()).collect()))
    }

    /// Gives back a drained bucket whose rows are now all spilled.
    pub(super) fn restore(&mut self, slot: usize, bucket: Buffered) {
        *self.bucket(slot) = bucket;
    }

    async fn settle(&mut self, unfinished: usize) -> Result<()> {
        while self.sorting.len() > unfinished
            && let Some(oldest) = self.sorting.pop_front()
        {
            self.file(oldest.await?);
        }
        Ok(())
    }

    fn file(&mut self, chunk: Chunk) {
        for (slot, span) in chunk.spans.into_iter().enumerate().filter(|(_, span)| !span.is_empty())
        {
            let bucket = self.bucket(slot);
            bucket.pieces.push(chunk.rows.slice(span.start, span.len()));
            bucket.rows += span.len();
            bucket.bytes += chunk.bytes * span.len() / chunk.rows.rows;
            // With thousands of buckets, the slices themselves add up.
            self.bytes += 128 * chunk.rows.columns.len();
        }
    }

    fn bucket(&mut self, slot: usize) -> &mut Buffered {
        if self.buckets.len() <= slot {
            self.buckets.resize_with(slot + 1, Buffered::default);
        }
        &mut self.buckets[slot]
    }
}

impl Buffered {
    /// Oldest first.
    pub(super) fn into_parts(self) -> Result<Vec<Batch>> {
        let spilled = self.spilled.iter().map(Spilled::load);
        spilled.chain(self.pieces.into_iter().map(Ok)).collect()
    }
}

impl Chunk {
    fn sorted(batch: &Batch, slots: &[u32], keys: usize, bytes: usize) -> Result<Self> {
        let mut counts = vec![0; slots.iter().max().map_or(0, |slot| *slot as usize + 1)];
        slots.iter().for_each(|slot| counts[*slot as usize] += 1);
        let span =
            |next: &mut usize, count: &usize| Some(std::mem::replace(next, *next + count)..*next);
        let spans: Vec<Range<usize>> = counts.iter().scan(0, span).collect();
        let mut next: Vec<usize> = spans.iter().map(|span| span.start).collect();
        let mut order = vec![0; slots.len()];
        for (slot, row) in slots.iter().zip(0..) {
            order[next[*slot as usize]] = row;
            next[*slot as usize] += 1;
        }
        if keys > 0 {
            sort_spans(&batch.columns[..keys], &mut order, &spans)?;
        }
        // Copied even when already in order, so that no larger buffer of the caller's stays alive.
        Ok(Self { rows: batch.take(order)?.detached(), spans, bytes })
    }
}
