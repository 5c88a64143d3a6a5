//! One JSON object per row.

use std::io::Write;

use anyhow::Result;
use futures::TryStreamExt;
use paimon_sql::Rows;

use super::value::Object;

pub(super) async fn print(mut rows: Rows, out: &mut impl Write) -> Result<()> {
    let mut line = String::new();
    while let Some(batch) = rows.try_next().await? {
        let object = Object::new(batch.schema_ref().fields(), batch.columns())?;
        for row in 0..batch.num_rows() {
            line.clear();
            object.json(row, &mut line)?;
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}
