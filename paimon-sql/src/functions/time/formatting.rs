//! Writes a time by a pattern, in English and with the weeks of the United States.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate};

use super::parts::days_since_monday;
use super::pattern::{Item, MONTHS, Pattern, Rules, WEEKDAYS};
use super::values::{BILLION, Time};
use super::zone::Zone;

struct Writer<'a> {
    time: Time,
    date: NaiveDate,
    zone: &'a Zone,
    rules: Rules,
    out: &'a mut String,
}

impl Pattern {
    /// Appends what the zone's clocks showed at an instant. `None` if it is past the calendar.
    pub(super) fn write(&self, instant: Time, zone: &Zone, out: &mut String) -> Option<()> {
        let time = zone.local(instant);
        let mut writer = Writer { time, date: time.date()?, zone, rules: self.rules, out };
        writer.items(&self.items, time.seconds - instant.seconds)
    }
}

impl Writer<'_> {
    fn items(&mut self, items: &[Item], offset: i64) -> Option<()> {
        for item in items {
            match item {
                Item::Text(text) => match text.as_bytes() {
                    [byte] => self.out.push(char::from(*byte & 0x7f)),
                    _ => self.out.push_str(text),
                },
                Item::Field(letter @ (b'X' | b'x' | b'Z'), count) => {
                    self.offset(*letter, *count, offset)?;
                }
                Item::Field(letter, count) => self.field(*letter, *count)?,
                Item::Optional(items) => self.items(items, offset)?,
            }
        }
        Some(())
    }

    #[inline]
    fn field(&mut self, letter: u8, count: usize) -> Option<()> {
        let (date, second, nanos) = (self.date, self.time.second_of_day(), self.time.nanos);
        let is_lenient = self.rules == Rules::Lenient;
        let since_sunday = || days_since_monday(self.time.day() + 1);
        // A week belongs to the year of its Saturday.
        let saturday = || date.checked_add_days(chrono::Days::new(6 - since_sunday() as u64));
        let number = match letter {
            b'u' if is_lenient => days_since_monday(self.time.day()) + 1,
            b'y' | b'u' | b'Y' => {
                let year = i64::from(if letter == b'Y' { saturday()?.year() } else { date.year() });
                let year = if letter == b'y' && year < 1 { 1 - year } else { year };
                if year > 9_999 && count == 4 && !is_lenient {
                    self.out.push('+');
                }
                if count == 2 { year.rem_euclid(100) } else { year }
            }
            b'M' | b'L' if count > 2 => return self.name(MONTHS[date.month0() as usize], count),
            b'M' | b'L' => date.month().into(),
            b'd' => date.day().into(),
            b'H' => second / 3_600,
            b'm' => second / 60 % 60,
            b's' => second % 60,
            b'S' if is_lenient => nanos / 1_000_000,
            b'S' => nanos / 10_i64.pow(9_usize.checked_sub(count)? as u32),
            b'h' => (second / 3_600 + 11) % 12 + 1,
            b'K' => second / 3_600 % 12,
            b'k' => (second / 3_600 + 23) % 24 + 1,
            b'a' => return self.text(if second < 43_200 { "AM" } else { "PM" }),
            b'D' => date.ordinal().into(),
            b'e' | b'c' if count <= 2 => since_sunday() + 1,
            b'E' | b'e' | b'c' => {
                return self.name(WEEKDAYS[days_since_monday(self.time.day()) as usize], count);
            }
            b'w' => (saturday()?.ordinal0() / 7 + 1).into(),
            b'W' => (i64::from(date.day0()) + 6 - since_sunday()) / 7 + 1,
            b'F' => (date.day0() / 7 + 1).into(),
            b'Q' | b'q' => {
                let quarter = date.month0() as usize / 3;
                return match count {
                    4 => write!(self.out, "{} quarter", ["1st", "2nd", "3rd", "4th"][quarter]).ok(),
                    2 => write!(self.out, "0{}", quarter + 1).ok(),
                    3 => write!(self.out, "Q{}", quarter + 1).ok(),
                    _ => write!(self.out, "{}", quarter + 1).ok(),
                };
            }
            b'G' => {
                let names = [["BC", "Before Christ"], ["AD", "Anno Domini"]];
                let is_long = count == 4 && !is_lenient;
                return self.text(names[usize::from(date.year() > 0)][usize::from(is_long)]);
            }
            b'A' => second * 1_000 + nanos / 1_000_000,
            b'n' => nanos,
            b'N' => second * BILLION + nanos,
            _ => return write!(self.out, "{}", self.zone).ok(),
        };
        push_number(self.out, number, count);
        Some(())
    }

    fn text(&mut self, text: &str) -> Option<()> {
        self.out.write_str(text).ok()
    }

    fn name(&mut self, name: &str, count: usize) -> Option<()> {
        self.text(match count {
            ..=3 => &name[..3],
            5 if self.rules == Rules::Strict => &name[..1],
            _ => name,
        })
    }

    fn offset(&mut self, letter: u8, count: usize, offset: i64) -> Option<()> {
        let count = if letter == b'Z' && self.rules == Rules::Lenient { 1 } else { count };
        if offset == 0 && (letter == b'X' || (letter, count) == (b'Z', 5)) {
            return self.text("Z");
        }
        if (letter, count) == (b'Z', 4) {
            self.text("GMT")?;
            if offset == 0 {
                return Some(());
            }
        }
        let (hours, minutes) = (offset.abs() / 3_600, offset.abs() / 60 % 60);
        write!(self.out, "{}{hours:02}", if offset < 0 { '-' } else { '+' }).ok()?;
        match (letter, count) {
            (b'X' | b'x', 1) if minutes == 0 || self.rules == Rules::Lenient => Some(()),
            (b'X' | b'x', 3 | 5) | (b'Z', 4..) => write!(self.out, ":{minutes:02}").ok(),
            _ => write!(self.out, "{minutes:02}").ok(),
        }
    }
}

#[inline]
fn push_number(out: &mut String, number: i64, width: usize) {
    // The mask tells the compiler that each digit is one byte.
    let mut push_pair = |pair: u8| {
        out.push(char::from((b'0' + pair / 10) & 0x7f));
        out.push(char::from((b'0' + pair % 10) & 0x7f));
    };
    match (number, width) {
        (0..100, 2) => push_pair(number as u8),
        (0..10_000, 4) => {
            push_pair((number / 100) as u8);
            push_pair((number % 100) as u8);
        }
        _ => {
            let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
            out.extend((number < 0).then_some('-'));
            out.extend(std::iter::repeat_n('0', width.saturating_sub(digits as usize)));
            let digit = |place| (number.unsigned_abs() / 10_u64.pow(place) % 10) as u8;
            out.extend((0..digits).rev().map(|place| char::from(b'0' + digit(place))));
        }
    }
}
