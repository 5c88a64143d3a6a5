//! Procedures on branches.

use arrow::array::RecordBatch;

use super::{Arguments, Procedure, SUCCESS, success};
use crate::error::Result;
use crate::maintenance;

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "create_branch",
        parameters: &["table", "branch", "tag"],
        result: SUCCESS,
        run: |arguments| Box::pin(create_branch(arguments)),
    },
    Procedure {
        name: "delete_branch",
        parameters: &["table", "branch"],
        result: SUCCESS,
        run: |arguments| Box::pin(delete_branch(arguments)),
    },
    Procedure {
        name: "rename_branch",
        parameters: &["table", "from_branch", "to_branch"],
        result: SUCCESS,
        run: |arguments| Box::pin(rename_branch(arguments)),
    },
    Procedure {
        name: "fast_forward",
        parameters: &["table", "branch"],
        result: SUCCESS,
        run: |arguments| Box::pin(fast_forward(arguments)),
    },
];

async fn create_branch(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let (name, tag) = (arguments.required_text("branch")?, arguments.text("tag")?);
    maintenance::create_branch(&*arguments.writable_table().await?, name, tag).await?;
    success()
}

async fn delete_branch(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let names: Vec<_> = arguments.required_text("branch")?.split(',').map(str::trim).collect();
    maintenance::delete_branches(&*arguments.writable_table().await?, &names).await?;
    success()
}

async fn rename_branch(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let (from, to) =
        (arguments.required_text("from_branch")?, arguments.required_text("to_branch")?);
    maintenance::rename_branch(&*arguments.writable_table().await?, from, to).await?;
    success()
}

async fn fast_forward(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let name = arguments.required_text("branch")?;
    maintenance::fast_forward(&*arguments.writable_table().await?, name).await?;
    crate::iceberg::follow(&*arguments.table().await?).await;
    success()
}
