//! The net effect of several statements, of which some removed files or rows.

use hashbrown::HashSet;

use super::{Change, Clash, RowsCommit};
use crate::error::{Error, Result};
use crate::metadata::{Selection, Snapshot};
use crate::spec::{CommitKind, IndexEntry, ManifestEntry};

/// What leaves the table. What enters it are the commit's files.
#[derive(Debug)]
pub(crate) struct Net {
    pub deletions: Vec<ManifestEntry>,
    pub dropped_index: Vec<IndexEntry>,
}

impl Net {
    /// A guard has seen to changed rows, so only a compaction can be in the way.
    pub(super) async fn change(&self, commit: &mut RowsCommit, base: &Snapshot) -> Result<Change> {
        let (context, written) = (commit.context.clone(), &commit.written);
        if context.refreshed().await?.stored.id != context.stored.id {
            return Err(Error::redefined());
        }
        let indexed = written.index_after.iter().map(|file| &file.bucket);
        let buckets = self.deletions.iter().map(|entry| &entry.bucket).chain(indexed);
        let live = base.entries(&Selection::of(&context, buckets)?).await?;
        let identities: HashSet<_> = live.iter().map(ManifestEntry::identity).collect();
        let names: HashSet<_> = live.iter().chain(&written.data).map(|e| &e.file.name).collect();
        let mut marked =
            written.index_after.iter().flat_map(|e| e.deletion_ranges.iter().flatten());

        let current = base.index().await?;
        let dropped: HashSet<_> = self.dropped_index.iter().map(|file| &file.name).collect();
        let mut index = Vec::from_iter(current.iter().cloned());
        index.retain(|file| !dropped.contains(&file.name));
        if index.len() + dropped.len() != current.len()
            || !self.deletions.iter().all(|entry| identities.contains(&entry.identity()))
            || !marked.all(|range| names.contains(&range.data_file))
        {
            commit.clash = Some(Clash::Unknown);
            return Err(Error::conflict("another writer replaced a file that was being changed"));
        }
        index.extend(written.index_after.iter().cloned());
        Ok(Change {
            kind: CommitKind::Overwrite,
            data: [&self.deletions[..], &written.data].concat(),
            index: (index != **current).then_some(index),
            ..Change::default()
        })
    }
}
