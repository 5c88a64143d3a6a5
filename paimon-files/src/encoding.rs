//! Turns bytes in any encoding into UTF-8.

use std::io::{self, BufRead, BufReader, Read};
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;
use paimon_core::{Error, Result};

use crate::invalid;

const BUFFER: usize = 1 << 16;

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

/// The text of `input` as UTF-8. A byte-order mark overrules `encoding`, and is left out.
///
/// What cannot be decoded becomes a byte that is not UTF-8, so that the reader can name its line.
pub fn decoded(
    input: impl Read + Send + 'static,
    encoding: Option<Encoding>,
) -> io::Result<Box<dyn BufRead + Send>> {
    let mut input = BufReader::new(input);
    let start = input.fill_buf()?;
    if start.starts_with(b"PK\x03\x04") || start.starts_with(b"\x1F\x8B") {
        return Err(no_text("it is compressed, or a workbook; unpack it, or save it as CSV"));
    }
    let encoding = encoding.map(|named| named.0).filter(|named| *named != encoding_rs::UTF_8);
    // UTF-16's marks start with bytes that UTF-8 never has.
    let is_transcoded = encoding.is_some() || matches!(start, [0xFE | 0xFF, ..]);
    let text = DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(!is_transcoded)
        .build(input);
    let text = Checked { text, is_transcoded, is_in_first_line: true };
    Ok(Box::new(BufReader::with_capacity(BUFFER, text)))
}

/// Keeps text that was not understood from passing for data.
struct Checked<R> {
    text: R,
    /// If so, a replacement character stands for bytes that the encoding does not have.
    is_transcoded: bool,
    is_in_first_line: bool,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        let text = &mut buffer[..length];
        if self.is_in_first_line {
            let end = text.iter().skip(1).position(|byte| *byte == b'\n');
            if text[..end.map_or(length, |end| end + 1)].contains(&0) {
                return Err(no_text(
                    "its first line has a zero byte, like UTF-16 without a byte-order mark; save it \
                     as UTF-8, or give `paimon import` its --encoding, such as utf-16le",
                ));
            }
            self.is_in_first_line = end.is_none();
        }
        let mut rest = text;
        while self.is_transcoded
            && let Some(at) = memchr::memmem::find(rest, "\u{FFFD}".as_bytes())
        {
            rest[at] = 0xFF;
            rest = &mut rest[at..];
        }
        Ok(length)
    }
}

fn no_text(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
