//! Checks what the library is about to read. It decompresses, reserves memory and recurses as far
//! as a file tells it to.

use std::collections::HashMap;
use std::ops::Range;

use bytes::{Buf, Bytes};
use orc_rust::compression::CompressionType;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{CompressionKind, Footer, PostScript, StripeFooter, Type};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::stripe::StripeMetadata;
use prost::Message;

use super::chunks::{self, LARGEST_CHUNK};
use super::damage;
use super::flat::{Stream, total_length};
use crate::error::Result;
use crate::limits::{self, NESTING};

/// As much as the library reads first, so that one request serves both.
const TAIL: u64 = 16 << 10;
/// Up to this much of a stripe is handed on as it was unpacked. The library unpacks the rest again.
const UNPACKED_BYTES: usize = 64 << 20;
/// No run-length encoding gets more values out of a byte.
const VALUES_PER_BYTE: u64 = 1024;
const VALUE_STREAMS: [Kind; 5] =
    [Kind::Present, Kind::Data, Kind::Length, Kind::DictionaryData, Kind::Secondary];

pub(super) fn metadata(file: &mut impl ChunkReader) -> Result<FileMetadata> {
    let malformed = || damage("it has no ORC footer");
    let size = file.len();
    let tail = file.get_bytes(size.saturating_sub(TAIL), size.min(TAIL)).map_err(damage)?;
    let (length, tail) = tail.split_last().ok_or_else(malformed)?;
    let start = tail.len().checked_sub((*length).into()).ok_or_else(malformed)?;
    let script = PostScript::decode(&tail[start..]).map_err(|_| malformed())?;
    if script.compression_block_size() > LARGEST_CHUNK as u64 + 1 {
        return Err(damage("its chunks are larger than the format allows"));
    }
    let codec = match script.compression() {
        CompressionKind::None => None,
        CompressionKind::Zlib => Some(CompressionType::Zlib),
        CompressionKind::Snappy => Some(CompressionType::Snappy),
        CompressionKind::Lzo => Some(CompressionType::Lzo),
        CompressionKind::Lz4 => Some(CompressionType::Lz4),
        CompressionKind::Zstd => Some(CompressionType::Zstd),
    };
    let both = script.metadata_length().saturating_add(script.footer_length());
    limits::check_size(both, limits::METADATA_BYTES)?;
    let start = (size - 1 - u64::from(*length)).checked_sub(both).ok_or_else(malformed)?;
    let mut statistics = file.get_bytes(start, both).map_err(damage)?;
    let footer = statistics.split_off(script.metadata_length() as usize);
    Stream::new(statistics, codec).whole()?;
    check_types(&Stream::new(footer, codec).message::<Footer>()?.types)?;
    read_metadata(file).map_err(damage)
}

/// They must form a tree, in which each comes before those inside it.
fn check_types(types: &[Type]) -> Result<()> {
    let mut depths = vec![0; types.len()];
    for (number, own) in types.iter().enumerate() {
        for inner in own.subtypes.iter().map(|inner| *inner as usize) {
            if inner <= number || depths.get(inner) != Some(&0) || depths[number] > NESTING + 1 {
                return Err(damage("its types are malformed, or nested too deeply"));
            }
            depths[inner] = depths[number] + 1;
        }
    }
    Ok(())
}

/// Where a stream with values is.
pub(super) struct Located {
    pub column: usize,
    pub kind: Kind,
    pub span: Range<u64>,
}

pub(super) fn value_streams(
    stripe: &StripeMetadata,
    footer: &StripeFooter,
) -> impl Iterator<Item = Located> {
    let located = footer.streams.iter().scan(stripe.offset(), |next, stream| {
        let start = std::mem::replace(next, next.saturating_add(stream.length()));
        Some(Located { column: stream.column() as usize, kind: stream.kind(), span: start..*next })
    });
    located.filter(|stream| !stream.span.is_empty() && VALUE_STREAMS.contains(&stream.kind))
}

/// Parts of a stripe that are safe for the library, by the spans that it asks for.
pub(super) struct Vetted(pub HashMap<Range<u64>, Bytes>);

impl Vetted {
    pub(super) fn new(
        streams: Vec<(Located, Bytes)>,
        footer: &StripeFooter,
        codec: Option<CompressionType>,
    ) -> Result<Self> {
        let (mut parts, mut plain_bytes, mut most_values) = (HashMap::new(), 0, 0);
        for (Located { column, kind, span }, packed) in streams {
            let bytes = unpacked(packed, codec, &mut plain_bytes)?;
            if let Some(encoding) = footer.columns.get(column) {
                most_values = most_values.max(encoding.dictionary_size().into());
                if kind == Kind::Length {
                    let is_first =
                        matches!(encoding.kind(), Encoding::Direct | Encoding::Dictionary);
                    let total = total_length(Stream::new(bytes.clone(), codec), is_first)?;
                    most_values = most_values.max(total);
                }
            }
            parts.insert(span, bytes);
        }
        match most_values / VALUES_PER_BYTE <= plain_bytes as u64 {
            true => Ok(Self(parts)),
            false => Err(damage("its lengths exceed the values that it has")),
        }
    }
}

/// The stream, each of whose chunks has been unpacked. `plain_bytes` counts their bytes.
fn unpacked(
    mut packed: Bytes,
    codec: Option<CompressionType>,
    plain_bytes: &mut usize,
) -> Result<Bytes> {
    if codec.is_none() {
        *plain_bytes += packed.len();
        return Ok(packed);
    }
    let (mut out, mut plain) = (Vec::new(), Vec::new());
    while !packed.is_empty() {
        let before = packed.clone();
        plain.clear();
        chunks::unpack(&mut packed, codec, &mut plain)?;
        *plain_bytes += plain.len();
        match *plain_bytes <= UNPACKED_BYTES {
            true => chunks::store(&plain, &mut out),
            false => out.extend_from_slice(&before[..before.len() - packed.len()]),
        }
    }
    Ok(out.into())
}

impl ChunkReader for Vetted {
    type T = bytes::buf::Reader<Bytes>;

    fn len(&self) -> u64 {
        self.0.keys().map(|span| span.end).max().unwrap_or(0)
    }

    fn get_read(&self, start: u64) -> std::io::Result<Self::T> {
        self.get_bytes(start, self.len().saturating_sub(start)).map(Buf::reader)
    }

    /// The library also asks for the streams of indexes, which it does not decode.
    fn get_bytes(&self, start: u64, length: u64) -> std::io::Result<Bytes> {
        Ok(self.0.get(&(start..start.saturating_add(length))).cloned().unwrap_or_default())
    }
}

/// Checks all of a file.
pub(super) fn whole_file(file: &Bytes) -> Result<()> {
    let part = |span: &Range<u64>| {
        let part = file.get(span.start as usize..span.end as usize);
        part.map(|part| file.slice_ref(part)).ok_or_else(|| damage("its footer points outside it"))
    };
    let metadata = metadata(&mut file.clone())?;
    let codec = super::codec_of(&metadata);
    for stripe in metadata.stripe_metadatas() {
        let footer = Stream::new(part(&super::footer_span(stripe)?)?, codec).message()?;
        let streams =
            value_streams(stripe, &footer).map(|at| part(&at.span).map(|bytes| (at, bytes)));
        Vetted::new(streams.collect::<Result<_>>()?, &footer, codec)?;
    }
    Ok(())
}
