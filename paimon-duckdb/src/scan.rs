//! One run of a scan, and one thread of that run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use paimon_core::{Result, Scan, Split};

use crate::bridge::{Answer, guarded};
use crate::infinity::refuse_infinity;
use crate::vectors::{Batch, Dictionaries};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(crate) struct Run(Arc<Shared>);

/// The threads claim the splits in order.
struct Shared {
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
    pub(crate) fn of_scan(scan: Scan, label: String) -> Box<Self> {
        Self::new(scan.splits().iter().map(Split::rows).sum(), Rows::Planned { scan, label })
    }

    pub(crate) fn of_batch(batch: RecordBatch) -> Box<Self> {
        Self::new(batch.num_rows() as u64, Rows::Ready(batch))
    }

    fn new(total_rows: u64, rows: Rows) -> Box<Self> {
        let (next_split, finished_splits, finished_rows) = Default::default();
        Box::new(Self(Arc::new(Shared {
            rows,
            total_rows,
            next_split,
            finished_splits,
            finished_rows,
        })))
    }

    pub(crate) fn split_count(&self) -> usize {
        self.0.split_count()
    }

    /// From 0 to 1.
    pub(crate) fn progress(&self) -> f64 {
        match self.0.total_rows {
            0 => 1.0,
            total => self.0.finished_rows.load(Ordering::Relaxed) as f64 / total as f64,
        }
    }

    pub(crate) fn reader(&self) -> Box<Reader> {
        let (split, batches, uncounted, dictionaries, summary) = Default::default();
        Box::new(Reader { run: self.0.clone(), split, batches, uncounted, dictionaries, summary })
    }
}

impl Shared {
    fn split_count(&self) -> usize {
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

    fn summary(&self) -> String {
        let Rows::Planned { scan, label } = &self.rows else { return String::new() };
        let metrics = scan.metrics();
        let columns: Vec<_> = scan.schema().fields().iter().map(|f| f.name().clone()).collect();
        format!(
            "{label} columns={} splits={} files_read={} files_skipped={} rows_read={} \
             rows_skipped={} bytes_read={}",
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

pub(crate) struct Reader {
    run: Arc<Shared>,
    split: usize,
    batches: Option<Batches>,
    /// The split's stored rows that do not count as progress yet.
    uncounted: u64,
    dictionaries: Dictionaries,
    summary: String,
}

impl Reader {
    /// The position of the split being read, by which DuckDB puts the threads' rows back in order.
    pub(crate) fn split(&self) -> usize {
        self.split
    }

    /// What the scan read and skipped, as a line for DuckDB's log, once this has finished its last split.
    pub(crate) fn take_summary(&mut self) -> String {
        std::mem::take(&mut self.summary)
    }

    /// One without rows is the end.
    pub(crate) fn next_batch(&mut self) -> Answer<Box<Batch>> {
        guarded(|| {
            let Some(batch) = self.next()? else { return Ok(Box::default()) };
            refuse_infinity(&batch, "a date or timestamp beyond those that DuckDB holds")?;
            Batch::of(batch, &mut self.dictionaries).map(Box::new)
        })
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batches) = &mut self.batches {
                if let Some(batch) = batches.next().transpose()? {
                    self.count(batch.num_rows() as u64);
                    return Ok(Some(batch));
                }
                self.batches = None;
                self.count(u64::MAX);
                let finished = self.run.finished_splits.fetch_add(1, Ordering::AcqRel) + 1;
                if finished == self.run.split_count() {
                    self.summary = self.run.summary();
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
    use paimon_core::{ScanRequest, TableAddress, WriteRequest, block_on};

    use super::*;

    #[test]
    fn progress_rises_within_a_split_and_ends_at_one() {
        let folder = tempfile::tempdir().unwrap();
        let address = TableAddress::Path(folder.path().display().to_string(), [].into());
        let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(0..100_000));
        let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
        let scan = block_on(async {
            let mut write = address.begin_write(&batch.schema(), WriteRequest::default()).await?;
            write.write(batch).await?;
            write.commit().await?;
            address.open().await?.scan(ScanRequest::default()).await
        });
        let run = Run::of_scan(scan.unwrap(), String::new());
        let (mut reader, mut seen) = (run.reader(), vec![run.progress()]);
        while reader.next().unwrap().is_some() {
            seen.push(run.progress());
        }
        assert!(seen.is_sorted(), "{seen:?}");
        seen.dedup();
        assert!(seen[0] == 0.0 && seen.len() > 2 * run.split_count(), "{seen:?}");
        assert_eq!(run.progress(), 1.0);
    }
}
