//! MySQL's types and values as the lake's. A value reads the same from a query and from the log.

mod charset;
mod decimal;
mod geometry;
mod json;
mod time;

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, bail};
pub(super) use charset::Charset;
pub(super) use decimal::size as decimal_size;
use mysql_async::Value as Queried;
use paimon_core::foreign::{Misfit, Value, quoted};
use paimon_core::{DataType, TypeKind};
use time::{Clock, Moment};

use super::bytes::{big_endian, little_endian};
use super::definition::{Column, Kind};
use crate::sync::TypeMapping;

/// Reads the values of one column.
///
/// A [`Misfit`] means that the lake's type cannot hold the value. Any other error of the log's
/// value means only that the server must be asked for it.
pub(super) struct Reader {
    kind: Kind,
    pub lake_type: TypeKind,
    is_text: bool,
    charset: Charset,
}

/// As Java maps them, but for `TIME`, whose fraction Java drops, and `TIMESTAMP`, which is an instant.
fn lake_type(kind: &Kind, mapping: &[TypeMapping]) -> TypeKind {
    let maps = |mode| mapping.contains(&mode);
    match *kind {
        _ if maps(TypeMapping::ToString) => TypeKind::STRING,
        Kind::Boolean if maps(TypeMapping::Tinyint1NotBool) => TypeKind::TinyInt,
        Kind::Boolean | Kind::Bit(1) => TypeKind::Boolean,
        Kind::Integer { bytes, unsigned } => match (bytes, unsigned) {
            (1, false) => TypeKind::TinyInt,
            (1, true) | (2, false) => TypeKind::SmallInt,
            (2, true) | (3 | 4, false) => TypeKind::Int,
            (8, true) if !maps(TypeMapping::BigintUnsignedToBigint) => TypeKind::Decimal(20, 0),
            _ => TypeKind::BigInt,
        },
        Kind::Year => TypeKind::Int,
        Kind::Float => TypeKind::Float,
        Kind::Double => TypeKind::Double,
        Kind::Decimal { precision: precision @ ..=38, scale } => {
            TypeKind::Decimal(precision, scale)
        }
        Kind::Bit(bits) => TypeKind::Binary(bits.div_ceil(8).into()),
        Kind::Date => TypeKind::Date,
        Kind::Time(digits @ ..=3) => TypeKind::Time(digits),
        Kind::DateTime(digits) => TypeKind::Timestamp(digits),
        Kind::Timestamp(digits) => TypeKind::TimestampLtz(digits),
        Kind::Char(length @ 1..) => TypeKind::Char(length),
        Kind::VarChar(length @ 1..) => TypeKind::VarChar(length),
        Kind::Text(4) if maps(TypeMapping::LongtextToBytes) => TypeKind::BYTES,
        Kind::Binary(length) | Kind::VarBinary(length) => TypeKind::VarBinary(length.max(1)),
        Kind::Blob(_) => TypeKind::BYTES,
        Kind::Set(_) => TypeKind::Array(Box::new(DataType::new(TypeKind::STRING))),
        Kind::Vector => TypeKind::Array(Box::new(DataType::new(TypeKind::Float))),
        _ => TypeKind::STRING,
    }
}

impl Reader {
    pub(super) fn new(column: &Column, charset: Charset, mapping: &[TypeMapping]) -> Self {
        let lake_type = lake_type(&column.kind, mapping);
        let is_text = matches!(lake_type, TypeKind::VarChar(_) | TypeKind::Char(_));
        Self { kind: column.kind.clone(), lake_type, is_text, charset }
    }

    /// What a copy selects for the column.
    pub(super) fn selection(&self, name: &str) -> String {
        let name = super::sql::quoted(name);
        match self.kind {
            Kind::Uuid | Kind::Inet6 => format!("CAST({name} AS BINARY(16))"),
            Kind::Inet4 => format!("CAST({name} AS BINARY(4))"),
            _ => name,
        }
    }

