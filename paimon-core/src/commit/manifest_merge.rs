//! Keeps a snapshot's manifests few, so that a commit's cost does not grow with the history.

use crate::error::Result;
use crate::metadata::manifests::ManifestWriter;
use crate::metadata::{Context, Selection, net_entries};
use crate::spec::ManifestMeta;

/// The base list of the next snapshot, from all manifests of the previous one.
pub(super) async fn merged_base(
    context: &Context,
    writer: &mut ManifestWriter<'_>,
    manifests: Vec<ManifestMeta>,
) -> Result<Vec<ManifestMeta>> {
    let options = &context.options;
    let target_size = options.manifest_target_file_size();
    let is_untidy = |manifest: &&ManifestMeta| manifest.deleted > 0 || manifest.size < target_size;
    let untidy_size: u64 = manifests.iter().filter(is_untidy).map(|manifest| manifest.size).sum();
    if manifests.len() > 1 && untidy_size >= options.manifest_full_compaction_threshold_size() {
        return merge(context, writer, manifests).await;
    }
    let (mut merged, mut group, mut size) = (Vec::new(), Vec::new(), 0);
    for manifest in manifests {
        size += manifest.size;
        group.push(manifest);
        if size >= target_size {
            merged.extend(merge(context, writer, std::mem::take(&mut group)).await?);
            size = 0;
        }
    }
    if group.len() as i64 >= options.manifest_merge_min_count() {
        group = merge(context, writer, group).await?;
    }
    merged.extend(group);
    Ok(merged)
}

/// A deletion whose addition is in an earlier manifest is kept.
async fn merge(
    context: &Context,
    writer: &mut ManifestWriter<'_>,
    manifests: Vec<ManifestMeta>,
) -> Result<Vec<ManifestMeta>> {
    if manifests.len() < 2 {
        return Ok(manifests);
    }
    let mut entries = net_entries(context, &manifests, &Selection::default()).await?;
    if entries
        .iter()
        .any(|entry| entry.file.has_unknown_fields || entry.file.first_row_id.is_some())
    {
        return Ok(manifests);
    }
    // Narrow ranges of partitions let scans skip whole manifests.
    entries.sort_by_cached_key(|entry| context.partition_values(&entry.bucket.partition).ok());
    writer.manifests(&entries)
}
