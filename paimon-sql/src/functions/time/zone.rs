//! Time zones, and the functions that move a time between them.

use std::sync::Arc;

use chrono::{DateTime, Datelike, Local, NaiveDateTime, Offset, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{ArrayRef, Int64Array, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::exec_datafusion_err;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use paimon_core::foreign::Moment;

use super::values::{
    Compiled, DAY, TIMESTAMP, Time, Times, a_day, as_first, instant, is_instant, out_of_range,
    typed,
};
use crate::functions::scalar::{Call, TEXT};
use crate::functions::{Body, Declaration};

/// The database of zones lists no change of the clocks after this year.
const LAST_LISTED_YEAR: i32 = 2099;

pub(super) const FUNCTIONS: &[Declaration] = &[
    Declaration {
        names: &["current_timezone"],
        usage: "CURRENT_TIMEZONE()",
        about: "The name of the session's time zone.",
        body: Body::scalar(
            |given| given.is_empty().then(Vec::new),
            |_| Ok(TEXT),
            |call| {
                let name = Zone::of(&call.config)?.to_string();
                Ok(Arc::new(StringViewArray::from_iter_values(vec![name; call.rows])))
            },
        ),
    },
    Declaration {
        names: &["from_utc_timestamp"],
        usage: "FROM_UTC_TIMESTAMP(timestamp, zone)",
        about: "What the zone's clocks showed at a time in UTC.",
        body: Body::scalar(timestamp_and_zone, as_first, |call| moved(call, Zone::local)),
    },
    Declaration {
        names: &["to_utc_timestamp"],
        usage: "TO_UTC_TIMESTAMP(timestamp, zone)",
        about: "The time in UTC at which the zone's clocks showed a time.",
        body: Body::scalar(timestamp_and_zone, as_first, |call| moved(call, Zone::instant)),
    },
    Declaration {
        names: &["convert_timezone"],
        usage: "CONVERT_TIMEZONE([from_zone,] to_zone, timestamp)",
        about: "Moves a timestamp from one zone, by default the session's, to another.",
        body: Body::scalar(
            |given| match given {
                [_, time] => Some(vec![TEXT, a_timestamp(time)?]),
                [_, _, time] => Some(vec![TEXT, TEXT, a_timestamp(time)?]),
                _ => None,
            },
            |(types, _)| Ok(types.last().map_or(TIMESTAMP, without_zone)),
            convert_timezone,
        ),
    },
    Declaration {
        names: &["_at_time_zone"],
        usage: "timestamp AT TIME ZONE zone",
        about: "The zone's clock at an instant, or the instant at which it showed a `TIMESTAMP`.",
        body: Body::scalar(
            timestamp_and_zone,
            |(types, _)| match &types[0] {
                DataType::Timestamp(unit, None) => Ok(instant(*unit)),
                other => Ok(without_zone(other)),
            },
            |call| moved(call, if is_instant(&call.result) { Zone::instant } else { Zone::local }),
        ),
    },
];

#[derive(Clone, Copy)]
pub(crate) enum Zone {
    /// Seconds east of UTC.
    Fixed(i32),
    Region(Tz),
}

impl Zone {
    pub(super) const UTC: Self = Self::Fixed(0);

    /// From a name such as `Asia/Shanghai`, or an offset such as `+08:00` or `GMT+8`.
    pub(crate) fn named(name: &str) -> Result<Self> {
        if ["UTC", "GMT", "Etc/UTC"].iter().any(|utc| utc.eq_ignore_ascii_case(name)) {
            return Ok(Self::UTC);
        }
        let offset = Moment::parse(&format!("1970-01-01 00:00:00{name}")).and_then(|it| it.offset);
        let offset = offset.filter(|_| name.starts_with(['+', '-', 'Z', 'U', 'G']));
        offset.map(Self::Fixed).or_else(|| name.parse().ok().map(Self::Region)).ok_or_else(|| {
            exec_datafusion_err!("'{name}' is not a time zone such as Asia/Shanghai or GMT+08:00")
        })
    }

    /// The session's.
    pub(crate) fn of(config: &ConfigOptions) -> Result<Self> {
        config.execution.time_zone.as_deref().map_or(Ok(Self::UTC), Self::named)
    }

    /// By name where it has one, so that the machines of a cluster can be told it.
    pub(crate) fn of_machine() -> Self {
        let offset = Local::now().offset().local_minus_utc();
        let linked = || Some(std::fs::read_link("/etc/localtime").ok()?.to_str()?.to_owned());
        let listed = || std::fs::read_to_string("/etc/timezone").ok();
        let name = std::env::var("TZ").ok().or_else(linked).or_else(listed).unwrap_or_default();
        let name = name.trim().trim_start_matches(':').rsplit("zoneinfo/").next();
        // In `TZ`, `GMT+8` lies west of Greenwich.
        let agrees = |zone: &Self| zone.offset(Local::now().timestamp()) == i64::from(offset);
        name.and_then(|name| Self::named(name).ok()).filter(agrees).unwrap_or(Self::Fixed(offset))
    }

    pub(crate) fn is_utc(&self) -> bool {
        matches!(self, Self::Fixed(0))
    }

    /// Seconds east of UTC at an instant.
    #[inline]
    pub(super) fn offset(&self, seconds: i64) -> i64 {
        match self {
            Self::Fixed(offset) => (*offset).into(),
            Self::Region(region) => region_offset(region, seconds),
        }
    }

    #[inline]
    pub(super) fn local(&self, instant: Time) -> Time {
        instant.shifted(self.offset(instant.seconds))
    }

    /// The first of the instants at which the clocks showed a time. One that they skipped is read
    /// as if they had not been changed yet.
    pub(super) fn instant(&self, local: Time) -> Time {
        self.instants(local)[0]
    }

    /// The first and the last, which differ in the hour that is repeated when summer time ends.
    pub(super) fn instants(&self, local: Time) -> [Time; 2] {
        let [before, after] = [-DAY, DAY].map(|shift| self.offset(local.shifted(shift).seconds));
        let holds = |offset: i64| self.offset(local.shifted(-offset).seconds) == offset;
        let offsets = match before != after && holds(after) {
            true if holds(before) => [before, after],
            true => [after; 2],
            false => [before; 2],
        };
        offsets.map(|offset| local.shifted(-offset))
    }
}

impl std::fmt::Display for Zone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fixed(0) => f.write_str("UTC"),
            Self::Fixed(offset) => {
                let (sign, minutes) = (if *offset < 0 { '-' } else { '+' }, offset.abs() / 60);
                write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
            Self::Region(region) => region.fmt(f),
        }
    }
}

