//! The rows of CSV text, with what the `csv` crate hides: quotes and empty lines.

use std::io::BufRead;
use std::mem;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::RowFault;
use crate::limits::TEXT_ROW_BYTES;

/// Reads one row at a time. An empty line is a row of one empty field.
pub struct CsvRows<R> {
    input: R,
    parser: Reader,
    delimiter: u8,
    quote: u8,
    escape: Option<u8>,
    /// The fields of the current row, one after another.
    text: String,
    /// Where each ends in `text`, and whether it was in quotes.
    fields: Vec<(u32, bool)>,
    /// The bytes that were read before the current row, and with it.
    start: u64,
    end: u64,
    last_byte: u8,
}

impl<R: BufRead> CsvRows<R> {
    /// Inside quotes, a quote is doubled or follows `escape`.
    pub fn new(input: R, delimiter: u8, quote: u8, escape: Option<u8>) -> Self {
        let escape = escape.filter(|escape| *escape != quote);
        let parser = ReaderBuilder::new().delimiter(delimiter).quote(quote).escape(escape).build();
        let (text, fields) = Default::default();
        Self {
            input,
            parser,
            delimiter,
            quote,
            escape,
            text,
            fields,
            start: 0,
            end: 0,
            last_byte: 0,
        }
    }

    /// Moves to the next row, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool, RowFault> {
        let mut bytes = mem::take(&mut self.text).into_bytes();
        self.fields.clear();
        if self.last_byte == b'\r' && self.peek()? == Some(b'\n') {
            self.consume(1, b'\n');
        }
        self.start = self.end;
        let mut filled = 0;
        match self.peek()? {
            None => return Ok(false),
            Some(end @ (b'\r' | b'\n')) => {
                self.consume(1, end);
                self.fields.push((0, false));
            }
            Some(_) if self.read_plain_row(&mut bytes)? => filled = bytes.len(),
            Some(_) => while !self.read_field(&mut bytes, &mut filled)? {},
        }
        bytes.truncate(filled);
        self.text = String::from_utf8(bytes).map_err(|_| RowFault::NotUtf8)?;
        match self.fields.iter().all(|(end, _)| self.text.is_char_boundary(*end as usize)) {
            true => Ok(true),
            false => Err(RowFault::NotUtf8),
        }
    }

    /// Reads a row that has no quotes and is wholly in the buffer, which is quicker than by fields.
    fn read_plain_row(&mut self, bytes: &mut Vec<u8>) -> Result<bool, RowFault> {
        let rest = self.input.fill_buf().map_err(RowFault::Io)?;
        // The parser takes the first row, which may have a byte-order mark.
        let end = memchr::memchr3(b'\n', b'\r', self.quote, rest).filter(|_| self.start > 0);
        let Some(end) = end.filter(|end| rest[*end] != self.quote) else { return Ok(false) };
        bytes.clear();
        for field in rest[..end].split(|byte| *byte == self.delimiter) {
            bytes.extend_from_slice(field);
            self.fields.push((bytes.len() as u32, false));
        }
        let last_byte = rest[end];
        self.consume(end + 1, last_byte);
        Ok(true)
    }

    /// Adds a field to the `filled` part of `bytes`, and says whether it ends the row.
    fn read_field(&mut self, bytes: &mut Vec<u8>, filled: &mut usize) -> Result<bool, RowFault> {
        let (is_quoted, mut is_escaped) = (self.peek()? == Some(self.quote), false);
        loop {
            if *filled + self.fields.len() * size_of::<(u32, bool)>() >= TEXT_ROW_BYTES {
                return Err(RowFault::TooLong);
            }
            if *filled == bytes.len() {
                bytes.resize(*filled + (*filled).clamp(64, 1 << 20), 0);
            }
            let rest = self.input.fill_buf().map_err(RowFault::Io)?;
            // A line end completes the last row, unless that is inside quotes.
            let (has_ended, input) =
                if rest.is_empty() { (true, &b"\n"[..]) } else { (false, rest) };
            let (outcome, read, written) = self.parser.read_field(input, &mut bytes[*filled..]);
            let read = &input[..read];
            if let Some(escape) = self.escape.filter(|_| is_quoted) {
                // The parser would drop the backslash of "C:\dir".
                for byte in read {
                    if is_escaped && ![escape, self.quote].contains(byte) {
                        return Err(RowFault::StrayEscape);
                    }
                    is_escaped = !is_escaped && *byte == escape;
                }
            }
            *filled += written;
            if let (false, length, Some(last)) = (has_ended, read.len(), read.last().copied()) {
                self.consume(length, last);
            }
            match outcome {
                ReadFieldResult::Field { record_end } => {
                    self.fields.push((*filled as u32, is_quoted));
                    return Ok(record_end);
                }
                _ if has_ended => return Err(RowFault::OpenQuote),
                _ => {}
            }
        }
    }

    fn peek(&mut self) -> Result<Option<u8>, RowFault> {
        Ok(self.input.fill_buf().map_err(RowFault::Io)?.first().copied())
    }

    fn consume(&mut self, bytes: usize, last_byte: u8) {
        self.input.consume(bytes);
        (self.end, self.last_byte) = (self.end + bytes as u64, last_byte);
    }

    /// The fields of the current row, each with whether it was in quotes.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&str, bool)> {
        (0..self.fields.len()).map(|at| self.field(at))
    }

    /// One of [`fields`](Self::fields), which must exist.
    #[inline]
    pub(crate) fn field(&self, at: usize) -> (&str, bool) {
        let start = at.checked_sub(1).map_or(0, |before| self.fields[before].0);
        let (end, is_quoted) = self.fields[at];
        (&self.text[start as usize..end as usize], is_quoted)
    }

    /// The bytes before the current row.
    pub fn offset(&self) -> u64 {
        self.start
    }

    /// Whether the current row ends in a carriage return.
    pub fn has_carriage_return(&self) -> bool {
        self.last_byte == b'\r'
    }
}
