//! From the entries of manifests to the files that are live in each bucket.

use std::sync::Arc;

use hashbrown::HashMap;

use super::decoded::Manifest;
use super::{Context, Selection, manifests};
use crate::error::Result;
use crate::lsm::TreeFile;
use crate::spec::{BucketId, DataFile, ManifestEntry, ManifestMeta};
use crate::types::binary_row;

/// The live files of one bucket.
#[derive(Debug, Clone)]
pub(crate) struct LiveBucket {
    pub id: BucketId,
    pub total_buckets: i32,
    pub folder: Arc<str>,
    /// For an append table, in the order written.
    pub files: Vec<TreeFile>,
}

/// Those of `manifests` that may have selected entries.
pub(super) async fn read_selected(
    context: &Context,
    manifests: &[ManifestMeta],
    selection: &Selection,
) -> Result<Vec<Arc<Manifest>>> {
    let wanted = manifests.iter().filter(|manifest| selection.may_be_in(context, manifest));
    manifests::read_entries(&context.storage, &Vec::from_iter(wanted.cloned())).await
}

/// The selected entries of some manifests, less each addition and deletion that cancel out.
pub(crate) async fn net_entries(
    context: &Context,
    manifests: &[ManifestMeta],
    selection: &Selection,
) -> Result<Vec<ManifestEntry>> {
    let all = read_selected(context, manifests, selection).await?;
    let mut selected = Vec::new();
    for manifest in &all {
        selected.extend(manifest.select(context, selection)?);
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
    /// Groups entries by bucket. Their files get no deletion vectors.
    pub(crate) fn group(context: &Context, entries: Vec<ManifestEntry>) -> Result<Vec<Self>> {
        let mut buckets: Vec<Self> = Vec::new();
        let mut slots: HashMap<BucketId, usize> = HashMap::new();
        for ManifestEntry { bucket: id, total_buckets, file, .. } in entries {
            let slot = match slots.get(&id) {
                Some(slot) => *slot,
                None => {
                    slots.insert(id.clone(), buckets.len());
                    let folder = context.bucket_folder(&id)?.into();
                    buckets.push(Self { id, total_buckets, folder, files: Vec::new() });
                    buckets.len() - 1
                }
            };
            buckets[slot].files.push(context.tree_file(file)?);
        }
        if !context.layout.has_key() && context.layout.total_buckets() > 0 {
            buckets.iter_mut().for_each(|b| b.files.sort_by_key(|file| file.meta.min_sequence));
        }
        Ok(buckets)
    }

    /// The entry that adds a file to this bucket.
    pub(crate) fn entry(&self, file: Arc<DataFile>) -> ManifestEntry {
        let (bucket, total_buckets) = (self.id.clone(), self.total_buckets);
        ManifestEntry { is_delete: false, bucket, total_buckets, file }
    }
}