fn region_offset(region: &Tz, seconds: i64) -> i64 {
    let Some(time) = DateTime::from_timestamp(seconds, 0).map(|it| it.naive_utc()) else {
        return 0;
    };
    // Summer time goes on by its last rule, so a year with the same weekdays stands in.
    let is_alike = |other: &NaiveDateTime| other.weekday() == time.weekday();
    let listed = match time.year() > LAST_LISTED_YEAR {
        true => (0..28).filter_map(|back| time.with_year(LAST_LISTED_YEAR - back)).find(is_alike),
        false => None,
    };
    region.offset_from_utc_datetime(&listed.unwrap_or(time)).fix().local_minus_utc().into()
}

fn a_timestamp(given: &DataType) -> Option<DataType> {
    a_day(given).map(|taken| if taken == DataType::Date32 { TIMESTAMP } else { taken })
}

fn without_zone(timestamp: &DataType) -> DataType {
    match timestamp {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    }
}

fn timestamp_and_zone(given: &[DataType]) -> Option<Vec<DataType>> {
    let [time, _] = given else { return None };
    Some(vec![a_timestamp(time)?, TEXT])
}

fn moved(call: &Call, direction: fn(&Zone, Time) -> Time) -> Result<ArrayRef> {
    let times = Times::argument(call, 0)?.in_utc();
    let mut zones = Compiled::new(call, 1, "", Zone::named)?;
    each_row(call, |row| Ok(zones.get(row)?.zip(times.get(row)).map(|(z, t)| direction(z, t))))
}

fn convert_timezone(call: &Call) -> Result<ArrayRef> {
    let (last, session) = (call.arguments.len() - 1, Zone::of(&call.config)?.to_string());
    let times = Times::argument(call, last)?;
    let mut from = Compiled::new(call, if last == 2 { 0 } else { 2 }, &session, Zone::named)?;
    let mut to = Compiled::new(call, last - 1, "", Zone::named)?;
    each_row(call, |row| {
        let zones = from.get(row)?.zip(to.get(row)?);
        Ok(zones.zip(times.get(row)).map(|((from, to), time)| to.local(from.instant(time))))
    })
}

/// The call's result from the time that a function gives for each row.
pub(super) fn each_row(
    call: &Call,
    mut function: impl FnMut(usize) -> Result<Option<Time>>,
) -> Result<ArrayRef> {
    let stored = |time: Time| time.stored(&call.result).ok_or_else(out_of_range);
    let mut values = Int64Array::builder(call.rows);
    for row in 0..call.rows {
        values.append_option(function(row)?.map(stored).transpose()?);
    }
    typed(values.finish(), &call.result)
}
