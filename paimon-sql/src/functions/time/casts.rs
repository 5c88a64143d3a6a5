//! Casts from and to dates, times and timestamps.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{ScalarValue, exec_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};
use paimon_core::foreign::{Moment, TimeOfDay};

use super::fields::{Excess, Fields};
use super::text::with_digits;
use super::values::{Time, Times, as_first, is_instant, is_time_of_day, typed};
use super::zone::Zone;
use crate::functions::scalar::{Call, Planned, TEXT, shown_type};
use crate::functions::{Body, Declaration};

/// Takes a timestamp and the number of digits that its type has in SQL.
pub(crate) const KEEP_DIGITS: &str = "_keep_digits";

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["_cast_time"],
        usage: "CAST(value AS type)",
        about: "Casts to the type of the second argument.",
        body: Body::scalar(two, as_second, |call| run(call, false)),
    },
    Declaration {
        names: &["_try_cast_time"],
        usage: "TRY_CAST(value AS type)",
        about: "Casts to the type of the second argument, or gives null.",
        body: Body::scalar(two, as_second, |call| run(call, true)),
    },
    Declaration {
        names: &[KEEP_DIGITS],
        usage: "CAST(value AS TIMESTAMP(digits))",
        about: "Drops the further digits of a second.",
        body: Body::scalar(two, as_first, |call| keep_digits(&call.array(0)?, digits(call))),
    },
    Declaration {
        names: &["_time_text"],
        usage: "CAST(time AS STRING)",
        about: "Writes a time with so many digits of a second.",
        body: Body::scalar(
            two,
            |_| Ok(TEXT),
            |call| with_digits(&call.array(0)?, digits(call), &call.config),
        ),
    },
];

pub(super) fn two(given: &[DataType]) -> Option<Vec<DataType>> {
    (given.len() == 2).then(|| given.to_vec())
}

fn as_second((types, _): Planned<'_>) -> Result<DataType> {
    Ok(types[1].clone())
}

fn digits(call: &Call) -> u8 {
    if let Some(ScalarValue::Int64(Some(digits @ 0..=9))) = call.constant(1) {
        *digits as u8
    } else {
        9
    }
}

fn run(call: &Call, is_try: bool) -> Result<ArrayRef> {
    cast_times(&call.array(0)?, &call.result, is_try, &call.config)
}

/// [`cast_times`] in a plan.
pub(crate) fn cast_call(value: Expr, target: &DataType, is_try: bool) -> Result<Expr> {
    let name = if is_try { "_try_cast_time" } else { "_cast_time" };
    super::call(name, vec![value, lit(ScalarValue::try_from(target)?)])
}

/// The digits of a second that a timestamp's unit holds.
pub(crate) fn digits_of(data_type: &DataType) -> u8 {
    match data_type {
        DataType::Timestamp(TimeUnit::Millisecond, _) => 3,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 6,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 9,
        _ => 0,
    }
}

pub(crate) fn keep_digits(array: &ArrayRef, digits: u8) -> Result<ArrayRef> {
    let step = 10_i64.pow(digits_of(array.data_type()).saturating_sub(digits).into());
    let ticks = cast(array, &DataType::Int64)?;
    let ticks: &Int64Array = ticks.as_primitive();
    typed(ticks.unary(|ticks| ticks.saturating_sub(ticks.rem_euclid(step))), array.data_type())
}

/// Casts text, dates, times or timestamps to a date, a time or a timestamp.
pub(crate) fn cast_times(
    array: &ArrayRef,
    target: &DataType,
    is_try: bool,
    config: &ConfigOptions,
) -> Result<ArrayRef> {
    let session = Zone::of(config)?;
    if array.data_type().is_string() {
        let texts = cast(array, &TEXT)?;
        let values = texts.as_string_view().iter().map(|text| {
            let Some(text) = text else { return Ok(None) };
            match read(text, target, &session, is_try).and_then(|time| time.stored(target)) {
                None if !is_try => exec_err!("cannot cast '{text}' to {}", shown_type(target)),
                stored => Ok(stored),
            }
        });
        return typed(values.collect::<Result<_>>()?, target);
    }
    let times = Times::new(array, config)?;
    let (times, zone) = match (is_instant(array.data_type()), is_instant(target)) {
        (true, true) => (times.in_utc(), Zone::UTC),
        (false, true) => (times, session),
        (_, false) => (times, Zone::UTC),
    };
    match (is_try, zone.is_utc()) {
        (true, _) => {
            let stored = |ticks| zone.instant(times.local(ticks)).stored(target);
            typed(times.ticks.unary_opt(stored), target)
        }
        (false, true) => times.map_to(target, Some),
        (false, false) => times.map_to(target, |time| Some(zone.instant(time))),
    }
}

/// The cast of a constant, where it succeeds and no zone has a bearing on it.
pub(crate) fn folded_text(text: &str, target: &DataType) -> Option<ScalarValue> {
    let time = read_plain(text, target, Excess::Refused).filter(|_| !is_instant(target))?;
    let array = typed(Int64Array::from_value(time.stored(target)?, 1), target).ok()?;
    ScalarValue::try_from_array(&array, 0).ok()
}

/// In Flink's layouts.
fn read_plain(text: &str, target: &DataType, excess: Excess) -> Option<Time> {
    match target {
        DataType::Timestamp(..) => Fields::of_timestamp(text)?.resolve(excess),
        _ if is_time_of_day(target) => Fields::of_time(text)?.resolve(Excess::Refused),
        _ => Fields::of_date(text)?.resolve(Excess::Refused),
    }
}

/// `CAST` takes the other layouts of ISO 8601 too, on which Flink's fails.
fn read(text: &str, target: &DataType, session: &Zone, is_try: bool) -> Option<Time> {
    let as_target = |local| if is_instant(target) { session.instant(local) } else { local };
    let excess = if is_try { Excess::Clamped } else { Excess::Refused };
    let plain = read_plain(text, target, excess).map(as_target);
    if plain.is_some() || is_try {
        return plain;
    }
    if is_time_of_day(target) {
        return Time::of_nanos(TimeOfDay::parse(text.trim())?.nanos.into());
    }
    let moment = Moment::parse(text.trim())?;
    let time = Time::of_nanos(moment.nanos())?;
    Some(match moment.offset {
        None => as_target(time),
        Some(_) if is_instant(target) => time,
        Some(_) => session.local(time),
    })
}
