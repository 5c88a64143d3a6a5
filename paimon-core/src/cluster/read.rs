//! A split, read in another process.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::Worker;
use crate::error::Result;
use crate::merge::Column;
use crate::predicate::Filter;
use crate::read::{Section, SectionReader};
use crate::scan::{Query, Scan, ScanStatistics, Split};
use crate::wire::{self, TableView, TreeFiles};

#[derive(Serialize, Deserialize)]
struct Task {
    table: TableView,
    output: Vec<Column>,
    filter: Filter,
    hint: Filter,
    limit: Option<usize>,
    sections: Vec<SectionView>,
    files: TreeFiles,
}

#[derive(Serialize, Deserialize)]
struct SectionView {
    folder: Arc<str>,
    /// How many of the task's files are its own.
    files: usize,
    rows: Option<Range<u64>>,
    keys: Filter,
    first_position: i64,
}

/// One of a scan's splits as a task for [`Worker::read`]. `None` if only this process can read it,
/// as with most system tables.
pub fn split_task(scan: &Scan, split: &Split) -> Result<Option<Vec<u8>>> {
    let Some((reader, sections)) = &split.sections else { return Ok(None) };
    let view = |Section { folder, files, rows, keys, first_position, .. }| SectionView {
        folder,
        files: files.len(),
        rows,
        keys,
        first_position,
    };
    let task = Task {
        table: TableView::of(&reader.context)?,
        output: reader.output.clone(),
        filter: reader.filter.clone(),
        hint: reader.hint.clone(),
        limit: scan.limit,
        sections: sections.iter().cloned().map(view).collect(),
        files: TreeFiles::of(sections.iter().flat_map(|section| &section.files))?,
    };
    wire::encode(&task).map(Some)
}

impl Worker {
    /// The batches that [`Scan::read`] would give for the split.
    pub fn read(&self, task: &[u8]) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let Task { table, output, filter, hint, limit, sections, files } = wire::decode(task)?;
        let context = table.open(&self.storage)?;
        let mut files = files.restore(&context)?.into_iter();
        let section = |SectionView { folder, files: count, rows, keys, first_position }| Section {
            rows,
            keys,
            first_position,
            ..Section::new(&folder, files.by_ref().take(count).collect())
        };
        let query = Query { output: output.clone(), limit, ..Query::default() };
        let reader = SectionReader { output, filter, hint, ..SectionReader::new(&context, &[]) };
        let split =
            Split::of_sections(&Arc::new(reader), sections.into_iter().map(section).collect(), 0);
        Ok(Scan::new(&context, None, Vec::new(), ScanStatistics::default(), &query).read(&split))
    }
}
