//! The files that snapshots refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::balances::{self, Balances};
use crate::error::{ErrorKind, Result};
use crate::metadata::{Context, Selection, Snapshot, index, manifests};
use crate::spec::{BucketId, ManifestEntry, ManifestMeta, SnapshotFile};

/// Files by their names. One that lies outside the table's folder is never deleted.
#[derive(Debug, Default)]
pub(super) struct Files {
    metadata: HashMap<String, Option<String>>,
    data: HashMap<String, Place>,
    /// The manifests of the versions that a [`Place`] names.
    versions: Vec<Vec<ManifestMeta>>,
}

/// Where a data file is. Of files from Hive that share a name, only the last that was added counts.
#[derive(Debug)]
struct Place {
    bucket: BucketId,
    is_inside: bool,
    /// A version that is known to lack it.
    lacked_by: Option<usize>,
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

    pub(super) fn is_empty(&self) -> bool {
        self.metadata.is_empty() && self.data.is_empty()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.metadata.keys().chain(self.data.keys()).map(String::as_str)
    }

    pub(super) fn retain(&mut self, stays: impl Fn(&str) -> bool) {
        self.metadata.retain(|name, _| stays(name));
        self.data.retain(|name, _| stays(name));
    }

    pub(super) fn remove_all(&mut self, others: &Self) {
        self.retain(|name| !others.contains(name));
    }

