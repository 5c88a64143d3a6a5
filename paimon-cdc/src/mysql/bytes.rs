//! Reads the numbers of the binary log, and never past the end.

use anyhow::{Context, Result};

#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    #[inline]
    pub(super) fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).context("the binary log has an event that is cut short")
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8> {
        Ok(self.number(1)? as u8)
    }

    /// Little-endian.
    #[inline]
    pub(super) fn number(&mut self, width: usize) -> Result<u64> {
        Ok(little_endian(self.take(width)?))
    }

    /// As many bytes as a number of this width says.
    #[inline]
    pub(super) fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count as usize)
    }

    /// A number whose first byte may give its width.
    pub(super) fn packed(&mut self) -> Result<usize> {
        Ok(match self.byte()? {
            252 => self.number(2)?,
            253 => self.number(3)?,
            254 => self.number(8)?,
            small => small.into(),
        } as usize)
    }
}

#[inline]
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

#[inline]
pub(super) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
