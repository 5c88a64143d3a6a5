//! The formats of data files, behind one reader and one writer, and the indexes beside them.

mod avro;
mod blob;
mod fetched;
pub(crate) mod file_index;
mod orc;
pub(crate) mod parquet;
mod reader;
mod row_ranges;
mod writer;

pub(crate) use orc::manifest_as_avro;
pub(crate) use reader::{ColumnsReader, OpenFile, RowTest};
pub(crate) use row_ranges::RowRanges;
pub(crate) use writer::{FileLayout, FileWriter, Prepared, statistics};

use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Parquet,
    Orc,
    Avro,
    Blob,
}

impl Format {
    pub(crate) fn named(name: &str) -> Result<Self> {
        let known = [Self::Parquet, Self::Orc, Self::Avro, Self::Blob];
        let found = known.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::unsupported(format!("the format '{name}' is not supported")))
    }

    /// A table may mix formats, so the end of a file's name decides.
    pub(crate) fn of_file(name: &str) -> Result<Self> {
        Self::named(name.rsplit('.').next().unwrap_or_default())
    }

    pub(crate) fn name(self) -> &'static str {
        ["parquet", "orc", "avro", "blob"][self as usize]
    }
}
