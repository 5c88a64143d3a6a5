//! An open table.

use std::sync::Arc;

use datafusion_ffi::table_provider::FFI_TableProvider;
use paimon_core::{Literal, Scan, ScanRequest, StreamRequest, TableAddress, Version};
use paimon_datafusion::PaimonTableProvider;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::batches::{Batches, Reader};
use crate::catalog::Address;
use crate::changes::Changes;
use crate::error::exception;
use crate::predicate::{Arguments, arguments, literal, predicate};
use crate::runtime::wait;
use crate::types::Type;
use crate::{Options, ffi};

/// Splits of this size can be read ahead whole. The bytes are those of the files.
const SPLIT_ROWS: u64 = 512 << 10;
const SPLIT_BYTES: u64 = 16 << 20;

/// The versions that one query reads.
#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Pins(paimon_core::Pins);

#[pymethods]
impl Pins {
    #[new]
    fn new() -> Self {
        Self(paimon_core::Pins::default())
    }

    #[getter]
    fn is_used(&self) -> bool {
        self.0.is_used()
    }
}

#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Table(pub(crate) paimon_core::Table);

#[pymethods]
impl Table {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn primary_key(&self) -> Vec<String> {
        self.0.schema().primary_keys.clone()
    }

    #[getter]
    fn partition_by(&self) -> Vec<String> {
        self.0.schema().partition_keys.clone()
    }

    #[getter]
    fn options(&self) -> Options {
        paimon_core::masked_options(&self.0.schema().options)
    }

    #[getter]
    fn column_types(&self) -> Vec<(String, String)> {
        let fields = self.0.schema().fields.iter();
        fields.map(|field| (field.name.clone(), field.data_type.to_string())).collect()
    }

    #[getter]
    fn columns(&self) -> Vec<(String, Type)> {
        let fields = self.0.schema().fields.iter();
        fields.map(|field| (field.name.clone(), Type(field.data_type.clone()))).collect()
    }

    /// The columns, with no rows.
    fn header(&self) -> Batches {
        Batches::empty(self.0.schema().to_arrow())
    }

    fn address(&self) -> Address {
        Address(TableAddress::Open(self.0.clone()))
    }

    fn refresh(&self, py: Python<'_>) -> PyResult<Self> {
        wait(py, self.0.refresh()).map(Self)
    }

    fn at(
        &self,
        snapshot: Option<i64>,
        tag: Option<String>,
        timestamp: &Bound<'_, PyAny>,
        branch: Option<String>,
    ) -> PyResult<Self> {
        let mut version = Version::default();
        (version.snapshot, version.tag, version.branch) = (snapshot, tag, branch);
        version.timestamp = Some(literal(timestamp)?).filter(|time| *time != Literal::Null);
        wait(timestamp.py(), self.0.at(&version)).map(Self)
    }

    fn with_options(&self, py: Python<'_>, options: Options) -> PyResult<Self> {
        wait(py, self.0.with_options(options)).map(Self)
    }

    fn with_pins(&self, pins: &Pins) -> PyResult<Self> {
        self.0.with_pins(&pins.0).map(Self).map_err(exception)
    }

    fn system_table(&self, name: &str) -> PyResult<Self> {
        self.0.system_table(name).map(Self).map_err(exception)
    }

    fn changes_between(&self, start: &Bound<'_, PyAny>, end: &Bound<'_, PyAny>) -> PyResult<Self> {
        wait(start.py(), self.0.changes_between(&literal(start)?, &literal(end)?)).map(Self)
    }

    fn scan(
        &self,
        py: Python<'_>,
        columns: Option<Vec<String>>,
        filter: Option<Bound<'_, PyAny>>,
        limit: Option<usize>,
    ) -> PyResult<Reader> {
        let mut request = ScanRequest::default();
        (request.columns, request.limit) = (columns, limit);
        request.filter = filter.as_ref().map(predicate).transpose()?;
        let scan = wait(py, self.plan_small_splits(request))?;
        Ok(Reader::new(scan.schema(), scan.stream()))
    }

    fn count(
        &self,
        py: Python<'_>,
        filter: Option<Bound<'_, PyAny>>,
        limit: Option<usize>,
    ) -> PyResult<u64> {
        let mut request = ScanRequest::default();
        (request.columns, request.limit) = (Some(Vec::new()), limit);
        request.filter = filter.as_ref().map(predicate).transpose()?;
        wait(py, async { self.0.scan(request).await?.count().await })
    }

    fn lookup(&self, keys: &Bound<'_, PyAny>) -> PyResult<Batches> {
        let given = Batches::import(keys)?;
        wait(keys.py(), async { self.0.lookup(&given.into_one()?).await }).map(Batches::from)
    }

    fn call(&self, py: Python<'_>, procedure: &str, given: Arguments<'_>) -> PyResult<Batches> {
        wait(py, self.0.call(procedure, arguments(given)?)).map(Batches::from)
    }

    fn changes(
        &self,
        py: Python<'_>,
        columns: Option<Vec<String>>,
        options: Options,
        follow: bool,
    ) -> PyResult<Changes> {
        let mut request = StreamRequest::default();
        (request.columns, request.options) = (columns, options);
        request.patience = paimon_core::Patience::unlimited();
        Ok(Changes::new(wait(py, self.0.stream(request))?, follow))
    }

    fn provider<'py>(&self, session: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyCapsule>> {
        let provider = FFI_TableProvider::new_with_ffi_codec(
            Arc::new(PaimonTableProvider::new(self.0.clone())),
            true,
            Some(paimon_core::engine_runtime().map_err(exception)?),
            ffi::import_codec(session)?,
        );
        PyCapsule::new_with_value(session.py(), provider, c"datafusion_table_provider")
    }
}

impl Table {
    /// Only a first plan tells how much there is to read. The second finds its manifests cached.
    async fn plan_small_splits(&self, mut request: ScanRequest) -> paimon_core::Result<Scan> {
        let scan = self.0.scan(request.clone()).await?;
        let size = scan.statistics();
        let wanted = (size.rows / SPLIT_ROWS).max(size.bytes / SPLIT_BYTES) as usize;
        if request.limit.is_some() || wanted <= scan.splits().len() {
            return Ok(scan);
        }
        request.target_splits = Some(wanted);
        self.0.scan(request).await
    }
}
