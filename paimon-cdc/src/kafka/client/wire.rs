//! The primitive types of Kafka's protocol, in its old encoding and in its "flexible" one.

use anyhow::{Context, Result, anyhow};
use bytes::{BufMut, Bytes};

use crate::sync::outage;

const MALFORMED: &str = "the broker's answer is malformed";

/// The body of a request.
pub(super) struct Request {
    pub api: i16,
    pub version: i16,
    pub is_flexible: bool,
    pub body: Vec<u8>,
}

impl Request {
    pub(super) fn new(api: i16, version: i16, is_flexible: bool) -> Self {
        Self { api, version, is_flexible, body: Vec::new() }
    }

    pub(super) fn i8(&mut self, value: i8) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn i32(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn i64(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.body.extend_from_slice(bytes);
        self
    }

    /// The length of an array or of bytes. `None` is null.
    pub(super) fn count(&mut self, count: Option<usize>) -> &mut Self {
        if !self.is_flexible {
            return self.i32(count.map_or(-1, |count| count as i32));
        }
        let mut rest = count.map_or(0, |count| count + 1);
        while rest >= 0x80 {
            self.body.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.raw(&[rest as u8])
    }

    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        match self.is_flexible {
            true => _ = self.count(Some(text.len())),
            false => self.body.put_i16(text.len() as i16),
        }
        self.raw(text.as_bytes())
    }

    /// Ends a structure.
    pub(super) fn end(&mut self) -> &mut Self {
        if self.is_flexible { self.raw(&[0]) } else { self }
    }
}

/// What is still unread of an answer.
pub(super) struct Answer {
    pub rest: Bytes,
    pub is_flexible: bool,
}

impl Answer {
    pub(super) fn take(&mut self, length: usize) -> Result<Bytes> {
        (length <= self.rest.len()).then(|| self.rest.split_to(length)).context(MALFORMED)
    }

    pub(super) fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = *self.rest.first_chunk().context(MALFORMED)?;
        bytes::Buf::advance(&mut self.rest, N);
        Ok(bytes)
    }

    pub(super) fn i16(&mut self) -> Result<i16> {
        self.fixed().map(i16::from_be_bytes)
    }

    pub(super) fn i32(&mut self) -> Result<i32> {
        self.fixed().map(i32::from_be_bytes)
    }

    pub(super) fn i64(&mut self) -> Result<i64> {
        self.fixed().map(i64::from_be_bytes)
    }

    fn unsigned(&mut self) -> Result<usize> {
        let mut rest = &self.rest[..];
        let value = crate::events::varint::unsigned(&mut rest).context(MALFORMED)?;
        self.take(self.rest.len() - rest.len())?;
        usize::try_from(value).context(MALFORMED)
    }

    /// Null counts as empty.
    fn count(&mut self) -> Result<usize> {
        match self.is_flexible {
            true => Ok(self.unsigned()?.saturating_sub(1)),
            false => Ok(usize::try_from(self.i32()?).unwrap_or(0)),
        }
    }

    pub(super) fn bytes(&mut self) -> Result<Bytes> {
        let length = self.count()?;
        self.take(length)
    }

    pub(super) fn text(&mut self) -> Result<String> {
        let length = match self.is_flexible {
            true => self.count()?,
            false => usize::try_from(self.i16()?).unwrap_or(0),
        };
        Ok(String::from_utf8_lossy(&self.take(length)?).into())
    }

    pub(super) fn skip_numbers(&mut self) -> Result<()> {
        let count = self.count()?;
        self.take(count.saturating_mul(4)).map(drop)
    }

    /// An array of structures.
    pub(super) fn each<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| read(self).and_then(|item| self.end().map(|()| item))).collect()
    }

    /// Passes over the tagged fields at the end of a structure.
    pub(super) fn end(&mut self) -> Result<()> {
        for _ in 0..if self.is_flexible { self.unsigned()? } else { 0 } {
            let (_tag, length) = (self.unsigned()?, self.unsigned()?);
            self.take(length)?;
        }
        Ok(())
    }
}

pub(super) const OFFSET_OUT_OF_RANGE: i16 = 1;
pub(super) const UNKNOWN_TOPIC: i16 = 3;
pub(super) const TOPIC_NOT_ALLOWED: i16 = 29;

/// Turns an error code into an error about `subject`, such as "topic orders".
pub(super) fn check(code: i16, subject: impl FnOnce() -> String) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let subject = subject();
    let not_allowed = |resource: &str| {
        anyhow!(
            "Kafka does not let this user read {subject}; allow it with: kafka-acls.sh --add \
             --allow-principal User:NAME --operation Read --{resource} NAME"
        )
    };
    Err(match code {
        TOPIC_NOT_ALLOWED => not_allowed("topic"),
        30 => not_allowed("group"),
        17 => anyhow!("{subject} has a name that Kafka does not allow"),
        UNKNOWN_TOPIC | 100 | 103 => outage(anyhow!("the broker does not know {subject}")),
        5 | 6 | 9 | 14..=16 | 74 | 75 | 78 => outage(anyhow!("no broker serves {subject} now")),
        -1 | 7 | 8 | 13 | 56 | 72 | 88 => {
            outage(anyhow!("the broker failed at {subject}, with Kafka's error code {code}"))
        }
        _ => anyhow!("the broker refused {subject}, with Kafka's error code {code}"),
    })
}
