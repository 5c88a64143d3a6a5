//! A folder on a local disk or an object store.

mod ambient;
mod cache;
mod connect;
mod exclusive;
mod failure;
mod fence;
mod folders;
mod local_disk;
mod new_file;
mod scratch;
mod spill;
mod stamps;
mod stores;
mod tree;
mod upload;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use ambient::{Ambient, FileNames};
use bytes::Bytes;
pub(crate) use cache::{CACHE_BYTES, Cache};
#[cfg(any(feature = "hive", feature = "jdbc"))]
pub(crate) use exclusive::Held;
pub(crate) use exclusive::TableLock;
use failure::failure;
pub use fence::ALLOWED_DIRECTORIES;
use fence::Fence;
pub(crate) use folders::DatedFile;
use futures::StreamExt;
use local_disk::Care;
pub use new_file::NewFile;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutOptions};
pub(crate) use scratch::Scratch;
pub(crate) use spill::{SpillFile, Spilled};
pub(crate) use stamps::Stamps;
pub(crate) use stores::is_storage_option;
use stores::{Medium, Store};
pub(crate) use upload::Upload;

use crate::error::{Error, Result};
use crate::limits;
use crate::runtime::{Patience, Task, on_io, wait_out};

pub(crate) const BRANCH_FOLDER: &str = "branch";
pub(crate) const BRANCH_PREFIX: &str = "branch-";
const SMALL_CACHE_BYTES: usize = 8 << 20;
/// The folders of a table that each branch has for itself.
const PER_BRANCH: [&str; 5] = ["schema", "snapshot", "tag", "consumer", "changelog"];

/// A folder. The paths that its methods take are relative to it.
#[derive(Clone)]
pub(crate) struct Storage {
    backend: Arc<Backend>,
    /// Empty, or ends in a slash.
    prefix: String,
    branch: Option<Arc<str>>,
    lock: Option<Arc<dyn TableLock>>,
    cache: Cache,
    /// For reads of files.
    pub(crate) patience: Patience,
}

struct Backend {
    store: Store,
    /// What stands before a key in a full path: `/` or `s3://bucket/`.
    origin: String,
    options: BTreeMap<String, String>,
    fence: Option<Fence>,
    /// The other stores that its tables refer to, by origin.
    neighbours: parking_lot::Mutex<BTreeMap<String, Arc<Backend>>>,
    ambient: Arc<dyn Ambient>,
}

impl Storage {
    pub(crate) fn child(&self, folder: &str) -> Self {
        Self { prefix: format!("{}/", self.full(folder)), ..self.on_branch(None) }
    }

    /// A table's folder as a branch sees it: with schemas, snapshots, tags, consumers and
    /// changelogs of its own, and the manifests, indexes and data of all. `None` is main.
    pub(crate) fn on_branch(&self, branch: Option<&str>) -> Self {
        Self { branch: branch.map(Into::into), ..self.clone() }
    }

