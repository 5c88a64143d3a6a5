//! Casts stored values to a column's later type, with the results of Java Paimon running in UTC.
//!
//! Unlike a write's conversion, integers wrap, text is cut or padded, and a decimal that
//! overflows is null.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryViewArray, Decimal128Array, Float64Array, Int64Array, StringViewArray,
    make_array,
};
use arrow::compute::cast as arrow_cast;
use arrow::datatypes::DataType as ArrowType;

use super::atomic::{cast_checked, misfit};
use super::{from_text, rules};
use crate::error::{Error, Result};
use crate::types::{Datum, TypeKind, java_text, nanos_per};

const MILLI: i128 = 1_000_000;
const SECOND: i128 = 1000 * MILLI;
const DAY: i128 = 86_400 * SECOND;

pub(super) fn cast(array: &ArrayRef, old: &TypeKind, new: &TypeKind) -> Result<ArrayRef> {
    if !rules::has_cast(old, new) {
        return Err(no_cast(old, new));
    }
    if rules::is_lossless(old, new)
        || old.timestamp_precision().and(new.timestamp_precision()).is_some()
    {
        return cast_checked(array, new);
    }
    let value = |row| match Datum::at(array, row) {
        Datum::Null => Ok(Datum::Null),
        value => cast_value(value, old, new).ok_or_else(|| misfit(array, row, new)),
    };
    let values = (0..array.len()).map(value).collect::<Result<Vec<_>>>()?;
    to_array(&values, new)
}

pub(super) fn no_cast(old: &TypeKind, new: &TypeKind) -> Error {
    Error::unsupported(format!("reading values of type {old} as {new} is not supported"))
}

/// `None` where Java throws.
pub(super) fn cast_value(value: Datum, old: &TypeKind, new: &TypeKind) -> Option<Datum> {
    use TypeKind::*;
    let text = || java_text(&value, old, false).ok().flatten();
    Some(match (&value, old, new) {
        (Datum::Bytes(bytes), _, Binary(length) | VarBinary(length)) => {
            let mut bytes = bytes.clone();
            if bytes.len() > *length as usize || matches!(new, Binary(_)) {
                bytes.resize(*length as usize, 0);
            }
            Datum::Bytes(bytes)
        }
        (_, Binary(_) | VarBinary(_), _) => Datum::Bytes(text()?.into()),
        (_, _, Char(length) | VarChar(length)) => {
            let padding =
                std::iter::repeat_n(' ', if matches!(new, Char(_)) { usize::MAX } else { 0 });
            let fitted: String = text()?.chars().chain(padding).take(*length as usize).collect();
            Datum::Bytes(fitted.into())
        }
        (Datum::Int(flag), Boolean, Decimal(..)) => from_text::parse(&flag.to_string(), new)?,
        (Datum::Bytes(_), ..) | (_, _, Decimal(..)) => from_text::parse(&text()?, new)?,
        (Datum::Float(float), _, Float | Double) => Datum::float(float.0),
        (Datum::Float(float), _, BigInt) => Datum::Int((float.0 as i64).into()),
        (Datum::Float(float), ..) => wrapped((float.0 as i32).into(), new),
        (Datum::Int(unscaled), Decimal(precision, scale), Float | Double) => match precision {
            ..=18 => Datum::float(*unscaled as f64 / 10_i64.pow((*scale).into()) as f64),
            _ => Datum::float(text()?.parse().ok()?),
        },
        (Datum::Int(unscaled), Decimal(_, scale), _) => {
            wrapped(unscaled / 10_i128.pow((*scale).into()), new)
        }
        (Datum::Int(nanos), Timestamp(_) | TimestampLtz(_), _) => match new {
            Date => Datum::Int(nanos.div_euclid(DAY)),
            Time(_) => Datum::Int(nanos.rem_euclid(DAY) / MILLI),
            _ => wrapped(nanos.div_euclid(SECOND), new),
        },
        (Datum::Int(count), _, Timestamp(_) | TimestampLtz(_)) => Datum::Int(match old {
            Date => count * DAY,
            Time(_) => count * MILLI,
            _ => count * SECOND,
        }),
        (Datum::Int(number), _, Boolean) => Datum::Int((*number != 0).into()),
        (Datum::Int(number), _, Float) => Datum::float((*number as f32).into()),
        (Datum::Int(number), _, Double) => Datum::float(*number as f64),
        (Datum::Int(number), ..) => wrapped(*number, new),
        (Datum::Null, ..) => Datum::Null,
    })
}

pub(super) fn wrapped(number: i128, kind: &TypeKind) -> Datum {
    Datum::Int(match kind {
        TypeKind::TinyInt => (number as i8).into(),
        TypeKind::SmallInt => (number as i16).into(),
        TypeKind::Int => (number as i32).into(),
        _ => (number as i64).into(),
    })
}

fn to_array(values: &[Datum], kind: &TypeKind) -> Result<ArrayRef> {
    let target = kind.to_arrow();
    let integers =
        values.iter().map(|value| if let Datum::Int(n) = value { Some(*n) } else { None });
    let floats =
        values.iter().map(|value| if let Datum::Float(f) = value { Some(f.0) } else { None });
    let bytes = values.iter().map(|value| if let Datum::Bytes(b) = value { Some(b) } else { None });
    let counts = |step: i128| {
        let count = |n: i128| {
            i64::try_from(n.div_euclid(step))
                .map_err(|_| Error::invalid(format!("a value is out of the range of {kind}")))
        };
        integers.clone().map(|n| n.map(count).transpose()).collect::<Result<Int64Array>>()
    };
    Ok(match &target {
        ArrowType::Utf8View => Arc::new(StringViewArray::from_iter(
            bytes.map(|b| b.map(|b| String::from_utf8_lossy(b))),
        )),
        ArrowType::BinaryView => Arc::new(BinaryViewArray::from_iter(bytes)),
        ArrowType::Float32 | ArrowType::Float64 => {
            arrow_cast(&Float64Array::from_iter(floats), &target)?
        }
        ArrowType::Decimal128(..) => {
            Arc::new(Decimal128Array::from_iter(integers).with_data_type(target))
        }
        ArrowType::Timestamp(unit, _) => {
            let counts = counts(nanos_per(*unit).into())?.into_data();
            make_array(counts.into_builder().data_type(target).build()?)
        }
        ArrowType::Date32 | ArrowType::Time32(_) => {
            arrow_cast(&arrow_cast(&counts(1)?, &ArrowType::Int32)?, &target)?
        }
        _ => arrow_cast(&counts(1)?, &target)?,
    })
}
