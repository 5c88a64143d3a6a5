//! Parquet files as Java Paimon writes and reads them.

mod bounds;
mod declared;
mod decode;
mod encode;
mod file;
mod prune;
mod reader;
mod schema;
mod vetting;
mod writer;

pub(crate) use encode::{Compression, Encoding};
pub(crate) use file::ParquetFile;
pub(crate) use reader::ColumnsReader;
pub(crate) use writer::{EncodedColumn, FileSchema, ParquetWriter};

use crate::error::guarded;