    /// The folder around it, and its own name there.
    fn parent(&self) -> Option<(Self, String)> {
        let path = self.prefix.strip_suffix('/')?;
        let (prefix, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        Some((Self { prefix: prefix.to_owned(), ..self.clone() }, name.to_owned()))
    }

    pub(crate) fn options(&self) -> &BTreeMap<String, String> {
        &self.backend.options
    }

    pub(crate) fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// The full path, as messages and system tables show it.
    pub(crate) fn locate(&self, path: &str) -> String {
        format!("{}{}", self.backend.origin, self.full(path)).trim_end_matches('/').to_owned()
    }

    pub(crate) fn is_local(&self) -> bool {
        matches!(self.backend.store.medium, Medium::Disk)
    }

    pub(crate) fn is_object_store(&self) -> bool {
        matches!(self.backend.store.medium, Medium::Objects)
    }

    pub(crate) fn ambient(&self) -> &dyn Ambient {
        self.backend.ambient.as_ref()
    }

    /// For what was decoded from files with unique names, which never change. All in the process
    /// that reach a store with the same options share it.
    pub(crate) fn cache(&self) -> &Cache {
        &self.cache
    }

    /// For a data file. One that came from Hive keeps its name, which another may have later.
    pub(crate) fn created_at(&self, time: Option<i64>) -> Self {
        Self { cache: self.cache.within(time), ..self.clone() }
    }

    /// For a reader that must see the files as they are, or that passes each once.
    pub(crate) fn with_small_cache(&self) -> Self {
        Self { cache: Cache::new(SMALL_CACHE_BYTES), ..self.clone() }
    }

    /// A JSON file or a hint.
    pub(crate) async fn read(&self, path: &str) -> Result<Bytes> {
        self.read_up_to(path, limits::JSON_BYTES).await
    }

    pub(crate) async fn read_if_exists(&self, path: &str) -> Result<Option<Bytes>> {
        self.fetch(path, limits::JSON_BYTES).await
    }

    /// A whole file. One of more than `limit` bytes is refused unread.
    pub(crate) async fn read_up_to(&self, path: &str, limit: u64) -> Result<Bytes> {
        self.fetch(path, limit).await?.ok_or_else(|| self.missing(path))
    }

    async fn fetch(&self, path: &str, limit: u64) -> Result<Option<Bytes>> {
        let read = self.look(path, move |store, key| async move {
            let file = store.get(&key).await?;
            match limits::check_size(file.meta.size, limit) {
                Ok(()) => file.bytes().await.map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            }
        });
        read.await?.transpose().map_err(|error| error.in_file(self.locate(path)))
    }

    pub(crate) async fn read_ranges(
        &self,
        path: &str,
        spans: Vec<Range<u64>>,
    ) -> Result<Vec<Bytes>> {
        let lengths: Vec<u64> = spans.iter().map(|span| span.end - span.start).collect();
        let read = self.look(path, |store, key| {
            let spans = spans.clone();
            async move { store.get_ranges(&key, &spans).await }
        });
        let parts = read.await?.ok_or_else(|| self.missing(path))?;
        if !parts.iter().map(|part| part.len() as u64).eq(lengths) {
            return Err(Error::corrupt("it is shorter than its recorded size"));
        }
        Ok(parts)
    }

    pub(crate) async fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.size(path).await?.is_some())
    }

    /// `None` for a missing file.
    pub(crate) async fn size(&self, path: &str) -> Result<Option<u64>> {
        self.look(path, |store, key| async move { Ok(store.head(&key).await?.size) }).await
    }

    /// Durably writes a file whose name nothing refers to yet. The write starts at once.
    pub(crate) fn write_new(&self, path: &str, contents: Bytes) -> Task<()> {
        self.put(path, contents, Care::InPlace)
    }

    /// As [`Storage::write_new`], for a large file that the caller keeps in memory, and that the next
    /// commit is likely to replace.
    pub(crate) fn write_passing(&self, path: &str, contents: Bytes) -> Task<()> {
        self.put(path, contents, Care::Uncached)
    }

    /// Atomically and durably writes a file, whether or not it exists.
    pub(crate) async fn replace(&self, path: &str, contents: Bytes) -> Result<()> {
        self.put(path, contents, Care::Atomic).await
    }

    /// Atomically replaces a file that may be lost in a crash.
    pub(crate) async fn write_hint(&self, path: &str, contents: Bytes) -> Result<()> {
        self.put(path, contents, Care::Hint).await
    }

    /// Deletes files. One that is gone already is no error.
    pub(crate) async fn delete(&self, paths: &[String]) -> Result<()> {
        let keys = paths.iter().map(|path| self.key(path)).collect::<Result<Vec<_>>>()?;
        let deletion = self.spawn("", "delete files in", |store, _| async move {
            let mut results = store.delete_stream(futures::stream::iter(keys).map(Ok).boxed());
            while let Some(result) = results.next().await {
                found(result)?;
            }
            Ok(())
        });
        deletion.await
    }

    /// Deletes files that were never committed. Failing leaves harmless orphans.
    pub(crate) async fn discard(&self, paths: Vec<String>) {
        if !paths.is_empty()
            && let Err(error) = self.delete(&paths).await
        {
            tracing::warn!("uncommitted files stay behind: {error}");
        }
    }

    fn put(&self, path: &str, contents: Bytes, care: Care) -> Task<()> {
        self.spawn(path, "write", move |store, key| async move {
            store
                .put_opts(&key, contents.into(), put_options(PutMode::Overwrite, care))
                .await
                .map(drop)
        })
    }

    /// A read, which gives `None` for a missing file.
    async fn look<T, F>(
        &self,
        path: &str,
        call: impl Fn(Arc<dyn ObjectStore>, Path) -> F,
    ) -> Result<Option<T>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        wait_out!(self.patience, self.look_once(path, &call))
    }

    /// A local read is cheaper than changing threads.
    async fn look_once<T, F>(
        &self,
        path: &str,
        call: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F,
    ) -> Result<Option<T>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        if self.is_local() {
            let result = call(self.backend.store.objects.clone(), self.key(path)?).await;
            return found(result).map_err(|error| failure("read", &self.locate(path), &error));
        }
        let read = |store, key| {
            let call = call(store, key);
            async move { found(call.await) }
        };
        self.spawn(path, "read", read).await
    }

    fn spawn<T, F>(
        &self,
        path: &str,
        action: &'static str,
        call: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F,
    ) -> Task<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let call = self.key(path).map(|key| call(self.backend.store.objects.clone(), key));
        let location = self.locate(path);
        on_io(async move { call?.await.map_err(|error| failure(action, &location, &error)) })
    }

    fn full(&self, path: &str) -> String {
        match &self.branch {
            Some(name) if path.split('/').next().is_some_and(|top| PER_BRANCH.contains(&top)) => {
                format!("{}{BRANCH_FOLDER}/{BRANCH_PREFIX}{name}/{path}", self.prefix)
            }
            _ => format!("{}{path}", self.prefix),
        }
    }

    fn key(&self, path: &str) -> Result<Path> {
        self.backend.fence.iter().try_for_each(|fence| fence.check(&self.locate(path)))?;
        Path::parse(self.full(path))
            .map_err(|error| Error::invalid(format!("the path is not valid: {error}")))
    }

    fn missing(&self, path: &str) -> Error {
        Error::not_found(format!("file {} is missing", self.locate(path)))
    }
}

fn put_options(mode: PutMode, care: Care) -> PutOptions {
    let mut options = PutOptions::from(mode);
    options.extensions.insert(care);
    options
}

fn found<T>(result: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.locate(""))
    }
}
