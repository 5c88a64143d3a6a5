//! An open data file of any format.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use futures::stream::BoxStream;

use super::avro::AvroFile;
use super::blob::BlobFile;
use super::orc::OrcFile;
use super::parquet::{self, ParquetFile};
use super::{Format, RowRanges};
use crate::error::{Error, Result};
use crate::predicate::{ColumnStats, Filter};
use crate::storage::Storage;
use crate::types::columns::Batch;
use crate::types::picks::Picks;
use crate::types::{DataType, TypeKind};

#[derive(Debug, Clone)]
pub(crate) enum OpenFile {
    Parquet(ParquetFile),
    Orc(OrcFile),
    Avro(AvroFile),
    Blob(BlobFile),
}

/// Batches, each with the bytes that were fetched for it.
pub(super) type Decoded = BoxStream<'static, Result<(Batch, u64)>>;

/// Says which values of one column pass.
pub(crate) type RowTest<'a> = &'a dyn Fn(&ArrayRef) -> Result<BooleanBuffer>;

/// It stands at some current rows, of which a caller can test some columns before it reads others.
pub(crate) enum ColumnsReader {
    Parquet(Box<parquet::ColumnsReader>),
    Other { batches: Decoded, current: Batch, unread: Batch, bytes_read: u64 },
}

impl OpenFile {
    /// `has_local_instants` is `orc.timestamp-ltz.legacy.type`.
    pub(crate) async fn open(
        format: Format,
        storage: &Storage,
        path: &str,
        size: u64,
        has_local_instants: bool,
    ) -> Result<Self> {
        let opened = match format {
            Format::Parquet => {
                return ParquetFile::open(storage, path, size).await.map(Self::Parquet);
            }
            Format::Orc => {
                OrcFile::open(storage, path, size, has_local_instants).await.map(Self::Orc)
            }
            Format::Avro => AvroFile::open(storage, path, size).await.map(Self::Avro),
            Format::Blob => BlobFile::open(storage, path, size).await.map(Self::Blob),
        };
        opened.map_err(|error| error.in_file(storage.locate(path)))
    }

    /// The file as it is read when no table's schema describes it, and the columns that it declares.
    pub(crate) fn as_declared(&self) -> Result<(Self, SchemaRef)> {
        match self {
            Self::Parquet(file) => {
                file.as_declared().map(|(file, schema)| (Self::Parquet(file), schema))
            }
            Self::Orc(file) => Ok((self.clone(), file.schema()?)),
            _ => Err(Error::unsupported("only Parquet and ORC files are read by their own types")),
        }
    }

    /// Avro has no count short of reading the file.
    pub(crate) fn rows(&self) -> Option<u64> {
        match self {
            Self::Parquet(file) => Some(file.rows()),
            Self::Orc(file) => Some(file.rows()),
            Self::Blob(file) => Some(file.rows()),
            Self::Avro(_) => None,
        }
    }

    /// The position of a top-level column.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        match self {
            Self::Parquet(file) => file.find(name),
            Self::Orc(file) => file.find(name),
            Self::Avro(file) => file.find(name),
            Self::Blob(_) => Some(0),
        }
    }

    /// Those of `rows` that may pass. `column` gives a table column's position in this file and
    /// its type, where the file's statistics speak for it.
    pub(crate) fn matching_rows<'a>(
        &self,
        rows: &RowRanges,
        filter: &Filter,
        column: &impl Fn(usize) -> Option<(usize, &'a TypeKind)>,
    ) -> RowRanges {
        match self {
            Self::Parquet(file) => rows.intersection(&file.matching_rows(filter, column)),
            Self::Orc(file) => rows.intersection(&file.matching_rows(filter, column)),
            Self::Avro(_) | Self::Blob(_) => rows.clone(),
        }
    }

    /// A column's statistics for each stretch that can be read without decoding what comes before.
    pub(crate) fn stats_by_page(&self, position: usize, kind: &TypeKind) -> Vec<ColumnStats> {
        match self {
            Self::Parquet(file) => file.stats_by_page(position, kind),
            _ => Vec::new(),
        }
    }

    /// `columns` are ascending positions, at least one, with the types that they were written as.
    /// `depth` is how many files are read side by side, this one included.
    pub(crate) fn columns(
        &self,
        columns: Vec<(usize, DataType)>,
        rows: &RowRanges,
        batch_rows: usize,
        depth: usize,
    ) -> ColumnsReader {
        let batches = match self {
            Self::Parquet(file) => {
                let positions = columns.into_iter().map(|(position, _)| position).collect();
                let reader = parquet::ColumnsReader::new(file, positions, rows, batch_rows, depth);
                return ColumnsReader::Parquet(Box::new(reader));
            }
            Self::Orc(file) => file.read(columns, rows.clone(), batch_rows),
            Self::Avro(file) => file.read(columns, rows.clone(), batch_rows),
            Self::Blob(file) => file.read(columns, rows.clone(), batch_rows),
        };
        let (current, unread) = Default::default();
        ColumnsReader::Other { batches, current, unread, bytes_read: 0 }
    }
}

