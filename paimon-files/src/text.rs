//! Turns bytes in any encoding into UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Decoder, DecoderResult, UTF_8, UTF_16BE, UTF_16LE};
use paimon_core::{Error, ErrorKind, Result};

use crate::invalid;

const BUFFER: usize = 1 << 16;

pub(crate) const NOT_UTF8: &str = "is not UTF-8; save the file as UTF-8, or give `paimon import` its --encoding, such as windows-1252";

/// A character encoding, parsed from a label such as `windows-1252` or `gbk`.
#[derive(Debug, Clone, Copy)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(label: &str) -> Result<Self> {
        let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known.map(Self).ok_or_else(|| invalid("it is no known encoding; try windows-1252 or gbk"))
    }
}

/// The text of `input` as UTF-8, without a byte-order mark. UTF-16 is recognised by itself.
///
/// What cannot be decoded becomes a byte that is not UTF-8, so that the reader can name its line.
pub fn decoded(
    mut input: impl Read + Send + 'static,
    encoding: Option<Encoding>,
) -> io::Result<Box<dyn Read + Send>> {
    let mut start = Vec::new();
    input.by_ref().take(3).read_to_end(&mut start)?;
    let unmarked = match start[..] {
        [0, 1..=255, ..] => UTF_16BE,
        [1..=255, 0, ..] => UTF_16LE,
        _ => UTF_8,
    };
    let (encoding, mark) = encoding_rs::Encoding::for_bom(&start)
        .unwrap_or((encoding.map_or(unmarked, |named| named.0), 0));
    let input = Cursor::new(start.split_off(mark)).chain(input);
    if encoding == UTF_8 {
        return Ok(Box::new(input));
    }
    Ok(Box::new(Transcoder {
        input: BufReader::with_capacity(BUFFER, input),
        decoder: Some(encoding.new_decoder_without_bom_handling()),
        output: Cursor::default(),
    }))
}

struct Transcoder<R> {
    input: BufReader<R>,
    /// Gone once the input has ended.
    decoder: Option<Decoder>,
    output: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder
            && self.output.fill_buf()?.is_empty()
        {
            let bytes = self.input.fill_buf()?;
            let (mut text, is_last) = (vec![0; BUFFER], bytes.is_empty());
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
            text.truncate(written);
            text.extend(matches!(result, DecoderResult::Malformed(..)).then_some(0xFF));
            self.input.consume(read);
            self.output = Cursor::new(text);
            self.decoder.take_if(|_| is_last);
        }
        self.output.read(buffer)
    }
}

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
        Ok(BufReader::with_capacity(BUFFER, decoded(file, self.encoding).map_err(io_error)?))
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
        _ => Error::new(ErrorKind::Storage, error.to_string()),
    }
}
