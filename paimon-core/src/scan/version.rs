//! Finds the snapshot that a batch read sees.

use crate::error::{Error, Result};
use crate::metadata::{Context, history, snapshots, tags};
use crate::options::{ChangelogProducer, Reading, ScanMode};
use crate::spec::{BATCH_IDENTIFIER, CommitKind, SnapshotFile};

/// Whether a version is named, which is then shown with its own columns.
pub(crate) fn travels_in_time(context: &Context) -> bool {
    !matches!(context.options.reading(), Reading::Newest | Reading::Changes(_))
}

pub(crate) async fn chosen_snapshot(context: &Context) -> Result<Option<SnapshotFile>> {
    let reading = context.options.reading();
    if *reading == Reading::Newest {
        return match context.options.scan_mode() {
            ScanMode::CompactedFull => last_full_compaction(context).await,
            _ => context.newest().await,
        };
    }
    context.pinned(reading, Box::pin(named_by(context, reading))).await
}

async fn named_by(context: &Context, reading: &Reading) -> Result<Option<SnapshotFile>> {
    Ok(Some(match reading {
        Reading::Newest => return context.newest().await,
        Reading::Snapshot(id) => history::read(context, *id).await?,
        Reading::Tag(name) => tags::read(&context.storage, name).await?.snapshot,
        Reading::Time(millis) => snapshot_at(context, *millis).await?,
        Reading::Watermark(watermark) => snapshot_reaching(context, *watermark).await?,
        Reading::Named(version) => version_named(context, version).await?,
        Reading::Changes(_) => {
            return Err(Error::invalid(
                "an incremental read gives only the changed rows of a scan",
            ));
        }
        Reading::Malformed(cause) => return Err(Error::invalid(cause.clone())),
    }))
}

/// For a time that is not over yet, it is the query's newest and not a later one.
pub(super) async fn last_until(context: &Context, millis: i64) -> Result<Option<SnapshotFile>> {
    if context.controls.pins.is_some() {
        let newest = context.newest().await?;
        if newest.as_ref().is_none_or(|newest| newest.time_millis <= millis) {
            return Ok(newest);
        }
    }
    history::last_where(context, |snapshot| snapshot.time_millis <= millis).await
}

/// The last snapshot at or before a time.
pub(crate) async fn snapshot_at(context: &Context, millis: i64) -> Result<SnapshotFile> {
    if let Some(found) = last_until(context, millis).await? {
        return Ok(found);
    }
    let oldest = history::first_where(context, |_| true).await?;
    let range = oldest.map_or("nothing has been committed".to_owned(), |oldest| {
        format!("the oldest is {}, from {} ms", oldest.id, oldest.time_millis)
    });
    Err(Error::not_found(format!("no snapshot is as old as {millis} ms after 1970; {range}")))
}

async fn snapshot_reaching(context: &Context, watermark: i64) -> Result<SnapshotFile> {
    let found = history::first_where(context, |s| s.watermark >= Some(watermark)).await?;
    found.ok_or_else(|| Error::not_found(format!("no snapshot has reached watermark {watermark}")))
}

async fn version_named(context: &Context, version: &str) -> Result<SnapshotFile> {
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

/// The newest snapshot, if there has been none.
async fn last_full_compaction(context: &Context) -> Result<Option<SnapshotFile>> {
    let options = &context.options;
    let is_periodic = options.changelog_producer() == ChangelogProducer::FullCompaction;
    let period = options.full_compaction_delta_commits().or(is_periodic.then_some(1));
    let is_full = |id: i64| id == BATCH_IDENTIFIER || period.is_none_or(|n| id % n.max(1) == 0);
    let is_wanted =
        |s: &SnapshotFile| s.commit_kind == CommitKind::Compact && is_full(s.commit_identifier);
    let newest = context.newest().await?;
    let mut candidate = newest.clone();
    while let Some(snapshot) = candidate.as_ref().filter(|snapshot| !is_wanted(snapshot)) {
        candidate = snapshots::find(&context.storage, snapshot.id - 1).await?;
    }
    Ok(candidate.or(newest))
}
