//! One value of a column, from text.

use std::borrow::Cow;

use paimon_core::TypeKind;
use paimon_core::foreign::{JsonDialect, Misfit, TimeOfDay, Value};

use crate::dates::{self, DAYS};
use crate::number::{self, Inexact, Number};
use crate::spelling::Spelling;

/// A spreadsheet shows a whole number of this many digits with an exponent, and saves it so.
const SHORTENED_FROM: i128 = 100_000_000_000;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// The reason for a misfit, if there is more to say than the type.
type Fitted<T> = Result<T, &'static str>;

/// From text that a program wrote: no groups of thousands, and no date that has two readings.
pub fn value_of_text<'a>(text: Cow<'a, str>, kind: &TypeKind) -> Result<Value<'a>, Misfit> {
    spelled(text, kind, Spelling::default())
}

/// From one whole JSON value that a program wrote. A text column takes an array or an object as it is.
pub fn value_of_json<'a>(json: &'a str, kind: &TypeKind) -> Result<Value<'a>, Misfit> {
    Value::from_json(json, kind, Spelling::default())
}

/// An instant, from nanoseconds since 1970, for either kind of timestamp or a date.
pub fn value_of_nanos(nanos: i128, kind: &TypeKind) -> Result<Value<'static>, Misfit> {
    instant(nanos, kind).map_err(|why| {
        let seconds = i64::try_from(nanos.div_euclid(1_000_000_000)).unwrap_or(i64::MAX);
        let time =
            chrono::DateTime::from_timestamp(seconds, nanos.rem_euclid(1_000_000_000) as u32);
        let text = time.map_or_else(|| format!("{nanos} ns"), |time| time.naive_utc().to_string());
        Misfit::new(&text, kind, why)
    })
}

/// For a `BINARY` or `VARBINARY` column.
pub fn value_of_bytes(bytes: Vec<u8>, kind: &TypeKind) -> Result<Value<'static>, Misfit> {
    match kind {
        TypeKind::Binary(most) | TypeKind::VarBinary(most) if bytes.len() <= *most as usize => {
            Ok(Value::Bytes(bytes))
        }
        _ => Err(Misfit(format!("{} bytes do not fit {kind}", bytes.len()))),
    }
}

pub(crate) fn spelled<'a>(
    text: Cow<'a, str>,
    kind: &TypeKind,
    spelling: Spelling,
) -> Result<Value<'a>, Misfit> {
    use TypeKind::*;
    let trimmed = text.trim();
    let fitted = match kind {
        Char(most) | VarChar(most) => {
            let most = *most as usize;
            if text.len() <= most || text.chars().count() <= most {
                return Ok(Value::Text(text));
            }
            Err("it is too long")
        }
        Binary(_) | VarBinary(_) if spelling.mark.is_none() => {
            return value_of_bytes(text.into_owned().into(), kind);
        }
        Binary(_) | VarBinary(_) => match hex::decode(trimmed) {
            Ok(bytes) => return value_of_bytes(bytes, kind),
            Err(_) => Err("bytes are written in hexadecimal"),
        },
        _ if trimmed.is_empty() => Ok(Value::Null),
        Boolean => truth(trimmed),
        Date | Timestamp(_) | TimestampLtz(_) => moment(trimmed, kind, spelling),
        Time(_) => time(trimmed, spelling),
        Array(_) | Multiset(_) | Map(..) | Row(_) if trimmed.starts_with(['[', '{']) => {
            let nested = Value::from_json(trimmed, kind, spelling);
            return nested.map(Value::into_owned);
        }
        _ => numeric(trimmed, kind, spelling),
    };
    fitted.map_err(|why| Misfit::new(&text, kind, why))
}

impl JsonDialect for Spelling {
    const ALLOWS_SPARE_KEYS: bool = false;

    fn string<'a>(self, text: Cow<'a, str>, kind: &TypeKind) -> Result<Value<'a>, Misfit> {
        spelled(text, kind, self)
    }

    fn literal<'a>(self, json: &'a str, kind: &TypeKind) -> Result<Value<'a>, Misfit> {
        spelled(json.into(), kind, self.of_json_numbers())
    }
}

fn truth(text: &str) -> Fitted<Value<'static>> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_among(["true", "t", "yes", "y", "1"]);
    let is_known = is_true || is_among(["false", "f", "no", "n", "0"]);
    is_known.then_some(Value::Int(is_true.into())).ok_or("")
}

