//! A table function in the three lifetimes that DuckDB gives it: a call in a query, one run of that
//! call, and one thread of that run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use paimon_core::{Predicate, Result, Scan, ScanRequest, Split, Table, block_on};
use parking_lot::Mutex;

use crate::expression::Expression;
use crate::filter::implied;
use crate::infinity::refuse_infinity;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// One call of a function in a query. A prepared statement runs it many times.
pub(crate) enum Call {
    Read {
        table: Table,
        filters: Mutex<Vec<Predicate>>,
    },
    /// Does something each time that it runs, and reports in one batch.
    Act {
        schema: SchemaRef,
        action: Box<dyn Fn() -> Result<RecordBatch> + Send + Sync>,
    },
}

impl Call {
    pub(crate) fn reading(table: Table) -> Self {
        Self::Read { table, filters: Mutex::default() }
    }

    pub(crate) fn acting(
        schema: SchemaRef,
        action: impl Fn() -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Self {
        Self::Act { schema, action: Box::new(action) }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        match self {
            Self::Read { table, .. } => table.schema().to_arrow(),
            Self::Act { schema, .. } => schema.clone(),
        }
    }

    pub(crate) fn estimated_rows(&self) -> Result<u64> {
        let Self::Read { table, .. } = self else { return Ok(1) };
        let mut request = ScanRequest::default();
        // Cutting files into more splits would read their footers.
        request.target_splits = Some(1);
        Ok(block_on(table.scan(request))?.statistics().rows)
    }

    /// Notes a filter that DuckDB will apply to the rows. It may offer one more than once.
    pub(crate) fn prune_by(&self, filter: &Expression) {
        let Self::Read { table, filters } = self else { return };
        let mut filters = filters.lock();
        let predicate = implied(filter, true, &table.schema().fields);
        let predicate = predicate.filter(|predicate| !filters.contains(predicate));
        filters.extend(predicate);
    }

    /// Plans a read of the latest snapshot, or acts. `columns` are positions in the schema.
    pub(crate) fn start(&self, columns: &[usize]) -> Result<Run> {
        let (table, filters) = match self {
            Self::Read { table, filters } => (table, filters.lock().clone()),
            Self::Act { action, .. } => {
                return Ok(Run::new(Rows::Ready(action()?.project(columns)?)));
            }
        };
        let fields = &table.schema().fields;
        let mut request = ScanRequest::default();
        request.columns = Some(columns.iter().map(|&index| fields[index].name.clone()).collect());
        request.filter = (!filters.is_empty()).then_some(Predicate::And(filters));
        let filter = request.filter.as_ref().map_or("none".into(), ToString::to_string);
        let label = format!("table={} filter={filter}", table.name());
        Ok(Run::new(Rows::Planned { scan: block_on(table.scan(request))?, label }))
    }
}

/// One run of a [`Call`]. Its threads claim the splits in order.
pub(crate) struct Run {
    rows: Rows,
    total_rows: u64,
    next_split: AtomicUsize,
    finished_splits: AtomicUsize,
    finished_rows: AtomicU64,
}

enum Rows {
    Planned { scan: Scan, label: String },
    Ready(RecordBatch),
}

impl Run {
    fn new(rows: Rows) -> Self {
        let total_rows = match &rows {
            Rows::Planned { scan, .. } => scan.splits().iter().map(Split::rows).sum(),
            Rows::Ready(batch) => batch.num_rows() as u64,
        };
        let (next_split, finished_splits, finished_rows) = Default::default();
        Self { rows, total_rows, next_split, finished_splits, finished_rows }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        match &self.rows {
            Rows::Planned { scan, .. } => scan.schema(),
            Rows::Ready(batch) => batch.schema(),
        }
    }

    pub(crate) fn split_count(&self) -> usize {
        match &self.rows {
            Rows::Planned { scan, .. } => scan.splits().len(),
            Rows::Ready(batch) => batch.num_rows().min(1),
        }
    }

