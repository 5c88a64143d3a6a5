//! One value of an event, from the source's encoding into a column's type.

use std::borrow::Cow;

use arrow::datatypes::i256;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use paimon_core::TypeKind;
use paimon_core::foreign::{Misfit, Text, Value};
use paimon_files::{type_of_text, value_of_bytes, value_of_json, value_of_nanos, value_of_text};
use serde_json::value::RawValue;

/// Nanoseconds in each.
pub(super) const NANO: i64 = 1;
pub(super) const MICRO: i64 = 1_000;
pub(super) const MILLI: i64 = 1_000_000;
const DAY: i64 = 86_400_000 * MILLI;

/// A double prints with no more digits than this.
const DOUBLE_DIGITS: usize = 17;
const TOO_FINE: &str = "it has too many digits after the point; a STRING column would keep them";

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Encoding {
    /// The value is what it looks like.
    Plain,
    /// Debezium without a schema: the column's type tells what a number counts.
    Undeclared,
    /// Two's complement in Base64, with this scale.
    Decimal(i16),
    /// An object with a `scale` and such a `value`.
    ScaledDecimal,
    Days,
    /// Since 1970, in this unit.
    Instant(i64),
    /// Since midnight, in this unit.
    Time(i64),
    Base64,
    /// Base64, with the lowest byte first.
    Bits,
    Array(Box<Encoding>),
    /// Bytes, each as the character of its number.
    Latin1,
    /// The bytes of a text.
    Utf8,
    /// A time of day as text, finer than `TIME` holds it.
    FineTime,
    /// All zeros is null.
    MySqlDate,
    /// The position of a label, from 1.
    Enum(Vec<String>),
    /// A bit for each label.
    Set(Vec<String>),
}

impl Encoding {
    /// Whether it may have digits that `TIME` cannot hold.
    pub(super) fn is_fine_time(&self) -> bool {
        match self {
            Self::Array(element) => element.is_fine_time(),
            _ => matches!(self, Self::FineTime | Self::Time(MICRO | NANO)),
        }
    }
}

/// A misfit, with a type that would hold the value if there is one.
pub(super) struct Refusal {
    pub misfit: Misfit,
    pub needs: Option<TypeKind>,
}

impl From<Misfit> for Refusal {
    fn from(misfit: Misfit) -> Self {
        Self { misfit, needs: None }
    }
}

type Decoded<'a> = Result<Value<'a>, Refusal>;

