//! Assembles encoded columns into a file.

use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use super::encode::{Chunk, Encoding, encode};
use super::{ParquetFile, schema};
use crate::error::{Error, Result};
use crate::predicate::ColumnStats;
use crate::storage::Upload;
use crate::types::Field;

/// The columns of a file.
#[derive(Debug)]
pub(crate) struct FileSchema {
    fields: Vec<Field>,
    descriptor: SchemaDescriptor,
    /// Under each column.
    leaves: Vec<Vec<ColumnDescPtr>>,
}

/// One column of one row group. It can be stored under any column of the same type.
#[derive(Clone)]
pub(crate) struct EncodedColumn {
    chunks: Vec<Chunk>,
    pub stats: ColumnStats,
}

impl FileSchema {
    pub(crate) fn new(fields: Vec<Field>) -> Result<Self> {
        let descriptor = SchemaDescriptor::new(schema::message(&fields)?);
        let mut leaves = vec![Vec::new(); fields.len()];
        for (index, leaf) in descriptor.columns().iter().enumerate() {
            leaves[descriptor.get_column_root_idx(index)].push(leaf.clone());
        }
        Ok(Self { fields, descriptor, leaves })
    }

    pub(crate) fn encode(
        &self,
        column: usize,
        array: &ArrayRef,
        encoding: Encoding,
    ) -> Result<EncodedColumn> {
        let field = &self.fields[column];
        let node = &self.descriptor.root_schema().get_fields()[column];
        let (chunks, stats) = encode(array, field.kind(), node, &self.leaves[column], encoding)?;
        Ok(EncodedColumn { chunks, stats })
    }
}

/// Writes a file a row group at a time.
pub(crate) struct ParquetWriter {
    file: SerializedFileWriter<Vec<u8>>,
    upload: Upload,
}

impl ParquetWriter {
    pub(crate) fn new(schema: &FileSchema, upload: Upload) -> Result<Self> {
        Self::with_descriptor(&schema.descriptor, upload)
    }

    fn with_descriptor(descriptor: &SchemaDescriptor, upload: Upload) -> Result<Self> {
        let properties = Arc::new(WriterProperties::default());
        let file = SerializedFileWriter::new(Vec::new(), descriptor.root_schema_ptr(), properties)?;
        Ok(Self { file, upload })
    }

    pub(crate) fn size(&self) -> u64 {
        self.file.bytes_written() as u64
    }

    pub(crate) async fn append_row_group(&mut self, columns: Vec<EncodedColumn>) -> Result<()> {
        let leaves = self.file.schema_descr().columns().to_vec();
        let chunks: Vec<_> = columns.into_iter().flat_map(|column| column.chunks).collect();
        self.file.inner_mut().reserve(chunks.iter().map(|c| c.close.bytes_written as usize).sum());
        let mut group = self.file.next_row_group()?;
        for (chunk, leaf) in chunks.into_iter().zip(leaves) {
            let Chunk { bytes, close } = chunk.relabelled(leaf)?;
            group.append_column(&bytes, close)?;
        }
        group.close()?;
        self.send().await
    }

    /// Gives the file's size, and the task that ends when it is durable.
    pub(crate) async fn finish(mut self) -> Result<(u64, crate::runtime::Task<()>)> {
        self.file.finish()?;
        self.send().await?;
        Ok((self.size(), self.upload.finish().await?))
    }

    /// Copies a file that this library wrote, with other values in one column and without decoding
    /// the rest. `replacement` gives that column for a row group of so many rows.
    pub(crate) async fn copy_replacing(
        source: &ParquetFile,
        column: usize,
        replacement: impl Fn(usize) -> Result<EncodedColumn>,
        upload: Upload,
    ) -> Result<u64> {
        let metadata = source.metadata();
        let descriptor = metadata.file_metadata().schema_descr();
        let mut writer = Self::with_descriptor(descriptor, upload)?;
        let replaced = source.leaves(&[column]);
        for (index, group) in metadata.row_groups().iter().enumerate() {
            let spans = (0..group.num_columns()).map(|leaf| source.chunk_bytes(index, leaf));
            let fetched = source.clone().fetch(spans.collect()).await?;
            let mut new_chunks = replacement(group.num_rows() as usize)?.chunks.into_iter();
            let mut output = writer.file.next_row_group()?;
            for (leaf, chunk) in group.columns().iter().enumerate() {
                if let Some(new) = replaced.contains(&leaf).then(|| new_chunks.next()).flatten() {
                    let Chunk { bytes, close } = new.relabelled(descriptor.column(leaf))?;
                    output.append_column(&bytes, close)?;
                    continue;
                }
                let column_index = metadata.column_index().map(|all| all[index][leaf].clone());
                let close = ColumnCloseResult {
                    bytes_written: chunk.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: column_index.filter(|index| index.get_boundary_order().is_some()),
                    offset_index: metadata.offset_index().map(|all| all[index][leaf].clone()),
                };
                output.append_column(&fetched, close)?;
            }
            output.close()?;
            writer.send().await?;
        }
        let (size, durable) = writer.finish().await?;
        durable.await?;
        Ok(size)
    }

    async fn send(&mut self) -> Result<()> {
        self.file.flush().map_err(|error| Error::internal(error.to_string()))?;
        self.upload.write(Bytes::from(std::mem::take(self.file.inner_mut()))).await
    }
}
