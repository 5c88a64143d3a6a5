//! MySQL's binary JSON as the text that the server gives for it.

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::decimal;
use super::time::{Clock, Moment};
use crate::mysql::bytes::{Bytes, little_endian};

/// The server's own limit.
const DEEPEST: u8 = 100;

pub(super) fn text(bytes: &[u8]) -> Result<String> {
    let Some((tag, rest)) = bytes.split_first() else { return Ok("null".into()) };
    let mut text = Vec::with_capacity(bytes.len());
    write(*tag, Bytes(rest), 0, &mut text)?;
    Ok(String::from_utf8(text)?)
}

fn write(tag: u8, mut value: Bytes<'_>, depth: u8, out: &mut Vec<u8>) -> Result<()> {
    ensure!(depth <= DEEPEST, "a JSON value is nested too deeply");
    let scalar = match tag {
        0..=3 => return container(tag < 2, if tag & 1 == 0 { 2 } else { 4 }, value, depth, out),
        4 => match value.byte()? {
            0 => "null".into(),
            literal => (literal == 1).to_string(),
        },
        5 => (value.number(2)? as i16).to_string(),
        6 => value.number(2)?.to_string(),
        7 => (value.number(4)? as i32).to_string(),
        8 => value.number(4)?.to_string(),
        9 => (value.number(8)? as i64).to_string(),
        10 => value.number(8)?.to_string(),
        11 => double(f64::from_bits(value.number(8)?)),
        12 => return string(sized(value)?, out),
        15 => opaque(value.byte()?, sized(value)?)?,
        _ => bail!("a JSON value has an unknown type"),
    };
    out.extend(scalar.as_bytes());
    Ok(())
}

/// A count and a size, an entry for each key, one for each value, and what the entries point at.
fn container(
    is_object: bool,
    width: usize,
    all: Bytes<'_>,
    depth: u8,
    out: &mut Vec<u8>,
) -> Result<()> {
    let from = |offset: u64| {
        let mut rest = all;
        rest.take(offset as usize).map(|_| rest)
    };
    let mut values = all;
    let count = values.number(width)? as usize;
    values.take(width)?;
    let mut keys = Bytes(values.take(if is_object { count * (width + 2) } else { 0 })?);
    out.push(if is_object { b'{' } else { b'[' });
    for index in 0..count {
        if index > 0 {
            out.extend(b", ");
        }
        if is_object {
            string(from(keys.number(width)?)?.take(keys.number(2)? as usize)?, out)?;
            out.extend(b": ");
        }
        let (tag, entry) = (values.byte()?, values.take(width)?);
        let is_inline = matches!((tag, width), (4..=6, _) | (7 | 8, 4));
        let value = if is_inline { Bytes(entry) } else { from(little_endian(entry))? };
        write(tag, value, depth + 1, out)?;
    }
    out.push(if is_object { b'}' } else { b']' });
    Ok(())
}

/// The size comes first, seven bits to the byte.
fn sized(mut value: Bytes<'_>) -> Result<&[u8]> {
    let mut size = 0;
    for shift in (0..35).step_by(7) {
        let byte = value.byte()?;
        size |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    value.take(size)
}

fn string(bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    Ok(serde_json::to_writer(out, std::str::from_utf8(bytes)?)?)
}

fn double(number: f64) -> String {
    let scientific = format!("{number:e}");
    let exponent = scientific.split_once('e').and_then(|(_, exponent)| exponent.parse().ok());
    match exponent.unwrap_or(0) {
        -15..15 if number.fract() == 0.0 => format!("{number}.0"),
        -15.. if number.fract() != 0.0 => number.to_string(),
        _ => scientific,
    }
}

/// A value of one of SQL's types.
fn opaque(column_type: u8, bytes: &[u8]) -> Result<String> {
    let packed = || little_endian(bytes) as i64;
    let parts = || (packed().unsigned_abs() >> 24, (packed().unsigned_abs() & 0xff_ffff) as u32);
    let moment = || Moment::of_bits(parts().0, parts().1);
    let text = match (column_type, bytes) {
        (246, [precision, scale, digits @ ..]) => return decimal::text(digits, *precision, *scale),
        (10, _) => moment().text(None),
        (7 | 12, _) => moment().text(Some(6)),
        (11, _) => Clock::of_bits(packed() < 0, parts().0, parts().1).text(6),
        _ => {
            let lines: Vec<_> = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
            format!("base64:type{column_type}:{}", lines.join("\n"))
        }
    };
    Ok(serde_json::to_string(&text)?)
}
