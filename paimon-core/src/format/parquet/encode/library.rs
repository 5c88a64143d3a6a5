//! Encodes nested columns, booleans, wide decimals and INT96 with the Parquet library.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::datatypes::{DataType as ArrowType, Field, FieldRef, Schema, TimeUnit};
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
use crate::types::convert::to_int96;

/// Writes a file of this one column in memory, and takes its chunks.
pub(super) fn encode(
    array: &ArrayRef,
    kind: &TypeKind,
    node: &TypePtr,
    encoding: Encoding,
) -> Result<(Vec<Chunk>, ColumnStats)> {
    let array = with_int96(array)?;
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
fn with_int96(array: &ArrayRef) -> Result<ArrayRef> {
    let retyped = |field: &FieldRef, child: &ArrayRef| -> FieldRef {
        Arc::new(field.as_ref().clone().with_data_type(child.data_type().clone()))
    };
    match array.data_type() {
        ArrowType::Timestamp(TimeUnit::Nanosecond, _) => Ok(to_int96(array)),
        ArrowType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().map(with_int96);
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let fields = fields.iter().zip(&columns).map(|(field, c)| retyped(field, c)).collect();
            let row = arrow::array::StructArray::try_new(fields, columns, array.nulls().cloned());
            Ok(Arc::new(row?))
        }
        ArrowType::List(field) | ArrowType::Map(field, _) => {
            let data = array.to_data();
            let child = with_int96(&make_array(data.child_data()[0].clone()))?;
            let data_type = match array.data_type() {
                ArrowType::List(_) => ArrowType::List(retyped(field, &child)),
                _ => ArrowType::Map(retyped(field, &child), false),
            };
            if data_type == *array.data_type() {
                return Ok(array.clone());
            }
            let data = data.into_builder().data_type(data_type).child_data(vec![child.to_data()]);
            Ok(make_array(data.build()?))
        }
        _ => Ok(array.clone()),
    }
}
