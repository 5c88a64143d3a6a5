//! A file to import, in any format.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow};
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use paimon_core::{Field, TypeKind};
use paimon_files::{Format, TextFile};

use super::flags::FileFlags;

const BATCH_ROWS: usize = 16_384;

pub(super) struct Source {
    /// `file 'name'`
    pub label: String,
    pub names: Vec<String>,
    contents: Contents,
}

enum Contents {
    Text(Box<TextFile>),
    Parquet { path: PathBuf, schema: SchemaRef, bytes_read: Arc<AtomicU64> },
}

impl Source {
    pub(super) fn open(
        path: PathBuf,
        flags: &FileFlags,
        bytes_read: &Arc<AtomicU64>,
    ) -> Result<Self> {
        let (label, format) = (format!("file '{}'", path.display()), flags.format(&path)?);
        if format == Format::Parquet {
            let schema = parquet(&path).context(label.clone())?.schema().clone();
            let names = schema.fields().iter().map(|field| field.name().clone()).collect();
            let contents = Contents::Parquet { path, schema, bytes_read: bytes_read.clone() };
            return Ok(Self { label, names, contents });
        }
        let mut options = flags.options();
        options.bytes_read = bytes_read.clone();
        let file = Box::new(TextFile::open(path, format, options)?);
        Ok(Self {
            label,
            names: file.names().map(Into::into).collect(),
            contents: Contents::Text(file),
        })
    }

    /// Fails if the names are too doubtful to make a table from.
    pub(super) fn confirm_names(&self) -> Result<()> {
        match &self.contents {
            Contents::Text(file) => Ok(file.confirm_header()?),
            Contents::Parquet { .. } => Ok(()),
        }
    }

    /// `None` for a column without values.
    pub(super) fn kind(&self, column: usize) -> Result<Option<TypeKind>> {
        match &self.contents {
            Contents::Text(file) => file
                .guess(column)
                .map_err(|doubt| anyhow!("{doubt}; --text keeps a column as it is written")),
            Contents::Parquet { schema, .. } if schema.field(column).data_type().is_null() => {
                Ok(None)
            }
            Contents::Parquet { schema, .. } => Ok(Some(
                Field::from_arrow(schema.field(column)).context(self.label.clone())?.data_type.kind,
            )),
        }
    }

    /// See [`TextFile::read`].
    pub(super) fn read(
        &self,
        targets: &[Option<Field>],
        consume: &mut dyn FnMut(RecordBatch) -> bool,
    ) -> Result<()> {
        let (path, bytes_read) = match &self.contents {
            Contents::Text(file) => return Ok(file.read(targets, BATCH_ROWS, consume)?),
            Contents::Parquet { path, bytes_read, .. } => (path, bytes_read),
        };
        let mut read = || {
            let (file, mut rows_before) = (parquet(path)?, 0);
            let bytes_a_row =
                path.metadata()?.len() as f64 / file.metadata().file_metadata().num_rows() as f64;
            for batch in file.with_batch_size(BATCH_ROWS).build()? {
                let batch = batch?;
                let pairs = batch.columns().iter().zip(targets);
                let columns = pairs.filter_map(|(array, field)| {
                    Some(converted(array, field.as_ref()?, rows_before))
                });
                let converted = RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?;
                rows_before += batch.num_rows();
                bytes_read
                    .fetch_add((batch.num_rows() as f64 * bytes_a_row) as u64, Ordering::Relaxed);
                if !consume(converted) {
                    break;
                }
            }
            anyhow::Ok(())
        };
        read().context(self.label.clone())
    }
}

fn parquet(path: &PathBuf) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    Ok(ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?)
}

/// An error names the first row that does not fit.
fn converted<'a>(
    array: &ArrayRef,
    field: &'a Field,
    rows_before: usize,
) -> Result<(&'a str, ArrayRef)> {
    let array = field.convert(array).map_err(|error| {
        let row = (0..array.len()).find(|row| field.convert(&array.slice(*row, 1)).is_err());
        anyhow!("row {}, {error}", rows_before + row.unwrap_or(0) + 1)
    })?;
    Ok((&field.name, array))
}
