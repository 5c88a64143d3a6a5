//! An open Parquet file: its footer and page index, and ranged reads.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType as ArrowType, FieldRef, Schema};
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as Physical;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FooterTail, PageIndexPolicy, ParquetMetaData, ParquetMetaDataOptions,
    ParquetMetaDataPushDecoder, ParquetMetaDataReader,
};
use parquet::schema::types::SchemaDescriptor;

use super::schema::with_int96_as_binary;
use super::{guarded, vetting};
use crate::error::{Error, Result};
use crate::format::fetched::Fetched;
use crate::limits;
use crate::storage::Storage;
use crate::types::columns::retyped_leaves;

/// How much of the end of a file the first request reads. A small file then needs no other.
const LOCAL_TAIL: u64 = 64 << 10;
const REMOTE_TAIL: u64 = 512 << 10;

#[derive(Debug, Clone)]
pub(crate) struct ParquetFile {
    storage: Storage,
    path: Arc<str>,
    footer: Arc<Footer>,
    tail: Fetched,
}

#[derive(Debug)]
struct Footer {
    /// As stored.
    stored: Arc<ParquetMetaData>,
    /// With INT96 as binary, and strings as views.
    decoding: ArrowReaderMetadata,
    /// The rows of each row group.
    groups: Vec<Range<u64>>,
}

impl ParquetFile {
    pub(crate) async fn open(storage: &Storage, path: &str, size: u64) -> Result<Self> {
        let location = storage.locate(path);
        let mut tail = Fetched { file_size: size, parts: Vec::new() };
        let footer = match storage.cache().get::<Footer>(&location) {
            Some(footer) => footer,
            None => {
                let footer = Footer::load(storage, path, &mut tail).await;
                let footer = footer.map_err(|error| error.in_file(&location))?;
                let bytes = footer.stored.memory_size() * 2;
                storage.cache().insert(location, footer, bytes)
            }
        };
        Ok(Self { storage: storage.clone(), path: path.into(), footer, tail })
    }

    /// Passes the cache by, and leaves it to the caller to name the file in an error.
    pub(crate) async fn open_once(storage: &Storage, path: &str, size: u64) -> Result<Self> {
        let mut tail = Fetched { file_size: size, parts: Vec::new() };
        let footer = Arc::new(Footer::load(storage, path, &mut tail).await?);
        Ok(Self { storage: storage.clone(), path: path.into(), footer, tail })
    }

    pub(crate) fn rows(&self) -> u64 {
        self.footer.groups.last().map_or(0, |group| group.end)
    }

    /// The position of a top-level column.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.footer.decoding.schema().fields().iter().position(|field| field.name() == name)
    }

    /// What a top-level column is decoded as.
    pub(crate) fn type_of(&self, position: usize) -> &ArrowType {
        self.footer.decoding.schema().field(position).data_type()
    }

    pub(super) fn is_local(&self) -> bool {
        self.storage.is_local()
    }

    pub(super) fn size(&self) -> u64 {
        self.tail.file_size
    }

    pub(super) fn metadata(&self) -> &ParquetMetaData {
        &self.footer.stored
    }

    pub(super) fn decoding(&self) -> &ArrowReaderMetadata {
        &self.footer.decoding
    }

    /// The same file, decoded by other metadata and any Arrow schema that is stored in that.
    pub(super) fn decoded_by(&self, metadata: ParquetMetaData) -> Result<Self> {
        let decoding = for_decoding(Arc::new(metadata), true)?;
        let (stored, groups) = (self.footer.stored.clone(), self.footer.groups.clone());
        Ok(Self { footer: Arc::new(Footer { stored, decoding, groups }), ..self.clone() })
    }

    pub(super) fn groups(&self) -> &[Range<u64>] {
        &self.footer.groups
    }

    /// The leaves under some ascending top-level columns.
    pub(super) fn leaves(&self, columns: &[usize]) -> Vec<usize> {
        let schema = self.metadata().file_metadata().schema_descr();
        // Leaves are in the order of their columns.
        let first_of = |column: usize| {
            let mut left = 0..schema.num_columns();
            while !left.is_empty() {
                let middle = left.start.midpoint(left.end);
                let is_before = schema.get_column_root_idx(middle) < column;
                left = if is_before { middle + 1..left.end } else { left.start..middle };
            }
            left.start
        };
        columns.iter().flat_map(|column| first_of(*column)..first_of(column + 1)).collect()
    }

    /// The rows and the bytes of each data page of a chunk, if the file has a page index.
    pub(super) fn pages(
        &self,
        group: usize,
        leaf: usize,
    ) -> Option<impl Iterator<Item = (Range<u64>, Range<u64>)> + Clone> {
        let pages = self.metadata().offset_index()?.get(group)?.get(leaf)?.page_locations();
        let Range { start, end } = self.groups()[group];
        let first_row = move |page: usize| {
            pages.get(page).map_or(end, |page| start.saturating_add(page.first_row_index as u64))
        };
        let page = move |page: usize| {
            let (offset, size) =
                (pages[page].offset as u64, pages[page].compressed_page_size as u64);
            (first_row(page)..first_row(page + 1), offset..offset.saturating_add(size))
        };
        (!pages.is_empty()).then(|| (0..pages.len()).map(page))
    }

    pub(super) fn chunk_bytes(&self, group: usize, leaf: usize) -> Range<u64> {
        let chunk = self.metadata().row_group(group).column(leaf);
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
        start..start.saturating_add(chunk.compressed_size() as u64)
    }

    /// `spans` ascend.
    pub(in crate::format) async fn fetch(self, spans: Vec<Range<u64>>) -> Result<Fetched> {
        let parts = fetch(&self.storage, &self.path, &self.tail, &spans).await?;
        let parts = spans.iter().map(|span| span.start).zip(parts).collect();
        Ok(Fetched { file_size: self.size(), parts })
    }
}

