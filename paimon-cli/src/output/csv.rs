//! A header, and one line of CSV per row.

use std::io::Write;

use anyhow::Result;
use futures::TryStreamExt;
use paimon_sql::Rows;
use paimon_sql::internals::{csv_header, csv_lines};

pub(super) async fn print(mut rows: Rows, out: &mut impl Write) -> Result<()> {
    // A query that fails at once prints nothing, not even its header.
    let mut next = rows.try_next().await?;
    out.write_all(csv_header(&rows.schema(), ',').as_bytes())?;
    while let Some(batch) = next {
        out.write_all(csv_lines(&batch, ',')?.as_bytes())?;
        super::show_now(&rows, out)?;
        next = rows.try_next().await?;
    }
    Ok(())
}
