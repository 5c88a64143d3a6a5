//! Apache Paimon tables as Polars lazy frames, and frames as Paimon tables.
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

mod args;
#[allow(unsafe_code)]
mod ffi;
mod filter;
mod query;
mod scan;
mod write;

use std::io;

pub use args::{ScanArgs, Source, WriteArgs};
use paimon_core::{CommitSummary, Error, ErrorKind, Table, block_on};
use polars::prelude::{IntoLazy, LazyFrame, PolarsError, PolarsResult};

/// Returns a table as a lazy frame, with projection, predicate and limit pushdown.
///
/// The columns are fixed by this call. Rows are read when the frame is collected, from the snapshot
/// that is the latest then, unless [`ScanArgs::version`] names another. All scans of a table in
/// one query read the same snapshot.
pub fn scan_paimon(source: impl Into<Source>, args: ScanArgs) -> PolarsResult<LazyFrame> {
    query::lazy_frame(block_on(open(source.into(), args)).map_err(to_polars_error)?)
}

/// Writes a `DataFrame` or a `LazyFrame` in one commit, and creates the table if it is missing.
///
/// Columns match by name. With a primary key, rows are upserted, and the last row of a key wins. A
/// lazy frame is collected first. After an error nothing is committed and no table is created.
pub fn write_paimon(
    target: impl Into<Source>,
    frame: impl IntoLazy,
    args: WriteArgs,
) -> PolarsResult<CommitSummary> {
    let address = target.into().address(args.storage_options).map_err(to_polars_error)?;
    write::write_frame(&address, &frame.lazy().collect()?, args.request)
}

async fn open(source: Source, args: ScanArgs) -> paimon_core::Result<Table> {
    let table = source.address(args.storage_options)?.open().await?.at(&args.version).await?;
    match args.table_options.is_empty() {
        true => Ok(table),
        false => table.with_options(args.table_options).await,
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
