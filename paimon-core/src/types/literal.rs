//! Constants that callers put in filters and arguments.

use std::fmt;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Date32Array, Decimal128Array,
    Float64Array, Int64Array, NullArray, StringViewArray, Time64NanosecondArray,
    TimestampMicrosecondArray, TimestampNanosecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType as ArrowType, Decimal128Type, Float64Type, Int64Type};
use arrow::util::display::array_value_to_string;

use super::{Datum, Field, Fit, TypeKind, nanos_per};
use crate::error::Result;

/// A constant in a filter or an argument.
///
/// It need not have its column's exact type. Integers and decimals compare exactly with any
/// integer or decimal column, whatever their scale or size, and text is parsed as the column's type.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Literal {
    /// `NULL`
    Null,
    /// `TRUE` or `FALSE`
    Boolean(bool),
    /// Any integer.
    Int(i64),
    /// A float. A `FLOAT` column is widened to compare with it.
    Float(f64),
    /// `unscaled × 10^-scale`
    Decimal {
        /// The digits.
        unscaled: i128,
        /// How many of them follow the point.
        scale: i8,
    },
    /// Text.
    String(String),
    /// Binary.
    Bytes(Vec<u8>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970, for either kind of timestamp.
    Timestamp(i128),
}

impl Literal {
    /// One value of an Arrow array; `None` if its type is nested or has no Paimon counterpart.
    pub fn from_arrow(array: &dyn Array, row: usize) -> Option<Self> {
        let value = array.slice(row, 1);
        if value.logical_null_count() > 0 {
            return Some(Self::Null);
        }
        let cast_to = |target: &ArrowType| cast(&value, target).ok().filter(|v| v.is_valid(0));
        let int = || Some(cast_to(&ArrowType::Int64)?.as_primitive::<Int64Type>().value(0));
        let decimal = |scale: i8| {
            let widest = cast_to(&ArrowType::Decimal128(38, scale))?;
            Some(Self::Decimal {
                unscaled: widest.as_primitive::<Decimal128Type>().value(0),
                scale,
            })
        };
        Some(match value.data_type() {
            ArrowType::Boolean => Self::Boolean(value.as_boolean().value(0)),
            integer if integer.is_integer() => int().map(Self::Int).or_else(|| decimal(0))?,
            float if float.is_floating() => {
                Self::Float(cast_to(&ArrowType::Float64)?.as_primitive::<Float64Type>().value(0))
            }
            ArrowType::Decimal32(_, scale)
            | ArrowType::Decimal64(_, scale)
            | ArrowType::Decimal128(_, scale)
            | ArrowType::Decimal256(_, scale) => decimal(*scale)?,
            ArrowType::Utf8 | ArrowType::LargeUtf8 | ArrowType::Utf8View => {
                Self::String(cast_to(&ArrowType::Utf8View)?.as_string_view().value(0).into())
            }
            ArrowType::Binary
            | ArrowType::LargeBinary
            | ArrowType::BinaryView
            | ArrowType::FixedSizeBinary(_) => {
                Self::Bytes(cast_to(&ArrowType::Binary)?.as_binary::<i32>().value(0).into())
            }
            ArrowType::Date32 => Self::Date(int()? as i32),
            ArrowType::Time32(unit) | ArrowType::Time64(unit) => {
                Self::Time(int()?.checked_mul(nanos_per(*unit))?)
            }
            ArrowType::Timestamp(unit, _) => {
                Self::Timestamp(i128::from(int()?) * i128::from(nanos_per(*unit)))
            }
            ArrowType::Dictionary(_, values) => Self::from_arrow(&cast_to(values)?, 0)?,
            _ => return None,
        })
    }

    /// The value that writing this constant to a column would store.
    pub(crate) fn stored_in(&self, field: &Field) -> Result<Datum> {
        self.converted(field, Fit::Exact)
    }

    pub(crate) fn converted(&self, field: &Field, fit: Fit) -> Result<Datum> {
        // Java spells a time in a partition's name or a default as milliseconds of the day.
        if let (Self::String(text), TypeKind::Time(_)) = (self, field.kind())
            && let Ok(millis @ ..86_400_000) = text.parse::<u32>()
        {
            return Ok(Datum::Int(millis.into()));
        }
        let nullable = Field::new(&field.name, field.data_type.clone().with_nullable(true));
        Ok(Datum::at(&nullable.convert_with(&self.to_array()?, fit)?, 0))
    }

    fn to_array(&self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Null => Arc::new(NullArray::new(1)),
            Self::Boolean(value) => Arc::new(BooleanArray::from(vec![*value])),
            Self::Int(value) => Arc::new(Int64Array::from(vec![*value])),
            Self::Float(value) => Arc::new(Float64Array::from(vec![*value])),
            Self::Decimal { unscaled, scale } => Arc::new(
                Decimal128Array::from(vec![*unscaled]).with_precision_and_scale(38, *scale)?,
            ),
            Self::String(value) => Arc::new(StringViewArray::from_iter_values([value])),
            Self::Bytes(value) => Arc::new(BinaryViewArray::from_iter_values([value])),
            Self::Date(days) => Arc::new(Date32Array::from(vec![*days])),
            Self::Time(nanos) => Arc::new(Time64NanosecondArray::from(vec![*nanos])),
            Self::Timestamp(nanos) => match i64::try_from(*nanos) {
                Ok(nanos) => Arc::new(TimestampNanosecondArray::from(vec![nanos])),
                Err(_) => {
                    let micros = nanos.div_euclid(1_000).clamp(i64::MIN.into(), i64::MAX.into());
                    Arc::new(TimestampMicrosecondArray::from(vec![micros as i64]))
                }
            },
        })
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.to_array().ok().and_then(|array| array_value_to_string(&array, 0).ok());
        let Some(text) = text else { return write!(f, "{self:?}") };
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bytes(_) => write!(f, "x'{text}'"),
            Self::String(_) | Self::Date(_) | Self::Time(_) | Self::Timestamp(_) => {
                write!(f, "'{}'", text.replace('\'', "''"))
            }
            _ => f.write_str(&text),
        }
    }
}
