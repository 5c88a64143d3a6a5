//! Reads Parquet, CSV and JSON Lines, as people save them, into Paimon's types.
//!
//! A text [`InputFile`] is read twice. The first pass finds out how each column is spelled and what type
//! holds all of it; the second converts. No value is changed to make it fit: it is refused, with its
//! line and column. [`Value`] and [`Column`] do the converting, and serve change streams too.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod column;
mod csv;
mod definition;
mod file;
mod guess;
mod input;
mod json;
mod layout;
mod moment;
mod number;
mod profile;
mod spelling;
mod text;
mod value;
mod widen;

pub use column::Column;
pub use definition::{TableDefinition, column_named};
use file::TextFile;
pub use file::{Format, ReadOptions};
pub use input::{FolderColumn, InputFile, Role, common_columns, files_at, files_matching};
pub use json::{Members, Text, json_fault};
pub use moment::DateOrder;
pub use number::DecimalMark;
use paimon_core::{Error, ErrorKind};
pub use text::{Encoding, decoded};
pub use value::{Misfit, Value};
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

/// A value as a message shows it: in quotes, on one line, and not too long.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let start: String = text.chars().take(LONGEST).collect();
    let rest = if start.len() < text.len() { "..." } else { "" };
    format!(
        "'{}{rest}'",
        start.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'")
    )
}
