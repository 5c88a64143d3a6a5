//! Manifests and index manifests in memory, where a bucket's entries are found without the others.

use std::ops::Deref;
use std::sync::OnceLock;

use bytes::Bytes;
use hashbrown::HashMap;

use super::{Context, Selection};
use crate::error::Result;
use crate::spec::{IndexEntry, IndexKind, ManifestEntry};

#[derive(Debug)]
pub(crate) struct Manifest {
    entries: Vec<ManifestEntry>,
    /// By partition and bucket.
    groups: OnceLock<HashMap<Bytes, HashMap<i32, Group>>>,
}

/// The entries that one manifest has for one bucket.
#[derive(Debug)]
pub(super) struct Group {
    /// Ascending.
    pub positions: Vec<u32>,
    /// The position of the entry with the highest sequence number.
    pub newest: u32,
    /// Whether all add a file, under one bucket count.
    pub is_plain: bool,
}

#[derive(Debug, Default)]
pub(crate) struct IndexManifest {
    entries: Vec<IndexEntry>,
    by_partition: OnceLock<HashMap<Bytes, Vec<u32>>>,
}

impl Manifest {
    /// The selected entries, in their order.
    pub(super) fn select(
        &self,
        context: &Context,
        selection: &Selection,
    ) -> Result<Vec<&ManifestEntry>> {
        if selection.is_everything() {
            return Ok(self.entries.iter().collect());
        }
        let groups = self.groups(context, selection)?;
        let mut positions = Vec::from_iter(groups.iter().flat_map(|g| g.positions.iter().copied()));
        positions.sort_unstable();
        Ok(positions.into_iter().map(|position| &self.entries[position as usize]).collect())
    }

    /// The selected groups, in no order.
    pub(super) fn groups(&self, context: &Context, selection: &Selection) -> Result<Vec<&Group>> {
        let (all, mut found) = (self.groups.get_or_init(|| self.grouped()), Vec::new());
        let Some(only) = &selection.only else {
            for (partition, groups) in all {
                if selection.contains(context, partition)? {
                    found.extend(groups.values());
                }
            }
            return Ok(found);
        };
        let fewer: Vec<_> =
            if only.len() < all.len() { only.keys().collect() } else { all.keys().collect() };
        for partition in fewer {
            match (all.get(partition), only.get(partition)) {
                (Some(groups), Some(None)) => found.extend(groups.values()),
                (Some(groups), Some(Some(buckets))) => {
                    found.extend(buckets.iter().filter_map(|bucket| groups.get(bucket)));
                }
                _ => {}
            }
        }
        Ok(found)
    }

    fn grouped(&self) -> HashMap<Bytes, HashMap<i32, Group>> {
        let mut all: HashMap<Bytes, HashMap<i32, Group>> = HashMap::new();
        for (entry, position) in self.entries.iter().zip(0..) {
            let groups = all.entry(entry.bucket.partition.clone()).or_default();
            let first = || Group { positions: Vec::new(), newest: position, is_plain: true };
            let group = groups.entry(entry.bucket.bucket).or_insert_with(first);
            let newest = &self.entries[group.newest as usize];
            group.is_plain &= !entry.is_delete && entry.total_buckets == newest.total_buckets;
            if entry.file.max_sequence > newest.file.max_sequence {
                group.newest = position;
            }
            group.positions.push(position);
        }
        all
    }
}

impl IndexManifest {
    pub(crate) fn of_partition(
        &self,
        partition: &Bytes,
        kind: IndexKind,
    ) -> impl Iterator<Item = &IndexEntry> {
        let all = self.by_partition.get_or_init(|| {
            let mut all: HashMap<Bytes, Vec<u32>> = HashMap::new();
            for (entry, position) in self.entries.iter().zip(0..) {
                all.entry(entry.bucket.partition.clone()).or_default().push(position);
            }
            all
        });
        let positions = all.get(partition).into_iter().flatten();
        positions.map(|position| &self.entries[*position as usize]).filter(move |e| e.kind == kind)
    }

    /// A partition's files of key hashes, by bucket.
    pub(crate) fn hash_files(&self, partition: &Bytes) -> Vec<IndexEntry> {
        let mut files = Vec::from_iter(self.of_partition(partition, IndexKind::Hash).cloned());
        files.sort_by_key(|file| file.bucket.bucket);
        files
    }
}

impl From<Vec<ManifestEntry>> for Manifest {
    fn from(entries: Vec<ManifestEntry>) -> Self {
        Self { entries, groups: OnceLock::new() }
    }
}

impl From<Vec<IndexEntry>> for IndexManifest {
    fn from(entries: Vec<IndexEntry>) -> Self {
        Self { entries, by_partition: OnceLock::new() }
    }
}

impl Deref for Manifest {
    type Target = [ManifestEntry];

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl Deref for IndexManifest {
    type Target = [IndexEntry];

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}
