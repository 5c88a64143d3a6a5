//! The functions that take one of Java's regular expressions.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, MapBuilder, MapFieldNames, StringViewBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;

use super::java_regex::{Pattern, Patterns};
use super::rows::Kind::{Integer, Text};
use super::rows::{
    Row, Stop, check_length, counted, failure, gives_boolean, gives_int, gives_text, gives_texts,
    integers_or, kinds, listed, settled, sliced, takes_only_text, tested, texts, texts_or, written,
};
use crate::functions::scalar::Call;
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["regexp"],
        usage: "REGEXP(text, pattern)",
        about: "Whether the pattern matches anywhere. An empty one never does.",
        body: Body::scalar(takes_pattern, gives_boolean, |call| is_found(call, false)),
    },
    Declaration {
        names: &["rlike", "regexp_like"],
        usage: "RLIKE(text, pattern)",
        about: "Whether the pattern matches anywhere; also `text [NOT] RLIKE pattern`.",
        body: Body::scalar(takes_pattern, gives_boolean, |call| is_found(call, true)),
    },
    Declaration {
        names: &["regexp_replace"],
        usage: "REGEXP_REPLACE(text, pattern, replacement)",
        about: "Replaces every match. The replacement is plain text, so `$1` names no group.",
        body: Body::scalar(|given| kinds(given, &[Text; 3], 3), gives_text, replace),
    },
    Declaration {
        names: &["regexp_extract"],
        usage: "REGEXP_EXTRACT(text, pattern[, group])",
        about: "The first match, or a group of it; null if there is none.",
        body: Body::scalar(takes_group, gives_text, extract),
    },
    Declaration {
        names: &["regexp_substr"],
        usage: "REGEXP_SUBSTR(text, pattern)",
        about: "The first match, or null.",
        body: Body::scalar(takes_pattern, gives_text, extract),
    },
    Declaration {
        names: &["regexp_extract_all"],
        usage: "REGEXP_EXTRACT_ALL(text, pattern[, group])",
        about: "The array of a group of every match: by default the first, and 0 for all of it.",
        body: Body::scalar(takes_group, gives_texts, extract_all),
    },
    Declaration {
        names: &["regexp_count"],
        usage: "REGEXP_COUNT(text, pattern)",
        about: "The number of matches.",
        body: Body::scalar(takes_pattern, gives_int, count_matches),
    },
    Declaration {
        names: &["regexp_instr"],
        usage: "REGEXP_INSTR(text, pattern)",
        about: "Where the first match is, from 1, or else 0.",
        body: Body::scalar(takes_pattern, gives_int, first_position),
    },
    Declaration {
        names: &["is_alpha"],
        usage: "IS_ALPHA(text)",
        about: "Whether the text is one or more letters. Null is not.",
        body: Body::scalar(takes_only_text, gives_boolean, |call| is_all(call, r"\A\p{L}+\z")),
    },
    Declaration {
        names: &["is_digit"],
        usage: "IS_DIGIT(text)",
        about: "Whether the text is one or more digits. Null is not.",
        body: Body::scalar(takes_only_text, gives_boolean, |call| is_all(call, r"\A\p{Nd}+\z")),
    },
    Declaration {
        names: &["is_decimal"],
        usage: "IS_DECIMAL(text)",
        about: "Whether Java reads the text as a number. Null is none.",
        body: Body::scalar(takes_only_text, gives_boolean, |call| is_all(call, NUMBER)),
    },
    Declaration {
        names: &["str_to_map"],
        usage: "STR_TO_MAP(text[, between_pairs, after_key])",
        about: "The map of the text's pairs. The separators are patterns, by default `,` and `=`.",
        body: Body::scalar(
            |given| kinds(given, &[Text; 3], 1).filter(|types| types.len() != 2),
            |_| Ok(maps().finish().data_type().clone()),
            str_to_map,
        ),
    },
];

/// What Java reads as a `long` or as a `double`.
const NUMBER: &str = r"(?x) \A (?: [+-]? \p{Nd}+ | [\x00-\x20]* [+-]? (?: NaN | Infinity |
    (?: (?: \d+ \.? \d* | \. \d+ ) (?: [eE] [+-]? \d+ )?
      | 0[xX] (?: \p{XDigit}+ \.? \p{XDigit}* | \. \p{XDigit}+ ) [pP] [+-]? \d+ ) [dDfF]?
    ) [\x00-\x20]* ) \z";

fn takes_pattern(given: &[DataType]) -> Option<Vec<DataType>> {
    kinds(given, &[Text, Text], 2)
}

fn takes_group(given: &[DataType]) -> Option<Vec<DataType>> {
    kinds(given, &[Text, Text, Integer], 2)
}

fn is_found(call: &Call, if_empty: bool) -> Result<ArrayRef> {
    let (texts, patterns, mut compiled) = (texts(call, 0)?, texts(call, 1)?, Patterns::default());
    tested(call, |row| match (texts.get(row)?, patterns.get(row)?) {
        (_, "") => Ok(if_empty),
        (text, pattern) => compiled.get(pattern)?.is_match(text),
    })
}

