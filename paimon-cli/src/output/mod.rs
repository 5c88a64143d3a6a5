//! Prints rows as they arrive.

mod csv;
mod json;
mod table;
mod value;

use std::io::Write;

use anyhow::Result;
use paimon_datafusion::Rows;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns, for people
    Table,
    /// A header and one line per row
    Csv,
    /// One object per row
    Json,
}

pub(crate) async fn print(rows: Rows, format: Format, out: &mut impl Write) -> Result<()> {
    match format {
        Format::Table => table::print(rows, out).await,
        Format::Csv => csv::print(rows, out).await,
        Format::Json => json::print(rows, out).await,
    }
}

pub(crate) fn row_count(rows: u64) -> String {
    format!("{rows} {}", if rows == 1 { "row" } else { "rows" })
}
