//! Values as Java prints them.

use std::fmt::LowerExp;

use arrow::datatypes::{Decimal128Type, DecimalType};
use chrono::{DateTime, NaiveDateTime, Timelike};

use super::{Datum, TypeKind};
use crate::error::{Error, Result};

/// A value as Java's `toString` of its internal form gives it, or else as Java's cast to string.
pub(crate) fn java_text(
    value: &Datum,
    kind: &TypeKind,
    is_internal: bool,
) -> Result<Option<String>> {
    Ok(Some(match (value, kind) {
        (Datum::Null, _) => return Ok(None),
        (Datum::Bytes(bytes), _) => String::from_utf8_lossy(bytes).into_owned(),
        (Datum::Float(float), TypeKind::Float) => float_text(float.0 as f32),
        (Datum::Float(float), _) => float_text(float.0),
        (Datum::Int(flag), TypeKind::Boolean) => (*flag != 0).to_string(),
        (Datum::Int(unscaled), TypeKind::Decimal(_, scale)) => {
            Decimal128Type::format_decimal(*unscaled, 38, *scale as i8)
        }
        (Datum::Int(nanos), TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits)) => {
            let time = date_time(*nanos)?;
            if is_internal {
                let whole_minute = time.second() == 0 && time.nanosecond() == 0;
                time.format(if whole_minute { "%FT%R" } else { "%FT%T%.f" }).to_string()
            } else {
                format!("{}{}", time.format("%F %T"), fraction(time, *digits))
            }
        }
        (Datum::Int(days), TypeKind::Date) if !is_internal => {
            date_time(days * 86_400_000_000_000)?.format("%F").to_string()
        }
        (Datum::Int(millis), TypeKind::Time(digits)) if !is_internal => {
            let time = date_time(millis * 1_000_000)?;
            // Digits are printed until the precision or the value runs out, but at least one.
            let needed =
                9 - (0..8).take_while(|n| time.nanosecond() % 10_u32.pow(n + 1) == 0).count();
            format!("{}{}", time.format("%T"), fraction(time, (*digits).min(needed as u8)))
        }
        (Datum::Int(value), _) => value.to_string(),
    }))
}

fn date_time(nanos: i128) -> Result<NaiveDateTime> {
    let seconds = i64::try_from(nanos.div_euclid(1_000_000_000)).unwrap_or(i64::MAX);
    DateTime::from_timestamp(seconds, nanos.rem_euclid(1_000_000_000) as u32)
        .map(|time| time.naive_utc())
        .ok_or_else(|| Error::invalid("the date is out of range"))
}

fn fraction(time: NaiveDateTime, digits: u8) -> String {
    let all = format!(".{:09}", time.nanosecond());
    if digits == 0 { String::new() } else { all[..=usize::from(digits.min(9))].to_owned() }
}

/// Plain from 0.001 up to ten million and scientific elsewhere, always with a point.
fn float_text<T: Copy + Into<f64> + LowerExp + ToString>(value: T) -> String {
    let wide: f64 = value.into();
    let with_point = |text: &str| format!("{text}{}", if text.contains('.') { "" } else { ".0" });
    if !wide.is_finite() {
        return wide.to_string().replace("inf", "Infinity");
    }
    let scientific = format!("{value:e}");
    match scientific.split_once('e') {
        Some((digits, exponent)) if !exponent.parse().is_ok_and(|e: i32| (-3..7).contains(&e)) => {
            format!("{}E{exponent}", with_point(digits))
        }
        _ => with_point(&value.to_string()),
    }
}
