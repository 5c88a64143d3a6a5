//! Reads one data file in full, and compares it with its manifest entry.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use super::ensure;
use crate::error::Result;
use crate::format::statistics;
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection, kernels};
use crate::metadata::{Context, FileStats, LiveBucket};
use crate::predicate::{ColumnStats, Comparison, Test};
use crate::read::FileRead;
use crate::types::Datum;
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;

struct Inspection<'a> {
    context: &'a Context,
    bucket: &'a LiveBucket,
    file: &'a TreeFile,
    /// Sorted. With dynamic buckets, those that the index gives this bucket.
    hashes: Option<&'a [i32]>,
    stats: FileStats<'a>,
    projection: &'a Projection,
    first_key: Option<Vec<Datum>>,
    last_key: Option<Vec<Datum>>,
    retractions: u64,
    /// Of each column that is read.
    nulls: Vec<u64>,
}

pub(super) async fn check(
    context: &Arc<Context>,
    bucket: &LiveBucket,
    file: &TreeFile,
    hashes: Option<&[i32]>,
) -> Result<()> {
    let (layout, meta) = (&context.layout, &file.meta);
    let system = [Column::Sequence, Column::Kind].into_iter().filter(|_| layout.has_key());
    // With data evolution, a file may hold only some columns.
    let is_held = |column: &usize| {
        let field = &context.schema.fields[*column];
        !field.kind().is_read_only()
            && meta.write_columns.as_ref().is_none_or(|all| all.contains(&field.name))
    };
    let values = context.all_columns().into_iter().filter(is_held).map(Column::Table);
    let projection = Arc::new(Projection::new(&layout.keys, system, values));
    let whole = TreeFile { deletions: None, ..file.clone() };
    let read = FileRead::new(context, &bucket.folder, whole, &projection);
    let mut reader = read.clone().open().await?;
    let mut inspection = Inspection {
        context,
        bucket,
        file,
        hashes,
        stats: FileStats::load(context, vec![meta.schema_id]).await?,
        projection: &projection,
        first_key: None,
        last_key: None,
        retractions: 0,
        nulls: vec![0; projection.columns.len()],
    };
    while let Some(batch) = reader.next().await? {
        inspection.add(&batch).map_err(|error| read.blame(error))?;
    }
    inspection.finish().map_err(|error| read.blame(error))
}

impl Inspection<'_> {
    fn add(&mut self, batch: &Batch) -> Result<()> {
        self.check_placement(batch)?;
        if self.is_sorted() {
            self.check_order(&batch.columns[..self.projection.keys], batch.rows)?;
        }
        self.retractions += (batch.rows - self.projection.additions(batch).count_set_bits()) as u64;
        for (index, (column, array)) in
            self.projection.columns.iter().zip(&batch.columns).enumerate()
        {
            self.nulls[index] += array.null_count() as u64;
            match column {
                Column::Table(column) => self.check_bounds(*column, array)?,
                Column::Sequence => {
                    let recorded = self.file.meta.min_sequence..=self.file.meta.max_sequence;
                    let numbers = array.as_primitive::<Int64Type>().values();
                    ensure(numbers.iter().all(|number| recorded.contains(number)), || {
                        "a sequence number is outside the recorded range".into()
                    })?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Postponed rows are stored as they came.
    fn is_sorted(&self) -> bool {
        self.context.layout.has_key() && self.bucket.id.bucket >= 0
    }

    fn check_order(&mut self, keys: &[ArrayRef], rows: usize) -> Result<()> {
        let first = Some(Datum::row(keys, 0));
        ensure(self.last_key < first && kernels::ascend(keys)?, || {
            "its keys do not ascend".into()
        })?;
        self.first_key = self.first_key.take().or(first);
        self.last_key = Some(Datum::row(keys, rows - 1));
        Ok(())
    }

    fn check_placement(&self, batch: &Batch) -> Result<()> {
        let (layout, id) = (&self.context.layout, &self.bucket.id);
        for (column, value) in
            layout.partition.iter().zip(self.context.partition_values(&id.partition)?)
        {
            let Ok(array) = self.projection.get(batch, Column::Table(*column)) else { continue };
            ensure((0..batch.rows).all(|row| Datum::at(array, row) == value), || {
                "it has a row of another partition".into()
            })?;
        }
        let count = self.bucket.total_buckets;
        let Ok(keys) = self.projection.select(batch, &layout.bucket_keys) else { return Ok(()) };
        if id.bucket < 0
            || keys.is_empty()
            || !self.stats.has_same_types(&self.file.meta, &layout.bucket_keys)
        {
            return Ok(());
        }
        let is_placed = match self.hashes {
            _ if count > 0 => {
                layout.buckets(&keys, batch.rows, count)?.iter().all(|b| *b == id.bucket)
            }
            Some(known) => {
                hash_rows(&keys, batch.rows)?.iter().all(|h| known.binary_search(h).is_ok())
            }
            None => true,
        };
        ensure(is_placed, || format!("it has a key that does not belong in bucket {}", id.bucket))
    }

    /// A filter for the least or the greatest value must not skip the file.
    fn check_bounds(&self, column: usize, array: &ArrayRef) -> Result<()> {
        let ColumnStats { min, max, .. } = statistics(array)?;
        let is_found = |value: Datum| {
            let value = if value == Datum::float(-0.0) { Datum::float(0.0) } else { value };
            value.is_null()
                || Test::Compare(Comparison::Eq, value)
                    .may_match(self.stats.column(&self.file.meta, column), true)
        };
        ensure(is_found(min) && is_found(max), || {
            format!(
                "`{}` has a value outside its statistics",
                self.context.schema.fields[column].name
            )
        })
    }

    fn finish(self) -> Result<()> {
        let TreeFile { meta, min_key, max_key, .. } = self.file;
        // Such a table's reader passes over stored retractions.
        if self.context.options.ignore_delete() && meta.may_hold_retractions() {
            return Ok(());
        }
        let ends = self.first_key.as_ref().zip(self.last_key.as_ref());
        ensure(ends.is_none_or(|ends| ends == (min_key, max_key)), || {
            "its first and last keys are not the recorded ones".into()
        })?;
        let (recorded, found) = (meta.delete_rows.unwrap_or(self.retractions), self.retractions);
        ensure(recorded == found, || format!("it has {found} retractions, not {recorded}"))?;
        for (column, found) in self.projection.columns.iter().zip(self.nulls) {
            let Column::Table(column) = column else { continue };
            let recorded = self.stats.column(meta, *column).nulls.unwrap_or(found);
            ensure(recorded == found, || {
                format!(
                    "`{}` has {found} nulls, not {recorded}",
                    self.context.schema.fields[*column].name
                )
            })?;
        }
        Ok(())
    }
}
