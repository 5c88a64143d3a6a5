//! `EXTRACT`, and the functions that are named after a field.

use std::sync::Arc;

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNanoType};
use datafusion::common::{ScalarValue, exec_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;

use super::arithmetic::{INTERVAL, is_interval, nanos_in};
use super::unit::{DAY_NANOS, Unit, name_in, singular};
use super::values::{
    BILLION, Time, Times, a_day, a_time, is_instant, is_time, is_time_of_day, typed,
};
use super::zone::Zone;
use crate::functions::scalar::{Call, TEXT};
use crate::functions::{Body, Declaration};

macro_rules! field {
    ($names:expr, $usage:literal, $field:literal, $about:literal) => {
        Declaration {
            names: &$names,
            usage: $usage,
            about: $about,
            body: Body::scalar(
                |given| if let [time] = given { Some(vec![a_source(time)?]) } else { None },
                |_| Ok(DataType::Int64),
                |call| extract(call, $field, 0),
            ),
        }
    };
}

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["extract"],
        usage: "EXTRACT(field FROM time)",
        about: "A field of a time or an interval, from `MILLENNIUM` to `NANOSECOND`, or `DOW`, \
                `ISODOW`, `DOY`, `ISOYEAR` or `EPOCH`, which goes by the session's clock.",
        body: Body::scalar(
            |given| if let [_, time] = given { Some(vec![TEXT, a_source(time)?]) } else { None },
            |_| Ok(DataType::Int64),
            |call| extract(call, &singular(name_in(call.constant(0))), 1),
        ),
    },
    field!(["year"], "YEAR(date)", "YEAR", "The year."),
    field!(["quarter"], "QUARTER(date)", "QUARTER", "The quarter, from 1 to 4."),
    field!(["month"], "MONTH(date)", "MONTH", "The month, from 1 to 12."),
    field!(["week", "weekofyear"], "WEEK(date)", "WEEK", "The ISO week, from 1 to 53."),
    field!(["dayofyear"], "DAYOFYEAR(date)", "DOY", "The day of the year, from 1 to 366."),
    field!(["dayofmonth", "day"], "DAYOFMONTH(date)", "DAY", "The day of the month."),
    field!(["dayofweek"], "DAYOFWEEK(date)", "DOW", "From 1 for Sunday to 7 for Saturday."),
    field!(["hour"], "HOUR(time)", "HOUR", "The hour, from 0 to 23."),
    field!(["minute"], "MINUTE(time)", "MINUTE", "The minute, from 0 to 59."),
    field!(["second"], "SECOND(time)", "SECOND", "The whole second, from 0 to 59."),
    Declaration {
        names: &["weekday"],
        usage: "WEEKDAY(date)",
        about: "From 0 for Monday to 6 for Sunday.",
        body: Body::scalar(
            |given| if let [date] = given { Some(vec![a_day(date)?]) } else { None },
            |_| Ok(DataType::Int32),
            |call| {
                let days = Times::argument(call, 0)?.map(|t| Some(days_since_monday(t.day())))?;
                typed(days, &call.result)
            },
        ),
    },
    Declaration {
        names: &["date_part"],
        usage: "DATE_PART('field', time)",
        about: "DataFusion's `EXTRACT`, in which Sunday is 0 and `millisecond` counts the seconds too.",
        body: Body::Stock("date_part"),
    },
    Declaration {
        names: &["make_date"],
        usage: "MAKE_DATE(year, month, day)",
        about: "The date with these fields.",
        body: Body::Stock("make_date"),
    },
];

pub(super) fn days_since_monday(day: i64) -> i64 {
    (day + 3).rem_euclid(7)
}

/// The times in a year, for a call that takes out the year. A scan can skip files by them.
pub(crate) fn year_range(
    name: &str,
    arguments: &[Expr],
    year: &Expr,
    context: &SimplifyContext,
) -> Option<PreimageResult> {
    let time = match (name, arguments) {
        ("year", [time]) => time,
        ("extract", [field, time]) if singular(name_in(field.as_literal())) == "YEAR" => time,
        _ => return None,
    };
    let own =
        context.get_data_type(time).ok().filter(|own| is_time(own) && !is_time_of_day(own))?;
    let ScalarValue::Int64(Some(year)) = year.as_literal()? else { return None };
    let zone = if is_instant(&own) { Zone::of(context.config_options()).ok()? } else { Zone::UTC };
    let start = |year: i64| {
        let local = Time::of_date(NaiveDate::from_yo_opt(year.try_into().ok()?, 1)?);
        let stored = Int64Array::from(vec![zone.instant(local).stored(&own)?]);
        ScalarValue::try_from_array(&typed(stored, &own).ok()?, 0).ok()
    };
    let interval = Interval::try_new(start(*year)?, start(year.checked_add(1)?)?).ok()?;
    Some(PreimageResult::Range { expr: time.clone(), interval: Box::new(interval) })
}

