//! Which data files a version has, from only the manifests that it does not share with another.
//!
//! A file is live if the version's manifests add it more often than they delete it. So if one
//! version is known to lack a file, the manifests that both have need not be read.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use twox_hash::XxHash64;

use crate::error::Result;
use crate::metadata::{Context, Selection, manifests};
use crate::runtime::in_waves;
use crate::spec::{BucketId, ManifestEntry, ManifestMeta};
use crate::storage::Storage;

/// One manifest's additions less its deletions, by the [`identity`] of each file.
type Balance = HashMap<u64, i32>;

/// Stands for a file's name. Summaries store it, so it must never change.
pub(super) fn fingerprint(name: &str) -> u64 {
    XxHash64::oneshot(0, name.as_bytes())
}

/// Files that came from Hive can have one name in several partitions.
pub(super) fn identity(bucket: &BucketId, name: &str) -> u64 {
    XxHash64::oneshot(fingerprint(name) ^ bucket.bucket as u64, &bucket.partition)
}

/// The names of an entry's files.
pub(super) fn names(entry: &ManifestEntry) -> impl Iterator<Item = &String> {
    entry.file.extra_files.iter().chain([&entry.file.name])
}

/// The balances of some manifests.
pub(super) struct Balances(Vec<Arc<Balance>>);

impl Balances {
    /// Of the `manifests` that are not among the `others`. It holds for files of these partitions.
    pub(super) async fn of_unshared(
        context: &Context,
        manifests: &[ManifestMeta],
        others: &[ManifestMeta],
        partitions: &Selection,
    ) -> Result<Self> {
        let mut own = unshared(manifests, others);
        own.retain(|manifest| partitions.may_be_in(context, manifest));
        let reads = own.iter().map(|manifest| balance(&context.storage, manifest));
        in_waves(reads.collect()).await.map(Self)
    }

    pub(super) fn of(&self, file: u64) -> i32 {
        self.0.iter().filter_map(|balance| balance.get(&file)).sum()
    }
}

/// Calls `found` with each file that `manifests` have and `others` lack, and an entry of it.
pub(super) async fn surplus(
    table: &Storage,
    manifests: &[ManifestMeta],
    others: &[ManifestMeta],
    mut found: impl FnMut(&String, &ManifestEntry),
) -> Result<()> {
    let ours = manifests::read_entries(table, &unshared(manifests, others)).await?;
    let theirs = manifests::read_entries(table, &unshared(others, manifests)).await?;
    let mut totals = HashMap::new();
    for (side, sign) in [(&ours, 1), (&theirs, -1)] {
        for entry in side.iter().flat_map(|entries| entries.iter()) {
            for name in names(entry) {
                totals.entry((name, &entry.bucket)).or_insert((0, entry)).0 += sign * weight(entry);
            }
        }
    }
    totals.retain(|_, (total, _)| *total > 0);
    totals.into_iter().for_each(|((name, _), (_, entry))| found(name, entry));
    Ok(())
}

fn unshared(manifests: &[ManifestMeta], others: &[ManifestMeta]) -> Vec<ManifestMeta> {
    let shared: HashSet<_> = others.iter().map(|manifest| &manifest.name).collect();
    manifests.iter().filter(|manifest| !shared.contains(&manifest.name)).cloned().collect()
}

async fn balance(table: &Storage, manifest: &ManifestMeta) -> Result<Arc<Balance>> {
    let key = format!("{} balance", table.locate(&manifests::path(&manifest.name)));
    if let Some(known) = table.cache().get(&key) {
        return Ok(known);
    }
    let mut balance = Balance::new();
    let entries = manifests::read_entries(table, std::slice::from_ref(manifest)).await?;
    for entry in entries.iter().flat_map(|entries| entries.iter()) {
        names(entry).for_each(|name| {
            *balance.entry(identity(&entry.bucket, name)).or_default() += weight(entry)
        });
    }
    let bytes = balance.allocation_size();
    Ok(table.cache().insert(key, balance, bytes))
}

fn weight(entry: &ManifestEntry) -> i32 {
    if entry.is_delete { -1 } else { 1 }
}
