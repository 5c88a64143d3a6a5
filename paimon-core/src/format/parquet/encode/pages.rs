//! Compresses pages and lays them out as a column chunk with its offset index.

use std::cell::RefCell;
use std::io::Write;

use bytes::Bytes;
use parquet::basic::{Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::literals::LiteralsOnly;
use super::{Chunk, Compression};
use crate::error::{Error, Result};

/// One page in this many is compressed with and without matches, and decides for those that follow.
const PAGES_PER_TRIAL: usize = 16;
/// A smaller page is read so soon that the way does not matter.
const TRIAL_BYTES: usize = 8 << 10;
/// Matches are left out if that makes a page at most this much larger.
const SPARED_PERCENT: usize = 30;

thread_local! {
    static LITERALS: RefCell<Option<LiteralsOnly>> = RefCell::new(LiteralsOnly::new());
    static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
}

pub(super) struct Pages {
    compression: Compression,
    out: TrackedWrite<Vec<u8>>,
    offsets: OffsetIndexBuilder,
    counts: Vec<PageEncodingStats>,
    first_data_page: usize,
    uncompressed_size: usize,
    rows: usize,
    /// How many more pages follow the last trial, and whether they go without matches.
    verdict: (usize, bool),
}

impl Pages {
    pub(super) fn new(compression: Compression, capacity: usize) -> Self {
        Self {
            compression,
            out: TrackedWrite::new(Vec::with_capacity(capacity)),
            offsets: OffsetIndexBuilder::new(),
            counts: Vec::new(),
            first_data_page: 0,
            uncompressed_size: 0,
            rows: 0,
            verdict: (0, false),
        }
    }

    pub(super) fn dictionary(&mut self, plain: &[u8], entries: usize) -> Result<()> {
        let (buf, num_values) = (self.compress(plain)?, entries as u32);
        let page =
            Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        self.first_data_page = self.append(page, plain.len())?;
        Ok(())
    }

    pub(super) fn data(&mut self, body: &[u8], rows: usize, encoding: Encoding) -> Result<()> {
        let page = Page::DataPage {
            buf: self.compress_data(body)?,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let offset = self.out.bytes_written();
        let size = self.append(page, body.len())?;
        self.offsets.append_offset_and_size(offset as i64, size as i32);
        self.offsets.append_row_count(rows as i64);
        self.rows += rows;
        Ok(())
    }

    pub(super) fn finish(
        self,
        leaf: &ColumnDescPtr,
        statistics: Statistics,
        column_index: Option<ColumnIndexMetaData>,
    ) -> Result<Chunk> {
        let bytes = Bytes::from(self.out.into_inner()?);
        let encodings = self.counts.iter().map(|count| count.encoding).chain([Encoding::RLE]);
        let metadata = ColumnChunkMetaData::builder(leaf.clone())
            .set_compression(self.compression.codec())
            .set_encodings(encodings.collect())
            .set_page_encoding_stats(self.counts)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_size as i64)
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset((self.first_data_page > 0).then_some(0))
            .set_data_page_offset(self.first_data_page as i64)
            .set_statistics(statistics)
            .build()?;
        let close = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows as u64,
            metadata,
            bloom_filter: None,
            column_index,
            offset_index: Some(self.offsets.build()),
        };
        Ok(Chunk { bytes, close })
    }

    fn append(&mut self, page: Page, uncompressed_size: usize) -> Result<usize> {
        let (page_type, encoding): (PageType, _) = (page.page_type(), page.encoding());
        match self.counts.last_mut().filter(|count| count.page_type == page_type) {
            Some(count) => count.count += 1,
            None => self.counts.push(PageEncodingStats { page_type, encoding, count: 1 }),
        }
        let page = CompressedPage::new(page, uncompressed_size);
        let written = SerializedPageWriter::new(&mut self.out).write_page(page)?;
        self.uncompressed_size += written.uncompressed_size;
        Ok(written.compressed_size)
    }

    /// A higher level than the default asks for small files, so it always has matches.
    fn compress_data(&mut self, plain: &[u8]) -> Result<Bytes> {
        if self.compression != Compression::Zstd(1)
            || !(TRIAL_BYTES..1 << 30).contains(&plain.len())
        {
            return self.compress(plain);
        }
        let bare =
            || LITERALS.with_borrow_mut(|zstd| zstd.as_mut()?.compress(plain)).map(Bytes::from);
        if let (left @ 1.., is_bare) = self.verdict {
            self.verdict.0 = left - 1;
            return is_bare.then(bare).flatten().map_or_else(|| self.compress(plain), Ok);
        }
        let matched = self.compress(plain)?;
        let bare = bare().filter(|bare| bare.len() * 100 <= matched.len() * (100 + SPARED_PERCENT));
        self.verdict = (PAGES_PER_TRIAL - 1, bare.is_some());
        Ok(bare.unwrap_or(matched))
    }

    fn compress(&self, plain: &[u8]) -> Result<Bytes> {
        if i32::try_from(plain.len()).is_err() {
            return Err(Error::invalid("a page of values exceeds Parquet's 2 GiB"));
        }
        let packed = match self.compression {
            Compression::None => Ok(plain.to_vec()),
            Compression::Snappy => {
                snap::raw::Encoder::new().compress_vec(plain).map_err(Into::into)
            }
            Compression::Lz4 => Ok(lz4_flex::block::compress(plain)),
            Compression::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(plain).and_then(|()| encoder.finish())
            }
            Compression::Zstd(level) => ZSTD.with_borrow_mut(|zstd| {
                zstd.set_compression_level(level)?;
                // The Parquet library writes no page checksums, so this is what detects damage.
                zstd.include_checksum(true)?;
                zstd.compress(plain)
            }),
        };
        Ok(packed.map_err(|error: std::io::Error| Error::internal(error.to_string()))?.into())
    }
}
