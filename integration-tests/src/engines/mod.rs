//! The writers and readers under test, each used as its users would.

mod datafusion;
mod duckdb;
mod java;
mod polars;
mod process;
mod python;
mod staging;

use anyhow::Result;

pub use self::datafusion::DataFusion;
pub use self::duckdb::DuckDb;
pub use self::java::{DataFile, Java};
pub use self::polars::Polars;
pub use self::python::PythonPolars;
use crate::value::sort_maps;
use crate::{Action, Location, Query, Row};

pub trait Writer {
    fn apply(&self, table: &Location, action: &Action) -> Result<()>;

    /// Whether the engine has a way to say this.
    fn can(&self, _: &Action) -> bool {
        true
    }
}

pub trait Reader {
    /// Hands over one row at a time, so that a large table need not fit in memory.
    fn scan(&self, table: &Location, query: &Query, each: &mut dyn FnMut(Row)) -> Result<()>;

    /// The changelog of the snapshots in `(after, latest]`, with the kind as the first column.
    fn scan_changelog(
        &self,
        table: &Location,
        after: i64,
        latest: i64,
        each: &mut dyn FnMut(Row),
    ) -> Result<()> {
        self.scan(table, &Query::changelog(after, latest), each)
    }

    /// Whether rows come in the table's order without an `ORDER BY`.
    fn keeps_order(&self) -> bool {
        true
    }

    fn read(&self, table: &Location, query: &Query) -> Result<Vec<Row>> {
        gather(table, query, |each| self.scan(table, query, each))
    }

    fn changelog(&self, table: &Location, after: i64, latest: i64) -> Result<Vec<Row>> {
        let query = Query::changelog(after, latest);
        gather(table, &query, |each| self.scan_changelog(table, after, latest, each))
    }
}

fn gather(
    table: &Location,
    query: &Query,
    scan: impl FnOnce(&mut dyn FnMut(Row)) -> Result<()>,
) -> Result<Vec<Row>> {
    let fields = query.fields(&table.definition)?;
    let mut rows = Vec::new();
    scan(&mut |mut row| {
        sort_maps(&mut row, &fields);
        rows.push(row);
    })?;
    Ok(rows)
}
