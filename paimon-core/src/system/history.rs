//! `$snapshots`, `$tags`, `$branches` and `$consumers`.

use std::time::Duration;

use serde_json::json;

use super::listing::{Listing, Rows};
use crate::error::Result;
use crate::metadata::{Context, branches, consumers, history, snapshots, tags};
use crate::runtime::in_waves;
use crate::spec::{SnapshotFile, Tag};
use crate::types::clock::wall_clock;

pub(super) const LISTINGS: &[Listing] = &[
    Listing {
        name: "snapshots",
        columns: "snapshot_id BIGINT NOT NULL, schema_id BIGINT NOT NULL, \
            commit_user STRING NOT NULL, commit_identifier BIGINT NOT NULL, \
            commit_kind STRING NOT NULL, commit_time TIMESTAMP(3) NOT NULL, \
            base_manifest_list STRING NOT NULL, delta_manifest_list STRING NOT NULL, \
            changelog_manifest_list STRING, total_record_count BIGINT, delta_record_count BIGINT, \
            changelog_record_count BIGINT, watermark BIGINT, next_row_id BIGINT, \
            operation STRING, writer_version STRING",
        rows: |context| Box::pin(snapshots(context)),
    },
    Listing {
        name: "tags",
        columns: "tag_name STRING NOT NULL, snapshot_id BIGINT NOT NULL, \
            schema_id BIGINT NOT NULL, commit_time TIMESTAMP(3) NOT NULL, record_count BIGINT, \
            create_time TIMESTAMP(3), time_retained STRING",
        rows: |context| Box::pin(tags(context)),
    },
    Listing {
        name: "branches",
        columns: "branch_name STRING NOT NULL, create_time TIMESTAMP(3) NOT NULL",
        rows: |context| Box::pin(branches(context)),
    },
    Listing {
        name: "consumers",
        columns: "consumer_id STRING NOT NULL, next_snapshot_id BIGINT NOT NULL",
        rows: |context| Box::pin(consumers(context)),
    },
];

async fn snapshots(context: &Context) -> Result<Rows> {
    let table = &context.storage;
    let last = match context.controls.pins {
        Some(_) => context.newest().await?.map_or(0, |newest| newest.id),
        None => i64::MAX,
    };
    let ids = history::ids(context).await?.into_iter().filter(|id| *id <= last);
    let reads = ids.map(|id| snapshots::find(table, id));
    let row = |snapshot: SnapshotFile| {
        json!([
            snapshot.id,
            snapshot.schema_id,
            snapshot.commit_user,
            snapshot.commit_identifier,
            snapshot.commit_kind,
            wall_clock(snapshot.time_millis),
            snapshot.base_manifest_list,
            snapshot.delta_manifest_list,
            snapshot.changelog_manifest_list,
            snapshot.total_record_count,
            snapshot.delta_record_count,
            snapshot.changelog_record_count,
            snapshot.watermark,
            snapshot.next_row_id,
            snapshot.operation,
            snapshot.writer_version,
        ])
    };
    Ok(in_waves(reads.collect()).await?.into_iter().flatten().map(row).collect())
}

async fn tags(context: &Context) -> Result<Rows> {
    let mut tags = tags::list(&context.storage).await?;
    tags.sort_by(|left, right| left.name.cmp(&right.name));
    let row = |Tag { name, snapshot, created, retained }| {
        json!([
            name,
            snapshot.id,
            snapshot.schema_id,
            wall_clock(snapshot.time_millis),
            snapshot.total_record_count,
            created,
            retained.map(iso_duration),
        ])
    };
    Ok(tags.into_iter().map(row).collect())
}

/// A branch is as old as its copies of the schemas.
async fn branches(context: &Context) -> Result<Rows> {
    let mut rows = Vec::new();
    for name in branches::names(&context.storage).await? {
        let schemas = context.storage.on_branch(Some(&name)).list_dated("schema").await?;
        let created = schemas.iter().map(|file| file.modified).min();
        rows.push(json!([name, wall_clock(created.unwrap_or(0))]));
    }
    Ok(rows)
}

async fn consumers(context: &Context) -> Result<Rows> {
    Ok(consumers::all(&context.storage).await?.iter().map(|consumer| json!(consumer)).collect())
}

/// Such as `PT36H0.5S`.
fn iso_duration(time: Duration) -> String {
    let part = |count: u64, unit| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let whole = part(time.as_secs() / 3600, 'H') + &part(time.as_secs() / 60 % 60, 'M');
    let seconds = format!("{}.{:09}", time.as_secs() % 60, time.subsec_nanos());
    match seconds.trim_end_matches('0').trim_end_matches('.') {
        "0" if !whole.is_empty() => format!("PT{whole}"),
        seconds => format!("PT{whole}{seconds}S"),
    }
}
