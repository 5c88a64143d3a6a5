//! Reads one data file, skipping the pages that filters rule out and the rows that are deleted.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, Buffer};
use futures::StreamExt;
use futures::stream::BoxStream;

use super::SharedMetrics;
use super::columns::{FileColumns, StoredFile, stored_field};
use crate::error::{Error, Result};
use crate::format::file_index::{self, FileIndex};
use crate::format::{Format, OpenFile, RowRanges};
use crate::limits;
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection};
use crate::metadata::{Context, index};
use crate::options::MergeEngine;
use crate::predicate::{ColumnStats, Filter, among_ascending};
use crate::spec::ManifestEntry;
use crate::spec::deletion_vector::DeletionVector;
use crate::storage::Storage;
use crate::types::Datum;
use crate::types::columns::Batch;
use crate::types::picks::Picks;

/// Up to this many keys, finding their rows first pays for decoding the key pages twice.
const FEW_KEYS: usize = 1024;

/// What to read of one file.
#[derive(Debug, Clone)]
pub(crate) struct FileRead {
    pub context: Arc<Context>,
    pub folder: Arc<str>,
    pub file: TreeFile,
    pub projection: Arc<Projection>,
    pub rows: Option<RowRanges>,
    /// Where [`Column::Position`] starts to count.
    pub first_position: i64,
    /// Rows that fail it may be left out.
    pub row_filter: Arc<Filter>,
    /// Rows that fail it may come with the deciding columns only.
    pub value_filter: Arc<Filter>,
    /// Rows that fail one are left out. Each tests one table column, and none the same as another.
    pub tests: Arc<[(usize, Filter)]>,
    /// Rows to leave out, besides those of the file's deletion vector.
    pub hidden: Option<Arc<DeletionVector>>,
    /// Whether `+U` must be told from `+I`.
    pub exact_kinds: bool,
    /// The table columns that may come as light arrays.
    pub light: Vec<usize>,
    /// How many files are open side by side, this one included.
    pub depth: usize,
    pub metrics: SharedMetrics,
}

pub(crate) struct FileReader {
    read: FileRead,
    /// Ascending, each with whether its values are needed.
    segments: VecDeque<(Range<u64>, bool)>,
    with_values: FileColumns,
    without_values: FileColumns,
    hidden: Vec<Arc<DeletionVector>>,
    /// Where each test's column is among those with values.
    tested: Vec<usize>,
}

impl FileRead {
    /// All rows, with their exact kinds.
    pub(crate) fn new(
        context: &Arc<Context>,
        folder: &Arc<str>,
        file: TreeFile,
        projection: &Arc<Projection>,
    ) -> Self {
        Self {
            context: context.clone(),
            folder: folder.clone(),
            file,
            projection: projection.clone(),
            rows: None,
            first_position: 0,
            row_filter: Arc::default(),
            value_filter: Arc::default(),
            tests: Arc::default(),
            hidden: None,
            exact_kinds: true,
            light: Vec::new(),
            depth: 1,
            metrics: SharedMetrics::default(),
        }
    }

    /// All rows of a file that has no deletion vector.
    pub(crate) fn of_entry(
        context: &Arc<Context>,
        entry: &ManifestEntry,
        projection: &Arc<Projection>,
    ) -> Result<Self> {
        let folder = context.bucket_folder(&entry.bucket)?.into();
        Ok(Self::new(context, &folder, context.tree_file(entry.file.clone())?, projection))
    }

