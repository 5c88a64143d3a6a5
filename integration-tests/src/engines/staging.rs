//! Rows as a writer's input.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use paimon_core::RowKind;
use parquet::arrow::ArrowWriter;
use tempfile::NamedTempFile;

use crate::value::to_batch;
use crate::{Change, Location, Row};

pub(super) fn has_kinds(changes: &[Change]) -> bool {
    changes.iter().any(|(kind, _)| *kind != RowKind::Insert)
}

/// With a column of row kinds, unless all rows are inserts.
pub(super) fn change_batch(table: &Location, changes: &[Change]) -> Result<RecordBatch> {
    let rows: Vec<&Row> = changes.iter().map(|(_, row)| row).collect();
    let values = to_batch(&table.definition.schema.to_arrow(), &rows)?;
    if !has_kinds(changes) {
        return Ok(values);
    }
    let kinds = StringArray::from_iter_values(changes.iter().map(|(kind, _)| kind.as_str()));
    let names = table.definition.schema.fields.iter().map(|field| field.name.as_str());
    let columns = names.zip(values.columns().iter().cloned());
    Ok(RecordBatch::try_from_iter(columns.chain([(RowKind::COLUMN, Arc::new(kinds) as ArrayRef)]))?)
}

/// Parquet holds values that SQL cannot spell.
pub(super) fn parquet_file(table: &Location, changes: &[Change]) -> Result<NamedTempFile> {
    let batch = change_batch(table, changes)?;
    let staged = NamedTempFile::with_suffix(".parquet")?;
    let mut file = ArrowWriter::try_new(File::create(staged.path())?, batch.schema(), None)?;
    file.write(&batch)?;
    file.close()?;
    Ok(staged)
}
