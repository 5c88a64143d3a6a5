//! Procedures that move or remove consumers.

use arrow::array::RecordBatch;
use regex::Regex;

use super::clean_up::count;
use super::{Arguments, Procedure, SUCCESS, success};
use crate::error::{Error, Result};
use crate::metadata::{changelogs, consumers, snapshots};

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "reset_consumer",
        parameters: &["table", "consumer_id|consumerId", "next_snapshot_id|nextSnapshotId"],
        result: SUCCESS,
        run: |arguments| Box::pin(reset_consumer(arguments)),
    },
    Procedure {
        name: "clear_consumers",
        parameters: &[
            "table",
            "including_consumers|includingConsumers",
            "excluding_consumers|excludingConsumers",
        ],
        result: "deleted_consumers_count BIGINT",
        run: |arguments| Box::pin(clear_consumers(arguments)),
    },
];

async fn reset_consumer(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let (context, id) = (arguments.table().await?, arguments.required_text("consumer_id")?);
    let table = &context.storage;
    let Some(next) = arguments.integer("next_snapshot_id")? else {
        consumers::delete(table, &[id.to_owned()]).await?;
        return success();
    };
    let upcoming = snapshots::latest(table).await?.map_or(1, |latest| latest.id + 1);
    if next != upcoming && changelogs::find(table, next).await?.is_none() {
        snapshots::read(table, next).await.map_err(|error| context.blame(error))?;
    }
    consumers::store(table, id, next).await?;
    success()
}

async fn clear_consumers(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let pattern = |name: &str| {
        let whole = |text| Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
        let pattern = arguments.text(name)?.map(whole).transpose();
        pattern.map_err(|error| Error::invalid(format!("`{name}` is not a pattern: {error}")))
    };
    let (included, excluded) = (pattern("including_consumers")?, pattern("excluding_consumers")?);
    let context = arguments.table().await?;
    let mut ids = consumers::ids(&context.storage).await?;
    ids.retain(|id| {
        included.as_ref().is_none_or(|p| p.is_match(id))
            && !excluded.as_ref().is_some_and(|p| p.is_match(id))
    });
    consumers::delete(&context.storage, &ids).await?;
    count("deleted_consumers_count", ids.len())
}
