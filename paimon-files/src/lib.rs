//! Reads Parquet, CSV and JSON Lines, as people save them, into Paimon's types.
//!
//! A text [`InputFile`] is read twice. The first pass finds out how each column is spelled and what type
//! holds all of it; the second converts. No value is changed to make it fit: it is refused, with its
//! line and column. [`value_of_text`] and its like do the converting, and serve change streams too.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod csv;
mod dates;
mod definition;
mod encoding;
mod file;
mod guess;
mod input;
mod layout;
mod number;
mod profile;
mod spelling;
mod text;
mod value;
mod widen;

pub use dates::DateOrder;
pub use definition::{TableDefinition, column_named};
pub use encoding::{Encoding, decoded};
use file::TextFile;
pub use file::{Format, ReadOptions};
pub use input::{FolderColumn, InputFile, Role, common_columns, files_at, files_matching};
pub use number::DecimalMark;
use paimon_core::{Error, ErrorKind};
pub use value::{value_of_bytes, value_of_json, value_of_nanos, value_of_text};
pub use widen::{type_of_text, wider};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn in_file(error: Error, path: &std::path::Path) -> Error {
    Error::new(error.kind(), format!("file '{}': {error}", path.display()))
}

/// A number of things as a message shows it: "1 row", "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
