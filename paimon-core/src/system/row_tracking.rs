//! `$row_tracking`: a table's rows, each with its id and the snapshot that last changed it.

use std::sync::Arc;

use futures::StreamExt;

use crate::error::{Error, Result};
use crate::merge::Column;
use crate::metadata::Context;
use crate::predicate::Filter;
use crate::read::{ROW_ID_COLUMN, SEQUENCE_COLUMN};
use crate::scan::{Batches, Query, Scan, ScanRequest};
use crate::types::columns::Batch;
use crate::types::{DataType, Field, Schema, TypeKind};

pub(super) fn schema(context: &Context) -> Result<Schema> {
    if !context.options.row_tracking_enabled() {
        return Err(Error::invalid("`$row_tracking` needs 'row-tracking.enabled'"));
    }
    let numbers = [ROW_ID_COLUMN, SEQUENCE_COLUMN]
        .map(|name| Field::new(name, DataType::new(TypeKind::BigInt)));
    Ok(Schema::new(context.schema.fields.iter().cloned().chain(numbers)))
}

pub(super) async fn scan(
    context: &Arc<Context>,
    schema: &Schema,
    request: ScanRequest,
) -> Result<Scan> {
    let (columns, filter) = request.bind(schema)?;
    let (pushed, filter) = filter.split(&context.all_columns());
    let read = [columns.clone(), filter.columns()].concat();
    let column = |at: &usize| match at.checked_sub(context.schema.fields.len()) {
        None => Column::Table(*at),
        Some(0) => Column::RowId,
        Some(_) => Column::Sequence,
    };
    let (output, target_splits) = (read.iter().map(column).collect(), request.target_splits);
    let scan =
        Query { output, filter: pushed, target_splits, ..Query::default() }.plan(context).await?;
    Ok(shown(scan, schema, &columns, read, filter)?.thinned(request.limit))
}

/// Takes a scan of the columns `read`, which start with the wanted `columns`, and applies `filter`.
pub(super) fn shown(
    scan: Scan,
    schema: &Schema,
    columns: &[usize],
    read: Vec<usize>,
    filter: Filter,
) -> Result<Scan> {
    let shown = Arc::new(schema.to_arrow().project(columns)?);
    let (fields, width) = (schema.fields.clone(), columns.len());
    let show = Arc::new(move |batch: Batch| {
        let tested = |column| {
            let at = read.iter().position(|known| *known == column);
            at.map(|at| &batch.columns[at]).ok_or_else(|| Error::internal("a column was not read"))
        };
        let passing = filter.evaluate(batch.rows, &fields, &tested)?;
        Batch::new(batch.columns[..width].to_vec(), batch.rows).filter(passing)
    });
    let step = move |batches: Batches| {
        let show = show.clone();
        batches.map(move |batch| show(batch?)).boxed()
    };
    Ok(scan.through(step).with_schema(shown))
}
