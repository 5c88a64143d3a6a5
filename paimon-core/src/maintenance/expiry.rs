//! Expiry of snapshots, and of the changelogs that outlive them.

use std::time::Duration;

use super::files::{Files, unless_gone};
use super::sweep::sweep;
use crate::error::{Error, Result};
use crate::metadata::{Context, changelogs, consumers, lineage, snapshots, strays};
use crate::spec::{CommitKind, SnapshotFile};

/// For each snapshot that expires, about this many of the log are listed in search of strays.
const LISTED_PER_SNAPSHOT: i64 = 64;

/// How much of the log one run leaves.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Retention {
    pub min: i64,
    pub max: i64,
    /// An instant. Between `min` and `max`, only what is older goes.
    pub older_than: i64,
    pub max_deletes: i64,
}

/// The instant that lies this long ago.
pub(super) fn ago(context: &Context, time: Duration) -> i64 {
    context
        .storage
        .ambient()
        .now_millis()
        .saturating_sub(time.as_millis().try_into().unwrap_or(i64::MAX))
}

impl Retention {
    pub(crate) fn of_snapshots(context: &Context) -> Self {
        let options = &context.options;
        Self {
            min: options.snapshot_num_retained_min(),
            max: options.snapshot_num_retained_max(),
            older_than: ago(context, options.snapshot_time_retained()),
            max_deletes: options.snapshot_expire_limit(),
        }
    }

    pub(crate) fn of_changelogs(context: &Context) -> Self {
        let (options, snapshots) = (&context.options, Self::of_snapshots(context));
        Self {
            min: options.changelog_num_retained_min().unwrap_or(snapshots.min),
            max: options.changelog_num_retained_max().unwrap_or(snapshots.max),
            older_than: options
                .changelog_time_retained()
                .map_or(snapshots.older_than, |time| ago(context, time)),
            ..snapshots
        }
    }

    fn check(&self) -> Result<()> {
        let Self { min, max, max_deletes, .. } = *self;
        Err(Error::invalid(match () {
            _ if min < 1 => format!("`retain_min` is {min}, but must be at least 1"),
            _ if max_deletes < 0 => {
                format!("`max_deletes` is {max_deletes}, but must not be negative")
            }
            _ if max < min => {
                format!("`retain_max` is {max}, but must be at least `retain_min`, which is {min}")
            }
            _ => return Ok(()),
        }))
    }

    /// The number before which all may go that are old enough.
    fn bound(&self, earliest: i64, latest: i64) -> i64 {
        (latest - self.min + 1).min(earliest.saturating_add(self.max_deletes))
    }

    fn keeps(&self, id: i64, time: i64, latest: i64) -> bool {
        latest - id < self.max && time >= self.older_than
    }
}

/// Gives how many snapshots it removed. A snapshot is as old as its successor, for until then it
/// was the table.
pub(crate) async fn expire_snapshots(context: &Context, retention: Retention) -> Result<usize> {
    retention.check()?;
    let table = &context.storage;
    let Some(earliest) = snapshots::earliest(table).await? else { return Ok(0) };
    let latest = match lineage::reaches_far(context) {
        true => snapshots::latest_listed(table).await?,
        false => snapshots::latest(table).await?,
    };
    let Some(latest) = latest else { return Ok(0) };
    let bound = retention.bound(earliest.id, latest.id);
    let mut run = vec![earliest];
    let mut needed = context.options.consumer_changelog_only().then_some(i64::MAX);
    for id in run[0].id + 1..=bound {
        let Some(next) = snapshots::find(table, id).await? else { continue };
        if retention.keeps(id - 1, next.time_millis, latest.id) {
            break;
        }
        if needed.is_none() {
            needed = Some(oldest_needed(context).await?);
        }
        if Some(id) > needed {
            break;
        }
        run.push(next);
    }
    let is_stray = |snapshot: &SnapshotFile| lineage::descends(&latest, snapshot) == Some(false);
    let Some((kept, expired @ [_, ..])) = run.split_last().filter(|(kept, _)| !is_stray(kept))
    else {
        return Ok(0);
    };

    if may_have_strays(context, &run[0], kept.id, &latest).await? && strays::remove(context).await?
    {
        return Box::pin(expire_snapshots(context, retention)).await;
    }

    let keeps_changelog = context.options.changelog_outlives_snapshots();
    let mut files = Files::default();
    for snapshot in run[1..].iter().filter(|snapshot| !is_stray(snapshot)) {
        unless_gone(files.add_removed(context, snapshot).await)?;
    }
    // A stray's writer is about to commit the same files again.
    for snapshot in expired.iter().filter(|snapshot| !is_stray(snapshot)) {
        unless_gone(files.add_metadata(context, snapshot).await)?;
        match keeps_changelog {
            true => changelogs::keep(table, snapshot).await?,
            false => files.add_own_changelog(context, snapshot).await?,
        }
    }
    // One at a time and in order, which commits rely on.
    for snapshot in expired {
        table.delete(&[snapshots::path(snapshot.id)]).await?;
    }
    snapshots::note_earliest(table, kept.id).await;
    sweep(context, files, &[kept, &latest]).await?;
    Ok(expired.len())
}

