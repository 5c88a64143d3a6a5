//! The files that snapshots refer to.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::error::{ErrorKind, Result};
use crate::metadata::{Context, Selection, Snapshot, index, manifests};
use crate::spec::{BucketId, ManifestEntry, ManifestMeta, SnapshotFile};

/// Files by their names, which are unique within a table. One that lies outside the table's folder
/// has no place, and is never deleted.
#[derive(Debug, Default)]
pub(super) struct Files {
    metadata: HashMap<String, Option<String>>,
    data: HashMap<String, Option<BucketId>>,
}

/// For what another process may have cleaned up already.
pub(super) fn unless_gone<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Files {
    pub(super) fn contains(&self, name: &str) -> bool {
        self.metadata.contains_key(name) || self.data.contains_key(name)
    }

    /// Those with data files, if any has.
    pub(super) fn partitions(&self, context: &Context) -> Result<Option<Selection>> {
        (!self.data.is_empty())
            .then(|| Selection::of(context, self.data.values().flatten()))
            .transpose()
    }

    /// A snapshot's manifests, indexes and statistics. If a list is missing, the others still count.
    pub(super) async fn add_metadata(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
    ) -> Result<()> {
        if let Some(name) = &snapshot.statistics {
            self.metadata.insert(name.clone(), Some(format!("statistics/{name}")));
        }
        let base = self.add_list(context, &snapshot.base_manifest_list).await;
        let delta = self.add_list(context, &snapshot.delta_manifest_list).await;
        if let Some(name) = snapshot.index_manifest.as_ref().filter(|name| !self.contains(name)) {
            for entry in Snapshot::of(context, snapshot).index().await?.iter() {
                let path =
                    index::path(context, entry).ok().filter(|_| entry.external_path.is_none());
                self.metadata.insert(entry.name.clone(), path);
            }
            self.metadata.insert(name.clone(), Some(manifests::path(name)));
        }
        base.and(delta).map(drop)
    }

    pub(super) async fn add_live(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
        partitions: &Selection,
    ) -> Result<()> {
        Snapshot::of(context, snapshot)
            .entries(partitions)
            .await?
            .iter()
            .for_each(|entry| self.add(entry));
        Ok(())
    }

    /// A manifest list, its manifests, and the files that they add.
    pub(super) async fn add_additions(&mut self, context: &Context, list: &str) -> Result<()> {
        let manifests = self.add_list(context, list).await?;
        for entries in manifests::read_entries(&context.storage, &manifests).await? {
            entries.iter().filter(|entry| !entry.is_delete).for_each(|entry| self.add(entry));
        }
        Ok(())
    }

    pub(super) async fn add_changelog(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
    ) -> Result<()> {
        let Some(list) = &snapshot.changelog_manifest_list else { return Ok(()) };
        // The first snapshot of a branch may have been copied after its changelog expired.
        unless_gone(self.add_additions(context, list).await).map(drop)
    }

    /// The files that a snapshot took out of the table, rather than moved to another level.
    pub(super) async fn add_removed(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
    ) -> Result<()> {
        let delta =
            manifests::read_list(&context.storage, &snapshot.delta_manifest_list, None).await?;
        if delta.iter().all(|manifest| manifest.deleted == 0) {
            return Ok(());
        }
        let all = manifests::read_entries(&context.storage, &delta).await?;
        let entries = || all.iter().flat_map(|entries| entries.iter());
        let added: HashSet<_> = entries().filter(|e| !e.is_delete).map(|e| &e.file.name).collect();
        entries()
            .filter(|entry| !added.contains(&entry.file.name))
            .for_each(|entry| self.add(entry));
        Ok(())
    }

    pub(super) async fn add_list(
        &mut self,
        context: &Context,
        name: &str,
    ) -> Result<Arc<Vec<ManifestMeta>>> {
        let list = manifests::read_list(&context.storage, name, None).await?;
        for name in list.iter().map(|manifest| manifest.name.as_str()).chain([name]) {
            self.metadata.entry_ref(name).or_insert_with(|| Some(manifests::path(name)));
        }
        Ok(list)
    }

    /// Deletes those that `kept` lacks.
    pub(super) async fn delete_all_but(self, context: &Context, kept: &Self) -> Result<()> {
        let (mut paths, mut folders) = (Vec::new(), HashMap::new());
        for (name, bucket) in self.data.iter().filter(|(name, _)| !kept.contains(name)) {
            let Some(bucket) = bucket else { continue };
            if !folders.contains_key(bucket) {
                folders.insert(bucket, context.bucket_folder(bucket)?);
            }
            paths.push(format!("{}/{name}", folders[bucket]));
        }
        let metadata = self.metadata.into_iter().filter(|(name, _)| !kept.contains(name));
        paths.extend(metadata.filter_map(|(_, path)| path));
        paths.sort();
        context.storage.delete(&paths).await?;
        if context.options.snapshot_clean_empty_directories() {
            context.storage.delete_empty_folders(folders.into_values().collect()).await?;
        }
        Ok(())
    }

    fn add(&mut self, ManifestEntry { bucket, file, .. }: &ManifestEntry) {
        for name in file.extra_files.iter().chain([&file.name]) {
            self.data.insert(name.clone(), file.external_path.is_none().then(|| bucket.clone()));
        }
    }
}
