//! Opens text files.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use paimon_core::ErrorKind;

use crate::sql::error::{Failure, Result};

/// A reader placed after the byte-order mark, if there is one.
pub(super) fn open(path: &Path) -> Result<BufReader<File>> {
    if !std::fs::metadata(path)?.is_file() {
        return Err(Failure::invalid("it is read twice, so it must be a regular file"));
    }
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
    match reader.fill_buf()? {
        [0xEF, 0xBB, 0xBF, ..] => reader.consume(3),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, ..] | [_, 0, ..] => {
            return Err(Failure::invalid("it looks like UTF-16; save it as UTF-8"));
        }
        _ => {}
    }
    Ok(reader)
}

pub(super) fn not_utf8(line: u64) -> Failure {
    Failure::invalid(format!("line {line} is not UTF-8; save the file as UTF-8"))
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::new(ErrorKind::NotFound, "there is no such file"),
            _ => Self::new(ErrorKind::Storage, error.to_string()),
        }
    }
}
