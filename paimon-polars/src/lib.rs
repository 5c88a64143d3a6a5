//! Apache Paimon tables as Polars lazy frames.
//!
//! ```no_run
//! use paimon_polars::{ScanArgs, scan_paimon};
//! use polars::prelude::*;
//!
//! let open_orders = scan_paimon("warehouse/default.db/orders", ScanArgs::default())?
//!     .filter(col("status").eq(lit("open")))
//!     .select([col("id"), col("amount")])
//!     .collect()?;
//! # PolarsResult::Ok(())
//! ```

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[allow(unsafe_code)]
mod ffi;
mod filter;
mod scan;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use paimon_core::{Error, ErrorKind, Table, block_on};
use polars::prelude::{LazyFrame, PolarsError, PolarsResult, ScanArgsAnonymous};

/// Returns a table as a lazy frame, with projection, predicate and limit pushdown.
///
/// The columns are fixed by this call. Rows are read when the frame is collected, from the snapshot
/// that is the latest then, unless [`ScanArgs::table_options`] names another.
pub fn scan_paimon(source: impl Into<Source>, args: ScanArgs) -> PolarsResult<LazyFrame> {
    let table = block_on(open(source.into(), args)).map_err(to_polars_error)?;
    let args = ScanArgsAnonymous { name: "PAIMON", ..ScanArgsAnonymous::default() };
    LazyFrame::anonymous_scan(Arc::new(scan::TableScan::new(table)), args)
}

/// Settings of [`scan_paimon`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ScanArgs {
    /// How to reach a table given by URL: `s3.endpoint`, `s3.access-key` and so on.
    pub storage_options: BTreeMap<String, String>,
    /// Table options for this scan alone, such as `scan.snapshot-id`.
    pub table_options: BTreeMap<String, String>,
}

impl ScanArgs {
    /// Sets one of [`Self::storage_options`].
    #[must_use]
    pub fn with_storage_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.storage_options.insert(key.into(), value.into());
        self
    }

    /// Sets one of [`Self::table_options`].
    #[must_use]
    pub fn with_table_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.table_options.insert(key.into(), value.into());
        self
    }
}

/// Leaves out the values of storage options, which include secrets.
impl std::fmt::Debug for ScanArgs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScanArgs")
            .field("storage_options", &self.storage_options.keys())
            .field("table_options", &self.table_options)
            .finish()
    }
}

/// What [`scan_paimon`] reads. Strings, paths and tables convert into it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Source {
    /// The path or URL of a table's folder.
    Location(PathBuf),
    /// A table that is already open, such as one from a catalog.
    Table(Table),
}

macro_rules! source_from {
    ($variant:ident: $($source:ty),+) => {$(
        impl From<$source> for Source {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )+};
}

source_from!(Location: &str, String, &String, &Path, PathBuf, &PathBuf);
source_from!(Table: Table);

impl From<&Table> for Source {
    fn from(table: &Table) -> Self {
        Self::Table(table.clone())
    }
}

async fn open(source: Source, args: ScanArgs) -> paimon_core::Result<Table> {
    let invalid = |message: String| Error::new(ErrorKind::InvalidInput, message);
    let table = match source {
        Source::Location(path) => {
            let location = path
                .to_str()
                .ok_or_else(|| invalid(format!("the path {} is not UTF-8", path.display())))?;
            Table::open(location, args.storage_options).await?
        }
        Source::Table(table) if args.storage_options.is_empty() => table,
        Source::Table(table) => {
            let name = table.name();
            return Err(invalid(format!(
                "table {name} is already open, so `storage_options` would have no effect"
            )));
        }
    };
    if args.table_options.is_empty() {
        Ok(table)
    } else {
        table.with_options(args.table_options).await
    }
}

fn to_polars_error(error: Error) -> PolarsError {
    match error.kind() {
        ErrorKind::NotFound => io::Error::new(io::ErrorKind::NotFound, error).into(),
        ErrorKind::Storage => io::Error::other(error).into(),
        ErrorKind::InvalidInput | ErrorKind::Unsupported => {
            PolarsError::InvalidOperation(error.to_string().into())
        }
        _ => PolarsError::ComputeError(error.to_string().into()),
    }
}
