//! Encodes one column of one row group.
//!
//! Only v1 pages with PLAIN and dictionary encoding are written, and delta-packed integers on
//! request: Java up to 2.0 fails on, or misreads, the others. Numbers and strings go through the
//! page encoder here, which takes a third less time than the library's; all else is the library's.

mod bits;
mod dictionary;
mod flat;
mod library;
#[allow(unsafe_code)]
mod literals;
mod pages;
mod values;

use arrow::array::ArrayRef;
use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescPtr, TypePtr};

use crate::error::{Error, Result};
use crate::predicate::ColumnStats;
use crate::types::TypeKind;

/// Smaller pages make point reads faster, and below this size they make scans slower.
const PAGE_ROWS: usize = 8192;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Snappy,
    Gzip,
    Lz4,
    Zstd(i32),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Encoding {
    pub compression: Compression,
    pub delta_integers: bool,
}

/// The bytes of one leaf column, with offsets counted from their start.
#[derive(Clone)]
pub(super) struct Chunk {
    pub bytes: Bytes,
    pub close: ColumnCloseResult,
}

impl Compression {
    pub(crate) fn from_name(name: &str, zstd_level: i32) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "none" | "uncompressed" => Self::None,
            "snappy" => Self::Snappy,
            "gzip" => Self::Gzip,
            "lz4" | "lz4_raw" => Self::Lz4,
            "zstd" => Self::Zstd(zstd_level),
            _ => {
                return Err(Error::unsupported(format!(
                    "'file.compression' = '{name}' is not supported"
                )));
            }
        })
    }

    fn codec(self) -> parquet::basic::Compression {
        use parquet::basic::Compression as Codec;
        match self {
            Self::None => Codec::UNCOMPRESSED,
            Self::Snappy => Codec::SNAPPY,
            Self::Gzip => Codec::GZIP(Default::default()),
            Self::Lz4 => Codec::LZ4_RAW,
            Self::Zstd(level) => {
                Codec::ZSTD(parquet::basic::ZstdLevel::try_new(level).unwrap_or_default())
            }
        }
    }
}

/// Gives a chunk for each of `leaves`, and bounds that are not truncated.
pub(super) fn encode(
    array: &ArrayRef,
    kind: &TypeKind,
    node: &TypePtr,
    leaves: &[ColumnDescPtr],
    encoding: Encoding,
) -> Result<(Vec<Chunk>, ColumnStats)> {
    let is_flat = node.is_primitive()
        && !matches!(
            node.get_physical_type(),
            Physical::BOOLEAN | Physical::INT96 | Physical::FIXED_LEN_BYTE_ARRAY
        );
    let (chunks, mut stats) = match leaves {
        [leaf] if is_flat => {
            let (chunk, stats) = flat::encode(array, kind, leaf, encoding)?;
            (vec![chunk], stats)
        }
        _ => library::encode(array, kind, node, encoding)?,
    };
    (stats.nulls, stats.rows) = (Some(array.null_count() as u64), array.len() as u64);
    Ok((chunks, stats))
}

impl Chunk {
    /// The same bytes as another column whose levels and values are encoded alike.
    pub(super) fn relabelled(mut self, leaf: ColumnDescPtr) -> Result<Self> {
        let old = &self.close.metadata;
        let mut new = ColumnChunkMetaData::builder(leaf.clone())
            .set_compression_codec(old.compression_codec())
            .set_encodings_mask(*old.encodings_mask())
            .set_total_compressed_size(old.compressed_size())
            .set_total_uncompressed_size(old.uncompressed_size())
            .set_num_values(old.num_values())
            .set_data_page_offset(old.data_page_offset())
            .set_dictionary_page_offset(old.dictionary_page_offset());
        if let Some(pages) = old.page_encoding_stats() {
            new = new.set_page_encoding_stats(pages.clone());
        }
        match old.statistics() {
            // INT96 has no defined order.
            _ if leaf.physical_type() == Physical::INT96 => self.close.column_index = None,
            Some(statistics) => new = new.set_statistics(statistics.clone()),
            None => {}
        }
        self.close.metadata = new.build()?;
        Ok(self)
    }
}
