//! The fields of a time as a text gave them, and the layouts that need no pattern.

use chrono::{Datelike, NaiveDate};

use super::values::{DAY, Time};

#[derive(Clone, Copy)]
pub(super) struct Fields {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub day_of_year: Option<i64>,
    pub hour: i64,
    /// The hour within the morning or the afternoon.
    pub short_hour: Option<i64>,
    pub is_afternoon: Option<bool>,
    pub minute: i64,
    pub second: i64,
    pub nanos: i64,
    /// Seconds east of UTC.
    pub offset: Option<i64>,
}

/// What becomes of a field that is too large, such as the day of February 30.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Excess {
    Refused,
    /// A day up to 31 becomes the month's last, and 24:00:00 is midnight.
    Clamped,
    /// It is carried into the next larger field.
    Carried,
}

impl Fields {
    pub(super) const EPOCH: Self = Self {
        year: 1970,
        month: 1,
        day: 1,
        day_of_year: None,
        hour: 0,
        short_hour: None,
        is_afternoon: None,
        minute: 0,
        second: 0,
        nanos: 0,
        offset: None,
    };

    /// From `2024-5-6`, perhaps with ` 7:08:09` and a fraction.
    pub(super) fn of_timestamp(text: &str) -> Option<Self> {
        let (mut fields, mut rest) = (Self::EPOCH, Cursor(text.as_bytes()));
        fields.year = rest.number(4, 4)?;
        fields.month = rest.skip(b"-")?.number(1, 2)?;
        fields.day = rest.skip(b"-")?.number(1, 2)?;
        if rest.skip(b" ").is_some() {
            fields.hour = rest.number(1, 2)?;
            fields.minute = rest.skip(b":")?.number(1, 2)?;
            fields.second = rest.skip(b":")?.number(1, 2)?;
            fields.nanos = if rest.skip(b".").is_some() { rest.fraction(0, 9)? } else { 0 };
        }
        rest.0.is_empty().then_some(fields)
    }

    /// From `2024`, `2024-5` or `2024-5-6`, with anything after a space.
    pub(super) fn of_date(text: &str) -> Option<Self> {
        let (mut fields, mut rest) = (Self::EPOCH, Cursor(text.as_bytes().trim_ascii_start()));
        fields.year = rest.number(1, 4)?;
        for field in [&mut fields.month, &mut fields.day] {
            *field = if rest.skip(b"-").is_some() { rest.number(1, 9)? } else { 1 };
        }
        matches!(rest.0, [] | [b' ', ..]).then_some(fields)
    }

    /// From `7`, `7:8` or `7:08:09`, perhaps with a fraction.
    pub(super) fn of_time(text: &str) -> Option<Self> {
        let (mut fields, mut rest) = (Self::EPOCH, Cursor(text.as_bytes()));
        fields.hour = rest.number(1, 2)?;
        for field in [&mut fields.minute, &mut fields.second] {
            *field = if rest.skip(b":").is_some() { rest.number(1, 2)? } else { 0 };
        }
        fields.nanos = if rest.skip(b".").is_some() { rest.fraction(0, 9)? } else { 0 };
        rest.0.is_empty().then_some(fields)
    }

    /// What the clocks showed, whatever the offset.
    pub(super) fn resolve(&self, excess: Excess) -> Option<Time> {
        let hour = match (self.short_hour, self.is_afternoon) {
            (Some(hour), Some(is_afternoon)) => hour + 12 * i64::from(is_afternoon),
            (Some(hour), None) if excess == Excess::Carried => hour,
            _ => self.hour,
        };
        let month = self.year.checked_mul(12)? + self.month - 1;
        let year = month.div_euclid(12).try_into().ok()?;
        let first = NaiveDate::from_ymd_opt(year, month.rem_euclid(12) as u32 + 1, 1)?;
        let seconds = hour * 3_600 + self.minute * 60 + self.second;
        let (length, mut day) = (i64::from(first.num_days_in_month()), self.day);
        if excess != Excess::Carried {
            let is_clamped = excess == Excess::Clamped;
            let fits = (1..=12).contains(&self.month)
                && (1..=if is_clamped { 31 } else { length }).contains(&day)
                && self
                    .day_of_year
                    .is_none_or(|day| (1..=365 + i64::from(first.leap_year())).contains(&day))
                && (hour < 24 || (is_clamped && seconds == DAY && self.nanos == 0))
                && self.minute < 60
                && self.second < 60;
            day = fits.then_some(day.min(length))?;
        }
        let days = self.day_of_year.map_or(day, |day| day - i64::from(first.ordinal0())) - 1;
        let fraction =
            Time::of_ticks(self.nanos, datafusion::arrow::datatypes::TimeUnit::Nanosecond);
        Some(fraction.shifted(Time::of_date(first).seconds + days * DAY + seconds))
    }
}

/// A time that is spelled just as `2024-05-06 07:08:09` is, which is quicker to read.
#[inline]
pub(super) fn plain_timestamp(text: &str) -> Option<Time> {
    let bytes: &[u8; 19] = text.as_bytes().try_into().ok()?;
    let digit = |at: usize| u32::from(bytes[at].wrapping_sub(b'0'));
    let has_digits =
        [0, 1, 2, 3, 5, 6, 8, 9, 11, 12, 14, 15, 17, 18].map(digit).iter().all(|it| *it < 10);
    if !has_digits || [4, 7, 10, 13, 16].map(|at| bytes[at]) != *b"-- ::" {
        return None;
    }
    let pair = |at: usize| digit(at) * 10 + digit(at + 1);
    let date = NaiveDate::from_ymd_opt((pair(0) * 100 + pair(2)) as i32, pair(5), pair(8))?;
    let (hour, minute, second) = (pair(11), pair(14), pair(17));
    (hour < 24 && minute < 60 && second < 60)
        .then(|| Time::of_date(date).shifted((hour * 3_600 + minute * 60 + second).into()))
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl Cursor<'_> {
    #[inline]
    pub(super) fn skip(&mut self, text: &[u8]) -> Option<&mut Self> {
        self.0 = match text {
            [byte] => self.0.split_first().filter(|(first, _)| *first == byte)?.1,
            _ => self.0.strip_prefix(text)?,
        };
        Some(self)
    }

    /// Of at most nine digits, so that sums of fields cannot overflow.
    #[inline]
    pub(super) fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let (mut number, mut length) = (0, 0);
        while length < most.min(9)
            && let Some(digit @ b'0'..=b'9') = self.0.get(length)
        {
            (number, length) = (number * 10 + i64::from(digit - b'0'), length + 1);
        }
        self.0 = &self.0[length..];
        (length >= fewest).then_some(number)
    }

    /// In nanoseconds.
    pub(super) fn fraction(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let before = self.0.len();
        let number = self.number(fewest, most)?;
        Some(number * 10_i64.pow(9 - (before - self.0.len()) as u32))
    }

    /// The position of the name that comes next, whole or by its first three letters.
    pub(super) fn name(&mut self, names: &[&str]) -> Option<i64> {
        let starts = |name: &str| {
            self.0.get(..name.len()).is_some_and(|text| text.eq_ignore_ascii_case(name.as_bytes()))
        };
        let (name, position) = names.iter().zip(0..).find_map(|(name, position)| {
            Some((
                [*name, name.get(..3).unwrap_or(name)].into_iter().find(|it| starts(it))?,
                position,
            ))
        })?;
        self.0 = &self.0[name.len()..];
        Some(position)
    }
}
