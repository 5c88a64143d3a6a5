//! Dates and times from text. Arrow parses the usual ISO layouts, which is quicker, and chrono the rest.

use std::sync::LazyLock;

use arrow::compute::kernels::cast_utils::{Parser, string_to_time_nanoseconds};
use arrow::datatypes::Date32Type;
use chrono::format::{Item, Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{NaiveDate, NaiveTime};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const SECONDS_PER_DAY: i128 = 86_400;
const LARGEST_OFFSET: i32 = 18 * 3600;

/// A date, with the time of day and the offset if the text has them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    /// Since 1970.
    pub days: i32,
    /// The time of day.
    pub time: Option<TimeOfDay>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

/// A time as a clock shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimeOfDay {
    /// Since midnight.
    pub nanos: i64,
    /// How many digits the fraction of a second was written with.
    pub digits: u8,
}

/// A way to write a date, with a year of at least four digits.
#[derive(Debug)]
pub struct DatePattern(Vec<Item<'static>>);

impl Moment {
    /// From text that starts with year, month and day, with hyphens between them.
    pub fn parse(text: &str) -> Option<Self> {
        static ISO: LazyLock<DatePattern> = LazyLock::new(|| DatePattern::new("%Y-%m-%d"));
        match text.as_bytes() {
            [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', ..] => {
                let (date, rest) = text.split_at_checked(10)?;
                Self::on(Date32Type::parse(date)?, rest)
            }
            _ => ISO.parse(text),
        }
    }

    /// `rest` is what follows the date.
    fn on(days: i32, rest: &str) -> Option<Self> {
        if rest.is_empty() {
            return Some(Self { days, time: None, offset: None });
        }
        let rest = rest.strip_prefix(['T', ' ']).or_else(|| rest.strip_prefix(", "))?;
        let starts_zone = |byte| matches!(byte, b'+' | b'-' | b'Z' | b'U' | b'G');
        let (time, offset) = match rest.bytes().position(starts_zone) {
            Some(zone) => (rest[..zone].trim_ascii_end(), Some(offset(&rest[zone..])?)),
            None => (rest, None),
        };
        Some(Self { days, time: Some(TimeOfDay::parse(time)?), offset })
    }

    /// Since 1970, in UTC if it has an offset.
    pub fn nanos(&self) -> i128 {
        let seconds =
            i128::from(self.days) * SECONDS_PER_DAY - i128::from(self.offset.unwrap_or(0));
        seconds * NANOS_PER_SECOND + i128::from(self.time.map_or(0, |time| time.nanos))
    }
}

impl TimeOfDay {
    /// From hours and minutes, and perhaps seconds, their fraction, and `AM` or `PM`.
    pub fn parse(text: &str) -> Option<Self> {
        const PATTERNS: [&str; 4] = ["%I:%M:%S%.f%p", "%I:%M%p", "%H:%M:%S%.f", "%H:%M"];
        let digits = match text.bytes().position(|byte| matches!(byte, b'.' | b',')) {
            Some(at) if text.as_bytes()[at] == b',' => return Self::parse(&text.replace(',', ".")),
            Some(at) => text[at + 1..].bytes().take_while(u8::is_ascii_digit).count(),
            None => 0,
        };
        // Both libraries would drop a tenth digit, and take a leap second for the one after it.
        if digits > 9 || text.as_bytes().windows(3).any(|three| three == b":60") {
            return None;
        }
        let nanos = string_to_time_nanoseconds(text).ok().or_else(|| {
            let time = PATTERNS.iter().find_map(|way| NaiveTime::parse_from_str(text, way).ok())?;
            (time - NaiveTime::MIN).num_nanoseconds()
        })?;
        Some(Self { nanos, digits: digits as u8 })
    }
}

impl DatePattern {
    /// From chrono's `strftime` syntax. A space in it must be in the text too.
    pub fn new(pattern: &str) -> Self {
        let item = |item| match item {
            Item::Space(space) => Item::OwnedLiteral(Box::from(space)),
            other => Item::to_owned(other),
        };
        Self(StrftimeItems::new(pattern).map(item).collect())
    }

    /// From text that starts with such a date.
    pub fn parse(&self, text: &str) -> Option<Moment> {
        let mut parts = Parsed::new();
        let rest = parse_and_remainder(&mut parts, text, self.0.iter()).ok()?;
        // chrono would put 01/02/26 in the first century.
        let date = &text.as_bytes()[..text.len() - rest.len()];
        date.windows(4).find(|four| four.iter().all(u8::is_ascii_digit))?;
        let date = NaiveDate::from_ymd_opt(parts.year()?, parts.month()?, parts.day()?)?;
        Moment::on(date.to_epoch_days(), rest)
    }
}

/// Seconds east of UTC, from `Z`, `UTC`, `+0530`, `-03`, `GMT+8` and the like.
fn offset(zone: &str) -> Option<i32> {
    static OFFSET: LazyLock<Vec<Item>> = LazyLock::new(|| StrftimeItems::new("%#z").collect());
    let shift = ["Z", "UTC", "GMT"].iter().find_map(|utc| zone.strip_prefix(utc)).unwrap_or(zone);
    let mut parts = Parsed::new();
    let parsed = match shift.as_bytes() {
        [] => return Some(0),
        [b'+' | b'-', _] | [b'+' | b'-', _, b':', ..] => {
            parse(&mut parts, &[&shift[..1], "0", &shift[1..]].concat(), OFFSET.iter())
        }
        [b'+' | b'-', ..] => parse(&mut parts, shift, OFFSET.iter()),
        _ => return None,
    };
    parsed.ok().and(parts.offset()).filter(|seconds| seconds.abs() <= LARGEST_OFFSET)
}