    /// `bytes` have the size that the column's layout gives.
    #[inline]
    pub(super) fn logged<'a>(&'a self, bytes: &'a [u8]) -> Result<Value<'a>> {
        match &self.kind {
            Kind::Integer { unsigned: true, .. } => self.integer(little_endian(bytes).into()),
            Kind::Integer { .. } | Kind::Boolean => {
                let unused = 64 - 8 * bytes.len() as u32;
                self.integer(((little_endian(bytes) << unused) as i64 >> unused).into())
            }
            Kind::Year => self.integer(match little_endian(bytes) {
                0 => 0,
                years => 1900 + i128::from(years),
            }),
            Kind::Float => Ok(self.float(f32::from_bits(little_endian(bytes) as u32))),
            Kind::Double => Ok(self.float(f64::from_bits(little_endian(bytes)))),
            Kind::Decimal { precision, scale } if self.is_text => {
                Ok(Value::Text(decimal::text(bytes, *precision, *scale)?.into()))
            }
            Kind::Decimal { precision, scale } => {
                decimal::unscaled(bytes, *precision, *scale).map(Value::Decimal)
            }
            Kind::Date => self.moment(Moment::of_date(bytes)),
            Kind::DateTime(_) => self.moment(Moment::of_datetime(bytes)?),
            Kind::Timestamp(_) => self.moment(Moment::of_timestamp(bytes)?),
            Kind::Time(_) => self.clock(Clock::of_time(bytes)),
            Kind::Char(_) | Kind::VarChar(_) | Kind::Text(_) => {
                Ok(self.text(self.charset.read(bytes)?))
            }
            Kind::Enum(labels) => match (little_endian(bytes) as usize).checked_sub(1) {
                Some(index) => Ok(self.text(label(labels, index)?.into())),
                None => Ok(self.text("".into())),
            },
            Kind::Set(labels) => {
                let chosen = (0..64).filter(|bit| little_endian(bytes) >> bit & 1 == 1);
                let chosen = chosen.map(|bit| label(labels, bit)).collect::<Result<Vec<_>>>()?;
                // The server writes no comma after an empty label that comes first.
                let chosen = chosen.strip_prefix(&[""]).unwrap_or(&chosen);
                Ok(self.text(chosen.join(",").into()))
            }
            Kind::Json => Ok(Value::Text(json::text(bytes)?.into())),
            _ => self.bytes(bytes),
        }
    }

