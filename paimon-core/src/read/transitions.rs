//! Turns the records that were added to a bucket into whole changes, with no changelog.
//!
//! The table itself is the state: each new key is looked up before them, and after.

use std::sync::Arc;

use arrow::array::{Int8Array, make_comparator, new_empty_array};
use arrow::compute::SortOptions;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::{Keys, Probe, Section, SectionReader};
use crate::error::Result;
use crate::lsm::{TreeFile, sections};
use crate::merge::{Column, Projection, RowRef, gather};
use crate::metadata::LiveBucket;
use crate::types::RowKind;
use crate::types::columns::Batch;

/// The keys of this many batches are looked up together.
const BATCHES_AT_ONCE: usize = 8;

#[derive(Clone)]
pub(crate) struct Transitions {
    /// Filters and projects the changes. Its output has [`Column::Kind`].
    pub output: SectionReader,
    /// As it was before.
    pub bucket: LiveBucket,
    /// Files that give the keys' rows as they are afterwards.
    pub after: Vec<TreeFile>,
    /// Files that have every key whose row may have changed.
    pub touched: Vec<TreeFile>,
}

impl Transitions {
    /// `+I`, `-D`, or `-U` and then `+U`, for each key whose row differs in a column that is read.
    pub(crate) fn read(self) -> BoxStream<'static, Result<Batch>> {
        let context = &self.output.context;
        let mut keys = SectionReader::new(context, &context.layout.keys);
        keys.output.push(Column::Kind);
        let keys = Arc::new(keys).read(self.sections(self.touched.clone()));
        let this = Arc::new(self);
        let changes = move |keys: Vec<Batch>| {
            let this = this.clone();
            async move { this.changes(Batch::concat(&keys)?).await }
        };
        keys.try_chunks(BATCHES_AT_ONCE).map_err(|failed| failed.1).and_then(changes).boxed()
    }

    fn sections(&self, files: Vec<TreeFile>) -> Vec<Section> {
        sections(files).into_iter().map(|files| Section::new(&self.bucket.folder, files)).collect()
    }

    async fn changes(&self, keys: Batch) -> Result<Batch> {
        let SectionReader { context, output, filter, .. } = &self.output;
        let values = output.iter().copied().filter(|column| *column != Column::Kind);
        let values = values.chain(filter.columns().into_iter().map(Column::Table));
        let mut projection = Projection::new(&context.layout.keys, [], values);
        let keys = Batch::new(keys.columns[..projection.keys].to_vec(), keys.rows);
        let values = projection.columns[projection.keys..].iter().copied();
        let probe = Probe::new(context, Keys::new(&context.layout.keys, keys)?, values);
        let (before, old) = self.find(self.bucket.files.clone(), &probe, &projection).await?;
        let (after, new) = self.find(self.after.clone(), &probe, &projection).await?;

        let pairs = before.columns.iter().zip(&after.columns);
        let comparators = pairs.map(|(old, new)| make_comparator(old, new, SortOptions::default()));
        let comparators = comparators.collect::<Result<Vec<_>, _>>()?;
        let (mut rows, mut kinds) = (Vec::new(), Vec::new());
        let mut push = |part, row, kind: RowKind| {
            rows.push(RowRef { part, row });
            kinds.push(kind as i8);
        };
        for pair in old.into_iter().zip(new) {
            match pair {
                (None, None) => {}
                (None, Some(new)) => push(1, new, RowKind::Insert),
                (Some(old), None) => push(0, old, RowKind::Delete),
                (Some(old), Some(new)) => {
                    if comparators.iter().any(|order| order(old as usize, new as usize).is_ne()) {
                        push(0, old, RowKind::UpdateBefore);
                        push(1, new, RowKind::UpdateAfter);
                    }
                }
            }
        }
        let mut changes = gather(&[before, after], &rows, projection.columns.len())?;
        changes.columns.push(Arc::new(Int8Array::from(kinds)));
        projection.columns.push(Column::Kind);
        self.output.finish(&projection, filter, changes)
    }

    /// The live rows that `files` hold of the probe's keys, and for each key its place among them.
    async fn find(
        &self,
        files: Vec<TreeFile>,
        probe: &Probe,
        projection: &Projection,
    ) -> Result<(Batch, Vec<Option<u32>>)> {
        let fields = &self.output.context.schema.fields;
        let empty = |column: &Column| match column {
            Column::Table(at) => Some(new_empty_array(&fields[*at].data_type.to_arrow())),
            _ => None,
        };
        let mut parts = vec![Batch::new(projection.columns.iter().filter_map(empty).collect(), 0)];
        let mut places = vec![None; probe.keys.batch.rows];
        let found = probe.read(&[LiveBucket { files, ..self.bucket.clone() }]).await?;
        for (rank, place) in found.iter().flat_map(|found| &found.ranks).zip(0..) {
            places[*rank as usize] = Some(place);
        }
        parts.extend(found.into_iter().map(|found| found.rows));
        Ok((Batch::concat(&parts)?, places))
    }
}
