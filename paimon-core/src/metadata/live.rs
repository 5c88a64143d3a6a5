//! The data files that are live in a snapshot.

use std::sync::Arc;

use bytes::Bytes;
use hashbrown::{HashMap, HashSet};

use super::{Context, index, manifests};
use crate::error::Result;
use crate::lsm::{Deletions, TreeFile};
use crate::predicate::{ColumnStats, Filter};
use crate::spec::{BucketId, DataFile, IndexKind, ManifestEntry, ManifestMeta, SnapshotFile};
use crate::types::{Datum, binary_row};

/// Some of a table's partitions.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    /// Tests partition columns only.
    filter: Filter,
    only: Option<HashSet<Bytes>>,
}

/// The live files of one bucket.
#[derive(Debug, Clone)]
pub(crate) struct LiveBucket {
    pub id: BucketId,
    pub total_buckets: i32,
    pub folder: Arc<str>,
    /// For an append table, in the order written.
    pub files: Vec<TreeFile>,
}

impl Selection {
    pub(crate) fn matching(filter: Filter) -> Self {
        Self { filter, only: None }
    }

    pub(crate) fn of<'a>(
        context: &Context,
        buckets: impl IntoIterator<Item = &'a BucketId>,
    ) -> Result<Self> {
        let only: HashSet<Bytes> = buckets.into_iter().map(|id| id.partition.clone()).collect();
        let rows =
            only.iter().map(|row| context.partition_values(row)).collect::<Result<Vec<_>>>()?;
        // Wider than `only`, but enough to skip manifests by their statistics.
        let column = |(index, column): (usize, &usize)| {
            let (nulls, values): (Vec<_>, Vec<_>) =
                rows.iter().map(|row| row[index].clone()).partition(Datum::is_null);
            let null = nulls.into_iter().take(1).map(|null| Filter::equal_to(*column, null));
            Filter::Or(null.chain([Filter::one_of(*column, values)]).collect())
        };
        let filter = Filter::all(context.layout.partition.iter().enumerate().map(column));
        Ok(Self { filter, only: Some(only) })
    }

    pub(crate) fn contains(&self, context: &Context, partition: &Bytes) -> Result<bool> {
        if let Some(only) = &self.only {
            return Ok(only.contains(partition));
        }
        let values = context.partition_values(partition)?;
        let value = |column| slot(context, column).map_or(&Datum::Null, |slot| &values[slot]);
        Ok(self.filter.matches(&value))
    }

    fn may_be_in(&self, context: &Context, manifest: &ManifestMeta) -> bool {
        let entries = manifest.added.saturating_add(manifest.deleted);
        self.filter.may_match(&|column| match slot(context, column) {
            Some(slot) => manifest.partition_stats.column(
                slot,
                &context.layout.partition_kinds[slot],
                entries,
            ),
            None => ColumnStats::UNKNOWN,
        })
    }
}

fn slot(context: &Context, column: usize) -> Option<usize> {
    context.layout.partition.iter().position(|other| *other == column)
}

/// The entries that add a live file, in the order of their commits.
pub(crate) async fn live_entries(
    context: &Context,
    snapshot: Option<&SnapshotFile>,
    selection: &Selection,
) -> Result<Vec<ManifestEntry>> {
    let Some(snapshot) = snapshot else { return Ok(Vec::new()) };
    let manifests = manifests::of_snapshot(&context.storage, snapshot).await?;
    let mut entries = net_entries(context, manifests, selection).await?;
    entries.retain(|entry| !entry.is_delete);
    Ok(entries)
}

/// How many files a snapshot has, from its manifest lists alone.
pub(crate) async fn live_file_count(
    context: &Context,
    snapshot: Option<&SnapshotFile>,
) -> Result<u64> {
    let Some(snapshot) = snapshot else { return Ok(0) };
    let manifests = manifests::of_snapshot(&context.storage, snapshot).await?;
    let total =
        |count: fn(&ManifestMeta) -> u64| manifests.iter().map(count).fold(0, u64::saturating_add);
    Ok(total(|manifest| manifest.added).saturating_sub(total(|manifest| manifest.deleted)))
}

