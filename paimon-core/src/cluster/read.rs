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
use crate::read::{Mask, Masks, Section, SectionReader};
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
    /// The folder and the files of each set of masks.
    masked: Vec<(Arc<str>, TreeFiles)>,
}

#[derive(Serialize, Deserialize)]
struct SectionView {
    folder: Arc<str>,
    /// How many of the task's files are its own.
    files: usize,
    rows: Option<Range<u64>>,
    keys: Filter,
    first_position: i64,
    /// Which set of masks it has a part in, and as which file.
    mask: Option<(usize, usize)>,
}

/// One of a scan's splits as a task for [`Worker::read`]. `None` if only this process can read it,
/// as with most system tables.
pub fn split_task(scan: &Scan, split: &Split) -> Result<Option<Vec<u8>>> {
    let Some((reader, sections)) = &split.sections else { return Ok(None) };
    let mut masks = Vec::from_iter(sections.iter().filter_map(|s| Some(&s.mask.as_ref()?.all)));
    masks.dedup_by(|one, other| Arc::ptr_eq(one, other));
    let masked = masks.iter().map(|masks| {
        Ok((masks.section.folder.clone(), TreeFiles::of(masks.section.files.iter())?))
    });
    let place =
        |Mask { all, file }| Some((masks.iter().position(|own| Arc::ptr_eq(own, &all))?, file));
    let view = |Section { folder, files, rows, keys, first_position, mask, .. }| SectionView {
        folder,
        files: files.len(),
        rows,
        keys,
        first_position,
        mask: mask.and_then(place),
    };
    let task = Task {
        table: TableView::of(&reader.context)?,
        output: reader.output.clone(),
        filter: reader.filter.clone(),
        hint: reader.hint.clone(),
        limit: scan.limit,
        sections: sections.iter().cloned().map(view).collect(),
        files: TreeFiles::of(sections.iter().flat_map(|section| &section.files))?,
        masked: masked.collect::<Result<_>>()?,
    };
    wire::encode(&task).map(Some)
}

impl Worker {
    /// The batches that [`Scan::read`] would give for the split.
    pub fn read(&self, task: &[u8]) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let Task { table, output, filter, hint, limit, sections, files, masked } =
            wire::decode(task)?;
        let context = table.open(&self.storage)?;
        let mut files = files.restore(&context)?.into_iter();
        let masks = |(folder, files): (Arc<str>, TreeFiles)| {
            Ok(Masks::of(&context, &folder, &files.restore(&context)?))
        };
        let masks = masked.into_iter().map(masks).collect::<Result<Vec<_>>>()?;
        let mask = |(set, file): (usize, usize)| match masks.get(set).cloned().flatten() {
            Some(all) if file < all.section.files.len() => Ok(Mask { all, file }),
            _ => Err(wire::malformed("a file has no mask")),
        };
        let section = |SectionView {
                           folder,
                           files: count,
                           rows,
                           keys,
                           first_position,
                           mask: own,
                       }| {
            let whole = Section::new(&folder, files.by_ref().take(count).collect());
            Ok(Section { rows, keys, first_position, mask: own.map(mask).transpose()?, ..whole })
        };
        let sections = sections.into_iter().map(section).collect::<Result<_>>()?;
        let query = Query { output: output.clone(), limit, ..Query::default() };
        let reader = SectionReader { output, filter, hint, ..SectionReader::new(&context, &[]) };
        let split = Split::of_sections(&Arc::new(reader), sections, 0);
        Ok(Scan::new(&context, None, Vec::new(), ScanStatistics::default(), &query).read(&split))
    }
}