/// Gives how many changelogs it removed. With no retention, it removes all that no consumer needs.
pub(crate) async fn expire_changelogs(
    context: &Context,
    retention: Option<Retention>,
) -> Result<usize> {
    retention.as_ref().map_or(Ok(()), Retention::check)?;
    let table = &context.storage;
    let mut ids = changelogs::ids(table).await?;
    let (Some((&first, &last)), Some(latest)) =
        (ids.first().zip(ids.last()), snapshots::latest(table).await?)
    else {
        return Ok(0);
    };
    let Some(earliest) = snapshots::earliest(table).await? else { return Ok(0) };
    // As in Java, the newest stays.
    let bound = retention.map_or(i64::MAX, |r| r.bound(first, latest.id).min(last));
    let bound = bound.min(earliest.id).min(oldest_needed(context).await?);
    ids.retain(|id| *id < bound);

    let (mut files, mut paths) = (Files::default(), Vec::new());
    for id in ids {
        let Some(expired) = changelogs::find(table, id).await? else { continue };
        if retention.is_some_and(|r| r.keeps(id, expired.time_millis, latest.id)) {
            break;
        }
        files.add_changelog(context, &expired).await?;
        unless_gone(files.add_additions(context, &expired.delta_manifest_list).await)?;
        // Java keeps these too.
        unless_gone(files.add_list(context, &expired.base_manifest_list).await)?;
        unless_gone(files.add_removed(context, &expired).await)?;
        paths.push(changelogs::path(id));
    }
    if !paths.is_empty() {
        table.delete(&[&paths[..], &changelogs::HINTS.map(String::from)].concat()).await?;
        sweep(context, files, &[&earliest, &latest]).await?;
    }
    Ok(paths.len())
}

/// Only a listing finds a stray that lies apart from the log, where it does no harm. So the longer
/// the log is, the less often it is listed.
async fn may_have_strays(
    context: &Context,
    earliest: &SnapshotFile,
    kept: i64,
    latest: &SnapshotFile,
) -> Result<bool> {
    let period = ((latest.id - earliest.id) / LISTED_PER_SNAPSHOT).max(1).ilog2();
    Ok(lineage::reaches_far(context)
        || earliest.id >> period != kept >> period
        || context.storage.exists(&snapshots::path(earliest.id - 1)).await?
        || !strays::is_confirmed(context, earliest, latest).await?)
}

/// The oldest snapshot that a consumer needs. Streaming an overwrite reads the rows before it too.
async fn oldest_needed(context: &Context) -> Result<i64> {
    let table = &context.storage;
    let Some(next) = consumers::furthest_behind(table).await? else { return Ok(i64::MAX) };
    let snapshot = snapshots::find(table, next).await?;
    Ok(next - i64::from(snapshot.is_some_and(|s| s.commit_kind == CommitKind::Overwrite)))
}
