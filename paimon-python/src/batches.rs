//! Rows on their way to and from Python. They cross as Arrow streams, without a copy.

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use futures::StreamExt;
use futures::lock::Mutex;
use futures::stream::{BoxStream, ReadyChunks};
use paimon_core::Result;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{exception, invalid};
use crate::ffi;
use crate::runtime::wait;

/// Batches that are ready together cross together, which saves on calls into Python.
const BATCHES_PER_CALL: usize = 16;

/// Rows in memory.
#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Batches {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Vec<RecordBatch>,
}

impl Batches {
    pub(crate) fn empty(schema: SchemaRef) -> Self {
        Self { schema, batches: Vec::new() }
    }

    /// From an object whose stream is in memory already, so that reading it does not wait.
    pub(crate) fn import(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let reader = ffi::import_stream(source)?;
        let schema = reader.schema();
        let batches = source.py().detach(|| reader.collect::<Result<_, _>>());
        Ok(Self { schema, batches: batches.map_err(|error| exception(invalid(error)))? })
    }

    pub(crate) fn into_one(self) -> Result<RecordBatch> {
        Ok(concat_batches(&self.schema, &self.batches)?)
    }
}

impl From<RecordBatch> for Batches {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch] }
    }
}

#[pymethods]
impl Batches {
    /// The interface lets a producer pass over the requested schema.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = RecordBatchIterator::new(batches, self.schema.clone());
        let stream = FFI_ArrowArrayStream::new(Box::new(reader));
        PyCapsule::new_with_value(py, stream, ffi::ARROW_STREAM)
    }
}

/// An iterator of [`Batches`]. Dropping it stops the work behind it.
#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Reader {
    schema: SchemaRef,
    chunks: Mutex<ReadyChunks<BoxStream<'static, Result<RecordBatch>>>>,
}

impl Reader {
    pub(crate) fn new(schema: SchemaRef, batches: BoxStream<'static, Result<RecordBatch>>) -> Self {
        Self { schema, chunks: Mutex::new(batches.ready_chunks(BATCHES_PER_CALL)) }
    }
}

impl From<Batches> for Reader {
    fn from(rows: Batches) -> Self {
        Self::new(rows.schema, futures::stream::iter(rows.batches).map(Ok).boxed())
    }
}

#[pymethods]
impl Reader {
    /// The columns, with no rows.
    fn header(&self) -> Batches {
        Batches::empty(self.schema.clone())
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Batches>> {
        wait(py, async {
            let Some(chunk) = self.chunks.lock().await.next().await else { return Ok(None) };
            let batches = chunk.into_iter().collect::<Result<_>>()?;
            Ok(Some(Batches { schema: self.schema.clone(), batches }))
        })
    }
}
