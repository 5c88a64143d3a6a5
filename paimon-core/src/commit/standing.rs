//! Whether a snapshot that won its number is part of the table. Expiry frees numbers and rollback
//! reuses them, so a stalled writer can claim one that is no longer next.

use std::time::Duration;

use crate::error::Result;
use crate::metadata::{Context, lineage, snapshots, strays};
use crate::runtime::sleep;
use crate::spec::SnapshotFile;

/// Rivals that are busy committing or expiring can hide the answer for a moment.
const LOOKS: u32 = 4;

/// `None` if nothing that is left can tell.
pub(super) async fn stands(
    context: &Context,
    snapshot: &SnapshotFile,
    base: Option<&SnapshotFile>,
) -> Result<Option<bool>> {
    // Where snapshots expire soon, the base may itself be a stray.
    if !lineage::reaches_far(context) && follows_its_base(context, snapshot, base).await? {
        return Ok(Some(true));
    }
    for look in 0..LOOKS {
        if let Some(verdict) = by_lineage(context, snapshot).await? {
            return Ok(Some(verdict));
        }
        if follows_its_base(context, snapshot, base).await?
            || is_built_on(context, snapshot).await?
        {
            return Ok(Some(true));
        }
        sleep(Duration::from_millis(10) * look).await?;
    }
    Ok(None)
}

pub(super) async fn by_lineage(context: &Context, snapshot: &SnapshotFile) -> Result<Option<bool>> {
    let latest = snapshots::latest_listed(&context.storage).await?;
    Ok(latest.and_then(|latest| lineage::descends(&latest, snapshot)))
}

/// Snapshots expire in order, so while the base is there the number after it was never freed.
pub(super) async fn follows_its_base(
    context: &Context,
    snapshot: &SnapshotFile,
    base: Option<&SnapshotFile>,
) -> Result<bool> {
    let table = &context.storage;
    let Some(base) = base else { return Ok(snapshots::ids(table).await? == [snapshot.id]) };
    match snapshots::find(table, base.id).await? {
        Some(found) => Ok(found == *base),
        None => Ok(snapshots::ids(table).await? == [snapshot.id]),
    }
}

async fn is_built_on(context: &Context, snapshot: &SnapshotFile) -> Result<bool> {
    let table = &context.storage;
    let Some(next) = snapshots::find(table, snapshot.id + 1).await? else { return Ok(false) };
    Ok(match strays::is_built_on(context, &next, snapshot).await? {
        Some(verdict) => verdict,
        // With nothing to go by, a first snapshot is real as long as none has ever expired.
        None => {
            snapshot.id == 1
                && snapshot.delta_record_count == Some(0)
                && snapshots::earliest_hint(table).await?.is_none_or(|id| id == 1)
        }
    })
}
