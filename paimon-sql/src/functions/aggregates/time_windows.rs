//! The bounds of windows of time, which are whole milliseconds.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::{cast, try_binary};
use datafusion::arrow::datatypes::{
    DataType, Int64Type, IntervalUnit, TimeUnit, TimestampMillisecondType,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{ScalarValue, plan_datafusion_err, plan_err};
use datafusion::error::Result;

use crate::functions::scalar::{Call, Planned};

/// A timestamp without a zone, and then intervals.
pub(super) fn takes(given: &[DataType]) -> Option<Vec<DataType>> {
    let (time, lengths) = given.split_first()?;
    let is_length = |it: &DataType| matches!(it, DataType::Interval(_) | DataType::Duration(_));
    (matches!(time, DataType::Timestamp(_, None)) && lengths.iter().all(is_length))
        .then(|| given.to_vec())
}

pub(super) fn gives(_: Planned<'_>) -> Result<DataType> {
    Ok(DataType::Timestamp(TimeUnit::Millisecond, None))
}

/// The milliseconds of an interval.
pub(crate) fn length(interval: Option<&ScalarValue>) -> Result<i64> {
    let is_interval =
        |it: &&ScalarValue| matches!(it.data_type(), DataType::Interval(_) | DataType::Duration(_));
    let interval = interval.filter(is_interval).map(|interval| match interval {
        ScalarValue::DurationMillisecond(_) => Ok(interval.clone()),
        _ => interval.cast_to(&DataType::Interval(IntervalUnit::MonthDayNano)),
    });
    match interval.transpose()? {
        Some(ScalarValue::DurationMillisecond(Some(millis))) => Ok(millis),
        Some(ScalarValue::IntervalMonthDayNano(Some(it))) if it.months == 0 => {
            Ok(i64::from(it.days) * 86_400_000 + it.nanoseconds / 1_000_000)
        }
        _ => plan_err!("a window needs a constant interval of days, hours, minutes or seconds"),
    }
}

pub(crate) fn positive(length: i64) -> Result<i64> {
    let refusal = || plan_datafusion_err!("a window's size and step must be longer than 0");
    Some(length).filter(|length| *length > 0).ok_or_else(refusal)
}

fn milliseconds(call: &Call) -> Result<Int64Array> {
    let times = call.array(0)?;
    let ticks = cast(&times, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    Ok(match times.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => ticks.unary(|it| it.saturating_mul(1000)),
        DataType::Timestamp(TimeUnit::Microsecond, _) => ticks.unary(|it| it.div_euclid(1000)),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => ticks.unary(|it| it.div_euclid(1_000_000)),
        _ => ticks.clone(),
    })
}

fn out_of_range() -> ArrowError {
    ArrowError::ComputeError("a window reaches beyond the range of timestamps".into())
}

/// Takes a time, the windows' size, and perhaps their offset.
pub(super) fn start(call: &Call) -> Result<ArrayRef> {
    let size = positive(length(call.constant(1))?)?;
    let offset = if call.arguments.len() > 2 { length(call.constant(2))? } else { 0 };
    let start = |time: i64| time.checked_sub(time.checked_sub(offset)?.rem_euclid(size));
    let starts = milliseconds(call)?
        .try_unary::<_, TimestampMillisecondType, _>(|time| start(time).ok_or_else(out_of_range))?;
    Ok(Arc::new(starts))
}

/// Takes a time and the lengths to add. One that differs between rows is in milliseconds.
pub(super) fn edge(call: &Call) -> Result<ArrayRef> {
    let mut times = milliseconds(call)?;
    for position in 1..call.arguments.len() {
        let lengths = match call.constant(position) {
            None => cast(&call.array(position)?, &DataType::Int64)?.as_primitive().clone(),
            constant => Int64Array::from_value(length(constant)?, call.rows),
        };
        let add = |time: i64, length: i64| time.checked_add(length).ok_or_else(out_of_range);
        times = try_binary(&times, &lengths, add)?;
    }
    Ok(Arc::new(times.reinterpret_cast::<TimestampMillisecondType>()))
}
