//! Types that hold the values of two others.

use paimon_core::{DataType, Field, TypeKind};

use crate::dates;
use crate::number::Number;

const MOST_DIGITS: u8 = 38;

/// The narrowest type that holds every value of both unchanged, if they are of one family.
pub fn wider(one: &TypeKind, other: &TypeKind) -> Option<TypeKind> {
    use TypeKind::*;
    let nested =
        |one: &DataType, other: &DataType| wider(&one.kind, &other.kind).map(DataType::new);
    Some(match (one, other) {
        _ if one == other => one.clone(),
        (Char(a) | VarChar(a), Char(b) | VarChar(b)) => VarChar(*a.max(b)),
        (Binary(a) | VarBinary(a), Binary(b) | VarBinary(b)) => VarBinary(*a.max(b)),
        (Timestamp(a), Timestamp(b)) => Timestamp(*a.max(b)),
        (TimestampLtz(a), TimestampLtz(b)) => TimestampLtz(*a.max(b)),
        (Date, time @ Timestamp(_)) | (time @ Timestamp(_), Date) => time.clone(),
        (Array(a), Array(b)) => Array(Box::new(nested(a, b)?)),
        (Row(a), Row(b)) => {
            let mut fields = a.clone();
            for field in b {
                match fields.iter_mut().find(|known| known.name == field.name) {
                    Some(known) => known.data_type = nested(&known.data_type, &field.data_type)?,
                    None => fields.push(Field::new(&field.name, field.data_type.clone())),
                }
            }
            Row(fields)
        }
        (Float | Double, Float | Double) => Double,
        (Float | Double, TinyInt | SmallInt | Int) | (TinyInt | SmallInt | Int, Float | Double) => {
            Double
        }
        _ => {
            let ((whole, scale), (other_whole, other_scale)) = (digits(one)?, digits(other)?);
            if !matches!((one, other), (Decimal(..), _) | (_, Decimal(..))) {
                return Some(if whole > other_whole { one } else { other }.clone());
            }
            let (whole, scale) = (whole.max(other_whole), scale.max(other_scale));
            Some(Decimal(whole + scale, scale)).filter(|_| whole + scale <= MOST_DIGITS)?
        }
    })
}

/// Before and after the point.
fn digits(kind: &TypeKind) -> Option<(u8, u8)> {
    Some(match kind {
        TypeKind::TinyInt => (3, 0),
        TypeKind::SmallInt => (5, 0),
        TypeKind::Int => (10, 0),
        TypeKind::BigInt => (19, 0),
        TypeKind::Decimal(precision, scale) => (precision.saturating_sub(*scale), *scale),
        _ => return None,
    })
}

/// A type in the family of `like` that holds `text`, with some room for its successors.
pub fn type_of_text(text: &str, like: &TypeKind) -> Option<TypeKind> {
    let precision = || {
        let moment = dates::readings(text).into_iter().flatten().next()?;
        Some(moment.time?.digits.div_ceil(3) * 3)
    };
    match like {
        TypeKind::Char(_) | TypeKind::VarChar(_) => Some(TypeKind::STRING),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => Some(TypeKind::BYTES),
        TypeKind::Timestamp(_) => precision().map(TypeKind::Timestamp),
        TypeKind::TimestampLtz(_) => precision().map(TypeKind::TimestampLtz),
        TypeKind::Float => Number::parse(text).map(|_| TypeKind::Double),
        _ => {
            let number = digits(like).and(Number::parse(text))?;
            if text.parse::<i64>().is_ok() && !matches!(like, TypeKind::Decimal(..)) {
                return Some(TypeKind::BigInt);
            }
            let whole = number.whole.len() as i64 + i64::from(number.exponent.unwrap_or(0));
            let (whole, scale) =
                (u8::try_from(whole.max(0)).ok()?, u8::try_from(number.scale().max(0)).ok()?);
            Some(TypeKind::Decimal(
                whole.checked_add(scale).filter(|all| *all <= MOST_DIGITS)?,
                scale,
            ))
        }
    }
}
