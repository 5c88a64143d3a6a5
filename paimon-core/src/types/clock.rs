//! Local time. Java keeps some times as the wall clock of its zone, encoded as if that were UTC.

use chrono::{DateTime, Local, NaiveDateTime, TimeDelta, TimeZone};

use super::moment::Moment;
use crate::error::{Error, Result};

/// What the local clock showed at an instant. Both are in milliseconds.
pub(crate) fn wall_clock(instant: i64) -> i64 {
    let local = DateTime::from_timestamp_millis(instant).map(|time| time.with_timezone(&Local));
    local.map_or(instant, |time| time.naive_local().and_utc().timestamp_millis())
}

/// Milliseconds since 1970, from a date or a date and time that is local unless it has an offset.
pub(crate) fn parse_instant(text: &str) -> Result<i64> {
    let instant = Moment::parse(text.trim()).and_then(|moment| {
        let millis = moment.nanos().div_euclid(1_000_000).try_into().ok()?;
        let time = DateTime::from_timestamp_millis(millis)?.naive_utc();
        if moment.offset.is_some() {
            return Some(Local.from_utc_datetime(&time));
        }
        let resolve = |time: NaiveDateTime| Local.from_local_datetime(&time).earliest();
        // A time that the clocks skipped stands for the one that they showed instead.
        resolve(time).or_else(|| resolve(time.checked_add_signed(TimeDelta::hours(1))?))
    });
    instant.map(|instant| instant.timestamp_millis()).ok_or_else(|| {
        Error::invalid(format!("'{text}' is not a time such as 2025-03-01 08:30:00"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_local_unless_they_have_an_offset() {
        assert_eq!(parse_instant("1970-01-02T01:00:00.5+01:00").unwrap(), 86_400_500);
        assert_eq!(parse_instant("1970-01-02 00:00:00Z").unwrap(), 86_400_000);
        for text in ["1970-01-02", "1970-01-02 00:00", "1970-01-02 00:00:00.000"] {
            assert_eq!(wall_clock(parse_instant(text).unwrap()), 86_400_000);
        }
        assert!(parse_instant("noon").is_err());
    }
}
