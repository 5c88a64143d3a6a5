//! Finds one text in another, to tell its position, replace it, or split there.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use memchr::memmem::Finder;

use super::cutting::{after, before};
use super::rows::Kind::{Integer, Text};
use super::rows::{
    Stop, check_length, count, counted, failure, gives_int, gives_text, gives_texts, integers,
    integers_or, kinds, listed, sliced, texts, texts_or, written,
};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["locate", "position"],
        usage: "LOCATE(part, text[, start])",
        about: "Where the part first is, from 1, or else 0; also `POSITION(part IN text [FROM start])`.",
        body: Body::scalar(|given| kinds(given, &[Text, Text, Integer], 2), gives_int, locate),
    },
    Declaration {
        names: &["instr"],
        usage: "INSTR(text, part[, start[, n]])",
        about: "Where the part is for the nth time, or else 0; a negative start searches backwards.",
        body: Body::scalar(
            |given| kinds(given, &[Text, Text, Integer, Integer], 2),
            gives_int,
            instr,
        ),
    },
    Declaration {
        names: &["replace"],
        usage: "REPLACE(text, part[, replacement])",
        about: "Replaces the part wherever it is.",
        body: Body::scalar(|given| kinds(given, &[Text, Text, Text], 2), gives_text, replace),
    },
    Declaration {
        names: &["split"],
        usage: "SPLIT(text, separator)",
        about: "The array of the parts. The separator is plain text, not a pattern as in Spark.",
        body: Body::scalar(|given| kinds(given, &[Text, Text], 2), gives_texts, split),
    },
    Declaration {
        names: &["split_index"],
        usage: "SPLIT_INDEX(text, separator, n)",
        about: "The nth part from 0, or null. A number for a separator is a character's code.",
        body: Body::scalar(takes_separator, gives_text, split_index),
    },
];

fn takes_separator(given: &[DataType]) -> Option<Vec<DataType>> {
    kinds(given, &[Text, Text, Integer], 3)
}

/// Prepares a search once for as long as the rows look for the same part.
struct Search<'a>(Finder<'a>);

impl<'a> Search<'a> {
    fn new() -> Self {
        Self(Finder::new(""))
    }

    #[inline]
    fn of(&mut self, part: &'a str) -> &Finder<'a> {
        if self.0.needle() != part.as_bytes() {
            self.0 = Finder::new(part);
        }
        &self.0
    }
}

/// The parts between the matches of a separator that is not empty.
fn parts<'a>(text: &'a str, separator: &Finder<'_>) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = separator.find(text.as_bytes());
        rest = end.map(|end| &text[end + separator.needle().len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// The position from 1 of the `nth` match that starts after `skipped` characters, or 0.
fn position(text: &str, part: &Finder<'_>, skipped: usize, nth: usize) -> usize {
    if part.needle().is_empty() {
        return 1;
    }
    let Some(mut from) = after(text, skipped) else { return 0 };
    for _ in 0..nth {
        let Some(found) = part.find(&text.as_bytes()[from..]) else { return 0 };
        from += found + 1;
    }
    text[..from - 1].chars().count() + 1
}

/// The same from the end, for a match that ends before the last `skipped` characters.
fn position_backwards(text: &str, part: &str, skipped: usize, nth: usize) -> usize {
    let Some(last) = part.chars().next_back() else { return text.chars().count() + 1 };
    let Some(mut end) = before(text, skipped) else { return 0 };
    let mut start = 0;
    for _ in 0..nth {
        let Some(found) = text[..end].rfind(part) else { return 0 };
        (start, end) = (found, found + part.len() - last.len_utf8());
    }
    text[..start].chars().count() + 1
}

fn locate(call: &Call) -> Result<ArrayRef> {
    let (parts, texts, starts) = (texts(call, 0)?, texts(call, 1)?, integers_or(call, 2, 1)?);
    let mut search = Search::new();
    counted(call, |row| {
        let skipped = count(starts.get(row)?).saturating_sub(1);
        Ok(position(texts.get(row)?, search.of(parts.get(row)?), skipped, 1))
    })
}

fn instr(call: &Call) -> Result<ArrayRef> {
    let (texts, parts) = (texts(call, 0)?, texts(call, 1)?);
    let (starts, occurrences) = (integers_or(call, 2, 1)?, integers_or(call, 3, 1)?);
    let mut search = Search::new();
    counted(call, |row| {
        let (text, part) = (texts.get(row)?, parts.get(row)?);
        match (starts.get(row)?, count(occurrences.get(row)?)) {
            (_, 0) => Err(failure("the fourth argument of INSTR must be 1 or more")),
            (0, _) => Ok(0),
            (start @ 1.., nth) => Ok(position(text, search.of(part), count(start - 1), nth)),
            (start, nth) => Ok(position_backwards(text, part, count(-(start + 1)), nth)),
        }
    })
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (texts, olds, news) = (texts(call, 0)?, texts(call, 1)?, texts_or(call, 2, "")?);
    let mut search = Search::new();
    written(call, |row, out| {
        let (text, old, new) = (texts.get(row)?, olds.get(row)?, news.get(row)?);
        let mut gap = "";
        let push = |part| {
            out.extend([std::mem::replace(&mut gap, new), part]);
            check_length(out.len())
        };
        match old {
            "" => text.split("").try_for_each(push),
            _ => parts(text, search.of(old)).try_for_each(push),
        }
    })
}

fn split(call: &Call) -> Result<ArrayRef> {
    let (texts, separators) = (texts(call, 0)?, texts(call, 1)?);
    let mut search = Search::new();
    listed(call, |row, list| {
        let push = |part: &str| list.append_value(part);
        match (texts.get(row)?, separators.get(row)?) {
            ("", _) => {}
            (text, "") => text.split_inclusive(|_| true).for_each(push),
            (text, separator) => parts(text, search.of(separator)).for_each(push),
        }
        Ok(())
    })
}

/// Java's `Character.isWhitespace`.
fn is_java_space(c: char) -> bool {
    matches!(c, '\x1c'..='\x1f')
        || c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

fn split_index(call: &Call) -> Result<ArrayRef> {
    let (texts, separators, indices) = (texts(call, 0)?, texts(call, 1)?, integers(call, 2)?);
    let is_code = call.arguments.get(1).is_some_and(|given| given.data_type().is_integer());
    let mut search = Search::new();
    sliced(call, |row| {
        let index = usize::try_from(indices.get(row)?).map_err(|_| Stop::Null)?;
        let part = match (texts.get(row)?, separators.get(row)?) {
            ("", _) => None,
            (text, code) if is_code => {
                let code = code.parse::<u8>().ok().filter(|code| *code > 0);
                code.and_then(|code| text.split(char::from(code)).nth(index))
            }
            (text, "") => text.split(is_java_space).nth(index),
            (text, separator) => parts(text, search.of(separator)).nth(index),
        };
        part.ok_or(Stop::Null)
    })
}
