//! Files of one JSON object to a line.

use std::borrow::Cow;
use std::io::Cursor;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType as ArrowType;
use serde_json::value::RawValue;

use super::TextDialect;
use super::read::BATCH_ROWS;
use super::text::{BATCH_BYTES, Text, TextBatches, from_text, to_text};
use crate::error::{Error, Result};
use crate::foreign::{
    Column, JsonDialect, JsonLines, Misfit, Value, by_field, json_elements, json_fault,
};
use crate::types::columns::{Batch, map_leaves, retyped_leaves};
use crate::types::{DataType, Field, TypeKind};

/// Leaves each plain value as text, for Java's casts to convert a column at a time.
#[derive(Clone, Copy)]
struct AsText;

impl JsonDialect for AsText {
    const ALLOWS_SPARE_KEYS: bool = true;

    fn string<'a>(self, text: Cow<'a, str>, kind: &TypeKind) -> Result<Value<'a>, Misfit> {
        if kind.is_nested() { Err(Misfit::new(&text, kind, "")) } else { Ok(Value::Text(text)) }
    }

    fn literal<'a>(self, json: &'a str, _: &TypeKind) -> Result<Value<'a>, Misfit> {
        Ok(Value::Text(json.into()))
    }
}

/// Text of objects that may span lines, or of arrays of them, with one object to a line.
pub(super) fn as_lines(text: Text) -> Result<Text> {
    let text = std::io::read_to_string(text).map_err(|error| Error::corrupt(error.to_string()))?;
    let fault = |error| Error::corrupt(format!("it is not JSON: {}", json_fault(&error)));
    let mut lines = String::with_capacity(text.len());
    for value in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let value = value.map_err(fault)?.get();
        let is_array = value.starts_with('[');
        for object in if is_array { json_elements(value).map_err(fault)? } else { vec![value] } {
            lines.extend(object.split(['\n', '\r']).chain(["\n"]));
        }
    }
    Ok(Box::new(Cursor::new(lines)))
}

/// The `wanted` ones of a file's `fields`.
pub(super) fn read(
    text: Text,
    fields: Vec<Field>,
    wanted: Vec<usize>,
    dialect: TextDialect,
) -> TextBatches {
    let mut lines = JsonLines::new(text);
    let mut next = move || {
        let of_texts = |at: &usize| {
            let texts = retyped_leaves(&fields[*at].to_arrow(), &|_| ArrowType::Utf8View);
            (*at, Column::of(texts.data_type()))
        };
        let mut columns = Vec::from_iter(wanted.iter().map(of_texts));
        let (start, mut rows) = (lines.offset(), 0);
        while rows < BATCH_ROWS && lines.offset() - start < BATCH_BYTES {
            let (more, line) = (lines.advance(), lines.line());
            let fault = |what| Error::corrupt(format!("line {line} {what}"));
            if !more.map_err(fault)? {
                break;
            }
            let (cells, _) = by_field(lines.object().map_err(fault)?, &fields);
            for (at, column) in &mut columns {
                let Field { name, data_type, .. } = &fields[*at];
                let value = Value::from_json(cells[*at].unwrap_or("null"), &data_type.kind, AsText);
                let misfit = |why| Error::invalid(format!("line {line}, column `{name}`: {why}"));
                column.push(&value.and_then(|value| value.checked(data_type)).map_err(misfit)?);
            }
            rows += 1;
        }
        let typed = columns.iter_mut().map(|(at, column)| {
            let cast = |texts: &ArrayRef, kind: &TypeKind| {
                from_text(texts.as_string_view().clone(), &DataType::new(kind.clone()), dialect)
            };
            map_leaves(&column.finish()?, fields[*at].kind(), &cast)
                .map_err(|error| error.within(format_args!("column `{}`", fields[*at].name)))
        });
        Ok((rows > 0).then_some(Batch::new(typed.collect::<Result<_>>()?, rows)))
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

pub(super) fn write(batch: &Batch, fields: &[Field], dialect: TextDialect) -> Result<Vec<u8>> {
    Ok(objects(&batch.columns, fields, batch.rows, dialect)?
        .iter()
        .flat_map(|row| row.bytes().chain([b'\n']))
        .collect())
}

fn objects(
    columns: &[ArrayRef],
    fields: &[Field],
    rows: usize,
    dialect: TextDialect,
) -> Result<Vec<String>> {
    let named = |(column, field): (&ArrayRef, &Field)| {
        Ok((quoted(&field.name), texts(column, &field.data_type, dialect)?))
    };
    let columns = columns.iter().zip(fields).map(named).collect::<Result<Vec<_>>>()?;
    let members = |row: usize| {
        Vec::from_iter(columns.iter().map(|(name, cells)| format!("{name}:{}", cells[row])))
    };
    Ok((0..rows).map(|row| format!("{{{}}}", members(row).join(","))).collect())
}

/// Each value as JSON.
fn texts(values: &ArrayRef, data_type: &DataType, dialect: TextDialect) -> Result<Vec<String>> {
    let grouped = |items: Vec<String>, offsets: &[i32], [open, close]: [char; 2]| {
        let group = |span: &[i32]| {
            format!("{open}{}{close}", items[span[0] as usize..span[1] as usize].join(","))
        };
        Vec::from_iter(offsets.windows(2).map(group))
    };
    let map = |key: &DataType, value: &DataType| {
        let map = values.as_map();
        let (keys, items) =
            (to_text(map.keys(), key, dialect)?, texts(map.values(), value, dialect)?);
        let pairs = keys
            .iter()
            .zip(items)
            .map(|(key, item)| format!("{}:{item}", quoted(key.unwrap_or_default())));
        Ok::<_, Error>(grouped(pairs.collect(), map.offsets(), ['{', '}']))
    };
    let mut all = match &data_type.kind {
        TypeKind::Row(fields) => {
            objects(values.as_struct().columns(), fields, values.len(), dialect)?
        }
        TypeKind::Array(element) => {
            let lists = values.as_list::<i32>();
            grouped(texts(lists.values(), element, dialect)?, lists.offsets(), ['[', ']'])
        }
        TypeKind::Map(key, value) => map(key, value)?,
        TypeKind::Multiset(key) => map(key, &DataType::new(TypeKind::Int))?,
        kind => {
            // Java reads a number with a fraction as a double, which a decimal may not fit.
            let is_number = matches!(kind, TypeKind::Decimal(..)) && dialect != TextDialect::Paimon;
            let is_bare = |text: &str| {
                (is_number || kind.is_integer() || kind.is_float() || *kind == TypeKind::Boolean)
                    && !text.ends_with(['N', 'y'])
            };
            let spell = |text: &str| if is_bare(text) { text.to_owned() } else { quoted(text) };
            to_text(values, &data_type.clone().with_nullable(true), dialect)?
                .iter()
                .map(|text| spell(text.unwrap_or_default()))
                .collect()
        }
    };
    (0..values.len()).filter(|row| values.is_null(*row)).for_each(|row| all[row] = "null".into());
    Ok(all)
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
