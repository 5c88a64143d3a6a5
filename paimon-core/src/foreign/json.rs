//! JSON, read from its text so that no digit of a number is lost, and borrowed where it can be.

use std::borrow::Cow;
use std::fmt;
use std::io::BufRead;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::RowFault;
use crate::limits::TEXT_ROW_BYTES;

/// Reads one line at a time, with any line ends, and passes over blank ones.
pub struct JsonLines<R> {
    input: R,
    text: String,
    /// The bytes that were read before the current line, and with it.
    start: u64,
    end: u64,
    line: u64,
    is_after_carriage_return: bool,
}

impl<R: BufRead> JsonLines<R> {
    /// It starts before the first line.
    pub fn new(input: R) -> Self {
        let text = String::new();
        Self { input, text, start: 0, end: 0, line: 0, is_after_carriage_return: false }
    }

    /// Moves to the next line that is not blank, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool, RowFault> {
        loop {
            let mut bytes = std::mem::take(&mut self.text).into_bytes();
            bytes.clear();
            (self.start, self.line) = (self.end, self.line + 1);
            self.read_line(&mut bytes)?;
            self.line -= u64::from(self.is_after_carriage_return && bytes == b"\n");
            self.is_after_carriage_return = bytes.ends_with(b"\r");
            self.text = String::from_utf8(bytes).map_err(|_| RowFault::NotUtf8)?;
            if self.text.is_empty() || !self.trimmed().is_empty() {
                return Ok(!self.text.is_empty());
            }
        }
    }

    /// Up to and with the next line feed or carriage return.
    fn read_line(&mut self, bytes: &mut Vec<u8>) -> Result<(), RowFault> {
        loop {
            let rest = self.input.fill_buf().map_err(RowFault::Io)?;
            let end = memchr::memchr2(b'\n', b'\r', rest);
            let length = end.map_or(rest.len(), |end| end + 1);
            if bytes.len() + length > TEXT_ROW_BYTES {
                return Err(RowFault::TooLong);
            }
            bytes.extend_from_slice(&rest[..length]);
            self.input.consume(length);
            self.end += length as u64;
            if end.is_some() || length == 0 {
                return Ok(());
            }
        }
    }

    /// Files that were joined have a byte-order mark in the middle.
    fn trimmed(&self) -> &str {
        self.text.trim_start_matches('\u{feff}').trim_end()
    }

    /// The object on the current line.
    pub fn object(&self) -> Result<Members<'_>, RowFault> {
        serde_json::from_str(self.trimmed()).map_err(|error| RowFault::NoObject(json_fault(&error)))
    }

    /// The bytes before the current line.
    pub fn offset(&self) -> u64 {
        self.start
    }

    /// The number of the current line, from 1.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }
}

/// A JSON string, which is copied only if it has escapes.
#[derive(Debug, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Text<'a> {
    /// The contents of `json`, if it is a string. It must be one whole JSON value.
    #[inline]
    pub fn of(json: &'a str) -> Option<Cow<'a, str>> {
        match json.strip_prefix('"')?.strip_suffix('"')? {
            plain if !plain.contains('\\') => Some(plain.into()),
            _ => serde_json::from_str(json).ok().map(|Text(text)| text),
        }
    }
}

/// The keys of a JSON object in their order, each with the text of its value.
#[derive(Debug)]
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect;

        impl<'de> Visitor<'de> for Collect {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(16);
                while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
                    members.push((key, value.get()));
                }
                Ok(Members(members))
            }
        }

        deserializer.deserialize_map(Collect)
    }
}

/// The text of each element of a JSON array.
pub fn json_elements(json: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(RawValue::get).collect())
}

/// The message of an error in one line of JSON, less the number of that line.
pub fn json_fault(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at character ")
}
