//! The procedure behind `ANALYZE TABLE`.

use arrow::array::RecordBatch;

use super::{Arguments, Procedure, SUCCESS, success};
use crate::error::Result;
use crate::maintenance;

pub(super) const PROCEDURES: &[Procedure] = &[Procedure {
    name: "analyze_table",
    parameters: &["table", "columns"],
    result: SUCCESS,
    run: |arguments| Box::pin(analyze_table(arguments)),
}];

/// `columns` are names separated by commas, or `*`.
async fn analyze_table(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = arguments.writable_table().await?;
    let columns = match arguments.text("columns")? {
        None => Vec::new(),
        Some("*") => context.all_columns(),
        Some(names) => context.schema.indices_of(names.split(',').map(str::trim))?,
    };
    maintenance::analyze(&context, &columns).await.map_err(|error| context.blame(error))?;
    success()
}
