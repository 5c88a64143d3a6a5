//! The compression of a container's blocks.

use std::io::{Read, Write};

use bytes::Bytes;

use crate::error::{Error, Result};

const LARGEST_BLOCK: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard,
    Bzip2,
    Xz,
}

impl Codec {
    pub(crate) fn from_name(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "null" | "none" | "uncompressed" => Ok(Self::Null),
            "deflate" => Ok(Self::Deflate),
            "snappy" => Ok(Self::Snappy),
            "zstd" | "zstandard" => Ok(Self::Zstandard),
            "bzip2" => Ok(Self::Bzip2),
            "xz" => Ok(Self::Xz),
            _ => Err(Error::unsupported(format!("the Avro codec '{name}' is not supported"))),
        }
    }

    pub(super) fn name(self) -> &'static str {
        ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"][self as usize]
    }

    pub(super) fn compress(self, block: &[u8]) -> std::io::Result<Vec<u8>> {
        match self {
            Self::Null => Ok(block.to_vec()),
            Self::Deflate => {
                let mut encoder =
                    flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
                encoder.write_all(block)?;
                encoder.finish()
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(block)?;
                encoder.finish()
            }
            Self::Xz => liblzma::encode_all(block, 6),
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

    pub(super) fn decompress(self, block: Bytes) -> std::io::Result<Bytes> {
        let too_large = || std::io::Error::other(format!("a block exceeds {LARGEST_BLOCK} bytes"));
        let drain = |reader: &mut dyn Read| {
            let mut plain = Vec::with_capacity(block.len() * 4);
            let length = reader.take(LARGEST_BLOCK).read_to_end(&mut plain)?;
            if length as u64 == LARGEST_BLOCK { Err(too_large()) } else { Ok(plain.into()) }
        };
        match self {
            Self::Null => Ok(block),
            Self::Deflate => drain(&mut flate2::read::DeflateDecoder::new(&block[..])),
            Self::Bzip2 => drain(&mut bzip2::read::BzDecoder::new(&block[..])),
            Self::Xz => drain(&mut liblzma::read::XzDecoder::new(&block[..])),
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
