//! The default of an array, a map or a row, in the text that Java Paimon stores for it:
//! `[a, b]`, `{key -> value}` and `{a, b}`, or Spark's `ARRAY(...)`, `MAP(...)` and `STRUCT(...)`.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType as ArrowType;

use crate::error::{Error, Result};
use crate::foreign::{Column, Value};
use crate::types::columns::{map_leaves, retyped_leaves};
use crate::types::{DataType, Field, Fit, TypeKind};

pub(super) fn parse(text: &str, field: &Field) -> Result<ArrayRef> {
    let value = value(text, &field.data_type).ok_or_else(|| {
        Error::invalid(format!(
            "column `{}`: '{text}' is no {}; write [a, b], {{key -> value}} or {{a, b}}, without \
             double quotes or backslashes",
            field.name,
            field.kind()
        ))
    })?;
    let of_texts = retyped_leaves(&field.to_arrow(), &|_| ArrowType::Utf8View);
    let mut texts = Column::of(of_texts.data_type());
    texts.push(&value);
    let typed = |texts: &ArrayRef, kind: &TypeKind| {
        Field::new(&field.name, DataType::new(kind.clone())).convert_with(texts, Fit::Assignment)
    };
    field.convert(&map_leaves(&texts.finish()?, field.kind(), &typed)?)
}

fn value<'a>(text: &'a str, data_type: &DataType) -> Option<Value<'a>> {
    let text = text.trim();
    if text == "null" {
        return data_type.nullable.then_some(Value::Null);
    }
    let parts: Option<_> = match &data_type.kind {
        TypeKind::Array(element) => {
            let items = enclosed(text, "[", ']').or_else(|| arguments(text, "ARRAY"))?;
            items.into_iter().map(|item| value(item, element)).collect()
        }
        TypeKind::Map(key_type, value_type) => {
            let pairs: Vec<_> = match enclosed(text, "{", '}') {
                Some(pairs) => pairs.iter().map(|pair| pair.split_once("->")).collect(),
                None => {
                    let items = arguments(text, "MAP")?;
                    items.chunks(2).map(|pair| Some((pair[0], *pair.get(1)?))).collect()
                }
            };
            let key_type = key_type.as_ref().clone().with_nullable(false);
            let entry = |(key, item)| Some(vec![value(key, &key_type)?, value(item, value_type)?]);
            pairs.into_iter().map(|pair| entry(pair?).map(Value::Parts)).collect()
        }
        TypeKind::Row(fields) => {
            let mut items = enclosed(text, "{", '}').or_else(|| arguments(text, "STRUCT"))?;
            if items.is_empty() {
                items = vec!["null"; fields.len()];
            }
            let pairs = (items.len() == fields.len()).then(|| items.into_iter().zip(fields))?;
            pairs.map(|(item, field)| value(item, &field.data_type)).collect()
        }
        TypeKind::Multiset(_) => None,
        // Java's rules for these differ from one kind of collection to the next.
        _ => return (!text.contains(['"', '\\'])).then(|| Value::Text(text.into())),
    };
    parts.map(Value::Parts)
}

/// Those of one of Spark's calls, in which text has quotes.
fn arguments<'a>(text: &'a str, function: &str) -> Option<Vec<&'a str>> {
    let (name, rest) = text.split_at_checked(function.len())?;
    let items =
        enclosed(rest.trim_start(), "(", ')').filter(|_| name.eq_ignore_ascii_case(function));
    let unquoted = |item: &'a str| match item.strip_prefix('\'') {
        Some(rest) => rest.strip_suffix('\''),
        None => Some(item),
    };
    items?.into_iter().map(unquoted).collect()
}

/// The items between two brackets. A comma within further brackets separates none.
fn enclosed<'a>(text: &'a str, opening: &str, closing: char) -> Option<Vec<&'a str>> {
    let inner = text.strip_prefix(opening)?.strip_suffix(closing)?.trim();
    let mut depth = 0_usize;
    let items = inner.split(|c| {
        match c {
            '[' | '{' | '(' => depth += 1,
            ']' | '}' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    Some(items.filter(|item| !item.is_empty()).map(str::trim).collect())
}