fn is_all(call: &Call, pattern: &str) -> Result<ArrayRef> {
    let (texts, mut compiled) = (texts(call, 0)?, Patterns::default());
    tested(call, |row| {
        texts.get(row).map_or(Ok(false), |text| compiled.get(pattern)?.is_match(text))
    })
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (texts, patterns, replacements) = (texts(call, 0)?, texts(call, 1)?, texts(call, 2)?);
    let mut compiled = Patterns::default();
    written(call, |row, out| {
        let (text, replacement, mut done) = (texts.get(row)?, replacements.get(row)?, 0);
        for found in compiled.get(patterns.get(row)?)?.matches(text, 0) {
            let whole = found?.whole;
            out.extend([&text[done..whole.start], replacement]);
            check_length(out.len())?;
            done = whole.end;
        }
        out.push_str(&text[done..]);
        Ok(())
    })
}

fn extract(call: &Call) -> Result<ArrayRef> {
    let (texts, patterns, groups) = (texts(call, 0)?, texts(call, 1)?, integers_or(call, 2, 0)?);
    let mut compiled = Patterns::default();
    sliced(call, |row| {
        let (text, pattern) = (texts.get(row)?, compiled.get(patterns.get(row)?)?);
        let group = pattern.group(groups.get(row)?).ok_or(Stop::Null)?;
        let found = pattern.matches(text, group).next().ok_or(Stop::Null)??;
        Ok(&text[found.group.ok_or(Stop::Null)?])
    })
}

fn extract_all(call: &Call) -> Result<ArrayRef> {
    let (texts, patterns, groups) = (texts(call, 0)?, texts(call, 1)?, integers_or(call, 2, 1)?);
    let mut compiled = Patterns::default();
    listed(call, |row, list| {
        let (text, source, group) = (texts.get(row)?, patterns.get(row)?, groups.get(row)?);
        let pattern = compiled.get(source)?;
        let missing = || failure(format!("the pattern '{source}' has no group {group}"));
        for found in pattern.matches(text, pattern.group(group).ok_or_else(missing)?) {
            list.append_value(&text[found?.group.unwrap_or_default()]);
        }
        Ok(())
    })
}

fn count_matches(call: &Call) -> Result<ArrayRef> {
    let (texts, patterns, mut compiled) = (texts(call, 0)?, texts(call, 1)?, Patterns::default());
    counted(call, |row| {
        let text = texts.get(row)?;
        compiled.get(patterns.get(row)?)?.matches(text, 0).map(|found| found.map(|_| 1_usize)).sum()
    })
}

fn first_position(call: &Call) -> Result<ArrayRef> {
    let (texts, patterns, mut compiled) = (texts(call, 0)?, texts(call, 1)?, Patterns::default());
    counted(call, |row| {
        let text = texts.get(row)?;
        let found = compiled.get(patterns.get(row)?)?.matches(text, 0).next().transpose()?;
        Ok(found.map_or(0, |found| text[..found.whole.start].chars().count() + 1))
    })
}

fn maps() -> MapBuilder<StringViewBuilder, StringViewBuilder> {
    let names = MapFieldNames { entry: "entries".into(), key: "key".into(), value: "value".into() };
    MapBuilder::new(Some(names), StringViewBuilder::new(), StringViewBuilder::new())
}

/// Where a text is split. As in Java, an empty match at its start does not count.
fn cuts<'a>(
    text: &'a str,
    separator: &'a Pattern,
) -> impl Iterator<Item = Row<std::ops::Range<usize>>> {
    let cuts = separator.matches(text, 0).map(|found| Ok(found?.whole));
    cuts.filter(|cut| !matches!(cut, Ok(cut) if cut.end == 0))
}

fn str_to_map(call: &Call) -> Result<ArrayRef> {
    let (texts, commas, signs) =
        (texts(call, 0)?, texts_or(call, 1, ",")?, texts_or(call, 2, "=")?);
    let (mut between_pairs, mut after_key) = (Patterns::default(), Patterns::default());
    let (mut maps, mut pairs, mut places) = (maps(), Vec::new(), HashMap::new());
    let mut entries: Vec<(&str, Option<&str>)> = Vec::new();
    for row in 0..call.rows {
        let mut read = || -> Row<()> {
            let (text, mut done) = (texts.get(row)?, 0);
            let (comma, sign) =
                (between_pairs.get(commas.get(row)?)?, after_key.get(signs.get(row)?)?);
            for cut in cuts(text, comma) {
                let cut = cut?;
                pairs.push(&text[std::mem::replace(&mut done, cut.end)..cut.start]);
            }
            pairs.push(&text[done..]);
            while pairs.pop_if(|pair| pair.is_empty()).is_some() {}
            for pair in pairs.drain(..) {
                let (key, value) = match cuts(pair, sign).next().transpose()? {
                    Some(cut) => (&pair[..cut.start], Some(&pair[cut.end..])),
                    None => (pair, None),
                };
                let place = *places.entry(key).or_insert(entries.len());
                match entries.get_mut(place) {
                    Some(earlier) => earlier.1 = value,
                    None => entries.push((key, value)),
                }
            }
            Ok(())
        };
        let is_valid = settled(read())?.is_some();
        places.clear();
        for (key, value) in entries.drain(..) {
            maps.keys().append_value(key);
            maps.values().append_option(value);
        }
        maps.append(is_valid)?;
    }
    Ok(Arc::new(maps.finish()))
}
