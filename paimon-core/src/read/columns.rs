//! Finds a projection's columns in one data file, by field id, and converts them to today's types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int8Array, Int64Array, NullArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Int8Type, Int64Type};

use crate::error::{Error, Result};
use crate::format::parquet::ParquetFile;
use crate::format::{ColumnsReader, OpenFile, RowRanges, RowTest};
use crate::merge::Column;
use crate::metadata::Context;
use crate::spec::{DataFile, TableSchema};
use crate::types::columns::{Batch, is_light};
use crate::types::picks::Picks;
use crate::types::{DataType, Field, RowKind, TypeKind, convert};

pub(crate) const SEQUENCE_COLUMN: &str = "_SEQUENCE_NUMBER";
pub(crate) const ROW_ID_COLUMN: &str = "_ROW_ID";
pub(crate) const KIND_COLUMN: &str = "_VALUE_KIND";

/// An open data file with the schema that it was written under.
pub(super) struct StoredFile {
    pub context: Arc<Context>,
    pub file: OpenFile,
    pub meta: Arc<DataFile>,
    pub schema: Arc<TableSchema>,
    pub depth: usize,
    /// The table columns that may come as light arrays.
    pub light: Vec<usize>,
}

/// Yields some columns of some rows of a file.
#[derive(Default)]
pub(super) struct FileColumns {
    sources: Vec<Source>,
    /// `None` if nothing needs decoding.
    reader: Option<ColumnsReader>,
    batch_rows: usize,
    /// Where the current rows start in the file, and how many they are.
    position: u64,
    rows: usize,
}

enum Source {
    /// `position` counts first the file's columns, and then the reader's.
    Stored {
        position: usize,
        stored: DataType,
        field: Field,
        may_be_light: bool,
    },
    /// Added to the table after the file was written.
    Absent(Field),
    Sequence(i64),
    Inserts,
    Position,
    /// A number of row tracking. Compaction stores it; a null, or no column, stands for `first`
    /// plus `step` for each row before.
    Tracked {
        position: Option<usize>,
        first: Option<i64>,
        step: i64,
    },
}

/// A field as a file has it, if it does.
pub(super) fn stored_field<'a>(
    field: &Field,
    meta: &DataFile,
    schema: &'a TableSchema,
) -> Option<&'a Field> {
    let is_written =
        |old: &&Field| meta.write_columns.as_ref().is_none_or(|all| all.contains(&old.name));
    schema.definition.fields.iter().find(|old| old.id == field.id).filter(is_written)
}

impl StoredFile {
    /// A table column's position in the file, if it is there with today's type.
    pub(super) fn unchanged_column(&self, column: usize) -> Option<(usize, &TypeKind)> {
        let field = &self.context.schema.fields[column];
        let old = self.old_field(field).filter(|old| old.kind() == field.kind())?;
        Some((self.file.find(&old.name)?, field.kind()))
    }

    /// With `exact_kinds` unset, `+U` may read as `+I`.
    pub(super) fn read(
        &self,
        columns: &[Column],
        rows: &RowRanges,
        exact_kinds: bool,
    ) -> Result<FileColumns> {
        let sources = columns.iter().map(|column| self.source(*column, exact_kinds));
        let mut sources = sources.collect::<Result<Vec<_>>>()?;
        let number = DataType::new(TypeKind::BigInt);
        let mut positions: Vec<(&mut usize, &DataType)> = (sources.iter_mut())
            .filter_map(|source| match source {
                Source::Stored { position, stored, .. } => Some((position, &*stored)),
                Source::Tracked { position: Some(position), .. } => Some((position, &number)),
                _ => None,
            })
            .collect();
        positions.sort_by_key(|(position, _)| **position);
        let wanted: Vec<(usize, DataType)> = positions
            .into_iter()
            .zip(0..)
            .map(|((position, stored), rank)| (std::mem::replace(position, rank), stored.clone()))
            .collect();
        let batch_rows = self.batch_rows();
        let reader =
            (!wanted.is_empty()).then(|| self.file.columns(wanted, rows, batch_rows, self.depth));
        Ok(FileColumns { sources, reader, batch_rows, position: 0, rows: 0 })
    }

    /// Fewer for wide rows, so that a batch stays a few megabytes.
    fn batch_rows(&self) -> usize {
        let fitting = (4 << 20) / (self.meta.size / self.meta.rows.max(1)).max(1);
        let chosen = self.context.options.read_batch_size().map(|rows| rows as usize);
        chosen.unwrap_or(fitting.min(8192) as usize).max(1)
    }

    fn old_field(&self, field: &Field) -> Option<&Field> {
        stored_field(field, &self.meta, &self.schema)
    }

