//! Test values as JSON: floats are their bits, decimals unscaled text, bytes hexadecimal, rows
//! lists, and maps lists of pairs.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};
use serde_json::{Value, json};

pub(super) fn to_array(values: &[&Value], data_type: &DataType) -> ArrayRef {
    let nulls = Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let ints = || values.iter().map(|value| value.as_i64());
    let texts = || values.iter().map(|value| value.as_str());
    let lists = || values.iter().map(|value| value.as_array().map_or(&[][..], Vec::as_slice));
    let offsets = || OffsetBuffer::from_lengths(lists().map(<[Value]>::len));
    let elements = |data_type| to_array(&Vec::from_iter(lists().flatten()), data_type);
    let unhex = |text: &str| -> Vec<u8> {
        let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
        (0..text.len()).step_by(2).map(byte).collect()
    };
    match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(values.iter().map(|v| v.as_bool()))),
        DataType::Float32 => {
            Arc::new(Float32Array::from_iter(ints().map(|v| Some(f32::from_bits(v? as u32)))))
        }
        DataType::Float64 => {
            Arc::new(Float64Array::from_iter(ints().map(|v| Some(f64::from_bits(v? as u64)))))
        }
        DataType::Decimal128(..) => {
            let unscaled = texts().map(|text| text.map(|text| text.parse::<i128>().unwrap()));
            Arc::new(Decimal128Array::from_iter(unscaled).with_data_type(data_type.clone()))
        }
        DataType::Utf8View => Arc::new(StringViewArray::from_iter(texts())),
        DataType::BinaryView => Arc::new(BinaryViewArray::from_iter(texts().map(|t| t.map(unhex)))),
        DataType::List(field) => {
            Arc::new(ListArray::new(field.clone(), offsets(), elements(field.data_type()), nulls))
        }
        DataType::Map(field, _) => {
            let entries = elements(field.data_type()).as_struct().clone();
            Arc::new(MapArray::new(field.clone(), offsets(), entries, nulls, false))
        }
        DataType::Struct(fields) => {
            let children = fields.iter().enumerate().map(|(at, field)| {
                to_array(&Vec::from_iter(values.iter().map(|row| &row[at])), field.data_type())
            });
            Arc::new(StructArray::new(fields.clone(), children.collect(), nulls))
        }
        integer => cast(&Int64Array::from_iter(ints()), integer).unwrap(),
    }
}

pub(super) fn value_at(array: &dyn Array, row: usize) -> Value {
    let all = |array: &dyn Array| (0..array.len()).map(|row| value_at(array, row)).collect();
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => json!(array.as_boolean().value(row)),
        DataType::Float32 => {
            let value = array.as_primitive::<Float32Type>().value(row);
            json!(if value.is_nan() { f32::NAN } else { value }.to_bits() as i32)
        }
        DataType::Float64 => {
            let value = array.as_primitive::<Float64Type>().value(row);
            json!(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64)
        }
        DataType::Decimal128(..) => {
            json!(array.as_primitive::<Decimal128Type>().value(row).to_string())
        }
        DataType::Utf8View => json!(array.as_string_view().value(row)),
        DataType::BinaryView => {
            let bytes = array.as_binary_view().value(row);
            json!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
        }
        DataType::List(_) => all(&array.as_list::<i32>().value(row)),
        DataType::Map(..) => all(&array.as_map().value(row)),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|c| value_at(c, row)).collect()
        }
        _ => json!(
            cast(&array.slice(row, 1), &DataType::Int64)
                .unwrap()
                .as_primitive::<Int64Type>()
                .value(0)
        ),
    }
}