pub(super) fn decode<'a>(json: &'a str, encoding: &Encoding, kind: &TypeKind) -> Decoded<'a> {
    use TypeKind::{Array, Binary, Char, Date, Time, Timestamp, TimestampLtz, VarBinary, VarChar};
    let refuse = |why: &str| Refusal::from(Misfit::new(json.trim_matches('"'), kind, why));
    let count = || json.parse::<i64>().ok();
    let text = || Text::of(json);
    let base64 = || {
        text()
            .and_then(|text| STANDARD.decode(&*text).ok())
            .ok_or_else(|| refuse("it is not Base64"))
    };
    let instant =
        |count: i64, unit: i64| Ok(value_of_nanos(i128::from(count) * i128::from(unit), kind)?);
    if json == "null" {
        return Ok(Value::Null);
    }
    match (encoding, kind) {
        (Encoding::Decimal(scale), _) if json.starts_with('"') => {
            decimal(&base64()?, *scale, kind).ok_or_else(|| refuse("it is too large"))?
        }
        (Encoding::ScaledDecimal, _) if json.starts_with('{') => {
            #[derive(serde::Deserialize)]
            struct Scaled<'a> {
                scale: i16,
                #[serde(borrow)]
                value: &'a RawValue,
            }
            let Scaled { scale, value } = serde_json::from_str(json).map_err(|_| refuse(""))?;
            decode(value.get(), &Encoding::Decimal(scale), kind)
        }
        (Encoding::Days, Date | Timestamp(_) | TimestampLtz(_)) | (Encoding::Undeclared, Date)
            if let Some(days) = count() =>
        {
            instant(days, DAY)
        }
        (Encoding::Instant(unit), Date | Timestamp(_) | TimestampLtz(_))
            if let Some(count) = count() =>
        {
            instant(count, *unit)
        }
        (Encoding::Undeclared, Timestamp(digits) | TimestampLtz(digits))
            if let Some(count) = count() =>
        {
            let unit = [MILLI, MILLI, MICRO, NANO][usize::from(digits.div_ceil(3).min(3))];
            // A time of today that is read in too fine a unit falls in January 1970.
            if unit < MILLI && (1..365 * DAY / unit).contains(&count) {
                return Err(refuse(
                    "without a schema its unit is taken from the column, which puts it in 1970",
                ));
            }
            instant(count, unit)
        }
        (Encoding::Days | Encoding::Instant(_) | Encoding::Time(_), Char(_) | VarChar(_))
            if let Some(count) = count() =>
        {
            from_text(
                spelled(count, encoding).ok_or_else(|| refuse("it is out of range"))?.into(),
                kind,
            )
        }
        (Encoding::Time(unit), Time(digits)) if let Some(count) = count() => {
            match count.checked_mul(*unit) {
                Some(nanos) if nanos % 10_i64.pow(9 - u32::from(*digits.min(&3))) != 0 => {
                    Err(refuse(TOO_FINE))
                }
                Some(nanos @ 0..DAY) => Ok(Value::Int(nanos / MILLI)),
                _ => Err(refuse("it is no time of day")),
            }
        }
        (Encoding::Undeclared, Time(_)) if count().is_some() => {
            Err(refuse("without a schema its unit is unknown"))
        }
        (_, Time(digits)) if decimals(json) > usize::from(*digits.min(&3)) => Err(refuse(TOO_FINE)),
        // The column got its type from another value, so this one may not be a float at all.
        (Encoding::Undeclared, TypeKind::Float | TypeKind::Double) if is_rounded(json, kind) => {
            let needs = (!is_rounded(json, &TypeKind::Double)).then_some(TypeKind::Double);
            Err(Refusal { needs, ..refuse("its last digits would be lost") })
        }
        (Encoding::Base64 | Encoding::Undeclared, Binary(_) | VarBinary(_)) => {
            bytes(base64()?, kind)
        }
        (Encoding::Bits, Binary(_) | VarBinary(_)) => {
            bytes(base64()?.into_iter().rev().collect(), kind)
        }
        (Encoding::Latin1, Binary(_) | VarBinary(_)) if let Some(text) = text() => {
            let narrow: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
            bytes(narrow.map_err(|_| refuse("it has a character that is no byte"))?, kind)
        }
        (Encoding::Utf8, Binary(_) | VarBinary(_)) if let Some(text) = text() => {
            bytes(text.into_owned().into_bytes(), kind)
        }
        (Encoding::Array(element), Array(item)) => {
            let all: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| refuse(""))?;
            let part = |json: &'a RawValue| match decode(json.get(), element, &item.kind) {
                Ok(Value::Null) if !item.nullable => Err(refuse("it holds a null")),
                part => part.map_err(|refusal| refusal.misfit.into()),
            };
            all.into_iter().map(part).collect::<Result<_, _>>().map(Value::Parts)
        }
        (Encoding::MySqlDate, _) if json.starts_with("\"0000-00-00") => Ok(Value::Null),
        (Encoding::Enum(labels), _) if let Some(index) = number_for(json, labels) => {
            let label = index
                .checked_sub(1)
                .map_or(Some(""), |index| labels.get(index as usize).map(String::as_str));
            from_text(
                label.ok_or_else(|| refuse("the ENUM has no such label"))?.to_owned().into(),
                kind,
            )
        }
        (Encoding::Set(labels), _) if let Some(bits) = number_for(json, labels) => {
            let chosen = labels.iter().zip(0..64).filter(|(_, bit)| bits >> bit & 1 == 1);
            let chosen: Vec<_> = chosen.map(|(label, _)| label.as_str()).collect();
            if chosen.len() < bits.count_ones() as usize {
                return Err(refuse("the SET has no such label"));
            }
            from_text(format!("[{}]", chosen.join(",")).into(), kind)
        }
        _ => value_of_json(json, kind).map_err(|misfit| {
            match type_of_text(&text().unwrap_or(json.into()), kind) {
                None if *encoding == Encoding::Undeclared
                    && matches!(kind, TypeKind::Decimal(..))
                    && base64().is_ok() =>
                {
                    refuse("a decimal in Base64 needs its schema, or decimal.handling.mode=string")
                }
                needs => Refusal { misfit, needs },
            }
        }),
    }
}

