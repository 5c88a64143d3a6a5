//! The JSON spelling of values, which the cases and the Java reference share.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use paimon_core::{Field, TypeKind};
use serde_json::{Value as Json, json};

use super::{Row, Value};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const TIMESTAMP: &str = "%Y-%m-%d %H:%M:%S%.f";

pub(crate) fn parse_row(json: &Json, fields: &[Field]) -> Result<Row> {
    let values = json.as_array().with_context(|| format!("{json} is not a row"))?;
    ensure!(values.len() == fields.len(), "{json} does not have {} values", fields.len());
    values.iter().zip(fields).map(|(json, f)| Value::parse(json, &f.data_type.kind)).collect()
}

impl Value {
    pub fn parse(json: &Json, kind: &TypeKind) -> Result<Self> {
        let parsed = match json {
            Json::Null => Ok(Self::Null),
            Json::Array(_) => parse_nested(json, kind).map(Self::List),
            Json::String(text) => parse_atom(text, kind),
            other => parse_atom(&other.to_string(), kind),
        };
        parsed.with_context(|| format!("{json} is not a {kind:?}"))
    }

    pub(crate) fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Boolean(value) => json!(value),
            Self::Int(value) => json!(value),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            other => json!(other.plain()),
        }
    }

    /// The value as unquoted text.
    pub(crate) fn plain(&self) -> String {
        let moment = |nanos: i128, format: &str| {
            let seconds = nanos.div_euclid(NANOS_PER_SECOND) as i64;
            DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32)
                .map_or_else(|| format!("{nanos} ns"), |moment| moment.format(format).to_string())
        };
        match self {
            Self::Float(bits) => format!("{:?}", f64::from_bits(*bits)).replace("inf", "Infinity"),
            Self::Decimal(unscaled, scale) => {
                let digits = format!("{:01$}", unscaled.unsigned_abs(), *scale as usize + 1);
                let (whole, fraction) = digits.split_at(digits.len() - *scale as usize);
                let sign = if *unscaled < 0 { "-" } else { "" };
                format!("{sign}{whole}.{fraction}").trim_end_matches('.').to_owned()
            }
            Self::Text(text) => text.clone(),
            Self::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
            Self::Date(days) => moment(i128::from(*days) * 86_400 * NANOS_PER_SECOND, "%Y-%m-%d"),
            Self::Time(nanos) => moment(i128::from(*nanos), "%H:%M:%S%.f"),
            Self::Timestamp(nanos) | Self::Instant(nanos) => moment(*nanos, TIMESTAMP),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_json().fmt(f)
    }
}

fn parse_nested(json: &Json, kind: &TypeKind) -> Result<Vec<Value>> {
    let items = json.as_array().into_iter().flatten();
    let entry = |json: &Json, key: &TypeKind, value: &TypeKind| {
        ensure!(json.as_array().is_some_and(|pair| pair.len() == 2), "{json} is not a pair");
        Ok(Value::List(vec![Value::parse(&json[0], key)?, Value::parse(&json[1], value)?]))
    };
    match kind {
        TypeKind::Row(fields) => parse_row(json, fields),
        TypeKind::Array(element) => items.map(|item| Value::parse(item, &element.kind)).collect(),
        TypeKind::Map(key, value) => items.map(|e| entry(e, &key.kind, &value.kind)).collect(),
        TypeKind::Multiset(key) => items.map(|e| entry(e, &key.kind, &TypeKind::Int)).collect(),
        _ => bail!("the type is not nested"),
    }
}

fn parse_atom(text: &str, kind: &TypeKind) -> Result<Value> {
    Ok(match kind {
        TypeKind::Boolean => Value::Boolean(text.parse()?),
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::BigInt => {
            Value::Int(text.parse()?)
        }
        TypeKind::Float => Value::float(text.parse::<f32>()?.into()),
        TypeKind::Double => Value::float(text.parse()?),
        TypeKind::Decimal(_, scale) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let width = usize::from(*scale);
            ensure!(fraction.len() <= width, "it has too many decimals");
            Value::Decimal(format!("{whole}{fraction:0<width$}").parse()?, *scale as i8)
        }
        TypeKind::Char(_) | TypeKind::VarChar(_) => Value::text(text),
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => {
            let byte = |at| u8::from_str_radix(text.get(at..at + 2).unwrap_or_default(), 16);
            Value::Bytes((0..text.len()).step_by(2).map(byte).collect::<Result<_, _>>()?)
        }
        TypeKind::Date => {
            let days = text.parse::<NaiveDate>()? - DateTime::UNIX_EPOCH.date_naive();
            Value::Date(days.num_days().try_into()?)
        }
        TypeKind::Time(_) => {
            let time: NaiveTime = text.parse()?;
            Value::Time(nanos(time.num_seconds_from_midnight().into(), time.nanosecond()) as i64)
        }
        TypeKind::Timestamp(_) => Value::Timestamp(parse_timestamp(text)?),
        TypeKind::TimestampLtz(_) => Value::Instant(parse_timestamp(text)?),
        _ => bail!("the type is nested"),
    })
}

fn parse_timestamp(text: &str) -> Result<i128> {
    let moment = NaiveDateTime::parse_from_str(text, TIMESTAMP)?.and_utc();
    Ok(nanos(moment.timestamp(), moment.nanosecond()))
}

fn nanos(seconds: i64, fraction: u32) -> i128 {
    i128::from(seconds) * NANOS_PER_SECOND + i128::from(fraction)
}
