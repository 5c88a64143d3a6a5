//! Reads values as PostgreSQL prints them under the session's settings.

use std::borrow::Cow;

use chrono::{Datelike, NaiveDate};
use paimon_core::foreign::{Misfit, Value};

use super::types::{Form, Scalar};
use crate::sync::Rows;

const DAY_MICROS: i64 = 86_400_000_000;

impl Form {
    /// Adds a value to a column of `rows`.
    #[inline]
    pub(super) fn push(
        self,
        text: Option<&[u8]>,
        rows: &mut Rows,
        column: usize,
    ) -> Result<(), Misfit> {
        let Some(text) = text else {
            rows.push(column, &Value::Null);
            return Ok(());
        };
        let value = match self {
            Self::One(scalar) => scalar.read(text),
            Self::Array(scalar) => array(scalar, text),
        };
        let misfit = || Misfit::new(&String::from_utf8_lossy(text), &self.kind(), "");
        value.map(|value| rows.push(column, &value)).ok_or_else(misfit)
    }
}

impl Scalar {
    #[inline]
    fn read(self, text: &[u8]) -> Option<Value<'_>> {
        let string = || str::from_utf8(text).ok();
        Some(match self {
            Self::Boolean => Value::Int(matches!(text, b"t" | b"1").into()),
            Self::SmallInt | Self::Int | Self::BigInt => Value::Int(integer(text)?),
            Self::Float => Value::Float(string()?.parse::<f32>().ok()?.into()),
            Self::Double => Value::Float(string()?.parse().ok()?),
            Self::Decimal(precision, scale) => Value::Decimal(decimal(text, precision, scale)?),
            Self::Number => Value::Decimal(decimal(text, 38, 18)?),
            Self::Char(_) | Self::VarChar(_) | Self::Text => Value::Text(Cow::Borrowed(string()?)),
            Self::Bytes => Value::Bytes(hex::decode(text.strip_prefix(b"\\x")?).ok()?),
            // The lowest byte comes first, as from Debezium.
            Self::Bits(_) => {
                let byte = |bits: &[u8]| bits.iter().fold(0, |byte, bit| byte << 1 | bit & 1);
                Value::Bytes(text.rchunks(8).map(byte).collect())
            }
            Self::Date => Value::Int(moment(text)?.0),
            Self::Time(_) => {
                Value::Int(clock(text).filter(|it| it % 1000 == 0 && *it < DAY_MICROS)? / 1000)
            }
            Self::Timestamp(digits) | Self::Instant(digits) => {
                let (days, micros) = moment(text)?;
                let micros = days.checked_mul(DAY_MICROS)?.checked_add(micros)?;
                Value::Int(if digits <= 3 { micros / 1000 } else { micros })
            }
        })
    }
}

#[inline]
fn integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut negated = 0_i64;
    for digit in digits {
        let digit = digit.checked_sub(b'0').filter(|digit| *digit < 10)?;
        negated = negated.checked_mul(10)?.checked_sub(digit.into())?;
    }
    if digits.len() < text.len() { Some(negated) } else { negated.checked_neg() }
}

fn decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut parts = digits.splitn(2, |byte| *byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    let (fraction, beyond) = fraction.split_at(fraction.len().min(scale.into()));
    let whole = if whole == b"0" { &[] } else { whole };
    if whole.len() + usize::from(scale) > precision.into()
        || beyond.iter().any(|digit| *digit != b'0')
    {
        return None;
    }
    let append = |value: i128, digit: &u8| {
        digit.is_ascii_digit().then(|| value * 10 + i128::from(digit - b'0'))
    };
    let value = whole.iter().chain(fraction).try_fold(0, append)?
        * 10_i128.pow(u32::from(scale) - fraction.len() as u32);
    Some(if digits.len() < text.len() { -value } else { value })
}

/// The days since 1970 and the microseconds of the day, from `2024-02-29 13:00:00.5+00 BC` or less.
fn moment(text: &[u8]) -> Option<(i64, i64)> {
    const DAYS_TO_1970: i64 = 719_163;
    let before_christ = text.strip_suffix(b" BC");
    let text = before_christ.unwrap_or(text);
    let text = text.strip_suffix(b"+00").unwrap_or(text);
    let (year, rest) =
        text.split_at(text.iter().position(|byte| *byte == b'-').filter(|at| *at > 0)?);
    let year = i32::try_from(integer(year)?).ok()?;
    let year = if before_christ.is_some() { 1 - year } else { year };
    let date = NaiveDate::from_ymd_opt(
        year,
        integer(rest.get(1..3)?)? as u32,
        integer(rest.get(4..6)?)? as u32,
    )?;
    let micros = rest.get(7..).map_or(Some(0), clock)?;
    Some((i64::from(date.num_days_from_ce()) - DAYS_TO_1970, micros))
}

/// The microseconds of `13:00:00.5`.
fn clock(text: &[u8]) -> Option<i64> {
    let part = |start: usize| integer(text.get(start..start + 2)?);
    let fraction = text.get(9..).unwrap_or_default();
    let unit = 10_i64.pow(6_usize.checked_sub(fraction.len())? as u32);
    Some(((part(0)? * 60 + part(3)?) * 60 + part(6)?) * 1_000_000 + integer(fraction)? * unit)
}

/// `None` too for one of several dimensions, or that does not start at 1.
fn array(scalar: Scalar, text: &[u8]) -> Option<Value<'_>> {
    let mut rest =
        text.strip_prefix(b"{")?.strip_suffix(b"}").filter(|it| !it.starts_with(b"{"))?;
    let mut elements = Vec::new();
    while !rest.is_empty() {
        let length = if let Some(quoted) = rest.strip_prefix(b"\"") {
            let (mut bytes, mut element) = (quoted.iter(), Vec::new());
            loop {
                match *bytes.next()? {
                    b'"' => break,
                    b'\\' => element.push(*bytes.next()?),
                    byte => element.push(byte),
                }
            }
            elements.push(scalar.read(&element)?.into_owned());
            rest.len() - bytes.len()
        } else {
            let element = rest.split(|byte| *byte == b',').next()?;
            elements.push(if element == b"NULL" { Value::Null } else { scalar.read(element)? });
            element.len()
        };
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    Some(Value::Parts(elements))
}
