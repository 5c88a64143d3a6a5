//! A table at one version.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use tokio::sync::OnceCell;

use super::decoded::IndexManifest;
use super::live::{self, LiveBucket};
use super::{Context, Selection, index, manifests, positions, snapshots};
use crate::error::Result;
use crate::lsm::Deletions;
use crate::spec::{BucketId, IndexKind, ManifestEntry, ManifestMeta, SnapshotFile};

/// It never changes, and cloning is cheap. Its parts load when first needed, from the process's
/// cache, so that of a table's next version only the new manifests are read.
#[derive(Debug, Clone)]
pub(crate) struct Snapshot(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    context: Arc<Context>,
    file: Option<SnapshotFile>,
    manifests: OnceCell<Vec<ManifestMeta>>,
}

impl Snapshot {
    /// With no `file`, it is the table before its first commit.
    pub(crate) fn new(context: &Context, file: Option<SnapshotFile>) -> Self {
        Self(Arc::new(Parts { context: context.shared(), file, manifests: OnceCell::new() }))
    }

    pub(crate) fn of(context: &Context, file: &SnapshotFile) -> Self {
        Self::new(context, Some(file.clone()))
    }

    pub(crate) async fn latest(context: &Context) -> Result<Self> {
        Ok(Self::new(context, snapshots::latest(&context.storage).await?))
    }

    /// Reads from the newest, and again if that one's files expire in the meantime.
    pub(crate) async fn on_latest<T, F: Future<Output = Result<T>>>(
        context: &Context,
        read: impl Fn(Self) -> F,
    ) -> Result<T> {
        snapshots::on_latest(&context.storage, |file| read(Self::new(context, file))).await
    }

    /// The same files, under another schema or other options.
    pub(crate) fn under(&self, context: &Arc<Context>) -> Self {
        match Arc::ptr_eq(context, self.context()) {
            true => self.clone(),
            false => Self::new(context, self.0.file.clone()),
        }
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    pub(crate) fn file(&self) -> Option<&SnapshotFile> {
        self.0.file.as_ref()
    }

    pub(crate) fn id(&self) -> Option<i64> {
        self.file().map(|file| file.id)
    }

    /// Oldest first.
    pub(crate) async fn manifests(&self) -> Result<&[ManifestMeta]> {
        let Some(file) = self.file() else { return Ok(&[]) };
        let read = || manifests::of_snapshot(&self.context().storage, file);
        Ok(self.0.manifests.get_or_try_init(read).await?)
    }

    /// From its manifest lists alone.
    pub(crate) async fn file_count(&self) -> Result<u64> {
        let all = self.manifests().await?;
        let total =
            |count: fn(&ManifestMeta) -> u64| all.iter().map(count).fold(0, u64::saturating_add);
        Ok(total(|manifest| manifest.added).saturating_sub(total(|manifest| manifest.deleted)))
    }

    /// The entries that add a live file, in the order of their commits.
    pub(crate) async fn entries(&self, selection: &Selection) -> Result<Vec<ManifestEntry>> {
        let mut entries =
            live::net_entries(self.context(), self.manifests().await?, selection).await?;
        entries.retain(|entry| !entry.is_delete);
        Ok(entries)
    }

    /// Some live entries, among which each bucket has its highest sequence number and every bucket
    /// count that it has. Files that only pile up are not gone through.
    pub(crate) async fn newest_entries(&self, selection: &Selection) -> Result<Vec<ManifestEntry>> {
        let context = self.context();
        let manifests = live::read_selected(context, self.manifests().await?, selection).await?;
        let (mut newest, mut mixed) = (Vec::new(), HashSet::<&BucketId>::new());
        for manifest in &manifests {
            for group in manifest.groups(context, selection)? {
                let entry = &manifest[group.newest as usize];
                match group.is_plain {
                    true => newest.push(entry.clone()),
                    false => drop(mixed.insert(&entry.bucket)),
                }
            }
        }
        if !mixed.is_empty() {
            newest.retain(|entry| !mixed.contains(&entry.bucket));
            newest.extend(self.entries(&Selection::of_buckets(context, mixed)?).await?);
        }
        Ok(newest)
    }

    pub(crate) async fn buckets(&self, selection: &Selection) -> Result<Vec<LiveBucket>> {
        self.group(self.entries(selection).await?).await
    }

    /// Groups entries by bucket, and gives their files this version's deletion vectors.
    pub(crate) async fn group(&self, entries: Vec<ManifestEntry>) -> Result<Vec<LiveBucket>> {
        let context = self.context();
        let mut buckets = LiveBucket::group(context, entries)?;
        if !context.options.deletion_vectors_enabled() {
            return Ok(buckets);
        }
        let index = self.index().await?;
        let partitions = HashSet::<_>::from_iter(buckets.iter().map(|b| b.id.partition.clone()));
        let mut vectors = HashMap::new();
        for partition in &partitions {
            for entry in index.of_partition(partition, IndexKind::DeletionVectors) {
                let ranges = entry.deletion_ranges.iter().flatten();
                vectors.extend(ranges.map(|range| (range.data_file.as_str(), (entry, range))));
            }
        }
        for file in buckets.iter_mut().flat_map(|bucket| &mut bucket.files) {
            if let Some((entry, range)) = vectors.get(file.meta.name.as_str()) {
                let (index_path, range) = (index::path(context, entry)?, (*range).clone());
                file.deletions =
                    Some(Arc::new(Deletions { index_path, index_size: entry.size, range }));
            }
        }
        Ok(buckets)
    }

    /// How far a source of rows had been read.
    pub(crate) async fn position(&self, source: &str) -> Result<Option<String>> {
        positions::find(self.context(), self.file(), source).await
    }

    /// Its files of key hashes and of deletion vectors.
    pub(crate) async fn index(&self) -> Result<Arc<IndexManifest>> {
        match self.file().and_then(|file| file.index_manifest.as_ref()) {
            Some(name) => manifests::read_index(&self.context().storage, name).await,
            None => Ok(Arc::default()),
        }
    }
}
