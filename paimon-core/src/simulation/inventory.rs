//! Which files a table needs, found the slow way: by adding up each version on its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::world::{Files, World, call};
use crate::maintenance::remove_orphans;
use crate::spec::{IndexEntry, ManifestEntry, ManifestMeta, SnapshotFile};
use crate::storage::Ambient;

/// Once every process has ended: the table is sound, and orphan removal leaves just what it needs.
pub(super) async fn assert_tidy(world: &Arc<World>) {
    tokio::time::sleep(Duration::from_secs(60)).await;
    let table = world.table().await;
    remove_orphans(&table.context, Some(world.now_millis()), false).await.unwrap();
    assert_nothing_is_dead(world).await;
}

/// The table is sound, and has just the files that it needs.
pub(super) async fn assert_nothing_is_dead(world: &Arc<World>) {
    let faults = call(&world.table().await, "check", "").await.unwrap();
    assert_eq!(faults.num_rows(), 0, "{faults:?}");

    let files = world.files.lock();
    let is_content = |path: &&String| {
        path.contains("bucket-") || path.starts_with("manifest/") || path.starts_with("index/")
    };
    let left = BTreeSet::from_iter(files.keys().filter(is_content).map(|p| name_of(p).to_owned()));
    assert_eq!(Vec::from_iter(left.symmetric_difference(&needed(&files))), [""; 0]);
}

pub(super) fn is_snapshot(path: &str) -> bool {
    name_of(path).starts_with("snapshot-")
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn needed(files: &Files) -> BTreeSet<String> {
    let contents = |name: &str| files[&format!("manifest/{name}")].0.clone();
    let mut needed = BTreeSet::new();
    let versions = files.iter().filter(|(path, _)| is_snapshot(path) || path.contains("tag/tag-"));
    for (path, (json, _)) in versions {
        let snapshot = SnapshotFile::from_json(json).unwrap();
        let mut lists = vec![snapshot.base_manifest_list, snapshot.delta_manifest_list];
        // A tag keeps no changelog, and a branch's first snapshot may have outlived its own.
        let is_there = |name: &String| files.contains_key(&format!("manifest/{name}"));
        lists.extend(snapshot.changelog_manifest_list.filter(|l| is_snapshot(path) && is_there(l)));
        let mut balance: BTreeMap<String, i32> = BTreeMap::new();
        for list in lists {
            for manifest in ManifestMeta::read_all(contents(&list)).unwrap() {
                for entry in ManifestEntry::read_all(contents(&manifest.name)).unwrap() {
                    *balance.entry(entry.file.name.clone()).or_default() +=
                        if entry.is_delete { -1 } else { 1 };
                }
                needed.insert(manifest.name);
            }
            needed.insert(list);
        }
        needed.extend(balance.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name));
        if let Some(index) = snapshot.index_manifest {
            let entries = IndexEntry::read_all(contents(&index)).unwrap();
            needed.extend(entries.into_iter().map(|entry| entry.name).chain([index]));
        }
    }
    needed
}
