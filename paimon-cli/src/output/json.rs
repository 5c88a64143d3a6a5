//! One JSON object per row.

use std::io::Write;

use anyhow::Result;
use futures::TryStreamExt;
use paimon_sql::Rows;
use paimon_sql::internals::json_lines;

pub(super) async fn print(mut rows: Rows, out: &mut impl Write) -> Result<()> {
    while let Some(batch) = rows.try_next().await? {
        out.write_all(json_lines(&batch)?.as_bytes())?;
        super::show_now(&rows, out)?;
    }
    Ok(())
}
