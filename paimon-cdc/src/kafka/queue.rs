//! What has been fetched of one partition, and not yet passed on.

use std::collections::VecDeque;

use anyhow::Result;

use super::client::{Batch, Record};

pub(super) struct Message {
    /// The index of its partition among the lanes.
    pub lane: usize,
    pub record: Record,
    /// Compaction has removed the record before it.
    pub follows_gap: bool,
}

impl Message {
    /// About what it takes in memory.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.record.value.as_ref().map_or(0, |value| value.len())
    }
}

pub(super) struct Queue {
    lane: usize,
    /// The next offset to fetch, and how far the partition could be read at the last fetch.
    pub fetch_at: i64,
    pub end: i64,
    /// The number of that fetch.
    pub checked: u64,
    /// The size of a batch that needs a larger fetch than is usual.
    pub cut_short: usize,
    /// Each with the number of the fetch that brought it.
    batches: VecDeque<(Batch, u64)>,
    pub bytes: usize,
    /// Only the first batch is decompressed.
    opened: VecDeque<Message>,
    pub arrived: u64,
    /// After the last opened message.
    next: i64,
    /// After the last one that compaction has left.
    after_record: i64,
}

impl Queue {
    pub(super) fn new(lane: usize, start: i64, end: i64) -> Self {
        Self {
            lane,
            fetch_at: start,
            end,
            checked: 0,
            cut_short: 0,
            batches: VecDeque::new(),
            bytes: 0,
            opened: VecDeque::new(),
            arrived: 0,
            next: start,
            after_record: start,
        }
    }

    pub(super) fn add(&mut self, batch: Batch) {
        if batch.last_offset >= self.fetch_at {
            (self.fetch_at, self.bytes) = (batch.last_offset + 1, self.bytes + batch.size());
            self.batches.push_back((batch, self.checked));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.opened.is_empty() && self.batches.is_empty()
    }

    pub(super) fn is_behind(&self) -> bool {
        self.fetch_at < self.end
    }

    /// The time of the first message.
    pub(super) fn peek(&mut self) -> Result<Option<i64>> {
        while self.opened.is_empty()
            && let Some((batch, arrived)) = self.batches.pop_front()
        {
            (self.bytes, self.arrived) = (self.bytes - batch.size(), arrived);
            // Offsets without a record get a message without content, so that the position moves.
            let (offset, time) = (batch.last_offset, batch.last_time);
            let last = Record { offset, time, has_append_time: false, key: None, value: None };
            let records = if batch.is_void { Vec::new() } else { batch.records()? };
            for record in records.into_iter().chain([last]) {
                if record.offset >= self.next {
                    let follows_gap = record.key.is_some() && record.offset > self.after_record;
                    if batch.is_void || record.key.is_some() || record.value.is_some() {
                        self.after_record = record.offset + 1;
                    }
                    self.next = record.offset + 1;
                    self.opened.push_back(Message { lane: self.lane, record, follows_gap });
                }
            }
        }
        Ok(self.opened.front().map(|message| message.record.time))
    }

    pub(super) fn pop(&mut self) -> Option<Message> {
        self.opened.pop_front()
    }
}
