//! Polars, through `scan_paimon` and `write_paimon`.

use anyhow::{Context, Result, bail};
use paimon_core::{Literal, RowKind, WriteMode};
use paimon_polars::{ScanArgs, WriteArgs, scan_paimon, write_paimon};
use polars::prelude::*;

use super::staging::has_kinds;
use super::{Reader, Writer};
use crate::query::{Operator, Test};
use crate::{Action, Location, Query, Row, Value};

pub struct Polars;

impl Writer for Polars {
    fn can(&self, action: &Action) -> bool {
        matches!(action, Action::Write(_) | Action::Overwrite(..))
    }

    fn apply(&self, table: &Location, action: &Action) -> Result<()> {
        let mut arguments = WriteArgs::default();
        let changes = match action {
            Action::Write(changes) => changes,
            Action::Overwrite(at, changes) => {
                let values = at.iter().map(|(k, v)| (k.clone(), Literal::String(v.clone())));
                arguments.request.mode = WriteMode::Overwrite { partition: values.collect() };
                changes
            }
            _ => bail!("Polars cannot do that"),
        };
        let schema = scan_paimon(table.folder(), ScanArgs::default())?.collect_schema()?;
        let mut columns = Vec::new();
        for (at, (name, dtype)) in schema.iter().enumerate() {
            let cells = series(changes.iter().map(|(_, row)| &row[at]), dtype)?;
            columns.push(cells.with_name(name.clone()).into());
        }
        if has_kinds(changes) {
            let kinds = Vec::from_iter(changes.iter().map(|(kind, _)| kind.as_str()));
            columns.push(Column::new(RowKind::COLUMN.into(), kinds));
        }
        write_paimon(table.folder(), DataFrame::new(changes.len(), columns)?, arguments)?;
        Ok(())
    }
}

fn series<'a>(values: impl Iterator<Item = &'a Value>, dtype: &DataType) -> Result<Series> {
    let cells = values.map(|value| cell(value, dtype)).collect::<Result<Vec<_>>>()?;
    Ok(Series::from_any_values_and_dtype("".into(), &cells, dtype, true)?)
}

fn cell(value: &Value, dtype: &DataType) -> Result<AnyValue<'static>> {
    Ok(match (value, dtype) {
        (Value::Null, _) => AnyValue::Null,
        (Value::Boolean(value), _) => (*value).into(),
        (Value::Int(value), DataType::Int8) => i8::try_from(*value)?.into(),
        (Value::Int(value), DataType::Int16) => i16::try_from(*value)?.into(),
        (Value::Int(value), DataType::Int32) => i32::try_from(*value)?.into(),
        (Value::Int(value), _) => (*value).into(),
        (Value::Float(bits), DataType::Float32) => (f64::from_bits(*bits) as f32).into(),
        (Value::Float(bits), _) => f64::from_bits(*bits).into(),
        (Value::Decimal(unscaled, _), DataType::Decimal(precision, scale)) => {
            AnyValue::Decimal(*unscaled, *precision, *scale)
        }
        (Value::Text(text), _) => AnyValue::StringOwned(text.into()),
        (Value::Bytes(bytes), _) => AnyValue::BinaryOwned(bytes.clone()),
        (Value::Date(days), _) => AnyValue::Date(*days),
        (Value::Time(nanos), _) => AnyValue::Time(*nanos),
        (Value::Timestamp(nanos) | Value::Instant(nanos), DataType::Datetime(unit, zone)) => {
            let ticks = (nanos / nanos_per(*unit)).try_into()?;
            AnyValue::DatetimeOwned(ticks, *unit, zone.clone().map(Arc::new))
        }
        (Value::List(items), DataType::List(item)) => AnyValue::List(series(items.iter(), item)?),
        (Value::List(items), DataType::Struct(fields)) => {
            let cells = items.iter().zip(fields).map(|(item, field)| cell(item, field.dtype()));
            AnyValue::StructOwned(Box::new((cells.collect::<Result<_>>()?, fields.clone())))
        }
        _ => bail!("{value} is not a {dtype}"),
    })
}

impl Reader for Polars {
    fn scan(&self, table: &Location, query: &Query, each: &mut dyn FnMut(Row)) -> Result<()> {
        let mut arguments = ScanArgs::default();
        arguments.table_options = query.options.clone();
        let path = format!("{}{}", table.folder().display(), query.suffix);
        let mut frame = scan_paimon(path, arguments)?;
        if query.is_unpushed {
            frame = frame.limit(Query::BARRIER_ROWS);
        }
        let schema = frame.collect_schema()?;
        let mut alternatives = Vec::new();
        for tests in &query.filter {
            let tests =
                tests.iter().map(|test| expression(test, &schema)).collect::<Result<Vec<_>>>()?;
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

fn expression(test: &Test, schema: &Schema) -> Result<Expr> {
    let column = col(&test.column.name);
    let dtype = schema.try_get(&test.column.name)?;
    let first = || -> Result<Expr> {
        let value = test.values.first().context("a value is missing")?;
        Ok(lit(Scalar::new(dtype.clone(), cell(value, dtype)?)))
    };
    let is_in = || -> Result<Expr> {
        let list = series(test.values.iter(), dtype)?;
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
