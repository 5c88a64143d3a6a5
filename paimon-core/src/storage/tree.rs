//! Operations on everything below a folder: finding, deleting and moving it.

use std::io::ErrorKind;
use std::path::Path as DiskPath;

use futures::TryStreamExt;
use futures::future::join_all;
use hashbrown::HashSet;
use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::folders::MARKER;
use super::local_disk::sync_parent;
use super::{BRANCH_FOLDER, Medium, PER_BRANCH, Storage, failure};
use crate::error::{Error, Result};
use crate::runtime::{in_waves, on_blocking};

/// Files that say something of their folder only, and go when nothing else is in it.
const OF_THE_FOLDER: [&str; 2] = [MARKER, ".DS_Store"];
const COPIES_AT_ONCE: usize = 32;

/// Paths from the folder that was walked, which is itself the empty one.
#[derive(Debug, Default)]
struct Tree {
    files: Vec<String>,
    of_folders: Vec<String>,
    /// On an object store, only those that have a directory marker.
    folders: Vec<String>,
}

impl Tree {
    /// Whether it is a file at which to stop.
    fn add(&mut self, path: String, is_last: &impl Fn(&str) -> bool) -> bool {
        if path.rsplit('/').next().is_some_and(|name| OF_THE_FOLDER.contains(&name)) {
            self.of_folders.push(path);
            return false;
        }
        let is_last = is_last(&path);
        self.files.push(path);
        is_last
    }
}

/// A table's files, in the order in which deleting them leaves an empty table or none, and never a
/// damaged one.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Versions,
    Schemas,
    Rest,
}

impl Stage {
    fn among(self, paths: &[String]) -> Vec<String> {
        let stage = |path: &str| match path.split('/').next().unwrap_or(path) {
            "schema" => Self::Schemas,
            top if top == BRANCH_FOLDER || PER_BRANCH.contains(&top) => Self::Versions,
            _ => Self::Rest,
        };
        paths.iter().filter(|path| stage(path) == self).cloned().collect()
    }
}

impl Storage {
    /// Every file in this folder and below it, sorted. A link counts as a file, and is not followed.
    pub(crate) async fn all_files(&self) -> Result<Vec<String>> {
        Ok(self.walk(|_| false).await?.files)
    }

    /// Looks no further than it must.
    pub(crate) async fn find_file(
        &self,
        is_wanted: impl Fn(&str) -> bool + Clone + Send + Sync + 'static,
    ) -> Result<Option<String>> {
        Ok(self.walk(is_wanted.clone()).await?.files.into_iter().find(|path| is_wanted(path)))
    }

    /// Deletes files of a table, and then every folder that is empty, this one included.
    pub(crate) async fn remove(&self, files: &[String]) -> Result<()> {
        for stage in [Stage::Versions, Stage::Schemas, Stage::Rest] {
            self.delete(&stage.among(files)).await?;
        }
        let Tree { files, mut of_folders, mut folders } = self.walk(|_| false).await?;
        let used: HashSet<_> = files.iter().flat_map(|file| around(file)).collect();
        of_folders.retain(|file| around(file).next().is_some_and(|folder| !used.contains(folder)));
        self.delete(&of_folders).await?;
        folders.retain(|folder| !used.contains(folder.as_str()));
        folders.sort_by(|outer, inner| inner.cmp(outer));
        self.delete_folders(folders).await
    }

    /// With everything in it, so only for a folder that is wholly ours.
    pub(crate) async fn remove_whole(&self) -> Result<()> {
        self.remove(&self.all_files().await?).await
    }

    /// Deletes this folder if no file is in it or below it.
    pub(crate) async fn remove_if_empty(&self) -> Result<()> {
        match self.find_file(|_| true).await? {
            Some(_) => Ok(()),
            None => self.remove(&[]).await,
        }
    }

    /// Renames this folder. After a failure, it or else the new one is whole.
    pub(crate) async fn move_to(&self, folder: &Self) -> Result<()> {
        if !self.shares_store(folder) {
            return Err(Error::unsupported(format!(
                "{self:?} cannot move to another store, {folder:?}"
            )));
        }
        match self.rename_in_place("", folder, "").await {
            Some(renamed) => renamed,
            None => self.remove_copied(&self.copy_to(folder).await?).await,
        }
    }

    pub(crate) fn shares_store(&self, other: &Self) -> bool {
        self.backend.origin == other.backend.origin
    }

    /// Copies a table's files within an object store, or takes back the part that it has copied.
    /// The schemas come last, so that the copy is no table until it is whole.
    pub(crate) async fn copy_to(&self, folder: &Self) -> Result<Vec<String>> {
        let files = self.all_files().await?;
        for stage in [Stage::Rest, Stage::Versions, Stage::Schemas] {
            // Each request is awaited, or it could land after the others were taken back.
            for wave in stage.among(&files).chunks(COPIES_AT_ONCE) {
                let copies: Vec<_> = wave.iter().map(|path| self.copy_file(path, folder)).collect();
                if let Some(error) = join_all(copies).await.into_iter().find_map(Result::err) {
                    folder.take_back(&files).await;
                    return Err(error);
                }
            }
        }
        Ok(files)
    }

    async fn copy_file(&self, path: &str, folder: &Self) -> Result<()> {
        let target = folder.key(path)?;
        self.spawn(path, "copy", |store, key| async move { store.copy(&key, &target).await }).await
    }

