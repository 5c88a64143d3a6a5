//! Checks the lengths and counts in a file's Thrift structures, by which the library would reserve
//! memory or recurse without asking whether the file could hold that much.

use std::io::{self, Read};

use parquet::basic::Compression;

use crate::error::{Error, Result};
use crate::limits::{NESTING, check_available};

/// A list or a map takes two levels of Parquet's schema.
const DEEPEST_SCHEMA: usize = 2 * NESTING + 4;
const DEEPEST_STRUCT: usize = 16;
/// A page that cannot decompress to more than this is not tried out first.
const HARMLESS_BYTES: usize = 512 << 20;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// `FileMetaData`, without the length and the magic number that follow it.
pub(super) fn footer(bytes: &[u8]) -> Result<()> {
    let mut is_encrypted = false;
    let checked = Compact(bytes).fields(|input, id, kind| {
        is_encrypted |= (id, kind) == (8, STRUCT);
        if (id, kind) == (2, LIST) { input.schema() } else { input.skip(kind, 0) }
    });
    checked.ok_or_else(|| Error::corrupt("its footer is malformed"))?;
    if is_encrypted { Err(encrypted()) } else { Ok(()) }
}

pub(super) fn encrypted() -> Error {
    Error::unsupported("encrypted Parquet files are not supported")
}

pub(super) fn offset_index(bytes: &[u8]) -> Result<()> {
    Compact(bytes).skip(STRUCT, 0).ok_or_else(|| Error::corrupt("its page index is malformed"))
}

/// Consecutive pages of a chunk whose footer gives it `plain_bytes` in all.
pub(super) fn pages(bytes: &[u8], plain_bytes: i64, codec: Compression) -> Result<()> {
    let mut input = Compact(bytes);
    while !input.0.is_empty() {
        let page = input.page().filter(|(plain, _)| *plain as i64 <= plain_bytes);
        let (plain, packed) = page.ok_or_else(|| Error::corrupt("a page's header is malformed"))?;
        check_available(plain)?;
        if outgrows(packed, plain as u64, codec) {
            return Err(Error::corrupt("a page is larger than its header says"));
        }
    }
    Ok(())
}

/// The library decompresses these codecs to their end, and only then compares the size.
fn outgrows(packed: &[u8], plain: u64, codec: Compression) -> bool {
    let is_large = |greatest_ratio: usize| packed.len() > HARMLESS_BYTES / greatest_ratio;
    let decoder: Box<dyn Read> = match codec {
        Compression::GZIP(_) if is_large(1032) => {
            Box::new(flate2::bufread::MultiGzDecoder::new(packed))
        }
        Compression::LZ4 if is_large(255) => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
        Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(packed, 4096)),
        _ => return false,
    };
    io::copy(&mut decoder.take(plain + 1), &mut io::sink()).is_ok_and(|bytes| bytes > plain)
}

/// The bytes that are left of a value in Thrift's compact protocol.
struct Compact<'a>(&'a [u8]);

impl<'a> Compact<'a> {
    /// Passes over a page, and gives its size once decompressed and its compressed bytes.
    fn page(&mut self) -> Option<(usize, &'a [u8])> {
        let (mut plain, mut packed, mut entries, mut levels) = (0, 0, 0, 0);
        self.fields(|input, id, kind| match (id, kind) {
            (2, _) => input.count().map(|count| plain = count),
            (3, _) => input.count().map(|count| packed = count),
            (7, STRUCT) => input.fields(|input, id, kind| match id {
                1 => input.count().map(|count| entries = count),
                _ => input.skip(kind, 0),
            }),
            // In a page of version 2 the levels come first, and are not compressed.
            (8, STRUCT) => input.fields(|input, id, kind| match id {
                5 | 6 => input.count().map(|count| levels += count),
                _ => input.skip(kind, 0),
            }),
            _ => input.skip(kind, 0),
        })?;
        let packed = self.0.split_off(..packed)?.get(levels..)?;
        (entries <= plain).then_some((plain, packed))
    }

