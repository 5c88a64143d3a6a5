//! Plans a read of one snapshot into splits, and hands out their batches.

mod plan;
mod splits;
mod version;

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
pub(crate) use plan::{plan, plan_sections};
pub(crate) use version::{chosen_snapshot, travels_in_time};

use crate::error::Result;
use crate::predicate::Predicate;
use crate::read::{ScanMetrics, Section, SectionReader};
use crate::runtime::{block_on, cores, in_parallel};

/// What to read. Start from `ScanRequest::default()`, which reads everything.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ScanRequest {
    /// The columns to return, in this order. With none, batches carry only a row count.
    pub columns: Option<Vec<String>>,
    /// Applied exactly. It may test columns that are not returned.
    pub filter: Option<Predicate>,
    /// Each split stops after this many rows, and splits that cannot be needed are left out.
    pub limit: Option<usize>,
    /// How many splits to aim for; by default the number of cores.
    pub target_splits: Option<usize>,
}

/// A planned read of one snapshot. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Scan {
    reader: Arc<SectionReader>,
    schema: SchemaRef,
    snapshot_id: Option<i64>,
    splits: Arc<[Split]>,
    limit: Option<usize>,
    statistics: ScanStatistics,
}

/// A part of a [`Scan`] that can be read on its own. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Split {
    sections: Arc<[Section]>,
    rows: u64,
}

/// What metadata says of a scan's size.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScanStatistics {
    /// The rows that reading every split gives if `exact`, and otherwise an upper bound.
    pub rows: u64,
    /// False where a filter, a merge or a deletion may drop rows.
    pub exact: bool,
    /// The size of the data files.
    pub bytes: u64,
}

impl Split {
    /// About how many stored rows it covers, for balancing work and showing progress.
    pub fn rows(&self) -> u64 {
        self.rows
    }
}

impl Scan {
    /// The columns of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The snapshot read; `None` if nothing has been committed.
    pub fn snapshot_id(&self) -> Option<i64> {
        self.snapshot_id
    }

    /// Read in this order, an append table's bucket gives its rows in the order written.
    pub fn splits(&self) -> &[Split] {
        &self.splits
    }

    /// Known without reading any data.
    pub fn statistics(&self) -> ScanStatistics {
        self.statistics.clone()
    }

    /// The counters so far.
    pub fn metrics(&self) -> ScanMetrics {
        self.reader.metrics.lock().clone()
    }

    /// Reads one of this scan's splits. Decoding and merging run on the thread that polls.
    pub fn read(&self, split: &Split) -> BoxStream<'static, Result<RecordBatch>> {
        let batches = self.reader.read(split.sections.to_vec());
        let state = (batches, self.limit.unwrap_or(usize::MAX), self.schema());
        let limited =
            futures::stream::try_unfold(state, |(mut batches, left, schema)| async move {
                let next = if left == 0 { None } else { batches.try_next().await? };
                let Some(batch) = next else { return Ok(None) };
                let batch = batch.slice(0, batch.rows.min(left));
                let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
                let output =
                    RecordBatch::try_new_with_options(schema.clone(), batch.columns, &options)?;
                Ok(Some((output, (batches, left - batch.rows, schema))))
            });
        let context = self.reader.context.clone();
        limited.map_err(move |error| context.blame(error)).boxed()
    }

    /// As [`Scan::read`], for callers with no executor.
    pub fn read_blocking(
        &self,
        split: &Split,
    ) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        let mut batches = self.read(split).fuse();
        Box::new(std::iter::from_fn(move || block_on(batches.next())))
    }

    /// Reads all splits on all cores, and gives their batches in order, up to the limit.
    pub async fn collect(&self) -> Result<Vec<RecordBatch>> {
        let read = |split| self.read(split).try_collect::<Vec<_>>();
        let wave = if self.limit.is_some() { cores() } else { usize::MAX };
        let (mut all, mut left) = (Vec::new(), self.limit.unwrap_or(usize::MAX));
        for splits in self.splits.chunks(wave) {
            let batches = match splits {
                _ if left == 0 => break,
                [only] => vec![read(only).await?],
                _ => in_parallel(splits.iter().map(read).collect(), cores() * 2).await?,
            };
            for batch in batches.into_iter().flatten() {
                let rows = batch.num_rows().min(left);
                all.extend((rows > 0).then(|| batch.slice(0, rows)));
                left -= rows;
            }
        }
        Ok(all)
    }
}
