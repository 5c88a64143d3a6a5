//! A Parquet or ORC file, read by the types that it declares.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, TimestampMicrosecondArray,
    TimestampNanosecondArray, UInt32Array, new_null_array,
};
use arrow::compute::take;
use arrow::datatypes::{DataType as ArrowType, Decimal128Type, SchemaRef, TimeUnit};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::error::{Error, Result};
use crate::format::parquet::ParquetFile;
use crate::format::{Format, OpenFile};
use crate::storage::Storage;
use crate::types::columns::{Batch, map_leaves, retyped_leaves};
use crate::types::convert::{for_writing, int96_nanos};
use crate::types::{DataType, Field, Schema, TypeKind};

const SURVEY_ROWS: usize = 65_536;

type Select = fn(&ArrayRef, &TypeKind) -> Result<ArrayRef>;

/// An open file of columns. It has the rows of its row groups, whatever total its footer gives.
#[derive(Debug, Clone)]
pub struct ColumnarFile {
    file: OpenFile,
    schema: SchemaRef,
}

impl ColumnarFile {
    /// Opens a local Parquet file.
    pub async fn open_parquet(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
        let size = path.metadata().map_err(|error| Error::storage(error.to_string()))?.len();
        let parts =
            path.parent().and_then(Path::to_str).zip(path.file_name().and_then(|n| n.to_str()));
        let (folder, name) = parts.ok_or_else(|| Error::invalid("its path is not UTF-8"))?;
        let folder = Storage::connect(folder, &BTreeMap::new())?;
        Self::new(&OpenFile::Parquet(ParquetFile::open_once(&folder, name, size).await?))
    }

    pub(crate) async fn open(
        format: Format,
        folder: &Storage,
        path: &str,
        size: u64,
        has_local_instants: bool,
    ) -> Result<Self> {
        // Unlike a table's own, such a file can be replaced, so no cached footer will do.
        let folder = folder.with_small_cache();
        Self::new(&OpenFile::open(format, &folder, path, size, has_local_instants).await?)
    }

    fn new(file: &OpenFile) -> Result<Self> {
        let (file, schema) = file.as_declared()?;
        Ok(Self { file, schema })
    }

