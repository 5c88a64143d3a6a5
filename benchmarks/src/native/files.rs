//! Plain Parquet through arrow-rs: the input of writes, and the floor of reads.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};

use super::sums::{self, Sums};
use super::{on_all_cores, timed};
use crate::data::Digest;
use crate::protocol::{Answer, BATCH_ROWS};

pub(super) fn scan(files: &[PathBuf]) -> Result<Answer> {
    // Paimon's own columns start with an underscore.
    let (batches, answer) = timed(|| {
        by_row_group(
            files,
            |name| !name.starts_with('_'),
            |reader| Ok(reader.collect::<Result<Vec<_>, _>>()?),
        )
    })?;
    Ok(Answer { digest: Some(Digest::of_batches(&batches.concat())?), ..answer })
}

pub(super) fn sum(files: &[PathBuf]) -> Result<Answer> {
    let (parts, answer) =
        timed(|| by_row_group(files, |name| sums::COLUMNS.contains(&name), Sums::of))?;
    Ok(Answer { sums: Some(Sums::total(&parts)), ..answer })
}

pub(crate) fn digest(file: &Path) -> Result<Digest> {
    read(file)?.map(|batch| Digest::of_batch(&batch?)).sum()
}

/// The rows of a file, cut into commits.
pub(super) fn read_commits(file: &Path, commit_rows: usize) -> Result<Vec<Vec<RecordBatch>>> {
    let mut commits: Vec<Vec<RecordBatch>> = Vec::new();
    let mut position = 0;
    for batch in read(file)? {
        let mut rest = batch?;
        while rest.num_rows() > 0 {
            let rows = rest.num_rows().min(commit_rows - position % commit_rows);
            commits.resize_with(position / commit_rows + 1, Vec::new);
            commits[position / commit_rows].push(rest.slice(0, rows));
            rest = rest.slice(rows, rest.num_rows() - rows);
            position += rows;
        }
    }
    Ok(commits)
}

fn read(file: &Path) -> Result<ParquetRecordBatchReader> {
    let builder =
        ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(file)?, footer(file)?);
    Ok(builder.with_batch_size(BATCH_ROWS).build()?)
}

/// Reads the `wanted` columns on all cores, a row group at a time, the largest first.
fn by_row_group<R: Send>(
    files: &[PathBuf],
    wanted: impl Fn(&str) -> bool + Sync,
    consume: impl Fn(ParquetRecordBatchReader) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut tasks = Vec::new();
    for file in files {
        let footer = footer(file)?;
        tasks.extend(
            (0..footer.metadata().num_row_groups()).map(|group| (file, footer.clone(), group)),
        );
    }
    tasks.sort_by_key(|(_, footer, group)| Reverse(footer.metadata().row_group(*group).num_rows()));
    on_all_cores(&tasks, |(file, footer, group)| {
        let fields = footer.schema().fields();
        let columns = (0..fields.len()).filter(|&index| wanted(fields[index].name()));
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(file)?, footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), columns))
                .with_row_groups(vec![*group])
                .with_batch_size(8192);
        consume(reader.build()?)
    })
}

/// A file's metadata, set to read text as `Utf8View`.
fn footer(file: &Path) -> Result<ArrowReaderMetadata> {
    let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(&File::open(file)?, options())?;
    let viewed = |field: &FieldRef| match field.data_type() {
        DataType::Utf8 => Arc::new(field.as_ref().clone().with_data_type(DataType::Utf8View)),
        _ => field.clone(),
    };
    let schema = Schema::new(plain.schema().fields().iter().map(viewed).collect::<Vec<_>>());
    Ok(ArrowReaderMetadata::try_new(
        plain.metadata().clone(),
        options().with_schema(Arc::new(schema)),
    )?)
}
