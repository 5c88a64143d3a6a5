//! Reads a script as editors save it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

/// The text of a file, or of standard input, with `\n` for every line end.
pub(crate) fn read(file: Option<&Path>) -> Result<String> {
    let (source, bytes) = match file {
        Some(path) => (path.display().to_string(), std::fs::read(path)),
        None => {
            let mut bytes = Vec::new();
            ("standard input".to_owned(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        }
    };
    let text = bytes.map_err(Into::into).and_then(|bytes| decode(&bytes));
    Ok(text
        .with_context(|| format!("cannot read {source}"))?
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

fn decode(bytes: &[u8]) -> Result<String> {
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0, ..] | [_, 0, ..] => {
            bail!("it looks like UTF-16 without a byte-order mark; save it as UTF-8")
        }
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => match std::str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => {
                let line = rest[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
                bail!("line {line} is not UTF-8; save the file as UTF-8")
            }
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
    text.ok().filter(|_| odd_byte.is_empty()).ok_or_else(|| anyhow!("it is damaged UTF-16"))
}
