//! Polars, through `scan_paimon`.

use anyhow::{Context, Result, bail};
use paimon_core::TypeKind;
use paimon_polars::{ScanArgs, scan_paimon};
use polars::prelude::*;

use super::Reader;
use crate::query::{Operator, Test};
use crate::{Location, Query, Row, Value};

pub struct Polars;

impl Reader for Polars {
    fn scan(&self, table: &Location, query: &Query, each: &mut dyn FnMut(Row)) -> Result<()> {
        let mut arguments = ScanArgs::default();
        arguments.table_options = query.options.clone();
        let path = format!("{}{}", table.folder().display(), query.suffix);
        let mut frame = scan_paimon(path, arguments)?;
        let mut alternatives = Vec::new();
        for tests in &query.filter {
            let tests = tests.iter().map(expression).collect::<Result<Vec<_>>>()?;
            alternatives.extend(tests.into_iter().reduce(Expr::and));
        }
        if let Some(filter) = alternatives.into_iter().reduce(Expr::or) {
            frame = frame.filter(filter);
        }
        if let Some(columns) = &query.columns {
            frame = frame.select(columns.iter().map(col).collect::<Vec<_>>());
        }
        let frame = frame.collect()?;
        let series = frame.columns().iter().map(|column| column.as_materialized_series().rechunk());
        let series: Vec<Series> = series.collect();
        let mut columns: Vec<_> = series.iter().map(|series| series.iter()).collect();
        for _ in 0..frame.height() {
            each(columns.iter_mut().flat_map(Iterator::next).map(value).collect::<Result<_>>()?);
        }
        Ok(())
    }
}

fn expression(test: &Test) -> Result<Expr> {
    let column = col(&test.column.name);
    let kind = &test.column.data_type.kind;
    let values =
        test.values.iter().map(|value| constant(value, kind)).collect::<Result<Vec<_>>>()?;
    let first = || values.first().map(|value| lit(value.clone())).context("a value is missing");
    let is_in = || -> Result<Expr> {
        let items: Vec<AnyValue> = values.iter().map(Scalar::as_any_value).collect();
        let list = Series::from_any_values("".into(), &items, true)?;
        Ok(column.clone().is_in(lit(Scalar::new_list(list)), false))
    };
    Ok(match test.operator {
        Operator::In => is_in()?,
        Operator::NotIn => is_in()?.not(),
        Operator::Eq => column.eq(first()?),
        Operator::NotEq => column.neq(first()?),
        Operator::Lt => column.lt(first()?),
        Operator::LtEq => column.lt_eq(first()?),
        Operator::Gt => column.gt(first()?),
        Operator::GtEq => column.gt_eq(first()?),
        Operator::IsNull => column.is_null(),
        Operator::IsNotNull => column.is_not_null(),
        Operator::StartsWith => column.str().starts_with(first()?),
    })
}

fn constant(value: &Value, kind: &TypeKind) -> Result<Scalar> {
    Ok(match (value, kind) {
        (Value::Boolean(value), _) => (*value).into(),
        (Value::Int(value), TypeKind::TinyInt) => i8::try_from(*value)?.into(),
        (Value::Int(value), TypeKind::SmallInt) => i16::try_from(*value)?.into(),
        (Value::Int(value), TypeKind::Int) => i32::try_from(*value)?.into(),
        (Value::Int(value), _) => (*value).into(),
        (Value::Float(bits), TypeKind::Float) => (f64::from_bits(*bits) as f32).into(),
        (Value::Float(bits), _) => f64::from_bits(*bits).into(),
        (Value::Decimal(unscaled, _), TypeKind::Decimal(precision, scale)) => {
            Scalar::new_decimal(*unscaled, (*precision).into(), (*scale).into())
        }
        (Value::Text(text), _) => PlSmallStr::from_str(text).into(),
        (Value::Bytes(bytes), _) => bytes.clone().into(),
        (Value::Date(days), _) => Scalar::new_date(*days),
        (Value::Time(nanos), _) => Scalar::new(DataType::Time, AnyValue::Time(*nanos)),
        (
            Value::Timestamp(nanos) | Value::Instant(nanos),
            TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision),
        ) => {
            let unit = match precision {
                0..=3 => TimeUnit::Milliseconds,
                4..=6 => TimeUnit::Microseconds,
                _ => TimeUnit::Nanoseconds,
            };
            let zone = matches!(value, Value::Instant(_)).then_some(TimeZone::UTC);
            Scalar::new_datetime((nanos / nanos_per(unit)).try_into()?, unit, zone)
        }
        _ => bail!("{value} cannot be compared"),
    })
}

fn value(cell: AnyValue<'_>) -> Result<Value> {
    Ok(match cell.into_static() {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(value) => Value::Boolean(value),
        AnyValue::Int8(value) => Value::Int(value.into()),
        AnyValue::Int16(value) => Value::Int(value.into()),
        AnyValue::Int32(value) => Value::Int(value.into()),
        AnyValue::Int64(value) => Value::Int(value),
        AnyValue::Float32(value) => Value::float(value.into()),
        AnyValue::Float64(value) => Value::float(value),
        AnyValue::Decimal(unscaled, _, scale) => Value::Decimal(unscaled, scale.try_into()?),
        AnyValue::StringOwned(text) => Value::text(text.as_str()),
        AnyValue::BinaryOwned(bytes) => Value::Bytes(bytes),
        AnyValue::Date(days) => Value::Date(days),
        AnyValue::Time(nanos) => Value::Time(nanos),
        AnyValue::DatetimeOwned(ticks, unit, zone) => {
            let wrap = if zone.is_some() { Value::Instant } else { Value::Timestamp };
            wrap(i128::from(ticks) * nanos_per(unit))
        }
        AnyValue::List(items) => {
            Value::List(items.rechunk().iter().map(value).collect::<Result<_>>()?)
        }
        AnyValue::StructOwned(row) => {
            Value::List(row.0.into_iter().map(value).collect::<Result<_>>()?)
        }
        other => bail!("no Paimon type is read as {}", other.dtype()),
    })
}

fn nanos_per(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Milliseconds => 1_000_000,
        TimeUnit::Microseconds => 1_000,
        TimeUnit::Nanoseconds => 1,
    }
}