    /// Deletes a copy that is not needed after all.
    pub(crate) async fn take_back(&self, copies: &[String]) {
        if let Err(error) = self.remove(copies).await {
            tracing::warn!("part of a copy stays in {self:?}: {error}");
        }
    }

    pub(crate) async fn remove_copied(&self, files: &[String]) -> Result<()> {
        let removed = self.remove(files).await;
        removed.map_err(|e| e.within(format_args!("it is renamed, but old files stay in {self:?}")))
    }

    async fn walk(&self, is_last: impl Fn(&str) -> bool + Send + Sync + 'static) -> Result<Tree> {
        let mut tree = match self.backend.store.medium {
            Medium::Objects => self.walk_objects(is_last).await?,
            #[cfg(feature = "hdfs")]
            Medium::Hdfs(_) => self.walk_folders(is_last).await?,
            Medium::Disk => {
                self.key("")?;
                let root = self.locate("") + "/";
                let walk = move || {
                    walk_disk(root.as_ref(), is_last).map_err(|e| failure("list", &root, &e))
                };
                on_blocking(walk).await?
            }
        };
        tree.files.sort();
        Ok(tree)
    }

    #[cfg(feature = "hdfs")]
    async fn walk_folders(&self, is_last: impl Fn(&str) -> bool) -> Result<Tree> {
        let (mut tree, mut waiting) = (Tree::default(), vec![String::new()]);
        while let Some(folder) = waiting.pop() {
            let listing = self.list(&folder).await?;
            waiting.extend(listing.folders.iter().map(|name| joined(&folder, name)));
            if listing.files.iter().any(|name| tree.add(joined(&folder, name), &is_last)) {
                break;
            }
            tree.folders.push(folder);
        }
        Ok(tree)
    }

    /// The library lists a directory marker, `a/b/`, as if it were the empty file `a/b`.
    async fn walk_objects(&self, is_last: impl Fn(&str) -> bool + Send + 'static) -> Result<Tree> {
        let listing = self.spawn("", "list", |store, key| async move {
            let (mut objects, mut tree) = (store.list(Some(&key)), Tree::default());
            let mut empty = Vec::new();
            while let Some(object) = objects.try_next().await? {
                let inside = object.location.prefix_match(&key).into_iter().flatten();
                let path = String::from(Path::from_iter(inside));
                if object.size == 0 {
                    empty.push(path);
                } else if tree.add(path, &is_last) {
                    break;
                }
            }
            Ok((tree, empty))
        });
        let (mut tree, empty) = listing.await?;
        let known: HashSet<_> = tree.files.iter().chain(&empty).flat_map(|p| around(p)).collect();
        let (folders, unsure): (Vec<_>, Vec<_>) =
            empty.iter().cloned().partition(|path| known.contains(path.as_str()));
        drop(known);
        tree.folders = folders;
        let are_files = in_waves(unsure.iter().map(|path| self.exists(path)).collect()).await?;
        for (path, is_file) in unsure.into_iter().zip(are_files) {
            if is_file {
                tree.add(path, &|_| false);
            } else {
                tree.folders.push(path);
            }
        }
        Ok(tree)
    }

    /// Inner ones come first. One into which a file has come meanwhile stays.
    async fn delete_folders(&self, folders: Vec<String>) -> Result<()> {
        match self.backend.store.medium {
            Medium::Objects => {
                let deletions = folders.iter().map(|folder| self.delete_marker(folder));
                in_waves(deletions.collect()).await.map(drop)
            }
            #[cfg(feature = "hdfs")]
            Medium::Hdfs(_) => {
                for folder in folders {
                    let _ = self.delete(&[folder]).await;
                }
                Ok(())
            }
            Medium::Disk if folders.is_empty() => Ok(()),
            Medium::Disk => {
                let remove = move |root: &DiskPath| {
                    folders.iter().for_each(|folder| drop(std::fs::remove_dir(root.join(folder))));
                    sync_parent(root)
                };
                self.on_disk("", "delete", remove).await
            }
        }
    }

    async fn delete_marker(&self, folder: &str) -> Result<()> {
        match self.backend.store.markers.clone() {
            Some(markers) => {
                self.spawn(folder, "delete", |_, key| async move { markers.delete(&key).await })
                    .await
            }
            // Azure's markers have the folder's name, with no slash.
            None if self.size(folder).await? == Some(0) => self.delete(&[folder.to_owned()]).await,
            None => Ok(()),
        }
    }
}

fn walk_disk(root: &DiskPath, is_last: impl Fn(&str) -> bool) -> std::io::Result<Tree> {
    let (mut tree, mut waiting) = (Tree::default(), vec![String::new()]);
    while let Some(folder) = waiting.pop() {
        let entries = match std::fs::read_dir(root.join(&folder)) {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                continue;
            }
            other => other?,
        };
        for entry in entries {
            let entry = entry?;
            let path = joined(&folder, &entry.file_name().to_string_lossy());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                waiting.push(path);
            } else if tree.add(path, &is_last) {
                return Ok(tree);
            }
        }
        tree.folders.push(folder);
    }
    Ok(tree)
}

fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The folders that hold a path, from its own to the empty one.
fn around(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""])
}
