//! The fields of PostgreSQL's messages, its errors, and positions in its log.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};

use crate::sync::outage;

/// A place in the write-ahead log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lsn(pub u64);

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

impl FromStr for Lsn {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let half = |text| u32::from_str_radix(text, 16).ok().map(u64::from);
        let lsn = text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        lsn.map(Self).with_context(|| format!("'{text}' is not a position in PostgreSQL's log"))
    }
}

/// What is left of a message.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub(super) fn short(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub(super) fn int(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub(super) fn lsn(&mut self) -> Result<Lsn> {
        self.array().map(u64::from_be_bytes).map(Lsn)
    }

    /// In milliseconds since 1970.
    pub(super) fn time(&mut self) -> Result<i64> {
        const YEAR_2000: i64 = 946_684_800_000;
        Ok(i64::from_be_bytes(self.array()?).div_euclid(1000) + YEAR_2000)
    }

    pub(super) fn text(&mut self) -> Result<String> {
        let text = self.bytes(memchr::memchr(0, self.0).ok_or_else(cut_short)?)?;
        self.byte().map(|_| String::from_utf8_lossy(text).into())
    }

    /// One value of a query's row.
    #[inline]
    pub(super) fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match self.int()? {
            u32::MAX => Ok(None),
            length => self.bytes(length as usize).map(Some),
        }
    }

    /// The tag and the fields of the next message, if it is whole.
    #[inline]
    pub(super) fn message(&mut self) -> Option<(u8, Self)> {
        let ([tag, length @ ..], rest) = self.0.split_first_chunk::<5>()?;
        let (body, rest) =
            rest.split_at_checked((u32::from_be_bytes(*length) as usize).checked_sub(4)?)?;
        self.0 = rest;
        Some((*tag, Self(body)))
    }

    /// Of an `ErrorResponse`. One that may pass is an outage.
    pub(super) fn error(mut self) -> anyhow::Error {
        let mut refusal = Refusal::default();
        while let (Ok(kind), Ok(text)) = (self.byte(), self.text()) {
            match kind {
                b'C' => refusal.code = text,
                b'M' => refusal.message = text,
                b'D' | b'H' => refusal.message += &format!(" ({text})"),
                _ => {}
            }
        }
        let may_pass = ["08", "25P", "40", "53", "55", "57", "58"]
            .iter()
            .any(|it| refusal.code.starts_with(it));
        if may_pass { outage(refusal) } else { refusal.into() }
    }
}

#[cold]
fn cut_short() -> anyhow::Error {
    outage(anyhow!("a message of PostgreSQL is cut short"))
}

/// An error of the server.
#[derive(Debug, Default)]
pub(super) struct Refusal {
    code: String,
    message: String,
}

impl Refusal {
    /// Whether a table, a column or a schema is no longer there under its name.
    pub(super) fn is_of_name(error: &anyhow::Error) -> bool {
        error
            .downcast_ref()
            .is_some_and(|Self { code, .. }| ["42P01", "42703", "3F000"].contains(&&**code))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL says: {}", self.message)
    }
}

impl std::error::Error for Refusal {}
