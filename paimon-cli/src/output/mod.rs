//! Prints rows as they arrive.

mod csv;
mod json;
mod table;

use std::io::{self, Write};

use anyhow::Result;
pub(crate) use paimon_files::counted;
use paimon_sql::Rows;
pub(crate) use table::printable;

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

/// A streaming query's next rows may be long in coming, and asking for them moves its consumer on.
fn show_now(rows: &Rows, out: &mut impl Write) -> io::Result<()> {
    if rows.is_unbounded() { out.flush() } else { Ok(()) }
}

pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Tells of work that is done. It has taken effect, so a failure to say so must not look like its own.
pub(crate) fn announce(outcome: impl std::fmt::Display) {
    let mut out = stdout();
    let written = writeln!(out, "{outcome}").and_then(|()| out.flush());
    after_the_fact(written.map_err(Into::into));
}

/// As [`announce`], for a report that is put together elsewhere.
pub(crate) fn after_the_fact(reported: Result<()>) {
    if let Some(error) = reported.err().filter(|error| !is_closed_pipe(error)) {
        tracing::warn!("it succeeded, but its outcome cannot be shown: {error:#}");
    }
}

/// Standard output, which takes the progress bar away before it prints.
pub(crate) fn stdout() -> impl Write {
    struct Clearing(io::Stdout);

    impl Write for Clearing {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            crate::progress::clear();
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            self.0.flush()
        }
    }

    io::BufWriter::with_capacity(1 << 16, Clearing(io::stdout()))
}
