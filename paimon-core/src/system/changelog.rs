//! `$audit_log` and `$binlog`: a table's records with their kinds, retractions included.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int8Array, ListArray, StringViewArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType as ArrowType, Int8Type};
use futures::{StreamExt, TryStreamExt};

use crate::error::{Error, Result};
use crate::merge::Column;
use crate::metadata::Context;
use crate::predicate::Filter;
use crate::scan::{Batches, Query, Scan, ScanRequest, is_incremental};
use crate::types::columns::Batch;
use crate::types::{DataType, Field, RowKind, Schema, TypeKind};

/// `is_binlog` makes each column a list: of one value, or of an update's old and new values.
pub(super) fn schema(context: &Context, is_binlog: bool) -> Schema {
    let kind = Field::new(RowKind::COLUMN, DataType::new(TypeKind::STRING));
    let column = |field: &Field| {
        let list = TypeKind::Array(field.data_type.clone().with_nullable(true).into());
        let data_type = if is_binlog { DataType::new(list) } else { field.data_type.clone() };
        Field { data_type, default_value: None, ..field.clone() }
    };
    Schema::new([kind].into_iter().chain(context.schema.fields.iter().map(column)))
}

pub(super) async fn scan(
    context: &Arc<Context>,
    schema: &Schema,
    request: ScanRequest,
    is_binlog: bool,
) -> Result<Scan> {
    let shown = Arc::new(schema.to_arrow().project(&request.bind(schema)?.0)?);
    // With the kind last, the other columns have their positions in the table.
    let mut schema = schema.clone();
    schema.fields.rotate_left(1);
    let kind = schema.fields.len() - 1;
    let (columns, filter) = request.bind(&schema)?;
    let columns = match request.columns {
        Some(_) => columns,
        None => [kind].into_iter().chain(0..kind).collect(),
    };
    let (pushed, filter) = match is_binlog {
        true => (Filter::ALWAYS, filter),
        false => filter.split(&context.all_columns()),
    };
    let mut read = [columns.clone(), filter.columns(), vec![kind]].concat();
    read.sort_unstable();
    read.dedup();
    let pairs_updates = is_binlog && is_incremental(context);
    let keeps_rows = filter.is_always() && !pairs_updates;
    let column = |at: &usize| if *at == kind { Column::Kind } else { Column::Table(*at) };
    let query = Query {
        output: read.iter().map(column).collect(),
        filter: pushed,
        limit: request.limit.filter(|_| keeps_rows),
        target_splits: request.target_splits,
        whole_buckets: pairs_updates,
        ..Query::default()
    };
    let view = Arc::new(View { fields: schema.fields, read, columns, filter, is_binlog });
    let show = move |batches: Batches| {
        let view = view.clone();
        let batches = if pairs_updates { with_whole_updates(batches) } else { batches };
        batches.map(move |batch| view.show(batch?, pairs_updates)).boxed()
    };
    let scan = query.plan(context).await?.through(show).with_schema(shown);
    Ok(if keeps_rows { scan } else { scan.thinned(request.limit) })
}

/// Columns are given by their positions in `fields`.
struct View {
    fields: Vec<Field>,
    /// The columns of a batch that is read, ascending. The last is the kind.
    read: Vec<usize>,
    columns: Vec<usize>,
    filter: Filter,
    is_binlog: bool,
}

impl View {
    fn show(&self, mut batch: Batch, pairs_updates: bool) -> Result<Batch> {
        let stored = kinds(&batch);
        let is_first_half = |row: usize| {
            pairs_updates
                && stored.value(row) == RowKind::UpdateBefore as i8
                && stored.values().get(row + 1) == Some(&(RowKind::UpdateAfter as i8))
        };
        let last_rows: Vec<usize> = (0..batch.rows).filter(|row| !is_first_half(*row)).collect();
        batch.columns.pop();
        if self.is_binlog {
            let ends = last_rows.iter().map(|row| *row as i32 + 1);
            let offsets = OffsetBuffer::new([0].into_iter().chain(ends).collect());
            for (values, column) in batch.columns.iter_mut().zip(&self.read) {
                if let ArrowType::List(element) = self.fields[*column].kind().to_arrow() {
                    let lists = ListArray::try_new(element, offsets.clone(), values.clone(), None)?;
                    *values = Arc::new(lists);
                }
            }
        }
        let text = |row: &usize| RowKind::from_byte(stored.value(*row)).map(RowKind::as_str);
        let texts = last_rows.iter().map(text).collect::<Result<Vec<_>>>()?;
        batch.columns.push(Arc::new(StringViewArray::from_iter_values(texts)));

        let column = |column: usize| -> Result<&ArrayRef> {
            let at = self.read.binary_search(&column);
            Ok(&batch.columns[at.map_err(|_| Error::internal("a column was not read"))?])
        };
        let passing = self.filter.evaluate(last_rows.len(), &self.fields, &column)?;
        let shown = self.columns.iter().map(|at| column(*at).cloned()).collect::<Result<_>>()?;
        Batch::new(shown, last_rows.len()).filter(passing)
    }
}

fn kinds(batch: &Batch) -> Int8Array {
    batch.columns[batch.columns.len() - 1].as_primitive::<Int8Type>().clone()
}

/// Joins a batch that ends in `-U` with the next.
fn with_whole_updates(batches: Batches) -> Batches {
    let next = |mut batches: futures::stream::Fuse<Batches>| async move {
        let Some(mut batch) = batches.try_next().await? else { return Ok(None) };
        while kinds(&batch).values().last() == Some(&(RowKind::UpdateBefore as i8))
            && let Some(more) = batches.try_next().await?
        {
            batch = Batch::concat(&[batch, more])?;
        }
        Ok(Some((batch, batches)))
    };
    futures::stream::try_unfold(batches.fuse(), next).boxed()
}
