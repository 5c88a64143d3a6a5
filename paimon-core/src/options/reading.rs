//! What a read is of: the newest snapshot, an earlier one, or the changes between two.

use serde::{Deserialize, Serialize};

use super::{ScanMode, TableOptions};
use crate::error::{Error, Result};
use crate::types::clock::parse_instant;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Reading {
    Newest,
    Snapshot(i64),
    Tag(String),
    /// The last snapshot at or before these milliseconds since 1970.
    Time(i64),
    /// The first snapshot whose watermark is at least this.
    Watermark(i64),
    /// A tag's name, a snapshot's number or `watermark-N`. A tag wins.
    Named(String),
    Changes(Ends),
    /// Why an option cannot be parsed. Its table still opens, so that the option can be reset.
    Malformed(String),
}

/// The changes come after the first end, and up to the second.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Ends {
    Snapshots(i64, i64),
    /// Two tags or, failing that, two snapshots' numbers.
    Named(String, String),
    Times(i64, i64),
    /// An automatic tag, and the last one before it.
    AutoTag(String),
}

const SNAPSHOT: &str = "scan.snapshot-id";
const TAG: &str = "scan.tag-name";
const MILLIS: &str = "scan.timestamp-millis";
const TIMESTAMP: &str = "scan.timestamp";
const WATERMARK: &str = "scan.watermark";
const VERSION: &str = "scan.version";
const BETWEEN: &str = "incremental-between";
const BETWEEN_TIMES: &str = "incremental-between-timestamp";
const TO_AUTO_TAG: &str = "incremental-to-auto-tag";

impl Reading {
    /// The option that asks for the same, as messages name it.
    pub(crate) fn option(&self) -> &'static str {
        match self {
            Self::Newest | Self::Malformed(_) => "scan.mode",
            Self::Snapshot(_) => SNAPSHOT,
            Self::Tag(_) => TAG,
            Self::Time(_) => MILLIS,
            Self::Watermark(_) => WATERMARK,
            Self::Named(_) => VERSION,
            Self::Changes(Ends::Times(..)) => BETWEEN_TIMES,
            Self::Changes(Ends::AutoTag(_)) => TO_AUTO_TAG,
            Self::Changes(_) => BETWEEN,
        }
    }
}

impl TableOptions {
    pub(crate) fn reading(&self) -> &Reading {
        self.readings.first().map_or(&Reading::Newest, |(_, reading)| reading)
    }

    /// With a reading that the caller has chosen, in the place of the option for the same.
    pub(crate) fn choosing(mut self, chosen: Option<Reading>) -> Self {
        if let Some(chosen) = chosen {
            self.readings.retain(|(option, _)| *option != chosen.option());
            self.readings.insert(0, (chosen.option(), chosen));
        }
        self
    }

    /// At most one option chooses what to read, and `scan.mode` has to be one that uses it.
    pub(crate) fn check_reading(&self) -> Result<()> {
        let mode = self.scan_mode();
        let suited: &[&str] = match mode {
            ScanMode::FromSnapshot | ScanMode::FromSnapshotFull => {
                &[SNAPSHOT, TAG, WATERMARK, VERSION]
            }
            ScanMode::FromTimestamp => &[MILLIS, TIMESTAMP],
            ScanMode::Incremental => &[BETWEEN, BETWEEN_TIMES, TO_AUTO_TAG],
            _ => &[],
        };
        Err(Error::invalid(match (&self.readings[..], suited) {
            ([(one, _), (other, _), ..], _) => {
                format!("options '{one}' and '{other}' both choose what to read; keep one")
            }
            ([(key, _)], _) if mode != ScanMode::Default && !suited.contains(key) => {
                format!("option '{key}' does not go with 'scan.mode' = '{mode}'")
            }
            ([], [key, ..]) => format!("'scan.mode' = '{mode}' needs option '{key}'"),
            _ => return Ok(()),
        }))
    }

    pub(super) fn parse_readings(&self) -> Vec<(&'static str, Reading)> {
        let millis = |text: &str| text.parse().or_else(|_| parse_instant(text));
        let names = |text| ends(text).map(|(start, end)| Ends::Named(start.into(), end.into()));
        let times = |text| ends(text).and_then(|(a, b)| Ok(Ends::Times(millis(a)?, millis(b)?)));
        let between = self.incremental_between().map(names);
        let between_times = self.incremental_between_timestamp().map(times);
        let to_tag = self.incremental_to_auto_tag().map(|name| Ends::AutoTag(name.into()));
        let all = [
            (BETWEEN, between.map(|ends| ends.map(Reading::Changes))),
            (BETWEEN_TIMES, between_times.map(|ends| ends.map(Reading::Changes))),
            (TO_AUTO_TAG, to_tag.map(Reading::Changes).map(Ok)),
            (SNAPSHOT, self.scan_snapshot_id().map(Reading::Snapshot).map(Ok)),
            (MILLIS, self.scan_timestamp_millis().map(Reading::Time).map(Ok)),
            (TIMESTAMP, self.scan_timestamp().map(|text| parse_instant(text).map(Reading::Time))),
            (TAG, self.scan_tag_name().map(|name| Ok(Reading::Tag(name.into())))),
            (WATERMARK, self.scan_watermark().map(Reading::Watermark).map(Ok)),
            (VERSION, self.scan_version().map(|name| Ok(Reading::Named(name.into())))),
        ];
        let set = all.into_iter().filter_map(|(option, parsed)| {
            let malformed = |error| Reading::Malformed(format!("option '{option}': {error}"));
            Some((option, parsed?.unwrap_or_else(malformed)))
        });
        set.collect()
    }
}

fn ends(text: &str) -> Result<(&str, &str)> {
    let ends = text.split_once(',').map(|(start, end)| (start.trim(), end.trim()));
    ends.ok_or_else(|| Error::invalid(format!("'{text}' must be a start, a comma and an end")))
}
