//! Record batches, and which of them belong to aborted transactions.

use std::collections::HashSet;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;

use super::wire::Answer;
use crate::events::varint;

const DAMAGED: &str = "its records are damaged";
const LARGEST_BATCH: usize = 256 << 20;
/// The first offset and the length of the rest.
const PREFIX: usize = 12;
/// Bits of a batch's attributes.
const COMPRESSION: i16 = 0x07;
const HAS_APPEND_TIME: i16 = 0x08;
const IS_TRANSACTIONAL: i16 = 0x10;
const IS_CONTROL: i16 = 0x20;
/// Java's Snappy library puts this, and two version numbers, before blocks with their lengths.
const SNAPPY_STREAM: &[u8] = b"\x82SNAPPY\0";

/// Still compressed.
pub(crate) struct Batch {
    pub first_offset: i64,
    /// Compaction may have removed the record that had it.
    pub last_offset: i64,
    first_time: i64,
    pub last_time: i64,
    attributes: i16,
    count: i32,
    records: Bytes,
    /// It is aborted, or it only ends a transaction.
    pub is_void: bool,
}

pub(crate) struct Record {
    pub offset: i64,
    /// In milliseconds; -1 if it has none.
    pub time: i64,
    pub has_append_time: bool,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
}

/// `aborted` has the producer and the first offset of each such transaction. Also gives the size of
/// a last batch that is not whole.
pub(super) fn split(mut rest: Bytes, mut aborted: Vec<(i64, i64)>) -> Result<(Vec<Batch>, usize)> {
    aborted.sort_unstable_by_key(|(_, first_offset)| std::cmp::Reverse(*first_offset));
    let (mut batches, mut aborting) = (Vec::new(), HashSet::new());
    while let Some(&[.., a, b, c, d]) = rest.first_chunk::<PREFIX>() {
        let length = PREFIX + u32::from_be_bytes([a, b, c, d]) as usize;
        if length > rest.len() {
            return Ok((batches, length));
        }
        let (mut batch, producer) = Batch::parse(rest.split_to(length))?;
        while let Some((producer, _)) = aborted.pop_if(|(_, first)| *first <= batch.last_offset) {
            aborting.insert(producer);
        }
        if batch.attributes & IS_CONTROL != 0 {
            aborting.remove(&producer);
            batch.is_void = true;
        } else if batch.attributes & IS_TRANSACTIONAL != 0 {
            batch.is_void = aborting.contains(&producer);
        }
        batches.push(batch);
    }
    Ok((batches, 0))
}

impl Batch {
    /// With its producer.
    fn parse(bytes: Bytes) -> Result<(Self, i64)> {
        let mut head = Answer { rest: bytes, is_flexible: false };
        let (first_offset, _length, _epoch) = (head.i64()?, head.i32()?, head.i32()?);
        let [version] = head.fixed()?;
        ensure!(version == 2, "offset {first_offset} is in a format from before Kafka 0.11");
        let checksum = u32::from_be_bytes(head.fixed()?);
        ensure!(checksum == crc32c::crc32c(&head.rest), "offset {first_offset}: {DAMAGED}");
        let (attributes, last) = (head.i16()?, head.i32()?);
        let (first_time, last_time, producer) = (head.i64()?, head.i64()?, head.i64()?);
        let (_epoch, _sequence, count) = (head.i16()?, head.i32()?, head.i32()?);
        let last_offset = first_offset.checked_add(last.into()).filter(|last| *last < i64::MAX);
        let batch = Self {
            first_offset,
            last_offset: last_offset.context(DAMAGED)?,
            first_time,
            last_time,
            attributes,
            count,
            records: head.rest,
            is_void: false,
        };
        Ok((batch, producer))
    }

    pub(crate) fn size(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn records(&self) -> Result<Vec<Record>> {
        let blame = || format!("offset {}", self.first_offset);
        let plain = self.decompressed().with_context(blame)?;
        let mut rest = &plain[..];
        let has_append_time = self.attributes & HAS_APPEND_TIME != 0;
        let mut next = || {
            let mut record = varint::sized(&mut rest)??;
            let _attributes = record.split_off_first()?;
            let time = self.first_time.checked_add(varint::signed(&mut record)?)?;
            let offset = self.first_offset.checked_add(varint::signed(&mut record)?)?;
            let mut part = || Some(varint::sized(&mut record)?.map(|part| plain.slice_ref(part)));
            let time = if has_append_time { self.last_time } else { time };
            let record = Record { offset, time, has_append_time, key: part()?, value: part()? };
            (offset <= self.last_offset).then_some(record)
        };
        (0..self.count).map(|_| next()).collect::<Option<_>>().context(DAMAGED).with_context(blame)
    }

    fn decompressed(&self) -> Result<Bytes> {
        let (packed, mut plain) = (&self.records[..], Vec::new());
        let mut read = |decoder: &mut dyn Read| {
            decoder
                .take(LARGEST_BATCH as u64 + 1)
                .read_to_end(&mut plain)
                .context(DAMAGED)
                .map(drop)
        };
        match self.attributes & COMPRESSION {
            _ if self.count == 0 => {}
            0 => return Ok(self.records.clone()),
            1 => read(&mut flate2::bufread::MultiGzDecoder::new(packed))?,
            2 => plain = unsnapped(packed).context(DAMAGED)?,
            3 => read(&mut lz4_flex::frame::FrameDecoder::new(packed))?,
            4 => read(&mut zstd::Decoder::with_buffer(packed)?)?,
            other => bail!("its compression, number {other}, is unknown"),
        }
        ensure!(plain.len() <= LARGEST_BATCH, "its batch of records is over 256 MB");
        Ok(plain.into())
    }
}

fn unsnapped(packed: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let mut add = |block: &[u8]| {
        let start = plain.len();
        let end = start + snap::raw::decompress_len(block).ok()?;
        (end <= LARGEST_BATCH).then(|| plain.resize(end, 0))?;
        snap::raw::Decoder::new().decompress(block, &mut plain[start..]).ok()
    };
    let Some(stream) = packed.strip_prefix(SNAPPY_STREAM) else {
        return add(packed).map(|_| plain);
    };
    let mut blocks = stream.get(8..)?;
    while let Some((length, rest)) = blocks.split_first_chunk() {
        let (block, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        add(block)?;
        blocks = rest;
    }
    blocks.is_empty().then_some(plain)
}
