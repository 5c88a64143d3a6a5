//! Tag files: a copy of a snapshot file, and perhaps how long to keep it.

use std::time::Duration;

use chrono::{DateTime, Datelike, NaiveDate, Timelike};
use serde::{Deserialize, Serialize};

use super::SnapshotFile;
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tag {
    pub name: String,
    pub snapshot: SnapshotFile,
    /// The wall clock in milliseconds, as if it were UTC. Recorded only with `retained`.
    pub created: Option<i64>,
    pub retained: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    /// From the year down to nanoseconds. Java leaves out seconds and nanoseconds that are zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    tag_create_time: Option<Vec<u32>>,
    /// Seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    tag_time_retained: Option<f64>,
}

#[derive(Serialize)]
struct TagJson<'a> {
    #[serde(flatten)]
    snapshot: &'a SnapshotFile,
    #[serde(flatten)]
    retention: Retention,
}

impl Tag {
    pub(crate) fn from_json(name: &str, json: &[u8]) -> Result<Self> {
        let retention: Retention =
            serde_json::from_slice(json).map_err(|error| Error::corrupt(error.to_string()))?;
        let time = |parts: Vec<u32>| {
            millis(&parts).ok_or_else(|| Error::corrupt(format!("{parts:?} is not a time")))
        };
        let duration = |seconds| {
            Duration::try_from_secs_f64(seconds).map_err(|error| Error::corrupt(error.to_string()))
        };
        // Whole microseconds undo the rounding of a binary fraction.
        let rounded = |time: Duration| {
            let micros = (u64::from(time.subsec_nanos()) + 500) / 1000;
            Duration::from_secs(time.as_secs()).saturating_add(Duration::from_micros(micros))
        };
        Ok(Self {
            name: name.to_owned(),
            snapshot: SnapshotFile::from_json(json)?,
            created: retention.tag_create_time.map(time).transpose()?,
            retained: retention.tag_time_retained.map(duration).transpose()?.map(rounded),
        })
    }

    /// The wall clock after which its time is up.
    pub(crate) fn expires(&self) -> Option<i64> {
        Some(self.created?.saturating_add(self.retained?.as_millis().try_into().ok()?))
    }

    pub(crate) fn to_json(&self) -> Result<Vec<u8>> {
        let parts = |t: DateTime<_>| {
            let year = t.year().unsigned_abs();
            vec![year, t.month(), t.day(), t.hour(), t.minute(), t.second(), t.nanosecond()]
        };
        let retention = Retention {
            tag_create_time: self.created.and_then(DateTime::from_timestamp_millis).map(parts),
            tag_time_retained: self.retained.map(|time| time.as_secs_f64()),
        };
        serde_json::to_vec_pretty(&TagJson { snapshot: &self.snapshot, retention })
            .map_err(|error| Error::internal(error.to_string()))
    }
}

fn millis(parts: &[u32]) -> Option<i64> {
    let part = |index: usize| parts.get(index).copied().unwrap_or(0);
    let day = NaiveDate::from_ymd_opt(part(0).try_into().ok()?, part(1), part(2))?;
    Some(day.and_hms_nano_opt(part(3), part(4), part(5), part(6))?.and_utc().timestamp_millis())
}
