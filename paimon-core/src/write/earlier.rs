//! Follows some keys through a batch, to tell each row which row its key had before it.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, DynComparator, make_comparator};
use arrow::compute::SortOptions;

use super::{View, write_projection};
use crate::error::{Error, Result};
use crate::merge::{Column, MergeRules, Projection};
use crate::metadata::{BucketMode, Context, Selection, Snapshot};
use crate::options::SortOrder;
use crate::read::{Keys, Probe};
use crate::spec::ManifestEntry;
use crate::storage::Spilled;
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;

/// What a batch is written over: the table, and the rows that the write has taken, oldest first.
pub(super) struct Beneath<'a> {
    pub context: &'a Arc<Context>,
    pub view: &'a View,
    pub files: &'a [ManifestEntry],
    pub spilled: Vec<Spilled>,
    pub in_memory: Vec<Batch>,
}

/// A record is a row of the table, of the write so far, or of the batch.
pub(super) struct Earlier {
    /// The table's columns that `records` has.
    columns: Vec<usize>,
    records: Batch,
    /// The record that is the batch's first row.
    start: usize,
    /// For each record, the number of its key if that is followed.
    keys: Vec<Option<usize>>,
    is_addition: Vec<bool>,
    order: Vec<DynComparator>,
    /// Of each record, where several partitions can hold one key.
    partitions: Option<BinaryRows>,
    /// For each key, its newest record in each partition that holds it.
    newest: Vec<Vec<usize>>,
}

impl Earlier {
    /// Follows the keys of `rows` of the batch, for the sake of the table's columns `wanted`.
    pub(super) async fn find(
        beneath: &Beneath<'_>,
        batch: &Batch,
        rows: Vec<u32>,
        wanted: &[usize],
    ) -> Result<Self> {
        let context = beneath.context;
        let (layout, projection) = (&context.layout, write_projection(context));
        let rules = MergeRules::new(&context.schema, &context.options, context.merger.folder())?;
        let mut columns = layout.primary_key.clone();
        for column in [&layout.partition, &rules.sequence, &rules.removal_sequence, wanted].concat()
        {
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        let width = layout.primary_key.len();
        let own = Batch::new(projection.select(batch, &columns)?, batch.rows);
        let keys = Batch::new(own.columns[..width].to_vec(), own.rows).take(rows)?;
        let keys = Arc::new(Keys::new(&layout.primary_key, keys)?);
        let mut parts = beneath.stored(&keys, &columns[width..]).await?;
        parts.extend(beneath.buffered(&keys, &projection, &columns)?);
        parts.push(own);
        let records = Batch::concat(&parts)?;

        let start = records.rows - batch.rows;
        let ranks = keys.find(&records.columns[..width], records.rows)?;
        let numbers = ranks.into_iter().map(|rank| Some(rank? as usize)).collect();
        let mut is_addition = vec![true; start];
        is_addition.extend(projection.additions(batch).iter());
        let mut earlier = Self {
            columns,
            records,
            start,
            keys: numbers,
            is_addition,
            order: Vec::new(),
            partitions: None,
            newest: vec![Vec::new(); keys.batch.rows],
        };
        let descends = context.options.sequence_field_sort_order() == SortOrder::Descending;
        for (sequence, descending) in [(rules.sequence, descends), (rules.removal_sequence, false)]
        {
            for column in sequence {
                let (array, order) =
                    (earlier.column(column)?, SortOptions { descending, nulls_first: true });
                let comparator = make_comparator(array, array, order)?;
                earlier.order.push(comparator);
            }
        }
        if layout.mode != BucketMode::CrossPartition && !layout.partition.is_empty() {
            let arrays = layout.partition.iter().map(|column| earlier.column(*column).cloned());
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            earlier.partitions = Some(BinaryRows::encode(&arrays, earlier.records.rows)?);
        }
        (0..start).for_each(|record| earlier.note(record));
        Ok(earlier)
    }

    /// A column of the table, for all records.
    pub(super) fn column(&self, position: usize) -> Result<&ArrayRef> {
        let index = self.columns.iter().position(|column| *column == position);
        let index = index.ok_or_else(|| Error::internal("a column was not looked up"))?;
        Ok(&self.records.columns[index])
    }

    /// The record that a row of the batch is.
    pub(super) fn record(&self, row: usize) -> usize {
        self.start + row
    }

    /// The newest record of a row's key in the row's own partition.
    pub(super) fn newest(&self, row: usize) -> Option<usize> {
        let own = self.record(row);
        self.newest_anywhere(row).iter().copied().find(|other| self.share_partition(own, *other))
    }

    /// The newest record of a row's key in each partition that holds it.
    pub(super) fn newest_anywhere(&self, row: usize) -> &[usize] {
        self.keys[self.record(row)].map_or(&[], |key| &self.newest[key])
    }

    /// Counts a row of the batch as written. Rows must be passed in order.
    pub(super) fn pass(&mut self, row: usize) {
        self.note(self.record(row));
    }

    fn note(&mut self, record: usize) {
        let Some(key) = self.keys[record].filter(|_| self.is_addition[record]) else { return };
        let rivals = &self.newest[key];
        match rivals.iter().position(|rival| self.share_partition(record, *rival)) {
            None => self.newest[key].push(record),
            Some(at) => {
                let mut orders = self.order.iter().map(|compare| compare(record, rivals[at]));
                if orders.find(|order| order.is_ne()) != Some(Ordering::Less) {
                    self.newest[key][at] = record;
                }
            }
        }
    }

    fn share_partition(&self, one: usize, other: usize) -> bool {
        self.partitions.as_ref().is_none_or(|rows| rows.row(one) == rows.row(other))
    }
}

impl Beneath<'_> {
    /// The rows that files hold of the keys, with the columns of the primary key and the `other`s.
    async fn stored(&self, keys: &Arc<Keys>, other: &[usize]) -> Result<Vec<Batch>> {
        let partitions = &Selection::matching(keys.partition_filter(self.context));
        let probe =
            &Probe::new(self.context, keys.clone(), other.iter().copied().map(Column::Table));
        let read = |snapshot: Snapshot| async move {
            let mut entries = snapshot.entries(partitions).await?;
            entries.extend(self.files.iter().cloned());
            probe.read(&snapshot.group(entries).await?).await
        };
        Ok(self.view.read(self.context, read).await?.into_iter().map(|found| found.rows).collect())
    }

    fn buffered(
        &self,
        keys: &Keys,
        projection: &Projection,
        columns: &[usize],
    ) -> Result<Vec<Batch>> {
        let spilled = self.spilled.iter().map(Spilled::load);
        let wanted = |piece: Result<Batch>| {
            let piece = piece?;
            let arrays = projection.select(&piece, columns)?;
            let is_wanted = keys.contain(&arrays[..keys.columns.len()], piece.rows)?;
            let rows = Batch::new(arrays, piece.rows);
            Ok(rows.filter(&is_wanted & &projection.additions(&piece))?.detached())
        };
        spilled.chain(self.in_memory.iter().cloned().map(Ok)).map(wanted).collect()
    }
}
