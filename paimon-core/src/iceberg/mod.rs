//! Iceberg metadata beside a table's own, so that Iceberg's readers can read its data files.
//!
//! Each version lists all files afresh, so it depends on no other and rivals need no order.

mod manifest;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::metadata::{Context, snapshots};
use crate::spec::{SnapshotFile, iceberg};
use crate::storage::Storage;

const HINT: &str = "version-hint.text";
/// Starts the names of the manifests and lists that are written here. A snapshot's number follows.
const OWN_PREFIX: &str = "whole-";
/// Java's writers may still be building on their own manifests for this long.
const GRACE_MILLIS: i64 = 3_600_000;
const FIRST_PARTITION_ID: i64 = 1000;

/// The table has changed whether or not this works, and the next change makes up for a failure.
pub(crate) async fn follow(context: &Context) {
    if !context.options.has_iceberg_metadata() || context.storage.branch().is_some() {
        return;
    }
    let written = snapshots::on_latest(&context.storage, |latest| async move {
        match latest {
            Some(latest) => write(context, &folder(context)?, &latest).await,
            None => Ok(()),
        }
    });
    if let Err(error) = written.await {
        tracing::warn!("the Iceberg metadata of {} is behind: {error}", context.name);
    }
}

fn folder(context: &Context) -> Result<Storage> {
    let place =
        context.options.iceberg_storage_location().unwrap_or(context.options.iceberg_storage());
    if place.eq_ignore_ascii_case("table-location") {
        return Ok(context.storage.child("metadata"));
    }
    let url = context.storage.url();
    let parts = url.rsplit_once('/').and_then(|(database, table)| {
        let (warehouse, database) = database.strip_suffix(".db")?.rsplit_once('/')?;
        Some(format!("{warehouse}/iceberg/{database}/{table}/metadata"))
    });
    context.storage.at(&parts.ok_or_else(|| Error::invalid("the table is not in a `.db` folder"))?)
}

fn version_path(version: i64) -> String {
    format!("v{version}.metadata.json")
}

fn version(path: &str) -> Option<i64> {
    path.strip_prefix('v')?.strip_suffix(".metadata.json")?.parse().ok()
}

/// `<uuid>-m<number>.avro`, or a list of them, `snap-<number>-<uuid>.avro`.
fn is_javas_manifest(path: &str) -> bool {
    let stem = path.strip_suffix(".avro").unwrap_or_default();
    let list = stem.strip_prefix("snap-").and_then(|rest| rest.split_once('-'));
    let parts = list.or_else(|| stem.rsplit_once("-m").map(|(id, number)| (number, id)));
    parts.is_some_and(|(number, id)| number.parse::<u64>().is_ok() && Uuid::try_parse(id).is_ok())
}

/// Whether a file in the metadata's folder has a name that is given here or by Java.
pub(crate) fn is_own_file(name: &str) -> bool {
    name == HINT
        || version(name).is_some()
        || is_javas_manifest(name)
        || name.starts_with(OWN_PREFIX) && name.ends_with(".avro")
}

