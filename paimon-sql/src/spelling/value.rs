//! The one spelling that each value has, as text and as JSON.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{DataType, Fields};
use datafusion::arrow::error::Result;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);

/// Spells the values of one array.
pub struct Column<'a> {
    nulls: Option<NullBuffer>,
    shape: Shape<'a>,
}

enum Shape<'a> {
    /// A number or truth value, which JSON takes as it is.
    Bare(ArrayFormatter<'a>),
    Float(ArrayFormatter<'a>),
    Quoted(ArrayFormatter<'a>),
    Array(Vec<usize>, Box<Column<'a>>),
    /// Offsets, keys and values.
    Map(Vec<usize>, Box<[Column<'a>; 2]>),
    Row(Object<'a>),
    Dictionary(Vec<usize>, Box<Column<'a>>),
}

/// Named columns, spelled as JSON objects.
pub(super) struct Object<'a>(Vec<(String, Column<'a>)>);

impl<'a> Column<'a> {
    /// One for each column.
    pub fn all(batch: &'a RecordBatch) -> Result<Vec<Self>> {
        batch.columns().iter().map(|array| Self::new(array)).collect()
    }

    fn new(array: &'a dyn Array) -> Result<Self> {
        let child = |values: &'a ArrayRef| Self::new(values).map(Box::new);
        let positions = |offsets: &[i32]| offsets.iter().map(|offset| *offset as usize).collect();
        let formatter = || ArrayFormatter::try_new(array, &OPTIONS);
        let shape = match array.data_type() {
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Shape::Array(positions(list.offsets()), child(list.values())?)
            }
            DataType::LargeList(_) => {
                let list = array.as_list::<i64>();
                let offsets = list.offsets().iter().map(|offset| *offset as usize);
                Shape::Array(offsets.collect(), child(list.values())?)
            }
            DataType::FixedSizeList(_, size) => {
                let offsets = (0..=array.len()).map(|row| row * *size as usize);
                Shape::Array(offsets.collect(), child(array.as_fixed_size_list().values())?)
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let entries = [Self::new(map.keys())?, Self::new(map.values())?];
                Shape::Map(positions(map.offsets()), Box::new(entries))
            }
            DataType::Struct(fields) => {
                Shape::Row(Object::new(fields, array.as_struct().columns())?)
            }
            DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
                let dictionary = array.as_any_dictionary();
                Shape::Dictionary(dictionary.normalized_keys(), child(dictionary.values())?)
            }
            DataType::Boolean => Shape::Bare(formatter()?),
            other if other.is_floating() => Shape::Float(formatter()?),
            other if other.is_numeric() => Shape::Bare(formatter()?),
            _ => Shape::Quoted(formatter()?),
        };
        Ok(Self { nulls: array.logical_nulls(), shape })
    }

    /// Whether the row has no value to spell.
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends a value that is not null. Nested values are spelled as JSON.
    pub fn text(&self, row: usize, out: &mut String) -> Result<()> {
        match &self.shape {
            Shape::Bare(values) | Shape::Quoted(values) => values.value(row).write(out)?,
            Shape::Float(values) => {
                values.value(row).write(out)?;
                if out.ends_with("inf") {
                    out.replace_range(out.len() - "inf".len().., "Infinity");
                }
            }
            Shape::Dictionary(keys, values) => values.text(keys[row], out)?,
            _ => self.json(row, out)?,
        }
        Ok(())
    }

    fn json(&self, row: usize, out: &mut String) -> Result<()> {
        let start = out.len();
        match &self.shape {
            _ if self.is_null(row) => out.push_str("null"),
            Shape::Bare(_) => self.text(row, out)?,
            Shape::Float(_) | Shape::Quoted(_) => {
                self.text(row, out)?;
                // JSON has no numbers for NaN and the infinities.
                if matches!(self.shape, Shape::Quoted(_))
                    || !out.ends_with(|c: char| c.is_ascii_digit())
                {
                    quote_from(start, out);
                }
            }
            Shape::Array(offsets, elements) => {
                join(['[', ']'], offsets[row]..offsets[row + 1], out, |at, out| {
                    elements.json(at, out)
                })?;
            }
            Shape::Map(offsets, entries) => map(entries, offsets[row]..offsets[row + 1], out)?,
            Shape::Row(fields) => fields.json(row, out)?,
            Shape::Dictionary(keys, values) => values.json(keys[row], out)?,
        }
        Ok(())
    }
}

impl<'a> Object<'a> {
    pub(super) fn new(fields: &Fields, arrays: &'a [ArrayRef]) -> Result<Self> {
        let members = fields
            .iter()
            .zip(arrays)
            .map(|(field, array)| Ok((json_string(field.name()) + ":", Column::new(array)?)));
        members.collect::<Result<_>>().map(Self)
    }

    pub(super) fn json(&self, row: usize, out: &mut String) -> Result<()> {
        join(['{', '}'], 0..self.0.len(), out, |at, out| {
            let (key, column) = &self.0[at];
            out.push_str(key);
            column.json(row, out)
        })
    }
}

/// An object if the keys are spelled as strings, and otherwise a list of `[key, value]` pairs.
fn map([keys, values]: &[Column; 2], entries: Range<usize>, out: &mut String) -> Result<()> {
    if matches!(keys.shape, Shape::Quoted(_)) {
        return join(['{', '}'], entries, out, |at, out| {
            keys.json(at, out)?;
            out.push(':');
            values.json(at, out)
        });
    }
    join(['[', ']'], entries, out, |at, out| {
        join(['[', ']'], 0..2, out, |side, out| [keys, values][side].json(at, out))
    })
}

fn join(
    [open, close]: [char; 2],
    positions: Range<usize>,
    out: &mut String,
    item: impl Fn(usize, &mut String) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for position in positions.clone() {
        if position > positions.start {
            out.push(',');
        }
        item(position, out)?;
    }
    out.push(close);
    Ok(())
}

/// Turns the end of `out` into a JSON string.
fn quote_from(start: usize, out: &mut String) {
    if out[start..].bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        let escaped = json_string(&out[start..]);
        out.replace_range(start.., &escaped);
    } else {
        out.insert(start, '"');
        out.push('"');
    }
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
