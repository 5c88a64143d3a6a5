//! Finds what the snapshots, changelogs and tags of all branches still refer to.
//!
//! A version is always removed before its files, and only then is the rest looked at. So an
//! interruption leaves orphans but no broken version, and a tag made meanwhile is seen.

use hashbrown::HashSet;

use super::files::{Files, unless_gone};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, Selection, branches, changelogs, snapshots, tags};
use crate::options::ChangelogProducer;
use crate::spec::SnapshotFile;
use crate::storage::Storage;

/// Deletes the files of removed snapshots or tags that nothing else refers to.
pub(crate) async fn delete_unreferenced(
    context: &Context,
    released: &[SnapshotFile],
) -> Result<()> {
    let mut files = Files::default();
    let mut previous: Option<&SnapshotFile> = None;
    for snapshot in released {
        unless_gone(files.add_metadata(context, snapshot).await)?;
        files.add_changelog(context, snapshot).await?;
        unless_gone(
            add_data(&mut files, context, snapshot, previous, &Selection::default()).await,
        )?;
        previous = Some(snapshot);
    }
    sweep(context, files, &[]).await
}

/// Deletes those of `files` that nothing refers to.
///
/// `ends` are the oldest and newest snapshots of the context's branch, if the files come from before
/// them. What the oldest lacks no later one has, so that the cost need not grow with the history.
pub(super) async fn sweep(context: &Context, files: Files, ends: &[&SnapshotFile]) -> Result<()> {
    let kept = retained(context, files.partitions(context)?, ends).await?;
    files.delete_all_but(context, &kept).await
}

/// All metadata, and at least the data of these partitions.
pub(super) async fn retained(
    context: &Context,
    partitions: Option<Selection>,
    ends: &[&SnapshotFile],
) -> Result<Files> {
    let mut search = Search { context, partitions, files: Files::default() };
    // A version passes from a snapshot to a changelog or a tag, and from a tag to a branch.
    search.branch(&context.storage.on_branch(None), ends).await?;
    for name in branches::names(&context.storage).await? {
        search.branch(&context.storage.on_branch(Some(&name)), ends).await?;
    }
    Ok(search.files)
}

struct Search<'a> {
    context: &'a Context,
    partitions: Option<Selection>,
    files: Files,
}

impl Search<'_> {
    async fn branch(&mut self, branch: &Storage, ends: &[&SnapshotFile]) -> Result<()> {
        let is_own = branch.branch() == self.context.storage.branch();
        let mut ends_suffice = is_own && !ends.is_empty();
        for end in ends.iter().filter(|_| is_own) {
            ends_suffice &= unless_gone(self.state(end, None).await)?.is_some();
        }
        if !ends_suffice {
            self.snapshots(branch).await?;
        }
        let streams_deltas =
            !is_own || self.context.options.changelog_producer() == ChangelogProducer::None;
        // Changelog files belong to one snapshot alone.
        if streams_deltas || ends.is_empty() {
            self.changelogs(branch, streams_deltas).await?;
        }
        self.tags(branch).await
    }

    async fn snapshots(&mut self, branch: &Storage) -> Result<()> {
        // If the last that was listed expires meanwhile, there are newer ones.
        loop {
            let ids = snapshots::ids(branch).await?;
            let mut previous = None;
            for id in &ids {
                let before = previous.take();
                let Some(snapshot) = snapshots::find(branch, *id).await? else { continue };
                self.files.add_changelog(self.context, &snapshot).await?;
                match self.state(&snapshot, before.as_ref()).await {
                    Ok(()) => previous = Some(snapshot),
                    Err(error) => excuse(error, branch, &snapshots::path(*id)).await?,
                }
            }
            if previous.is_some() || ids.is_empty() {
                return Ok(());
            }
        }
    }

    async fn changelogs(&mut self, branch: &Storage, streams_deltas: bool) -> Result<()> {
        for id in changelogs::ids(branch).await? {
            let Some(expired) = changelogs::find(branch, id).await? else { continue };
            self.files.add_changelog(self.context, &expired).await?;
            let delta = &expired.delta_manifest_list;
            if streams_deltas && expired.changes_rows() {
                unless_gone(self.files.add_additions(self.context, delta).await)?;
            } else if streams_deltas {
                unless_gone(self.files.add_list(self.context, delta).await)?;
            }
        }
        Ok(())
    }

    async fn tags(&mut self, branch: &Storage) -> Result<()> {
        // Until a listing brings nothing new, so that a tag is not missed while it is renamed.
        let mut seen = HashSet::new();
        loop {
            let mut names = tags::names(branch).await?;
            names.retain(|name| seen.insert(name.clone()));
            if names.is_empty() {
                return Ok(());
            }
            for name in names {
                if let Some(tag) = tags::find(branch, &name).await?
                    && let Err(error) = self.state(&tag.snapshot, None).await
                {
                    excuse(error, branch, &tags::path(&name)).await?;
                }
            }
        }
    }

    async fn state(
        &mut self,
        snapshot: &SnapshotFile,
        previous: Option<&SnapshotFile>,
    ) -> Result<()> {
        self.files.add_metadata(self.context, snapshot).await?;
        let Some(partitions) = &self.partitions else { return Ok(()) };
        add_data(&mut self.files, self.context, snapshot, previous, partitions).await
    }
}

/// The data files of a snapshot, where those of `previous` are there already.
async fn add_data(
    files: &mut Files,
    context: &Context,
    snapshot: &SnapshotFile,
    previous: Option<&SnapshotFile>,
    partitions: &Selection,
) -> Result<()> {
    match previous.is_some_and(|previous| previous.id + 1 == snapshot.id) {
        true => files.add_additions(context, &snapshot.delta_manifest_list).await,
        false => files.add_live(context, snapshot, partitions).await,
    }
}

/// A version may lack files only if it has just been removed. Otherwise nothing is safe to delete.
async fn excuse(error: Error, branch: &Storage, version: &str) -> Result<()> {
    match error.kind() == ErrorKind::NotFound && !branch.exists(version).await? {
        true => Ok(()),
        false => Err(error.within(branch.locate(version))),
    }
}
