//! What other writers have committed between two versions of a table.

use std::sync::Arc;

use crate::error::{ErrorKind, Result};
use crate::merge::{Column, Projection};
use crate::metadata::{Context, Selection, Snapshot, manifests, net_entries, snapshots, strays};
use crate::read::{FileRead, Keys};
use crate::runtime::{cores, in_parallel, in_waves};
use crate::spec::{CommitKind, ManifestEntry, SnapshotFile};
use crate::types::columns::Batch;

/// With more changed keys than this, starting over is the quicker way.
const MOST_KEYS: u64 = 1 << 20;

/// The commits that changed rows, newest first.
pub(crate) struct Rivals {
    context: Arc<Context>,
    pub commits: Vec<SnapshotFile>,
}

impl Rivals {
    /// `None` unless `later` is known to descend from `earlier`.
    pub(crate) async fn between(earlier: &Snapshot, later: &Snapshot) -> Result<Option<Self>> {
        Self::walk(earlier.id().unwrap_or(0), earlier.file(), later).await
    }

    /// After the snapshot with this number, 0 for none.
    pub(super) async fn since(number: i64, later: &Snapshot) -> Result<Option<Self>> {
        Self::walk(number, None, later).await
    }

    /// Goes back link by link, since expiry and rollback give a number to another commit.
    async fn walk(
        since: i64,
        read: Option<&SnapshotFile>,
        base: &Snapshot,
    ) -> Result<Option<Self>> {
        let context = base.context();
        let mut rivals = Self { context: context.clone(), commits: Vec::new() };
        let is_read = |found: &SnapshotFile| read.is_none_or(|read| read.is_same_commit(found));
        let Some(mut later) = base.file().cloned() else {
            return Ok((since == 0).then_some(rivals));
        };
        if later.id <= since {
            return Ok((later.id == since && is_read(&later)).then_some(rivals));
        }
        let (table, mut is_proven) = (&context.storage, true);
        loop {
            rivals.commits.extend(later.changes_rows().then(|| later.clone()));
            let earlier = match (later.id - 1 == since, read) {
                (true, None) => break,
                (true, Some(read)) => Some(read.clone()),
                (false, _) => snapshots::find(table, later.id - 1).await?,
            };
            let Some(earlier) = earlier else { return Ok(None) };
            match strays::is_built_on(context, &later, &earlier).await? {
                Some(false) => return Ok(None),
                verdict => is_proven &= verdict.is_some(),
            }
            if earlier.id == since {
                break;
            }
            later = earlier;
        }
        // Snapshots expire in order, so while the one that was read is there, no later is a stray.
        let stands =
            is_proven || snapshots::find(table, since).await?.as_ref().is_some_and(is_read);
        Ok(stands.then_some(rivals))
    }

    /// The files that they added and deleted in some partitions, each with its commit's kind.
    pub(crate) async fn files(
        &self,
        partitions: &Selection,
    ) -> Result<Vec<(CommitKind, ManifestEntry)>> {
        let context = &self.context;
        let mut reads = Vec::new();
        for commit in &self.commits {
            reads.push(async move {
                let (list, size) = (&commit.delta_manifest_list, commit.delta_manifest_list_size);
                let delta = manifests::read_list(&context.storage, list, size).await?;
                let entries = net_entries(context, &delta, partitions).await?;
                Ok(Vec::from_iter(entries.into_iter().map(|entry| (commit.commit_kind, entry))))
            });
        }
        Ok(in_waves(reads).await?.concat())
    }

    /// The primary keys that some of [`Self::files`] changed. `None` if they cannot be listed.
    pub(super) async fn keys(&self, files: &[(CommitKind, ManifestEntry)]) -> Result<Option<Keys>> {
        let (context, key) = (&self.context, &self.context.layout.primary_key);
        let rows = files.iter().map(|(_, entry)| entry.file.rows).fold(0, u64::saturating_add);
        let replaces =
            |(kind, entry): &(_, ManifestEntry)| *kind != CommitKind::Append || entry.is_delete;
        if rows > MOST_KEYS || files.iter().any(replaces) {
            return Ok(None);
        }
        let projection = Arc::new(Projection::new(&[], [], key.iter().copied().map(Column::Table)));
        let mut reads = Vec::new();
        for (_, entry) in files {
            let read = FileRead::of_entry(context, entry, &projection)?;
            reads.push(async move {
                let (mut reader, mut batches) = (read.open().await?, Vec::new());
                while let Some(batch) = reader.next().await? {
                    batches.push(batch);
                }
                Ok(batches)
            });
        }
        let Some(batches) = unless_expired(in_parallel(reads, cores() * 8).await)? else {
            return Ok(None);
        };
        let empty = |column: &usize| {
            arrow::array::new_empty_array(&context.schema.fields[*column].data_type.to_arrow())
        };
        let mut batches = batches.concat();
        batches.push(Batch::new(key.iter().map(empty).collect(), 0));
        Keys::new(key, Batch::concat(&batches)?).map(Some)
    }
}

/// For a read of an earlier version.
pub(crate) fn unless_expired<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
