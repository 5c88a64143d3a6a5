//! `paimon_scan`, in the three lifetimes that DuckDB gives a table function: a call in a query, one
//! run of that call, and one thread of that run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use paimon_core::{
    Error, ErrorKind, Identifier, Predicate, Result, Scan, ScanRequest, Table, block_on,
    open_catalog,
};

use crate::expression::Expression;
use crate::filter::implied;

pub(crate) struct Arguments {
    /// The table's folder, or with `catalog` its name.
    pub(crate) table: String,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) storage: BTreeMap<String, String>,
    pub(crate) catalog: BTreeMap<String, String>,
}

/// One call of the function in a query. A prepared statement runs it many times.
pub(crate) struct Call {
    table: Table,
    filters: Mutex<Vec<Predicate>>,
}

impl Call {
    pub(crate) fn bind(arguments: Arguments) -> Result<Self> {
        Ok(Self { table: block_on(open(arguments))?, filters: Mutex::default() })
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.table.schema().to_arrow()
    }

    pub(crate) fn estimated_rows(&self) -> Result<u64> {
        let mut request = ScanRequest::default();
        // Cutting files into more splits would read their footers.
        request.target_splits = Some(1);
        Ok(block_on(self.table.scan(request))?.statistics().rows)
    }

    /// Notes a filter that DuckDB will apply to the rows. It may offer one more than once.
    pub(crate) fn prune_by(&self, filter: &Expression) {
        let mut filters = self.filters.lock().unwrap_or_else(PoisonError::into_inner);
        let predicate = implied(filter, true, &self.table.schema().fields);
        let predicate = predicate.filter(|predicate| !filters.contains(predicate));
        filters.extend(predicate);
    }

    /// Plans a read of the latest snapshot. `columns` are positions in the table.
    pub(crate) fn start(&self, columns: &[usize]) -> Result<Run> {
        let fields = &self.table.schema().fields;
        let filters = self.filters.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut request = ScanRequest::default();
        request.columns = Some(columns.iter().map(|&index| fields[index].name.clone()).collect());
        request.filter = (!filters.is_empty()).then_some(Predicate::And(filters));
        let filter = request.filter.as_ref().map_or("none".into(), ToString::to_string);
        let scan = block_on(self.table.scan(request))?;
        Ok(Run {
            label: format!("table={} filter={filter}", self.table.name()),
            total_rows: scan.splits().iter().map(|split| split.rows()).sum(),
            scan,
            next_split: AtomicUsize::new(0),
            finished_splits: AtomicUsize::new(0),
            finished_rows: AtomicU64::new(0),
        })
    }
}

async fn open(arguments: Arguments) -> Result<Table> {
    let Arguments { table, options, storage, mut catalog } = arguments;
    let table = if catalog.is_empty() {
        Table::open(&table, storage).await?
    } else {
        let Some((database, name)) = table.split_once('.') else {
            let message =
                format!("with `catalog`, name the table as 'database.table', not '{table}'");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        };
        catalog.extend(storage);
        open_catalog(catalog).await?.table(&Identifier::new(database, name)).await?
    };
    if options.is_empty() { Ok(table) } else { table.with_options(options).await }
}

/// One run of a [`Call`]. Its threads claim the splits in order.
pub(crate) struct Run {
    scan: Scan,
    label: String,
    total_rows: u64,
    next_split: AtomicUsize,
    finished_splits: AtomicUsize,
    finished_rows: AtomicU64,
}

impl Run {
    pub(crate) fn schema(&self) -> SchemaRef {
        self.scan.schema()
    }

    pub(crate) fn split_count(&self) -> usize {
        self.scan.splits().len()
    }

    /// From 0 to 1.
    pub(crate) fn progress(&self) -> f64 {
        self.finished_rows.load(Ordering::Relaxed) as f64 / self.total_rows.max(1) as f64
    }

    /// What was read and skipped, as a line for DuckDB's log.
    pub(crate) fn summary(&self) -> String {
        let metrics = self.scan.metrics();
        let columns: Vec<_> = self.schema().fields().iter().map(|f| f.name().clone()).collect();
        format!(
            "{} columns={} splits={} files_read={} files_skipped={} rows_read={} rows_skipped={} \
             bytes_read={}",
            self.label,
            columns.join(","),
            self.split_count(),
            metrics.files_read,
            metrics.files_skipped,
            metrics.rows_read,
            metrics.rows_skipped,
            metrics.bytes_read,
        )
    }
}

/// One thread's share of a [`Run`].
pub(crate) struct Reader {
    run: Arc<Run>,
    split: usize,
    batches: Option<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>>,
}

impl Reader {
    pub(crate) fn new(run: Arc<Run>) -> Self {
        Self { run, split: 0, batches: None }
    }

    /// The position of the split being read, by which DuckDB puts the threads' rows back in order.
    pub(crate) fn split(&self) -> usize {
        self.split
    }

    /// The next batch. The thread that finishes the run's last split calls `on_finish`.
    pub(crate) fn next(&mut self, on_finish: impl Fn(&Run)) -> Result<Option<RecordBatch>> {
        let run = &*self.run;
        let splits = run.scan.splits();
        loop {
            if let Some(batches) = &mut self.batches {
                if let Some(batch) = batches.next() {
                    return batch.map(Some);
                }
                self.batches = None;
                run.finished_rows.fetch_add(splits[self.split].rows(), Ordering::Relaxed);
                if run.finished_splits.fetch_add(1, Ordering::AcqRel) + 1 == splits.len() {
                    on_finish(run);
                }
            }
            let claimed = run.next_split.fetch_add(1, Ordering::Relaxed);
            let Some(split) = splits.get(claimed) else { return Ok(None) };
            self.split = claimed;
            self.batches = Some(run.scan.read_blocking(split));
        }
    }
}
