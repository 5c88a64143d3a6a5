//! Whether the rows that a commit was computed from are still the table's.

use std::sync::Arc;

use hashbrown::HashSet;

use crate::error::Result;
use crate::metadata::{Context, Selection, manifests, net_entries, snapshots, strays};
use crate::spec::SnapshotFile;

/// The rows were computed from these partitions as they were in this snapshot.
#[derive(Debug, Clone)]
pub(crate) struct Guard {
    pub read: Option<Arc<SnapshotFile>>,
    pub partitions: Selection,
}

/// Whether any row may differ between the snapshot with this number, 0 for none, and `base`.
pub(super) async fn has_changed(
    context: &Context,
    since: i64,
    base: Option<&SnapshotFile>,
) -> Result<bool> {
    Guard { read: None, partitions: Selection::default() }.walk(context, since, base).await
}

impl Guard {
    pub(super) async fn is_broken(
        &self,
        context: &Context,
        base: Option<&SnapshotFile>,
    ) -> Result<bool> {
        self.walk(context, self.read.as_ref().map_or(0, |read| read.id), base).await
    }

    /// Goes back from `base` link by link, since expiry and rollback give a number to another commit.
    async fn walk(
        &self,
        context: &Context,
        since: i64,
        base: Option<&SnapshotFile>,
    ) -> Result<bool> {
        let Some(mut later) = base.cloned() else { return Ok(since > 0) };
        if later.id <= since {
            let is_other = self.read.as_ref().is_some_and(|read| !read.is_same_commit(&later));
            return Ok(later.id < since || is_other);
        }
        let (table, mut is_proven) = (&context.storage, true);
        loop {
            if self.is_touched_by(context, &later).await? {
                return Ok(true);
            }
            let earlier = match (later.id - 1 == since, self.read.as_deref()) {
                (true, None) => break,
                (true, Some(read)) => Some(read.clone()),
                (false, _) => snapshots::find(table, later.id - 1).await?,
            };
            let Some(earlier) = earlier else { return Ok(true) };
            match strays::is_built_on(context, &later, &earlier).await? {
                Some(false) => return Ok(true),
                verdict => is_proven &= verdict.is_some(),
            }
            if earlier.id == since {
                break;
            }
            later = earlier;
        }
        // Snapshots expire in order, so while the one that was read is there, no later is a stray.
        let is_read =
            |found: SnapshotFile| self.read.as_ref().is_none_or(|r| r.is_same_commit(&found));
        Ok(!is_proven && !snapshots::find(table, since).await?.is_some_and(is_read))
    }

    async fn is_touched_by(&self, context: &Context, snapshot: &SnapshotFile) -> Result<bool> {
        if !snapshot.changes_rows() {
            return Ok(false);
        }
        let (list, size) = (&snapshot.delta_manifest_list, snapshot.delta_manifest_list_size);
        let delta = manifests::read_list(&context.storage, list, size).await?.to_vec();
        Ok(!net_entries(context, delta, &self.partitions).await?.is_empty()
            || self.has_new_vectors(context, snapshot).await?)
    }

    /// A `DELETE` in an append table may change nothing but its index.
    async fn has_new_vectors(&self, context: &Context, snapshot: &SnapshotFile) -> Result<bool> {
        if context.layout.has_key() || snapshot.index_manifest.is_none() {
            return Ok(false);
        }
        let table = &context.storage;
        let previous = snapshots::find(table, snapshot.id - 1).await?;
        let before = manifests::read_index(table, previous.as_ref()).await?;
        let before: HashSet<_> = before.iter().map(|entry| &entry.name).collect();
        for entry in manifests::read_index(table, Some(snapshot)).await?.iter() {
            if !before.contains(&entry.name)
                && self.partitions.contains(context, &entry.bucket.partition)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
