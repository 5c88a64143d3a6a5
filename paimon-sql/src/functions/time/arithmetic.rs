//! Sums and differences of times and intervals. As in Flink, an instant counts them in UTC.

use std::sync::Arc;

use chrono::{Datelike, Months, NaiveDate};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, PrimitiveArray};
use datafusion::arrow::compute::try_binary;
use datafusion::arrow::datatypes::{
    DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::exec_err;
use datafusion::error::Result;

use super::unit::{DAY_NANOS, Unit};
use super::values::{
    BILLION, DAY, TIMESTAMP, Time, Times, a_day, a_time, an_integer, as_first, is_instant, typed,
};
use crate::functions::scalar::{Call, Planned, TEXT};
use crate::functions::{Body, Declaration};

pub(super) const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["timestampadd"],
        usage: "TIMESTAMPADD(unit, count, time)",
        about: "Adds a number of units. A day that the month lacks becomes its last.",
        body: Body::scalar(
            |given| match given {
                // Under a cast, the unit would be no literal for the result's type to go by.
                [unit, count, time] => Some(vec![unit.clone(), an_integer(count)?, a_time(time)?]),
                _ => None,
            },
            sum_type,
            |call| {
                add_units(call, Times::argument(call, 2)?.in_utc(), Unit::of(call.constant(0))?, 1)
            },
        ),
    },
    Declaration {
        names: &["timestampdiff"],
        usage: "TIMESTAMPDIFF(unit, start, end)",
        about: "The number of whole units from one time to another.",
        body: Body::scalar(
            |given| match given {
                [_, start, end] => Some(vec![TEXT, a_time(start)?, a_time(end)?]),
                _ => None,
            },
            |_| Ok(DataType::Int32),
            units_between,
        ),
    },
    Declaration {
        names: &["date_add", "dateadd"],
        usage: "DATE_ADD(date, days)",
        about: "The date so many days later. With three arguments it is `TIMESTAMPADD`.",
        body: Body::scalar(date_and_count, a_date, |call| {
            shift_date(call, Unit::Nanos(DAY_NANOS), 1)
        }),
    },
    Declaration {
        names: &["date_sub"],
        usage: "DATE_SUB(date, days)",
        about: "The date so many days earlier.",
        body: Body::scalar(date_and_count, a_date, |call| {
            shift_date(call, Unit::Nanos(DAY_NANOS), -1)
        }),
    },
    Declaration {
        names: &["add_months"],
        usage: "ADD_MONTHS(date, months)",
        about: "The date so many months later. A day that the month lacks becomes its last.",
        body: Body::scalar(date_and_count, a_date, |call| shift_date(call, Unit::Months(1), 1)),
    },
    Declaration {
        names: &["datediff", "date_diff"],
        usage: "DATEDIFF(end, start)",
        about: "The number of days between two dates. With three arguments it is `TIMESTAMPDIFF`.",
        body: Body::scalar(
            two_dates,
            |_| Ok(DataType::Int32),
            |call| {
                let (ends, starts) = (Times::argument(call, 0)?, Times::argument(call, 1)?);
                let days = ends
                    .zip(&starts.ticks, |end, start| an_int(end.day() - starts.local(start).day()));
                typed(days?, &call.result)
            },
        ),
    },
    Declaration {
        names: &["months_between"],
        usage: "MONTHS_BETWEEN(end, start)",
        about: "The months between two times, to 8 digits, in which a day is a 31st of a month.",
        body: Body::scalar(two_dates, |_| Ok(DataType::Float64), fractional_months),
    },
    Declaration {
        names: &["_plus_interval"],
        usage: "time + interval",
        about: "A later time of the same type. A date moves by whole days.",
        body: Body::scalar(time_and_interval, as_first, |call| add_intervals(call, 1)),
    },
    Declaration {
        names: &["_minus_interval"],
        usage: "time - interval",
        about: "An earlier time of the same type. A date moves by whole days.",
        body: Body::scalar(time_and_interval, as_first, |call| add_intervals(call, -1)),
    },
    Declaration {
        names: &["_date_at_time"],
        usage: "date + time",
        about: "The timestamp at a time of that day.",
        body: Body::scalar(
            |given| Some(given.to_vec()),
            |_| Ok(TIMESTAMP),
            |call| {
                let (dates, times) = (Times::argument(call, 0)?, Times::argument(call, 1)?);
                let at =
                    |date: Time, time| times.local(time).shifted(date.seconds).stored(&call.result);
                typed(dates.zip(&times.ticks, at)?, &call.result)
            },
        ),
    },
    Declaration {
        names: &["_multiply_interval"],
        usage: "interval * number",
        about: "A multiple of an interval.",
        body: Body::scalar(interval_and_number, as_first, |call| scale(call, false)),
    },
    Declaration {
        names: &["_divide_interval"],
        usage: "interval / number",
        about: "A part of an interval.",
        body: Body::scalar(interval_and_number, as_first, |call| scale(call, true)),
    },
    Declaration {
        names: &["_period_end"],
        usage: "(start, end) OVERLAPS (start, end)",
        about: "Whether two periods share a moment. An end may be given as an interval.",
        body: Body::scalar(
            |given| match given {
                [_, end] if is_interval(end) => time_and_interval(given),
                [start, end] => Some(vec![a_time(start)?, a_time(end)?]),
                _ => None,
            },
            |(types, _)| Ok(types[usize::from(!is_interval(&types[1]))].clone()),
            |call| match call.array(1)? {
                end if is_interval(end.data_type()) => add_intervals(call, 1),
                end => Ok(end),
            },
        ),
    },
];

