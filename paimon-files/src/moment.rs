//! Dates and times in their common spellings. A year has four digits.

use chrono::{Month, NaiveDate};

pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i128 = 86_400;

/// How to read `01/02/2026`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// As the first of February.
    DayFirst,
    /// As the second of January.
    MonthFirst,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Moment {
    /// Since 1970.
    pub days: i32,
    pub time: Option<Time>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Time {
    /// Since midnight.
    pub nanos: i64,
    /// Of the fraction of a second.
    pub digits: u8,
}

impl Moment {
    /// What the text means with the day first, and with the month first.
    pub(crate) fn readings(text: &str) -> [Option<Self>; 2] {
        let mut cursor = Cursor(text);
        let mut read = || {
            let dates = cursor.date()?;
            let (mut time, mut offset) = (None, None);
            if !cursor.0.is_empty() {
                cursor.any(&["T", ", ", " "])?;
                time = Some(cursor.time()?);
                offset = if cursor.0.is_empty() { None } else { Some(cursor.offset()?) };
            }
            let moment = |date: NaiveDate| Self { days: date.to_epoch_days(), time, offset };
            cursor.0.is_empty().then(|| dates.map(|date| date.map(moment)))
        };
        read().unwrap_or_default()
    }

    /// Since 1970, in UTC if it has an offset.
    pub(crate) fn nanos(&self) -> i128 {
        let seconds =
            i128::from(self.days) * SECONDS_PER_DAY - i128::from(self.offset.unwrap_or(0));
        seconds * i128::from(NANOS_PER_SECOND) + i128::from(self.time.map_or(0, |time| time.nanos))
    }
}

impl Time {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text);
        cursor.time().filter(|_| cursor.0.is_empty())
    }
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn date(&mut self) -> Option<[Option<NaiveDate>; 2]> {
        let date = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day);
        if let Some(year) = self.number(4, 4) {
            let separator = self.any(&["-", "/", ".", "年"])?;
            let month = self.number(1, 2).or_else(|| self.month())?;
            self.any(&[if separator == "年" { "月" } else { separator }])?;
            let day = self.number(1, 2)?;
            self.any(&["日"]);
            return Some([date(year, month, day); 2]);
        }
        let Some(first) = self.number(1, 2) else {
            let (month, _, day) = (self.month()?, self.any(&[" ", ". ", "-"])?, self.number(1, 2)?);
            self.any(&[", ", " ", "-"])?;
            return Some([date(self.number(4, 4)?, month, day); 2]);
        };
        let separator = self.any(&["/", "-", ". ", ".", " "])?;
        if let Some(month) = self.month() {
            self.any(&[", ", " ", separator])?;
            return Some([date(self.number(4, 4)?, month, first); 2]);
        }
        let (second, _, year) = (self.number(1, 2)?, self.any(&[separator])?, self.number(4, 4)?);
        match separator {
            " " => None,
            // Where dates have dots, the day comes first.
            "." | ". " => Some([date(year, second, first), None]),
            _ => Some([date(year, second, first), date(year, first, second)]),
        }
    }

    fn time(&mut self) -> Option<Time> {
        let (mut hour, _, minute) = (self.number(1, 2)?, self.any(&[":"])?, self.number(2, 2)?);
        let (mut second, mut nanos, mut digits) = (0, 0, 0);
        if self.any(&[":"]).is_some() {
            second = self.number(2, 2)?;
            if self.any(&[".", ","]).is_some() {
                let before = self.0.len();
                nanos = self.number(1, 9)?;
                digits = (before - self.0.len()) as u8;
                nanos *= 10_u32.pow(9 - u32::from(digits));
            }
        }
        let rest = self.0.trim_start();
        for (half, first_hour) in [("am", 0), ("pm", 12)] {
            if let Some((_, rest)) =
                rest.split_at_checked(2).filter(|s| s.0.eq_ignore_ascii_case(half))
            {
                hour = (1..=12).contains(&hour).then_some(hour % 12 + first_hour)?;
                self.0 = rest;
            }
        }
        let seconds = i64::from(hour * 3600 + minute * 60 + second);
        (hour < 24 && minute < 60 && second < 60)
            .then_some(Time { nanos: seconds * NANOS_PER_SECOND + i64::from(nanos), digits })
    }

    fn offset(&mut self) -> Option<i32> {
        self.any(&[" "]);
        if self.any(&["Z", "UTC", "GMT"]).is_some() && self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.any(&["+", "-"])? == "+" { 1 } else { -1 };
        let (hours, minutes) = match self.number(4, 4) {
            Some(both) => (both / 100, both % 100),
            None => (self.number(1, 2)?, self.any(&[":"]).map_or(Some(0), |_| self.number(2, 2))?),
        };
        (hours <= 18 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60) as i32)
    }

    /// A whole run of digits, if its length is within the bounds.
    fn number(&mut self, shortest: usize, longest: usize) -> Option<u32> {
        let length = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(length);
        (shortest..=longest).contains(&length).then(|| {
            self.0 = rest;
            digits.bytes().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
        })
    }

    /// An English name, whole or in three letters.
    fn month(&mut self) -> Option<u32> {
        let (name, rest) =
            self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        let month: Month =
            if name.eq_ignore_ascii_case("sept") { "sep" } else { name }.parse().ok()?;
        self.0 = rest;
        Some(month.number_from_month())
    }

    fn any<'w>(&mut self, words: &[&'w str]) -> Option<&'w str> {
        let word = words.iter().find(|word| self.0.starts_with(**word))?;
        self.0 = &self.0[word.len()..];
        Some(word)
    }
}
