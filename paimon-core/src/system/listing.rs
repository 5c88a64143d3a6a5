//! System tables whose rows are worked out from metadata when a scan is planned.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, ListArray, StringViewArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType as ArrowType;
use async_trait::async_trait;
use futures::StreamExt;
use futures::future::BoxFuture;
use serde_json::Value;

use crate::error::Result;
use crate::metadata::Context;
use crate::scan::{Query, Scan, ScanRequest, ScanStatistics, Split};
use crate::types::Schema;
use crate::types::columns::Batch;

/// Each row is an array of its cells, as is a `ROW`; cells left off the end are null. A timestamp is in milliseconds.
pub(super) type Rows = Vec<Value>;

#[derive(Debug)]
pub(super) struct Listing {
    pub name: &'static str,
    /// As in `CREATE TABLE`.
    pub columns: &'static str,
    pub rows: for<'a> fn(&'a Context) -> BoxFuture<'a, Result<Rows>>,
}

/// A listing that is of a whole catalog.
#[async_trait]
pub(crate) trait CatalogListing: Send + Sync + std::fmt::Debug {
    fn columns(&self) -> &'static str;

    async fn rows(&self) -> Result<Rows>;
}

pub(crate) fn scan(
    context: &Context,
    schema: &Schema,
    request: ScanRequest,
    rows: Rows,
) -> Result<Scan> {
    let (columns, filter) = request.bind(schema)?;
    let arrow = schema.to_arrow();
    let all = Batch::new(arrays(&Vec::from_iter(&rows), arrow.fields())?, rows.len());
    let passing = filter.evaluate(all.rows, &schema.fields, &|column| Ok(&all.columns[column]))?;
    let batch = Batch::new(all.select(&columns), all.rows).filter(passing)?;
    let batch = batch.slice(0, batch.rows.min(request.limit.unwrap_or(usize::MAX)));
    let statistics = ScanStatistics {
        rows: batch.rows as u64,
        exact: true,
        bytes: batch.footprint() as u64,
        ..Default::default()
    };
    let split =
        Split::new(statistics.rows, move || futures::stream::iter([Ok(batch.clone())]).boxed());
    let scan = Scan::new(context, None, vec![split], statistics, &Query::default());
    Ok(scan.with_schema(Arc::new(arrow.project(&columns)?)))
}

pub(crate) fn arrays(rows: &[&Value], fields: &arrow::datatypes::Fields) -> Result<Vec<ArrayRef>> {
    let cells = |position: usize| Vec::from_iter(rows.iter().map(|row| &row[position]));
    fields.iter().enumerate().map(|(at, field)| array(&cells(at), field.data_type())).collect()
}

fn array(cells: &[&Value], arrow: &ArrowType) -> Result<ArrayRef> {
    let nulls = || Some(cells.iter().map(|cell| !cell.is_null()).collect());
    Ok(match arrow {
        ArrowType::Utf8View => {
            Arc::new(StringViewArray::from_iter(cells.iter().map(|c| c.as_str())))
        }
        ArrowType::Boolean => Arc::new(BooleanArray::from_iter(cells.iter().map(|c| c.as_bool()))),
        ArrowType::Struct(fields) => {
            Arc::new(StructArray::try_new(fields.clone(), arrays(cells, fields)?, nulls())?)
        }
        ArrowType::List(element) => {
            let lists = || cells.iter().map(|cell| cell.as_array().map_or(&[][..], Vec::as_slice));
            let values = array(&Vec::from_iter(lists().flatten()), element.data_type())?;
            let offsets = OffsetBuffer::from_lengths(lists().map(<[_]>::len));
            Arc::new(ListArray::try_new(element.clone(), offsets, values, nulls())?)
        }
        _ => arrow::compute::cast(&Int64Array::from_iter(cells.iter().map(|c| c.as_i64())), arrow)?,
    })
}
