//! CSV in which a null is an empty field and an empty string is `""`.

use std::io::{self, Write};

use anyhow::Result;
use futures::TryStreamExt;
use paimon_sql::Rows;

use super::value::Column;

pub(super) async fn print(mut rows: Rows, out: &mut impl Write) -> Result<()> {
    // A query that fails at once prints nothing, not even its header.
    let mut next = rows.try_next().await?;
    let width = rows.schema().fields().len();
    for (index, column) in rows.schema().fields().iter().enumerate() {
        field(index, width, Some(column.name()), out)?;
    }
    out.write_all(b"\n")?;
    let mut text = String::new();
    while let Some(batch) = next {
        let columns = Column::all(&batch)?;
        for row in 0..batch.num_rows() {
            for (index, column) in columns.iter().enumerate() {
                text.clear();
                let value = (!column.is_null(row)).then(|| column.text(row, &mut text));
                field(index, width, value.transpose()?.map(|()| text.as_str()), out)?;
            }
            out.write_all(b"\n")?;
        }
        next = rows.try_next().await?;
    }
    Ok(())
}

fn field(index: usize, width: usize, text: Option<&str>, out: &mut impl Write) -> io::Result<()> {
    if index > 0 {
        out.write_all(b",")?;
    }
    // With no commas to go by, a reader would take any of the usual delimiters for this file's.
    let is_special = |byte| {
        matches!(byte, b',' | b'"' | b'\n' | b'\r')
            || width == 1 && matches!(byte, b';' | b'\t' | b'|')
    };
    match text {
        None => Ok(()),
        Some(text) if text.trim().is_empty() || text.bytes().any(is_special) => {
            write!(out, "\"{}\"", text.replace('"', "\"\""))
        }
        Some(text) => out.write_all(text.as_bytes()),
    }
}
