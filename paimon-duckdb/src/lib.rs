//! A DuckDB extension: Paimon catalogs as attached databases, table functions, and `FORMAT paimon`.
//!
//! The C++ in `cpp` translates between DuckDB's classes and the plain values of `bridge`, which
//! holds all the `unsafe`. What a statement means for a table is decided here and in core.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod arguments;
#[allow(unsafe_code)]
mod bridge;
mod change;
mod constant;
mod copy;
mod definition;
mod filter;
mod functions;
mod infinity;
mod lake;
mod names;
mod order;
mod scan;
mod secrets;
mod session;
mod source;
mod transaction;
mod vectors;

use paimon_core::{Error, ErrorKind, Result};

// The system's allocator gives each batch's memory back, and faults it in again for the next.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
