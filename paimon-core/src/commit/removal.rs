//! Takes single rows out of an append table, by replacing their files or by deletion vectors.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use super::{Change, Clash, RowsCommit};
use crate::error::{Error, Result};
use crate::lsm::TreeFile;
use crate::metadata::{BucketMode, Selection, Snapshot, index};
use crate::runtime::in_waves;
use crate::spec::deletion_vector::DeletionVector;
use crate::spec::{BucketId, CommitKind, IndexEntry, IndexKind, ManifestEntry};

#[derive(Debug, Default)]
pub(crate) struct Removal {
    /// By name.
    pub files: HashMap<String, Touched>,
    /// Files that take the places of touched ones, and so keep their sequence numbers.
    pub replacements: Vec<ManifestEntry>,
}

#[derive(Debug)]
pub(crate) struct Touched {
    pub bucket: BucketId,
    /// As it was read.
    pub file: TreeFile,
    /// All of its deleted rows from now on. Without one, the file leaves the table.
    pub vector: Option<DeletionVector>,
}

impl Removal {
    /// Adds the removal to a `change` that holds the commit's new rows.
    pub(super) async fn extend(
        &self,
        change: Change,
        commit: &mut RowsCommit,
        base: &Snapshot,
    ) -> Result<Change> {
        let context = commit.context.clone();
        if context.refreshed().await?.stored.id != context.stored.id {
            return Err(Error::redefined());
        }
        let partitions =
            Selection::of_buckets(&context, self.files.values().map(|file| &file.bucket))?;
        let entries = base.entries(&partitions).await?;
        let is_dropped = |entry: &&ManifestEntry| {
            self.files.get(&entry.file.name).is_some_and(|touched| touched.vector.is_none())
        };
        let mut data: Vec<_> =
            entries.iter().filter(is_dropped).map(ManifestEntry::deletion).collect();
        data.extend(self.replacements.iter().cloned().chain(change.data));

        let buckets = base.group(entries).await?;
        let live: HashMap<&str, &TreeFile> = (buckets.iter().flat_map(|bucket| &bucket.files))
            .map(|file| (file.meta.name.as_str(), file))
            .collect();
        // A vector only ever grows, so its size tells whether it changed.
        let stands = |(name, touched): (&String, &Touched)| {
            live.get(name.as_str())
                .is_some_and(|now| now.hidden_rows() == touched.file.hidden_rows())
        };
        if !self.files.iter().all(stands) {
            commit.clash = Some(Clash::Unknown);
            return Err(Error::conflict("another writer replaced a file that was being edited"));
        }
        let index = match context.options.deletion_vectors_enabled() {
            true => Some(self.index(commit, base, &live).await?),
            false => None,
        };
        // As in Java, so that streams do not take the rows that were copied for new ones.
        Ok(Change { kind: CommitKind::Overwrite, data, index, ..Change::default() })
    }

    /// Writes again only the index files that must change. With fixed buckets Java allows one for
    /// each bucket; otherwise there may be any number.
    async fn index(
        &self,
        commit: &mut RowsCommit,
        base: &Snapshot,
        live: &HashMap<&str, &TreeFile>,
    ) -> Result<Vec<IndexEntry>> {
        let context = commit.context.clone();
        let buckets: HashSet<&BucketId> = self.files.values().map(|file| &file.bucket).collect();
        let is_replaced = |entry: &IndexEntry| {
            let mut ranges = entry.deletion_ranges.iter().flatten();
            entry.kind == IndexKind::DeletionVectors
                && buckets.contains(&entry.bucket)
                && (context.layout.mode != BucketMode::Unaware
                    || ranges.any(|range| self.files.contains_key(&range.data_file)))
        };
        let current = base.index().await?;
        let (replaced, mut index): (Vec<_>, Vec<_>) =
            current.iter().cloned().partition(is_replaced);

        let mut carried = Vec::new();
        for entry in &replaced {
            let names = entry.deletion_ranges.iter().flatten().map(|range| &range.data_file);
            for name in names.filter(|name| !self.files.contains_key(*name)) {
                let marks = live.get(name.as_str()).and_then(|file| file.deletions.as_deref());
                carried.extend(marks.map(|marks| (&entry.bucket, name, marks)));
            }
        }
        let reads = carried.iter().map(|(.., marks)| index::read_vector(&context.storage, marks));
        let old = in_waves(reads.collect()).await?;
        let mut vectors: BTreeMap<BucketId, BTreeMap<String, DeletionVector>> = BTreeMap::new();
        for ((bucket, name, _), vector) in carried.into_iter().zip(old) {
            vectors.entry(bucket.clone()).or_default().insert(name.clone(), vector);
        }
        for (name, Touched { bucket, vector, .. }) in &self.files {
            if let Some(vector) = vector {
                vectors.entry(bucket.clone()).or_default().insert(name.clone(), vector.clone());
            }
        }
        let write =
            |(bucket, vectors)| index::write_vectors(&context, &commit.scratch, bucket, vectors);
        let written = in_waves(vectors.into_iter().map(write).collect()).await?;
        index.extend(written.iter().cloned());
        commit.written.index_after = written;
        Ok(index)
    }
}
