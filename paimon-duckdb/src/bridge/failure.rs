//! Errors and panics, in the form that DuckDB reads out of any C++ exception.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use paimon_core::{Error, ErrorKind, Result, block_on};

#[derive(Debug)]
pub(crate) struct Failure(Error);

pub(crate) type Answer<T> = std::result::Result<T, Failure>;

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.0.kind() {
            ErrorKind::AlreadyExists => "Catalog",
            ErrorKind::InvalidInput => "Invalid Input",
            ErrorKind::Unsupported => "Not implemented",
            ErrorKind::Conflict => "TransactionContext",
            ErrorKind::Forbidden => "Permission",
            // DuckDB's own kind for a fault would shut the whole database.
            ErrorKind::Internal => "Executor",
            _ => "IO",
        };
        let message = self.0.to_string().replace('\0', "\\0");
        serde_json::json!({ "exception_type": kind, "exception_message": message }).fmt(f)
    }
}

/// A panic that reached C++ would end the process.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Answer<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Error::new(ErrorKind::Internal, format!("a fault in the Paimon extension: {message}")))
    });
    outcome.map_err(Failure)
}

pub(crate) fn awaited<T>(work: impl Future<Output = Result<T>>) -> Answer<T> {
    guarded(|| block_on(work))
}