    fn source(&self, column: Column, exact_kinds: bool) -> Result<Source> {
        let stored = |name: &str, stored: DataType, field: Field| match self.file.find(name) {
            Some(position) => {
                // A file that was brought in from elsewhere may have other types than its schema.
                let is_exact =
                    |file: &ParquetFile| *file.type_of(position) == field.kind().to_arrow();
                let may_be_light = stored.kind == *field.kind()
                    && matches!(&self.file, OpenFile::Parquet(file) if is_exact(file))
                    && matches!(column, Column::Table(own) if self.light.contains(&own));
                Ok(Source::Stored { position, stored, field, may_be_light })
            }
            None => Err(Error::corrupt(format!("it lacks column `{name}`"))),
        };
        let system = |name: &str, kind: TypeKind| {
            let data_type = DataType::new(kind).with_nullable(false);
            stored(name, data_type.clone(), Field::new(name, data_type))
        };
        let (meta, has_key) = (&self.meta, self.context.layout.has_key());
        let tracked = |name, first, step| {
            let position = self.file.find(name).filter(|_| !matches!(self.file, OpenFile::Blob(_)));
            Ok(Source::Tracked { position, first, step })
        };
        match column {
            Column::Position => Ok(Source::Position),
            Column::RowId => tracked(ROW_ID_COLUMN, meta.first_row_id, 1),
            Column::Sequence if self.context.options.row_tracking_enabled() => {
                tracked(SEQUENCE_COLUMN, Some(meta.max_sequence), 0)
            }
            Column::Sequence if !has_key || meta.min_sequence == meta.max_sequence => {
                Ok(Source::Sequence(meta.min_sequence))
            }
            Column::Sequence => system(SEQUENCE_COLUMN, TypeKind::BigInt),
            Column::Kind if !has_key || !exact_kinds && !meta.may_hold_retractions() => {
                Ok(Source::Inserts)
            }
            Column::Kind => system(KIND_COLUMN, TypeKind::TinyInt),
            Column::Table(column) => {
                let field = self.context.schema.fields[column].clone();
                match self.old_field(&field) {
                    Some(old) => stored(&old.name, old.data_type.clone(), field),
                    None => Ok(Source::Absent(field)),
                }
            }
        }
    }
}

impl FileColumns {
    pub(super) fn take_bytes_read(&mut self) -> u64 {
        self.reader.as_mut().map_or(0, ColumnsReader::take_bytes_read)
    }

    /// Moves on to some rows that start at `position` in the file and follow each other for `limit`
    /// rows, and gives their number.
    pub(super) async fn advance(&mut self, position: u64, limit: u64) -> Result<usize> {
        let limit = limit.min(self.batch_rows as u64) as usize;
        self.rows = match &mut self.reader {
            Some(reader) => reader.advance(limit).await?,
            None => limit,
        };
        self.position = position;
        Ok(self.rows)
    }

    /// Which of the current rows pass. A column must always get the same test.
    pub(super) fn test(&mut self, index: usize, test: RowTest) -> Result<BooleanBuffer> {
        match (&self.sources[index], &mut self.reader) {
            (Source::Stored { position, stored, field, .. }, Some(reader))
                if stored.kind == *field.kind() =>
            {
                // The test is also asked about a null that no row may have.
                let nullable =
                    Field { data_type: stored.clone().with_nullable(true), ..field.clone() };
                reader.test(*position, &|array| test(&converted(array, stored, &nullable)?))
            }
            _ => test(&self.column(index, &Picks::all(self.rows))?),
        }
    }

    /// The first `width` columns of the picked ones of the current rows.
    pub(super) fn batch(&mut self, width: usize, picks: &Picks) -> Result<Batch> {
        let columns = (0..width.min(self.sources.len())).map(|index| self.column(index, picks));
        Ok(Batch::new(columns.collect::<Result<_>>()?, picks.rows))
    }

    fn column(&mut self, index: usize, picks: &Picks) -> Result<ArrayRef> {
        let (rows, start) = (picks.rows, self.position as i64);
        let mut decoded = |position: usize, may_be_light| match &mut self.reader {
            Some(reader) => reader.column(position, picks, may_be_light),
            None => Err(Error::internal("a stored column has no reader")),
        };
        let positions = || match picks.places() {
            Some(places) => places.unary::<_, Int64Type>(|place| start + i64::from(place)),
            None => Vec::from_iter(start..start + rows as i64).into(),
        };
        Ok(match &self.sources[index] {
            Source::Stored { position, stored, field, may_be_light } => {
                let array = decoded(*position, *may_be_light)?;
                if *may_be_light && is_light(&array) {
                    return Ok(array);
                }
                let array = converted(&array, stored, field)?;
                if field.name == KIND_COLUMN {
                    let kinds = array.as_primitive::<Int8Type>().values();
                    RowKind::from_byte(kinds.iter().fold(0, |all, kind| all | kind))?;
                }
                array
            }
            Source::Absent(field) => field.convert(&(Arc::new(NullArray::new(rows)) as _))?,
            Source::Sequence(number) => Arc::new(Int64Array::from_value(*number, rows)),
            Source::Tracked { position, first, step } => {
                let stored = position.map(|position| decoded(position, false)).transpose()?;
                let stored = stored.as_ref().and_then(|all| all.as_primitive_opt::<Int64Type>());
                let number = |(row, position): (usize, &i64)| {
                    let implied = || Some(first.as_ref()?.wrapping_add(position * step));
                    stored
                        .filter(|all| all.is_valid(row))
                        .map(|all| all.value(row))
                        .or_else(implied)
                };
                Arc::new(Int64Array::from_iter(positions().values().iter().enumerate().map(number)))
            }
            Source::Inserts => Arc::new(Int8Array::from_value(RowKind::Insert as i8, rows)),
            Source::Position => Arc::new(positions()),
        })
    }
}

fn converted(array: &ArrayRef, stored: &DataType, field: &Field) -> Result<ArrayRef> {
    convert::from_file(array, stored, &field.data_type)
        .map_err(|error| error.within(format_args!("column `{}`", field.name)))
}
