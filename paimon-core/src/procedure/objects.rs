//! The procedure that stores an object table's listing.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};

use super::{Arguments, Procedure};
use crate::error::Result;
use crate::folder_table::objects::stored_rows;
use crate::transaction::{Write, WriteMode};

pub(super) const PROCEDURES: &[Procedure] = &[Procedure {
    name: "refresh_object_table",
    parameters: &["table"],
    result: "result BIGINT",
    run: |arguments| Box::pin(refresh(arguments)),
}];

/// Gives the number of files.
async fn refresh(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = arguments.writable_table().await?;
    let rows = stored_rows(&context).await.map_err(|error| context.blame(error))?;
    let mut write =
        Write::begin(&context, WriteMode::Overwrite { partition: Vec::new() }, None).await?;
    write.write(rows).await?;
    let count: ArrayRef = Arc::new(Int64Array::from(vec![write.commit().await?.rows as i64]));
    Ok(RecordBatch::try_from_iter([("result", count)])?)
}
