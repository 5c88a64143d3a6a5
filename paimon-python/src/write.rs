//! A write from its first rows to its commit.

use futures::lock::Mutex;
use paimon_core::{Error, WriteRequest};
use pyo3::prelude::*;

use crate::Options;
use crate::batches::Batches;
use crate::catalog::Address;
use crate::error::{exception, invalid};
use crate::runtime::wait;

/// A frame may be one huge batch. Slices keep the write within its buffer, and interruptible.
const SLICE_ROWS: usize = 128 << 10;

/// `None` once it has ended. Polars may feed it from another thread than the one that ends it.
#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Write(Mutex<Option<paimon_core::Write>>);

#[pymethods]
impl Write {
    #[new]
    #[allow(clippy::too_many_arguments)]
    fn new(
        address: &Address,
        header: &Bound<'_, PyAny>,
        mode: &str,
        primary_key: Vec<String>,
        partition_by: Vec<String>,
        options: Options,
        write_options: Options,
        allow_missing_columns: bool,
    ) -> PyResult<Self> {
        let columns = Batches::import(header)?.schema;
        let mut request = WriteRequest::default();
        request.mode = mode.parse().map_err(exception)?;
        (request.primary_key, request.partition_by) = (primary_key, partition_by);
        (request.options, request.write_options) = (options, write_options);
        request.allow_missing_columns = allow_missing_columns;
        let write = wait(header.py(), address.0.begin_write(&columns, request))?;
        Ok(Self(Mutex::new(Some(write))))
    }

    fn write(&self, rows: &Bound<'_, PyAny>) -> PyResult<()> {
        let batches = Batches::import(rows)?.batches;
        wait(rows.py(), async {
            let mut open = self.0.lock().await;
            let write = open.as_mut().ok_or_else(ended)?;
            for batch in batches {
                for start in (0..batch.num_rows()).step_by(SLICE_ROWS) {
                    let rows = SLICE_ROWS.min(batch.num_rows() - start);
                    write.write(batch.slice(start, rows)).await?;
                    tokio::task::yield_now().await;
                }
            }
            Ok(())
        })
    }

    /// The snapshot, and the number of rows.
    fn commit(&self, py: Python<'_>) -> PyResult<(Option<i64>, u64)> {
        wait(py, async {
            let write = self.0.lock().await.take().ok_or_else(ended)?;
            write.commit().await.map(|summary| (summary.snapshot_id, summary.rows))
        })
    }

    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        wait(py, async {
            let Some(write) = self.0.lock().await.take() else { return Ok(()) };
            write.abort().await
        })
    }
}

fn ended() -> Error {
    invalid("the write has ended")
}
