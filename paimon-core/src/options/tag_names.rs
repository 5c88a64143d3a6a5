//! How automatic tags are named after the wall clock at which their period starts.

use chrono::DateTime;
use chrono::format::{Parsed, StrftimeItems, parse};

use super::{TableOptions, TagFormat, TagPeriod};

/// The names sort as their times do.
pub(crate) struct TagNames(&'static str);

impl TagNames {
    pub(crate) fn of(options: &TableOptions) -> Self {
        Self(match (options.tag_creation_period(), options.tag_period_formatter()) {
            _ if options.tag_creation_period_duration().is_some() => "%Y%m%d%H%M",
            (TagPeriod::Daily, TagFormat::WithDashes) => "%Y-%m-%d",
            (TagPeriod::Daily, _) => "%Y%m%d",
            (TagPeriod::TwoHours, _) | (_, TagFormat::WithDashes) => "%Y-%m-%d %H",
            (_, TagFormat::WithoutDashes) => "%Y%m%d %H",
            (_, TagFormat::WithoutDashesAndSpaces) => "%Y%m%d%H",
        })
    }

    pub(crate) fn name(&self, start: i64) -> Option<String> {
        Some(DateTime::from_timestamp_millis(start)?.format(self.0).to_string())
    }

    pub(crate) fn period_named(&self, name: &str) -> Option<i64> {
        let mut parsed = Parsed::new();
        parse(&mut parsed, name, StrftimeItems::new(self.0)).ok()?;
        let hour = parsed.hour_div_12().unwrap_or(0) * 12 + parsed.hour_mod_12().unwrap_or(0);
        let time =
            parsed.to_naive_date().ok()?.and_hms_opt(hour, parsed.minute().unwrap_or(0), 0)?;
        let start = time.and_utc().timestamp_millis();
        // The parser also takes numbers that lack their leading zeros.
        (self.name(start)? == name).then_some(start)
    }
}
