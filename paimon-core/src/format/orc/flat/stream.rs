//! One of a stripe's streams, decompressed a chunk at a time.

use bytes::Bytes;
use orc_rust::compression::CompressionType;

use crate::error::Result;
use crate::format::orc::{chunks, damage};
use crate::limits::{METADATA_BYTES, check_size};

pub(in crate::format::orc) struct Stream {
    packed: Bytes,
    codec: Option<CompressionType>,
    plain: Vec<u8>,
    consumed: usize,
}

impl Stream {
    pub(in crate::format::orc) fn new(packed: Bytes, codec: Option<CompressionType>) -> Self {
        Self { packed, codec, plain: Vec::new(), consumed: 0 }
    }

    /// All of a footer.
    pub(in crate::format::orc) fn whole(&mut self) -> Result<&[u8]> {
        let bytes = self.peek(METADATA_BYTES as usize + 1)?;
        check_size(bytes.len() as u64, METADATA_BYTES).map(|()| bytes)
    }

    pub(in crate::format::orc) fn message<T: prost::Message + Default>(mut self) -> Result<T> {
        T::decode(self.whole()?).map_err(damage)
    }

    pub(super) fn has_ended(&mut self) -> Result<bool> {
        Ok(self.peek(1)?.is_empty())
    }

    /// Gives `parse` at least `wanted` bytes, or all that are left, and consumes what it takes.
    pub(super) fn parse<T>(
        &mut self,
        wanted: usize,
        parse: impl FnOnce(&mut &[u8]) -> Option<T>,
    ) -> Result<T> {
        let mut bytes = self.peek(wanted)?;
        let before = bytes.len();
        let parsed =
            parse(&mut bytes).ok_or_else(|| damage("a stream is malformed or cut short"))?;
        self.consumed += before - bytes.len();
        Ok(parsed)
    }

    pub(super) fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        self.parse(length, |bytes| bytes.split_off(..length).map(<[u8]>::to_vec))
    }

    fn peek(&mut self, wanted: usize) -> Result<&[u8]> {
        while self.plain.len() - self.consumed < wanted && !self.packed.is_empty() {
            self.plain.drain(..std::mem::take(&mut self.consumed));
            chunks::unpack(&mut self.packed, self.codec, &mut self.plain)?;
        }
        Ok(&self.plain[self.consumed..])
    }
}
