//! Turns the records that one commit added to a bucket into whole changes, with no changelog.
//!
//! The table itself is the state: each new key is looked up without the commit's files, and with.

use std::sync::Arc;

use arrow::array::{Int8Array, make_comparator};
use arrow::compute::SortOptions;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hashbrown::HashMap;

use super::{Section, SectionReader};
use crate::error::Result;
use crate::lsm::{TreeFile, sections};
use crate::merge::{Column, Projection, RowRef, gather};
use crate::metadata::FileStats;
use crate::predicate::Filter;
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;
use crate::types::{Datum, RowKind};

/// The keys of this many batches are looked up together.
const BATCHES_AT_ONCE: usize = 8;

pub(crate) struct Transitions {
    /// Filters and projects the changes. Its output has [`Column::Kind`].
    pub output: SectionReader,
    pub folder: Arc<str>,
    pub earlier: Vec<TreeFile>,
    pub added: Vec<TreeFile>,
}

impl Transitions {
    /// `+I`, `-D`, or `-U` and then `+U`, for each key whose row differs in a column that is read.
    pub(crate) fn read(self) -> BoxStream<'static, Result<Batch>> {
        let context = &self.output.context;
        let mut keys = SectionReader::new(context, &context.layout.keys);
        keys.output.push(Column::Kind);
        let keys = Arc::new(keys).read(self.sections(self.added.clone()));
        let this = Arc::new(self);
        let changes = move |keys: Vec<Batch>| {
            let this = this.clone();
            async move { this.changes(Batch::concat(&keys)?).await }
        };
        keys.try_chunks(BATCHES_AT_ONCE).map_err(|failed| failed.1).and_then(changes).boxed()
    }

    fn sections(&self, files: Vec<TreeFile>) -> Vec<Section> {
        sections(files).into_iter().map(|files| Section::new(&self.folder, files)).collect()
    }

    async fn changes(&self, keys: Batch) -> Result<Batch> {
        let SectionReader { context, output, filter, .. } = &self.output;
        let values = output.iter().copied().filter(|column| *column != Column::Kind);
        let values = values.chain(filter.columns().into_iter().map(Column::Table));
        let mut projection = Projection::new(&context.layout.keys, [], values);
        let all = [&self.earlier[..], &self.added].concat();
        let (before, old) = self.find(&self.earlier, &keys, &projection).await?;
        let (after, new) = self.find(&all, &keys, &projection).await?;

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

    /// The live rows that `files` hold of `keys`, and for each key its place among them.
    async fn find(
        &self,
        files: &[TreeFile],
        keys: &Batch,
        projection: &Projection,
    ) -> Result<(Batch, Vec<Option<u32>>)> {
        let (context, width) = (&self.output.context, projection.keys);
        let leading = (0..keys.rows).map(|row| Datum::at(&keys.columns[0], row));
        let hint = Filter::one_of(context.layout.keys[0], leading);
        let stats =
            FileStats::load(context, files.iter().map(|f| f.meta.schema_id).collect()).await?;
        let files = files.iter().filter(|file| stats.may_match(&file.meta, &hint));
        let sections = self.sections(files.cloned().collect());
        let output = projection.columns.clone();
        let reader = Arc::new(SectionReader { output, hint, ..SectionReader::new(context, &[]) });

        let encoded = BinaryRows::encode(&keys.columns[..width], keys.rows)?;
        let ranks: HashMap<&[u64], usize> = (0..keys.rows).map(|r| (encoded.row(r), r)).collect();
        let empty = |column: &Column| match column {
            Column::Table(at) => Some(context.schema.fields[*at].data_type.to_arrow()),
            _ => None,
        };
        let empty = projection.columns.iter().filter_map(empty);
        let empty = empty.map(|kind| arrow::array::new_empty_array(&kind));
        let mut found = vec![Batch::new(empty.collect(), 0)];
        let (mut places, mut count) = (vec![None; keys.rows], 0);
        let mut batches = reader.read(sections);
        while let Some(batch) = batches.try_next().await? {
            let live = BinaryRows::encode(&batch.columns[..width], batch.rows)?;
            let mut wanted = Vec::new();
            for row in 0..batch.rows {
                if let Some(rank) = ranks.get(live.row(row)) {
                    (places[*rank], count) = (Some(count), count + 1);
                    wanted.push(row as u32);
                }
            }
            found.push(batch.take(wanted)?.detached());
        }
        Ok((Batch::concat(&found)?, places))
    }
}
