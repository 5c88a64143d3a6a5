//! Finds what the snapshots, changelogs and tags of all branches refer to, by reading them all.

use hashbrown::HashSet;

use super::files::Files;
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, Selection, branches, changelogs, snapshots, tags};
use crate::options::ChangelogProducer;
use crate::spec::SnapshotFile;
use crate::storage::Storage;

pub(super) async fn retained(context: &Context) -> Result<Files> {
    let partitions = Some(Selection::default());
    let mut search = Search { context, partitions, files: Files::default() };
    // A version passes from a snapshot to a changelog or a tag, and from a tag to a branch.
    search.branch(&context.storage.on_branch(None)).await?;
    for name in branches::names(&context.storage).await? {
        search.branch(&context.storage.on_branch(Some(&name))).await?;
    }
    Ok(search.files)
}

/// The metadata of the snapshots of the context's branch, and at least their data in `partitions`.
pub(super) async fn in_log(context: &Context, partitions: Option<Selection>) -> Result<Files> {
    let mut search = Search { context, partitions, files: Files::default() };
    search.snapshots(&context.storage).await?;
    Ok(search.files)
}

struct Search<'a> {
    context: &'a Context,
    partitions: Option<Selection>,
    files: Files,
}

impl Search<'_> {
    async fn branch(&mut self, branch: &Storage) -> Result<()> {
        let is_own = branch.branch() == self.context.storage.branch();
        let streams_deltas =
            !is_own || self.context.options.changelog_producer() == ChangelogProducer::None;
        self.snapshots(branch).await?;
        self.changelogs(branch, streams_deltas).await?;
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
            if streams_deltas {
                self.files.add_streamed(self.context, &expired).await?;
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
        self.files.add_data(self.context, snapshot, previous, partitions).await
    }
}

/// A version may lack files only if it has just been removed. Otherwise nothing is safe to delete.
async fn excuse(error: Error, branch: &Storage, version: &str) -> Result<()> {
    match error.kind() == ErrorKind::NotFound && !branch.exists(version).await? {
        true => Ok(()),
        false => Err(error.within(branch.locate(version))),
    }
}
