//! Avro container files, as far as manifests need them.
//!
//! Planning decodes every manifest entry of a table, so records go straight into their structs,
//! with byte fields sharing the block's memory. Fields match by name, as in Java, and every
//! length is checked against the bytes that remain.

mod decode;
mod encode;

use std::io::{Read, Write};

use bytes::Bytes;
pub(super) use decode::{Decoder, Shape};
pub(super) use encode::{Encoder, nullable, record};

use crate::error::{Error, Result};

const MAGIC: &[u8] = b"Obj\x01";
const SYNC_LENGTH: usize = 16;
/// Any marker will do, because blocks are found by their lengths.
const SYNC: &[u8; SYNC_LENGTH] = b"\x9d\x1cpaimon\x07\xe3block\xb8";
const BLOCK_SIZE: usize = 256 << 10;
const LARGEST_BLOCK: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard,
}

impl Codec {
    pub(crate) fn from_name(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "null" | "none" => Ok(Self::Null),
            "deflate" => Ok(Self::Deflate),
            "snappy" => Ok(Self::Snappy),
            "zstd" | "zstandard" => Ok(Self::Zstandard),
            _ => Err(Error::unsupported(format!(
                "'manifest.compression' = '{name}' is not supported"
            ))),
        }
    }

    fn name(self) -> &'static str {
        ["null", "deflate", "snappy", "zstandard"][self as usize]
    }

    fn compress(self, block: &[u8]) -> std::io::Result<Vec<u8>> {
        match self {
            Self::Null => Ok(block.to_vec()),
            Self::Deflate => {
                let mut encoder =
                    flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
                encoder.write_all(block)?;
                encoder.finish()
            }
            Self::Snappy => {
                let mut packed = snap::raw::Encoder::new().compress_vec(block)?;
                packed.extend(crc32fast::hash(block).to_be_bytes());
                Ok(packed)
            }
            Self::Zstandard => {
                let mut compressor = zstd::bulk::Compressor::new(1)?;
                compressor.include_checksum(true)?;
                compressor.compress(block)
            }
        }
    }

    fn decompress(self, block: Bytes) -> std::io::Result<Bytes> {
        let too_large = || std::io::Error::other(format!("a block exceeds {LARGEST_BLOCK} bytes"));
        let drain = |reader: &mut dyn Read| {
            let mut plain = Vec::with_capacity(block.len() * 4);
            let length = reader.take(LARGEST_BLOCK).read_to_end(&mut plain)?;
            if length as u64 == LARGEST_BLOCK { Err(too_large()) } else { Ok(plain.into()) }
        };
        match self {
            Self::Null => Ok(block),
            Self::Deflate => drain(&mut flate2::read::DeflateDecoder::new(&block[..])),
            Self::Zstandard => drain(&mut zstd::Decoder::with_buffer(&block[..])?),
            Self::Snappy => {
                let (packed, checksum) = block.split_at(block.len().saturating_sub(4));
                if snap::raw::decompress_len(packed)? as u64 > LARGEST_BLOCK {
                    return Err(too_large());
                }
                let plain = snap::raw::Decoder::new().decompress_vec(packed)?;
                if crc32fast::hash(&plain).to_be_bytes() != checksum {
                    return Err(std::io::Error::other("a block fails its checksum"));
                }
                Ok(plain.into())
            }
        }
    }
}

/// Decodes every record of a file.
pub(super) fn read<T>(
    file: Bytes,
    mut decode: impl FnMut(&mut Decoder, &Shape) -> Result<T>,
) -> Result<Vec<T>> {
    if file.starts_with(b"ORC") {
        return Err(Error::unsupported(
            "ORC manifests ('manifest.format' = 'orc') are not supported",
        ));
    }
    if !file.starts_with(MAGIC) {
        return Err(Error::corrupt("it is not an Avro file"));
    }
    let mut input = Decoder::new(file.slice(MAGIC.len()..));
    let (mut shape, mut codec) = (None, Codec::Null);
    input.blocks(|input| {
        let (key, value) = (input.raw_bytes()?, input.raw_bytes()?);
        match &key[..] {
            b"avro.schema" => shape = Some(Shape::parse(&value)?),
            b"avro.codec" => codec = Codec::from_name(&String::from_utf8_lossy(&value))?,
            _ => {}
        }
        Ok(())
    })?;
    let shape = shape.ok_or_else(|| Error::corrupt("it has no Avro schema"))?;
    let sync = input.take(SYNC_LENGTH)?;
    let mut records = Vec::new();
    while input.remaining() > 0 {
        let (count, block) = (input.raw_long()?, input.raw_bytes()?);
        if input.take(SYNC_LENGTH)? != sync {
            return Err(Error::corrupt("a block does not end in the file's marker"));
        }
        let block = codec.decompress(block).map_err(|error| Error::corrupt(error.to_string()))?;
        let mut block = Decoder::new(block);
        for _ in 0..block.bounded(count)? {
            records.push(decode(&mut block, &shape)?);
        }
        if block.remaining() > 0 {
            return Err(Error::corrupt("a block is longer than its records"));
        }
    }
    Ok(records)
}

/// Encodes records until the file reaches `target_size`. Gives the file and how many it holds.
pub(super) fn write<T>(
    schema: &str,
    codec: Codec,
    records: &[T],
    target_size: u64,
    encode: impl Fn(&T, &mut Encoder),
) -> Result<(Bytes, usize)> {
    let mut file = Encoder(MAGIC.to_vec());
    file.array([("avro.schema", schema), ("avro.codec", codec.name())], |out, (key, value)| {
        out.bytes(key.as_bytes());
        out.bytes(value.as_bytes());
    });
    file.0.extend_from_slice(SYNC);
    let mut written = 0;
    while written < records.len() && (written == 0 || (file.0.len() as u64) < target_size) {
        let (mut block, first) = (Encoder(Vec::new()), written);
        while written < records.len() && block.0.len() < BLOCK_SIZE {
            encode(&records[written], &mut block);
            written += 1;
        }
        file.long((written - first) as i64);
        file.bytes(&codec.compress(&block.0).map_err(|error| Error::internal(error.to_string()))?);
        file.0.extend_from_slice(SYNC);
    }
    Ok((file.0.into(), written))
}
