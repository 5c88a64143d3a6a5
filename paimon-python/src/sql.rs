//! Runs SQL over a catalog, tables and frames.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::datatypes::Schema;
use datafusion::datasource::MemTable;
use futures::{StreamExt, TryStreamExt};
use paimon_core::Result;
use paimon_sql::{Outcome, Script, SqlSession};
use pyo3::prelude::*;

use crate::batches::{Batches, Reader};
use crate::catalog::Catalog;
use crate::error::{exception, invalid};
use crate::runtime::wait;
use crate::table::Table;

/// The result of the script's last statement. Each value of `tables` is a [`Table`] or a frame.
#[pyfunction]
pub(crate) fn sql(
    py: Python<'_>,
    script: &str,
    catalog: Option<&Catalog>,
    tables: BTreeMap<String, Bound<'_, PyAny>>,
) -> PyResult<Reader> {
    let mut session = catalog
        .map_or_else(SqlSession::without_catalog, |catalog| SqlSession::new(catalog.0.clone()));
    for (name, table) in tables {
        if let Ok(table) = table.cast::<Table>() {
            session.register_table(&name, table.get().0.clone());
        } else {
            let Batches { schema, batches } = Batches::import(&table)?;
            let frame = MemTable::try_new(schema, vec![batches]);
            session.register_provider(&name, Arc::new(frame.map_err(|e| exception(invalid(e)))?));
        }
    }
    wait(py, async {
        let (mut last, mut jobs) = (Outcome::Done, session.run_inserts_in_background());
        for statement in Script::new(script) {
            // A query that fails must stop the script, though nobody asks for its rows.
            if let Outcome::Rows(mut rows) = last {
                while rows.try_next().await?.is_some() {}
            }
            last = session.execute(statement?).await?;
        }
        let rows = jobs.wait().await?;
        reader(if matches!(last, Outcome::Started) { Outcome::Written(rows) } else { last })
    })
}

fn reader(outcome: Outcome) -> Result<Reader> {
    Ok(match outcome {
        Outcome::Rows(rows) => Reader::new(rows.schema(), rows.boxed()),
        Outcome::Report(report) => Batches::from(report).into(),
        Outcome::Written(rows) => {
            let count: ArrayRef = Arc::new(UInt64Array::from(vec![rows]));
            Batches::from(RecordBatch::try_from_iter([("count", count)])?).into()
        }
        _ => Batches::empty(Arc::new(Schema::empty())).into(),
    })
}
