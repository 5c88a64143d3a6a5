//! The log has text in its column's character set.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use crate::mysql::bytes::{big_endian, little_endian};
use crate::mysql::errors::Explained;
use crate::mysql::sql::quoted;

#[derive(Clone, Default)]
pub(in crate::mysql) enum Charset {
    #[default]
    Utf8,
    Utf16(fn(&[u8]) -> u64),
    Utf32,
    /// The character for each code of up to three bytes, and whether ASCII's stand for themselves.
    Listed(Arc<HashMap<u32, char>>, bool),
}

impl Charset {
    /// Asks the server, whose tables differ here and there from the standards of the same names.
    pub(in crate::mysql) async fn load(name: &str, connection: &mut Conn) -> Result<Self> {
        let longer = match name {
            "utf8mb4" | "utf8mb3" | "utf8" | "binary" => return Ok(Self::Utf8),
            "ucs2" | "utf16" => return Ok(Self::Utf16(big_endian)),
            "utf16le" => return Ok(Self::Utf16(little_endian)),
            "utf32" => return Ok(Self::Utf32),
            "ujis" | "eucjpms" => "(0, 143)",
            "big5" | "sjis" | "cp932" | "euckr" | "gb2312" | "gbk" | "gb18030" => "(0)",
            _ => "(-1)",
        };
        let query = format!(
            "WITH RECURSIVE bytes (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM bytes WHERE n < 255), \
             codes (code) AS (SELECT n FROM bytes UNION ALL SELECT a.n * 65536 + b.n * 256 + c.n \
               FROM bytes a, bytes b, bytes c WHERE a.n IN {longer} AND b.n > 127) \
             SELECT code, CONVERT(CONVERT(CHAR(code) USING {}) USING utf8mb4) FROM codes",
            quoted(name)
        );
        let rows: Vec<(u32, Option<Vec<u8>>)> = connection.query(query).await.explained()?;
        let characters = rows.into_iter().filter_map(|(code, text)| {
            let character: char = String::from_utf8(text?).ok()?.parse().ok()?;
            (character != '?' || code == 63).then_some((code, character))
        });
        let characters: HashMap<_, _> = characters.collect();
        let has_ascii =
            (0..128_u8).all(|code| characters.get(&u32::from(code)) == Some(&char::from(code)));
        Ok(Self::Listed(Arc::new(characters), has_ascii))
    }

    #[inline]
    pub(in crate::mysql) fn read<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
        let text = match self {
            Self::Utf8 => std::str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Self::Listed(_, true) if bytes.is_ascii() => {
                std::str::from_utf8(bytes).ok().map(Cow::Borrowed)
            }
            Self::Listed(characters, _) => listed(characters, bytes).map(Cow::Owned),
            Self::Utf16(number) => {
                char::decode_utf16(bytes.chunks(2).map(|unit| number(unit) as u16))
                    .map(Result::ok)
                    .collect()
            }
            Self::Utf32 => {
                bytes.chunks(4).map(|unit| char::from_u32(big_endian(unit) as u32)).collect()
            }
        };
        text.context("the log has a character that only the server can convert")
    }
}

fn listed(characters: &HashMap<u32, char>, mut bytes: &[u8]) -> Option<String> {
    let mut text = String::with_capacity(bytes.len());
    while !bytes.is_empty() {
        let found = |size| Some((characters.get(&(big_endian(bytes.get(..size)?) as u32))?, size));
        let (character, size) = (1..=3).find_map(found)?;
        text.push(*character);
        bytes = &bytes[size..];
    }
    Some(text)
}
