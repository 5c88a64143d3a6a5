//! The snapshots that a user can name: those of the log, less any [strays](super::strays).

use super::{Context, lineage, snapshots, strays};
use crate::error::Result;
use crate::runtime::in_waves;
use crate::spec::SnapshotFile;
use crate::storage::Storage;

const SNAPSHOTS_AT_ONCE: i64 = 64;

pub(crate) async fn ids(context: &Context) -> Result<Vec<i64>> {
    let mut ids = snapshots::ids(&context.storage).await?;
    let strays = strays::among(context, &ids).await?;
    ids.retain(|id| !strays.contains(id));
    Ok(ids)
}

/// The error for a missing one names those that remain.
pub(crate) async fn read(context: &Context, id: i64) -> Result<SnapshotFile> {
    // In this order, so that a stray which arrives in between is not taken for the snapshot.
    let found = snapshots::find(&context.storage, id).await?;
    let ids = ids(context).await?;
    found.filter(|_| ids.contains(&id)).ok_or_else(|| snapshots::missing(id, &ids))
}

/// The newest snapshot that passes a test which, once failed, all later ones fail too.
pub(crate) async fn last_where(
    context: &Context,
    test: impl Fn(&SnapshotFile) -> bool,
) -> Result<Option<SnapshotFile>> {
    Ok(bisect(context, test).await?.0)
}

/// The oldest snapshot that passes a test which, once passed, all later ones pass too.
pub(crate) async fn first_where(
    context: &Context,
    test: impl Fn(&SnapshotFile) -> bool,
) -> Result<Option<SnapshotFile>> {
    Ok(bisect(context, |snapshot| !test(snapshot)).await?.1)
}

/// The newest snapshot up to `newest` that passes a test, which may be a stray. Of each run of this
/// library's commits, only the last is sure to be tested.
pub(crate) async fn search_back(
    table: &Storage,
    newest: &SnapshotFile,
    test: impl Fn(&SnapshotFile) -> bool,
) -> Result<Option<SnapshotFile>> {
    if test(newest) {
        return Ok(Some(newest.clone()));
    }
    let before = |snapshot: &SnapshotFile| lineage::own_after(snapshot).min(snapshot.id - 1);
    let Some(earliest) = snapshots::earliest(table).await? else { return Ok(None) };
    // Java's fast-forward leaves the branch's hint, which may lie past older snapshots.
    let first = match table.exists(&snapshots::path(earliest.id - 1)).await? {
        true => snapshots::ids(table).await?.first().copied().unwrap_or(earliest.id),
        false => earliest.id,
    };
    let (mut next, mut count) = (before(newest), 1);
    while next >= first {
        let ids = first.max(next - count + 1)..=next;
        (next, count) = (ids.start() - 1, SNAPSHOTS_AT_ONCE.min(2 * count));
        let reads = ids.rev().map(|id| snapshots::find(table, id));
        for snapshot in in_waves(reads.collect()).await?.into_iter().flatten() {
            if test(&snapshot) {
                return Ok(Some(snapshot));
            }
            next = next.min(before(&snapshot));
        }
    }
    Ok(None)
}

/// The last snapshot that is early, and the first that is not.
async fn bisect(
    context: &Context,
    is_early: impl Fn(&SnapshotFile) -> bool,
) -> Result<(Option<SnapshotFile>, Option<SnapshotFile>)> {
    let ids = ids(context).await?;
    let (mut left, mut early, mut late) = (&ids[..], None, None);
    while !left.is_empty() {
        let middle = left.len() / 2;
        match snapshots::find(&context.storage, left[middle]).await? {
            Some(found) if !is_early(&found) => (left, late) = (&left[..middle], Some(found)),
            // If it has just expired, so have all before it.
            found => (left, early) = (&left[middle + 1..], found),
        }
    }
    Ok((early, late))
}
