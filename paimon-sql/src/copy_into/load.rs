//! `COPY INTO table`. Which files have been loaded is committed with their rows, so none comes twice.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray,
};
use datafusion::arrow::compute::nullif;
use futures::TryStreamExt;
use paimon_core::{
    DataType, Field, Fit, FolderFile, ScanRequest, TypeKind, Write, WriteMode, files_in,
};
use regex::Regex;

use crate::error::{Failure, Result};
use crate::functions::time::assigned;
use crate::insert::target_columns;
use crate::syntax::{FileFormat, Load};
use crate::{Options, SqlSession};

impl SqlSession {
    pub(crate) async fn load(&self, statement: Load) -> Result<RecordBatch> {
        let Load { table, columns, location, format, pattern, is_forced } = statement;
        let table = self.catalogs.table_to_write(&table, Options::new()).await?;
        let targets = target_columns(&table, columns, &[])?;
        let pattern = pattern.as_deref().map(whole_name).transpose()?;
        let mut files = files_in(&location, &self.catalogs.storage_options()).await?;
        let Some(first) = files.first() else { return report(&[], &[]) };
        let source =
            format!("copy-into:{}", first.location.strip_suffix(&first.name).unwrap_or(&location));
        let before = table.source_position(&source).await?;
        let mut loaded =
            BTreeSet::from_iter(before.iter().flat_map(|all| all.split(' ')).map(str::to_owned));
        // What has left the folder is forgotten, so that the list grows no longer than the folder.
        if !location.ends_with(&first.name) {
            let present = BTreeSet::from_iter(files.iter().map(mark));
            loaded.retain(|file| present.contains(file));
        }
        files.retain(|file| pattern.as_ref().is_none_or(|pattern| pattern.is_match(&file.name)));
        let (mut write, mut counts) = (table.begin_write(WriteMode::Append).await?, Vec::new());
        write.set_fit(Fit::Assignment);
        for file in &files {
            let is_due = loaded.insert(mark(file)) || is_forced;
            let copied = if is_due {
                self.copy_file(file, &format, &targets, &mut write).await.map(Some)
            } else {
                Ok(None)
            };
            match copied {
                Ok(count) => counts.push(count),
                Err(failure) => {
                    if let Err(error) = write.abort().await {
                        tracing::warn!("files of a failed statement were left behind: {error}");
                    }
                    return Err(failure);
                }
            }
        }
        if counts.iter().any(Option::is_some) {
            let after = Vec::from_iter(loaded).join(" ");
            write.commit_with_position(&source, before.as_deref(), &after).await?;
        } else {
            write.abort().await?;
        }
        report(&files, &counts)
    }

    async fn copy_file(
        &self,
        file: &FolderFile,
        format: &FileFormat,
        targets: &[Field],
        write: &mut Write,
    ) -> Result<i64> {
        // CSV is read as text, since any field may be one of the texts for null.
        let is_csv = format.options.get("file.format").is_some_and(|kind| kind == "csv");
        let read_as = |field: &Field| match field.data_type.to_arrow() {
            own if is_csv && !own.is_nested() && !own.is_binary() => {
                Field::new(&field.name, DataType::new(TypeKind::STRING))
            }
            _ => Field::new(&field.name, field.data_type.clone()),
        };
        let rows =
            self.files_as_table(&file.location, format, targets.iter().map(read_as).collect())?;
        let (scan, mut count) = (rows.scan(ScanRequest::default()).await?, 0);
        let blame = |failure: Failure| failure.within(format_args!("file {}", file.location));
        for split in scan.splits() {
            let mut batches = scan.read(split);
            while let Some(batch) = batches.try_next().await? {
                count += batch.num_rows() as i64;
                let column = |(values, field): (&ArrayRef, &Field)| {
                    let values = self.loaded_column(values, field, &format.nulls)?;
                    Ok((field.name.clone(), values))
                };
                let columns =
                    Result::<Vec<_>>::from_iter(batch.columns().iter().zip(targets).map(column));
                let batch = RecordBatch::try_from_iter(columns.map_err(blame)?)?;
                write.write(batch).await.map_err(|error| blame(error.into()))?;
            }
        }
        Ok(count)
    }

    fn loaded_column(
        &self,
        values: &ArrayRef,
        field: &Field,
        nulls: &[String],
    ) -> Result<ArrayRef> {
        let Some(texts) = values.as_string_view_opt() else { return Ok(values.clone()) };
        let own = field.data_type.to_arrow();
        let is_null = |text: &str| {
            nulls.iter().any(|null| null == text) || text.is_empty() && !own.is_string()
        };
        let values = nullif(values, &BooleanArray::from_unary(texts, is_null))?;
        Ok(assigned(&values, &own, self.state.config_options())?)
    }
}

fn mark(file: &FolderFile) -> String {
    format!("{:x}", file.fingerprint)
}

/// Spark's literals need each backslash twice.
fn whole_name(pattern: &str) -> Result<Regex> {
    let whole = Regex::new(&format!(r"\A(?:{})\z", pattern.replace(r"\\", r"\")));
    whole.map_err(|_| Failure::invalid(format!("PATTERN '{pattern}' is no regular expression")))
}

/// A file without a count was skipped.
fn report(files: &[FolderFile], counts: &[Option<i64>]) -> Result<RecordBatch> {
    let status = |count: &Option<i64>| if count.is_some() { "LOADED" } else { "SKIPPED" };
    let rows: ArrayRef =
        Arc::new(Int64Array::from_iter_values(counts.iter().map(|it| it.unwrap_or(0))));
    Ok(RecordBatch::try_from_iter([
        (
            "file_name",
            Arc::new(StringArray::from_iter_values(files.iter().map(|it| &it.name))) as ArrayRef,
        ),
        ("status", Arc::new(StringArray::from_iter_values(counts.iter().map(status)))),
        ("rows_loaded", rows.clone()),
        ("rows_parsed", rows),
        ("errors_seen", Arc::new(Int64Array::from_value(0, files.len()))),
        ("first_error", Arc::new(StringArray::new_null(files.len()))),
    ])?)
}
