//! Follows a column's type through a JSON value.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::value::RawValue;

use super::{Members, Misfit, Text, Value, json_elements, json_fault, position_of};
use crate::types::{DataType, Field, TypeKind};

/// How a kind of file spells the values that are not nested.
pub trait JsonDialect: Copy {
    /// Whether an object may have keys that fill no field of its `ROW`, or fill one again.
    const ALLOWS_SPARE_KEYS: bool;

    /// From the contents of a string.
    fn string<'a>(self, text: Cow<'a, str>, kind: &TypeKind) -> Result<Value<'a>, Misfit>;

    /// From any other JSON but `null`, as it is written.
    fn literal<'a>(self, json: &'a str, kind: &TypeKind) -> Result<Value<'a>, Misfit>;
}

impl<'a> Value<'a> {
    /// From one whole JSON value.
    pub fn from_json<D: JsonDialect>(
        json: &'a str,
        kind: &TypeKind,
        dialect: D,
    ) -> Result<Self, Misfit> {
        let misfit = |why: &str| Misfit::new(json, kind, why);
        let malformed = |error| misfit(&json_fault(&error));
        let members = || serde_json::from_str::<Members<'a>>(json).map_err(malformed);
        let part = |json, to: &DataType| Self::from_json(json, &to.kind, dialect)?.checked(to);
        let parts: Result<Vec<Self>, Misfit> = match (json.bytes().next(), kind) {
            (Some(b'n'), _) => return Ok(Self::Null),
            (Some(b'"'), _) => {
                let text = Text::of(json).ok_or_else(|| misfit("it has a broken escape"))?;
                return dialect.string(text, kind);
            }
            (Some(b'['), TypeKind::Array(element) | TypeKind::Vector(element, _)) => {
                let all = json_elements(json).map_err(malformed)?;
                all.into_iter().map(|json| part(json, element)).collect()
            }
            (Some(b'{'), TypeKind::Row(fields)) => {
                let (values, spare) = by_field(members()?, fields);
                if let Some(why) = spare.filter(|_| !D::ALLOWS_SPARE_KEYS) {
                    return Err(misfit(&why.to_string()));
                }
                let values = values.into_iter().map(|json| json.unwrap_or("null")).zip(fields);
                values.map(|(json, field)| part(json, &field.data_type)).collect()
            }
            (Some(first @ (b'{' | b'[')), TypeKind::Map(key, _) | TypeKind::Multiset(key)) => {
                let count = DataType::new(TypeKind::Int).with_nullable(false);
                let value = if let TypeKind::Map(_, value) = kind { value } else { &count };
                let key = (**key).clone().with_nullable(false);
                let entry = |key: Result<Self, Misfit>, json| {
                    Ok(Self::Parts(vec![key?, part(json, value)?]))
                };
                let entries: Result<Vec<Self>, Misfit> = if first == b'{' {
                    let name = |name| dialect.string(name, &key.kind)?.checked(&key);
                    members()?.0.into_iter().map(|(k, json)| entry(name(k), json)).collect()
                } else {
                    let pairs: Vec<[&RawValue; 2]> =
                        serde_json::from_str(json).map_err(malformed)?;
                    let pairs = pairs.into_iter().map(|pair| pair.map(RawValue::get));
                    pairs.map(|[k, json]| entry(part(k, &key), json)).collect()
                };
                entries.and_then(|entries| match repeats_a_key(&entries) {
                    true => Err(misfit("a key comes twice")),
                    false => Ok(entries),
                })
            }
            _ if kind.is_nested() => Err(misfit("")),
            _ => return dialect.literal(json, kind),
        };
        parts.map(Self::Parts)
    }
}

/// A key that gave no field its first value.
pub(crate) enum Spare<'a> {
    Unknown(Cow<'a, str>),
    Repeated(Cow<'a, str>),
}

impl std::fmt::Display for Spare<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unknown(key) => write!(f, "there is no field `{key}`"),
            Self::Repeated(key) => write!(f, "`{key}` comes twice"),
        }
    }
}

/// The JSON of each field, and one of the spare keys. A key in another letter case fills a field
/// that no key names exactly, since Hive has only lower case for names.
pub(crate) fn by_field<'a>(
    Members(members): Members<'a>,
    fields: &[Field],
) -> (Vec<Option<&'a str>>, Option<Spare<'a>>) {
    let (mut values, mut spare) = (vec![None; fields.len()], None);
    let (mut inexact, mut next) = (Vec::new(), 0);
    for (key, json) in members {
        // Keys mostly come in the order of the fields.
        let Some(at) = (next..fields.len()).chain(0..next).find(|at| fields[*at].name == key)
        else {
            inexact.push((key, json));
            continue;
        };
        next = at + 1;
        if values[at].replace(json).is_some() {
            spare = Some(Spare::Repeated(key));
        }
    }
    for (key, json) in inexact {
        match position_of(&key, fields.iter().map(|field| field.name.as_str())) {
            Some(at) if values[at].is_none() => values[at] = Some(json),
            Some(_) => spare = Some(Spare::Repeated(key)),
            None => spare = Some(Spare::Unknown(key)),
        }
    }
    (values, spare)
}

fn repeats_a_key(entries: &[Value<'_>]) -> bool {
    let mut seen = HashSet::new();
    let mut keys = entries.iter().filter_map(|entry| match entry {
        Value::Parts(pair) => pair.first(),
        _ => None,
    });
    entries.len() > 1
        && keys.any(|key| match key {
            Value::Text(text) => !seen.insert(Cow::Borrowed(&**text)),
            // Floats have no hash, but each value has one spelling here.
            other => !seen.insert(format!("{other:?}").into()),
        })
}
