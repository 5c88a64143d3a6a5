//! Plans a read of one snapshot into splits, and hands out their batches.

mod between;
mod bounds;
mod buckets;
pub(crate) mod changes;
mod diff;
mod edited;
mod fallback;
mod overwrite;
mod plan;
mod query;
mod read_ahead;
mod sections;
mod splits;
pub(crate) mod stream;
mod top;
mod version;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{FieldRef, Schema as ArrowSchema, SchemaRef};
pub(crate) use between::plan_between;
pub use bounds::ColumnBounds;
pub(crate) use changes::is_incremental;
pub use edited::EditedRows;
pub(crate) use fallback::fallback_branch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
pub(crate) use query::Query;
pub use top::Top;
pub(crate) use version::{chosen_snapshot, snapshot_at, travels_in_time};

use crate::error::Result;
use crate::metadata::Context;
use crate::predicate::{Filter, Predicate};
use crate::read::{ScanMetrics, Section, SectionReader, SharedMetrics};
use crate::runtime::{block_on, cores, in_parallel};
use crate::types::Schema;
use crate::types::columns::{Batch, is_light};

pub(crate) type Batches = BoxStream<'static, Result<Batch>>;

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
    /// Rows that cannot be among these may be left out.
    pub top: Option<Top>,
    /// Values of the column that [`Table::leading_key`](crate::Table::leading_key) names, as a join
    /// has them. Rows with other values there may be left out.
    pub leading_keys: Option<ArrayRef>,
    /// Lets any batch have a column as its file has it, in the place of the scan's type: text as a
    /// dictionary of `Utf8` with `Int32` keys, and a decimal as `Decimal32` or `Decimal64`.
    pub light_arrays: bool,
}

/// A planned read of one snapshot. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Scan {
    table: Arc<str>,
    metrics: SharedMetrics,
    schema: SchemaRef,
    snapshot_id: Option<i64>,
    splits: Arc<[Split]>,
    pub(crate) limit: Option<usize>,
    statistics: ScanStatistics,
}

/// A part of a [`Scan`] that can be read on its own. Cloning is cheap.
#[derive(Clone)]
pub struct Split {
    open: Arc<dyn Fn() -> Batches + Send + Sync>,
    rows: u64,
    /// Set where reading these is all that `open` does, so that another process could.
    pub(crate) sections: Option<(Arc<SectionReader>, Arc<[Section]>)>,
}

/// What metadata says of a scan's size.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ScanStatistics {
    /// The rows that reading every split gives if `exact`, and otherwise an upper bound.
    pub rows: u64,
    /// False where a filter, a merge or a deletion may drop rows.
    pub exact: bool,
    /// The size of the data files.
    pub bytes: u64,
    /// By column name, where they are known exactly: for partition columns, when `exact` holds.
    pub bounds: BTreeMap<String, ColumnBounds>,
    /// By column name, a guess at the number of distinct values, for ordering joins.
    pub distinct: BTreeMap<String, u64>,
}

impl ScanRequest {
    /// The positions of its columns, and its filter.
    pub(crate) fn bind(&self, schema: &Schema) -> Result<(Vec<usize>, Filter)> {
        let columns = match &self.columns {
            Some(names) => schema.indices_of(names)?,
            None => (0..schema.fields.len()).collect(),
        };
        let filter = self.filter.as_ref().map(|filter| Filter::bind(filter, schema)).transpose()?;
        Ok((columns, filter.unwrap_or_default()))
    }
}

impl std::fmt::Debug for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Split").field("rows", &self.rows).finish_non_exhaustive()
    }
}

impl Split {
    pub(crate) fn new(rows: u64, open: impl Fn() -> Batches + Send + Sync + 'static) -> Self {
        Self { open: Arc::new(open), rows, sections: None }
    }

    pub(crate) fn of_sections(
        reader: &Arc<SectionReader>,
        sections: Vec<Section>,
        rows: u64,
    ) -> Self {
        let (reader, sections) = (reader.clone(), Arc::<[_]>::from(sections));
        let shared = Some((reader.clone(), sections.clone()));
        Self { sections: shared, ..Self::new(rows, move || reader.read(sections.to_vec())) }
    }

