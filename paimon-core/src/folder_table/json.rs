//! Files of one JSON object to a line.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StringViewArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType as ArrowType;
use serde_json::value::RawValue;

use super::read::BATCH_ROWS;
use super::text::{BATCH_BYTES, Text, TextBatches, from_text, to_text};
use crate::error::{Error, Result};
use crate::foreign::position_of;
use crate::limits::TEXT_ROW_BYTES;
use crate::types::columns::Batch;
use crate::types::{DataType, Field, TypeKind};

/// Unparsed, so that a decimal keeps all of its digits.
type Cell<'a> = Option<&'a RawValue>;
type Object<'a> = std::collections::BTreeMap<String, Cell<'a>>;

/// Counts the bytes of the row that is being read, and fails once they are too many.
struct Bounded(Text, Arc<AtomicU64>);

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        match self.1.fetch_add(bytes as u64, Ordering::Relaxed) > TEXT_ROW_BYTES as u64 {
            true => Err(io::Error::other(format!(
                "a row exceeds the limit of {} MiB",
                TEXT_ROW_BYTES >> 20
            ))),
            false => Ok(bytes),
        }
    }
}

pub(super) fn read(text: Text, fields: Vec<Field>) -> TextBatches {
    let row_bytes = Arc::new(AtomicU64::new(0));
    let text = io::BufReader::new(Bounded(text, row_bytes.clone()));
    let mut rows = serde_json::Deserializer::from_reader(text).into_iter::<Box<RawValue>>();
    let mut next = move || {
        let (mut some, mut bytes) = (Vec::new(), 0);
        while some.len() < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(row) = rows.next()
        {
            some.push(row.map_err(unreadable)?);
            bytes += row_bytes.swap(0, Ordering::Relaxed);
        }
        let columns = columns(&Vec::from_iter(some.iter().map(|row| Some(&**row))), &fields)?;
        Ok((!some.is_empty()).then_some(Batch::new(columns, some.len())))
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

fn parsed<'a, T: serde::Deserialize<'a> + Default>(cells: &[Cell<'a>]) -> Result<Vec<T>> {
    let parse =
        |cell: &Cell<'a>| cell.map_or(Ok(T::default()), |json| serde_json::from_str(json.get()));
    cells.iter().map(parse).collect::<Result<_, _>>().map_err(unreadable)
}

fn columns(rows: &[Cell], fields: &[Field]) -> Result<Vec<ArrayRef>> {
    let objects: Vec<Object> = parsed(rows)?;
    let column = |field: &Field| {
        let cells = objects.iter().map(|object| {
            // Hive has only lower case for the names of columns.
            let alike = || {
                let at = position_of(&field.name, object.keys().map(String::as_str))?;
                let (key, cell) = object.iter().nth(at)?;
                fields.iter().all(|other| other.name != *key).then_some(cell)
            };
            *object.get(&field.name).or_else(alike)?
        });
        let cells = Vec::from_iter(cells);
        array(&cells, &field.data_type)
            .map_err(|error| error.within(format_args!("`{}`", field.name)))
    };
    fields.iter().map(column).collect()
}

fn array(cells: &[Cell], data_type: &DataType) -> Result<ArrayRef> {
    let nulls = Some(NullBuffer::from_iter(cells.iter().map(Option::is_some)));
    let map = |key: &DataType, value: &DataType| {
        let ArrowType::Map(entry, _) = data_type.to_arrow() else {
            return Err(Error::internal("no map"));
        };
        let ArrowType::Struct(parts) = entry.data_type().clone() else {
            return Err(Error::internal("no entry"));
        };
        let objects: Vec<Object> = parsed(cells)?;
        let keys = from_text(
            StringViewArray::from_iter_values(
                objects.iter().flat_map(Object::keys).collect::<Vec<_>>(),
            ),
            key,
        )?;
        let values =
            array(&Vec::from_iter(objects.iter().flat_map(Object::values).copied()), value)?;
        let offsets = OffsetBuffer::from_lengths(objects.iter().map(Object::len));
        let entries = StructArray::try_new(parts, vec![keys, values], None)?;
        Ok(Arc::new(MapArray::try_new(entry, offsets, entries, nulls.clone(), false)?) as ArrayRef)
    };
    Ok(match (&data_type.kind, data_type.to_arrow()) {
        (TypeKind::Row(fields), ArrowType::Struct(arrow)) => {
            Arc::new(StructArray::try_new(arrow, columns(cells, fields)?, nulls)?)
        }
        (TypeKind::Array(element), ArrowType::List(arrow)) => {
            let lists: Vec<Vec<Cell>> = parsed(cells)?;
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
            Arc::new(ListArray::try_new(arrow, offsets, array(&lists.concat(), element)?, nulls)?)
        }
        (TypeKind::Map(key, value), _) => map(key, value)?,
        (TypeKind::Multiset(key), _) => map(key, &DataType::new(TypeKind::Int))?,
        _ => {
            let text = |json: &RawValue| match json.get() {
                string if string.starts_with('"') => {
                    serde_json::from_str(string).map_err(unreadable)
                }
                other => Ok(other.to_owned()),
            };
            let texts = cells.iter().map(|cell| cell.map(text).transpose());
            from_text(texts.collect::<Result<_>>()?, data_type)?
        }
    })
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::corrupt(error.to_string())
}

pub(super) fn write(batch: &Batch, fields: &[Field]) -> Result<Vec<u8>> {
    Ok(objects(&batch.columns, fields, batch.rows)?
        .iter()
        .flat_map(|row| row.bytes().chain([b'\n']))
        .collect())
}

fn objects(columns: &[ArrayRef], fields: &[Field], rows: usize) -> Result<Vec<String>> {
    let named = |(column, field): (&ArrayRef, &Field)| {
        Ok((quoted(&field.name), texts(column, &field.data_type)?))
    };
    let columns = columns.iter().zip(fields).map(named).collect::<Result<Vec<_>>>()?;
    let members = |row: usize| {
        Vec::from_iter(columns.iter().map(|(name, cells)| format!("{name}:{}", cells[row])))
    };
    Ok((0..rows).map(|row| format!("{{{}}}", members(row).join(","))).collect())
}

/// Each value as JSON.
fn texts(values: &ArrayRef, data_type: &DataType) -> Result<Vec<String>> {
    let grouped = |items: Vec<String>, offsets: &[i32], [open, close]: [char; 2]| {
        let group = |span: &[i32]| {
            format!("{open}{}{close}", items[span[0] as usize..span[1] as usize].join(","))
        };
        Vec::from_iter(offsets.windows(2).map(group))
    };
    let map = |key: &DataType, value: &DataType| {
        let map = values.as_map();
        let (keys, items) = (to_text(map.keys(), key)?, texts(map.values(), value)?);
        let pairs = keys
            .iter()
            .zip(items)
            .map(|(key, item)| format!("{}:{item}", quoted(key.unwrap_or_default())));
        Ok::<_, Error>(grouped(pairs.collect(), map.offsets(), ['{', '}']))
    };
    let mut all = match &data_type.kind {
        TypeKind::Row(fields) => objects(values.as_struct().columns(), fields, values.len())?,
        TypeKind::Array(element) => {
            let lists = values.as_list::<i32>();
            grouped(texts(lists.values(), element)?, lists.offsets(), ['[', ']'])
        }
        TypeKind::Map(key, value) => map(key, value)?,
        TypeKind::Multiset(key) => map(key, &DataType::new(TypeKind::Int))?,
        kind => {
            // Java reads a number with a fraction as a double, which a decimal may not fit.
            let is_bare = |text: &str| {
                (kind.is_integer() || kind.is_float() || *kind == TypeKind::Boolean)
                    && !text.ends_with(['N', 'y'])
            };
            let spell = |text: &str| if is_bare(text) { text.to_owned() } else { quoted(text) };
            to_text(values, &data_type.clone().with_nullable(true))?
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
