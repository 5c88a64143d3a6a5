//! Reads stored text as a value of the type that its column was changed to.

use chrono::{NaiveDate, NaiveTime, Timelike};

use super::digits::Digits;
use super::evolved::wrapped;
use crate::types::moment::Moment;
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
        // A number with too many digits is null.
        (Decimal(precision, scale), _) => {
            Digits::parse(text)?.unscaled(*precision, *scale).map_or(Datum::Null, Datum::Int)
        }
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
            let moment = Moment::parse(text).filter(|moment| is_cast_by_java(text, moment))?;
            let step = 10_i128.pow(9 - u32::from(*digits).min(9));
            Datum::Int(moment.nanos().div_euclid(step) * step)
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

/// Java takes no zone, `PM` or comma, and needs the seconds unless a `T` comes before the time.
fn is_cast_by_java(text: &str, moment: &Moment) -> bool {
    moment.offset.is_none()
        && !text.contains([',', 'M', 'm'])
        && (!text.contains(' ') || text.matches(':').count() == 2)
}

/// Java takes blanks around a number and a type suffix, and only its own names for the specials.
fn float(text: &str) -> Option<&str> {
    let text = text.trim();
    let number = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    let is_number = number.ends_with(|last: char| last.is_ascii_digit() || last == '.');
    (is_number || matches!(text.trim_start_matches(['+', '-']), "NaN" | "Infinity"))
        .then_some(number)
}
