//! Procedures on tags.

use std::time::Duration;

use arrow::array::RecordBatch;

use super::{Arguments, Procedure, SUCCESS, success};
use crate::error::{Error, Result};
use crate::maintenance::{self, retained_snapshot};
use crate::metadata::{Context, history, snapshots, tags};
use crate::options::parse_duration;
use crate::spec::SnapshotFile;

const TAG_OF_SNAPSHOT: &[&str] = &["table", "tag", "snapshot_id|snapshot", "time_retained"];

pub(super) const PROCEDURES: &[Procedure] = &[
    Procedure {
        name: "create_tag",
        parameters: TAG_OF_SNAPSHOT,
        result: SUCCESS,
        run: |arguments| Box::pin(create_tag(arguments)),
    },
    Procedure {
        name: "create_tag_from_timestamp",
        parameters: &["table", "tag", "timestamp", "time_retained"],
        result: SUCCESS,
        run: |arguments| Box::pin(create_tag_from(arguments, "timestamp", |s| Some(s.time_millis))),
    },
    Procedure {
        name: "create_tag_from_watermark",
        parameters: &["table", "tag", "watermark", "time_retained"],
        result: SUCCESS,
        run: |arguments| Box::pin(create_tag_from(arguments, "watermark", |s| s.watermark)),
    },
    Procedure {
        name: "replace_tag",
        parameters: TAG_OF_SNAPSHOT,
        result: SUCCESS,
        run: |arguments| Box::pin(replace_tag(arguments)),
    },
    Procedure {
        name: "rename_tag",
        parameters: &["table", "tag|tagName|tag_name", "target_tag|targetTagName|target_tag_name"],
        result: SUCCESS,
        run: |arguments| Box::pin(rename_tag(arguments)),
    },
    Procedure {
        name: "delete_tag",
        parameters: &["table", "tag"],
        result: SUCCESS,
        run: |arguments| Box::pin(delete_tag(arguments)),
    },
    Procedure {
        name: "trigger_tag_automatic_creation",
        parameters: &["table"],
        result: SUCCESS,
        run: |arguments| Box::pin(trigger_tag_automatic_creation(arguments)),
    },
];

async fn create_tag(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = arguments.writable_table().await?;
    let (name, snapshot) = (arguments.required_text("tag")?, snapshot(arguments, &context).await?);
    maintenance::create_tag(&context, name, snapshot, time_retained(arguments)?).await?;
    success()
}

/// Tags the first snapshot, in the log or under a tag, whose `measure` has reached the argument.
async fn create_tag_from(
    arguments: &Arguments<'_>,
    parameter: &str,
    measure: fn(&SnapshotFile) -> Option<i64>,
) -> Result<RecordBatch> {
    let context = arguments.writable_table().await?;
    let (name, least) = (arguments.required_text("tag")?, arguments.required_integer(parameter)?);
    let has_reached = |snapshot: &SnapshotFile| measure(snapshot) >= Some(least);
    let logged = history::first_where(&context, has_reached).await?;
    let tagged = tags::list(&context.storage).await?.into_iter().map(|tag| tag.snapshot);
    let first = logged.into_iter().chain(tagged.filter(has_reached)).min_by_key(|s| s.id);
    let missing = || Error::not_found(format!("no snapshot has reached {parameter} {least}"));
    maintenance::create_tag(&context, name, first.ok_or_else(missing)?, time_retained(arguments)?)
        .await?;
    success()
}

async fn replace_tag(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let context = arguments.writable_table().await?;
    let (name, snapshot) = (arguments.required_text("tag")?, snapshot(arguments, &context).await?);
    maintenance::replace_tag(&context, name, snapshot, time_retained(arguments)?).await?;
    success()
}

async fn rename_tag(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let (from, to) = (arguments.required_text("tag")?, arguments.required_text("target_tag")?);
    maintenance::rename_tag(&arguments.writable_table().await?.storage, from, to).await?;
    success()
}

/// As in Java, commas separate several names, and a missing tag is no error.
async fn delete_tag(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    let (context, text) = (arguments.writable_table().await?, arguments.required_text("tag")?);
    let mut doomed = Vec::from_iter(tags::find(&context.storage, text).await?);
    if doomed.is_empty() {
        for name in text.split(',').map(str::trim) {
            match tags::find(&context.storage, name).await? {
                Some(tag) => doomed.push(tag),
                None => tracing::warn!("table {} has no tag `{name}` to delete", context.name),
            }
        }
    }
    maintenance::delete_tags(&context, doomed).await?;
    success()
}

async fn trigger_tag_automatic_creation(arguments: &Arguments<'_>) -> Result<RecordBatch> {
    maintenance::create_due_tags(&*arguments.writable_table().await?).await?;
    success()
}

async fn snapshot(arguments: &Arguments<'_>, context: &Context) -> Result<SnapshotFile> {
    match arguments.integer("snapshot_id")? {
        Some(id) => retained_snapshot(context, id).await,
        None => snapshots::latest(&context.storage)
            .await?
            .ok_or_else(|| Error::not_found("there is no snapshot to tag; nothing is committed")),
    }
}

fn time_retained(arguments: &Arguments<'_>) -> Result<Option<Duration>> {
    let parse = |text| {
        let refusal = format!("`time_retained` must be a duration such as '1 d', not '{text}'");
        parse_duration(text).ok_or_else(|| Error::invalid(refusal))
    };
    arguments.text("time_retained")?.map(parse).transpose()
}