impl ColumnsReader {
    /// The bytes fetched since the last call.
    pub(crate) fn take_bytes_read(&mut self) -> u64 {
        match self {
            Self::Parquet(reader) => reader.take_bytes_read(),
            Self::Other { bytes_read, .. } => std::mem::take(bytes_read),
        }
    }

    /// Moves on to at least one and at most `limit` of the next rows, which the caller knows to exist.
    pub(crate) async fn advance(&mut self, limit: usize) -> Result<usize> {
        let (batches, current, unread, bytes_read) = match self {
            Self::Parquet(reader) => return reader.advance(limit).await,
            Self::Other { batches, current, unread, bytes_read } => {
                (batches, current, unread, bytes_read)
            }
        };
        while unread.rows == 0 {
            let short = || Error::corrupt("it has fewer rows than are recorded for it");
            let (batch, bytes) = batches.try_next().await?.ok_or_else(short)?;
            (*unread, *bytes_read) = (batch, *bytes_read + bytes);
        }
        *current = unread.take_front(limit);
        Ok(current.rows)
    }

    /// Advances, and gives all columns of those rows.
    pub(crate) async fn next(&mut self, limit: usize) -> Result<Batch> {
        let all = Picks::all(self.advance(limit).await?);
        let width = match self {
            Self::Parquet(reader) => reader.width(),
            Self::Other { current, .. } => current.columns.len(),
        };
        let columns = (0..width).map(|index| self.column(index, &all, false));
        Ok(Batch::new(columns.collect::<Result<_>>()?, all.rows))
    }

    /// The picked ones of the current rows. With `is_light`, the array may be as
    /// [`ScanRequest::light_arrays`](crate::ScanRequest) allows.
    pub(crate) fn column(
        &mut self,
        index: usize,
        picks: &Picks,
        is_light: bool,
    ) -> Result<ArrayRef> {
        match self {
            Self::Parquet(reader) => reader.column(index, picks, is_light),
            Self::Other { current, .. } => picks.apply(current.columns[index].clone()),
        }
    }

    /// Which of the current rows pass. A column must always get the same test.
    pub(crate) fn test(&mut self, index: usize, test: RowTest) -> Result<BooleanBuffer> {
        match self {
            Self::Parquet(reader) => reader.test(index, test),
            Self::Other { current, .. } => test(&current.columns[index]),
        }
    }
}

/// The rows of a batch that `wanted` has, where the batch starts at row `start` of its file.
pub(super) fn only_wanted(batch: Batch, start: u64, wanted: &RowRanges) -> Result<Batch> {
    let mut keep = arrow::array::BooleanBufferBuilder::new(batch.rows);
    let inside = RowRanges::from(start..start + batch.rows as u64).intersection(wanted);
    for span in inside.spans() {
        keep.append_n((span.start - start) as usize - keep.len(), false);
        keep.append_n((span.end - span.start) as usize, true);
    }
    keep.append_n(batch.rows - keep.len(), false);
    batch.filter(keep.finish())
}