    #[inline]
    pub(super) fn queried<'a>(&self, value: &'a Queried) -> Result<Value<'a>> {
        match *value {
            Queried::NULL => Ok(Value::Null),
            Queried::Int(number) => self.integer(number.into()),
            Queried::UInt(number) => self.integer(number.into()),
            Queried::Float(number) => Ok(self.float(number)),
            Queried::Double(number) => Ok(self.float(number)),
            Queried::Date(year, month, day, hour, minute, second, micros) => {
                let clock = Clock::new(false, hour.into(), minute, second, micros);
                self.moment(Moment {
                    year: year.into(),
                    month: month.into(),
                    day: day.into(),
                    clock,
                })
            }
            Queried::Time(is_negative, days, hours, minutes, seconds, micros) => {
                let hours = u64::from(days) * 24 + u64::from(hours);
                self.clock(Clock::new(is_negative, hours, minutes, seconds, micros))
            }
            Queried::Bytes(ref bytes) => match self.kind {
                Kind::Char(_) | Kind::VarChar(_) | Kind::Text(_) => {
                    Ok(self.text(utf8(bytes)?.into()))
                }
                Kind::Enum(_) | Kind::Set(_) | Kind::Json => Ok(self.text(utf8(bytes)?.into())),
                Kind::Decimal { .. } if self.is_text => {
                    Ok(Value::Text(decimal::without_zero_fill(utf8(bytes)?).into()))
                }
                Kind::Decimal { .. } => decimal::parse(bytes).map(Value::Decimal),
                _ => self.bytes(bytes),
            },
        }
    }

    fn misfit(&self, value: impl ToString, mapping: &str) -> anyhow::Error {
        let advice = format!("mend the value, or {mapping}");
        Misfit::new(&value.to_string(), &self.lake_type, &advice).into()
    }

    #[inline]
    fn integer(&self, number: i128) -> Result<Value<'static>> {
        match self.lake_type {
            _ if self.is_text => Ok(Value::Text(number.to_string().into())),
            TypeKind::Decimal(..) => Ok(Value::Decimal(number)),
            TypeKind::Boolean if !matches!(number, 0 | 1) => {
                Err(self.misfit(number, "give --type_mapping tinyint1-not-bool"))
            }
            _ => i64::try_from(number)
                .map(Value::Int)
                .map_err(|_| self.misfit(number, "leave out bigint-unsigned-to-bigint")),
        }
    }

    fn float(&self, number: impl Into<f64> + std::fmt::Debug) -> Value<'static> {
        if self.is_text {
            Value::Text(format!("{number:?}").into())
        } else {
            Value::Float(number.into())
        }
    }

    fn moment(&self, moment: Moment) -> Result<Value<'static>> {
        let digits = match self.kind {
            Kind::DateTime(digits) | Kind::Timestamp(digits) => Some(digits),
            _ => None,
        };
        if self.is_text {
            return Ok(Value::Text(moment.text(digits).into()));
        }
        let misfit = || self.misfit(moment.text(digits), "give --type_mapping to-string");
        let days = moment.days().ok_or_else(misfit)?;
        let micros = days * time::MICROS_A_DAY + moment.clock.micros;
        Ok(Value::Int(match digits {
            None => days,
            Some(..=3) => micros.div_euclid(1000),
            Some(_) => micros,
        }))
    }

    fn clock(&self, clock: Clock) -> Result<Value<'static>> {
        let text = || clock.text(if let Kind::Time(digits) = self.kind { digits } else { 6 });
        match clock.micros {
            _ if self.is_text => Ok(Value::Text(text().into())),
            0..time::MICROS_A_DAY => Ok(Value::Int(clock.micros / 1000)),
            _ => Err(self.misfit(text(), "give --type_mapping to-string")),
        }
    }

    #[inline]
    fn text<'a>(&self, text: Cow<'a, str>) -> Value<'a> {
        match self.kind {
            _ if self.is_text => Value::Text(text),
            Kind::Set(_) if text.is_empty() => Value::Parts(Vec::new()),
            Kind::Set(_) => {
                Value::Parts(text.split(',').map(|it| Value::Text(it.to_owned().into())).collect())
            }
            _ => Value::Bytes(text.into_owned().into_bytes()),
        }
    }

    fn bytes(&self, bytes: &[u8]) -> Result<Value<'static>> {
        // The log leaves out the zeros at the end of a value of fixed size.
        let padded = |size: usize| -> Vec<u8> {
            bytes.iter().copied().chain(std::iter::repeat(0)).take(size).collect()
        };
        let number =
            |size| padded(size).into_iter().fold(0_u128, |all, byte| all << 8 | u128::from(byte));
        let text = match self.kind {
            Kind::Bit(1) if self.is_text => (big_endian(bytes) == 1).to_string(),
            Kind::Bit(1) => return Ok(Value::Int(big_endian(bytes) as i64)),
            Kind::Bit(bits) if self.is_text => format!("{:01$b}", big_endian(bytes), bits.into()),
            Kind::Geometry => geometry::text(bytes)?,
            Kind::Uuid => uuid::Uuid::from_u128(number(16)).to_string(),
            Kind::Inet4 => Ipv4Addr::from(number(4) as u32).to_string(),
            Kind::Inet6 => Ipv6Addr::from(number(16)).to_string(),
            Kind::Vector => {
                let numbers = bytes.as_chunks().0.iter().map(|bits| f32::from_le_bytes(*bits));
                if !self.is_text {
                    return Ok(Value::Parts(numbers.map(|it| Value::Float(it.into())).collect()));
                }
                format!("{:?}", numbers.collect::<Vec<_>>())
            }
            Kind::Binary(size) if !self.is_text => return Ok(Value::Bytes(padded(size as usize))),
            Kind::Binary(size) => utf8(&padded(size as usize))?.into(),
            Kind::Bit(_) | Kind::VarBinary(_) | Kind::Blob(_) if !self.is_text => {
                return Ok(Value::Bytes(bytes.into()));
            }
            Kind::VarBinary(_) | Kind::Blob(_) => utf8(bytes)?.into(),
            _ => bail!("the server sent a value of another type"),
        };
        Ok(Value::Text(text.into()))
    }
}

fn label(labels: &[Option<String>], index: usize) -> Result<&str> {
    labels.get(index).and_then(Option::as_deref).context("the log has only the number of its label")
}

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str> {
    let misfit = |_| Misfit(format!("{} is not UTF-8", quoted(&String::from_utf8_lossy(bytes))));
    Ok(std::str::from_utf8(bytes).map_err(misfit)?)
}