fn a_source(given: &DataType) -> Option<DataType> {
    if is_interval(given) { Some(INTERVAL) } else { a_time(given) }
}

fn extract(call: &Call, field: &str, position: usize) -> Result<ArrayRef> {
    let source = call.array(position)?;
    if is_interval(source.data_type()) {
        return Ok(Arc::new(of_intervals(&source, field)?));
    }
    let is_of_clock = field == "EPOCH" || Unit::named(field).is_some_and(Unit::is_within_a_day);
    if is_time_of_day(source.data_type()) && !is_of_clock {
        return exec_err!("a TIME has no {field}");
    }
    let times = Times::new(&source, &call.config)?;
    macro_rules! of_date {
        ($date:ident => $value:expr) => {
            times.map(|time| time.date().map(|$date| i64::from($value)))
        };
    }
    let values: Int64Array = match field {
        "MILLENNIUM" => of_date!(date => (date.year() + 999).div_euclid(1_000)),
        "CENTURY" => of_date!(date => (date.year() + 99).div_euclid(100)),
        "DECADE" => of_date!(date => date.year().div_euclid(10)),
        "YEAR" => of_date!(date => date.year()),
        "ISOYEAR" => of_date!(date => date.iso_week().year()),
        "QUARTER" => of_date!(date => date.month0() / 3 + 1),
        "MONTH" => of_date!(date => date.month()),
        "WEEK" => of_date!(date => date.iso_week().week()),
        "DAY" => of_date!(date => date.day()),
        "DOY" | "DAYOFYEAR" => of_date!(date => date.ordinal()),
        "DOW" | "DAYOFWEEK" => times.map(|time| Some(days_since_monday(time.day() + 1) + 1)),
        "ISODOW" => times.map(|time| Some(days_since_monday(time.day()) + 1)),
        "HOUR" => times.map(|time| Some(time.second_of_day() / 3_600)),
        "MINUTE" => times.map(|time| Some(time.second_of_day() / 60 % 60)),
        "SECOND" => times.map(|time| Some(time.second_of_day() % 60)),
        "MILLISECOND" => times.map(|time| Some(time.nanos / 1_000_000)),
        "MICROSECOND" => times.map(|time| Some(time.nanos / 1_000)),
        "NANOSECOND" => times.map(|time| Some(time.nanos)),
        "EPOCH" => times.map(|time| Some(time.seconds)),
        _ => plan_err!("EXTRACT knows no field {field}"),
    }?;
    Ok(Arc::new(values))
}

fn of_intervals(intervals: &ArrayRef, field: &str) -> Result<Int64Array> {
    // The length of the field, and that of the next larger one.
    let (unit, within) = match (field, Unit::named(field)) {
        ("EPOCH", _) => (Unit::Nanos(BILLION), None),
        ("MONTH" | "QUARTER", Some(unit)) => (unit, Some(12)),
        ("HOUR", Some(unit)) => (unit, Some(DAY_NANOS)),
        ("MINUTE" | "SECOND", Some(Unit::Nanos(length))) => {
            (Unit::Nanos(length), Some(length * 60))
        }
        (_, Some(unit)) => (unit, unit.is_within_a_day().then_some(BILLION)),
        _ => return exec_err!("an interval has no {field}"),
    };
    let intervals = cast(intervals, &INTERVAL)?;
    Ok(intervals.as_primitive::<IntervalMonthDayNanoType>().unary::<_, Int64Type>(|interval| {
        let (total, length) = match unit {
            Unit::Months(length) => (i128::from(interval.months), length),
            Unit::Nanos(length) => (nanos_in(interval), length),
        };
        let count = within.map_or(total, |within| total % i128::from(within)) / i128::from(length);
        count as i64 + i64::from(field == "QUARTER")
    }))
}
