//! Dates and times, which in MySQL need not be on the calendar or within a day.

use anyhow::Result;
use chrono::{DateTime, Datelike, NaiveDate, Timelike};

use crate::mysql::bytes::{Bytes, big_endian, little_endian};

pub(super) const MICROS_A_DAY: i64 = 86_400_000_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub micros: i64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    pub year: u32,
    pub month: u32,
    pub day: u32,
    pub clock: Clock,
}

/// Each byte of a fraction holds two of its digits.
fn micros(fraction: u64, bytes: usize) -> u32 {
    (fraction * 100_u64.pow(3_u32.saturating_sub(bytes as u32))) as u32
}

impl Clock {
    pub(super) fn new(
        is_negative: bool,
        hours: u64,
        minutes: u8,
        seconds: u8,
        micros: u32,
    ) -> Self {
        let seconds = (hours & 0xffff) * 3600 + u64::from(minutes) * 60 + u64::from(seconds);
        let micros = seconds as i64 * 1_000_000 + i64::from(micros);
        Self { micros: if is_negative { -micros } else { micros } }
    }

    /// Hours, and then six bits each of minutes and seconds.
    pub(super) fn of_bits(is_negative: bool, bits: u64, micros: u32) -> Self {
        Self::new(is_negative, bits >> 12, (bits >> 6 & 63) as u8, (bits & 63) as u8, micros)
    }

    /// Three bytes and a fraction, as one number that is biased by half its range.
    pub(super) fn of_time(bytes: &[u8]) -> Self {
        let fraction_bytes = bytes.len().saturating_sub(3);
        let shift = 8 * fraction_bytes;
        let number = big_endian(bytes) as i64 - (0x80_0000 << shift);
        let (whole, fraction) =
            (number.unsigned_abs() >> shift, number.unsigned_abs() % (1 << shift));
        Self::of_bits(number < 0, whole, micros(fraction, fraction_bytes))
    }

    pub(super) fn text(self, digits: u8) -> String {
        let (sign, micros) = (if self.micros < 0 { "-" } else { "" }, self.micros.unsigned_abs());
        let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
        let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        let mut text = format!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:06}");
        text.truncate(
            text.len() - 6_usize.saturating_sub(digits.into()) - usize::from(digits == 0),
        );
        text
    }
}

impl Moment {
    pub(super) fn of_date(bytes: &[u8]) -> Self {
        let bits = little_endian(bytes) as u32;
        Self { year: bits >> 9, month: bits >> 5 & 15, day: bits & 31, ..Self::default() }
    }

    /// A count of months with 13 to the year, five bits of the day, and 17 of the time.
    pub(super) fn of_bits(bits: u64, micros: u32) -> Self {
        let (months, day) = ((bits >> 22) as u32 & 0x1_ffff, (bits >> 17 & 31) as u32);
        let clock = Clock::of_bits(false, bits & 0x1_ffff, micros);
        Self { year: months / 13, month: months % 13, day, clock }
    }

    pub(super) fn of_datetime(bytes: &[u8]) -> Result<Self> {
        let mut rest = Bytes(bytes);
        let bits = big_endian(rest.take(5)?);
        Ok(Self::of_bits(bits, micros(big_endian(rest.0), rest.0.len())))
    }

    /// In UTC. No seconds at all stand for the zero date.
    pub(super) fn of_timestamp(bytes: &[u8]) -> Result<Self> {
        let mut rest = Bytes(bytes);
        let seconds = big_endian(rest.take(4)?) as i64;
        let micros = micros(big_endian(rest.0), rest.0.len());
        let time = DateTime::from_timestamp(seconds, 0).filter(|_| seconds > 0 || micros > 0);
        Ok(time.map_or_else(Self::default, |time| Self {
            year: time.year() as u32,
            month: time.month(),
            day: time.day(),
            clock: Clock::new(
                false,
                time.hour().into(),
                time.minute() as u8,
                time.second() as u8,
                micros,
            ),
        }))
    }

    /// Since 1970, if the calendar has the date.
    pub(super) fn days(self) -> Option<i64> {
        const DAYS_TO_1970: i64 = 719_163;
        let date = NaiveDate::from_ymd_opt(self.year as i32, self.month, self.day)?;
        Some(i64::from(date.num_days_from_ce()) - DAYS_TO_1970)
    }

    /// Without digits, the date alone.
    pub(super) fn text(self, digits: Option<u8>) -> String {
        let time = digits.map(|digits| format!(" {}", self.clock.text(digits)));
        format!("{:04}-{:02}-{:02}{}", self.year, self.month, self.day, time.unwrap_or_default())
    }
}
