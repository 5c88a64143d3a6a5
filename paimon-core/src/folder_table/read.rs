//! Scans a table that has no snapshots. Each file of a format table is a split.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use futures::{StreamExt, TryStreamExt, stream};

use super::files::{Encoding, Files};
use super::text::decompressed;
use super::{TextDialect, json, objects};
use crate::error::{Error, ErrorKind, Result};
use crate::foreign::{ColumnarFile, position_of, selected};
use crate::format::Format;
use crate::metadata::Context;
use crate::options::TableKind;
use crate::predicate::Filter;
use crate::scan::{Batches, Query, Scan, ScanRequest, ScanStatistics, Split};
use crate::storage::{DatedFile, Storage};
use crate::system::scan_rows;
use crate::types::columns::Batch;
use crate::types::{Datum, Field, Schema};

pub(super) const BATCH_ROWS: usize = 8192;
/// For guessing a file's rows from its size.
const BYTES_PER_ROW: u64 = 32;

struct Reading {
    context: Arc<Context>,
    folder: Storage,
    files: Files,
    columns: Vec<usize>,
    filter: Filter,
    /// Those of the files' columns that are returned or tested, by their places among them.
    wanted: Vec<usize>,
}

pub(crate) async fn scan(context: &Arc<Context>, request: ScanRequest) -> Result<Scan> {
    let schema = &context.schema;
    let names_a_version =
        |key: &&String| key.starts_with("scan.") || key.starts_with("incremental-");
    if let Some(key) = context.dynamic_options.keys().find(names_a_version) {
        return Err(Error::invalid(format!("it has no snapshots, so '{key}' does not apply")));
    }
    if context.kind() == TableKind::ListedObjects {
        return scan_rows(context, schema, request, objects::listed_rows(context).await?);
    }
    let (files, (columns, filter)) = (Files::new(schema)?, request.bind(schema)?);
    let (folder, listed) = super::list(context).await?;
    let (of_partition, tested) = (filter.split(&files.partition).0, filter.columns());
    let is_wanted =
        |at: &usize| columns.contains(&files.stored[*at]) || tested.contains(&files.stored[*at]);
    let wanted = (0..files.stored.len()).filter(is_wanted).collect();
    let arrow = Arc::new(schema.to_arrow().project(&columns)?);
    let reading =
        Arc::new(Reading { context: context.clone(), folder, files, columns, filter, wanted });
    let (mut splits, mut statistics) = (Vec::new(), ScanStatistics::default());
    for file in listed.into_iter().filter(|file| file.size > 0) {
        let null = &context.partitions.default_name;
        let Some(partition) = reading.files.partition_of(&file.path, schema, null)? else {
            continue;
        };
        if !passes(&of_partition, schema, &reading.files, &partition)? {
            continue;
        }
        let (reading, rows) = (reading.clone(), file.size.div_ceil(BYTES_PER_ROW));
        (statistics.rows, statistics.bytes) =
            (statistics.rows + rows, statistics.bytes + file.size);
        let file = Arc::new((file, partition));
        splits.push(Split::new(rows, move || reading.clone().batches(file.clone())));
    }
    Ok(Scan::new(context, None, splits, statistics, &Query::default())
        .with_schema(arrow)
        .thinned(request.limit))
}

/// Whether a filter on partition columns holds for these values of them.
pub(super) fn passes(
    filter: &Filter,
    schema: &Schema,
    files: &Files,
    partition: &[Datum],
) -> Result<bool> {
    let row = table_columns(schema, files, partition, 1)?;
    Ok(filter.evaluate(1, &schema.fields, &|column| Ok(&row[column]))?.value(0))
}

/// The partition's values, and in place of every other column an empty one.
fn table_columns(
    schema: &Schema,
    files: &Files,
    partition: &[Datum],
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    let column = |(position, field): (usize, &Field)| match files
        .partition
        .iter()
        .position(|p| *p == position)
    {
        Some(slot) => partition[slot].to_array(field.kind(), rows),
        None => Ok(new_null_array(&arrow::datatypes::DataType::Null, 0)),
    };
    schema.fields.iter().enumerate().map(column).collect()
}

impl Reading {
    fn batches(self: Arc<Self>, file: Arc<(DatedFile, Vec<Datum>)>) -> Batches {
        let location = self.folder.locate(&file.0.path);
        let opened = async move {
            let stored = self.open(&file.0).await?;
            Ok::<_, Error>(stored.map(move |batch| self.finish(batch?, &file.1)))
        };
        let blame = move |error: Error| match error.to_string().contains(&location) {
            true => error,
            // The file is sound, but the table's types do not hold it.
            false if error.kind() == ErrorKind::InvalidInput => {
                error.within(format_args!("file {location}"))
            }
            false => error.in_file(&location),
        };
        stream::once(opened).try_flatten().map_err(blame).boxed()
    }

    /// Gives the `wanted` columns.
    async fn open(&self, file: &DatedFile) -> Result<Batches> {
        let stored = self.files.stored_fields(&self.context.schema);
        let wanted: Vec<_> = self.wanted.iter().map(|at| stored[*at].clone()).collect();
        let text =
            async || decompressed(&file.path, self.folder.read_up_to(&file.path, u64::MAX).await?);
        Ok(match &self.files.encoding {
            Encoding::Columnar(format) => self.open_columnar(*format, file, wanted).await?,
            Encoding::Csv(csv) => {
                stream::iter(csv.read(text().await?, stored, self.wanted.clone())).boxed()
            }
            Encoding::Json(dialect) => {
                let text = match dialect {
                    TextDialect::SparkMultiLine => json::as_lines(text().await?)?,
                    _ => text().await?,
                };
                stream::iter(json::read(text, stored, self.wanted.clone(), *dialect)).boxed()
            }
        })
    }

    async fn open_columnar(
        &self,
        format: Format,
        file: &DatedFile,
        fields: Vec<Field>,
    ) -> Result<Batches> {
        let has_local_instants = self.context.options.orc_timestamp_ltz_legacy_type();
        let file =
            ColumnarFile::open(format, &self.folder, &file.path, file.size, has_local_instants)
                .await?;
        let names = file.schema().fields().iter().map(|column| column.name().as_str());
        let wanted =
            fields.into_iter().map(|field| (position_of(&field.name, names.clone()), field));
        Ok(file.batches(wanted.collect(), BATCH_ROWS, selected))
    }

    fn finish(&self, batch: Batch, partition: &[Datum]) -> Result<Batch> {
        let schema = &self.context.schema;
        let mut all = table_columns(schema, &self.files, partition, batch.rows)?;
        for (at, column) in self.wanted.iter().zip(batch.columns) {
            all[self.files.stored[*at]] = column;
        }
        let passing =
            self.filter.evaluate(batch.rows, &schema.fields, &|column| Ok(&all[column]))?;
        Batch::new(self.columns.iter().map(|column| all[*column].clone()).collect(), batch.rows)
            .filter(passing)
    }
}
