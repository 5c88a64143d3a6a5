//! Paimon's types, by which the package decides what a plain Python value stands for.

use arrow::array::RecordBatch;
use paimon_core::{DataType, Fit, TypeKind};
use pyo3::prelude::*;

use crate::batches::Batches;
use crate::error::{exception, invalid};

#[pyclass(frozen, module = "paimon_lake._native")]
pub(crate) struct Type(pub(crate) DataType);

#[pymethods]
impl Type {
    /// The type that a new table would give the first column.
    #[new]
    fn new(rows: &Bound<'_, PyAny>) -> PyResult<Self> {
        let schema = Batches::import(rows)?.schema;
        let first = schema.fields().first().ok_or_else(no_column)?;
        DataType::from_arrow(first.data_type()).map(Self).map_err(exception)
    }

    #[getter]
    fn shape(&self) -> &'static str {
        match self.0.kind {
            TypeKind::Array(_) => "array",
            TypeKind::Map(..) | TypeKind::Multiset(_) => "map",
            TypeKind::Row(_) => "row",
            TypeKind::Float | TypeKind::Double => "float",
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => "bytes",
            _ => "other",
        }
    }

    #[getter]
    fn parts(&self) -> Vec<(String, Self)> {
        let part = |name: &str, data_type: &DataType| (name.to_owned(), Self(data_type.clone()));
        match &self.0.kind {
            TypeKind::Array(element) => vec![part("element", element)],
            TypeKind::Map(key, value) => vec![part("key", key), part("value", value)],
            TypeKind::Multiset(key) => {
                vec![part("key", key), part("value", &DataType::new(TypeKind::Int))]
            }
            TypeKind::Row(fields) => fields.iter().map(|f| part(&f.name, &f.data_type)).collect(),
            _ => Vec::new(),
        }
    }

    /// The first column in this type. Its nulls are left for the write to judge.
    fn convert(&self, rows: &Bound<'_, PyAny>) -> PyResult<Batches> {
        let batch = Batches::import(rows)?.into_one().map_err(exception)?;
        let first = batch.columns().first().ok_or_else(no_column)?;
        let nullable = self.0.clone().with_nullable(true);
        let values = nullable.convert(first, Fit::Exact).map_err(exception)?;
        let converted = RecordBatch::try_from_iter_with_nullable([("values", values, true)]);
        converted.map(Batches::from).map_err(|error| exception(error.into()))
    }
}

fn no_column() -> PyErr {
    exception(invalid("the rows have no column"))
}
