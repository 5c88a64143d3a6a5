//! Copies a flushed file with higher sequence numbers, after a rival has committed first.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use super::Destination;
use super::rolling::{file_columns, sequence_field};
use crate::error::{Error, Result};
use crate::format::parquet::{ParquetFile, ParquetWriter};
use crate::format::{Format, Prepared};
use crate::merge::{Column, Projection};
use crate::read::{FileRead, SEQUENCE_COLUMN};
use crate::spec::DataFile;
use crate::storage::Upload;
use crate::types::columns::{Batch, concat_column};

const GROUP_BYTES: usize = 16 << 20;

/// The copy shares the original's index file, since its rows are the same.
pub(crate) async fn renumber(
    destination: &Destination,
    file: &DataFile,
    raise: i64,
) -> Result<DataFile> {
    let context = &destination.context;
    let (min_sequence, max_sequence) = (file.min_sequence + raise, file.max_sequence + raise);
    let raised = DataFile { min_sequence, max_sequence, ..file.clone() };
    if !context.layout.has_key() {
        return Ok(raised);
    }
    if min_sequence != max_sequence {
        return Err(foreign(file));
    }
    let format = Format::of_file(&file.name)?;
    let (name, path) = destination.new_file(format);
    let upload = Upload::new(&context.storage, path);
    let size = match format {
        Format::Parquet => with_one_column_replaced(destination, &raised, upload).await?,
        _ => written_again(destination, &raised, format, upload).await?,
    };
    Ok(DataFile { name, size, ..raised })
}

fn foreign(file: &DataFile) -> Error {
    Error::internal(format!("{} was not flushed here", file.name))
}

fn numbers(file: &DataFile, rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_value(file.max_sequence, rows))
}

async fn with_one_column_replaced(
    destination: &Destination,
    file: &DataFile,
    upload: Upload,
) -> Result<u64> {
    let Destination { context, folder, .. } = destination;
    let path = format!("{folder}/{}", file.name);
    let source = ParquetFile::open(&context.storage, &path, file.size).await?;
    let column = source.find(SEQUENCE_COLUMN).ok_or_else(|| foreign(file))?;
    let layout = destination.layout(vec![sequence_field()], Format::Parquet)?;
    let encoded = |rows| match layout.prepare(0, &numbers(file, rows))? {
        Prepared::Parquet(column) => Ok(column),
        Prepared::Plain(..) => Err(foreign(file)),
    };
    ParquetWriter::copy_replacing(&source, column, encoded, upload).await
}

async fn written_again(
    destination: &Destination,
    file: &DataFile,
    format: Format,
    upload: Upload,
) -> Result<u64> {
    let Destination { context, folder, .. } = destination;
    let context =
        context.with(context.schema_at(file.schema_id).await?, context.dynamic_options.clone())?;
    let (columns, fields): (Vec<Column>, _) = file_columns(&context).into_iter().unzip();
    let layout = destination.layout(fields, format)?;
    // With one number for all rows, the reader gives the entry's and not the file's.
    let projection = Arc::new(Projection::new(&[], [], columns.iter().copied()));
    let source = context.tree_file(Arc::new(file.clone()))?;
    let mut reader = FileRead::new(&context, folder, source, &projection).open().await?;
    let (mut writer, mut group) = (layout.writer(upload)?, Vec::<Batch>::new());
    while let Some(batch) = reader.next().await? {
        group.push(batch);
        if reader.is_exhausted() || group.iter().map(Batch::footprint).sum::<usize>() >= GROUP_BYTES
        {
            let prepared = columns.iter().enumerate().map(|(index, column)| {
                layout.prepare(index, &concat_column(&group, projection.position(*column)?)?)
            });
            writer.append(prepared.collect::<Result<_>>()?).await?;
            group.clear();
        }
    }
    let (size, durable) = writer.finish().await?;
    durable.await.map(|()| size)
}