    /// A split's batches, and how many stored rows they come from.
    fn open(&self, split: usize) -> (Batches, u64) {
        match &self.rows {
            Rows::Planned { scan, .. } => {
                let split = &scan.splits()[split];
                (scan.read_blocking(split), split.rows())
            }
            Rows::Ready(batch) => (Box::new([Ok(batch.clone())].into_iter()), self.total_rows),
        }
    }

    /// From 0 to 1.
    pub(crate) fn progress(&self) -> f64 {
        match self.total_rows {
            0 => 1.0,
            total => self.finished_rows.load(Ordering::Relaxed) as f64 / total as f64,
        }
    }

    /// What a scan read and skipped, as a line for DuckDB's log.
    pub(crate) fn summary(&self) -> Option<String> {
        let Rows::Planned { scan, label } = &self.rows else { return None };
        let metrics = scan.metrics();
        let columns: Vec<_> = self.schema().fields().iter().map(|f| f.name().clone()).collect();
        Some(format!(
            "{label} columns={} splits={} files_read={} files_skipped={} rows_read={} \
             rows_skipped={} bytes_read={}",
            columns.join(","),
            self.split_count(),
            metrics.files_read,
            metrics.files_skipped,
            metrics.rows_read,
            metrics.rows_skipped,
            metrics.bytes_read,
        ))
    }
}

/// One thread's share of a [`Run`].
pub(crate) struct Reader {
    run: Arc<Run>,
    split: usize,
    batches: Option<Batches>,
    /// The split's stored rows that do not count as progress yet.
    uncounted: u64,
}

impl Reader {
    pub(crate) fn new(run: Arc<Run>) -> Self {
        Self { run, split: 0, batches: None, uncounted: 0 }
    }

    /// The position of the split being read, by which DuckDB puts the threads' rows back in order.
    pub(crate) fn split(&self) -> usize {
        self.split
    }

    /// The next batch. The thread that finishes the run's last split calls `on_finish`.
    pub(crate) fn next(&mut self, on_finish: impl Fn(&Run)) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batches) = &mut self.batches {
                if let Some(batch) = batches.next().transpose()? {
                    refuse_infinity(&batch, "a date or timestamp beyond those that DuckDB holds")?;
                    self.count(batch.num_rows() as u64);
                    return Ok(Some(batch));
                }
                self.batches = None;
                self.count(u64::MAX);
                let finished = self.run.finished_splits.fetch_add(1, Ordering::AcqRel) + 1;
                if finished == self.run.split_count() {
                    on_finish(&self.run);
                }
            }
            let claimed = self.run.next_split.fetch_add(1, Ordering::Relaxed);
            if claimed >= self.run.split_count() {
                return Ok(None);
            }
            let (batches, rows) = self.run.open(claimed);
            (self.split, self.batches, self.uncounted) = (claimed, Some(batches), rows);
        }
    }

    fn count(&mut self, rows: u64) {
        let rows = rows.min(self.uncounted);
        self.uncounted -= rows;
        self.run.finished_rows.fetch_add(rows, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int32Array};
    use paimon_core::{TableAddress, WriteRequest};

    use super::*;

    #[test]
    fn progress_rises_within_a_split_and_ends_at_one() {
        let folder = tempfile::tempdir().unwrap();
        let address = TableAddress::Path(folder.path().display().to_string(), [].into());
        let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(0..100_000));
        let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
        let table = block_on(async {
            let mut write = address.begin_write(&batch.schema(), WriteRequest::default()).await?;
            write.write(batch).await?;
            write.commit().await?;
            address.open().await
        });
        let run = Arc::new(Call::reading(table.unwrap()).start(&[0]).unwrap());
        let (mut reader, mut seen) = (Reader::new(run.clone()), vec![run.progress()]);
        while reader.next(|_| {}).unwrap().is_some() {
            seen.push(run.progress());
        }
        assert!(seen.is_sorted(), "{seen:?}");
        seen.dedup();
        assert!(seen[0] == 0.0 && seen.len() > 2 * run.split_count(), "{seen:?}");
        assert_eq!(run.progress(), 1.0);
    }
}
