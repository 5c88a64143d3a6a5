//! Decodes chosen rows of chosen columns, fetching only their pages.

use std::collections::VecDeque;
use std::ops::Range;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};

use super::{ParquetFile, guarded, vetting};
use crate::error::{Error, Result};
use crate::format::RowRanges;
use crate::format::fetched::Fetched;
use crate::runtime::{Task, on_io};
use crate::types::columns::Batch;

/// A row group with more bytes to read than this is fetched in several steps.
const STEP_BYTES: u64 = 4 << 20;
/// The steps of files that are read side by side shrink to stay within this, together.
const SHARED_BYTES: u64 = 32 << 20;

pub(crate) struct ColumnsReader {
    file: ParquetFile,
    /// Ascending, as batches have them.
    columns: Vec<usize>,
    batch_rows: usize,
    steps: VecDeque<Step>,
    /// The bytes of the first of `steps`, on their way from a remote store.
    ahead: Option<Task<Fetched>>,
    decoder: Option<ParquetRecordBatchReader>,
    unread: Batch,
    bytes_read: u64,
}

struct Step {
    group: usize,
    rows: RowRanges,
    bytes: Vec<Range<u64>>,
}

impl ColumnsReader {
    /// `columns` are ascending positions of top-level columns, at least one. `depth` files are
    /// read side by side.
    pub(crate) fn new(
        file: &ParquetFile,
        columns: Vec<usize>,
        rows: &RowRanges,
        batch_rows: usize,
        depth: usize,
    ) -> Self {
        let leaves = file.leaves(&columns);
        let groups = (0..file.groups().len()).filter(|group| rows.touches(&file.groups()[*group]));
        let most = (SHARED_BYTES / depth.max(1) as u64).clamp(1, STEP_BYTES);
        let steps = groups.flat_map(|group| plan_steps(file, group, &leaves, rows, most)).collect();
        let (file, unread) = (file.clone(), Batch::default());
        let mut reader = Self {
            file,
            columns,
            batch_rows,
            steps,
            ahead: None,
            decoder: None,
            unread,
            bytes_read: 0,
        };
        reader.fetch_ahead();
        reader
    }

    /// The bytes fetched since the last call.
    pub(crate) fn take_bytes_read(&mut self) -> u64 {
        std::mem::take(&mut self.bytes_read)
    }

    /// At least one and at most `limit` of the next rows, which the caller knows to exist.
    pub(crate) async fn next(&mut self, limit: usize) -> Result<Batch> {
        while self.unread.rows == 0 {
            match guarded(|| Ok(self.decoder.as_mut().and_then(Iterator::next).transpose()?))? {
                Some(batch) => {
                    let (_, columns, rows) = batch.into_parts();
                    self.unread = Batch::new(columns, rows);
                }
                None => self.begin_step().await?,
            }
        }
        Ok(self.unread.take_front(limit))
    }

    fn fetch_ahead(&mut self) {
        let next = self.steps.front().filter(|_| !self.file.is_local());
        self.ahead = next.map(|next| on_io(self.file.clone().fetch(next.bytes.clone())));
    }

    async fn begin_step(&mut self) -> Result<()> {
        self.decoder = None;
        let step = self.steps.pop_front();
        let step = step.ok_or_else(|| Error::corrupt("it has fewer rows than its footer says"))?;
        let current = self.ahead.take();
        self.fetch_ahead();
        let fetched = match current {
            Some(task) => task.await?,
            None => self.file.clone().fetch(step.bytes).await?,
        };
        self.bytes_read += fetched.parts.iter().map(|(_, part)| part.len() as u64).sum::<u64>();

        for leaf in self.file.leaves(&self.columns) {
            let chunk = self.file.metadata().row_group(step.group).column(leaf);
            for span in page_bytes(&self.file, step.group, leaf, &step.rows) {
                let pages = fetched.get(&span).unwrap_or_default();
                vetting::pages(&pages, chunk.uncompressed_size(), chunk.compression())?;
            }
        }

        let Range { start, end } = self.file.groups()[step.group];
        let decoding = self.file.decoding().clone();
        let mask = ProjectionMask::roots(decoding.parquet_schema(), self.columns.iter().copied());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, decoding)
            .with_row_groups(vec![step.group])
            .with_projection(mask)
            .with_batch_size(self.batch_rows);
        if step.rows.rows() < end - start {
            let spans = step.rows.spans().iter();
            let spans =
                spans.map(|span| (span.start - start) as usize..(span.end - start) as usize);
            // Masks would decode the pages between the spans, which were not fetched.
            builder = builder
                .with_row_selection(RowSelection::from_consecutive_ranges(
                    spans,
                    (end - start) as usize,
                ))
                .with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        self.decoder = Some(guarded(|| Ok(builder.build()?))?);
        Ok(())
    }
}

fn plan_steps(
    file: &ParquetFile,
    group: usize,
    leaves: &[usize],
    rows: &RowRanges,
    most_bytes: u64,
) -> Vec<Step> {
    let step = |within: Range<u64>| {
        let rows = rows.intersection(&within.into());
        let mut bytes: Vec<_> =
            leaves.iter().flat_map(|l| page_bytes(file, group, *l, &rows)).collect();
        bytes.sort_by_key(|span| span.start);
        Step { group, rows, bytes: bytes.into_iter().collect::<RowRanges>().spans().to_vec() }
    };
    let Range { start, end } = file.groups()[group];
    let whole = step(start..end);
    let bytes = whole.bytes.iter().map(|span| span.end - span.start).sum::<u64>().min(file.size());
    let indexes: Option<Vec<_>> = leaves.iter().map(|leaf| file.pages(group, *leaf)).collect();
    let finest = indexes.and_then(|all| all.into_iter().max_by_key(|pages| pages.clone().count()));
    let Some(pages) = finest.filter(|_| bytes > most_bytes) else { return vec![whole] };
    // Steps end where pages do, so that few pages are fetched and decoded twice.
    let mut cuts: Vec<u64> = pages.map(|(rows, _)| rows.start).collect();
    let stride = cuts.len().div_ceil(bytes.div_ceil(most_bytes) as usize);
    cuts = cuts.into_iter().step_by(stride).skip(1).collect();
    let starts = [start].into_iter().chain(cuts.iter().copied());
    let spans = starts.zip(cuts.iter().copied().chain([end]));
    spans.map(|(first, last)| step(first..last.min(end))).filter(|s| !s.rows.is_empty()).collect()
}

/// The dictionary and the pages that hold some rows, or the whole chunk if there is no page index.
fn page_bytes(file: &ParquetFile, group: usize, leaf: usize, rows: &RowRanges) -> Vec<Range<u64>> {
    let chunk = file.chunk_bytes(group, leaf);
    let Some(pages) = file.pages(group, leaf) else { return vec![chunk] };
    let dictionary = pages.clone().take(1).map(|(_, first)| chunk.start..first.start);
    dictionary.chain(pages.filter(|(held, _)| rows.touches(held)).map(|(_, bytes)| bytes)).collect()
}
