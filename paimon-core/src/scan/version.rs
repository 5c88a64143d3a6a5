//! Chooses the snapshot that a batch read sees, from the `scan.*` options.

use crate::error::{Error, Result};
use crate::metadata::{Context, snapshots};
use crate::options::{ChangelogProducer, ScanMode};
use crate::spec::{BATCH_IDENTIFIER, CommitKind, Snapshot};

/// Whether the options name a version, which is then shown with its own columns.
pub(crate) fn travels_in_time(context: &Context) -> bool {
    context.options.scan_snapshot_id().is_some()
        || context.options.scan_timestamp_millis().is_some()
}

pub(crate) async fn chosen_snapshot(context: &Context) -> Result<Option<Snapshot>> {
    let (options, table) = (&context.options, &context.storage);
    if options.incremental_between().is_some() {
        return Err(Error::unsupported("'incremental-between' is not supported"));
    }
    if let Some(id) = options.scan_snapshot_id() {
        return snapshots::read(table, id).await.map(Some);
    }
    if let Some(millis) = options.scan_timestamp_millis() {
        let found = newest_where(context, |snapshot| snapshot.time_millis <= millis).await?;
        let missing =
            || Error::not_found(format!("no snapshot is as old as {millis} ms after 1970"));
        return found.ok_or_else(missing).map(Some);
    }
    if options.scan_mode() == ScanMode::CompactedFull {
        let is_periodic = options.changelog_producer() == ChangelogProducer::FullCompaction;
        let period = options.full_compaction_delta_commits().or(is_periodic.then_some(1));
        let is_full = |id: i64| id == BATCH_IDENTIFIER || period.is_none_or(|n| id % n.max(1) == 0);
        let is_wanted =
            |s: &Snapshot| s.commit_kind == CommitKind::Compact && is_full(s.commit_identifier);
        if let Some(compacted) = newest_where(context, is_wanted).await? {
            return Ok(Some(compacted));
        }
    }
    snapshots::latest(table).await
}

async fn newest_where(
    context: &Context,
    test: impl Fn(&Snapshot) -> bool,
) -> Result<Option<Snapshot>> {
    let mut candidate = snapshots::latest(&context.storage).await?;
    while let Some(snapshot) = candidate.as_ref().filter(|snapshot| !test(snapshot)) {
        candidate = snapshots::find(&context.storage, snapshot.id - 1).await?;
    }
    Ok(candidate)
}
