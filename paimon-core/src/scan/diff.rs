//! Plans the difference between two snapshots, from the files in which they differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use hashbrown::{HashMap, HashSet};

use super::plan::visible_entries;
use super::{Query, Scan, ScanStatistics, Split};
use crate::error::{Error, Result};
use crate::lsm::{TreeFile, sections, total_size};
use crate::metadata::{Context, Snapshot};
use crate::read::cut;
use crate::read::{Difference, Section};
use crate::spec::{BucketId, ManifestEntry, SnapshotFile};

/// About how many rows are compared, and so held, at a time.
const ROWS_AT_ONCE: u64 = 1 << 20;

/// A bucket before and after.
#[derive(Default)]
pub(super) struct Sides {
    pub folder: Arc<str>,
    pub total_buckets: [i32; 2],
    pub files: [Vec<TreeFile>; 2],
}

impl Sides {
    /// Appends each side's files to that side's `entries`.
    pub(super) fn add_entries(self, id: &BucketId, entries: &mut [Vec<ManifestEntry>; 2]) {
        for (side, files) in self.files.into_iter().enumerate() {
            entries[side].extend(files.into_iter().map(|file| ManifestEntry {
                is_delete: false,
                bucket: id.clone(),
                total_buckets: self.total_buckets[side],
                file: file.meta,
            }));
        }
    }
}

pub(super) async fn plan_diff(
    context: &Arc<Context>,
    before: Option<&SnapshotFile>,
    after: &SnapshotFile,
    query: Query,
) -> Result<Scan> {
    let difference = Arc::new(Difference::new(query.reader(context)));
    let (mut splits, mut statistics) = (Vec::new(), ScanStatistics::default());
    let versions = [Snapshot::new(context, before.cloned()), Snapshot::of(context, after)];
    let old = visible_entries(&versions[0], &query.filter).await?;
    let new = visible_entries(&versions[1], &query.filter).await?;
    check_bucket_counts(old.iter().chain(&new))?;
    let buckets = buckets([(&versions[0], old), (&versions[1], new)]).await?;
    for Sides { folder, files: mut sides, .. } in buckets.into_values() {
        // Where the newest record is the whole row, files on both sides have nothing to add.
        if context.merger.newest_wins() || !context.layout.has_key() {
            remove_common(&mut sides);
        }
        for piece in pieces(context, &folder, &sides).await? {
            let names: HashSet<_> = piece.files.iter().map(|file| &file.meta.name).collect();
            let within = |files: &Vec<TreeFile>| -> Vec<_> {
                files.iter().filter(|file| names.contains(&file.meta.name)).cloned().collect()
            };
            let sides = sides.each_ref().map(within);
            if identities(&sides[0]) == identities(&sides[1]) {
                continue;
            }
            let rows = sides.iter().flatten().map(|file| file.meta.rows).sum();
            statistics.rows += rows;
            statistics.bytes += total_size(sides.iter().flatten());
            let [before, after] = sides.map(|files| -> Vec<_> {
                let groups = match context.must_merge(&files) {
                    true => sections(files),
                    false => files.into_iter().map(|file| vec![file]).collect(),
                };
                let section = |f| Section { keys: piece.keys.clone(), ..Section::new(&folder, f) };
                groups.into_iter().map(section).collect()
            });
            let difference = difference.clone();
            splits.push(Split::new(rows, move || {
                let batches = difference.clone().read(before.clone(), after.clone());
                futures::stream::once(batches).try_flatten().boxed()
            }));
        }
    }
    Ok(Scan::new(context, Some(after.id), splits, statistics, &query))
}

fn check_bucket_counts<'a>(entries: impl Iterator<Item = &'a ManifestEntry>) -> Result<()> {
    let mut counts = HashMap::new();
    for ManifestEntry { bucket, total_buckets, .. } in entries {
        let count = *counts.entry(&bucket.partition).or_insert(total_buckets);
        if count != total_buckets {
            return Err(Error::invalid(format!(
                "the two versions cannot be compared: one has {count} buckets, the other {total_buckets}"
            )));
        }
    }
    Ok(())
}

/// Groups some files of each of two snapshots by bucket.
pub(super) async fn buckets(
    versions: [(&Snapshot, Vec<ManifestEntry>); 2],
) -> Result<BTreeMap<BucketId, Sides>> {
    let mut buckets = BTreeMap::<_, Sides>::new();
    for (side, (snapshot, entries)) in versions.into_iter().enumerate() {
        for bucket in snapshot.group(entries).await? {
            let sides = buckets.entry(bucket.id).or_default();
            (sides.total_buckets[side], sides.files[side]) = (bucket.total_buckets, bucket.files);
            sides.folder = bucket.folder;
        }
    }
    Ok(buckets)
}

/// Parts of a bucket that share no key.
async fn pieces(
    context: &Arc<Context>,
    folder: &Arc<str>,
    sides: &[Vec<TreeFile>; 2],
) -> Result<Vec<Section>> {
    let mut seen = HashSet::new();
    let files: Vec<_> =
        sides.iter().flatten().filter(|file| seen.insert(&file.meta.name)).cloned().collect();
    if !context.layout.has_key() {
        return Ok(match sides.iter().any(Vec::is_empty) {
            true => files.into_iter().map(|file| Section::new(folder, vec![file])).collect(),
            false => vec![Section::new(folder, files)],
        });
    }
    let mut pieces = Vec::new();
    for files in sections(files) {
        let count = files.iter().map(|file| file.meta.rows).sum::<u64>() / ROWS_AT_ONCE;
        let section = Section::new(folder, files);
        match count > 1 && section.files.len() > 1 {
            true => pieces.extend(cut(context, section, count).await?),
            false => pieces.push(section),
        }
    }
    Ok(pieces)
}

/// A file's name and level, and where its deletion vector is.
type Identity = (String, i32, Option<(String, u32)>);

fn identity(file: &TreeFile) -> Identity {
    let vector = file.deletions.as_ref().map(|d| (d.index_path.clone(), d.range.offset));
    (file.meta.name.clone(), file.meta.level, vector)
}

pub(super) fn identities(files: &[TreeFile]) -> HashSet<Identity> {
    files.iter().map(identity).collect()
}

pub(super) fn remove_common(sides: &mut [Vec<TreeFile>; 2]) {
    let common = &identities(&sides[0]) & &identities(&sides[1]);
    sides.iter_mut().for_each(|files| files.retain(|file| !common.contains(&identity(file))));
}
