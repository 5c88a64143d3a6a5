//! `UPDATE`, `DELETE` and `MERGE` in a SQL session, from the statement's text to its commit.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;
use datafusion::datasource::MemTable;
use paimon_core::block_on;
use paimon_sql::SqlSession;
use tokio::runtime::Runtime;

use crate::data::{Change, Shape};
use crate::native::changes::time_each;
use crate::native::table;
use crate::protocol::{Answer, Warehouse, Way};

/// The condition always holds, but only the stored row can show that.
const MERGE: &str = "MERGE INTO t USING source s ON t.id = s.id \
    WHEN MATCHED AND t.amount >= 0 THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";

pub(crate) fn run(
    warehouse: &Warehouse,
    shape: Shape,
    way: Way,
    changes: &[Change],
) -> Result<Answer> {
    let (runtime, catalog) = (Runtime::new()?, block_on(table::catalog(warehouse))?);
    let mut session = SqlSession::new(catalog);
    time_each(shape, changes, |batches| {
        let statement = match way {
            Way::Update => {
                let cells = equations(&batches[0])?;
                format!("UPDATE t SET {} WHERE {}", cells[1..].join(", "), cells[0])
            }
            Way::Delete => format!("DELETE FROM t WHERE {}", equations(&batches[0])?[0]),
            _ => {
                let source = MemTable::try_new(batches[0].schema(), vec![batches])?;
                session.register_provider("source", Arc::new(source));
                MERGE.into()
            }
        };
        runtime.block_on(session.run(&statement))?;
        Ok(None)
    })
}

/// `column = value` for each number of the first row, the id first.
fn equations(batch: &RecordBatch) -> Result<Vec<String>> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    columns
        .map(|(field, column)| {
            Ok(format!("{} = {}", field.name(), array_value_to_string(column, 0)?))
        })
        .collect()
}
