//! `ANALYZE TABLE`: counts the merged rows, and commits the figures as a snapshot of their own.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use arrow::array::Array;
use async_trait::async_trait;
use futures::TryStreamExt;
use hashbrown::HashSet;

use crate::commit::{Author, Change, Proposal, commit};
use crate::error::{ErrorKind, Result};
use crate::merge::Column;
use crate::metadata::Context;
use crate::metadata::Snapshot;
use crate::scan::Query;
use crate::spec::{BATCH_IDENTIFIER, ColumnStatistics, CommitKind, Statistics};
use crate::storage::Scratch;
use crate::types::{Datum, Field, TypeKind, java_text};

/// What the rows so far say of one column.
#[derive(Default)]
struct Tally {
    hasher: RandomState,
    hashes: HashSet<u64>,
    bounds: Option<(Datum, Datum)>,
    nulls: u64,
    total_length: u64,
    longest: u64,
}

/// Names the statistics file.
struct Analysis(String);

/// `columns` get statistics of their own. A table with no snapshot is left as it is.
pub(crate) async fn analyze(context: &Arc<Context>, columns: &[usize]) -> Result<()> {
    let output = columns.iter().copied().map(Column::Table).collect();
    let scan = Query { output, ..Query::default() }.plan(context).await?;
    let Some(snapshot_id) = scan.snapshot_id() else { return Ok(()) };
    let mut tallies: Vec<Tally> = columns.iter().map(|_| Tally::default()).collect();
    let mut rows = 0;
    for split in scan.splits() {
        let mut batches = scan.read(split);
        while let Some(batch) = batches.try_next().await? {
            rows += batch.num_rows() as u64;
            tallies.iter_mut().zip(batch.columns()).for_each(|(tally, array)| tally.add(array));
        }
    }
    let stored = scan.statistics();
    let size = u128::from(stored.bytes) * u128::from(rows) / u128::from(stored.rows.max(1));
    let of_column = |(tally, column): (Tally, &usize)| {
        let field = &context.schema.fields[*column];
        Ok((field.name.clone(), tally.finish(field, rows)?))
    };
    let statistics = Statistics {
        snapshot_id,
        schema_id: context.stored.id,
        merged_record_count: i64::try_from(rows).ok(),
        merged_record_size: i64::try_from(size).ok(),
        col_stats: tallies.into_iter().zip(columns).map(of_column).collect::<Result<_>>()?,
    };

    let scratch = Scratch::new(&context.storage);
    let (name, path) = scratch.new_file(Statistics::FOLDER, "stat-", "");
    context.storage.write_new(&path, statistics.to_json()?.into()).await?;
    let files = scratch.release();
    let outcome =
        commit(context, &Author::new(context, BATCH_IDENTIFIER), &mut Analysis(name)).await;
    if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown) {
        context.storage.discard(files).await;
    }
    outcome.map(drop)
}

#[async_trait]
impl Proposal for Analysis {
    async fn change(&mut self, _: &Snapshot) -> Result<Option<Change>> {
        let statistics = Some(self.0.clone());
        Ok(Some(Change { kind: CommitKind::Analyze, statistics, ..Change::default() }))
    }
}

impl Tally {
    fn add(&mut self, array: &dyn Array) {
        self.nulls += array.null_count() as u64;
        for value in (0..array.len()).map(|row| Datum::at(array, row)) {
            self.hashes.insert(match &value {
                Datum::Null => continue,
                Datum::Int(number) => self.hasher.hash_one(number),
                Datum::Float(number) => self.hasher.hash_one((number.0 + 0.0).to_bits()),
                Datum::Bytes(bytes) => self.hasher.hash_one(bytes),
            });
            if let Datum::Bytes(bytes) = &value {
                self.total_length += bytes.len() as u64;
                self.longest = self.longest.max(bytes.len() as u64);
            } else {
                let (min, max) = self.bounds.take().unwrap_or((value.clone(), value.clone()));
                self.bounds = Some((min.min(value.clone()), max.max(value)));
            }
        }
    }

    fn finish(self, field: &Field, rows: u64) -> Result<ColumnStatistics> {
        let kind = field.kind();
        // Java parses a bound by its type: a timestamp as SQL spells it, all else as it is stored.
        let text = |bound| java_text(bound, kind, kind.timestamp_precision().is_none());
        let (min, max) = match &self.bounds {
            Some((min, max)) => (text(min)?, text(max)?),
            None => (None, None),
        };
        let (average, longest) = match kind {
            _ if kind.is_text() || kind.is_binary() => {
                (Some(self.total_length.div_ceil((rows - self.nulls).max(1))), Some(self.longest))
            }
            TypeKind::Boolean => (Some(1), Some(1)),
            _ => [kind.to_arrow().primitive_width().map(|width| width as u64); 2].into(),
        };
        Ok(ColumnStatistics {
            col_id: field.id,
            distinct_count: (!kind.is_nested()).then_some(self.hashes.len() as u64),
            null_count: Some(self.nulls),
            avg_len: average,
            max_len: longest,
            min,
            max,
        })
    }
}
