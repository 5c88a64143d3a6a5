//! Folder operations. A disk and HDFS have real folders; on an object store a folder is a key prefix.

use std::io::ErrorKind;

use futures::TryStreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::local_disk::{create_folder, sync_parent};
use super::{Storage, failure};
use crate::error::Result;
use crate::runtime::on_blocking;

/// Keeps an empty folder in being on an object store. Java passes over it, as it does any file.
pub(super) const MARKER: &str = ".folder";

/// The names directly inside a folder, sorted.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct DatedFile {
    /// From the folder that was listed.
    pub path: String,
    pub size: u64,
    /// Milliseconds since 1970.
    pub modified: i64,
}

impl Storage {
    /// A missing folder is empty.
    pub(crate) async fn list(&self, folder: &str) -> Result<Listing> {
        let listing = self.spawn(folder, "list", |store, key| async move {
            let mut listing = store.list_with_delimiter(Some(&key)).await?;
            // The folder's own directory marker.
            listing.objects.retain(|object| object.location != key);
            Ok(listing)
        });
        let listing = listing.await?;
        let names = |paths: &mut dyn Iterator<Item = &Path>| {
            let mut names: Vec<_> = paths.filter_map(Path::filename).map(str::to_owned).collect();
            names.sort();
            names
        };
        Ok(Listing {
            files: names(&mut listing.objects.iter().map(|object| &object.location)),
            folders: names(&mut listing.common_prefixes.iter()),
        })
    }

    /// The names directly inside a folder that holds only files, in any order.
    pub(crate) async fn file_names(&self, folder: &str) -> Result<Vec<String>> {
        if !self.is_local() {
            return Ok(self.list(folder).await?.files);
        }
        // The store's listing examines each file in turn and drops those that have gone, so it can
        // come back empty from a folder that never was.
        self.key(folder)?;
        let path = self.locate(folder);
        let names = std::fs::read_dir(&path).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        });
        match names {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(Vec::new())
            }
            other => other.map_err(|error| failure("list", &path, &error)),
        }
    }

    /// Every file in a folder and below it.
    pub(crate) async fn list_dated(&self, folder: &str) -> Result<Vec<DatedFile>> {
        let listing = self.spawn(folder, "list", |store, key| async move {
            let objects: Vec<_> = store.list(Some(&key)).try_collect().await?;
            let is_marker = |at: usize| {
                let (object, next) = (&objects[at], objects.get(at + 1));
                let has_files = next.is_some_and(|n| n.location.prefix_matches(&object.location));
                object.size == 0 && (has_files || object.location == key)
            };
            let files = (0..objects.len()).filter(|at| !is_marker(*at)).filter_map(|at| {
                let object = &objects[at];
                let path = Path::from_iter(object.location.prefix_match(&key)?).into();
                let modified = object.last_modified.timestamp_millis();
                Some(DatedFile { path, size: object.size, modified })
            });
            Ok(files.collect())
        });
        listing.await
    }

    /// The file that has this folder's name, if there is one, and the folder that holds it.
    pub(crate) async fn as_file(&self) -> Result<Option<(Self, DatedFile)>> {
        let Some((parent, path)) = self.parent() else { return Ok(None) };
        if self.is_local() && self.is_folder().await? {
            return Ok(None);
        }
        let found = parent.look(&path, |store, key| async move { store.head(&key).await }).await?;
        // An empty one may be the marker of a folder.
        Ok(found.filter(|file| file.size > 0).map(|file| {
            let modified = file.last_modified.timestamp_millis();
            (parent, DatedFile { path, size: file.size, modified })
        }))
    }

    /// Deletes those of some folders, and of the folders around them, that are empty.
    pub(crate) async fn delete_empty_folders(&self, folders: Vec<String>) -> Result<()> {
        for folder in folders.iter().filter(|_| self.is_local()) {
            let depth = folder.split('/').count();
            let remove = move |path: &std::path::Path| {
                // One that is not empty ends it.
                let _ = path.ancestors().take(depth).try_for_each(std::fs::remove_dir);
                Ok(())
            };
            self.on_disk(folder, "delete", remove).await?;
        }
        Ok(())
    }

    /// The numbers `N` of the files `<prefix>N` in a folder, ascending.
    pub(crate) async fn numbered_files(&self, folder: &str, prefix: &str) -> Result<Vec<i64>> {
        let files = self.file_names(folder).await?;
        let mut numbers: Vec<i64> =
            files.iter().filter_map(|name| name.strip_prefix(prefix)?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// On an object store, whether anything is in this folder.
    pub(crate) async fn is_folder(&self) -> Result<bool> {
        self.key("")?;
        if self.is_local() || self.prefix.is_empty() {
            return Ok(self.prefix.is_empty() || std::path::Path::new(&self.locate("")).is_dir());
        }
        #[cfg(feature = "hdfs")]
        if let Some(hdfs) = self.hdfs() {
            let look = |_, key| async move { hdfs.exists(&format!("/{key}")).await };
            return self.spawn("", "list", look).await;
        }
        let first = self.spawn("", "list", |store, key| async move {
            Ok(store.list(Some(&key)).try_next().await?.is_some())
        });
        first.await
    }

    pub(crate) async fn create_folder(&self, folder: &str) -> Result<()> {
        if self.is_local() {
            return self.on_disk(folder, "create", create_folder).await;
        }
        #[cfg(feature = "hdfs")]
        if let Some(hdfs) = self.hdfs() {
            let create = |_, key| async move { hdfs.create(&format!("/{key}")).await };
            return self.spawn(folder, "create", create).await;
        }
        self.write_new(format!("{folder}/{MARKER}").trim_start_matches('/'), bytes::Bytes::new())
            .await
    }

    /// Renames a file, and replaces any other of the new name.
    pub(crate) async fn rename(&self, from: &str, to: &str) -> Result<()> {
        if let Some(renamed) = self.rename_in_place(from, self, to).await {
            return renamed;
        }
        let target = self.key(to)?;
        self.spawn(from, "rename", |store, key| async move { store.rename(&key, &target).await })
            .await
    }

    /// `None` on an object store.
    pub(super) async fn rename_in_place(
        &self,
        from: &str,
        folder: &Self,
        to: &str,
    ) -> Option<Result<()>> {
        #[cfg(feature = "hdfs")]
        if let Some(hdfs) = self.hdfs() {
            let target = format!("/{}", folder.full(to).trim_end_matches('/'));
            let rename = |_, key| async move { hdfs.rename(&format!("/{key}"), &target).await };
            return Some(self.spawn(from, "rename", rename).await);
        }
        let target = std::path::PathBuf::from(folder.locate(to));
        let rename = move |path: &std::path::Path| {
            target.parent().map_or(Ok(()), create_folder)?;
            std::fs::rename(path, &target)?;
            sync_parent(&target).and_then(|()| sync_parent(path))
        };
        if self.is_local() { Some(self.on_disk(from, "rename", rename).await) } else { None }
    }

    #[cfg(feature = "hdfs")]
    fn hdfs(&self) -> Option<super::stores::hdfs::Folders> {
        match &self.backend.store.medium {
            super::Medium::Hdfs(folders) => Some(folders.clone()),
            _ => None,
        }
    }

    pub(super) async fn on_disk(
        &self,
        folder: &str,
        action: &'static str,
        call: impl FnOnce(&std::path::Path) -> std::io::Result<()> + Send + 'static,
    ) -> Result<()> {
        self.key(folder)?;
        let path = self.locate(folder);
        on_blocking(move || call(path.as_ref()).map_err(|e| failure(action, &path, &e))).await
    }
}
