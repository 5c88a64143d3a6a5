//! Procedures that remove what a table no longer needs.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};

use super::{Arguments, Procedure, SUCCESS, success};
use crate::error::{Error, Result};
use crate::maintenance::{self, Retention};
use crate::metadata::Context;

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "expire_snapshots",
        parameters: &["table", "retain_max", "retain_min", "older_than", "max_deletes", "options"],
        result: "deleted_snapshots_count BIGINT",
        run: |arguments| Box::pin(expire_snapshots(arguments)),
    },
    Procedure {
        name: "expire_changelogs",
        parameters: &[
            "table",
            "retain_max",
            "retain_min",
            "older_than",
            "max_deletes",
            "delete_all",
        ],
        result: "deleted_changelogs_count BIGINT",
        run: |arguments| Box::pin(expire_changelogs(arguments)),
    },
    Procedure {
        name: "expire_tags",
        parameters: &["table", "older_than"],
        result: "expired_tags STRING",
        run: |arguments| Box::pin(expire_tags(arguments)),
    },
    Procedure {
        name: "expire_partitions",
        parameters: &[
            "table",
            "expiration_time",
            "timestamp_formatter",
            "timestamp_pattern",
            "expire_strategy",
            "max_expires",
            "options",
        ],
        result: "expired_partitions STRING",
        run: |arguments| Box::pin(expire_partitions(arguments)),
    },
    Procedure {
        name: "compact_manifest",
        parameters: &["table", "options", "dry_run"],
        result: SUCCESS,
        run: |arguments| Box::pin(compact_manifest(arguments)),
    },
    Procedure {
        name: "remove_orphan_files",
        parameters: &["table", "older_than", "dry_run", "parallelism", "mode"],
        result: "path STRING, bytes BIGINT",
        run: |arguments| Box::pin(remove_orphan_files(arguments)),
    },
];

async fn expire_snapshots(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = understood(arguments.table().await?)?;
    let retention = retention(arguments, Retention::of_snapshots(&context))?;
    let expired = maintenance::expire_snapshots(&context, retention).await;
    count("deleted_snapshots_count", expired.map_err(|error| context.blame(error))?)
}

async fn expire_changelogs(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = understood(arguments.table().await?)?;
    let deletes_all = arguments.flag("delete_all")?;
    let limits = ["retain_max", "retain_min", "older_than", "max_deletes"];
    if deletes_all && arguments.refuse(&limits).is_err() {
        return Err(Error::invalid("`delete_all` takes no limits beside it"));
    }
    let retention = retention(arguments, Retention::of_changelogs(&context))?;
    let expired =
        maintenance::expire_changelogs(&context, (!deletes_all).then_some(retention)).await;
    count("deleted_changelogs_count", expired.map_err(|error| context.blame(error))?)
}

async fn expire_tags(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = understood(arguments.table().await?)?;
    let expired = maintenance::expire_tags(&context, arguments.instant("older_than")?).await;
    names("expired_tags", expired.map_err(|error| context.blame(error))?)
}

async fn expire_partitions(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let table = arguments.table().await?;
    let mut options = table.dynamic_options.clone();
    for (parameter, key) in [
        ("expiration_time", "partition.expiration-time"),
        ("timestamp_formatter", "partition.timestamp-formatter"),
        ("timestamp_pattern", "partition.timestamp-pattern"),
        ("expire_strategy", "partition.expiration-strategy"),
    ] {
        options.extend(arguments.text(parameter)?.map(|value| (key.into(), value.into())));
    }
    let most = arguments.integer("max_expires")?;
    options.extend(most.map(|most| ("partition.expiration-max-num".into(), most.to_string())));
    let context = understood(table.with(table.stored.clone(), options)?)?;
    crate::validate::check_definition(&context.schema, &context.options)?;
    let expired = maintenance::expire_partitions(&context).await;
    names("expired_partitions", expired.map_err(|error| context.blame(error))?)
}

async fn compact_manifest(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    if arguments.flag("dry_run")? {
        arguments.refuse(&["dry_run"])?;
    }
    let context = understood(arguments.table().await?)?;
    maintenance::compact_manifests(&context).await.map_err(|error| context.blame(error))?;
    success()
}

async fn remove_orphan_files(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let (older_than, is_dry_run) = (arguments.instant("older_than")?, arguments.flag("dry_run")?);
    // These two say only where Java does the work.
    arguments.integer("parallelism")?;
    if arguments
        .text("mode")?
        .is_some_and(|mode| !["local", "distributed"].contains(&&*mode.to_lowercase()))
    {
        return Err(Error::invalid("`mode` is local or distributed"));
    }
    let contexts: Vec<_> =
        arguments.tables().await?.into_iter().map(understood).collect::<Result<_>>()?;
    let (mut paths, mut sizes) = (Vec::new(), Vec::new());
    for context in contexts {
        let orphans = maintenance::remove_orphans(&context, older_than, is_dry_run).await;
        for file in orphans.map_err(|error| context.blame(error))? {
            paths.push(context.storage.on_branch(None).locate(&file.path));
            sizes.push(file.size as i64);
        }
    }
    let paths: ArrayRef = Arc::new(StringViewArray::from_iter_values(paths));
    Ok(RecordBatch::try_from_iter([("path", paths), ("bytes", Arc::new(Int64Array::from(sizes)))])?)
}

/// A table that this library cannot write may refer to files in ways that it does not know.
fn understood(context: Arc<Context>) -> Result<Arc<Context>> {
    context.check_writable().map_err(|error| context.blame(error))?;
    Ok(context)
}

fn retention(arguments: &Arguments<'_>, table: Retention) -> Result<Retention> {
    Ok(Retention {
        min: arguments.integer("retain_min")?.unwrap_or(table.min),
        max: arguments.integer("retain_max")?.unwrap_or(table.max),
        older_than: arguments.instant("older_than")?.unwrap_or(table.older_than),
        max_deletes: arguments.integer("max_deletes")?.unwrap_or(table.max_deletes),
    })
}

pub(super) fn count(column: &str, count: usize) -> Result<RecordBatch> {
    let count: ArrayRef = Arc::new(Int64Array::from(vec![count as i64]));
    Ok(RecordBatch::try_from_iter([(column, count)])?)
}

fn names(column: &str, names: Vec<String>) -> Result<RecordBatch> {
    let names: ArrayRef = Arc::new(StringViewArray::from_iter_values(names));
    Ok(RecordBatch::try_from_iter([(column, names)])?)
}
