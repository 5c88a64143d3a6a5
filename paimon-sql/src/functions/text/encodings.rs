//! Turns text into bytes and digits, and back.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use datafusion::arrow::array::{ArrayRef, BinaryViewArray};
use datafusion::error::Result;

use super::hashes::takes_bytes;
use super::rows::Kind::{Bytes, Text};
use super::rows::{
    Row, Stop, bytes, collected, failure, gives_bytes, gives_text, kinds, texts, written,
};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["to_base64", "base64"],
        usage: "TO_BASE64(text)",
        about: "Text or bytes in Base64, on one line.",
        body: Body::scalar(takes_bytes, gives_text, to_base64),
    },
    Declaration {
        names: &["from_base64"],
        usage: "FROM_BASE64(text)",
        about: "The text that Base64 stands for.",
        body: Body::scalar(takes_bytes, gives_text, from_base64),
    },
    Declaration {
        names: &["unbase64"],
        usage: "UNBASE64(text)",
        about: "The bytes that Base64 stands for. It may have line breaks.",
        body: Body::scalar(takes_bytes, gives_bytes, unbase64),
    },
    Declaration {
        names: &["unhex"],
        usage: "UNHEX(text)",
        about: "The bytes that hexadecimal digits stand for, or null.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_bytes, unhex),
    },
    Declaration {
        names: &["encode"],
        usage: "ENCODE(text, charset)",
        about: "The bytes of the text in UTF-8, UTF-16, UTF-16BE, UTF-16LE, ISO-8859-1 or US-ASCII.",
        body: Body::scalar(|given| kinds(given, &[Text, Text], 2), gives_bytes, encode),
    },
    Declaration {
        names: &["decode"],
        usage: "DECODE(bytes, charset)",
        about: "The text that the bytes stand for in one of the charsets of `ENCODE`.",
        body: Body::scalar(|given| kinds(given, &[Bytes, Text], 2), gives_text, decode),
    },
];

pub(super) const LOWER_DIGITS: &[u8; 16] = b"0123456789abcdef";
pub(super) const UPPER_DIGITS: &[u8; 16] = b"0123456789ABCDEF";

/// Reads as Java does, with or without padding.
pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(super) fn push_hex(out: &mut String, bytes: &[u8], digits: &[u8; 16]) {
    out.reserve(2 * bytes.len());
    for byte in bytes {
        out.extend([byte >> 4, byte & 15].map(|half| char::from(digits[usize::from(half)])));
    }
}

fn to_base64(call: &Call) -> Result<ArrayRef> {
    let values = bytes(call, 0)?;
    written(call, |row, out| values.get(row).map(|value| BASE64.encode_string(value, out)))
}

fn read_base64(digits: &[u8], out: &mut Vec<u8>) -> Row<()> {
    out.clear();
    BASE64
        .decode_vec(digits, out)
        .map_err(|_| failure(format!("'{:.60}' is not Base64", String::from_utf8_lossy(digits))))
}

fn from_base64(call: &Call) -> Result<ArrayRef> {
    let (values, mut decoded) = (bytes(call, 0)?, Vec::new());
    written(call, |row, out| {
        read_base64(values.get(row)?, &mut decoded)?;
        out.push_str(&String::from_utf8_lossy(&decoded));
        Ok(())
    })
}

fn unbase64(call: &Call) -> Result<ArrayRef> {
    let (values, mut digits) = (bytes(call, 0)?, Vec::new());
    collected::<BinaryViewArray, _>(call, |row| {
        let mut decoded = Vec::new();
        digits.clear();
        digits.extend(values.get(row)?.iter().filter(|byte| !byte.is_ascii_whitespace()));
        read_base64(&digits, &mut decoded).map(|()| decoded)
    })
}

fn unhex(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    collected::<BinaryViewArray, _>(call, |row| {
        let digits = texts.get(row)?;
        let is_odd = digits.len() % 2 == 1;
        let decoded = if is_odd { hex::decode(format!("0{digits}")) } else { hex::decode(digits) };
        decoded.map_err(|_| Stop::Null)
    })
}

#[derive(Clone, Copy)]
enum Charset {
    Utf8,
    /// One byte for each character up to this one.
    Narrow(u8),
    Utf16 {
        is_big_endian: bool,
        has_mark: bool,
    },
}

const CHARSETS: [(&[&str], Charset); 6] = [
    (&["UTF-8", "UTF8"], Charset::Utf8),
    (&["US-ASCII", "ASCII"], Charset::Narrow(0x7f)),
    (&["ISO-8859-1", "LATIN1"], Charset::Narrow(0xff)),
    (&["UTF-16", "UTF16"], Charset::Utf16 { is_big_endian: true, has_mark: true }),
    (&["UTF-16BE"], Charset::Utf16 { is_big_endian: true, has_mark: false }),
    (&["UTF-16LE"], Charset::Utf16 { is_big_endian: false, has_mark: false }),
];

fn charset(name: &str) -> Row<Charset> {
    let is_named = |names: &[&str]| names.iter().any(|own| own.eq_ignore_ascii_case(name));
    let found = CHARSETS.into_iter().find(|(names, _)| is_named(names));
    found.map(|(_, charset)| charset).ok_or_else(|| {
        let known = CHARSETS.map(|(names, _)| names[0]).join(", ");
        failure(format!(
            "the charset '{name}' is not one of {known}; for digits use HEX, UNHEX, TO_BASE64 or UNBASE64"
        ))
    })
}

fn encode(call: &Call) -> Result<ArrayRef> {
    let (texts, names) = (texts(call, 0)?, texts(call, 1)?);
    collected::<BinaryViewArray, std::borrow::Cow<[u8]>>(call, |row| {
        let text = texts.get(row)?;
        Ok(match charset(names.get(row)?)? {
            Charset::Utf8 => text.as_bytes().into(),
            Charset::Narrow(last) => {
                let byte = |c| u8::try_from(c).ok().filter(|byte| *byte <= last).unwrap_or(b'?');
                text.chars().map(byte).collect()
            }
            Charset::Utf16 { is_big_endian, has_mark } => {
                let mark = (has_mark && !text.is_empty()).then_some(0xfeff);
                let bytes = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                mark.into_iter().chain(text.encode_utf16()).flat_map(bytes).collect()
            }
        })
    })
}

fn decode(call: &Call) -> Result<ArrayRef> {
    const UNKNOWN: char = char::REPLACEMENT_CHARACTER;
    let (values, names) = (bytes(call, 0)?, texts(call, 1)?);
    written(call, |row, out| {
        let value = values.get(row)?;
        match charset(names.get(row)?)? {
            Charset::Utf8 => out.push_str(&String::from_utf8_lossy(value)),
            Charset::Narrow(last) => out
                .extend(value.iter().map(|&byte| if byte <= last { byte.into() } else { UNKNOWN })),
            Charset::Utf16 { is_big_endian, has_mark } => {
                let (is_big_endian, value) = match value {
                    [0xfe, 0xff, rest @ ..] if has_mark => (true, rest),
                    [0xff, 0xfe, rest @ ..] if has_mark => (false, rest),
                    _ => (is_big_endian, value),
                };
                let unit = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let (pairs, odd) = value.as_chunks();
                let decoded = char::decode_utf16(pairs.iter().copied().map(unit));
                out.extend(
                    decoded.map(|c| c.unwrap_or(UNKNOWN)).chain(odd.iter().map(|_| UNKNOWN)),
                );
            }
        }
        Ok(())
    })
}
