//! Reads the units that a scan is planned in, and applies its filter and projection.

use std::ops::Range;
use std::sync::Arc;

use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::merged::MergedReader;
use super::stitched::stitched;
use super::{FileRead, Mask, SharedMetrics};
use crate::error::Result;
use crate::lsm::{TreeFile, needs_sequence_numbers};
use crate::merge::{Column, Projection};
use crate::metadata::Context;
use crate::predicate::Filter;
use crate::runtime::on_io;
use crate::types::columns::Batch;

/// How many files of a remote store are being opened while one is read.
const OPEN_AHEAD: usize = 4;

/// One file, or several whose keys must be merged, or whose columns make up the same rows.
#[derive(Debug, Clone)]
pub(crate) struct Section {
    pub folder: Arc<str>,
    /// Its partition, as a binary row, if it was planned from a snapshot's live files.
    pub partition: Option<bytes::Bytes>,
    pub files: Vec<TreeFile>,
    /// The part of its one file that it covers.
    pub rows: Option<Range<u64>>,
    /// The part of its files' keys that it covers.
    pub keys: Filter,
    /// Where [`Column::Position`] starts to count in its one file.
    pub first_position: i64,
    /// The rows of its one file that other files replace, and its retractions.
    pub mask: Option<Mask>,
}

#[derive(Debug, Clone)]
pub(crate) struct SectionReader {
    pub context: Arc<Context>,
    /// With [`Column::Kind`] among them, retractions are returned too.
    pub output: Vec<Column>,
    pub filter: Filter,
    /// Skips pages, but rows that fail it may still be returned. It must test keys only.
    pub hint: Filter,
    /// Whether a section of one file may give light arrays.
    pub is_light: bool,
    pub metrics: SharedMetrics,
}

impl Section {
    pub(crate) fn new(folder: &Arc<str>, files: Vec<TreeFile>) -> Self {
        Self {
            folder: folder.clone(),
            partition: None,
            files,
            rows: None,
            keys: Filter::ALWAYS,
            first_position: 0,
            mask: None,
        }
    }
}

impl SectionReader {
    pub(crate) fn new(context: &Arc<Context>, columns: &[usize]) -> Self {
        Self {
            context: context.clone(),
            output: columns.iter().copied().map(Column::Table).collect(),
            filter: Filter::ALWAYS,
            hint: Filter::ALWAYS,
            is_light: false,
            metrics: SharedMetrics::default(),
        }
    }

    /// Batches of the output columns, none of them empty.
    pub(crate) fn read(
        self: &Arc<Self>,
        sections: Vec<Section>,
    ) -> BoxStream<'static, Result<Batch>> {
        let is_local = self.context.storage.is_local();
        let reader = self.clone();
        let open = move |section| {
            let opening = reader.clone().open(section);
            async move { if is_local { opening.await } else { on_io(opening).await } }
        };
        let ahead = if is_local { 1 } else { OPEN_AHEAD };
        stream::iter(sections).map(open).buffered(ahead).try_flatten().boxed()
    }

    async fn open(self: Arc<Self>, section: Section) -> Result<BoxStream<'static, Result<Batch>>> {
        let Section { folder, files, rows, keys, first_position, mask, .. } = section;
        let context = &self.context;
        let filter = Filter::all([self.filter.clone(), keys]);
        // A filter on values never decides which record of a key wins, so it can only spare values.
        let (row_filter, value_filter) = match (files.len(), filter.split(&context.layout.keys)) {
            (1, _) => (filter.clone(), Filter::ALWAYS),
            (_, (on_keys, _)) if context.merger.folder().is_some() => (on_keys, Filter::ALWAYS),
            (_, split) => split,
        };
        // One file can be tested before its other columns are decoded.
        let (tests, filter) =
            if files.len() == 1 { filter.by_column() } else { (Vec::new(), filter) };
        let projection = Arc::new(self.projection(&files, &filter, mask.is_some()));
        let row_filter = Arc::new(Filter::all([row_filter, self.hint.clone()]));
        let value_filter = Arc::new(value_filter);
        let read = |file| FileRead {
            rows: rows.clone().map(Into::into),
            first_position,
            row_filter: row_filter.clone(),
            value_filter: value_filter.clone(),
            exact_kinds: self.output.contains(&Column::Kind),
            metrics: self.metrics.clone(),
            ..FileRead::new(context, &folder, file, &projection)
        };
        let reads: Vec<_> = files.into_iter().map(read).collect();
        let batches = match <[_; 1]>::try_from(reads) {
            Ok([only]) => {
                let hidden =
                    OptionFuture::from(mask.as_ref().map(Mask::hidden)).await.transpose()?;
                let (tests, light) = (tests.into(), self.light_columns(&filter));
                FileRead { tests, hidden, light, ..only }.open().await?.into_stream()
            }
            Err(reads) if !context.layout.has_key() => stitched(reads, &projection).await?,
            Err(reads) => {
                let is_wanted = |column| match column {
                    Column::Table(position) if filter.columns().contains(&position) => true,
                    _ => column == Column::Kind || self.output.contains(&column),
                };
                let reader =
                    MergedReader::new(context.clone(), projection.clone(), reads, is_wanted);
                stream::try_unfold(reader, |mut reader| async move {
                    Ok(reader.next().await?.map(|batch| (batch, reader)))
                })
                .boxed()
            }
        };
        let finish = move |batch| {
            let batch = self.finish(&projection, &filter, batch);
            std::future::ready(batch.map(|batch| Some(batch).filter(|batch| batch.rows > 0)))
        };
        Ok(batches.try_filter_map(finish).boxed())
    }

    /// A filter cannot test a light array.
    fn light_columns(&self, filter: &Filter) -> Vec<usize> {
        let tested = filter.columns();
        let light = |column: &Column| match column {
            Column::Table(own) if self.is_light && !tested.contains(own) => Some(*own),
            _ => None,
        };
        self.output.iter().filter_map(light).collect()
    }

    fn projection(&self, files: &[TreeFile], filter: &Filter, is_masked: bool) -> Projection {
        let has_key = self.context.layout.has_key();
        let (mut wanted, mut system) = (filter.columns(), Vec::new());
        for column in &self.output {
            match column {
                Column::Table(position) => wanted.push(*position),
                other => system.push(*other),
            }
        }
        if has_key && !is_masked && files.iter().any(|file| file.meta.may_hold_retractions()) {
            system.push(Column::Kind);
        }
        if files.len() == 1 || !has_key {
            return Projection::new(&[], system, wanted.into_iter().map(Column::Table));
        }
        if needs_sequence_numbers(files) {
            system.push(Column::Sequence);
        }
        self.context.merger.projection(&self.context.layout.keys, &system, &wanted)
    }

    pub(super) fn finish(
        &self,
        projection: &Projection,
        filter: &Filter,
        batch: Batch,
    ) -> Result<Batch> {
        let output = self.output.iter().map(|column| projection.get(&batch, *column).cloned());
        let output = Batch::new(output.collect::<Result<_>>()?, batch.rows);
        let column = |column| projection.get(&batch, Column::Table(column));
        let passing = filter.evaluate(batch.rows, &self.context.schema.fields, &column)?;
        match self.output.contains(&Column::Kind) {
            true => output.filter(passing),
            false => output.filter(&passing & &projection.additions(&batch)),
        }
    }
}
