//! Reads the rows of some primary keys.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::NullBuffer;
use futures::future::BoxFuture;

use crate::error::{Error, Result};
use crate::merge::{Column, RowRef, gather};
use crate::metadata::{Context, Snapshot};
use crate::read::{Keys, Probe};
use crate::scan;
use crate::types::columns::Batch;

pub(super) fn lookup<'a>(
    context: &'a Arc<Context>,
    keys: &'a RecordBatch,
) -> BoxFuture<'a, Result<RecordBatch>> {
    Box::pin(async move {
        context.options.check_readable()?;
        if context.layout.primary_key.is_empty() {
            return Err(Error::invalid("it has no primary key to look up"));
        }
        if scan::fallback_branch(context).is_some() {
            return Err(Error::unsupported("a lookup does not go with 'scan.fallback-branch'"));
        }
        let keys = typed_keys(context, keys)?;
        let file = scan::chosen_snapshot(context).await?;
        let context = context.for_snapshot(file.as_ref()).await?;
        let mut buckets = Snapshot::new(&context, file).buckets_for(&keys).await?;
        buckets.retain(|bucket| bucket.id.bucket >= 0);
        buckets.iter_mut().for_each(|b| b.files.retain(|file| !context.hides(&file.meta)));

        let (width, values) = (keys.columns.len(), context.all_columns());
        let probe = Probe::new(&context, keys, values.into_iter().map(Column::Table));
        let (mut parts, mut order) = (Vec::new(), Vec::new());
        for (mut found, part) in probe.read(&buckets).await?.into_iter().zip(0..) {
            order
                .extend(found.ranks.into_iter().zip(0..).map(|(n, row)| (n, RowRef { part, row })));
            parts.push(Batch::new(found.rows.columns.split_off(width), found.rows.rows));
        }
        order.sort_by_key(|(rank, _)| *rank);
        let (schema, order) =
            (context.schema.to_arrow(), Vec::from_iter(order.into_iter().map(|(_, row)| row)));
        if order.is_empty() {
            return Ok(RecordBatch::new_empty(schema));
        }
        let columns = gather(&parts, &order, schema.fields().len())?.columns;
        Ok(RecordBatch::try_new(schema, columns)?)
    })
}

/// A key with a null in it is left out, since no row has it.
fn typed_keys(context: &Context, given: &RecordBatch) -> Result<Keys> {
    let primary_key = &context.layout.primary_key;
    let column = |position: &usize| {
        let mut field = context.schema.fields[*position].clone();
        field.data_type.nullable = true;
        let missing = || Error::invalid(format!("the keys lack column `{}`", field.name));
        field.convert(given.column_by_name(&field.name).ok_or_else(missing)?)
    };
    let columns = primary_key.iter().map(column).collect::<Result<Vec<_>>>()?;
    let whole = columns.iter().fold(None, |all, c| NullBuffer::union(all.as_ref(), c.nulls()));
    let mut batch = Batch::new(columns, given.num_rows());
    if let Some(whole) = whole {
        batch = batch.filter(whole.into_inner())?;
    }
    Keys::new(primary_key, batch)
}
