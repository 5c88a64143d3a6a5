//! Snapshots that are in the log and not in the table.
//!
//! Expiry frees a number, and a writer that stalled can then claim it. Expiry goes in order, so a
//! stray always lies before the true snapshots, and the one after it was not built on it.

use hashbrown::HashSet;

use super::{Context, Selection, lineage, manifests, net_entries, snapshots, tags};
use crate::error::{ErrorKind, Result};
use crate::spec::SnapshotFile;

/// Whether `next` was built on `snapshot`. `None` if nothing that is left can tell.
pub(crate) async fn is_built_on(
    context: &Context,
    next: &SnapshotFile,
    snapshot: &SnapshotFile,
) -> Result<Option<bool>> {
    if let verdict @ Some(_) = lineage::descends(next, snapshot) {
        return Ok(verdict);
    }
    // Java keeps no such record.
    let (table, all) = (&context.storage, &Selection::default());
    let compared = async {
        let (ours, theirs) = futures::try_join!(
            manifests::read_list(table, &snapshot.delta_manifest_list, None),
            manifests::read_list(table, &next.base_manifest_list, None),
        )?;
        if ours.iter().any(|manifest| theirs.contains(manifest)) {
            return Ok(Some(true));
        }
        // The next commit may have merged the manifests.
        let (ours, theirs) = futures::try_join!(
            net_entries(context, &ours, all),
            net_entries(context, &theirs, all)
        )?;
        let live =
            HashSet::<_>::from_iter(theirs.iter().filter(|e| !e.is_delete).map(|e| e.identity()));
        let mut added = ours.iter().filter(|entry| !entry.is_delete).peekable();
        Ok::<_, crate::error::Error>(
            added.peek().is_some().then(|| added.all(|entry| live.contains(&entry.identity()))),
        )
    };
    match compared.await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other,
    }
}

/// Whether the table went on without `snapshot`.
pub(crate) async fn is_stray(context: &Context, snapshot: &SnapshotFile) -> Result<bool> {
    // In this order, so that a commit in between does not look like a gap.
    let newest = snapshots::latest(&context.storage).await?;
    Ok(match snapshots::find(&context.storage, snapshot.id + 1).await? {
        Some(next) => is_built_on(context, &next, snapshot).await? == Some(false),
        None => newest.is_some_and(|newest| newest.id > snapshot.id),
    })
}

/// Whether the table is known to have gone on from `snapshot` to `latest`.
pub(crate) async fn is_confirmed(
    context: &Context,
    snapshot: &SnapshotFile,
    latest: &SnapshotFile,
) -> Result<bool> {
    if let Some(verdict) = lineage::descends(latest, snapshot) {
        return Ok(verdict);
    }
    Ok(match snapshots::find(&context.storage, snapshot.id + 1).await? {
        Some(next) => is_built_on(context, &next, snapshot).await? == Some(true),
        None => snapshot.is_same_commit(latest),
    })
}

/// The strays among the numbers of the log.
pub(crate) async fn among(context: &Context, ids: &[i64]) -> Result<Vec<i64>> {
    let table = &context.storage;
    let Some((last, earlier)) = ids.split_last() else { return Ok(Vec::new()) };
    // A stray may be built on another, which only the newest snapshot's record gives away.
    let newest = match lineage::reaches_far(context) {
        true => snapshots::find(table, *last).await?,
        false => None,
    };
    let mut doubtful = Vec::new();
    for (place, id) in earlier.iter().enumerate() {
        let Some(snapshot) = snapshots::find(table, *id).await? else { continue };
        let recorded = newest.as_ref().and_then(|newest| lineage::descends(newest, &snapshot));
        let verdict = match (recorded, snapshots::find(table, id + 1).await?) {
            (Some(_), _) => recorded,
            (None, Some(next)) => is_built_on(context, &next, &snapshot).await?,
            (None, None) => Some(false),
        };
        if verdict == Some(true) {
            break;
        }
        doubtful.push((place, snapshot, verdict));
    }
    if doubtful.iter().all(|(_, _, verdict)| verdict.is_none()) {
        return Ok(Vec::new());
    }
    // A rollback to a tag puts its snapshot back before it removes the later ones.
    let tags = tags::list(table).await?;
    let is_tagged = |snapshot| tags.iter().any(|tag| tag.snapshot.is_same_commit(snapshot));
    let untagged = doubtful.iter().take_while(|(_, snapshot, _)| !is_tagged(snapshot));
    // A snapshot about which nothing is known is a stray if a later one is.
    let last = untagged.filter(|(_, _, verdict)| verdict.is_some()).last();
    Ok(last.map_or_else(Vec::new, |(place, _, _)| ids[..=*place].to_vec()))
}

/// Deletes them, and says whether there were any. Their files are left as orphans, since their
/// writers may be about to commit those again.
pub(crate) async fn remove(context: &Context) -> Result<bool> {
    let table = &context.storage;
    let strays = among(context, &snapshots::ids(table).await?).await?;
    for id in &strays {
        table.delete(&[snapshots::path(*id)]).await?;
    }
    Ok(!strays.is_empty())
}
