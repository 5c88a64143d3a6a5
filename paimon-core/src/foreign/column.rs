//! Gathers values into an array of a Paimon type's own Arrow type.

use std::mem::{replace, take};
use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryViewBuilder, BooleanArray, NullBufferBuilder, StringViewBuilder,
    make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::DataType as ArrowType;

use super::Value;
use crate::error::Result;
use crate::types::DataType;

/// An array in the making.
#[derive(Debug)]
pub struct Column {
    arrow: ArrowType,
    nulls: NullBufferBuilder,
    values: Values,
}

#[derive(Debug)]
enum Values {
    Int(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    Text(StringViewBuilder),
    Bytes(BinaryViewBuilder),
    /// The offsets and elements of arrays, or of maps.
    List(Vec<i32>, Box<Column>),
    Row(Vec<Column>),
}

impl Column {
    /// An empty column.
    pub fn new(data_type: &DataType) -> Self {
        Self::of(&data_type.to_arrow())
    }

    pub(crate) fn of(arrow: &ArrowType) -> Self {
        let values = match arrow {
            ArrowType::Float32 | ArrowType::Float64 => Values::Float(Vec::new()),
            ArrowType::Decimal128(..) => Values::Decimal(Vec::new()),
            ArrowType::Utf8View => Values::Text(StringViewBuilder::new()),
            ArrowType::BinaryView => Values::Bytes(BinaryViewBuilder::new()),
            ArrowType::List(item) | ArrowType::Map(item, _) => {
                Values::List(vec![0], Box::new(Self::of(item.data_type())))
            }
            ArrowType::Struct(fields) => {
                Values::Row(fields.iter().map(|field| Self::of(field.data_type())).collect())
            }
            _ => Values::Int(Vec::new()),
        };
        Self { arrow: arrow.clone(), nulls: NullBufferBuilder::new(0), values }
    }

    /// Adds a value that was made for this column's type.
    #[inline]
    pub fn push(&mut self, value: &Value<'_>) {
        self.nulls.append(!matches!(value, Value::Null));
        match (&mut self.values, value) {
            (Values::Int(all), Value::Int(value)) => all.push(*value),
            (Values::Float(all), Value::Float(value)) => all.push(*value),
            (Values::Decimal(all), Value::Decimal(value)) => all.push(*value),
            (Values::Text(all), Value::Text(text)) => all.append_value(text),
            (Values::Bytes(all), Value::Bytes(bytes)) => all.append_value(bytes),
            (Values::List(offsets, elements), Value::Parts(parts)) => {
                parts.iter().for_each(|part| elements.push(part));
                offsets.push(elements.nulls.len() as i32);
            }
            (Values::Row(fields), Value::Parts(parts)) => {
                fields.iter_mut().zip(parts).for_each(|(field, part)| field.push(part));
            }
            (Values::Int(all), Value::Null) => all.push(0),
            (Values::Float(all), Value::Null) => all.push(0.0),
            (Values::Decimal(all), Value::Null) => all.push(0),
            (Values::Text(all), Value::Null) => all.append_null(),
            (Values::Bytes(all), Value::Null) => all.append_null(),
            (Values::List(offsets, elements), Value::Null) => {
                offsets.push(elements.nulls.len() as i32)
            }
            (Values::Row(fields), Value::Null) => {
                fields.iter_mut().for_each(|field| field.push(value))
            }
            // The column is now a value short, for which no batch can be made of it.
            _ => {}
        }
    }

    /// The values so far, which leave the column.
    pub fn finish(&mut self) -> Result<ArrayRef> {
        fn narrowed<T: arrow::datatypes::ArrowNativeType>(
            all: &[i64],
            cast: fn(i64) -> T,
        ) -> Buffer {
            Buffer::from_vec(all.iter().copied().map(cast).collect())
        }
        let data = ArrayData::builder(self.arrow.clone()).len(self.nulls.len());
        let nulls = self.nulls.finish();
        let data = match &mut self.values {
            Values::Text(all) => return Ok(Arc::new(all.finish())),
            Values::Bytes(all) => return Ok(Arc::new(all.finish())),
            Values::Int(all) => data.add_buffer(match (take(all), self.arrow.primitive_width()) {
                (all, None) => {
                    let truths = BooleanBuffer::collect_bool(all.len(), |row| all[row] != 0);
                    return Ok(Arc::new(BooleanArray::new(truths, nulls)));
                }
                (all, Some(1)) => narrowed(&all, |value| value as i8),
                (all, Some(2)) => narrowed(&all, |value| value as i16),
                (all, Some(4)) => narrowed(&all, |value| value as i32),
                (all, _) => Buffer::from_vec(all),
            }),
            Values::Float(all) if self.arrow == ArrowType::Float32 => {
                data.add_buffer(Buffer::from_vec(all.drain(..).map(|value| value as f32).collect()))
            }
            Values::Float(all) => data.add_buffer(Buffer::from_vec(take(all))),
            Values::Decimal(all) => data.add_buffer(Buffer::from_vec(take(all))),
            Values::List(offsets, elements) => data
                .add_buffer(Buffer::from_vec(replace(offsets, vec![0])))
                .add_child_data(elements.finish()?.to_data()),
            Values::Row(fields) => {
                let fields = fields.iter_mut().map(|field| Ok(field.finish()?.to_data()));
                data.child_data(fields.collect::<Result<_>>()?)
            }
        };
        Ok(make_array(data.nulls(nulls).build()?))
    }
}
