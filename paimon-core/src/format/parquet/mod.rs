//! Parquet files as Java Paimon writes and reads them.

mod bounds;
mod encode;
mod fetched;
mod file;
mod prune;
mod reader;
mod schema;
mod writer;

pub(crate) use encode::{Compression, Encoding};
pub(crate) use file::ParquetFile;
pub(crate) use reader::ColumnsReader;
pub(crate) use writer::{EncodedColumn, FileSchema, ParquetWriter};

use crate::error::{Error, Result};

/// The Parquet library may panic on bytes that are damaged in just the wrong way.
fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode))
        .unwrap_or_else(|_| Err(Error::corrupt("it cannot be decoded")))
}