pub(super) fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

/// Apart from its months.
pub(super) fn nanos_in(interval: IntervalMonthDayNano) -> i128 {
    i128::from(interval.days) * i128::from(DAY_NANOS) + i128::from(interval.nanoseconds)
}

fn a_date(_: Planned<'_>) -> Result<DataType> {
    Ok(DataType::Date32)
}

fn date_and_count(given: &[DataType]) -> Option<Vec<DataType>> {
    if let [date, count] = given { Some(vec![a_day(date)?, an_integer(count)?]) } else { None }
}

fn two_dates(given: &[DataType]) -> Option<Vec<DataType>> {
    if let [end, start] = given { Some(vec![a_day(end)?, a_day(start)?]) } else { None }
}

fn time_and_interval(given: &[DataType]) -> Option<Vec<DataType>> {
    if let [time, _] = given { Some(vec![a_time(time)?, INTERVAL]) } else { None }
}

fn interval_and_number(given: &[DataType]) -> Option<Vec<DataType>> {
    (given.len() == 2).then(|| vec![INTERVAL, DataType::Float64])
}

fn an_int(value: i64) -> Option<i64> {
    i32::try_from(value).ok().map(i64::from)
}

fn sum_type((types, constants): Planned<'_>) -> Result<DataType> {
    Ok(match types[2] == DataType::Date32 && Unit::of(constants[0])?.is_within_a_day() {
        true => DataType::Timestamp(TimeUnit::Microsecond, None),
        false => types[2].clone(),
    })
}

fn months_later(date: NaiveDate, months: i64) -> Option<NaiveDate> {
    let count = Months::new(months.unsigned_abs().try_into().ok()?);
    if months < 0 { date.checked_sub_months(count) } else { date.checked_add_months(count) }
}

#[inline]
fn plus(time: Time, months: i64, seconds: i64, nanos: i64) -> Option<Time> {
    let moved = match months {
        0 => time.seconds,
        _ => Time::of_date(months_later(time.date()?, months)?).seconds + time.second_of_day(),
    };
    let rest = Time::of_ticks(time.nanos.checked_add(nanos)?, TimeUnit::Nanosecond);
    Some(Time { seconds: moved.checked_add(seconds)?.checked_add(rest.seconds)?, ..rest })
}

fn shift_date(call: &Call, unit: Unit, sign: i64) -> Result<ArrayRef> {
    add_units(call, Times::argument(call, 0)?, unit, sign)
}

fn add_units(call: &Call, times: Times, unit: Unit, sign: i64) -> Result<ArrayRef> {
    let [months, seconds, nanos] = match unit {
        Unit::Months(months) => [months, 0, 0],
        Unit::Nanos(nanos) => [0, nanos / BILLION, nanos % BILLION],
    };
    let sums = times.zip(&call.integers(1)?, |time, count| {
        let all = |part: i64| (part * sign).checked_mul(count);
        plus(time, all(months)?, all(seconds)?, all(nanos)?)?.stored(&call.result)
    });
    typed(sums?, &call.result)
}

fn add_intervals(call: &Call, sign: i64) -> Result<ArrayRef> {
    let (times, intervals) = (Times::argument(call, 0)?.in_utc(), call.array(1)?);
    let is_date = call.result == DataType::Date32;
    let sums = times.zip(intervals.as_primitive::<IntervalMonthDayNanoType>(), |time, interval| {
        let (days, nanos) = match is_date {
            true => ((nanos_in(interval) / i128::from(DAY_NANOS)) as i64, 0),
            false => (interval.days.into(), interval.nanoseconds),
        };
        let months = i64::from(interval.months) * sign;
        plus(time, months, days * sign * DAY, nanos.checked_mul(sign)?)?.stored(&call.result)
    });
    typed(sums?, &call.result)
}

