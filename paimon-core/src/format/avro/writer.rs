//! Writes rows under the Avro schema that Java gives Paimon's types.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Decimal128Type;
use serde_json::{Value, json};

use crate::error::Result;
use crate::spec::avro::{Codec, Encoder, nullable};
use crate::types::columns::{bytes_at, fixed_width_values};
use crate::types::{DataType, Field, TypeKind};

pub(in crate::format) struct AvroWriter {
    fields: Vec<Field>,
    codec: Codec,
    unsent: Encoder,
}

type Encode<'a> = Box<dyn Fn(usize, &mut Encoder) + 'a>;

/// Java has no Avro type for finer times, and its parser rejects other names.
pub(in crate::format) fn can_hold(field: &Field) -> bool {
    let is_named_well = |field: &Field| {
        field.name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && field.name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let is_beyond = |kind: &TypeKind| match kind {
        TypeKind::Row(fields) => !fields.iter().all(is_named_well),
        TypeKind::Time(precision) => *precision > 3,
        other => other.timestamp_precision() > Some(6),
    };
    is_named_well(field) && field.kind().find(&is_beyond).is_none()
}

impl AvroWriter {
    pub(in crate::format) fn new(fields: &[Field], codec: Codec) -> Self {
        let schema = record(fields, &mut 0).to_string();
        Self { fields: fields.to_vec(), codec, unsent: Encoder::file(&schema, codec, &[]) }
    }

    pub(in crate::format) fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let (encode, mut written) = (fields(columns, &self.fields), 0);
        let rows = columns.first().map_or(0, |column| column.len());
        while written < rows {
            written += self.unsent.block(self.codec, written..rows, &encode)?;
        }
        Ok(())
    }

    pub(in crate::format) fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unsent.0)
    }
}

/// `count` numbers the records, since no two may share a name.
fn record(fields: &[Field], count: &mut usize) -> Value {
    *count += 1;
    let name = format!("record_{count}");
    let field =
        |field: &Field| json!({"name": field.name, "type": schema(&field.data_type, count)});
    json!({"type": "record", "name": name, "fields": Vec::from_iter(fields.iter().map(field))})
}

/// The key and the value of a map.
fn entry(kind: &TypeKind) -> Option<[Field; 2]> {
    let (key, value) = match kind {
        TypeKind::Map(key, value) => (key, (**value).clone()),
        TypeKind::Multiset(key) => (key, DataType::new(TypeKind::Int)),
        _ => return None,
    };
    // The key of Avro's own map, which is for text, cannot be null.
    let key = (**key).clone().with_nullable(key.nullable && !key.kind.is_text());
    Some([Field::new("key", key), Field::new("value", value)])
}

fn schema(data_type: &DataType, count: &mut usize) -> Value {
    let logical = |physical, name: &str| json!({"type": physical, "logicalType": name});
    let plain = match (&data_type.kind, entry(&data_type.kind)) {
        (_, Some([key, value])) if key.kind().is_text() => {
            json!({"type": "map", "values": schema(&value.data_type, count)})
        }
        (_, Some(pair)) => {
            json!({"type": "array", "items": record(&pair, count), "logicalType": "map"})
        }
        (TypeKind::Array(item), _) => json!({"type": "array", "items": schema(item, count)}),
        (TypeKind::Row(fields), _) => record(fields, count),
        (TypeKind::Boolean, _) => json!("boolean"),
        (TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int, _) => json!("int"),
        (TypeKind::BigInt, _) => json!("long"),
        (TypeKind::Float, _) => json!("float"),
        (TypeKind::Double, _) => json!("double"),
        (TypeKind::Decimal(precision, scale), _) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        (TypeKind::Date, _) => logical("int", "date"),
        (TypeKind::Time(_), _) => logical("int", "time-millis"),
        // Java has these two the other way round from Avro's meaning.
        (TypeKind::Timestamp(..=3), _) => logical("long", "timestamp-millis"),
        (TypeKind::Timestamp(_), _) => logical("long", "timestamp-micros"),
        (TypeKind::TimestampLtz(..=3), _) => logical("long", "local-timestamp-millis"),
        (TypeKind::TimestampLtz(_), _) => logical("long", "local-timestamp-micros"),
        (kind, _) => json!(if kind.is_text() { "string" } else { "bytes" }),
    };
    if data_type.nullable { nullable(plain) } else { plain }
}

fn fields<'a>(columns: &'a [ArrayRef], fields: &[Field]) -> Encode<'a> {
    let columns = columns.iter().zip(fields).map(|(array, field)| values(array, &field.data_type));
    let columns: Vec<_> = columns.collect();
    Box::new(move |row, out| columns.iter().for_each(|column| column(row, out)))
}

fn values<'a>(array: &'a dyn Array, data_type: &DataType) -> Encode<'a> {
    fn integers<'a, T: arrow::datatypes::ArrowNativeType + Into<i64>>(
        array: &dyn Array,
    ) -> Encode<'a> {
        let values = fixed_width_values::<T>(array);
        Box::new(move |row, out| out.long(values[row]))
    }
    let items = |offsets: &'a [i32], item: Encode<'a>| -> Encode<'a> {
        Box::new(move |row, out| {
            out.array(offsets[row]..offsets[row + 1], |out, at| item(at as usize, out));
        })
    };
    let plain: Encode<'a> = match (&data_type.kind, entry(&data_type.kind)) {
        (_, Some(pair)) => {
            items(array.as_map().offsets(), fields(array.as_map().entries().columns(), &pair))
        }
        (TypeKind::Array(item), _) => {
            let lists = array.as_list::<i32>();
            items(lists.offsets(), values(lists.values(), item))
        }
        (TypeKind::Row(inner), _) => fields(array.as_struct().columns(), inner),
        (TypeKind::Boolean, _) => {
            Box::new(|row, out| out.0.push(array.as_boolean().value(row).into()))
        }
        (TypeKind::Float, _) => {
            let values = fixed_width_values::<f32>(array);
            Box::new(move |row, out| out.0.extend(values[row].to_le_bytes()))
        }
        (TypeKind::Double, _) => {
            let values = fixed_width_values::<f64>(array);
            Box::new(move |row, out| out.0.extend(values[row].to_le_bytes()))
        }
        (TypeKind::Decimal(..), _) => Box::new(|row, out| {
            let unscaled = array.as_primitive::<Decimal128Type>().value(row);
            let sign_bits = (unscaled ^ unscaled >> 127).leading_zeros() as usize;
            out.bytes(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..]);
        }),
        _ => match array.data_type().primitive_width() {
            Some(1) => integers::<i8>(array),
            Some(2) => integers::<i16>(array),
            Some(4) => integers::<i32>(array),
            Some(_) => integers::<i64>(array),
            None => {
                let bytes = bytes_at(array);
                Box::new(move |row, out| out.bytes(bytes(row)))
            }
        },
    };
    match data_type.nullable {
        true => Box::new(move |row, out| {
            out.optional(array.is_valid(row).then_some(row), |out, row| plain(row, out));
        }),
        false => plain,
    }
}
