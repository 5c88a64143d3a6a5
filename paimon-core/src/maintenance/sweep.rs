//! Deletes the files of removed versions, unless another version has them.
//!
//! A version is always removed before its files, and only then is the rest looked at. So an
//! interruption leaves orphans but no broken version, and a tag made meanwhile is seen.

use super::files::{Files, unless_gone};
use super::holders::Holders;
use super::retained::in_log;
use crate::error::Result;
use crate::metadata::{
    Context, Selection, changelogs, history, lineage, manifests, snapshots, strays, tags,
};
use crate::options::ChangelogProducer;
use crate::spec::{CommitKind, SnapshotFile};
use crate::storage::BRANCH_FOLDER;

/// For removed snapshots or tags of any branch or history. It reads the whole log.
pub(crate) async fn delete_unreferenced(
    context: &Context,
    released: &[SnapshotFile],
) -> Result<()> {
    let mut files = Files::default();
    let mut previous: Option<&SnapshotFile> = None;
    for snapshot in released {
        unless_gone(files.add_metadata(context, snapshot).await)?;
        files.add_changelog(context, snapshot).await?;
        unless_gone(files.add_data(context, snapshot, previous, &Selection::default()).await)?;
        previous = Some(snapshot);
    }
    sweep(context, files, &[]).await
}

/// For the snapshots of removed tags of the context's branch.
pub(super) async fn delete_untagged(context: &Context, untagged: Vec<SnapshotFile>) -> Result<()> {
    let (table, mut released) = (&context.storage, Vec::new());
    for snapshot in untagged {
        let logged = snapshots::find(table, snapshot.id).await?;
        if !logged.is_some_and(|logged| logged.is_same_commit(&snapshot)) {
            released.push(snapshot);
        }
    }
    released.sort_by_key(|snapshot| snapshot.id);
    let Some(newest) = released.last() else { return Ok(()) };
    let Some([earliest, latest]) = ends_after(context, newest.id).await? else {
        return delete_unreferenced(context, &released).await;
    };
    let mut files = Files::default();
    let gathered = async {
        for (at, snapshot) in released.iter().enumerate() {
            let next = released.get(at + 1).unwrap_or(&earliest);
            files.add_metadata(context, snapshot).await?;
            files
                .add_surplus(context, snapshot, manifests::of_snapshot(table, next).await?)
                .await?;
        }
        Ok(())
    };
    match unless_gone(gathered.await)? {
        Some(()) => sweep(context, files, &[&earliest, &latest]).await,
        None => delete_unreferenced(context, &released).await,
    }
}

/// The oldest and newest snapshots, if all files that the log has from snapshot `id` are in them.
async fn ends_after(context: &Context, id: i64) -> Result<Option<[SnapshotFile; 2]>> {
    let table = &context.storage;
    let ends = snapshots::earliest(table).await?.zip(snapshots::latest(table).await?);
    let Some((earliest, latest)) = ends.filter(|(earliest, _)| earliest.id > id) else {
        return Ok(None);
    };
    // Java's `rollback_to_as_latest` is an overwrite that brings a tag's files back.
    let may_restore = |snapshot: &SnapshotFile| {
        snapshot.commit_kind == CommitKind::Overwrite
            && snapshot.id > earliest.id
            && !lineage::is_own(snapshot)
    };
    let suffice = strays::is_confirmed(context, &earliest, &latest).await?
        && history::search_back(table, &latest, may_restore).await?.is_none();
    Ok(suffice.then_some([earliest, latest]))
}

/// Deletes those of `files` that nothing refers to.
///
/// `ends` are the oldest and newest snapshots of the context's branch, if the files come from before
/// them. What the oldest lacks no later one has, so that the cost need not grow with the history.
pub(super) async fn sweep(
    context: &Context,
    mut files: Files,
    ends: &[&SnapshotFile],
) -> Result<()> {
    let mut ends_suffice = !ends.is_empty();
    for end in ends {
        ends_suffice &= unless_gone(files.spare(context, end).await)?.is_some();
    }
    if !ends_suffice {
        files.remove_all(&in_log(context, files.partitions(context)?).await?);
    }
    // A version passes from a snapshot to a changelog or a tag, and from a tag to a branch.
    let is_main = context.storage.branch().is_none();
    // With a producer, a changelog has only files that no other version of its branch had.
    let streams_deltas = context.options.changelog_producer() == ChangelogProducer::None;
    let folders = [
        (snapshots::FOLDER, !is_main),
        (changelogs::FOLDER, !is_main || streams_deltas || ends.is_empty()),
        (tags::FOLDER, true),
        (BRANCH_FOLDER, true),
    ];
    for (folder, may_hold) in folders {
        if may_hold && !files.is_empty() {
            Holders::new(context, None, folder).spare(&mut files).await?;
        }
    }
    files.delete(context).await
}
