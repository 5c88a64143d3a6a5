//! The files that a writer has made, before they are committed.

use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashSet;

use crate::error::Result;
use crate::merge::Column;
use crate::metadata::{Context, LiveBucket};
use crate::read::{Keys, Probe};
use crate::spec::{BucketId, IndexEntry, ManifestEntry};

/// Files that are durable but not committed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Written {
    pub data: Vec<ManifestEntry>,
    /// How many of `data` there were after each flush.
    pub flush_ends: Vec<usize>,
    pub changelog: Vec<ManifestEntry>,
    /// With dynamic buckets: the hash files of the written partitions, before and after. A
    /// partition that has none after is left to the commit.
    pub index_before: Vec<IndexEntry>,
    pub index_after: Vec<IndexEntry>,
    /// With cross-partition upserts: the first snapshot in which keys were looked up, or 0.
    pub probed_snapshot: i64,
}

impl Written {
    pub(crate) fn partitions(&self) -> HashSet<Bytes> {
        self.data.iter().map(|entry| entry.bucket.partition.clone()).collect()
    }

    pub(crate) fn file_names(&self) -> impl Iterator<Item = &str> {
        let files = self.data.iter().chain(&self.changelog).flat_map(ManifestEntry::file_names);
        files.chain(self.index_after.iter().map(|file| file.name.as_str()))
    }

    /// The data files of each flush.
    pub(super) fn flushes(&self) -> impl Iterator<Item = &[ManifestEntry]> {
        let starts = [0].into_iter().chain(self.flush_ends.iter().copied());
        starts.zip(&self.flush_ends).filter_map(|(start, end)| self.data.get(start..*end))
    }

    /// The rank of each of the keys that it has a record of, with that record's bucket.
    pub(crate) async fn find(
        &self,
        context: &Arc<Context>,
        keys: &Arc<Keys>,
    ) -> Result<HashSet<(u32, BucketId)>> {
        let buckets = LiveBucket::group(context, self.data.clone())?;
        let mut held = HashSet::new();
        for found in Probe::new(context, keys.clone(), [Column::Kind]).read(&buckets).await? {
            held.extend(found.ranks.iter().map(|rank| (*rank, buckets[found.bucket].id.clone())));
        }
        Ok(held)
    }

    /// Takes in the files of a writer that has other buckets, or that went on from these.
    pub(crate) fn followed_by(mut self, later: Self) -> Self {
        let partitions_of = |files: &[IndexEntry]| {
            HashSet::<_>::from_iter(files.iter().map(|file| file.bucket.partition.clone()))
        };
        let (own, next) = (partitions_of(&self.index_after), partitions_of(&later.index_after));
        let unindexed = &(&self.partitions() - &own) | &(&later.partitions() - &next);
        self.index_after.retain(|file| !next.contains(&file.bucket.partition));
        self.index_after.extend(later.index_after);
        let is_first = |file: &IndexEntry| !own.contains(&file.bucket.partition);
        self.index_before.extend(later.index_before.into_iter().filter(is_first));
        for files in [&mut self.index_before, &mut self.index_after] {
            files.retain(|file| !unindexed.contains(&file.bucket.partition));
        }
        self.probed_snapshot = match (self.data.is_empty(), later.data.is_empty()) {
            (true, _) => later.probed_snapshot,
            (_, true) => self.probed_snapshot,
            _ => self.probed_snapshot.min(later.probed_snapshot),
        };
        self.flush_ends.extend(later.flush_ends.iter().map(|end| self.data.len() + end));
        self.data.extend(later.data);
        self.changelog.extend(later.changelog);
        self
    }
}
