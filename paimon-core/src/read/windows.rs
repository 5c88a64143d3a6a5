//! Walks overlapping files in key order, a window of keys at a time.
//!
//! ```text
//! file 0  |---- batch ----|---- batch ----|
//! file 1  |------- batch --------|              each window ends at the least key up to
//! file 2                             |-- ...    which every open file has been decoded
//!         <------- window ------->
//! ```
//!
//! A file is opened when the walk reaches its first key and closed after its last, so memory
//! follows the depth of overlap and not the number of files.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;

use futures::future::try_join_all;

use super::FileRead;
use super::file::FileReader;
use crate::error::{Error, Result};
use crate::storage::{SpillFile, Spilled};
use crate::types::Datum;
use crate::types::columns::Batch;

/// Each open file is decoded at least this far ahead, so that windows are not tiny.
const LOOK_AHEAD_ROWS: usize = 4096;
/// With this much decoded, files that could wait are not opened.
const BUFFERED_ROWS: usize = 1 << 20;
const DEFAULT_SPILL_THRESHOLD: usize = 64;
const SPILLED_BATCH_ROWS: usize = 1024;

/// The rows of one batch of one file that lie in a window.
pub(crate) struct Part {
    /// The file's place in the list that the walk began with.
    pub source: usize,
    pub batch: Batch,
    pub rows: Range<usize>,
}

pub(crate) struct Windows {
    /// The next to open is last.
    waiting: Vec<(usize, FileRead)>,
    open: Vec<OpenFile>,
    spill: Option<SpillFile>,
}

struct OpenFile {
    source: usize,
    name: String,
    keys: usize,
    rest: Rest,
    batches: VecDeque<Batch>,
    /// The rows of the first batch that earlier windows took.
    taken: usize,
}

enum Rest {
    File(Box<FileReader>),
    Spilled(VecDeque<Spilled>),
}

/// A window holds the keys below this, and the key itself if `is_inclusive`.
struct Bound {
    key: Vec<Datum>,
    is_inclusive: bool,
}

impl Part {
    /// The first `width` columns of the rows.
    pub(crate) fn slice(&self, width: usize) -> Batch {
        let columns = self.batch.columns.iter().take(width);
        let columns = columns.map(|column| column.slice(self.rows.start, self.rows.len()));
        Batch::new(columns.collect(), self.rows.len())
    }
}

impl Windows {
    /// Takes files oldest first.
    pub(crate) fn new(files: Vec<FileRead>) -> Self {
        let mut waiting: Vec<_> = files.into_iter().enumerate().collect();
        waiting.sort_by(|(_, a), (_, b)| Reverse(&a.file.min_key).cmp(&Reverse(&b.file.min_key)));
        Self { waiting, open: Vec::new(), spill: None }
    }

    /// Every record of some keys, in parts ordered by source.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Part>>> {
        let bound = loop {
            for file in &mut self.open {
                file.fill().await?;
            }
            self.open.retain(|file| !file.batches.is_empty());
            let decoded = self.decoded_up_to();
            let Some(next_key) = self.waiting.last().map(|(_, read)| &read.file.min_key) else {
                let Some(key) = decoded else { return Ok(None) };
                break Bound { key, is_inclusive: true };
            };
            match decoded {
                Some(key) if key < *next_key => break Bound { key, is_inclusive: true },
                Some(_) if self.should_drain_before(next_key) => {
                    break Bound { key: next_key.clone(), is_inclusive: false };
                }
                _ => self.open_next().await?,
            }
        };
        let mut parts = Vec::new();
        self.open.iter_mut().for_each(|file| file.take(&bound, &mut parts));
        if parts.is_empty() {
            let names: Vec<_> = self.open.iter().map(|file| file.name.as_str()).collect();
            return Err(Error::corrupt(format!(
                "one of {} is not sorted by key",
                names.join(", ")
            )));
        }
        Ok(Some(parts))
    }

    /// The key up to which no open file has undecoded rows.
    fn decoded_up_to(&self) -> Option<Vec<Datum>> {
        let unfinished = self.open.iter().filter(|file| !file.is_exhausted());
        let last_keys = || self.open.iter().filter_map(OpenFile::last_key);
        unfinished.filter_map(OpenFile::last_key).min().or_else(|| last_keys().max())
    }

    fn should_drain_before(&self, key: &[Datum]) -> bool {
        let starts_before = |file: &OpenFile| *file.key(&file.batches[0], file.taken) < *key;
        self.open.iter().map(OpenFile::buffered).sum::<usize>() >= BUFFERED_ROWS
            && self.open.iter().any(starts_before)
    }

    /// Opens the next file together with all that start before any of them ends.
    async fn open_next(&mut self) -> Result<()> {
        let mut wave: Vec<(usize, FileRead)> = Vec::new();
        let mut threshold = DEFAULT_SPILL_THRESHOLD;
        while let Some((_, next)) = self.waiting.last()
            && wave.len() < threshold.max(1)
            && wave.iter().all(|(_, read)| next.file.min_key <= read.file.max_key)
        {
            threshold =
                next.context.options.sort_spill_threshold().map_or(threshold, |n| n as usize);
            wave.extend(self.waiting.pop());
        }
        let depth = self.open.len() + wave.len();
        let opening = wave.into_iter().map(|(source, read)| async move {
            let (name, keys) = (read.file.meta.name.clone(), read.projection.keys);
            let rest = Rest::File(Box::new(FileRead { depth, ..read }.open().await?));
            Ok::<_, Error>(OpenFile {
                source,
                name,
                keys,
                rest,
                batches: VecDeque::new(),
                taken: 0,
            })
        });
        for mut file in try_join_all(opening.collect::<Vec<_>>()).await? {
            file.fill().await?;
            let readers =
                self.open.iter().filter(|file| matches!(file.rest, Rest::File(_))).count();
            if readers >= threshold && !file.is_exhausted() {
                let spill = self.spill.clone().map_or_else(SpillFile::new, Ok)?;
                file.spill(self.spill.insert(spill)).await?;
            }
            self.open.push(file);
        }
        self.open.sort_by_key(|file| file.source);
        Ok(())
    }
}

