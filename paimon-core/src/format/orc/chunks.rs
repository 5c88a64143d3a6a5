//! The compressed chunks that each part of a file consists of.

use std::cell::RefCell;
use std::io::{Cursor, Read};

use bytes::Bytes;
use orc_rust::compression::CompressionType;

use super::damage;
use crate::error::{Error, Result, guarded};

/// A chunk's length has 23 bits.
pub(super) const LARGEST_CHUNK: usize = (1 << 23) - 1;
/// Writers make chunks of at most this size, unless they are told otherwise.
const USUAL_CHUNK: usize = 256 << 10;
/// LZO's decoder takes no limit, but makes at most 255 bytes of each.
const LARGEST_LZO_CHUNK: usize = 1 << 20;
const HEADER: usize = 3;

thread_local! {
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// Moves past the first chunk of `packed`, and appends its bytes to `plain`.
pub(super) fn unpack(
    packed: &mut Bytes,
    codec: Option<CompressionType>,
    plain: &mut Vec<u8>,
) -> Result<()> {
    plain.try_reserve(USUAL_CHUNK).map_err(damage)?;
    let Some(codec) = codec else {
        plain.extend_from_slice(&packed.split_to(USUAL_CHUNK.min(packed.len())));
        return Ok(());
    };
    let header = packed.first_chunk().map(|[a, b, c]| u32::from_le_bytes([*a, *b, *c, 0]) as usize);
    let header = header.filter(|header| HEADER + header / 2 <= packed.len());
    let header = header.ok_or_else(|| damage("a chunk is longer than its stream"))?;
    let (chunk, start) = (packed.split_to(HEADER + header / 2), plain.len());
    let body = &chunk[HEADER..];
    let make_room = |plain: &mut Vec<u8>, bytes: usize| {
        plain.try_reserve(bytes.min(LARGEST_CHUNK)).map_err(damage)
    };
    match codec {
        _ if header % 2 == 1 => {
            make_room(plain, body.len())?;
            plain.extend_from_slice(body);
        }
        CompressionType::Zstd => {
            let size = zstd::zstd_safe::get_frame_content_size(body).ok().flatten();
            if size.is_some_and(|size| size > LARGEST_CHUNK as u64) {
                return Err(too_large());
            }
            make_room(plain, size.map_or(LARGEST_CHUNK, |size| size as usize))?;
            let mut out = Cursor::new(&mut *plain);
            out.set_position(start as u64);
            ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(body, &mut out))
                .map_err(damage)?;
        }
        CompressionType::Zlib => {
            let decoder = flate2::bufread::DeflateDecoder::new(body);
            decoder.take(LARGEST_CHUNK as u64 + 1).read_to_end(plain).map_err(damage)?;
        }
        CompressionType::Snappy => {
            let size = snap::raw::decompress_len(body).map_err(damage)?;
            if size > LARGEST_CHUNK {
                return Err(too_large());
            }
            make_room(plain, size)?;
            plain.resize(start + size, 0);
            snap::raw::Decoder::new().decompress(body, &mut plain[start..]).map_err(damage)?;
        }
        CompressionType::Lz4 => {
            let attempt = |most| lz4_flex::block::decompress(body, most);
            let bytes = attempt(USUAL_CHUNK).or_else(|_| attempt(LARGEST_CHUNK)).map_err(damage)?;
            make_room(plain, bytes.len())?;
            plain.extend(bytes);
        }
        CompressionType::Lzo if body.len() > LARGEST_LZO_CHUNK => {
            return Err(Error::unsupported("LZO chunks of more than 1 MiB are not supported"));
        }
        CompressionType::Lzo => {
            plain.extend(guarded(|| lzokay_native::decompress_all(body, None).map_err(damage))?);
        }
    }
    if plain.len() - start > LARGEST_CHUNK { Err(too_large()) } else { Ok(()) }
}

/// Appends a chunk that is not compressed.
pub(super) fn store(plain: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(plain.len() as u32 * 2 + 1).to_le_bytes()[..HEADER]);
    out.extend_from_slice(plain);
}

fn too_large() -> Error {
    damage("a chunk is larger than the format allows")
}