fn numeric(text: &str, kind: &TypeKind, spelling: Spelling) -> Fitted<Value<'static>> {
    let is_float = matches!(kind, TypeKind::Float | TypeKind::Double);
    if is_float && number::is_special_float(text) {
        return text.parse().map(Value::Float).or(Err(""));
    }
    let plain =
        spelling.mark.map_or(Some(text.into()), |mark| number::plain(text, mark)).ok_or("")?;
    let number = Number::parse(&plain).ok_or("")?;
    let is_typed = spelling.mark.is_some();
    // Two digits, as in an hour or a month, are a number all the same.
    if is_typed && number.has_leading_zero() && number.whole.len() > 2 && number.fraction.is_empty()
    {
        return Err("its leading zeros would be lost");
    }
    let exact = |scale| match number.unscaled(scale) {
        Ok(value)
            if is_typed && number.scale() < 0 && scale == 0 && value.abs() >= SHORTENED_FROM =>
        {
            Err("a spreadsheet has cut off its last digits")
        }
        Ok(value) => Ok(value),
        Err(Inexact::TooLarge) => Err("it is too large"),
        Err(Inexact::TooFine) => Err("it has too many digits after the point"),
    };
    let integer = |bits: u32| match exact(0)? {
        value if (-1 << (bits - 1)..1 << (bits - 1)).contains(&value) => {
            Ok(Value::Int(value as i64))
        }
        _ => Err("it is too large"),
    };
    let float = |value: Option<f64>| match value {
        Some(value) if is_typed && number.scale() == 0 && number.exponent.is_none() => {
            let is_exact = exact(0).is_ok_and(|whole| whole == value as i128);
            is_exact.then_some(Value::Float(value)).ok_or("its last digits would be lost")
        }
        Some(0.0) if number.unscaled(0).is_err() => Err("it is too small"),
        _ => value.filter(|value| value.is_finite()).map(Value::Float).ok_or("it is too large"),
    };
    match kind {
        TypeKind::TinyInt => integer(8),
        TypeKind::SmallInt => integer(16),
        TypeKind::Int => integer(32),
        TypeKind::BigInt => integer(64),
        TypeKind::Float => float(plain.parse::<f32>().ok().map(f64::from)),
        TypeKind::Double => float(plain.parse().ok()),
        TypeKind::Decimal(precision, scale) => match exact(*scale)? {
            value if value.abs() < 10_i128.pow((*precision).into()) => Ok(Value::Decimal(value)),
            _ => Err("it is too large"),
        },
        _ => Err(""),
    }
}

fn moment(text: &str, kind: &TypeKind, spelling: Spelling) -> Fitted<Value<'static>> {
    let is_compact = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    let readings = match is_compact {
        true => dates::readings(&[&text[..4], &text[4..6], &text[6..]].join("-")),
        false => dates::readings(text),
    };
    let moment = match (readings, spelling.order) {
        ([None, None], _) => return Err(""),
        (readings, Some(order)) => {
            readings[order as usize].ok_or("its day and month are the other way round")?
        }
        ([Some(one), Some(other)], None) if one != other => return Err("it has two readings"),
        ([Some(moment), _] | [_, Some(moment)], None) => moment,
    };
    let has_zone = moment.offset.is_some_and(|seconds| seconds != 0);
    if spelling.mark.is_some() && has_zone && !matches!(kind, TypeKind::TimestampLtz(_)) {
        return Err("its time zone would be lost");
    }
    instant(moment.nanos(), kind)
}

fn instant(nanos: i128, kind: &TypeKind) -> Fitted<Value<'static>> {
    const DAY: i128 = 86_400_000_000_000;
    let (step, unit, why) = match kind {
        TypeKind::Date => (DAY, DAY, "it has a time of day"),
        TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits) => {
            let nanos_in = |digits: u8| 10_i128.pow(9 - u32::from(digits.min(9)));
            let unit = nanos_in(digits.div_ceil(3).max(1) * 3);
            (nanos_in(*digits), unit, "it has too many digits after the point")
        }
        _ => return Err(""),
    };
    let units = nanos / unit;
    let is_in_range = (i128::from(DAYS.start) * DAY..i128::from(DAYS.end) * DAY).contains(&nanos);
    match i64::try_from(units).ok().filter(|_| is_in_range) {
        _ if step != unit && nanos % step != 0 || units * unit != nanos => Err(why),
        units => units.map(Value::Int).ok_or("it is out of range"),
    }
}

/// Paimon holds milliseconds. A database's finer digits are dropped, as Flink drops them.
fn time(text: &str, spelling: Spelling) -> Fitted<Value<'static>> {
    match TimeOfDay::parse(text).ok_or("")?.nanos {
        nanos if spelling.mark.is_some() && nanos % NANOS_PER_MILLI != 0 => {
            Err("it has too many digits after the point")
        }
        nanos => Ok(Value::Int(nanos / NANOS_PER_MILLI)),
    }
}
