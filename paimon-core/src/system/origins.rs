//! `$origins`: a table's rows, each with the file, partition and bucket that it lies in.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray, new_null_array};
use arrow::datatypes::DataType as ArrowType;
use futures::StreamExt;

use super::row_tracking::shown;
use crate::error::{Error, Result};
use crate::merge::Column;
use crate::metadata::Context;
use crate::read::Section;
use crate::scan::{Query, Scan, ScanRequest, ScanStatistics, Split};
use crate::types::columns::Batch;
use crate::types::{DataType, Datum, Field, Schema, TypeKind};

/// The positions of the added columns among them.
const FILE_PATH: usize = 0;
const ROW_INDEX: usize = 1;
const BUCKET: usize = 2;

/// The added columns have Spark's names.
pub(super) fn schema(context: &Context) -> Schema {
    let fields = &context.schema.fields;
    let partition = Vec::from_iter(context.layout.partition.iter().map(|at| fields[*at].clone()));
    let added = [
        ("file_path", TypeKind::STRING),
        ("row_index", TypeKind::BigInt),
        ("bucket", TypeKind::Int),
        (
            "partition",
            if partition.is_empty() { TypeKind::STRING } else { TypeKind::Row(partition) },
        ),
    ];
    let added =
        added.map(|(name, kind)| Field::new(format!("__paimon_{name}"), DataType::new(kind)));
    Schema::new(fields.iter().cloned().chain(added))
}

pub(super) async fn scan(
    context: &Arc<Context>,
    schema: &Schema,
    request: ScanRequest,
) -> Result<Scan> {
    let (columns, filter) = request.bind(schema)?;
    let (pushed, filter) = filter.split(&context.all_columns());
    let (read, width) = ([columns.clone(), filter.columns()].concat(), context.schema.fields.len());
    let stored = |at: &usize| match at.checked_sub(width) {
        None => Some(Column::Table(*at)),
        Some(added) => (added == ROW_INDEX).then_some(Column::Position),
    };
    let output = read.iter().filter_map(stored).collect();
    let query = Query { output, filter: pushed, ..Query::default() };
    let (context, snapshot_id, sections) = query.sections(context).await?;
    let context = &context;
    let needs_one_file = read.contains(&(width + FILE_PATH)) || read.contains(&(width + ROW_INDEX));
    if needs_one_file && sections.iter().any(|section| section.files.len() != 1) {
        return Err(Error::invalid(
            "a row that is merged from several files has no file path or row index; compact the \
             table first",
        ));
    }
    let (reader, mut splits) = (Arc::new(query.reader(context)), Vec::new());
    for section in sections {
        let constant = |at: &usize| match stored(at) {
            Some(_) => Ok(None),
            None => origin(context, &section, at - width, schema.fields[*at].kind()).map(Some),
        };
        let constants: Arc<[_]> = read.iter().map(constant).collect::<Result<_>>()?;
        let (reader, rows) = (reader.clone(), section.files.iter().map(|it| it.meta.rows).sum());
        splits.push(Split::new(rows, move || {
            let constants = constants.clone();
            reader.read(vec![section.clone()]).map(move |batch| with(&constants, batch?)).boxed()
        }));
    }
    let statistics =
        ScanStatistics { rows: splits.iter().map(Split::rows).sum(), ..Default::default() };
    let scan = Scan::new(context, snapshot_id, splits, statistics, &query);
    Ok(shown(scan, schema, &columns, read, filter)?.thinned(request.limit))
}

/// The one value that an added column has in a section.
fn origin(context: &Context, section: &Section, added: usize, kind: &TypeKind) -> Result<ArrayRef> {
    match (added, &section.files[..], &section.partition, kind.to_arrow()) {
        (FILE_PATH, [file], ..) => {
            let inside =
                || context.storage.locate(&format!("{}/{}", section.folder, file.meta.name));
            let path = file.meta.external_path.clone().unwrap_or_else(inside);
            Ok(Arc::new(arrow::array::StringViewArray::from(vec![path])))
        }
        (BUCKET, ..) => {
            let number = section.folder.rsplit('-').next().and_then(|number| number.parse().ok());
            number.map_or(Datum::Null, Datum::Int).to_array(kind, 1)
        }
        (_, _, Some(partition), ArrowType::Struct(fields)) => {
            let values = context.partition_values(partition)?;
            let values = values.iter().zip(context.layout.partition_kinds.iter());
            let arrays = values.map(|(value, kind)| value.to_array(kind, 1));
            Ok(Arc::new(StructArray::try_new(fields, arrays.collect::<Result<_>>()?, None)?))
        }
        (.., other) => Ok(new_null_array(&other, 1)),
    }
}

/// The batch's columns in the places that have no constant.
fn with(constants: &[Option<ArrayRef>], batch: Batch) -> Result<Batch> {
    let first = arrow::array::UInt32Array::from_value(0, batch.rows);
    let mut stored = batch.columns.into_iter();
    let columns = constants.iter().map(|constant| match constant {
        Some(value) => Ok(arrow::compute::take(value, &first, None)?),
        None => stored.next().ok_or_else(|| Error::internal("a column was not read")),
    });
    Ok(Batch::new(columns.collect::<Result<_>>()?, batch.rows))
}
