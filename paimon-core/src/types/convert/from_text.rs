//! Reads stored text as a value of the type that its column was changed to.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::evolved::wrapped;
use crate::types::{Datum, TypeKind};

/// `None` for text that is no such value.
pub(super) fn parse(text: &str, kind: &TypeKind) -> Option<Datum> {
    use TypeKind::*;
    let count = text.parse::<i64>().ok().filter(|_| !text.starts_with('+')).map(i128::from);
    Some(match (kind, count) {
        (Boolean, _) => match text.to_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "1" => Datum::Int(1),
            "f" | "false" | "n" | "no" | "0" => Datum::Int(0),
            _ => return None,
        },
        (Float, _) => Datum::float(float(text)?.parse::<f32>().ok()?.into()),
        (Double, _) => Datum::float(float(text)?.parse().ok()?),
        (Decimal(precision, scale), _) => decimal(text, *precision, *scale)?,
        // Bare digits are the stored form: days, milliseconds of the day, or steps since 1970.
        (Date | Time(_), Some(_)) => parse(text, &Int)?,
        (Timestamp(digits @ (0 | 3 | 6 | 9)), Some(count)) => {
            Datum::Int(count * 10_i128.pow(9 - u32::from(*digits)))
        }
        (Date, _) => {
            let date = text.split(' ').next()?;
            let date = ["", "-1"]
                .iter()
                .find_map(|day| format!("{date}{day}").parse::<NaiveDate>().ok())?;
            Datum::Int((date - NaiveDate::default()).num_days().into())
        }
        (Time(_), _) => {
            let time: NaiveTime = text.parse().ok()?;
            let millis =
                time.num_seconds_from_midnight() * 1000 + (time.nanosecond() + 500_000) / 1_000_000;
            Datum::Int(millis.into())
        }
        (Timestamp(digits) | TimestampLtz(digits), _) => {
            let time = parse_date_time(text)?.and_utc();
            let step = 10_u32.pow(9 - u32::from(*digits).min(9));
            let nanos = time.timestamp_subsec_nanos() / step * step;
            Datum::Int(i128::from(time.timestamp()) * 1_000_000_000 + i128::from(nanos))
        }
        _ => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let is_bare_fraction = text.contains('.') && matches!(whole, "" | "-" | "+");
            let number = if is_bare_fraction { 0 } else { whole.parse().ok()? };
            let fits = wrapped(number, kind) == Datum::Int(number);
            (fits && fraction.bytes().all(|byte| byte.is_ascii_digit()))
                .then_some(Datum::Int(number))?
        }
    })
}

/// A date, with or without a time of day.
pub(crate) fn parse_date_time(text: &str) -> Option<NaiveDateTime> {
    let formats = ["%F %T%.f", "%FT%T%.f", "%FT%R"];
    let full = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok());
    full.or_else(|| text.parse::<NaiveDate>().ok().map(NaiveDateTime::from))
}

/// Java takes blanks around a number and a type suffix, and only its own names for the specials.
fn float(text: &str) -> Option<&str> {
    let text = text.trim();
    let number = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    let is_number = number.ends_with(|last: char| last.is_ascii_digit() || last == '.');
    (is_number || matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity"))
        .then_some(number)
}

/// Rounds half away from zero, and gives null for a number with too many digits.
fn decimal(text: &str, precision: u8, scale: u8) -> Option<Datum> {
    let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = digits.trim_start_matches('0').as_bytes();
    let shift = i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale) - fraction.len() as i64;
    let kept = if digits.is_empty() { 0 } else { digits.len() as i64 + shift };
    if kept > precision.into() {
        return Some(Datum::Null);
    }
    let digit = |at: i64| digits.get(at as usize).map_or(0, |byte| i128::from(byte - b'0'));
    let unscaled = (0..kept).fold(0, |sum, at| sum * 10 + digit(at)) + i128::from(digit(kept) >= 5);
    Some(match unscaled < 10_i128.pow(precision.into()) {
        true => Datum::Int(if number.starts_with('-') { -unscaled } else { unscaled }),
        false => Datum::Null,
    })
}
