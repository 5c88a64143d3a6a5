//! Reads one data file, skipping the pages that filters rule out and the rows that are deleted.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;

use super::SharedMetrics;
use super::columns::{FileColumns, StoredFile};
use crate::error::{Error, Result};
use crate::format::RowRanges;
use crate::format::parquet::ParquetFile;
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection};
use crate::metadata::{Context, index};
use crate::options::MergeEngine;
use crate::predicate::Filter;
use crate::spec::deletion_vector::DeletionVector;
use crate::types::Datum;
use crate::types::columns::Batch;

/// Up to this many keys, finding their rows first pays for decoding the key pages twice.
const FEW_KEYS: usize = 256;

/// What to read of one file.
#[derive(Debug, Clone)]
pub(crate) struct FileRead {
    pub context: Arc<Context>,
    pub folder: Arc<str>,
    pub file: TreeFile,
    pub projection: Arc<Projection>,
    pub rows: Option<Range<u64>>,
    /// Where [`Column::Position`] starts to count.
    pub first_position: i64,
    /// Rows that fail it may be left out.
    pub row_filter: Arc<Filter>,
    /// Rows that fail it may come with the deciding columns only.
    pub value_filter: Arc<Filter>,
    /// Whether `+U` must be told from `+I`.
    pub exact_kinds: bool,
    pub metrics: SharedMetrics,
}

pub(crate) struct FileReader {
    read: FileRead,
    /// Ascending, each with whether its values are needed.
    segments: VecDeque<(Range<u64>, bool)>,
    with_values: FileColumns,
    without_values: FileColumns,
    deleted: DeletionVector,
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
            exact_kinds: true,
            metrics: SharedMetrics::default(),
        }
    }

    pub(crate) async fn open(self) -> Result<FileReader> {
        let deleted = async {
            match &self.file.deletions {
                Some(deletions) => index::read_vector(&self.context.storage, deletions).await,
                None => Ok(DeletionVector::new()),
            }
        };
        let (stored, deleted) = futures::try_join!(self.open_stored(), deleted)?;
        let wanted = RowRanges::from(self.rows.clone().unwrap_or(0..self.file.meta.rows));
        let matching =
            |filter| stored.parquet.matching_rows(filter, &|c| stored.unchanged_column(c));
        let rows = wanted.intersection(&matching(&self.row_filter));
        let rows = self.narrowed(&stored, rows).await.map_err(|error| self.blame(error))?;
        let valued = rows.intersection(&matching(&self.value_filter));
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
        let read =
            |columns, rows| stored.read(columns, rows, self.exact_kinds).map_err(|e| self.blame(e));
        let (with_values, without_values) =
            (read(columns, &valued)?, read(&columns[..*deciding], &bare)?);
        Ok(FileReader {
            read: self,
            segments: segments.into(),
            with_values,
            without_values,
            deleted,
        })
    }

    /// Values of the first key column that cut the file into stretches of about a page.
    pub(crate) async fn key_cuts(&self) -> Result<Vec<Datum>> {
        let stored = self.open_stored().await?;
        let key = self.context.layout.keys.first().and_then(|key| stored.unchanged_column(*key));
        Ok(key
            .map_or_else(Vec::new, |(position, kind)| stored.parquet.page_minimums(position, kind)))
    }

    async fn open_stored(&self) -> Result<StoredFile> {
        let (context, meta) = (self.context.clone(), self.file.meta.clone());
        if let Some(external) = &meta.external_path {
            return Err(Error::unsupported(format!(
                "file {external} lies outside the table ('data-file.external-paths'), which is not supported"
            )));
        }
        let format = meta.name.rsplit('.').next().unwrap_or_default();
        if format != "parquet" {
            let refusal = format!("'file.format' = '{format}' is not supported");
            return Err(self.blame(Error::unsupported(refusal)));
        }
        let path = self.path();
        let (parquet, schema) = futures::try_join!(
            ParquetFile::open(&context.storage, &path, meta.size),
            context.schema_at(meta.schema_id)
        )?;
        if parquet.rows() != meta.rows {
            let fault = format!("it has {} rows, not {}", parquet.rows(), meta.rows);
            return Err(self.blame(Error::corrupt(fault)));
        }
        Ok(StoredFile { context, parquet, meta, schema })
    }

    /// For a point read: exactly the rows with the wanted keys, so that a file that lacks them
    /// decodes no values. On a remote store the extra request would cost more than that saves.
    async fn narrowed(&self, stored: &StoredFile, rows: RowRanges) -> Result<RowRanges> {
        let keys = &self.context.layout.keys;
        let (filter, _) = self.row_filter.split(keys);
        let is_few =
            |key: &usize| filter.listed_values(*key).is_some_and(|count| count <= FEW_KEYS);
        if keys.is_empty() || !keys.iter().all(is_few) || !self.context.storage.is_local() {
            return Ok(rows);
        }
        let projection = Projection::new(keys, [], []);
        let mut reader = stored.read(&projection.columns, &rows, false)?;
        let mut found = Vec::new();
        for span in rows.spans() {
            let mut position = span.start;
            while position < span.end {
                let batch = reader.next(position, span.end - position).await?;
                let column = |column| projection.get(&batch, Column::Table(column));
                let passing = filter.evaluate(batch.rows, &self.context.schema.fields, &column)?;
                let slices = passing.set_slices();
                found.extend(
                    slices.map(|(start, end)| position + start as u64..position + end as u64),
                );
                position += batch.rows as u64;
            }
        }
        self.metrics.lock().bytes_read += reader.take_bytes_read();
        Ok(found.into_iter().collect())
    }

    fn path(&self) -> String {
        format!("{}/{}", self.folder, self.file.meta.name)
    }

    fn blame(&self, error: Error) -> Error {
        error.in_file(self.context.storage.locate(&self.path()))
    }
}

impl FileReader {
    pub(crate) fn is_exhausted(&self) -> bool {
        self.segments.is_empty()
    }

    /// Never an empty batch.
    pub(crate) async fn next(&mut self) -> Result<Option<Batch>> {
        while let Some((span, has_values)) = self.segments.pop_front() {
            let columns = if has_values { &mut self.with_values } else { &mut self.without_values };
            let position = span.start + self.read.first_position as u64;
            let batch = columns.next(position, span.end - span.start).await;
            let batch = batch.map_err(|error| self.read.blame(error))?;
            let end = span.start + batch.rows as u64;
            if end < span.end {
                self.segments.push_front((end..span.end, has_values));
            }
            {
                let mut metrics = self.read.metrics.lock();
                metrics.bytes_read += columns.take_bytes_read();
                metrics.rows_read += if has_values { batch.rows as u64 } else { 0 };
            }
            let batch = self.without_hidden(batch, span.start..end)?;
            if batch.rows > 0 {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    fn without_hidden(&self, mut batch: Batch, positions: Range<u64>) -> Result<Batch> {
        if !self.deleted.is_empty() {
            let mut keep = BooleanBufferBuilder::new(batch.rows);
            keep.append_n(batch.rows, true);
            let mut deleted = self.deleted.iter();
            deleted.advance_to(positions.start);
            for position in deleted.take_while(|position| *position < positions.end) {
                keep.set_bit((position - positions.start) as usize, false);
            }
            batch = batch.filter(keep.finish())?;
        }
        // Files from before `ignore-delete` was set may still hold retractions.
        let options = &self.read.context.options;
        if options.ignore_delete() && options.merge_engine() != MergeEngine::Aggregation {
            batch = self.read.projection.without_retractions(batch)?;
        }
        Ok(batch)
    }
}
