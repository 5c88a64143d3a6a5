//! A text file, and the places in it that messages name.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use paimon_core::foreign::{JsonLines, Members, RowFault};
use paimon_core::{Error, ErrorKind, Result};

use crate::{Encoding, decoded, invalid};

const NOT_UTF8: &str = "is not UTF-8; save the file as UTF-8, or give `paimon import` its --encoding, such as windows-1252";

/// Where something is in a file: the offset in its UTF-8 text of the row that holds it.
pub(crate) type Place = u64;

/// A file that can be read more than once.
#[derive(Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub encoding: Option<Encoding>,
    pub bytes_read: Arc<AtomicU64>,
}

impl Source {
    /// The text from a place on.
    pub(crate) fn open(&self, start: Place) -> Result<impl BufRead + use<>> {
        let mut text = self.text(self.bytes_read.clone())?;
        io::copy(&mut text.by_ref().take(start), &mut io::sink()).map_err(io_error)?;
        Ok(text)
    }

    /// The text, for a look that is no progress.
    pub(crate) fn peek(&self) -> Result<impl BufRead + use<>> {
        self.text(Arc::default())
    }

    fn text(&self, counter: Arc<AtomicU64>) -> Result<impl BufRead + use<>> {
        if !std::fs::metadata(&self.path).map_err(io_error)?.is_file() {
            return Err(invalid("it is read twice, so it must be a regular file"));
        }
        let file = Counted(File::open(&self.path).map_err(io_error)?, counter);
        decoded(file, self.encoding).map_err(io_error)
    }

    /// Calls `visit` with the JSON object on each line, for as long as it returns true.
    pub(crate) fn for_each_object(
        &self,
        mut visit: impl FnMut(Place, Members<'_>) -> Result<bool>,
    ) -> Result<()> {
        let mut lines = JsonLines::new(self.open(0)?);
        loop {
            let (more, place) = (lines.advance(), lines.offset());
            let fault = |fault| self.row_fault(place, fault);
            if !more.map_err(fault)? || !visit(place, lines.object().map_err(fault)?)? {
                return Ok(());
            }
        }
    }

    /// The line of the first thing at or after a place. Only messages need it, so it is counted late.
    pub(crate) fn line(&self, place: Place) -> u64 {
        let bytes = self.peek().into_iter().flat_map(|text| text.bytes().map_while(Result::ok));
        let (mut line, mut previous) = (1, 0);
        for (byte, offset) in bytes.zip(0..) {
            match (previous, byte) {
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => line += 1,
                _ if offset >= place => break,
                _ => {}
            }
            previous = byte;
        }
        line
    }

    /// "line 3 " and then `what`.
    pub(crate) fn fault(&self, place: Place, what: impl std::fmt::Display) -> Error {
        invalid(format!("line {} {what}", self.line(place)))
    }

    pub(crate) fn row_fault(&self, place: Place, fault: RowFault) -> Error {
        match fault {
            RowFault::Io(error) => io_error(error),
            RowFault::NotUtf8 => self.fault(place, NOT_UTF8),
            other => self.fault(place, other),
        }
    }

    pub(crate) fn cell_fault(
        &self,
        place: Place,
        name: &str,
        what: impl std::fmt::Display,
    ) -> Error {
        invalid(format!("line {}, column `{name}`: {what}", self.line(place)))
    }
}

struct Counted(File, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|bytes| _ = self.1.fetch_add(*bytes as u64, Ordering::Relaxed))
    }
}

pub(crate) fn io_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::new(ErrorKind::NotFound, "there is no such file"),
        io::ErrorKind::InvalidData => invalid(error.to_string()),
        _ => Error::new(ErrorKind::Storage, error.to_string()),
    }
}
