//! Apache Paimon tables without a JVM.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod error;
mod merge;
mod options;
mod types;
mod validate;

pub use error::{Error, ErrorKind, Result};
pub use types::{DataType, Field, RowKind, Schema, TypeKind};