async fn fetch(
    storage: &Storage,
    path: &str,
    tail: &Fetched,
    spans: &[Range<u64>],
) -> Result<Vec<Bytes>> {
    if spans.iter().any(|span| span.start > span.end || span.end > tail.file_size) {
        return Err(Error::corrupt("its footer points outside it"));
    }
    let held: Option<Vec<Bytes>> = spans.iter().map(|span| tail.get(span)).collect();
    match held {
        Some(held) => Ok(held),
        None => storage.read_ranges(path, spans.to_vec()).await,
    }
}

impl Footer {
    async fn load(storage: &Storage, path: &str, tail: &mut Fetched) -> Result<Self> {
        let length = if storage.is_local() { LOCAL_TAIL } else { REMOTE_TAIL };
        let span = tail.file_size.saturating_sub(length)..tail.file_size;
        let bytes = storage.read_ranges(path, vec![span.clone()]).await?;
        tail.parts = bytes.into_iter().map(|bytes| (span.start, bytes)).collect();

        let stored = Arc::new(decode(storage, path, tail, None).await?);
        let schema = stored.file_metadata().schema_descr();
        let mut decoding = stored.clone();
        if schema.columns().iter().any(|column| column.physical_type() == Physical::INT96) {
            let binary = SchemaDescriptor::new(with_int96_as_binary(&schema.root_schema_ptr())?);
            let options = ParquetMetaDataOptions::new().with_schema(Arc::new(binary));
            decoding = Arc::new(decode(storage, path, tail, Some(options)).await?);
        }
        let decoding = guarded(|| for_decoding(decoding, false))?;
        let groups = stored.row_groups().iter().scan(0_u64, |next, group| {
            let start = std::mem::replace(next, next.saturating_add(group.num_rows() as u64));
            Some(start..*next)
        });
        Ok(Self { groups: groups.collect(), stored, decoding })
    }
}

async fn decode(
    storage: &Storage,
    path: &str,
    tail: &Fetched,
    options: Option<ParquetMetaDataOptions>,
) -> Result<ParquetMetaData> {
    let malformed = || Error::corrupt("it has no Parquet footer");
    let read = async |span: Range<u64>| {
        limits::check_size(span.end.saturating_sub(span.start), limits::METADATA_BYTES)?;
        fetch(storage, path, tail, &[span]).await?.pop().ok_or_else(malformed)
    };
    let end = tail.file_size.checked_sub(FOOTER_SIZE as u64).ok_or_else(malformed)?;
    let last = FooterTail::try_from(&read(end..tail.file_size).await?[..])?;
    if last.is_encrypted_footer() {
        return Err(vetting::encrypted());
    }
    let length = last.metadata_length();
    let footer = read(end.checked_sub(length as u64).ok_or_else(malformed)?..end).await?;
    vetting::footer(&footer)?;
    let metadata = guarded(|| {
        Ok(ParquetMetaDataReader::decode_metadata_with_options(&footer, options.as_ref())?)
    })?;

    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let span = |chunk: &ColumnChunkMetaData| {
        let start = chunk.offset_index_offset()? as u64;
        Some(start..start.saturating_add(chunk.offset_index_length()? as u64))
    };
    let offset_indexes = Vec::from_iter(chunks.filter_map(span));
    let mut decoder = ParquetMetaDataPushDecoder::try_new_with_metadata(tail.file_size, metadata)?
        .with_page_index_policy(PageIndexPolicy::Optional);
    loop {
        match guarded(|| Ok(decoder.try_decode()?))? {
            DecodeResult::Data(metadata) => return Ok(metadata),
            DecodeResult::NeedsData(spans) => {
                for span in spans {
                    let bytes = read(span.clone()).await?;
                    let held = Fetched { file_size: 0, parts: vec![(span.start, bytes.clone())] };
                    let mut indexes = offset_indexes.iter().filter_map(|index| held.get(index));
                    indexes.try_for_each(|index| vetting::offset_index(&index))?;
                    decoder.push_range(span, bytes)?;
                }
            }
            DecodeResult::Finished => return Err(malformed()),
        }
    }
}

fn for_decoding(
    metadata: Arc<ParquetMetaData>,
    heeds_stored_schema: bool,
) -> Result<ArrowReaderMetadata> {
    let file = metadata.file_metadata();
    let notes = file.key_value_metadata().filter(|_| heeds_stored_schema);
    let plain = parquet_to_arrow_schema(file.schema_descr(), notes)?;
    let hint = Schema::new(plain.fields().iter().map(with_views).collect::<Vec<_>>());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(hint));
    Ok(ArrowReaderMetadata::try_new(metadata, options)?)
}

fn with_views(field: &FieldRef) -> FieldRef {
    retyped_leaves(field, &|leaf| match leaf {
        ArrowType::Utf8 => ArrowType::Utf8View,
        ArrowType::Binary => ArrowType::BinaryView,
        other => other.clone(),
    })
}
