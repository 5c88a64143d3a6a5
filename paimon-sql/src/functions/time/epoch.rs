//! The present time, and times as numbers since 1970.

use std::sync::Arc;

use chrono::Utc;
use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::Volatility;

use super::values::{DAY, Time, Times, a_day, an_integer, instant, is_instant, typed};
use super::zone::{Zone, each_row};
use crate::functions::scalar::{Call, Planned};
use crate::functions::{Body, Declaration, Scalar};

/// In milliseconds, the years 0 to 9999.
const CALENDAR: std::ops::Range<i64> = -62_167_219_200_000..253_402_300_800_000;

macro_rules! ticks {
    ($name:literal, $usage:literal, $about:literal, $unit:ident) => {
        Declaration {
            names: &[$name],
            usage: $usage,
            about: $about,
            body: Body::scalar(
                one_day,
                |_| Ok(DataType::Int64),
                |call| since_1970(call, TimeUnit::$unit),
            ),
        }
    };
}

const fn syntax(
    names: &'static [&'static str],
    usage: &'static str,
    about: &'static str,
) -> Declaration {
    Declaration { names, usage, about, body: Body::Syntax }
}

pub(super) const FUNCTIONS: &[Declaration] = &[
    syntax(
        &["current_timestamp", "now"],
        "CURRENT_TIMESTAMP",
        "The start of the statement, as a `TIMESTAMP_LTZ(3)`.",
    ),
    syntax(
        &["localtimestamp"],
        "LOCALTIMESTAMP",
        "The start of the statement, as a `TIMESTAMP(3)`.",
    ),
    syntax(&["current_date", "curdate", "today"], "CURRENT_DATE", "Today, in the session's zone."),
    syntax(
        &["current_time", "localtime"],
        "CURRENT_TIME",
        "The time of day in the session's zone.",
    ),
    syntax(&["proctime"], "PROCTIME()", "The present time, for lookup joins."),
    Declaration {
        names: &["current_row_timestamp"],
        usage: "CURRENT_ROW_TIMESTAMP()",
        about: "The time at which the row's batch is computed.",
        body: Body::Scalar(Scalar {
            takes: |given| given.is_empty().then(Vec::new),
            gives: in_millis,
            run: |call| {
                typed(
                    Int64Array::from_value(Utc::now().timestamp_millis(), call.rows),
                    &call.result,
                )
            },
            volatility: Volatility::Volatile,
        }),
    },
    Declaration {
        names: &["current_watermark", "source_watermark"],
        usage: "CURRENT_WATERMARK(column)",
        about: "Queries here have no watermarks; compare with `CURRENT_TIMESTAMP`.",
        body: Body::Refused,
    },
    Declaration {
        names: &["_now"],
        usage: "NOW()",
        about: "DataFusion's clock.",
        body: Body::Stock("now"),
    },
    Declaration {
        names: &["_instant"],
        usage: "NOW()",
        about: "DataFusion's clock in Flink's type.",
        body: Body::scalar(one_day, in_millis, |call| {
            Times::argument(call, 0)?.in_utc().map_to(&call.result, Some)
        }),
    },
    Declaration {
        names: &["_ticks"],
        usage: "a comparison of timestamps",
        about: "The number that a timestamp is stored as.",
        body: Body::scalar(
            one_day,
            |_| Ok(DataType::Int64),
            |call| Ok(Arc::new(Times::argument(call, 0)?.ticks)),
        ),
    },
    Declaration {
        names: &["to_timestamp_ltz"],
        usage: "TO_TIMESTAMP_LTZ(number, precision)",
        about: "The instant so many seconds (precision 0) or milliseconds (3) after 1970.",
        body: Body::scalar(
            |given| match given {
                [number, digits] if number.is_floating() => {
                    Some(vec![DataType::Float64, an_integer(digits)?])
                }
                [number, digits] if number.is_numeric() || number.is_null() => {
                    Some(vec![DataType::Int64, an_integer(digits)?])
                }
                _ => None,
            },
            in_millis,
            to_timestamp_ltz,
        ),
    },
    Declaration {
        names: &["timestamp_seconds"],
        usage: "TIMESTAMP_SECONDS(seconds)",
        about: "The instant so many seconds after 1970.",
        body: Body::scalar(
            |given| if let [number] = given { Some(vec![some_seconds(number)?]) } else { None },
            in_micros,
            |call| of_seconds(call)?.map_to(&call.result, Some),
        ),
    },
    Declaration {
        names: &["timestamp_millis"],
        usage: "TIMESTAMP_MILLIS(milliseconds)",
        about: "The instant so many milliseconds after 1970.",
        body: Body::scalar(one_integer, in_millis, |call| typed(call.integers(0)?, &call.result)),
    },
    Declaration {
        names: &["timestamp_micros"],
        usage: "TIMESTAMP_MICROS(microseconds)",
        about: "The instant so many microseconds after 1970.",
        body: Body::scalar(one_integer, in_micros, |call| typed(call.integers(0)?, &call.result)),
    },
    ticks!("unix_seconds", "UNIX_SECONDS(timestamp)", "The seconds since 1970.", Second),
    ticks!("unix_millis", "UNIX_MILLIS(timestamp)", "The milliseconds since 1970.", Millisecond),
    ticks!("unix_micros", "UNIX_MICROS(timestamp)", "The microseconds since 1970.", Microsecond),
    Declaration {
        names: &["unix_date"],
        usage: "UNIX_DATE(date)",
        about: "The days since 1970.",
        body: Body::scalar(
            one_day,
            |_| Ok(DataType::Int32),
            |call| Times::argument(call, 0)?.map_to(&call.result, Some),
        ),
    },
    Declaration {
        names: &["date_from_unix_date"],
        usage: "DATE_FROM_UNIX_DATE(days)",
        about: "The date so many days after 1970.",
        body: Body::scalar(
            one_integer,
            |_| Ok(DataType::Date32),
            |call| {
                let days = call.integers(0)?;
                let mut days = days.iter();
                each_row(call, |_| {
                    Ok(days.next().flatten().map(|d| Time::of_seconds(d.saturating_mul(DAY))))
                })
            },
        ),
    },
];

