//! Checks a JSON object and finds one of its keys, in one pass.
//!
//! Anything but the plainest spelling makes it give up, and leaves the document to `serde_json`.

/// The text of the last value of that key. `None` also if it gives up.
#[inline]
pub(super) fn find<'a>(document: &'a str, key: &str) -> Option<&'a str> {
    let (bytes, mut found) = (document.as_bytes(), None);
    let past = |at: usize, mark: u8| {
        let at = at + usize::from(bytes.get(at) == Some(&b' '));
        (*bytes.get(at)? == mark).then_some(at + 1)
    };
    let mut at = past(0, b'{')?;
    loop {
        let key_start = past(at, b'"')?;
        let key_end = closing_quote(bytes, key_start)?;
        let start = past(key_end + 1, b':')?;
        let start = start + usize::from(bytes.get(start) == Some(&b' '));
        let end = value_end(document, start)?;
        if key_end - key_start == key.len() && bytes[key_start..key_end].iter().eq(key.as_bytes()) {
            found = Some(document.get(start..end)?);
        }
        match past(end, b',') {
            Some(next) => at = next,
            None => return past(end, b'}').and(found),
        }
    }
}

/// Of a string without escapes.
#[inline]
fn closing_quote(bytes: &[u8], start: usize) -> Option<usize> {
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ');
    let end = start + bytes.get(start..)?.iter().position(is_special)?;
    (bytes[end] == b'"').then_some(end)
}

#[inline]
fn value_end(document: &str, start: usize) -> Option<usize> {
    let bytes = document.as_bytes();
    let plain = match bytes.get(start)? {
        b'"' => closing_quote(bytes, start + 1).map(|end| end + 1),
        b'1'..=b'9' => {
            let end = start + bytes[start..].iter().position(|byte| !byte.is_ascii_digit())?;
            matches!(bytes[end], b',' | b'}').then_some(end)
        }
        _ => None,
    };
    plain.or_else(|| {
        let rest = document.get(start..).filter(|rest| !rest.starts_with(|c| c <= ' '))?;
        Some(start + super::document::Json::parse(rest)?.text().len())
    })
}
