//! Encodes nested columns, booleans, wide decimals and INT96 with the Parquet library.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{Field, Schema};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

use super::{Chunk, Encoding, PAGE_ROWS};
use crate::error::Result;
use crate::format::parquet::bounds;
use crate::format::parquet::schema::with_int96_as_binary;
use crate::predicate::ColumnStats;
use crate::types::TypeKind;
use crate::types::columns::map_leaves;
use crate::types::convert::to_int96;

/// Writes a file of this one column in memory, and takes its chunks.
pub(super) fn encode(
    array: &ArrayRef,
    kind: &TypeKind,
    node: &TypePtr,
    encoding: Encoding,
) -> Result<(Vec<Chunk>, ColumnStats)> {
    let array = with_int96(array, kind)?;
    let field = Field::new(node.name(), array.data_type().clone(), node.is_optional());
    let root = Type::group_type_builder("column").with_fields(vec![with_int96_as_binary(node)?]);
    let properties = WriterProperties::builder()
        .set_compression(encoding.compression.codec())
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_dictionary_page_size_limit(128 << 10);
    let mut file = SerializedFileWriter::new(
        Vec::new(),
        Arc::new(root.build()?),
        Arc::new(properties.build()),
    )?;
    let factory =
        ArrowRowGroupWriterFactory::new(&file, Arc::new(Schema::new(vec![field.clone()])));
    let writers = factory.create_column_writers(0)?;
    let mut group = file.next_row_group()?;
    for (mut writer, leaf) in writers.into_iter().zip(compute_leaves(&field, &array)?) {
        writer.write(&leaf)?;
        writer.close()?.append_to_row_group(&mut group)?;
    }
    group.close()?;
    let metadata = file.finish()?;
    let bytes = Bytes::from(std::mem::take(file.inner_mut()));

    let columns = metadata.row_group(0).columns();
    let chunks = columns.iter().enumerate().map(|(leaf, column)| {
        let column_index = metadata.column_index().map(|index| index[0][leaf].clone());
        let close = ColumnCloseResult {
            bytes_written: column.compressed_size() as u64,
            rows_written: array.len() as u64,
            metadata: column.clone(),
            bloom_filter: None,
            column_index: column_index.filter(|index| index.get_boundary_order().is_some()),
            offset_index: metadata.offset_index().map(|index| index[0][leaf].clone()),
        };
        Chunk { bytes: bytes.clone(), close }
    });
    let stats = match columns {
        [only] if !kind.is_nested() => bounds::of_chunk(only, kind),
        _ => ColumnStats::UNKNOWN,
    };
    Ok((chunks.collect(), stats))
}

/// Turns nanosecond timestamps, at any depth, into the bytes of INT96.
fn with_int96(array: &ArrayRef, kind: &TypeKind) -> Result<ArrayRef> {
    let is_fine = |kind: &TypeKind| kind.timestamp_precision() > Some(6);
    if kind.find(&is_fine).is_none() {
        return Ok(array.clone());
    }
    map_leaves(array, kind, &|leaf, kind| {
        Ok(if is_fine(kind) { to_int96(leaf) } else { leaf.clone() })
    })
}
