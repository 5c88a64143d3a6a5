//! Reads Avro's binary encoding under the schema that the file declares.

use bytes::Bytes;

use super::Shape;
use crate::error::{Error, Result};
use crate::limits::COLUMNS;

pub(crate) struct Decoder {
    input: Bytes,
    position: usize,
}

impl Decoder {
    pub(crate) fn new(input: Bytes) -> Self {
        Self { input, position: 0 }
    }

    pub(crate) fn remaining(&self) -> usize {
        self.input.len() - self.position
    }

    /// A length or count from the file, which cannot exceed the bytes left.
    #[inline]
    pub(crate) fn bounded(&self, count: i64) -> Result<usize> {
        usize::try_from(count).ok().filter(|count| *count <= self.remaining()).ok_or_else(cut_short)
    }

    #[inline]
    fn advance(&mut self, length: i64) -> Result<std::ops::Range<usize>> {
        let start = self.position;
        self.position += self.bounded(length)?;
        Ok(start..self.position)
    }

    /// As [`Self::take`], for bytes that are copied at once.
    #[inline]
    pub(crate) fn borrow(&mut self, length: i64) -> Result<&[u8]> {
        let span = self.advance(length)?;
        Ok(&self.input[span])
    }

    pub(super) fn take(&mut self, length: usize) -> Result<Bytes> {
        let span = self.advance(length as i64)?;
        Ok(self.input.slice(span))
    }

    #[inline(always)]
    pub(crate) fn raw_long(&mut self) -> Result<i64> {
        let (zigzag, length) = match &self.input[self.position..] {
            [byte @ ..0x80, ..] => (u64::from(*byte), 1),
            rest => varint(rest).ok_or_else(cut_short)?,
        };
        self.position += length;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub(super) fn raw_bytes(&mut self) -> Result<Bytes> {
        let length = self.raw_long()?;
        let span = self.advance(length)?;
        Ok(self.input.slice(span))
    }

    /// Calls `item` for each element of an array or map.
    pub(crate) fn blocks(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let count = self.raw_long()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                self.raw_long()?;
            }
            for _ in 0..self.bounded(count.saturating_abs())? {
                item(self)?;
            }
        }
    }

    /// Steps into a union's branch.
    #[inline(always)]
    pub(crate) fn resolve<'s>(&mut self, shape: &'s Shape) -> Result<&'s Shape> {
        let Shape::Union(branches) = shape else { return Ok(shape) };
        let branch = branches.get(self.raw_long()? as usize);
        branch.ok_or_else(|| Error::corrupt("a value picks a branch that its union lacks"))
    }

    pub(crate) fn optional<T>(
        &mut self,
        shape: &Shape,
        read: impl FnOnce(&mut Self, &Shape) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.resolve(shape)? {
            Shape::Null => Ok(None),
            shape => read(self, shape).map(Some),
        }
    }

    pub(crate) fn integer<T: TryFrom<i64>>(&mut self, shape: &Shape) -> Result<T> {
        let Shape::Integer = self.resolve(shape)? else { return Err(expected("an integer")) };
        let value = self.raw_long()?;
        value.try_into().map_err(|_| Error::corrupt(format!("{value} is out of range")))
    }

    pub(crate) fn bytes(&mut self, shape: &Shape) -> Result<Bytes> {
        let Shape::Bytes = self.resolve(shape)? else { return Err(expected("bytes")) };
        self.raw_bytes()
    }

    pub(crate) fn string(&mut self, shape: &Shape) -> Result<String> {
        let Shape::Bytes = self.resolve(shape)? else { return Err(expected("text")) };
        let length = self.raw_long()?;
        let span = self.advance(length)?;
        str::from_utf8(&self.input[span]).map(str::to_owned).map_err(|_| expected("UTF-8"))
    }

    pub(crate) fn strings(&mut self, shape: &Shape) -> Result<Vec<String>> {
        self.array(shape, Self::string)
    }

    pub(crate) fn array<T>(
        &mut self,
        shape: &Shape,
        mut read: impl FnMut(&mut Self, &Shape) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Shape::Array(item) = self.resolve(shape)? else { return Err(expected("an array")) };
        let mut items = Vec::new();
        // The lists in manifests go by column or by data file.
        self.blocks(|input| match items.len() < COLUMNS * 100 {
            true => read(input, item).map(|item| items.push(item)),
            false => Err(Error::corrupt("a list is longer than any table needs")),
        })?;
        Ok(items)
    }

    /// Calls `field` with each field's name and shape; it must read or skip the value.
    pub(crate) fn record(
        &mut self,
        shape: &Shape,
        mut field: impl FnMut(&mut Self, &str, &Shape) -> Result<()>,
    ) -> Result<()> {
        let Shape::Record(fields) = self.resolve(shape)? else { return Err(expected("a record")) };
        fields.iter().try_for_each(|(name, shape)| {
            field(self, name, shape).map_err(|error| error.within(name))
        })
    }

    /// Passes over a value, and says whether it was anything but null.
    #[inline]
    pub(crate) fn skip(&mut self, shape: &Shape) -> Result<bool> {
        match self.resolve(shape)? {
            Shape::Null => return Ok(false),
            Shape::Integer => drop(self.raw_long()?),
            Shape::Bytes => _ = self.raw_long().and_then(|length| self.advance(length))?,
            Shape::Fixed(length) => _ = self.advance(*length as i64)?,
            nested => self.skip_nested(nested)?,
        }
        Ok(true)
    }

    /// Apart from [`Self::skip`], so that the recursion does not keep that from being inlined.
    #[inline(never)]
    fn skip_nested(&mut self, shape: &Shape) -> Result<()> {
        match shape {
            Shape::Array(item) => self.blocks(|input| input.skip(item).map(drop)),
            Shape::Record(fields) => {
                fields.iter().try_for_each(|(_, field)| self.skip(field).map(drop))
            }
            _ => Err(expected("no union inside a union")),
        }
    }

    /// Reads a record's `_VERSION`.
    pub(crate) fn version(&mut self, shape: &Shape, known: i32) -> Result<()> {
        match self.integer::<i32>(shape)? {
            version if version == known => Ok(()),
            other => Err(Error::unsupported(format!("version {other} is not supported"))),
        }
    }
}

/// A number in groups of seven bits, and how many bytes it takes.
#[inline]
fn varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            return Some((value, index + 1));
        }
    }
    None
}

#[cold]
fn cut_short() -> Error {
    Error::corrupt("it ends in the middle of a value")
}

#[cold]
fn expected(what: &str) -> Error {
    Error::corrupt(format!("expected {what}"))
}
