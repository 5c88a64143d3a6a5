//! Finds a projection's columns in one data file, by field id, and converts them to today's types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int8Array, Int64Array, NullArray};
use arrow::datatypes::{Int8Type, Int64Type};

use crate::error::{Error, Result};
use crate::format::{ColumnsReader, OpenFile, RowRanges};
use crate::merge::Column;
use crate::metadata::Context;
use crate::spec::{DataFile, TableSchema};
use crate::types::columns::Batch;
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
    /// The positions of the columns that are decoded as light arrays.
    pub light: Vec<usize>,
}

/// Yields some columns of some rows of a file.
#[derive(Default)]
pub(super) struct FileColumns {
    sources: Vec<Source>,
    /// `None` if nothing needs decoding.
    reader: Option<ColumnsReader>,
    batch_rows: usize,
}

enum Source {
    /// `position` counts first the file's columns, and then the reader's.
    Stored {
        position: usize,
        stored: DataType,
        field: Field,
    },
    /// Passed on as it is decoded.
    Light {
        position: usize,
        stored: DataType,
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

    /// Has those of some table columns that can be so decoded come as light arrays.
    pub(super) fn lightened(self, columns: &[usize]) -> Result<Self> {
        let OpenFile::Parquet(file) = &self.file else { return Ok(self) };
        let light = |column: &usize| {
            let (position, kind) = self.unchanged_column(*column)?;
            Some((position, file.light_type(position, &kind.to_arrow())?))
        };
        let types = Vec::from_iter(columns.iter().filter_map(light));
        if types.is_empty() {
            return Ok(self);
        }
        let file = OpenFile::Parquet(file.with_types(&types)?);
        Ok(Self { file, light: types.into_iter().map(|(position, _)| position).collect(), ..self })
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
                Source::Stored { position, stored, .. } | Source::Light { position, stored } => {
                    Some((position, &*stored))
                }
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
        Ok(FileColumns { sources, reader, batch_rows })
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
            Some(position) if self.light.contains(&position) => {
                Ok(Source::Light { position, stored })
            }
            Some(position) => Ok(Source::Stored { position, stored, field }),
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

    /// The next rows, which start at `position` in the file and follow each other for `limit` rows.
    pub(super) async fn next(&mut self, position: u64, limit: u64) -> Result<Batch> {
        let limit = limit.min(self.batch_rows as u64) as usize;
        let decoded = match &mut self.reader {
            Some(reader) => reader.next(limit).await?,
            None => Batch::new(Vec::new(), limit),
        };
        let rows = decoded.rows;
        let column = |source: &Source| -> Result<ArrayRef> {
            Ok(match source {
                Source::Stored { position, stored, field } => {
                    let array = convert::from_file(
                        &decoded.columns[*position],
                        stored,
                        &field.data_type,
                    )
                    .map_err(|error| error.within(format_args!("column `{}`", field.name)))?;
                    if field.name == KIND_COLUMN {
                        let kinds = array.as_primitive::<Int8Type>().values();
                        RowKind::from_byte(kinds.iter().fold(0, |all, kind| all | kind))?;
                    }
                    array
                }
                Source::Light { position, .. } => decoded.columns[*position].clone(),
                Source::Absent(field) => field.convert(&(Arc::new(NullArray::new(rows)) as _))?,
                Source::Sequence(number) => Arc::new(Int64Array::from_value(*number, rows)),
                Source::Tracked { position: stored, first, step } => {
                    let stored =
                        stored.and_then(|at| decoded.columns[at].as_primitive_opt::<Int64Type>());
                    let number = |row: usize| {
                        let implied = || {
                            Some(
                                first.as_ref()?.wrapping_add((position as i64 + row as i64) * step),
                            )
                        };
                        stored
                            .filter(|all| all.is_valid(row))
                            .map(|all| all.value(row))
                            .or_else(implied)
                    };
                    Arc::new(Int64Array::from_iter((0..rows).map(number)))
                }
                Source::Inserts => Arc::new(Int8Array::from_value(RowKind::Insert as i8, rows)),
                Source::Position => {
                    Arc::new(Int64Array::from_iter_values((position as i64..).take(rows)))
                }
            })
        };
        Ok(Batch::new(self.sources.iter().map(column).collect::<Result<_>>()?, rows))
    }
}
