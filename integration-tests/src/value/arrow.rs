//! Values to and from Arrow arrays.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::*;

use super::{Row, Value};

pub(crate) fn batch_rows(batch: &RecordBatch) -> Result<Vec<Row>> {
    transpose(batch.columns(), batch.num_rows())
}

fn transpose(columns: &[ArrayRef], length: usize) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = (0..length).map(|_| Vec::with_capacity(columns.len())).collect();
    for column in columns {
        rows.iter_mut().zip(values(column)?).for_each(|(row, value)| row.push(value));
    }
    Ok(rows)
}

fn values(array: &dyn Array) -> Result<Vec<Value>> {
    fn each<T>(items: impl IntoIterator<Item = Option<T>>, to: impl Fn(T) -> Value) -> Vec<Value> {
        items.into_iter().map(|item| item.map_or(Value::Null, &to)).collect()
    }
    let integers = |to: &dyn Fn(i64) -> Value| -> Result<Vec<Value>> {
        Ok(each(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>(), to))
    };
    let lists = |offsets: &[i32], items: Vec<Value>| {
        let list = |(row, ends): (usize, &[i32])| {
            array.is_valid(row).then(|| items[ends[0] as usize..ends[1] as usize].to_vec())
        };
        each(offsets.windows(2).enumerate().map(list), Value::List)
    };
    Ok(match array.data_type() {
        DataType::Boolean => each(array.as_boolean(), Value::Boolean),
        integer if integer.is_integer() => integers(&Value::Int)?,
        float if float.is_floating() => {
            each(cast(array, &DataType::Float64)?.as_primitive::<Float64Type>(), Value::float)
        }
        DataType::Decimal128(_, scale) => {
            each(array.as_primitive::<Decimal128Type>(), |value| Value::Decimal(value, *scale))
        }
        DataType::Utf8 => each(array.as_string::<i32>(), Value::text),
        DataType::Utf8View => each(array.as_string_view(), Value::text),
        DataType::Binary => each(array.as_binary::<i32>(), |bytes| Value::Bytes(bytes.into())),
        DataType::BinaryView => each(array.as_binary_view(), |bytes| Value::Bytes(bytes.into())),
        DataType::Date32 => integers(&|days| Value::Date(days as i32))?,
        DataType::Time32(unit) | DataType::Time64(unit) => {
            integers(&|ticks| Value::Time(ticks * nanos_per(unit) as i64))?
        }
        DataType::Timestamp(unit, zone) => {
            let wrap = if zone.is_some() { Value::Instant } else { Value::Timestamp };
            integers(&|ticks| wrap(i128::from(ticks) * nanos_per(unit)))?
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            lists(list.value_offsets(), values(list.values())?)
        }
        DataType::LargeList(item) => values(&cast(array, &DataType::List(item.clone()))?)?,
        DataType::Map(..) => {
            lists(array.as_map().value_offsets(), values(array.as_map().entries())?)
        }
        DataType::Struct(_) => {
            let rows = transpose(array.as_struct().columns(), array.len())?.into_iter();
            each(rows.enumerate().map(|(at, row)| array.is_valid(at).then_some(row)), Value::List)
        }
        other => bail!("no Paimon type is read as {other}"),
    })
}

/// Every column is nullable, so that it is the writer that refuses a null.
pub(crate) fn to_batch(schema: &Schema, rows: &[&Row]) -> Result<RecordBatch> {
    let column = |(at, field): (usize, &FieldRef)| {
        let cells: Vec<&Value> = rows.iter().map(|row| &row[at]).collect();
        Ok((field.name().clone(), to_array(field.data_type(), &cells)?, true))
    };
    let columns = schema.fields().iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn to_array(data_type: &DataType, cells: &[&Value]) -> Result<ArrayRef> {
    macro_rules! gather {
        ($array:ty, $pattern:pat => $value:expr) => {
            <$array>::from_iter(cells.iter().map(|cell| match cell {
                $pattern => Some($value),
                _ => None,
            }))
        };
    }
    let nulls = || Some(NullBuffer::from_iter(cells.iter().map(|cell| **cell != Value::Null)));
    let offsets = || OffsetBuffer::from_lengths(cells.iter().map(|cell| items(cell).len()));
    let elements = |field: &FieldRef| {
        to_array(field.data_type(), &cells.iter().flat_map(|c| items(c)).collect::<Vec<_>>())
    };
    let array: ArrayRef = match data_type {
        DataType::Boolean => Arc::new(gather!(BooleanArray, Value::Boolean(value) => *value)),
        DataType::Float32 | DataType::Float64 => {
            Arc::new(gather!(Float64Array, Value::Float(bits) => f64::from_bits(*bits)))
        }
        DataType::Decimal128(..) => Arc::new(
            gather!(Decimal128Array, Value::Decimal(value, _) => *value)
                .with_data_type(data_type.clone()),
        ),
        DataType::Utf8View => Arc::new(gather!(StringViewArray, Value::Text(text) => text)),
        DataType::BinaryView => Arc::new(gather!(BinaryViewArray, Value::Bytes(bytes) => bytes)),
        DataType::Date32 => Arc::new(gather!(Date32Array, Value::Date(days) => *days)),
        DataType::Time32(unit) => Arc::new(
            gather!(Int32Array, Value::Time(at) => (i128::from(*at) / nanos_per(unit)) as i32),
        ),
        DataType::Timestamp(unit, _) => Arc::new(
            gather!(Int64Array, Value::Timestamp(at) | Value::Instant(at) => (at / nanos_per(unit)) as i64),
        ),
        DataType::List(element) => {
            Arc::new(ListArray::try_new(element.clone(), offsets(), elements(element)?, nulls())?)
        }
        DataType::Map(entry, _) => {
            let entries = elements(entry)?.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets(), entries, nulls(), false)?)
        }
        DataType::Struct(fields) => {
            let child = |(at, field): (usize, &FieldRef)| {
                let cells = cells.iter().map(|cell| items(cell).get(at).unwrap_or(&Value::Null));
                to_array(field.data_type(), &cells.collect::<Vec<_>>())
            };
            let children = fields.iter().enumerate().map(child).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields.clone(), children, nulls())?)
        }
        _ => Arc::new(gather!(Int64Array, Value::Int(value) => *value)),
    };
    Ok(cast(&array, data_type)?)
}

fn items(value: &Value) -> &[Value] {
    if let Value::List(items) = value { items } else { &[] }
}

fn nanos_per(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