    /// Takes out those that a snapshot has, other than in its changelog.
    pub(super) async fn spare(&mut self, context: &Context, snapshot: &SnapshotFile) -> Result<()> {
        let table = &context.storage;
        let lists = [&snapshot.base_manifest_list, &snapshot.delta_manifest_list];
        for name in lists.into_iter().chain(&snapshot.statistics).chain(&snapshot.index_manifest) {
            self.metadata.remove(name);
        }
        if self.names().all(|name| name.starts_with("manifest-list-")) {
            return Ok(());
        }
        let own = manifests::of_snapshot(table, snapshot).await?;
        own.iter().for_each(|manifest| drop(self.metadata.remove(&manifest.name)));
        if self.metadata.keys().any(|name| !name.starts_with("manifest-")) {
            let index = Snapshot::of(context, snapshot).index().await?;
            index.iter().for_each(|entry| drop(self.metadata.remove(&entry.name)));
        }
        let Some(partitions) = &self.partitions(context)? else { return Ok(()) };
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, place) in &self.data {
            let file = balances::identity(&place.bucket, name);
            groups.entry(place.lacked_by).or_default().push((name.clone(), file));
        }
        for (version, names) in groups {
            let other = version.map_or(&[][..], |version| &self.versions[version]);
            let theirs =
                unless_gone(Balances::of_unshared(context, other, &own, partitions).await)?;
            // If another process has cleaned up that version, all manifests are added up.
            let other = if theirs.is_some() { other } else { &[] };
            let ours = Balances::of_unshared(context, &own, other, partitions).await?;
            for (name, file) in names {
                if ours.of(file) > theirs.as_ref().map_or(0, |theirs| theirs.of(file)) {
                    self.data.remove(&name);
                }
            }
        }
        Ok(())
    }

    /// Those with data files, if any has.
    pub(super) fn partitions(&self, context: &Context) -> Result<Option<Selection>> {
        (!self.data.is_empty())
            .then(|| Selection::of(context, self.data.values().map(|place| &place.bucket)))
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

    /// The data files of a snapshot, where those of `previous` are there already.
    pub(super) async fn add_data(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
        previous: Option<&SnapshotFile>,
        partitions: &Selection,
    ) -> Result<()> {
        if previous.is_some_and(|previous| previous.id + 1 == snapshot.id) {
            return self.add_additions(context, &snapshot.delta_manifest_list).await;
        }
        Snapshot::of(context, snapshot)
            .entries(partitions)
            .await?
            .iter()
            .for_each(|entry| self.add(entry, None));
        Ok(())
    }

    /// The data files that a snapshot has, and the version with the `other` manifests lacks.
    pub(super) async fn add_surplus(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
        other: Vec<ManifestMeta>,
    ) -> Result<()> {
        let own = manifests::of_snapshot(&context.storage, snapshot).await?;
        let version = Some(self.versions.len());
        self.versions.push(other.clone());
        let add = |name: &String, entry: &ManifestEntry| self.add_named(name, entry, version);
        balances::surplus(&context.storage, &own, &other, add).await
    }

    /// What a stream reads of an expired snapshot, where the table has no changelog producer.
    pub(super) async fn add_streamed(
        &mut self,
        context: &Context,
        expired: &SnapshotFile,
    ) -> Result<()> {
        let delta = &expired.delta_manifest_list;
        match expired.changes_rows() {
            true => unless_gone(self.add_additions(context, delta).await).map(drop),
            false => unless_gone(self.add_list(context, delta).await).map(drop),
        }
    }

    /// A manifest list, its manifests, and the files that they add.
    pub(super) async fn add_additions(&mut self, context: &Context, list: &str) -> Result<()> {
        self.add_listed(context, list, None).await
    }

    async fn add_listed(
        &mut self,
        context: &Context,
        list: &str,
        lacked_by: Option<usize>,
    ) -> Result<()> {
        let manifests = self.add_list(context, list).await?;
        for entries in manifests::read_entries(&context.storage, &manifests).await? {
            entries.iter().filter(|e| !e.is_delete).for_each(|entry| self.add(entry, lacked_by));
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

    /// As [`Self::add_changelog`], for a snapshot whose own manifests are still there.
    pub(super) async fn add_own_changelog(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
    ) -> Result<()> {
        let Some(list) = &snapshot.changelog_manifest_list else { return Ok(()) };
        let version = self.note_version(context, snapshot).await?;
        unless_gone(self.add_listed(context, list, version).await).map(drop)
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
        let version = self.note_version(context, snapshot).await?;
        let entries = || all.iter().flat_map(|entries| entries.iter());
        let added: HashSet<_> = entries().filter(|e| !e.is_delete).map(|e| &e.file.name).collect();
        entries()
            .filter(|entry| !added.contains(&entry.file.name))
            .for_each(|entry| self.add(entry, version));
        Ok(())
    }

    /// For [`Place::lacked_by`].
    async fn note_version(
        &mut self,
        context: &Context,
        snapshot: &SnapshotFile,
    ) -> Result<Option<usize>> {
        let manifests = unless_gone(manifests::of_snapshot(&context.storage, snapshot).await)?;
        let version = manifests.as_ref().map(|_| self.versions.len());
        self.versions.extend(manifests);
        Ok(version)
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

    pub(super) async fn delete(self, context: &Context) -> Result<()> {
        let (mut paths, mut folders) = (Vec::new(), HashMap::new());
        for (name, Place { bucket, .. }) in self.data.iter().filter(|(_, place)| place.is_inside) {
            if !folders.contains_key(bucket) {
                folders.insert(bucket, context.bucket_folder(bucket)?);
            }
            paths.push(format!("{}/{name}", folders[bucket]));
        }
        paths.extend(self.metadata.into_values().flatten());
        paths.sort();
        context.storage.delete(&paths).await?;
        if context.options.snapshot_clean_empty_directories() {
            context.storage.delete_empty_folders(folders.into_values().collect()).await?;
        }
        Ok(())
    }

    fn add(&mut self, entry: &ManifestEntry, lacked_by: Option<usize>) {
        balances::names(entry).for_each(|name| self.add_named(name, entry, lacked_by));
    }

    fn add_named(&mut self, name: &str, entry: &ManifestEntry, lacked_by: Option<usize>) {
        let (bucket, is_inside) = (entry.bucket.clone(), entry.file.external_path.is_none());
        self.data.insert(name.to_owned(), Place { bucket, is_inside, lacked_by });
    }
}