    /// The columns. INT96 counts as nanoseconds here; see [`int96_unit`](Self::int96_unit).
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.file.rows().unwrap_or(0)
    }

    /// Whether the footer's total is another, by which Arrow's own reader can miss rows.
    pub fn is_miscounted(&self) -> bool {
        matches!(&self.file, OpenFile::Parquet(file) if file.stated_rows() != self.rows() as i64)
    }

    /// The unit that a column's INT96 timestamps need, if it has any. That type has nanoseconds of
    /// any year, which no one unit holds, so the column is read to find out.
    pub async fn int96_unit(&self, column: usize) -> Result<Option<TimeUnit>> {
        let OpenFile::Parquet(file) = &self.file else { return Ok(None) };
        if !file.has_int96(column) {
            return Ok(None);
        }
        let mut batches = self.decoded(vec![column], SURVEY_ROWS);
        // Spark has only microseconds.
        while !file.is_from_spark()
            && let Some(batch) = batches.try_next().await?
        {
            let found = self.with_timestamps(column, &batch.columns[0]);
            let is_fine = |kind: &TypeKind| kind.timestamp_precision() == Some(9);
            // A value that no unit holds is refused when it is read, with its row.
            let found = found.and_then(|array| DataType::from_arrow(array.data_type()));
            if !found.is_ok_and(|found| found.kind.find(&is_fine).is_none()) {
                return Ok(Some(TimeUnit::Nanosecond));
            }
        }
        Ok(Some(TimeUnit::Microsecond))
    }

    /// The field that holds every value of a column, given its [`int96_unit`](Self::int96_unit).
    pub fn field(&self, column: usize, int96_unit: Option<TimeUnit>) -> Result<Field> {
        Field::from_arrow(&retyped_leaves(&self.schema.fields()[column], &|leaf| {
            match (leaf, int96_unit) {
                (ArrowType::Timestamp(TimeUnit::Nanosecond, zone), Some(unit)) => {
                    ArrowType::Timestamp(unit, zone.clone())
                }
                // As for any column without values.
                (ArrowType::Null, _) => ArrowType::Utf8View,
                _ => leaf.clone(),
            }
        }))
    }

    /// `targets` has for each of the file's columns the field that it fills, or none to leave it
    /// out. A value that would be changed to fit is an error that names its row and column.
    pub fn read(
        &self,
        targets: &[Option<Field>],
        batch_rows: usize,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let wanted =
            targets.iter().enumerate().filter_map(|(at, to)| Some((Some(at), to.clone()?)));
        let schema = Schema::new(targets.iter().flatten().cloned()).to_arrow();
        let label = move |batch: Result<Batch>| {
            let Batch { columns, rows } = batch?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
        };
        self.batches(wanted.collect(), batch_rows, |array, _| Ok(array.clone())).map(label).boxed()
    }

    /// `wanted` are fields, each with the position of its column if the file has one. `select`
    /// gives what is to be converted of a column.
    pub(crate) fn batches(
        &self,
        wanted: Vec<(Option<usize>, Field)>,
        batch_rows: usize,
        select: Select,
    ) -> BoxStream<'static, Result<Batch>> {
        let mut positions = Vec::from_iter(wanted.iter().filter_map(|(at, _)| *at));
        positions.sort_unstable();
        positions.dedup();
        let (decoded, file, mut before) =
            (self.decoded(positions.clone(), batch_rows), self.clone(), 0);
        let convert = move |batch: Result<Batch>| {
            let batch = batch?;
            let column = |(at, field): &(Option<usize>, Field)| {
                let Some(at) = *at else {
                    return Ok(new_null_array(&field.data_type.to_arrow(), batch.rows));
                };
                let array = &batch.columns[positions.partition_point(|known| *known < at)];
                let convert = |array: &ArrayRef| file.converted(at, array, field, select);
                convert(array).map_err(|error| {
                    let alone = |row| convert(&take(array, &UInt32Array::from(vec![row]), None)?);
                    let first =
                        (0..batch.rows as u32).find_map(|row| Some((row, alone(row).err()?)));
                    let (row, error) = first.unwrap_or((0, error));
                    let row = before + row as usize + 1;
                    error.within(format_args!("row {row}, column `{}`", field.name))
                })
            };
            let columns = wanted.iter().map(column).collect::<Result<_>>()?;
            before += batch.rows;
            Ok(Batch::new(columns, batch.rows))
        };
        decoded.map(convert).boxed()
    }

    fn converted(
        &self,
        column: usize,
        array: &ArrayRef,
        to: &Field,
        select: Select,
    ) -> Result<ArrayRef> {
        let array =
            for_writing(&select(&self.with_timestamps(column, array)?, to.kind())?, &to.data_type)?;
        match &self.file {
            OpenFile::Orc(file) => file.as_written(&array, &to.data_type),
            _ => Ok(array),
        }
    }

    /// Ascending columns, in which timestamps are INT96 or nanoseconds as decimals.
    fn decoded(&self, columns: Vec<usize>, batch_rows: usize) -> BoxStream<'static, Result<Batch>> {
        let (wide, total) = (DataType::new(TypeKind::Decimal(38, 9)), self.rows());
        let columns = Vec::from_iter(columns.into_iter().map(|at| (at, wide.clone())));
        let reader = (!columns.is_empty())
            .then(|| self.file.columns(columns, &(0..total).into(), batch_rows, 1));
        let batches = stream::try_unfold((reader, total), move |(mut reader, left)| async move {
            let limit = left.min(batch_rows as u64) as usize;
            let batch = match &mut reader {
                _ if left == 0 => return Ok(None),
                Some(reader) => reader.next(limit).await?,
                None => Batch::new(Vec::new(), limit),
            };
            let left = left - batch.rows as u64;
            Ok(Some((batch, (reader, left))))
        });
        batches.boxed()
    }

    fn with_timestamps(&self, column: usize, array: &ArrayRef) -> Result<ArrayRef> {
        if array.data_type().equals_datatype(self.schema.field(column).data_type())
            || matches!(&self.file, OpenFile::Parquet(file) if !file.has_int96(column))
        {
            return Ok(array.clone());
        }
        map_leaves(array, self.field(column, None)?.kind(), &|leaf, kind| match (
            leaf.as_fixed_size_binary_opt(),
            leaf.as_primitive_opt::<Decimal128Type>(),
        ) {
            _ if kind.timestamp_precision().is_none() => Ok(leaf.clone()),
            (Some(int96), _) => timestamps(int96.iter().map(|bytes| int96_nanos(bytes?)).collect()),
            (_, Some(nanos)) => timestamps(nanos.iter().collect()),
            _ => Ok(leaf.clone()),
        })
    }
}

/// In microseconds, unless a value has finer digits.
fn timestamps(nanos: Vec<Option<i128>>) -> Result<ArrayRef> {
    let is_fine = nanos.iter().flatten().any(|nanos| nanos % 1_000 != 0);
    let steps = |nanos: i128| {
        i64::try_from(if is_fine { nanos } else { nanos / 1_000 }).map_err(|_| {
            Error::invalid(match is_fine {
                true => "nanoseconds can be held only for timestamps of the years 1677 to 2262",
                false => "a timestamp is more than 290,000 years away from 1970",
            })
        })
    };
    let steps = nanos.into_iter().map(|nanos| nanos.map(steps).transpose());
    Ok(match is_fine {
        true => Arc::new(steps.collect::<Result<TimestampNanosecondArray>>()?),
        false => Arc::new(steps.collect::<Result<TimestampMicrosecondArray>>()?),
    })
}
