//! `COPY ... TO 'file'`

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit,
};
use datafusion::error::DataFusionError;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use futures::TryStreamExt;
use paimon_core::{NewFile, masked_location};
use paimon_files::Format;

use super::error::{Failure, Result};
use super::plan::with_distinct_names;
use super::syntax::Export;
use super::{Rows, SqlSession, spelling};

/// A group of Parquet's rows ends once it takes this much memory.
const GROUP_BYTES: usize = 128 << 20;

enum Encoder {
    Parquet(Box<ArrowWriter<Vec<u8>>>),
    Csv { delimiter: char },
    Json,
}

impl SqlSession {
    pub(super) async fn export(&self, statement: Export) -> Result<u64> {
        let Export { query, location, format, delimiter } = statement;
        let blame = |failure: Failure| {
            failure.within(format_args!("file '{}'", masked_location(&location)))
        };
        let path = Path::new(&location);
        let format = format.map_or_else(|| Format::of(path), Ok).map_err(|e| blame(e.into()))?;
        let plan = with_distinct_names(self.plan_query(query).await?)?;
        let rows = self.stream(&plan).await?;
        let encoder = Encoder::new(format, delimiter, path, rows.schema()).map_err(blame)?;
        let mut file = NewFile::create(&location, &self.catalogs.storage_options()).await?;
        let written = encoder.write(rows, &mut file).await;
        match written.and_then(|count| self.catalogs.pass_gate().map(|()| count)) {
            Ok(count) => Ok(file.finish().await.map(|()| count)?),
            Err(failure) => {
                file.abort().await;
                Err(failure)
            }
        }
    }
}

impl Encoder {
    fn new(
        format: Format,
        delimiter: Option<char>,
        path: &Path,
        schema: SchemaRef,
    ) -> Result<Self> {
        Ok(match format {
            Format::Csv => {
                let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
                let usual = if ending == "tsv" || ending == "tab" { '\t' } else { ',' };
                Self::Csv { delimiter: delimiter.unwrap_or(usual) }
            }
            _ if delimiter.is_some() => return Err(Failure::invalid("only CSV has a DELIMITER")),
            Format::Parquet => {
                for field in schema.fields() {
                    paimon_core::Field::from_arrow(field)?;
                }
                let codec = Compression::ZSTD(Default::default());
                let properties = WriterProperties::builder().set_compression(codec).build();
                // Arrow's own schema would make other programs read text as views, which some lack.
                let options = ArrowWriterOptions::new()
                    .with_properties(properties)
                    .with_skip_arrow_metadata(true);
                let writer =
                    ArrowWriter::try_new_with_options(Vec::new(), storable(&schema), options);
                Self::Parquet(Box::new(writer.map_err(DataFusionError::from)?))
            }
            _ => Self::Json,
        })
    }

    async fn write(mut self, mut rows: Rows, file: &mut NewFile) -> Result<u64> {
        if let Self::Csv { delimiter } = self {
            file.write(spelling::csv_header(&rows.schema(), delimiter).into()).await?;
        }
        let mut count = 0;
        while let Some(batch) = rows.try_next().await? {
            count += batch.num_rows() as u64;
            let bytes = self.encode(&batch)?;
            if !bytes.is_empty() {
                file.write(bytes).await?;
            }
        }
        if let Self::Parquet(writer) = self {
            file.write(writer.into_inner().map_err(DataFusionError::from)?).await?;
        }
        Ok(count)
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<Vec<u8>, DataFusionError> {
        Ok(match self {
            Self::Csv { delimiter } => spelling::csv_lines(batch, *delimiter)?.into(),
            Self::Json => spelling::json_lines(batch)?.into(),
            Self::Parquet(writer) => {
                let schema = storable(batch.schema_ref());
                let columns = batch.columns().iter().zip(schema.fields());
                let columns = columns.map(|(column, field)| cast(column, field.data_type()));
                let columns = columns.collect::<Result<_, _>>()?;
                writer.write(&RecordBatch::try_new(schema, columns)?)?;
                if writer.memory_size() > GROUP_BYTES {
                    writer.flush()?;
                }
                std::mem::take(writer.inner_mut())
            }
        })
    }
}

/// Parquet has no times in seconds, and would store them as plain numbers.
fn storable(schema: &SchemaRef) -> SchemaRef {
    Arc::new(Schema::new(schema.fields().iter().map(storable_field).collect::<Fields>()))
}

fn storable_field(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::List(element) => DataType::List(storable_field(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(storable_field(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(storable_field).collect()),
        other => other.clone(),
    };
    Arc::new(Field::new(field.name(), data_type, field.is_nullable()))
}