async fn write(context: &Context, folder: &Storage, snapshot: &SnapshotFile) -> Result<()> {
    let (table, id) = (&context.storage, snapshot.id);
    let stored = context.schema_at(snapshot.schema_id.max(context.stored.id)).await?;
    let context = &context.with(stored, context.dynamic_options.clone())?;
    let files = folder.list_dated("").await?;
    let versions: Vec<_> = files.iter().filter_map(|file| version(&file.path)).collect();
    let mut previous = Value::Null;
    if let Some(newest) = versions.iter().max() {
        let json = folder.read_if_exists(&version_path(*newest)).await?;
        previous = json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    }

    let schema = iceberg::schema(context.stored.id, &context.schema)?;
    let partition_field = |(slot, column): (usize, &usize)| {
        let field = &context.schema.fields[*column];
        json!({"name": field.name, "transform": "identity", "source-id": field.id, "field-id": FIRST_PARTITION_ID + slot as i64})
    };
    let spec: Value = context.layout.partition.iter().enumerate().map(partition_field).collect();
    // After a rollback a number stands for another snapshot, whose files have other names.
    let stem = |s: &SnapshotFile| {
        format!(
            "{OWN_PREFIX}{}-{}",
            s.id,
            s.delta_manifest_list.trim_start_matches("manifest-list-")
        )
    };
    let summary =
        manifest::write(context, folder, snapshot, &stem(snapshot), &schema, &spec).await?;

    let earliest = snapshots::earliest(table).await?.map_or(id, |earliest| earliest.id);
    let is_kept = |old: &&Value| {
        old["snapshot-id"].as_i64().is_some_and(|old| (earliest..id).contains(&old))
            && old["manifest-list"].as_str().is_some_and(|list| list.contains(OWN_PREFIX))
    };
    let mut history: Vec<_> =
        previous["snapshots"].as_array().into_iter().flatten().filter(is_kept).cloned().collect();
    let mut newest = json!({
        "sequence-number": id,
        "snapshot-id": id,
        "timestamp-ms": snapshot.time_millis,
        "summary": summary,
        "manifest-list": format!("{}/{}.avro", folder.url(), stem(snapshot)),
        "schema-id": context.stored.id,
    });
    if let Some(parent) = history.last() {
        newest["parent-snapshot-id"] = parent["snapshot-id"].clone();
    }
    history.push(newest);
    // Java finds a schema by its position.
    let mut schemas = Vec::new();
    for old in 0..context.stored.id {
        schemas.push(iceberg::schema(old, &context.schema_at(old).await?.definition)?);
    }
    schemas.push(schema);
    let log = history
        .iter()
        .map(|s| json!({"snapshot-id": s["snapshot-id"], "timestamp-ms": s["timestamp-ms"]}));
    let metadata = json!({
        "format-version": 2,
        "table-uuid": previous["table-uuid"].as_str().map_or_else(|| table.ambient().uuid().to_string(), Into::into),
        "location": table.url(),
        "last-sequence-number": id,
        "last-updated-ms": snapshot.time_millis,
        "last-column-id": context.stored.highest_field_id,
        "schemas": schemas,
        "current-schema-id": context.stored.id,
        "partition-specs": [{"spec-id": 0, "fields": spec}],
        "default-spec-id": 0,
        "last-partition-id": FIRST_PARTITION_ID + context.layout.partition.len() as i64 - 1,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "snapshot-log": Value::from_iter(log),
        "snapshots": history,
        "current-snapshot-id": id,
        "properties": {},
        "refs": {},
    });
    folder.replace(&version_path(id), metadata.to_string().into()).await?;

    // A later commit's writer does the rest. One that overtakes this hint is followed by readers,
    // who look for the next version.
    if snapshots::latest(table).await?.is_none_or(|latest| !latest.is_same_commit(snapshot)) {
        return Ok(());
    }
    folder.replace(HINT, id.to_string().into()).await?;
    let options = &context.options;
    let oldest = if options.iceberg_deletes_after_commit() {
        id - options.iceberg_previous_versions()
    } else {
        0
    };
    let now = table.ambient().now_millis();
    let is_stale = |path: &str, modified: i64| {
        let number = path
            .strip_prefix(OWN_PREFIX)
            .and_then(|rest| rest.split('-').next()?.parse::<i64>().ok());
        match (version(path), number) {
            // The listing is older than the check above, so what is beyond was rolled back.
            (Some(version), _) => version < oldest || version > id,
            (_, Some(number)) => number < earliest || number > id,
            _ => is_javas_manifest(path) && modified < now - GRACE_MILLIS,
        }
    };
    let stale = files.into_iter().filter(|file| is_stale(&file.path, file.modified));
    folder.delete(&Vec::from_iter(stale.map(|file| file.path))).await
}
