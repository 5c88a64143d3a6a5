//! Decodes chosen rows of chosen columns, fetching only their pages.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};

use super::decode::FlatChunk;
use super::{ParquetFile, guarded, vetting};
use crate::error::{Error, Result};
use crate::format::fetched::Fetched;
use crate::format::{RowRanges, RowTest};
use crate::runtime::{Task, on_io};
use crate::types::columns::Batch;
use crate::types::picks::Picks;

/// A row group with more bytes to read than this is fetched in several steps.
const STEP_BYTES: u64 = 4 << 20;
/// The steps of files that are read side by side shrink to stay within this, together.
const SHARED_BYTES: u64 = 32 << 20;
/// Batches end where a page with this many rows does.
const LONG_PAGE_ROWS: usize = 1024;

pub(crate) struct ColumnsReader {
    file: ParquetFile,
    /// Ascending, as batches have them.
    columns: Vec<usize>,
    batch_rows: usize,
    steps: VecDeque<Step>,
    /// The bytes of the first of `steps`, on their way from a remote store.
    ahead: Option<Task<Fetched>>,
    decoding: Decoding,
    bytes_read: u64,
}

/// The step that is under way. Its rows are numbered within its row group.
#[derive(Default)]
struct Decoding {
    /// For each column.
    sources: Vec<Source>,
    current: Range<usize>,
    later: VecDeque<Range<usize>>,
    library: Option<ParquetRecordBatchReader>,
    /// What the library has made of the current rows, and of some later ones.
    decoded: Batch,
    decoded_later: Batch,
}

enum Source {
    Flat(Box<FlatChunk>),
    /// Its place in the library's batches.
    Library(usize),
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
        let (file, decoding) = (file.clone(), Decoding::default());
        let mut reader =
            Self { file, columns, batch_rows, steps, ahead: None, decoding, bytes_read: 0 };
        reader.fetch_ahead();
        reader
    }

    pub(crate) fn width(&self) -> usize {
        self.columns.len()
    }

    /// The bytes fetched since the last call.
    pub(crate) fn take_bytes_read(&mut self) -> u64 {
        std::mem::take(&mut self.bytes_read)
    }

    /// Moves on to at least one and at most `limit` of the next rows, which the caller knows to exist.
    pub(crate) async fn advance(&mut self, limit: usize) -> Result<usize> {
        loop {
            match self.decoding.later.pop_front() {
                Some(span) => {
                    return guarded(|| self.decoding.enter(span, limit.min(self.batch_rows)));
                }
                None => self.begin_step().await?,
            }
        }
    }

    /// The picked ones of the current rows.
    pub(crate) fn column(
        &mut self,
        index: usize,
        picks: &Picks,
        is_light: bool,
    ) -> Result<ArrayRef> {
        let Decoding { sources, current, decoded, .. } = &mut self.decoding;
        match &mut sources[index] {
            Source::Flat(chunk) => guarded(|| chunk.read(current.clone(), picks, is_light)),
            Source::Library(place) => picks.apply(decoded.columns[*place].clone()),
        }
    }

    /// Which of the current rows pass. A column must always get the same test.
    pub(crate) fn test(&mut self, index: usize, test: RowTest) -> Result<BooleanBuffer> {
        let Decoding { sources, current, decoded, .. } = &mut self.decoding;
        match &mut sources[index] {
            Source::Flat(chunk) => guarded(|| chunk.test(current.clone(), test)),
            Source::Library(place) => test(&decoded.columns[*place]),
        }
    }

    fn fetch_ahead(&mut self) {
        let next = self.steps.front().filter(|_| !self.file.is_local());
        self.ahead = next.map(|next| on_io(self.file.clone().fetch(next.bytes.clone())));
    }

    async fn begin_step(&mut self) -> Result<()> {
        self.decoding = Decoding::default();
        let step = self.steps.pop_front();
        let step = step.ok_or_else(too_few_rows)?;
        let current = self.ahead.take();
        self.fetch_ahead();
        let fetched = match current {
            Some(task) => task.await?,
            None => self.file.clone().fetch(step.bytes.clone()).await?,
        };
        self.bytes_read += fetched.parts.iter().map(|(_, part)| part.len() as u64).sum::<u64>();

        for leaf in self.file.leaves(&self.columns) {
            let chunk = self.file.metadata().row_group(step.group).column(leaf);
            for span in page_bytes(&self.file, step.group, leaf, &step.rows) {
                let pages = fetched.get(&span).unwrap_or_default();
                vetting::pages(&pages, chunk.uncompressed_size(), chunk.compression())?;
            }
        }

        self.decoding = guarded(|| self.decode(&step, fetched))?;
        Ok(())
    }

    fn decode(&self, step: &Step, fetched: Fetched) -> Result<Decoding> {
        let Range { start, end } = self.file.groups()[step.group];
        let within = |span: &Range<u64>| (span.start - start) as usize..(span.end - start) as usize;
        let later = VecDeque::from_iter(step.rows.spans().iter().map(within));
        let (shared, mut sources, mut others) = (Arc::new(fetched.clone()), Vec::new(), Vec::new());
        for column in &self.columns {
            sources.push(match FlatChunk::new(&self.file, step.group, *column, &shared)? {
                Some(chunk) => Source::Flat(Box::new(chunk)),
                None => {
                    others.push(*column);
                    Source::Library(others.len() - 1)
                }
            });
        }
        if others.is_empty() {
            return Ok(Decoding { sources, later, ..Decoding::default() });
        }
        let decoding = self.file.decoding().clone();
        let mask = ProjectionMask::roots(decoding.parquet_schema(), others);
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, decoding)
            .with_row_groups(vec![step.group])
            .with_projection(mask)
            .with_batch_size(self.batch_rows);
        if step.rows.rows() < end - start {
            let spans = later.iter().cloned();
            // Masks would decode the pages between the spans, which were not fetched.
            builder = builder
                .with_row_selection(RowSelection::from_consecutive_ranges(
                    spans,
                    (end - start) as usize,
                ))
                .with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        Ok(Decoding { sources, later, library: Some(builder.build()?), ..Decoding::default() })
    }
}

impl Decoding {
    /// Makes the first rows of a span the current ones, and gives their number.
    fn enter(&mut self, span: Range<usize>, limit: usize) -> Result<usize> {
        let mut rows = span.len().min(limit);
        let flat = self.sources.iter_mut().find_map(|source| match source {
            Source::Flat(chunk) => Some(chunk),
            Source::Library(_) => None,
        });
        // Rows of two pages are copied twice, and most columns' pages end at the same rows.
        let page = flat.map(|chunk| chunk.page_at(span.start)).transpose()?;
        if let Some(page) = page.filter(|page| page.len() >= LONG_PAGE_ROWS) {
            rows = rows.min(page.end - span.start);
        }
        if let Some(library) = &mut self.library {
            while self.decoded_later.rows == 0 {
                let (_, columns, rows) = library.next().ok_or_else(too_few_rows)??.into_parts();
                self.decoded_later = Batch::new(columns, rows);
            }
            self.decoded = self.decoded_later.take_front(rows);
            rows = self.decoded.rows;
        }
        self.current = span.start..span.start + rows;
        if self.current.end < span.end {
            self.later.push_front(self.current.end..span.end);
        }
        Ok(rows)
    }
}

fn too_few_rows() -> Error {
    Error::corrupt("it has fewer rows than its footer says")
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