impl OpenFile {
    fn is_exhausted(&self) -> bool {
        match &self.rest {
            Rest::File(reader) => reader.is_exhausted(),
            Rest::Spilled(batches) => batches.is_empty(),
        }
    }

    fn buffered(&self) -> usize {
        self.batches.iter().map(|batch| batch.rows).sum::<usize>() - self.taken
    }

    fn key(&self, batch: &Batch, row: usize) -> Vec<Datum> {
        Datum::row(&batch.columns[..self.keys], row)
    }

    fn last_key(&self) -> Option<Vec<Datum>> {
        self.batches.back().map(|batch| self.key(batch, batch.rows - 1))
    }

    /// Two batches are enough when they are small, because the rows may then be wide.
    async fn fill(&mut self) -> Result<()> {
        while self.buffered() < LOOK_AHEAD_ROWS && self.batches.len() < 2 && !self.is_exhausted() {
            self.batches.extend(match &mut self.rest {
                Rest::File(reader) => reader.next().await?,
                Rest::Spilled(batches) => batches.pop_front().map(|b| b.load()).transpose()?,
            });
        }
        if self.is_exhausted() {
            self.rest = Rest::Spilled(VecDeque::new());
        }
        Ok(())
    }

    /// Trades the file's decoders and fetched pages for small batches on local disk.
    async fn spill(&mut self, spill: &SpillFile) -> Result<()> {
        let Rest::File(reader) = &mut self.rest else { return Ok(()) };
        let mut spilled = VecDeque::new();
        while let Some(batch) = match self.batches.pop_front() {
            Some(batch) => Some(batch),
            None => reader.next().await?,
        } {
            for start in (0..batch.rows).step_by(SPILLED_BATCH_ROWS) {
                let rows = SPILLED_BATCH_ROWS.min(batch.rows - start);
                spilled.push_back(spill.append(batch.slice(start, rows))?);
            }
        }
        self.rest = Rest::Spilled(spilled);
        Ok(())
    }

    fn take(&mut self, bound: &Bound, parts: &mut Vec<Part>) {
        while let Some(batch) = self.batches.front() {
            let is_inside = |row: usize| {
                let cells = batch.columns[..self.keys].iter().zip(&bound.key);
                let mut orders = cells.map(|(column, bound)| Datum::at(column, row).cmp(bound));
                orders.find(|order| order.is_ne()).map_or(bound.is_inclusive, |order| order.is_lt())
            };
            let (mut end, mut high) = (self.taken, batch.rows);
            if is_inside(high - 1) {
                end = high;
            }
            while end < high {
                let middle = end.midpoint(high);
                if is_inside(middle) { end = middle + 1 } else { high = middle }
            }
            if end > self.taken {
                parts.push(Part {
                    source: self.source,
                    batch: batch.clone(),
                    rows: self.taken..end,
                });
            }
            if end < batch.rows {
                self.taken = end;
                return;
            }
            self.batches.pop_front();
            self.taken = 0;
        }
    }
}
