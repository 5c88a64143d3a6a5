//! Keeps a snapshot's manifests few, so that a commit's cost does not grow with the history.
//!
//! Small manifests are merged in tiers: an older one is rewritten only together with newer ones of
//! a like size. So each entry is rewritten a number of times that is logarithmic in the table's size.

use crate::error::Result;
use crate::metadata::manifests::{self, ManifestWriter};
use crate::metadata::{Context, Selection, net_entries};
use crate::spec::ManifestMeta;

/// An older manifest joins a merge unless it has this many times the entries of the rest.
const TIER_RATIO: u64 = 2;

/// The base list of the next snapshot, from all manifests of the previous one.
pub(super) async fn merged_base(
    context: &Context,
    writer: &mut ManifestWriter<'_>,
    mut manifests: Vec<ManifestMeta>,
) -> Result<Vec<ManifestMeta>> {
    let options = &context.options;
    let is_full = |manifest: &ManifestMeta| manifest.size >= options.manifest_target_file_size();
    let is_tidy = |manifest: &&ManifestMeta| manifest.deleted == 0 && is_full(manifest);
    let untidy_size: u64 = manifests.iter().filter(|m| !is_tidy(m)).map(|m| m.size).sum();
    if manifests.len() > 1 && untidy_size >= options.manifest_full_compaction_threshold_size() {
        let changed = partitions_with_deletions(context, &manifests).await?;
        let is_changed =
            |manifest| changed.as_ref().is_some_and(|c| c.may_be_in(context, manifest));
        let settled = manifests.iter().take_while(|m| is_tidy(m) && !is_changed(m)).count();
        let rest = manifests.split_off(settled);
        manifests.extend(merge(context, writer, rest).await?);
        return Ok(manifests);
    }
    let (mut merged, mut small) = (Vec::new(), Vec::new());
    for manifest in manifests {
        if is_full(&manifest) {
            // No later manifest can join those before a full one.
            merged.extend(merge(context, writer, std::mem::take(&mut small)).await?);
            merged.push(manifest);
        } else {
            small.push(manifest);
        }
    }
    if small.len() as i64 >= options.manifest_merge_min_count() {
        let newest = small.split_off(older_tiers(&small));
        small.extend(merge(context, writer, newest).await?);
    }
    merged.extend(small);
    Ok(merged)
}

/// How many of the oldest manifests a merge leaves alone. It takes more than half in any case.
fn older_tiers(manifests: &[ManifestMeta]) -> usize {
    let (mut left, mut taken) = (manifests.len(), 0_u64);
    for manifest in manifests.iter().rev() {
        let entries = manifest.added.saturating_add(manifest.deleted);
        if 2 * left < manifests.len() && entries > taken.saturating_mul(TIER_RATIO) {
            break;
        }
        (left, taken) = (left - 1, taken.saturating_add(entries));
    }
    left
}

async fn partitions_with_deletions(
    context: &Context,
    manifests: &[ManifestMeta],
) -> Result<Option<Selection>> {
    let deleting = Vec::from_iter(manifests.iter().filter(|m| m.deleted > 0).cloned());
    let all = manifests::read_entries(&context.storage, &deleting).await?;
    let deletions = all.iter().flat_map(|entries| entries.iter()).filter(|entry| entry.is_delete);
    (!all.is_empty()).then(|| Selection::of(context, deletions.map(|e| &e.bucket))).transpose()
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
