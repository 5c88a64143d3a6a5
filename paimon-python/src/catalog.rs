//! Catalogs, and the addresses of tables.

use std::sync::Arc;

use paimon_core::{Field, Identifier, Schema, TableAddress, call_procedure, open_catalog};
use pyo3::prelude::*;

use crate::Options;
use crate::batches::Batches;
use crate::predicate::{Arguments, arguments};
use crate::runtime::wait;
use crate::table::Table;

/// A database and a table.
type Name = (String, String);

fn identifier((database, table): Name) -> Identifier {
    Identifier::new(database, table)
}

#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Catalog(pub(crate) Arc<dyn paimon_core::Catalog>);

#[pymethods]
impl Catalog {
    #[new]
    fn new(py: Python<'_>, options: Options) -> PyResult<Self> {
        wait(py, open_catalog(options)).map(Self)
    }

    fn list_databases(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        wait(py, self.0.list_databases())
    }

    fn create_database(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        wait(py, self.0.create_database(name))
    }

    fn drop_database(&self, py: Python<'_>, name: &str, cascade: bool) -> PyResult<()> {
        wait(py, self.0.drop_database(name, cascade))
    }

    fn list_tables(&self, py: Python<'_>, database: &str) -> PyResult<Vec<String>> {
        wait(py, self.0.list_tables(database))
    }

    fn create_table(
        &self,
        name: Name,
        header: &Bound<'_, PyAny>,
        primary_key: Vec<String>,
        partition_by: Vec<String>,
        options: Options,
    ) -> PyResult<()> {
        let columns = Batches::import(header)?.schema;
        wait(header.py(), async {
            let fields = columns.fields().iter().map(|column| Field::from_arrow(column));
            let mut schema = Schema::new(fields.collect::<Result<Vec<_>, _>>()?);
            (schema.primary_keys, schema.partition_keys) = (primary_key, partition_by);
            schema.options = options;
            self.0.create_table(&identifier(name), schema).await.map(drop)
        })
    }

    fn rename_table(&self, py: Python<'_>, name: Name, new_name: Name) -> PyResult<()> {
        wait(py, self.0.rename_table(&identifier(name), &identifier(new_name)))
    }

    fn drop_table(&self, py: Python<'_>, name: Name) -> PyResult<()> {
        wait(py, self.0.drop_table(&identifier(name)))
    }

    fn call(&self, py: Python<'_>, procedure: &str, given: Arguments<'_>) -> PyResult<Batches> {
        let call = call_procedure(&*self.0, "default", procedure, arguments(given)?);
        wait(py, call).map(Batches::from)
    }

    fn address(&self, name: Name) -> Address {
        Address(TableAddress::Named(self.0.clone(), identifier(name)))
    }
}

/// Where a table is, or is to be created.
#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Address(pub(crate) TableAddress);

#[pymethods]
impl Address {
    #[new]
    fn new(location: String, storage_options: Options) -> Self {
        Self(TableAddress::Path(location, storage_options))
    }

    fn open(&self, py: Python<'_>) -> PyResult<Table> {
        wait(py, self.0.open()).map(Table)
    }
}