/// The type of a new column that has no schema but this value.
pub(super) fn kind_of(json: &str) -> TypeKind {
    let is_short = digits(json) <= DOUBLE_DIGITS;
    match json.bytes().next() {
        Some(b't' | b'f') => TypeKind::Boolean,
        Some(b'"' | b'[' | b'{') => TypeKind::STRING,
        _ if is_short && json.contains(['.', 'e', 'E']) => TypeKind::Double,
        _ => type_of_text(json, &TypeKind::BigInt).unwrap_or(TypeKind::STRING),
    }
}

/// The significant digits of a number.
fn digits(json: &str) -> usize {
    let mantissa = json.split(['e', 'E']).next().unwrap_or(json).trim_matches(['-', '0', '.']);
    mantissa.bytes().filter(u8::is_ascii_digit).count()
}

/// The digits after the point, less the zeros at their end.
fn decimals(json: &str) -> usize {
    let fraction = json.split_once('.').map_or("", |(_, fraction)| fraction);
    let digits = fraction.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    digits.trim_end_matches('0').len()
}

/// Whether a number is not what any float of this type prints as.
fn is_rounded(json: &str, kind: &TypeKind) -> bool {
    let (sure, most) = if *kind == TypeKind::Float { (6, 9) } else { (15, DOUBLE_DIGITS) };
    let number = json.trim_matches('"');
    if number.len() <= sure || digits(number) <= sure {
        return false;
    }
    let Ok(double) = number.parse::<f64>() else { return false };
    let stored = if *kind == TypeKind::Float { f64::from(double as f32) } else { double };
    match number.parse::<i128>() {
        Ok(whole) => whole != stored as i128 && number != stored.to_string(),
        Err(_) => digits(number) > DOUBLE_DIGITS || digits(number) > most && stored != double,
    }
}

/// A date, a time or a timestamp as text.
fn spelled(count: i64, encoding: &Encoding) -> Option<String> {
    let (unit, format) = match encoding {
        Encoding::Instant(unit) => (*unit, "%F %T%.f"),
        Encoding::Time(unit) if (0..DAY / unit).contains(&count) => (*unit, "%T%.f"),
        // MySQL's times go from -838 to 838 hours.
        Encoding::Time(unit) => {
            let (size, hour) = (count.checked_abs()?, DAY / 24 / unit);
            let within = spelled(size % hour, encoding)?;
            let sign = if count < 0 { "-" } else { "" };
            return Some(format!("{sign}{:02}{}", size / hour, within.get(2..)?));
        }
        Encoding::Days => (DAY, "%F"),
        _ => return None,
    };
    let (nanos, second) = (i128::from(count) * i128::from(unit), 1_000_000_000);
    let seconds = i64::try_from(nanos.div_euclid(second)).ok()?;
    let time = chrono::DateTime::from_timestamp(seconds, nanos.rem_euclid(second) as u32)?;
    Some(time.format(format).to_string())
}

fn number_for(json: &str, labels: &[String]) -> Option<u64> {
    json.trim_matches('"').parse().ok().filter(|_| !labels.is_empty())
}

fn from_text(text: Cow<'_, str>, kind: &TypeKind) -> Decoded<'static> {
    let value = value_of_text(Cow::Borrowed(&*text), kind).map(Value::into_owned);
    value.map_err(|misfit| Refusal { misfit, needs: type_of_text(&text, kind) })
}

fn bytes(bytes: Vec<u8>, kind: &TypeKind) -> Decoded<'static> {
    value_of_bytes(bytes, kind).map_err(|misfit| Refusal { misfit, needs: Some(TypeKind::BYTES) })
}

fn decimal(big_endian: &[u8], scale: i16, kind: &TypeKind) -> Option<Decoded<'static>> {
    let mut wide = [if *big_endian.first()? < 0x80 { 0 } else { 0xFF }; 32];
    wide[32_usize.checked_sub(big_endian.len())?..].copy_from_slice(big_endian);
    let unscaled = i256::from_be_bytes(wide);
    if let (TypeKind::Decimal(precision, wanted), Some(value)) = (kind, unscaled.to_i128())
        && i16::from(*wanted) == scale
        && value.unsigned_abs() < 10_u128.pow((*precision).into())
    {
        return Some(Ok(Value::Decimal(value)));
    }
    let (digits, places) = (unscaled.to_string(), usize::from(scale.unsigned_abs()));
    let (sign, digits) = digits.split_at(usize::from(unscaled.is_negative()));
    let text = if scale <= 0 {
        format!("{sign}{digits}{}", "0".repeat(places))
    } else {
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, fraction) = padded.split_at(padded.len() - places);
        format!("{sign}{whole}.{fraction}")
    };
    Some(from_text(text.into(), kind))
}
