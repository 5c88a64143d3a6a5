//! Takes URLs apart, and escapes text for them.

use datafusion::arrow::array::ArrayRef;
use datafusion::error::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::rows::Kind::Text;
use super::rows::{Stop, failure, gives_text, kinds, sliced, texts, texts_or, written};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["parse_url"],
        usage: "PARSE_URL(url, part[, key])",
        about: "The 'PROTOCOL', 'AUTHORITY', 'USERINFO', 'HOST', 'FILE', 'PATH', 'QUERY' or 'REF' \
                of an http, https, ftp, file or mailto URL, or one key of its 'QUERY'.",
        body: Body::scalar(|given| kinds(given, &[Text; 3], 2), gives_text, parse_url),
    },
    Declaration {
        names: &["url_encode"],
        usage: "URL_ENCODE(text)",
        about: "The text as a web form sends it, with `+` for a space.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_text, url_encode),
    },
    Declaration {
        names: &["url_decode"],
        usage: "URL_DECODE(text)",
        about: "The way back from `URL_ENCODE`.",
        body: Body::scalar(|given| kinds(given, &[Text], 1), gives_text, url_decode),
    },
];

/// Java takes a URL with any other for malformed.
const PROTOCOLS: [&str; 5] = ["http", "https", "ftp", "file", "mailto"];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_');

fn cut(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// A part just as it is written. The `url` crate would normalise it, and Java does not.
fn part_of<'a>(url: &'a str, part: &str) -> Option<&'a str> {
    let (protocol, rest) = url.trim_matches(|c| c <= ' ').split_once(':')?;
    let protocol = PROTOCOLS.into_iter().find(|known| known.eq_ignore_ascii_case(protocol))?;
    let (rest, fragment) = cut(rest, '#');
    let (authority, file) = match rest.strip_prefix("//").filter(|rest| !rest.starts_with("//")) {
        Some(rest) => {
            let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            (Some(authority), file)
        }
        None => (None, rest),
    };
    let (user, address) = match cut(authority.unwrap_or_default(), '@') {
        (address, None) => (None, address),
        (_, Some(address)) if address.contains('@') => (None, ""),
        (user, Some(address)) => (Some(user), address),
    };
    let (host, port) = address.split_at(match address.starts_with('[') {
        true => address.find(']')? + 1,
        false => address.find(':').unwrap_or(address.len()),
    });
    if host.contains(|c: char| c.is_ascii_control())
        || !matches!(port, "" | ":") && port.strip_prefix(':')?.parse::<i32>().ok()? < -1
    {
        return None;
    }
    match part {
        "PROTOCOL" => Some(protocol),
        "AUTHORITY" => authority,
        "USERINFO" => user,
        "HOST" => Some(host),
        "FILE" => Some(file),
        "PATH" => Some(cut(file, '?').0),
        "QUERY" => cut(file, '?').1,
        "REF" => fragment,
        _ => None,
    }
}

fn parse_url(call: &Call) -> Result<ArrayRef> {
    let (urls, parts, keys) = (texts(call, 0)?, texts(call, 1)?, texts_or(call, 2, "")?);
    sliced(call, |row| {
        let (part, key) = (parts.get(row)?, keys.get(row)?);
        let found = part_of(urls.get(row)?, part).ok_or(Stop::Null)?;
        if call.arguments.len() == 2 {
            return Ok(found);
        }
        let value = found.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        value.filter(|_| part == "QUERY").ok_or(Stop::Null)
    })
}

fn url_encode(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    written(call, |row, out| {
        let pieces = utf8_percent_encode(texts.get(row)?, ESCAPED);
        out.extend(pieces.map(|piece| if piece == "%20" { "+" } else { piece }));
        Ok(())
    })
}

fn url_decode(call: &Call) -> Result<ArrayRef> {
    let texts = texts(call, 0)?;
    written(call, |row, out| {
        let text = texts.get(row)?;
        let has_digits = |rest: &str| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 2;
        if !text.split('%').skip(1).all(has_digits) {
            return Err(failure(format!("URL_DECODE: a `%` in '{text:.60}' lacks its two digits")));
        }
        for (index, word) in text.split('+').enumerate() {
            out.extend((index > 0).then_some(' '));
            out.push_str(&percent_decode_str(word).decode_utf8_lossy());
        }
        Ok(())
    })
}
