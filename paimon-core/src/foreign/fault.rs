//! What can be wrong with a row of CSV or JSON.

use std::{fmt, io};

use crate::limits::TEXT_ROW_BYTES;

/// Why a row cannot be read. It reads as the end of a sentence that starts with the row's line.
#[derive(Debug)]
#[non_exhaustive]
pub enum RowFault {
    /// The text itself cannot be read.
    Io(io::Error),
    /// It is not UTF-8.
    NotUtf8,
    /// The text ends inside quotes.
    OpenQuote,
    /// The escape character stands before one that needs none.
    StrayEscape,
    /// A line is not one JSON object, for this reason.
    NoObject(String),
    /// The row is too large to hold.
    TooLong,
}

impl fmt::Display for RowFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => write!(f, "cannot be read: {error}"),
            Self::NotUtf8 => f.write_str("is not UTF-8"),
            Self::OpenQuote => f.write_str("has a quote that is never closed"),
            Self::StrayEscape => f.write_str(
                "has an escape character that escapes nothing; if the file has no escapes, set \
                 'csv.escape-character' to the quote character",
            ),
            Self::NoObject(why) => write!(f, "must hold one JSON object: {why}"),
            Self::TooLong => write!(f, "exceeds the limit of {} MiB", TEXT_ROW_BYTES >> 20),
        }
    }
}
