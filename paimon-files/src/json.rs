//! JSON, read from its text so that no digit of a number is lost, and borrowed where it can be.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::io::BufRead;

use paimon_core::{DataType, Result, TypeKind};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::spelling::Spelling;
use crate::text::{NOT_UTF8, Place, Source, io_error};
use crate::{Misfit, Value};

/// A JSON string, which is copied only if it has escapes.
#[derive(Debug, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Text<'a> {
    /// The contents of `json`, if it is a string. It must be one whole JSON value.
    pub fn of(json: &'a str) -> Option<Cow<'a, str>> {
        match json.strip_prefix('"')?.strip_suffix('"')? {
            plain if !plain.contains('\\') => Some(plain.into()),
            _ => serde_json::from_str(json).ok().map(|Text(text)| text),
        }
    }
}

/// The keys of a JSON object in their order, each with the text of its value.
#[derive(Debug)]
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect;

        impl<'de> Visitor<'de> for Collect {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(16);
                while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
                    members.push((key, value.get()));
                }
                Ok(Members(members))
            }
        }

        deserializer.deserialize_map(Collect)
    }
}

pub(crate) fn elements(json: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(RawValue::get).collect())
}

/// The message of an error in one line of JSON, less the number of that line.
pub fn json_fault(error: &serde_json::Error) -> String {
    error.to_string().replace(" at line 1 column ", " at character ")
}

/// Calls `visit` with the object on each line that is not blank, for as long as it returns true.
pub(crate) fn for_each_object(
    source: &Source,
    mut visit: impl FnMut(Place, Members<'_>) -> Result<bool>,
) -> Result<()> {
    let (mut text, mut bytes, mut next) = (source.open(0)?, Vec::new(), 0);
    while text.read_until(b'\n', &mut bytes).map_err(io_error)? > 0 {
        for line in bytes.split_inclusive(|byte| *byte == b'\r') {
            let place = next;
            next += line.len() as u64;
            let line = str::from_utf8(line).map_err(|_| source.fault(place, NOT_UTF8))?;
            // Files that were joined have a byte-order mark in the middle.
            let line = line.trim_start_matches('\u{feff}').trim_end();
            if line.is_empty() {
                continue;
            }
            let members = serde_json::from_str(line).map_err(|error| {
                source
                    .fault(place, format_args!("must hold one JSON object: {}", json_fault(&error)))
            })?;
            if !visit(place, members)? {
                return Ok(());
            }
        }
        bytes.clear();
    }
    Ok(())
}

fn repeats_a_key(entries: &[Value<'_>]) -> bool {
    let mut seen = HashSet::new();
    // Floats have no hash, but each value has one spelling here.
    entries.len() > 1
        && entries.iter().any(|entry| matches!(entry, Value::Parts(pair) if !seen.insert(format!("{:?}", pair.first()))))
}

impl<'a> Value<'a> {
    /// From one whole JSON value. A text column takes an array or an object as it is written.
    pub fn from_json(json: &'a str, kind: &TypeKind) -> Result<Self, Misfit> {
        Self::json_of_kind(json, kind, Spelling::default())
    }

    pub(crate) fn json(json: &'a str, to: &DataType, spelling: Spelling) -> Result<Self, Misfit> {
        Self::json_of_kind(json, &to.kind, spelling)?.checked(to)
    }

    fn json_of_kind(json: &'a str, kind: &TypeKind, spelling: Spelling) -> Result<Self, Misfit> {
        let misfit = |why: &str| Misfit::new(json, kind, why);
        let malformed = |error| misfit(&json_fault(&error));
        let members = || serde_json::from_str::<Members<'a>>(json).map_err(malformed);
        let count = DataType::new(TypeKind::Int).with_nullable(false);
        let parts: Result<Vec<Self>, Misfit> = match (json.bytes().next(), kind) {
            (Some(b'n'), _) => return Ok(Self::Null),
            (Some(b'"'), _) => {
                let text = Text::of(json).ok_or_else(|| misfit("it has a broken escape"))?;
                return Self::spelled(text, kind, spelling);
            }
            (Some(b'['), TypeKind::Array(element)) => {
                let all = elements(json).map_err(malformed)?;
                all.into_iter().map(|json| Self::json(json, element, spelling)).collect()
            }
            (Some(b'{'), TypeKind::Row(fields)) => {
                let mut values = vec![None; fields.len()];
                for (key, json) in members()?.0 {
                    let exact = fields.iter().position(|field| field.name == key);
                    let index = exact
                        .or_else(|| fields.iter().position(|f| f.name.eq_ignore_ascii_case(&key)))
                        .ok_or_else(|| misfit(&format!("there is no field `{key}`")))?;
                    if values[index].replace(json).is_some() {
                        return Err(misfit(&format!("`{key}` comes twice")));
                    }
                }
                let values = values.into_iter().map(|json| json.unwrap_or("null")).zip(fields);
                values.map(|(json, field)| Self::json(json, &field.data_type, spelling)).collect()
            }
            (Some(first @ (b'{' | b'[')), TypeKind::Map(key, _) | TypeKind::Multiset(key)) => {
                let value = if let TypeKind::Map(_, value) = kind { value } else { &count };
                let key = (**key).clone().with_nullable(false);
                let entry = |key: Result<Self, Misfit>, json| {
                    Ok(Self::Parts(vec![key?, Self::json(json, value, spelling)?]))
                };
                let entries: Result<Vec<Self>, Misfit> = if first == b'{' {
                    let name = |name| Self::spelled(name, &key.kind, spelling)?.checked(&key);
                    members()?.0.into_iter().map(|(k, json)| entry(name(k), json)).collect()
                } else {
                    let pairs: Vec<[&RawValue; 2]> =
                        serde_json::from_str(json).map_err(malformed)?;
                    let pairs = pairs.into_iter().map(|pair| pair.map(RawValue::get));
                    pairs.map(|[k, json]| entry(Self::json(k, &key, spelling), json)).collect()
                };
                entries.and_then(|entries| match repeats_a_key(&entries) {
                    true => Err(misfit("a key comes twice")),
                    false => Ok(entries),
                })
            }
            (
                _,
                TypeKind::Array(_) | TypeKind::Row(_) | TypeKind::Map(..) | TypeKind::Multiset(_),
            ) => Err(misfit("")),
            _ => return Self::spelled(json.into(), kind, spelling.of_json_numbers()),
        };
        parts.map(Self::Parts)
    }
}
