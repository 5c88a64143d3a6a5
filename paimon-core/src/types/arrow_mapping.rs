//! The one Arrow type that each Paimon type has in memory, and the way back.

use std::sync::Arc;

use arrow::datatypes::{DataType as ArrowType, Field as ArrowField, FieldRef, TimeUnit};

use super::{DataType, Field, TypeKind};
use crate::error::{Error, Result};

impl DataType {
    /// The Arrow type in which scans return this type.
    pub fn to_arrow(&self) -> ArrowType {
        self.kind.to_arrow()
    }

    /// The nullable Paimon type that holds every value of an Arrow type.
    pub fn from_arrow(arrow: &ArrowType) -> Result<Self> {
        let nested = |field: &FieldRef| Field::from_arrow(field).map(|f| Box::new(f.data_type));
        let refusal = || {
            Error::invalid(format!("Paimon has no type for Arrow's {arrow}; cast it to another"))
        };
        Ok(Self::new(match arrow {
            ArrowType::Boolean => TypeKind::Boolean,
            ArrowType::Int8 => TypeKind::TinyInt,
            ArrowType::Int16 | ArrowType::UInt8 => TypeKind::SmallInt,
            ArrowType::Int32 | ArrowType::UInt16 => TypeKind::Int,
            ArrowType::Int64 | ArrowType::UInt32 => TypeKind::BigInt,
            ArrowType::UInt64 => TypeKind::Decimal(20, 0),
            ArrowType::Float16 | ArrowType::Float32 => TypeKind::Float,
            ArrowType::Float64 => TypeKind::Double,
            ArrowType::Decimal32(precision, scale @ 0..)
            | ArrowType::Decimal64(precision, scale @ 0..)
            | ArrowType::Decimal128(precision, scale @ 0..)
            | ArrowType::Decimal256(precision @ ..=38, scale @ 0..) => {
                TypeKind::Decimal(*precision, *scale as u8)
            }
            ArrowType::Utf8 | ArrowType::LargeUtf8 | ArrowType::Utf8View => TypeKind::STRING,
            ArrowType::Binary | ArrowType::LargeBinary | ArrowType::BinaryView => TypeKind::BYTES,
            ArrowType::FixedSizeBinary(length @ 1..) => TypeKind::Binary(*length as u32),
            ArrowType::Date32 | ArrowType::Date64 => TypeKind::Date,
            ArrowType::Time32(unit) | ArrowType::Time64(unit) => {
                TypeKind::Time(digits(*unit).min(3))
            }
            ArrowType::Timestamp(unit, None) => TypeKind::Timestamp(digits(*unit)),
            ArrowType::Timestamp(unit, Some(_)) => TypeKind::TimestampLtz(digits(*unit)),
            ArrowType::List(element)
            | ArrowType::LargeList(element)
            | ArrowType::ListView(element)
            | ArrowType::LargeListView(element)
            | ArrowType::FixedSizeList(element, _) => TypeKind::Array(nested(element)?),
            ArrowType::Map(entries, _) => match entries.data_type() {
                ArrowType::Struct(pair) if pair.len() == 2 => {
                    TypeKind::Map(nested(&pair[0])?, nested(&pair[1])?)
                }
                _ => return Err(refusal()),
            },
            ArrowType::Struct(fields) if !fields.is_empty() => {
                TypeKind::Row(fields.iter().map(|f| Field::from_arrow(f)).collect::<Result<_>>()?)
            }
            ArrowType::Dictionary(_, values) => return Self::from_arrow(values),
            _ => return Err(refusal()),
        }))
    }
}

impl TypeKind {
    pub(crate) fn to_arrow(&self) -> ArrowType {
        match self {
            Self::Boolean => ArrowType::Boolean,
            Self::TinyInt => ArrowType::Int8,
            Self::SmallInt => ArrowType::Int16,
            Self::Int => ArrowType::Int32,
            Self::BigInt => ArrowType::Int64,
            Self::Float => ArrowType::Float32,
            Self::Double => ArrowType::Float64,
            Self::Decimal(precision, scale) => ArrowType::Decimal128(*precision, *scale as i8),
            Self::Char(_) | Self::VarChar(_) | Self::Variant => ArrowType::Utf8View,
            Self::Binary(_) | Self::VarBinary(_) | Self::Blob | Self::Opaque(_) => {
                ArrowType::BinaryView
            }
            Self::Date => ArrowType::Date32,
            Self::Time(_) => ArrowType::Time32(TimeUnit::Millisecond),
            Self::Timestamp(precision) => ArrowType::Timestamp(unit(*precision), None),
            Self::TimestampLtz(precision) => {
                ArrowType::Timestamp(unit(*precision), Some("UTC".into()))
            }
            Self::Array(element) | Self::Vector(element, _) => {
                ArrowType::List(child("element", element))
            }
            Self::Multiset(element) => map(element, ArrowType::Int32, false),
            Self::Map(key, value) => map(key, value.to_arrow(), value.nullable),
            Self::Row(fields) => ArrowType::Struct(fields.iter().map(Field::to_arrow).collect()),
        }
    }
}

impl Field {
    /// The field that holds every value of an Arrow field.
    pub fn from_arrow(field: &ArrowField) -> Result<Self> {
        let data_type = DataType::from_arrow(field.data_type())
            .map_err(|error| error.within(format_args!("column `{}`", field.name())))?;
        Ok(Self::new(field.name(), data_type.with_nullable(field.is_nullable())))
    }

    pub(crate) fn to_arrow(&self) -> FieldRef {
        child(&self.name, &self.data_type)
    }
}

fn child(name: &str, data_type: &DataType) -> FieldRef {
    Arc::new(ArrowField::new(name, data_type.to_arrow(), data_type.nullable))
}

/// Neither Arrow nor Parquet has null map keys, whatever the Paimon type declares.
fn map(key: &DataType, value: ArrowType, nullable_value: bool) -> ArrowType {
    let pair = vec![
        ArrowField::new("key", key.to_arrow(), false),
        ArrowField::new("value", value, nullable_value),
    ];
    ArrowType::Map(Arc::new(ArrowField::new_struct("key_value", pair, false)), false)
}

fn unit(precision: u8) -> TimeUnit {
    match precision {
        0..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

/// The number of fractional digits that a unit holds.
pub(crate) fn digits(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

/// Nanoseconds in one step of a unit.
pub(crate) fn nanos_per(unit: TimeUnit) -> i64 {
    10_i64.pow(9 - u32::from(digits(unit)))
}