    /// About how many stored rows it covers, for balancing work and showing progress.
    pub fn rows(&self) -> u64 {
        self.rows
    }
}

impl Scan {
    pub(crate) fn new(
        context: &Context,
        snapshot_id: Option<i64>,
        splits: Vec<Split>,
        statistics: ScanStatistics,
        query: &Query,
    ) -> Self {
        Self {
            table: context.name.as_str().into(),
            metrics: query.metrics.clone(),
            schema: query.schema(context),
            snapshot_id,
            splits: splits.into(),
            limit: query.limit,
            statistics,
        }
    }

    /// Passes the batches of each split through `step`.
    pub(crate) fn through(
        self,
        step: impl Fn(Batches) -> Batches + Clone + Send + Sync + 'static,
    ) -> Self {
        let wrap = |split: &Split| {
            let (open, step) = (split.open.clone(), step.clone());
            Split::new(split.rows, move || step(open()))
        };
        let statistics = ScanStatistics { bounds: BTreeMap::new(), ..self.statistics };
        Self { splits: self.splits.iter().map(wrap).collect(), statistics, ..self }
    }

    pub(crate) fn with_schema(self, schema: SchemaRef) -> Self {
        Self { schema, ..self }
    }

    /// After a step that drops rows, and that the limit therefore has to follow.
    pub(crate) fn thinned(self, limit: Option<usize>) -> Self {
        let statistics =
            ScanStatistics { exact: false, bounds: BTreeMap::new(), ..self.statistics };
        Self { limit, statistics, ..self }
    }

    fn followed_by(self, other: Self) -> Self {
        let (own, more) = (&self.statistics, &other.statistics);
        let rows = own.rows + more.rows;
        let exact = own.exact && more.exact && self.limit.is_none_or(|limit| rows <= limit as u64);
        let statistics =
            ScanStatistics { rows, exact, bytes: own.bytes + more.bytes, ..Default::default() };
        Self { splits: [&*self.splits, &*other.splits].concat().into(), statistics, ..self }
    }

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
        self.metrics.lock().clone()
    }

    /// Reads one of this scan's splits. Decoding and merging run on the thread that polls.
    pub fn read(&self, split: &Split) -> BoxStream<'static, Result<RecordBatch>> {
        let batches = (split.open)().try_filter(|batch| std::future::ready(batch.rows > 0));
        let state = (batches, self.limit.unwrap_or(usize::MAX), self.schema());
        let limited =
            futures::stream::try_unfold(state, |(mut batches, left, schema)| async move {
                let next = if left == 0 { None } else { batches.try_next().await? };
                let Some(batch) = next else { return Ok(None) };
                let batch = batch.slice(0, batch.rows.min(left));
                let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
                let own = with_types_of(&schema, &batch.columns);
                let output = RecordBatch::try_new_with_options(own, batch.columns, &options)?;
                Ok(Some((output, (batches, left - batch.rows, schema))))
            });
        let table = self.table.clone();
        limited
            .map_err(move |error: crate::error::Error| error.within(format_args!("table {table}")))
            .boxed()
    }

    /// As [`Scan::read`], for callers with no executor.
    pub fn read_blocking(
        &self,
        split: &Split,
    ) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
        let mut batches = self.read(split).fuse();
        Box::new(std::iter::from_fn(move || block_on(batches.next())))
    }

    /// The number of its rows. It reads nothing where the statistics are exact.
    pub async fn count(&self) -> Result<u64> {
        if self.statistics.exact {
            return Ok(self.statistics.rows);
        }
        let add = |rows, batch: RecordBatch| std::future::ready(Ok(rows + batch.num_rows() as u64));
        self.stream().try_fold(0, add).await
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

/// The schema with the types of any light arrays.
fn with_types_of(schema: &SchemaRef, columns: &[ArrayRef]) -> SchemaRef {
    if !columns.iter().any(is_light) {
        return schema.clone();
    }
    let typed = |(field, column): (&FieldRef, &ArrayRef)| match is_light(column) {
        true => Arc::new((**field).clone().with_data_type(column.data_type().clone())),
        false => field.clone(),
    };
    Arc::new(ArrowSchema::new(Vec::from_iter(schema.fields().iter().zip(columns).map(typed))))
}