    pub(crate) async fn open(self) -> Result<FileReader> {
        let wanted = self.rows.clone().unwrap_or_else(|| (0..self.file.meta.rows).into());
        let [rows, valued] = self.indexed_rows(&wanted).await?;
        if rows.is_empty() && !wanted.is_empty() {
            {
                let mut metrics = self.metrics.lock();
                metrics.files_skipped += 1;
                metrics.rows_skipped += wanted.rows();
            }
            let (segments, with_values, without_values, hidden, tested) = Default::default();
            return Ok(FileReader {
                read: self,
                segments,
                with_values,
                without_values,
                hidden,
                tested,
            });
        }
        let deleted = async {
            match &self.file.deletions {
                Some(deletions) => {
                    index::cached_vector(&self.context.storage, deletions).await.map(Some)
                }
                None => Ok(None),
            }
        };
        let (mut stored, deleted) = futures::try_join!(self.open_stored(), deleted)?;
        let matching = |rows: &RowRanges, filter| {
            stored.file.matching_rows(rows, filter, &|c| stored.unchanged_column(c))
        };
        let rows = matching(&rows, &self.row_filter);
        let rows = self.narrowed(&stored, rows).await.map_err(|error| self.blame(error))?;
        let valued = matching(&rows.intersection(&valued), &self.value_filter);
        let bare = rows.without(&valued);
        let segments = [(&valued, true), (&bare, false)].into_iter();
        let mut segments: Vec<_> = segments
            .flat_map(|(rows, has_values)| {
                rows.spans().iter().map(move |s| (s.clone(), has_values))
            })
            .collect();
        segments.sort_by_key(|(span, _)| span.start);
        {
            let mut metrics = self.metrics.lock();
            metrics.files_read += 1;
            metrics.rows_skipped += wanted.rows() - valued.rows();
        }
        let Projection { columns, deciding, .. } = self.projection.as_ref();
        stored.light.clone_from(&self.light);
        let (mut all, mut tested) = (columns.clone(), Vec::new());
        for column in self.tests.iter().map(|(column, _)| Column::Table(*column)) {
            all.extend(self.projection.find(column).is_none().then_some(column));
            tested.push(self.projection.find(column).unwrap_or(all.len() - 1));
        }
        let read =
            |columns, rows| stored.read(columns, rows, self.exact_kinds).map_err(|e| self.blame(e));
        let (with_values, without_values) =
            (read(&all, &valued)?, read(&columns[..*deciding], &bare)?);
        Ok(FileReader {
            hidden: deleted
                .into_iter()
                .chain(self.hidden.clone())
                .filter(|rows| !rows.is_empty())
                .collect(),
            tested,
            read: self,
            segments: segments.into(),
            with_values,
            without_values,
        })
    }

    /// A table column's statistics for each stretch of about a page.
    pub(crate) async fn page_stats(&self, column: usize) -> Result<Vec<ColumnStats>> {
        let stored = self.open_stored().await?;
        let found = stored.unchanged_column(column);
        Ok(found
            .map_or_else(Vec::new, |(position, kind)| stored.file.stats_by_page(position, kind)))
    }

    /// Those of `wanted` that the file's indexes leave for the row filter, and for the value filter.
    async fn indexed_rows(&self, wanted: &RowRanges) -> Result<[RowRanges; 2]> {
        let (context, meta) = (&self.context, &self.file.meta);
        let filters = [&self.row_filter, &self.value_filter];
        let beside = meta.extra_files.iter().find(|name| name.ends_with(file_index::SUFFIX));
        let is_useful =
            context.options.file_index_read_enabled() && !filters.iter().all(|f| f.is_always());
        let (indexes, (storage, path), rows) =
            match (&meta.embedded_index, beside, meta.rows.try_into()) {
                (Some(embedded), _, Ok(rows)) if is_useful => {
                    (embedded.clone(), self.place(&meta.name)?, rows)
                }
                (_, Some(name), Ok(rows)) if is_useful => {
                    let (storage, path) = self.place(name)?;
                    (
                        storage.read_up_to(&path, limits::METADATA_BYTES).await?,
                        (storage, path),
                        rows,
                    )
                }
                _ => return Ok([wanted.clone(), wanted.clone()]),
            };
        let schema = context.schema_at(meta.schema_id).await?;
        let column = |column: usize| {
            let field = &context.schema.fields[column];
            stored_field(field, meta, &schema).filter(|old| old.kind() == field.kind())
        };
        let narrowed = FileIndex::parse(&indexes, rows).and_then(|index| {
            let [rows, valued] = filters.map(|filter| index.matching_rows(filter, &column));
            Ok([rows?, valued?].map(|rows| rows.intersection(wanted)))
        });
        narrowed.map_err(|error| error.within("its index").in_file(storage.locate(&path)))
    }

