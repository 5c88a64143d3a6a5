//! Walks JSON where it lies, with no tree, and spells it as Flink does.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array};
use serde_json::value::RawValue;

use crate::functions::numbers::to_text;
use crate::functions::text::encodings::{UPPER_DIGITS, push_hex};
use crate::functions::text::rows::{Row, failure};

const DEEPEST: usize = 200;

/// The text of one value, which is known to be well formed.
#[derive(Clone, Copy)]
pub(super) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    /// As in Flink, whatever follows the first value is ignored.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        Some(Self(values.next()?.ok()?.get()))
    }

    /// The value of a key, if the text is a plainly spelled object that has it.
    #[inline]
    pub(super) fn member_of(text: &'a str, key: &str) -> Option<Self> {
        super::member::find(text, key).map(Self)
    }

    pub(super) fn text(self) -> &'a str {
        self.0
    }

    pub(super) fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub(super) fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub(super) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn is_scalar(self) -> bool {
        !self.is_array() && !self.is_object()
    }

    /// An array's elements, or an object's keys and values in turn.
    pub(super) fn children(self) -> impl Iterator<Item = Json<'a>> {
        let mut rest = if self.is_scalar() { "" } else { &self.0[1..self.0.len() - 1] };
        std::iter::from_fn(move || {
            let start =
                rest.bytes().position(|byte| byte > b' ' && byte != b',' && byte != b':')?;
            let (value, after) = rest[start..].split_at(length(&rest.as_bytes()[start..]));
            rest = after;
            Some(Json(value))
        })
    }

    /// The keys and values of an object.
    pub(super) fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((children.next()?.string()?, children.next()?)))
    }

    /// A key that is repeated keeps its first place and its last value.
    pub(super) fn distinct_members(self) -> Vec<(Cow<'a, str>, Json<'a>)> {
        let mut values: HashMap<_, _> = self.members().collect();
        self.members().filter_map(|(key, _)| values.remove_entry(&key)).collect()
    }

    pub(super) fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        Some(if inner.bytes().any(|byte| byte == b'\\') {
            unescaped(inner).into()
        } else {
            inner.into()
        })
    }

    /// Writes a string without its quotes, and any other value as JSON.
    pub(super) fn push_plain(self, out: &mut String) -> Row<()> {
        self.string().map(|text| out.push_str(&text)).map_or_else(|| self.push(out), Ok)
    }

    /// Writes it with no spaces, and its fractions as Java's doubles.
    pub(super) fn push(self, out: &mut String) -> Row<()> {
        self.push_within(out, 0)
    }

    fn push_within(self, out: &mut String, depth: usize) -> Row<()> {
        if depth > DEEPEST {
            return Err(failure(format!("JSON is nested more than {DEEPEST} levels deep")));
        }
        if self.is_array() {
            return push_array(out, self.children(), |out, one| one.push_within(out, depth + 1));
        }
        if self.is_object() {
            let members = self.distinct_members();
            return push_object(out, members, |out, one| one.push_within(out, depth + 1));
        }
        match (self.string(), self.0.parse::<f64>()) {
            (Some(text), _) => push_quoted(out, &text),
            (_, Ok(number)) if self.0.contains(['.', 'e', 'E']) => {
                let number: ArrayRef = Arc::new(Float64Array::from(vec![number]));
                out.push_str(to_text(&number)?.value(0));
            }
            _ => out.push_str(if self.0 == "-0" { "0" } else { self.0 }),
        }
        Ok(())
    }
}

/// The length of the value with which well-formed JSON starts.
fn length(json: &[u8]) -> usize {
    if !matches!(json.first(), Some(b'"' | b'[' | b'{')) {
        return json.iter().position(|byte| *byte <= b' ' || *byte == b',').unwrap_or(json.len());
    }
    let (mut at, mut depth, mut is_quoted) = (0, 0_usize, false);
    while let Some(byte) = json.get(at) {
        match (byte, is_quoted) {
            (b'"', _) => is_quoted = !is_quoted,
            (b'\\', true) => at += 1,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 && !is_quoted {
            break;
        }
    }
    at
}

/// `serde_json` would refuse half a character, which Java writes as `?`.
fn unescaped(inner: &str) -> String {
    let (mut units, mut rest) = (Vec::with_capacity(inner.len()), inner.encode_utf16());
    while let Some(unit) = rest.next() {
        let escape = if unit == u16::from(b'\\') { rest.next() } else { None };
        units.push(match escape.map(|letter| letter as u8) {
            None => unit,
            Some(b'b') => 0x08,
            Some(b't') => 0x09,
            Some(b'n') => 0x0a,
            Some(b'f') => 0x0c,
            Some(b'r') => 0x0d,
            Some(b'u') => {
                let digits = rest.by_ref().take(4).filter_map(|d| char::from(d as u8).to_digit(16));
                digits.fold(0, |unit, digit| unit << 4 | digit as u16)
            }
            Some(other) => other.into(),
        });
    }
    char::decode_utf16(units).map(|c| c.unwrap_or('?')).collect()
}

/// `serde_json` would write the digits of an escape in lower case.
pub(super) fn push_quoted(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\x08' => out.push_str(r"\b"),
            '\t' => out.push_str(r"\t"),
            '\n' => out.push_str(r"\n"),
            '\x0c' => out.push_str(r"\f"),
            '\r' => out.push_str(r"\r"),
            ..' ' => {
                out.push_str(r"\u00");
                push_hex(out, &[c as u8], UPPER_DIGITS);
            }
            _ => out.push(c),
        }
    }
    out.push('"');
}

pub(super) fn push_array<T>(
    out: &mut String,
    elements: impl IntoIterator<Item = T>,
    mut push: impl FnMut(&mut String, T) -> Row<()>,
) -> Row<()> {
    out.push('[');
    for (index, element) in elements.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        push(out, element)?;
    }
    out.push(']');
    Ok(())
}

pub(super) fn push_object<T>(
    out: &mut String,
    members: impl IntoIterator<Item = (impl AsRef<str>, T)>,
    mut push: impl FnMut(&mut String, T) -> Row<()>,
) -> Row<()> {
    out.push('{');
    for (index, (key, value)) in members.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        push_quoted(out, key.as_ref());
        out.push(':');
        push(out, value)?;
    }
    out.push('}');
    Ok(())
}
