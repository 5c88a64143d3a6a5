//! Chooses the snapshot that a batch read sees, from the `scan.*` options.

use super::changes::is_incremental;
use crate::error::{Error, Result};
use crate::metadata::{Context, history, snapshots, tags};
use crate::options::{ChangelogProducer, ScanMode};
use crate::spec::{BATCH_IDENTIFIER, CommitKind, SnapshotFile};
use crate::types::clock::parse_instant;

/// Whether the options name a version, which is then shown with its own columns.
pub(crate) fn travels_in_time(context: &Context) -> bool {
    let options = &context.options;
    let numbers =
        [options.scan_snapshot_id(), options.scan_timestamp_millis(), options.scan_watermark()];
    let texts = [options.scan_timestamp(), options.scan_tag_name(), options.scan_version()];
    numbers.iter().any(Option::is_some) || texts.iter().any(Option::is_some)
}

pub(crate) async fn chosen_snapshot(context: &Context) -> Result<Option<SnapshotFile>> {
    let (options, table) = (&context.options, &context.storage);
    if is_incremental(context) {
        return Err(Error::invalid("an incremental read gives only the changed rows of a scan"));
    }
    if let Some(id) = options.scan_snapshot_id() {
        return history::read(context, id).await.map(Some);
    }
    if let Some(millis) = chosen_time(context)? {
        return snapshot_at(context, millis).await.map(Some);
    }
    if let Some(name) = options.scan_tag_name() {
        return Ok(Some(tags::read(table, name).await?.snapshot));
    }
    if let Some(watermark) = options.scan_watermark() {
        return snapshot_reaching(context, watermark).await.map(Some);
    }
    if let Some(version) = options.scan_version() {
        return version_named(context, version).await.map(Some);
    }
    if options.scan_mode() == ScanMode::CompactedFull
        && let Some(compacted) = last_full_compaction(context).await?
    {
        return Ok(Some(compacted));
    }
    snapshots::latest(table).await
}

/// `scan.timestamp-millis` or `scan.timestamp`.
pub(crate) fn chosen_time(context: &Context) -> Result<Option<i64>> {
    let spelled = context.options.scan_timestamp().map(parse_instant).transpose();
    let spelled = spelled.map_err(|error| error.within("option 'scan.timestamp'"))?;
    Ok(context.options.scan_timestamp_millis().or(spelled))
}

/// The last snapshot at or before a time.
pub(crate) async fn snapshot_at(context: &Context, millis: i64) -> Result<SnapshotFile> {
    if let Some(found) = history::last_where(context, |s| s.time_millis <= millis).await? {
        return Ok(found);
    }
    let oldest = history::first_where(context, |_| true).await?;
    let range = oldest.map_or("nothing has been committed".to_owned(), |oldest| {
        format!("the oldest is {}, from {} ms", oldest.id, oldest.time_millis)
    });
    Err(Error::not_found(format!("no snapshot is as old as {millis} ms after 1970; {range}")))
}

/// The first snapshot whose watermark is at least this.
pub(crate) async fn snapshot_reaching(context: &Context, watermark: i64) -> Result<SnapshotFile> {
    let found = history::first_where(context, |s| s.watermark >= Some(watermark)).await?;
    found.ok_or_else(|| Error::not_found(format!("no snapshot has reached watermark {watermark}")))
}

/// A tag's name, a snapshot's number or `watermark-N`. A tag wins.
pub(crate) async fn version_named(context: &Context, version: &str) -> Result<SnapshotFile> {
    let table = &context.storage;
    if let Some(tag) = tags::find(table, version).await? {
        return Ok(tag.snapshot);
    }
    if let Some(Ok(watermark)) = version.strip_prefix("watermark-").map(str::parse) {
        return snapshot_reaching(context, watermark).await;
    }
    match version.parse() {
        Ok(id) => history::read(context, id).await,
        Err(_) => Ok(tags::read(table, version).await?.snapshot),
    }
}

async fn last_full_compaction(context: &Context) -> Result<Option<SnapshotFile>> {
    let options = &context.options;
    let is_periodic = options.changelog_producer() == ChangelogProducer::FullCompaction;
    let period = options.full_compaction_delta_commits().or(is_periodic.then_some(1));
    let is_full = |id: i64| id == BATCH_IDENTIFIER || period.is_none_or(|n| id % n.max(1) == 0);
    let is_wanted =
        |s: &SnapshotFile| s.commit_kind == CommitKind::Compact && is_full(s.commit_identifier);
    let mut candidate = snapshots::latest(&context.storage).await?;
    while let Some(snapshot) = candidate.as_ref().filter(|snapshot| !is_wanted(snapshot)) {
        candidate = snapshots::find(&context.storage, snapshot.id - 1).await?;
    }
    Ok(candidate)
}