    pub(super) async fn open_stored(&self) -> Result<StoredFile> {
        let (context, meta) = (self.context.clone(), self.file.meta.clone());
        let format = Format::of_file(&meta.name).map_err(|error| self.blame(error))?;
        let (storage, path) = self.place(&meta.name)?;
        let storage = storage.created_at(meta.creation_time);
        let is_legacy = context.options.orc_timestamp_ltz_legacy_type();
        let (file, schema) = futures::try_join!(
            OpenFile::open(format, &storage, &path, meta.size, is_legacy),
            context.schema_at(meta.schema_id)
        )?;
        if let Some(rows) = file.rows().filter(|rows| *rows != meta.rows) {
            return Err(
                self.blame(Error::corrupt(format!("it has {rows} rows, not {}", meta.rows)))
            );
        }
        Ok(StoredFile { context, file, meta, schema, depth: self.depth, light: Vec::new() })
    }

    /// For a point read: exactly the rows with the wanted keys, so that a file that lacks them
    /// decodes no values. On a remote store the extra request would cost more than that saves.
    async fn narrowed(&self, stored: &StoredFile, rows: RowRanges) -> Result<RowRanges> {
        let keys = &self.context.layout.keys;
        let (filter, _) = self.row_filter.split(keys);
        let is_few =
            |key: &usize| filter.listed_values(*key).is_some_and(|count| count <= FEW_KEYS);
        let has_pages = matches!(stored.file, OpenFile::Parquet(_));
        let is_value =
            |column: &Column| matches!(column, Column::Table(own) if !keys.contains(own));
        if keys.is_empty()
            || !self.projection.columns.iter().any(is_value)
            || !keys.iter().all(is_few)
            || !has_pages
            || !self.context.storage.is_local()
        {
            return Ok(rows);
        }
        let projection = Projection::new(keys, [], []);
        let mut reader = stored.read(&projection.columns, &rows, false)?;
        let (mut found, fields) = (Vec::new(), &self.context.schema.fields);
        // A filter takes both zeros for one value, and the order of a file does not.
        let is_ordered = stored.unchanged_column(keys[0]).is_some_and(|(_, kind)| !kind.is_float());
        let mut leading = filter.possible_values(keys[0]).filter(|_| is_ordered);
        leading.iter_mut().for_each(|values| values.sort());
        leading.iter_mut().for_each(Vec::dedup);
        for span in rows.spans() {
            let mut position = span.start;
            while position < span.end {
                let rows = reader.advance(position, span.end - position).await?;
                let batch = reader.batch(keys.len(), &Picks::all(rows))?;
                for run in runs_of(leading.as_deref(), &batch) {
                    let (part, first) = (batch.slice(run.start, run.len()), run.start as u64);
                    let column = |column| projection.get(&part, Column::Table(column));
                    let passing = filter.evaluate(part.rows, fields, &column)?;
                    let place = |row: usize| position + first + row as u64;
                    found.extend(passing.set_slices().map(|(start, end)| place(start)..place(end)));
                }
                position += batch.rows as u64;
            }
        }
        self.metrics.lock().bytes_read += reader.take_bytes_read();
        Ok(found.into_iter().collect())
    }

    /// Where the data file is, or another that lies beside it.
    fn place(&self, name: &str) -> Result<(Storage, String)> {
        match self.file.meta.external_path.as_ref().and_then(|path| path.rsplit_once('/')) {
            Some((folder, _)) => self.context.storage.holder(&format!("{folder}/{name}")),
            None => Ok((self.context.storage.clone(), format!("{}/{name}", self.folder))),
        }
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        let meta = &self.file.meta;
        let inside = || self.context.storage.locate(&format!("{}/{}", self.folder, meta.name));
        error.in_file(meta.external_path.clone().unwrap_or_else(inside))
    }
}