fn in_millis(_: Planned<'_>) -> Result<DataType> {
    Ok(instant(TimeUnit::Millisecond))
}

fn in_micros(_: Planned<'_>) -> Result<DataType> {
    Ok(instant(TimeUnit::Microsecond))
}

fn one_day(given: &[DataType]) -> Option<Vec<DataType>> {
    if let [time] = given { Some(vec![a_day(time)?]) } else { None }
}

fn one_integer(given: &[DataType]) -> Option<Vec<DataType>> {
    if let [number] = given { Some(vec![an_integer(number)?]) } else { None }
}

/// The type that [`of_seconds`] reads.
pub(super) fn some_seconds(given: &DataType) -> Option<DataType> {
    (given.is_numeric() || given.is_null()).then_some(DataType::Decimal128(18, 6))
}

/// The instants that the first argument counts the seconds of, read in UTC.
pub(super) fn of_seconds(call: &Call) -> Result<Times> {
    let seconds = call.array(0)?;
    let micros = seconds.as_primitive::<datafusion::arrow::datatypes::Decimal128Type>();
    Ok(Times { ticks: micros.unary(|it| it as i64), unit: TimeUnit::Microsecond, zone: Zone::UTC })
}

/// A date or a `TIMESTAMP` is in the session's zone.
pub(super) fn since_1970(call: &Call, unit: TimeUnit) -> Result<ArrayRef> {
    let times = call.array(0)?;
    let zone = if is_instant(times.data_type()) { Zone::UTC } else { Zone::of(&call.config)? };
    let times = Times::new(&times, &call.config)?.in_utc();
    Ok(Arc::new(times.map::<Int64Type>(|time| zone.instant(time).ticks(unit))?))
}

fn to_timestamp_ltz(call: &Call) -> Result<ArrayRef> {
    let (numbers, precisions) = (call.array(0)?, call.integers(1)?);
    if let Some(other) = precisions.iter().flatten().find(|digits| !matches!(digits, 0 | 3)) {
        return exec_err!("TO_TIMESTAMP_LTZ takes the precision 0 or 3, not {other}");
    }
    let factors = precisions.iter().map(|digits| Some(if digits? == 0 { 1_000 } else { 1 }));
    let fitting = |millis: i64| CALENDAR.contains(&millis).then_some(millis);
    let millis = match numbers.as_primitive_opt::<Float64Type>() {
        Some(floats) => {
            let scaled = |(n, factor): (Option<f64>, Option<i64>)| {
                fitting((n.filter(|n| !n.is_nan())? * factor? as f64) as i64)
            };
            floats.iter().zip(factors).map(scaled).collect()
        }
        None => {
            let integers = numbers.as_primitive::<Int64Type>().iter();
            integers.zip(factors).map(|(n, factor)| fitting(n?.checked_mul(factor?)?)).collect()
        }
    };
    typed(millis, &call.result)
}