    /// A tree in preorder, in which each node says how many children it has.
    fn schema(&mut self) -> Option<()> {
        let (nodes, _) = self.list()?;
        let mut awaited: Vec<usize> = Vec::new();
        for _ in 0..nodes {
            let mut children = 0;
            self.fields(|input, id, kind| match id {
                5 => input.count().map(|count| children = count),
                _ => input.skip(kind, 0),
            })?;
            while awaited.pop_if(|left| *left == 0).is_some() {}
            awaited.last_mut().into_iter().for_each(|left| *left -= 1);
            awaited.push(children);
            (children < nodes && awaited.len() <= DEEPEST_SCHEMA).then_some(())?;
        }
        Some(())
    }

    /// `field` gets each field's id and kind, and must read or skip its value.
    fn fields(&mut self, mut field: impl FnMut(&mut Self, i64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0_i64;
        loop {
            let header = self.byte()?;
            id = match (header >> 4, header & 15) {
                (_, 0) => return Some(()),
                (0, _) => self.integer()?,
                (step, _) => id.checked_add(step.into())?,
            };
            field(self, id, header & 15)?;
        }
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            _ if depth > DEEPEST_STRUCT => return None,
            // A boolean field has its value in its kind.
            1 | 2 => 0,
            3 => 1,
            4..=6 => return self.varint().map(drop),
            7 => 8,
            8 => self.varint()?.try_into().ok()?,
            LIST | 10 => {
                let (count, kind) = self.list()?;
                let kind = if matches!(kind, 1 | 2) { 3 } else { kind };
                return (0..count).try_for_each(|_| self.skip(kind, depth + 1));
            }
            STRUCT => return self.fields(|input, _, kind| input.skip(kind, depth + 1)),
            13 => 16,
            _ => return None,
        };
        self.0.split_off(..length).map(drop)
    }

    /// The number of elements and their kind.
    fn list(&mut self) -> Option<(usize, u8)> {
        let header = self.byte()?;
        let count = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
        (count <= self.0.len() as u64).then_some((count as usize, header & 15))
    }

    fn count(&mut self) -> Option<usize> {
        i32::try_from(self.integer()?).ok()?.try_into().ok()
    }

    fn integer(&mut self) -> Option<i64> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VAST: [u8; 5] = [0xfe, 0xff, 0xff, 0xff, 0x07];

    #[test]
    fn a_count_needs_the_bytes_to_back_it() {
        // Field 4 is the list of row groups, and field 1 that of page locations.
        assert!(footer(&[0x49, 0x1c, 0, 0]).is_ok());
        assert!(footer(&[&[0x49, 0xfc][..], &VAST, &[0, 0]].concat()).is_err());
        assert!(offset_index(&[&[0x19, 0xfc][..], &VAST, &[0, 0]].concat()).is_err());
    }

    #[test]
    fn a_page_is_no_larger_than_its_chunk() {
        let page = |plain: &[u8]| [&[0x15, 0, 0x15][..], plain, &[0x15, 2, 0, 42]].concat();
        assert!(pages(&page(&[20]).repeat(2), 100, Compression::UNCOMPRESSED).is_ok());
        assert!(pages(&page(&VAST), 100, Compression::UNCOMPRESSED).is_err());
        assert!(pages(&page(&[20])[..7], 100, Compression::UNCOMPRESSED).is_err());
    }

    #[test]
    fn a_page_decompresses_to_no_more_than_its_header_says() {
        let mut packed = Vec::new();
        brotli::BrotliCompress(&mut &[0; 40][..], &mut packed, &Default::default()).unwrap();
        let vet = |plain: u8| {
            let header = [0x15, 0, 0x15, plain * 2, 0x15, packed.len() as u8 * 2, 0];
            pages(&[&header[..], &packed].concat(), 100, Compression::BROTLI(Default::default()))
        };
        assert!(vet(40).is_ok());
        assert!(vet(39).is_err());
    }

    #[test]
    fn a_schema_is_no_deeper_than_a_type_can_be() {
        let chain = |depth: u8| {
            let parents = [0x55, 2, 0].repeat(depth.into());
            footer(&[&[0x29, 0xfc, depth + 1][..], &parents, &[0, 0]].concat())
        };
        assert!(chain(60).is_ok());
        assert!(chain(120).is_err());
    }
}