/// The rows of a batch in key order whose first column has one of the ascending `values`.
fn runs_of(values: Option<&[Datum]>, batch: &Batch) -> Vec<Range<usize>> {
    let Some(values) = values.filter(|_| batch.rows > 0) else {
        return Vec::from_iter(Some(0..batch.rows));
    };
    let at = |row: usize| Datum::at(&batch.columns[0], row);
    let first_row = |is_late: &dyn Fn(Datum) -> bool| {
        let mut left = 0..batch.rows;
        while !left.is_empty() {
            let middle = left.start + left.len() / 2;
            left = if is_late(at(middle)) { left.start..middle } else { middle + 1..left.end };
        }
        left.start
    };
    let (least, greatest) = (at(0), at(batch.rows - 1));
    let within = values[values.partition_point(|value| *value < least)..].iter();
    let run = |value: &Datum| first_row(&|key| key >= *value)..first_row(&|key| key > *value);
    within.take_while(|value| **value <= greatest).map(run).filter(|run| !run.is_empty()).collect()
}

impl FileReader {
    pub(crate) fn is_exhausted(&self) -> bool {
        self.segments.is_empty()
    }

    pub(super) fn into_stream(self) -> BoxStream<'static, Result<Batch>> {
        let next =
            |mut reader: Self| async move { Ok(reader.next().await?.map(|batch| (batch, reader))) };
        futures::stream::try_unfold(self, next).boxed()
    }

    /// Never an empty batch.
    pub(crate) async fn next(&mut self) -> Result<Option<Batch>> {
        while let Some((span, has_values)) = self.segments.pop_front() {
            let batch = self.next_of(span, has_values).await;
            if let Some(batch) = batch.map_err(|error| self.read.blame(error))? {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// What is left of the first rows of a segment.
    async fn next_of(&mut self, span: Range<u64>, has_values: bool) -> Result<Option<Batch>> {
        let FileRead { context, projection, row_filter, tests, .. } = &self.read;
        let columns = if has_values { &mut self.with_values } else { &mut self.without_values };
        let position = span.start + self.read.first_position as u64;
        let rows = columns.advance(position, span.end - span.start).await?;
        let end = span.start + rows as u64;
        if end < span.end {
            self.segments.push_front((end..span.end, has_values));
        }
        {
            let mut metrics = self.read.metrics.lock();
            metrics.bytes_read += columns.take_bytes_read();
            metrics.rows_read += if has_values { rows as u64 } else { 0 };
        }
        let mut keep = visible(&self.hidden, span.start..end);
        // A list of keys may have some in every page, but still spares most rows the merge.
        if let Some(key) = context.layout.keys.first().copied()
            && let Some(listed) = row_filter.required_list(key)
            && let Some(place) = projection.find(Column::Table(key))
            && !self.tested.contains(&place)
        {
            let all = |keys: &ArrayRef| BooleanBuffer::new_set(keys.len());
            keep &= &columns.test(place, &|keys| {
                Ok(among_ascending(keys, listed).unwrap_or_else(|| all(keys)))
            })?;
        }
        for ((_, filter), place) in tests.iter().zip(&self.tested) {
            if keep.set_indices().next().is_none() {
                break;
            }
            keep &= &columns.test(*place, &|values| {
                filter.evaluate(values.len(), &context.schema.fields, &|_| Ok(values))
            })?;
        }
        let picks = Picks::of(keep);
        if picks.rows == 0 {
            return Ok(None);
        }
        let mut batch = columns.batch(projection.columns.len(), &picks)?;
        // Files from before `ignore-delete` was set may still hold retractions.
        let options = &context.options;
        if options.ignore_delete() && options.merge_engine() != MergeEngine::Aggregation {
            batch = projection.without_retractions(batch)?;
        }
        Ok(Some(batch).filter(|batch| batch.rows > 0))
    }
}

/// Which of some rows are in none of the vectors.
fn visible(hidden: &[Arc<DeletionVector>], rows: Range<u64>) -> BooleanBuffer {
    let count = (rows.end - rows.start) as usize;
    let mut words = vec![u64::MAX; count.div_ceil(64)];
    for (high, bitmap) in hidden.iter().flat_map(|vector| vector.bitmaps()) {
        let base = u64::from(high) << 32;
        let first = u32::try_from(rows.start.saturating_sub(base));
        let (Ok(first), Some(last)) = (first, (rows.end - 1).checked_sub(base)) else { continue };
        bitmap.range(first..=last.try_into().unwrap_or(u32::MAX)).for_each(|low| {
            let row = (base + u64::from(low) - rows.start) as usize;
            words[row / 64] &= !(1 << (row % 64));
        });
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, count)
}