fn scale(call: &Call, divides: bool) -> Result<ArrayRef> {
    let scaled = |length: i128, number: f64| match (number.fract() == 0.0, divides) {
        _ if !number.is_finite() => None,
        (true, false) => length.checked_mul(number as i128),
        (true, true) => length.checked_div(number as i128),
        (false, false) => Some((length as f64 * number) as i128),
        (false, true) => Some((length as f64 / number) as i128),
    };
    let whole = |interval: IntervalMonthDayNano, number: f64| {
        let (nanos, day) = (scaled(nanos_in(interval), number)?, i128::from(DAY_NANOS));
        let months = scaled(interval.months.into(), number)?.try_into().ok()?;
        Some(IntervalMonthDayNano::new(
            months,
            (nanos / day).try_into().ok()?,
            (nanos % day) as i64,
        ))
    };
    let (intervals, numbers) = (call.array(0)?, call.array(1)?);
    let results: PrimitiveArray<IntervalMonthDayNanoType> = try_binary(
        intervals.as_primitive::<IntervalMonthDayNanoType>(),
        numbers.as_primitive::<Float64Type>(),
        |interval, number| {
            let fault = || format!("an interval scaled by {number} is out of range");
            whole(interval, number).ok_or_else(|| ArrowError::ComputeError(fault()))
        },
    )?;
    Ok(Arc::new(results))
}

fn whole_months(start: NaiveDate, end: NaiveDate) -> Option<i64> {
    if end < start {
        return whole_months(end, start).map(|months| -months);
    }
    let months = month_number(end) - month_number(start);
    Some(months - i64::from(months_later(start, months)? > end))
}

fn month_number(date: NaiveDate) -> i64 {
    i64::from(date.year()) * 12 + i64::from(date.month0())
}

fn units_between(call: &Call) -> Result<ArrayRef> {
    let (mut starts, mut ends) = (Times::argument(call, 1)?, Times::argument(call, 2)?);
    if call.arguments[1..].iter().all(|time| is_instant(&time.data_type())) {
        (starts, ends) = (starts.in_utc(), ends.in_utc());
    }
    let counts = match Unit::of(call.constant(0))? {
        Unit::Nanos(length) if length >= BILLION => starts.zip(&ends.ticks, |start, end| {
            let millis = |time: Time| time.ticks(TimeUnit::Millisecond);
            Some(millis(ends.local(end))?.checked_sub(millis(start)?)? / (length / 1_000_000))
        }),
        Unit::Nanos(length) => starts.zip(&ends.ticks, |start, end| {
            let nanos = ends.local(end).total_nanos() - start.total_nanos();
            (nanos / i128::from(length)).try_into().ok()
        }),
        Unit::Months(length) => starts.zip(&ends.ticks, |start, end| {
            let (end, clock) =
                (ends.local(end), |t: Time| (t.second_of_day(), t.nanos / 1_000_000));
            let months = whole_months(start.date()?, end.date()?)?;
            let is_same_day = months_later(start.date()?, months) == end.date();
            Some((months - i64::from(is_same_day && clock(end) < clock(start))) / length)
        }),
    }?;
    if let Some(count) = counts.iter().flatten().find(|count| an_int(*count).is_none()) {
        return exec_err!("TIMESTAMPDIFF gives {count}, which overflows INT; use a larger unit");
    }
    typed(counts, &call.result)
}

fn fractional_months(call: &Call) -> Result<ArrayRef> {
    let (ends, starts) = (Times::argument(call, 0)?, Times::argument(call, 1)?);
    let between = |row| {
        let (end, start) = (ends.get(row)?, starts.get(row)?);
        let (last, first) = (end.date()?, start.date()?);
        let months = (month_number(last) - month_number(first)) as f64;
        let ends_month = |date: NaiveDate| date.day() == u32::from(date.num_days_in_month());
        if last.day() == first.day() || (ends_month(last) && ends_month(first)) {
            return Some(months);
        }
        let days = i64::from(last.day()) - i64::from(first.day());
        let seconds = days * DAY + end.second_of_day() - start.second_of_day();
        Some(((months + seconds as f64 / (31 * DAY) as f64) * 1e8).round() / 1e8)
    };
    Ok(Arc::new(Float64Array::from_iter((0..call.rows).map(between))))
}
