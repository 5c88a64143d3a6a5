//! A file to load, in any format, with the columns that its folders give it.

mod columns;
mod folders;
mod listing;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Fields, Schema as ArrowSchema, TimeUnit};
pub use columns::{Role, common_columns};
pub use folders::FolderColumn;
use futures::TryStreamExt;
pub use listing::{files_at, files_matching};
use paimon_core::foreign::ColumnarFile;
use paimon_core::{Field, Result, Schema, TypeKind, block_on};

use crate::{Format, ReadOptions, TextFile, in_file};

/// A file whose columns are known. Its calls block, and its errors name it.
#[derive(Debug)]
pub struct InputFile {
    path: PathBuf,
    /// The file's own columns, and then those of `folders`.
    names: Vec<String>,
    folders: Vec<FolderColumn>,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    Text(Box<TextFile>),
    /// It is opened again to be read, since the footers of many files take much memory.
    Parquet {
        kinds: Vec<Result<Option<TypeKind>>>,
        plain_rows: Option<u64>,
        bytes_read: Arc<AtomicU64>,
    },
}

impl InputFile {
    /// Reads as much as it takes to know the columns.
    pub fn open(path: PathBuf, format: Format, options: ReadOptions) -> Result<Self> {
        let blame = |error| in_file(error, &path);
        let (mut names, contents) = match format {
            Format::Parquet => {
                block_on(survey_parquet(&path, options.bytes_read)).map_err(blame)?
            }
            _ => {
                let file = TextFile::open(&path, format, options)?;
                (file.names().map(Into::into).collect(), Contents::Text(Box::new(file)))
            }
        };
        let folders = FolderColumn::all(&path, &names).map_err(blame)?;
        names.extend(folders.iter().map(|folder| folder.name.clone()));
        Ok(Self { path, names, folders, contents })
    }

    /// As it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's own columns, and then its [`folders`](Self::folders).
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The folders in its path that are named as `dt=2026-01-01` is, unless it has such a column.
    pub fn folders(&self) -> &[FolderColumn] {
        &self.folders
    }

    /// The rows of a Parquet file that Arrow's reader gets right, if it takes INT96 as microseconds.
    pub fn plain_rows(&self) -> Option<u64> {
        match self.contents {
            Contents::Parquet { plain_rows, .. } => plain_rows,
            Contents::Text(_) => None,
        }
    }

    /// `None` for a column without values.
    fn kind(&self, column: usize, role: Role) -> Result<Option<TypeKind>> {
        match (column.checked_sub(self.own_columns()), &self.contents) {
            (Some(folder), _) => Ok(self.folders[folder].kind()),
            (None, Contents::Text(file)) => file.guess(column, role == Role::Key),
            (None, Contents::Parquet { kinds, .. }) => {
                kinds[column].clone().map_err(|error| in_file(error, &self.path))
            }
        }
    }

    fn own_columns(&self) -> usize {
        self.names.len() - self.folders.len()
    }

    /// Hands over batches of at most `rows` rows, for as long as `consume` returns true.
    ///
    /// `targets` has for each of the [`names`](Self::names) the field that it fills, or none to
    /// leave it out. A value that does not fit exactly is an error.
    pub fn read(
        &self,
        targets: &[Option<Field>],
        rows: usize,
        consume: &mut dyn FnMut(RecordBatch) -> bool,
    ) -> Result<()> {
        let (own, of_folders) = targets.split_at(self.own_columns().min(targets.len()));
        let mut outcome = Ok(());
        let mut complete = |batch| match self.with_folders(batch, of_folders) {
            Ok(batch) => consume(batch),
            Err(error) => {
                outcome = Err(in_file(error, &self.path));
                false
            }
        };
        match &self.contents {
            Contents::Text(file) => file.read(own, rows, &mut complete)?,
            Contents::Parquet { bytes_read, .. } => {
                read_parquet(&self.path, own, rows, bytes_read, &mut complete)
                    .map_err(|error| in_file(error, &self.path))?;
            }
        }
        outcome
    }

    fn with_folders(&self, batch: RecordBatch, targets: &[Option<Field>]) -> Result<RecordBatch> {
        let (own, mut columns, rows) = batch.into_parts();
        for (folder, field) in self.folders.iter().zip(targets) {
            columns.extend(field.as_ref().map(|field| folder.array(field, rows)).transpose()?);
        }
        let added = Schema::new(targets.iter().flatten().cloned()).to_arrow();
        let fields = Fields::from_iter(own.fields().iter().chain(added.fields()).cloned());
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            Arc::new(ArrowSchema::new(fields)),
            columns,
            &options,
        )?)
    }
}

async fn survey_parquet(
    path: &Path,
    bytes_read: Arc<AtomicU64>,
) -> Result<(Vec<String>, Contents)> {
    let file = ColumnarFile::open_parquet(path).await?;
    let (mut names, mut kinds, mut is_plain) = (Vec::new(), Vec::new(), !file.is_miscounted());
    for (column, field) in file.schema().fields().iter().enumerate() {
        let unit = file.int96_unit(column).await?;
        is_plain &= unit != Some(TimeUnit::Nanosecond);
        names.push(field.name().clone());
        let has_values = !field.data_type().is_null();
        kinds
            .push(file.field(column, unit).map(|field| has_values.then_some(field.data_type.kind)));
    }
    Ok((names, Contents::Parquet { kinds, plain_rows: is_plain.then(|| file.rows()), bytes_read }))
}

/// `consume` is called outside of `block_on`, so that it can block too.
fn read_parquet(
    path: &Path,
    targets: &[Option<Field>],
    rows: usize,
    bytes_read: &AtomicU64,
    consume: &mut dyn FnMut(RecordBatch) -> bool,
) -> Result<()> {
    let file = block_on(ColumnarFile::open_parquet(path))?;
    if file.schema().fields().len() != targets.len() {
        return Err(crate::invalid("it changed while it was read"));
    }
    let bytes_a_row = path.metadata().map_or(0, |file| file.len()) as f64 / file.rows() as f64;
    let mut batches = file.read(targets, rows);
    while let Some(batch) = block_on(batches.try_next())? {
        bytes_read.fetch_add((batch.num_rows() as f64 * bytes_a_row) as u64, Ordering::Relaxed);
        if !consume(batch) {
            break;
        }
    }
    Ok(())
}
