//! Reads a time by a pattern.

use std::sync::LazyLock;

use chrono::{Datelike, Utc};

use super::fields::{Cursor, Fields};
use super::pattern::{Item, MONTHS, Pattern, Rules, WEEKDAYS};

/// By the lenient rules, a year of two digits lies in the century from this one.
static EARLIEST_SHORT_YEAR: LazyLock<i64> = LazyLock::new(|| i64::from(Utc::now().year()) - 80);

impl Pattern {
    /// The lenient rules overlook text that is left over.
    pub(super) fn read(&self, text: &str) -> Option<Fields> {
        let (mut rest, mut fields) = (Cursor(text.as_bytes()), Fields::EPOCH);
        self.read_items(&self.items, &mut rest, &mut fields)?;
        (rest.0.is_empty() || self.rules == Rules::Lenient).then_some(fields)
    }

    fn read_items(&self, items: &[Item], rest: &mut Cursor, fields: &mut Fields) -> Option<()> {
        for (position, item) in items.iter().enumerate() {
            match item {
                Item::Text(text) => drop(rest.skip(text.as_bytes())?),
                Item::Optional(items) => {
                    let before = (*rest, *fields);
                    if self.read_items(items, rest, fields).is_none() {
                        (*rest, *fields) = before;
                    }
                }
                Item::Field(b'M' | b'L', 3..) => fields.month = rest.name(&MONTHS)? + 1,
                Item::Field(b'E', _) => drop(rest.name(&WEEKDAYS)?),
                Item::Field(b'a', _) => fields.is_afternoon = Some(rest.name(&["AM", "PM"])? == 1),
                Item::Field(b'X' | b'x' | b'Z', _) => fields.offset = Some(offset(rest)?),
                Item::Field(letter, count) => {
                    self.read_number(*letter, *count, &items[position + 1..], rest, fields)?;
                }
            }
        }
        Some(())
    }

    #[inline]
    fn read_number(
        &self,
        letter: u8,
        count: usize,
        following: &[Item],
        rest: &mut Cursor,
        fields: &mut Fields,
    ) -> Option<()> {
        let is_lenient = self.rules == Rules::Lenient;
        let (fewest, most) = if is_lenient {
            rest.0 = rest.0.trim_ascii_start();
            (1, if following.first().and_then(width).is_some() { count } else { 9 })
        } else if count == 1 && letter != b'S' || (letter, count) == (b'D', 2) {
            // It leaves the numbers right after it their digits.
            let digits = rest.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
            (count, digits.saturating_sub(following.iter().map_while(width).sum()))
        } else {
            (count, count)
        };
        if letter == b'S' && !is_lenient {
            fields.nanos = rest.fraction(fewest, most)?;
            return Some(());
        }
        let before = rest.0.len();
        let number = rest.number(fewest, most)?;
        match letter {
            b'y' if is_lenient && count <= 2 && before - rest.0.len() == 2 => {
                fields.year =
                    *EARLIEST_SHORT_YEAR + (number - *EARLIEST_SHORT_YEAR).rem_euclid(100);
            }
            b'y' | b'u' => fields.year = number + if count == 2 && !is_lenient { 2000 } else { 0 },
            b'M' | b'L' => fields.month = number,
            b'd' => fields.day = number,
            b'D' => fields.day_of_year = Some(number),
            b'H' => fields.hour = number,
            b'k' => fields.hour = if number == 24 { 0 } else { number },
            b'h' | b'K' if number > 12 && !is_lenient => return None,
            b'h' if number == 12 => fields.short_hour = Some(0),
            b'h' | b'K' => fields.short_hour = Some(number),
            b'm' => fields.minute = number,
            b's' => fields.second = number,
            b'S' => fields.nanos = number * 1_000_000,
            _ => fields.nanos = number,
        }
        Some(())
    }
}

/// That of an item that is a number.
fn width(item: &Item) -> Option<usize> {
    match item {
        Item::Field(b'M' | b'L', 3..) | Item::Field(b'E' | b'a' | b'X' | b'x' | b'Z', _) => None,
        Item::Field(_, count) => Some(*count),
        _ => None,
    }
}

/// From `Z`, `+08`, `+0800` or `+08:00`.
fn offset(rest: &mut Cursor) -> Option<i64> {
    if rest.skip(b"Z").is_some() {
        return Some(0);
    }
    let sign = if rest.skip(b"-").is_some() { -1 } else { rest.skip(b"+").map(|_| 1)? };
    let hours = rest.number(2, 2)?;
    let minutes = if rest.skip(b":").is_some() { rest.number(2, 2)? } else { rest.number(0, 2)? };
    Some(sign * (hours * 3_600 + minutes * 60))
}
