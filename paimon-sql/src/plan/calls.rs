//! Rewrites the calls on which DataFusion's functions would fail, or change a value in silence.

use datafusion::arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};

use super::period::Period;
use super::times::{DAY, constant};
use crate::functions::time::{KEEP_DIGITS, call as time_call, keep_digits};

pub(super) fn adapt_call(call: &ScalarFunction, schema: &DFSchema) -> Option<Expr> {
    let with = |position: usize, argument: Expr| {
        let mut call = call.clone();
        call.args[position] = argument;
        Expr::ScalarFunction(call)
    };
    match (call.name(), &call.args[..]) {
        (KEEP_DIGITS, [Expr::Literal(time, _), Expr::Literal(ScalarValue::Int64(digits), _)]) => {
            let kept = keep_digits(&time.to_array().ok()?, (*digits)?.try_into().ok()?).ok()?;
            ScalarValue::try_from_array(&kept, 0).ok().map(lit)
        }
        // These would go by the zone of the type, not by the session's.
        ("date_part", [_, time]) => Some(with(1, on_the_clock(time, schema)?)),
        ("to_local_time", [time]) => on_the_clock(time, schema),
        ("date_trunc", [period, time]) if let Some(local) = on_the_clock(time, schema) => {
            let name = constant(period).and_then(|it| Some(it.try_as_str()??.to_ascii_lowercase()));
            // An hour that the clocks repeat is two hours.
            if matches!(name.as_deref(), Some("hour" | "minute" | "second")) {
                return time_call("_floor_time", vec![time.clone(), period.clone()]).ok();
            }
            let call = call.func.call(vec![period.clone(), local]);
            let Expr::ScalarFunction(local) = &call else { return None };
            Some(cast(adapt_call(local, schema).unwrap_or(call), time.get_type(schema).ok()?))
        }
        ("date_trunc" | "date_bin", [period, time, origin @ ..]) => {
            let (time, unit, zone) = coarse_timestamp(time, schema)?;
            let is_truncation = call.name() == "date_trunc";
            let period = constant(period).filter(|_| origin.is_empty());
            let period = period.and_then(if is_truncation { named_period } else { stride });
            let is_utc = zone.as_deref().is_none_or(|zone| matches!(zone, "UTC" | "+00:00"));
            Some(match period.filter(|_| is_utc).and_then(|period| period.start(&time, unit)) {
                Some(start) => start,
                None if is_truncation => with(1, time),
                // It works in nanoseconds, and would give null for a time that they do not hold.
                None => {
                    let exact = cast(time, DataType::Timestamp(TimeUnit::Nanosecond, zone.clone()));
                    cast(with(1, exact), DataType::Timestamp(unit, zone))
                }
            })
        }
        _ => None,
    }
}

/// What the session's clocks showed, if the time is an instant.
fn on_the_clock(time: &Expr, schema: &DFSchema) -> Option<Expr> {
    let DataType::Timestamp(unit, Some(_)) = time.get_type(schema).ok()? else { return None };
    Some(cast(time.clone(), DataType::Timestamp(unit, None)))
}

type Zone = Option<std::sync::Arc<str>>;

/// A date as a timestamp, or a timestamp whose years reach further than nanoseconds do.
fn coarse_timestamp(time: &Expr, schema: &DFSchema) -> Option<(Expr, TimeUnit, Zone)> {
    match time.get_type(schema).ok()? {
        DataType::Date32 => {
            let unit = TimeUnit::Millisecond;
            Some((cast(time.clone(), DataType::Timestamp(unit, None)), unit, None))
        }
        DataType::Timestamp(unit, zone) if unit != TimeUnit::Nanosecond => {
            Some((time.clone(), unit, zone))
        }
        _ => None,
    }
}

/// DataFusion truncates to a day or less without going through nanoseconds.
fn named_period(name: ScalarValue) -> Option<Period> {
    match name.try_as_str()??.to_ascii_lowercase().as_str() {
        "week" => Some(Period::Week),
        "month" => Some(Period::Months(1)),
        "quarter" => Some(Period::Months(3)),
        "year" => Some(Period::Months(12)),
        _ => None,
    }
}

fn stride(interval: ScalarValue) -> Option<Period> {
    let interval = interval.cast_to(&DataType::Interval(IntervalUnit::MonthDayNano)).ok()?;
    let ScalarValue::IntervalMonthDayNano(Some(interval)) = interval else { return None };
    let length = i64::from(interval.days).checked_mul(DAY)?.checked_add(interval.nanoseconds)?;
    match (interval.months, length) {
        (0, _) => Some(Period::Nanoseconds(length)),
        (months, 0) => Some(Period::Months(months.into())),
        _ => None,
    }
}
