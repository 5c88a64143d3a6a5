//! Reads overlapping files as one record per key.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, NullArray};

use super::windows::Part;
use super::{FileRead, Windows};
use crate::error::Result;
use crate::merge::{Column, Projection, RowRef};
use crate::metadata::Context;
use crate::types::columns::Batch;

/// An engine that chooses a record merges keys only, and filters each file's batches by the
/// outcome. Values are then never interleaved, so rows do not come in key order.
pub(super) struct MergedReader {
    context: Arc<Context>,
    projection: Arc<Projection>,
    windows: Windows,
    /// The positions of columns that only the merge needs. They are not worth filtering.
    spent: Vec<usize>,
    /// Of each source.
    levels: Vec<i32>,
    /// Of each source: the fate of the rows so far of its current batch.
    survives: Vec<BooleanBufferBuilder>,
    ready: VecDeque<Batch>,
}

impl MergedReader {
    pub(super) fn new(
        context: Arc<Context>,
        projection: Arc<Projection>,
        mut files: Vec<FileRead>,
        is_wanted: impl Fn(Column) -> bool,
    ) -> Self {
        files.sort_by_key(|read| read.file.meta.max_sequence);
        Self {
            spent: (0..projection.deciding)
                .filter(|at| !is_wanted(projection.columns[*at]))
                .collect(),
            context,
            projection,
            levels: files.iter().map(|read| read.file.meta.level).collect(),
            survives: files.iter().map(|_| BooleanBufferBuilder::new(0)).collect(),
            windows: Windows::new(files),
            ready: VecDeque::new(),
        }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Batch>> {
        while self.ready.is_empty() {
            let Some(parts) = self.windows.next().await? else { break };
            match self.context.merger.folder() {
                Some(_) => self.fold(&parts)?,
                None => self.select(parts)?,
            }
        }
        Ok(self.ready.pop_front())
    }

    fn select(&mut self, parts: Vec<Part>) -> Result<()> {
        let deciding: Vec<_> =
            parts.iter().map(|part| part.slice(self.projection.deciding)).collect();
        let outcome = self.context.merger.successors(&self.projection, &deciding)?;
        for (mut part, outcome) in parts.into_iter().zip(outcome) {
            let survives = &mut self.survives[part.source];
            survives.append_buffer(&!&outcome.losers());
            if part.rows.end == part.batch.rows {
                let survives = survives.finish();
                if self.projection.has_values(&part.batch) {
                    for position in &self.spent {
                        part.batch.columns[*position] = Arc::new(NullArray::new(part.batch.rows));
                    }
                    self.ready.push_back(part.batch.filter(survives)?);
                }
            }
        }
        Ok(())
    }

    fn fold(&mut self, parts: &[Part]) -> Result<()> {
        let batches: Vec<_> = parts.iter().map(|part| part.slice(usize::MAX)).collect();
        let mut groups = self.context.merger.group(&self.projection, &batches)?;
        if self.context.options.needs_lookup() {
            let level = |row: &RowRef| self.levels[parts[row.part as usize].source];
            let all = std::mem::take(&mut groups);
            all.iter().for_each(|rows| groups.push(keep_nearest_level(rows, &level)));
        }
        self.ready.push_back(self.context.merger.reduce(
            &self.projection,
            &batches,
            &groups,
            true,
        )?);
        Ok(())
    }
}

/// In lookup mode a record above level 0 is the key's whole value, so those behind it are spent.
pub(crate) fn keep_nearest_level<'a>(
    rows: &'a [RowRef],
    level: &'a impl Fn(&RowRef) -> i32,
) -> impl Iterator<Item = RowRef> + 'a {
    let nearest = rows.iter().map(level).filter(|level| *level > 0).min().unwrap_or(0);
    rows.iter().filter(move |row| level(row) <= nearest).copied()
}
