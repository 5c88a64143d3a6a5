//! Takes characters out of a text by their position.

use datafusion::arrow::array::{ArrayRef, Int32Array};
use datafusion::error::Result;

use super::rows::Kind::{Integer, Text};
use super::rows::{
    Stop, collected, count, gives_int, gives_text, integers, integers_or, kinds, sliced, texts,
    written,
};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["substring", "substr"],
        usage: "SUBSTRING(text, start[, length])",
        about: "The characters from `start`, which counts from 1, or from the end if negative; \
                also `SUBSTRING(text FROM start FOR length)`.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Integer, Integer], 2),
            gives_text,
            substring,
        ),
    },
    Declaration {
        names: &["left"],
        usage: "LEFT(text, length)",
        about: "The first characters; none if the length is negative.",
        body: Body::scalar(|given| kinds(given, &[Text, Integer], 2), gives_text, left),
    },
    Declaration {
        names: &["right"],
        usage: "RIGHT(text, length)",
        about: "The last characters; none if the length is negative.",
        body: Body::scalar(|given| kinds(given, &[Text, Integer], 2), gives_text, right),
    },
    Declaration {
        names: &["overlay"],
        usage: "OVERLAY(text PLACING part FROM start [FOR length])",
        about: "Puts the part in the place of `length` characters, by default as many as it has.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text, Integer, Integer], 3),
            gives_text,
            overlay,
        ),
    },
    Declaration {
        names: &["reverse"],
        usage: "REVERSE(text)",
        about: "The characters from last to first.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_text, reverse),
    },
    Declaration {
        names: &["ascii"],
        usage: "ASCII(text)",
        about: "The first byte, which is negative outside ASCII; 0 for empty text.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_int, ascii),
    },
];

/// Where the first `characters` end, if the text has as many.
#[inline]
pub(super) fn after(text: &str, characters: usize) -> Option<usize> {
    if text.as_bytes().get(..characters)?.is_ascii() {
        return Some(characters);
    }
    text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(characters)
}

/// Where the last `characters` start, if the text has as many.
#[inline]
pub(super) fn before(text: &str, characters: usize) -> Option<usize> {
    let start = text.len().checked_sub(characters)?;
    if text.as_bytes()[start..].is_ascii() {
        return Some(start);
    }
    text.char_indices().nth_back(characters - 1).map(|(at, _)| at)
}

fn first(text: &str, characters: usize) -> &str {
    after(text, characters).map_or(text, |end| &text[..end])
}

/// The length as Java counts it, in which a character beyond U+FFFF is two units.
pub(super) fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// Writes `length` of Java's units from `start`. Java writes half a character as `?`.
pub(super) fn push_units(out: &mut String, text: &str, start: usize, length: usize) {
    if text.is_ascii() {
        return out.push_str(first(text.get(start..).unwrap_or_default(), length));
    }
    let part = text.encode_utf16().skip(start).take(length);
    out.extend(char::decode_utf16(part).map(|decoded| decoded.unwrap_or('?')));
}

fn substring(call: &Call) -> Result<ArrayRef> {
    let (texts, starts) = (texts(call, 0)?, integers(call, 1)?);
    let lengths = integers_or(call, 2, i64::MAX)?;
    sliced(call, |row| {
        let (text, start, length) = (texts.get(row)?, starts.get(row)?, lengths.get(row)?);
        let length = usize::try_from(length).map_err(|_| Stop::Null)?;
        let start = match start {
            0.. => after(text, count(start - 1)),
            _ => before(text, count(start.saturating_neg())),
        };
        Ok(start.map_or("", |start| first(&text[start..], length)))
    })
}

fn left(call: &Call) -> Result<ArrayRef> {
    let (texts, lengths) = (texts(call, 0)?, integers(call, 1)?);
    sliced(call, |row| Ok(first(texts.get(row)?, count(lengths.get(row)?))))
}

fn right(call: &Call) -> Result<ArrayRef> {
    let (texts, lengths) = (texts(call, 0)?, integers(call, 1)?);
    sliced(call, |row| {
        let text = texts.get(row)?;
        Ok(&text[before(text, count(lengths.get(row)?)).unwrap_or(0)..])
    })
}

fn overlay(call: &Call) -> Result<ArrayRef> {
    let (texts, parts, starts) = (texts(call, 0)?, texts(call, 1)?, integers(call, 2)?);
    let lengths = (call.arguments.len() > 3).then(|| integers(call, 3)).transpose()?;
    written(call, |row, out| {
        let (text, part, start) = (texts.get(row)?, parts.get(row)?, count(starts.get(row)?));
        let length = match &lengths {
            Some(lengths) => count(lengths.get(row)?),
            None => units(part),
        };
        if !(1..=units(text)).contains(&start) {
            out.push_str(text);
            return Ok(());
        }
        push_units(out, text, 0, start - 1);
        out.push_str(part);
        // Flink drops the rest of the text when nothing is replaced.
        if length > 0 {
            push_units(out, text, length.saturating_add(start - 1), usize::MAX);
        }
        Ok(())
    })
}

fn reverse(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    written(call, |row, out| texts.get(row).map(|text| out.extend(text.chars().rev())))
}

fn ascii(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    collected::<Int32Array, _>(call, |row| {
        Ok(texts.get(row)?.bytes().next().map_or(0, |byte| i32::from(byte as i8)))
    })
}
