//! The start and the end of the period that a time lies in.

use chrono::{Datelike, NaiveDate, Weekday};
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{exec_datafusion_err, plan_err};
use datafusion::error::Result;

use super::parts::days_since_monday;
use super::unit::{DAY_NANOS, Unit, WEEK};
use super::values::{BILLION, Compiled, DAY, Time, Times, a_day, a_time, is_time_of_day, typed};
use super::zone::each_row;
use crate::functions::scalar::{Call, Planned, TEXT};
use crate::functions::{Body, Declaration};

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["_floor_time"],
        usage: "FLOOR(time TO unit)",
        about: "The start of the unit that a time lies in. Weeks start on Sunday.",
        body: Body::scalar(time_and_unit, |it| rounded_type(it, false), |call| round(call, false)),
    },
    Declaration {
        names: &["_ceil_time"],
        usage: "CEIL(time TO unit)",
        about: "The next start of a unit. For weeks and longer units only the date counts.",
        body: Body::scalar(time_and_unit, |it| rounded_type(it, true), |call| round(call, true)),
    },
    Declaration {
        names: &["_trunc_date"],
        usage: "TRUNC(date, 'unit')",
        about: "The first day of a date's year, quarter, month or week, which starts on Monday.",
        body: Body::scalar(date_and_text, |_| Ok(DataType::Date32), truncate),
    },
    Declaration {
        names: &["last_day"],
        usage: "LAST_DAY(date)",
        about: "The last day of a date's month.",
        body: Body::scalar(
            |given| if let [date] = given { Some(vec![a_day(date)?]) } else { None },
            |_| Ok(DataType::Date32),
            |call| {
                let last = |date: NaiveDate| date.with_day(date.num_days_in_month().into());
                Times::argument(call, 0)?
                    .map_to(&call.result, |t| last(t.date()?).map(Time::of_date))
            },
        ),
    },
    Declaration {
        names: &["next_day"],
        usage: "NEXT_DAY(date, 'weekday')",
        about: "The first date after this one that falls on the weekday.",
        body: Body::scalar(date_and_text, |_| Ok(DataType::Date32), next_day),
    },
    Declaration {
        names: &["date_trunc"],
        usage: "DATE_TRUNC('unit', timestamp)",
        about: "The start of the unit that a timestamp lies in. Weeks start on Monday.",
        body: Body::Stock("date_trunc"),
    },
];

fn time_and_unit(given: &[DataType]) -> Option<Vec<DataType>> {
    if let [time, unit] = given { Some(vec![a_time(time)?, unit.clone()]) } else { None }
}

fn date_and_text(given: &[DataType]) -> Option<Vec<DataType>> {
    if let [date, _] = given { Some(vec![a_day(date)?, TEXT]) } else { None }
}

fn rounded_type((types, constants): Planned<'_>, is_up: bool) -> Result<DataType> {
    match constants[1].map(|name| Unit::of(Some(name))).transpose()? {
        Some(unit) if is_time_of_day(&types[0]) && !unit.is_within_a_day() => {
            plan_err!("a TIME is rounded to an hour or less")
        }
        Some(Unit::Nanos(..=DAY_NANOS)) if is_up && types[0] == DataType::Date32 => {
            plan_err!("CEIL rounds a DATE to a week or more")
        }
        _ => Ok(types[0].clone()),
    }
}

fn round(call: &Call, is_up: bool) -> Result<ArrayRef> {
    let (times, unit) = (Times::argument(call, 0)?, Unit::of(call.constant(1))?);
    let rounded = |time: Time| match unit {
        WEEK => {
            let past = days_since_monday(time.day() + 1);
            Some(Time::of_seconds(
                (time.day() - past + if is_up && past > 0 { 7 } else { 0 }) * DAY,
            ))
        }
        Unit::Months(months) => first_day(time.date()?, months, is_up).map(Time::of_date),
        Unit::Nanos(length) => {
            let start = match length / BILLION {
                0 => Time { nanos: time.nanos - time.nanos % length, ..time },
                seconds => Time::of_seconds(time.seconds - time.seconds.rem_euclid(seconds)),
            };
            match is_up && start != time {
                true => Time::of_nanos(start.total_nanos() + i128::from(length)),
                false => Some(start),
            }
        }
    };
    if times.zone.is_utc() {
        return times.map_to(&call.result, rounded);
    }
    let zone = times.zone;
    let stored = times.in_utc().map::<Int64Type>(|instant| {
        let offset = zone.offset(instant.seconds);
        // As in Flink, the start has the same offset, even if the clocks were changed in between.
        rounded(instant.shifted(offset))?.shifted(-offset).stored(&call.result)
    });
    typed(stored?, &call.result)
}

fn first_day(date: NaiveDate, months: i64, is_up: bool) -> Option<NaiveDate> {
    // Centuries and millennia start with their year 1.
    let origin = if months > 120 { 12 } else { 0 };
    let month = i64::from(date.year()) * 12 + i64::from(date.month0());
    let past = (month - origin).rem_euclid(months);
    // As in Flink, the first day of a decade or a longer unit goes up to the next one too.
    let month = month - past
        + if is_up && (past > 0 || date.day() > 1 || months >= 120) { months } else { 0 };
    NaiveDate::from_ymd_opt(
        month.div_euclid(12).try_into().ok()?,
        month.rem_euclid(12) as u32 + 1,
        1,
    )
}

fn truncate(call: &Call) -> Result<ArrayRef> {
    let times = Times::argument(call, 0)?;
    match Unit::of(call.constant(1))? {
        Unit::Months(months) => times
            .map_to(&call.result, |time| first_day(time.date()?, months, false).map(Time::of_date)),
        WEEK => times
            .map_to(&call.result, |time| Some(time.shifted(-days_since_monday(time.day()) * DAY))),
        Unit::Nanos(_) => plan_err!("TRUNC cuts a date to a week or more; use DATE_TRUNC"),
    }
}

fn next_day(call: &Call) -> Result<ArrayRef> {
    let times = Times::argument(call, 0)?;
    let mut weekdays = Compiled::new(call, 1, "", |name| {
        let is_short = |day: &Weekday| day.to_string()[..2].eq_ignore_ascii_case(name);
        let mut all = (0..7).filter_map(|number| Weekday::try_from(number).ok());
        let weekday = name.parse().ok().or_else(|| all.find(is_short));
        weekday.ok_or_else(|| exec_datafusion_err!("'{name}' is not a day of the week"))
    })?;
    each_row(call, |row| {
        Ok(weekdays.get(row)?.zip(times.get(row)).map(|(weekday, time)| {
            let ahead = i64::from(weekday.num_days_from_monday()) - days_since_monday(time.day());
            time.shifted(((ahead - 1).rem_euclid(7) + 1) * DAY)
        }))
    })
}
