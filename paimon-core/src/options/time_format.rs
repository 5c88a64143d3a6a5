//! Java's date patterns, such as `yyyyMMdd HH`, as far as partitions use them.

use chrono::format::{Parsed, StrftimeItems, parse};

use crate::error::{Error, Result};

/// The `strftime` formats to try.
pub(crate) struct TimeFormat(Vec<String>);

impl TimeFormat {
    /// With no pattern, it takes a date with or without a time of day.
    pub(crate) fn new(pattern: Option<&str>) -> Result<Self> {
        let Some(pattern) = pattern else { return Ok(Self(vec!["%F %T%.f".into(), "%F".into()])) };
        let mut format = String::new();
        for (index, piece) in pattern.split('\'').enumerate() {
            for run in piece.chars().collect::<Vec<_>>().chunk_by(|left, right| left == right) {
                let text = String::from_iter(run).replace('%', "%%");
                format += match text.as_str() {
                    _ if index % 2 == 1 => &text,
                    "yyyy" | "uuuu" => "%Y",
                    "MM" | "M" => "%m",
                    "dd" | "d" => "%d",
                    "HH" | "H" => "%H",
                    "mm" | "m" => "%M",
                    "ss" | "s" => "%S",
                    "SSS" => "%3f",
                    _ if run[0].is_ascii_alphabetic() || "[]{}#".contains(run[0]) => {
                        return Err(Error::unsupported(format!(
                            "option 'partition.timestamp-formatter' has `{text}`, but only yyyy, MM, dd, HH, mm, ss and SSS are supported"
                        )));
                    }
                    _ => &text,
                };
            }
        }
        Ok(Self(vec![format]))
    }

    /// The wall clock in milliseconds, as if it were UTC.
    pub(crate) fn parse(&self, text: &str) -> Option<i64> {
        self.0.iter().find_map(|format| {
            let mut parts = Parsed::new();
            parse(&mut parts, text, StrftimeItems::new(format)).ok()?;
            if parts.hour_mod_12().is_none() {
                parts.set_hour(0).ok()?;
            }
            parts.set_minute(parts.minute().unwrap_or(0).into()).ok()?;
            Some(parts.to_naive_datetime_with_offset(0).ok()?.and_utc().timestamp_millis())
        })
    }
}