/// The selected entries of some manifests, less each addition and deletion that cancel out.
pub(crate) async fn net_entries(
    context: &Context,
    mut manifests: Vec<ManifestMeta>,
    selection: &Selection,
) -> Result<Vec<ManifestEntry>> {
    manifests.retain(|manifest| selection.may_be_in(context, manifest));
    let all = manifests::read_entries(&context.storage, &manifests).await?;
    let mut verdicts: HashMap<&Bytes, bool> = HashMap::new();
    let mut selected = Vec::new();
    for same in all.iter().flat_map(|m| m.chunk_by(|a, b| a.bucket.partition == b.bucket.partition))
    {
        let partition = &same[0].bucket.partition;
        if !verdicts.contains_key(partition) {
            verdicts.insert(partition, selection.contains(context, partition)?);
        }
        if verdicts[partition] {
            selected.extend(same);
        }
    }
    let deletions = selected.iter().filter(|entry| entry.is_delete);
    let mut has_addition: HashMap<_, _> =
        deletions.map(|entry| (entry.identity(), false)).collect();
    if !has_addition.is_empty() {
        selected.retain(|entry| {
            entry.is_delete
                || has_addition.get_mut(&entry.identity()).map(|met| *met = true).is_none()
        });
        selected.retain(|entry| !entry.is_delete || !has_addition[&entry.identity()]);
    }
    Ok(selected.into_iter().cloned().collect())
}

/// Groups live entries by bucket, and finds their deletion vectors in `snapshot`.
pub(crate) async fn live_buckets(
    context: &Context,
    snapshot: Option<&SnapshotFile>,
    entries: Vec<ManifestEntry>,
) -> Result<Vec<LiveBucket>> {
    let has_vectors = context.options.deletion_vectors_enabled();
    let index = manifests::read_index(&context.storage, snapshot.filter(|_| has_vectors)).await?;
    let mut vectors = HashMap::new();
    for entry in index.iter().filter(|entry| entry.kind == IndexKind::DeletionVectors) {
        let ranges = entry.deletion_ranges.iter().flatten();
        vectors.extend(ranges.map(|range| (range.data_file.as_str(), (entry, range))));
    }
    let mut buckets: Vec<LiveBucket> = Vec::new();
    let mut slots: HashMap<BucketId, usize> = HashMap::new();
    for ManifestEntry { bucket: id, total_buckets, file, .. } in entries {
        let slot = match slots.get(&id) {
            Some(slot) => *slot,
            None => {
                slots.insert(id.clone(), buckets.len());
                let folder = context.bucket_folder(&id)?.into();
                buckets.push(LiveBucket { id, total_buckets, folder, files: Vec::new() });
                buckets.len() - 1
            }
        };
        let mut deletions = None;
        if let Some((entry, range)) = vectors.get(file.name.as_str()) {
            let (index_path, range) = (index::path(context, entry)?, (*range).clone());
            deletions = Some(Arc::new(Deletions { index_path, index_size: entry.size, range }));
        }
        buckets[slot].files.push(TreeFile { deletions, ..context.tree_file(file)? });
    }
    if !context.layout.has_key() && context.layout.total_buckets() > 0 {
        buckets.iter_mut().for_each(|b| b.files.sort_by_key(|file| file.meta.min_sequence));
    }
    Ok(buckets)
}

impl Context {
    /// A file with its key bounds decoded, and no deletion vector.
    pub(crate) fn tree_file(&self, meta: Arc<DataFile>) -> Result<TreeFile> {
        let key = |row| {
            binary_row::decode(row, &self.layout.key_kinds)
                .map_err(|error| error.within(format_args!("the manifest entry of {}", meta.name)))
        };
        let (min_key, max_key) = (key(&meta.min_key)?, key(&meta.max_key)?);
        Ok(TreeFile { meta, min_key, max_key, deletions: None })
    }
}

impl LiveBucket {
    /// The entry that adds a file to this bucket.
    pub(crate) fn entry(&self, file: Arc<DataFile>) -> ManifestEntry {
        let (bucket, total_buckets) = (self.id.clone(), self.total_buckets);
        ManifestEntry { is_delete: false, bucket, total_buckets, file }
    }
}
