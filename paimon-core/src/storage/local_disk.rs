//! `object_store`'s local store, with the `fsync` that it lacks and reads on the calling thread.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path as DiskPath, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result, UploadPart,
};
use parking_lot::Mutex;

/// How a put reaches the disk. Object stores are always atomic and durable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Care {
    /// Durable, under its final name from the start.
    InPlace,
    /// The same, and dropped from the system's cache, which would soon be full of such files.
    Uncached,
    /// Durable, and never seen in part.
    Atomic,
    /// Never seen in part, but a crash may lose it.
    Hint,
}

const NO_VERSION: PutResult = PutResult { e_tag: None, version: None };

#[derive(Debug, Default)]
pub(super) struct LocalDisk(LocalFileSystem);

#[async_trait]
impl ObjectStore for LocalDisk {
    async fn put_opts(
        &self,
        key: &Path,
        payload: PutPayload,
        opts: PutOptions,
    ) -> Result<PutResult> {
        let care = opts.extensions.get().copied().unwrap_or(Care::Atomic);
        let is_exclusive = opts.mode == PutMode::Create;
        blocking(on_disk(key), move |path| put(path, &payload, care, is_exclusive)).await?;
        Ok(NO_VERSION)
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let file = Arc::new(blocking(on_disk(key), create_file).await?);
        Ok(Box::new(GrowingFile { path: on_disk(key), file, syncing: Arc::default() }))
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        if options.range.is_some() {
            return self.0.get_opts(key, options).await;
        }
        let path = on_disk(key);
        let (meta, mut file) = open(&path, key).map_err(|error| translate(&path, error))?;
        let range = 0..meta.size;
        let contents = async move {
            let mut contents = Vec::new();
            file.read_to_end(&mut contents).map_err(|error| translate(&path, error))?;
            Ok(contents.into())
        };
        let payload = GetResultPayload::Stream(contents.into_stream().boxed());
        Ok(GetResult { payload, meta, range, attributes: Default::default() })
    }

    async fn get_ranges(&self, key: &Path, spans: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let path = on_disk(key);
        read_ranges(&path, spans).map_err(|error| translate(&path, error))
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(keys)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}

impl std::fmt::Display for LocalDisk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("disk")
    }
}

/// Appends each part as it is awaited, so the caller must await them in order.
#[derive(Debug)]
struct GrowingFile {
    path: PathBuf,
    file: Arc<File>,
    /// Sends earlier parts to the disk while later ones are encoded, so that little is left at the end.
    syncing: Arc<Mutex<Option<JoinHandle<io::Result<()>>>>>,
}

#[async_trait]
impl MultipartUpload for GrowingFile {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        let (file, syncing) = (self.file.clone(), self.syncing.clone());
        let write = move |_: &DiskPath| {
            append(&file, &part)?;
            let mut syncing = syncing.lock();
            if syncing.as_ref().is_none_or(JoinHandle::is_finished) {
                finish(syncing.take())?;
                *syncing = Some(thread::Builder::new().spawn(move || file.sync_data())?);
            }
            Ok(())
        };
        blocking(self.path.clone(), write).boxed()
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let (file, syncing) = (self.file.clone(), self.syncing.lock().take());
        let sync = move |path: &DiskPath| {
            file.sync_data()?;
            finish(syncing)?;
            sync_parent(path)
        };
        blocking(self.path.clone(), sync).await?;
        Ok(NO_VERSION)
    }

    async fn abort(&mut self) -> Result<()> {
        blocking(self.path.clone(), |path| fs::remove_file(path)).await
    }
}

/// A failed write to the disk is reported to one `fsync` only, so none may go unchecked.
fn finish(syncing: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    syncing.map_or(Ok(()), |thread| thread.join().unwrap_or_else(|_| Err(ErrorKind::Other.into())))
}

fn put(path: &DiskPath, payload: &PutPayload, care: Care, is_exclusive: bool) -> io::Result<()> {
    let write = |path: &DiskPath| {
        let file = create_file(path)?;
        append(&file, payload)?;
        if care != Care::Hint {
            file.sync_data()?;
        }
        #[cfg(target_os = "linux")]
        if care == Care::Uncached {
            _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
        }
        Ok(())
    };
    if matches!(care, Care::InPlace | Care::Uncached) {
        write(path)?;
    } else {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let staged = path.with_file_name(format!(".{name}.{}.tmp", uuid::Uuid::new_v4()));
        // A link fails if its name is taken, whereas a rename replaces.
        let published = write(&staged).and_then(|()| match is_exclusive {
            true => fs::hard_link(&staged, path),
            false => fs::rename(&staged, path),
        });
        if is_exclusive || published.is_err() {
            let _ = fs::remove_file(&staged);
        }
        published?;
    }
    if care == Care::Hint { Ok(()) } else { sync_parent(path) }
}

fn append(mut file: &File, payload: &PutPayload) -> io::Result<()> {
    payload.iter().try_for_each(|part| file.write_all(part))
}

fn create_file(path: &DiskPath) -> io::Result<File> {
    match (File::create(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            create_folder(folder)?;
            File::create(path)
        }
        (result, _) => result,
    }
}

/// Creates a folder and its missing ancestors, durably.
pub(super) fn create_folder(folder: &DiskPath) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|ancestor| !ancestor.is_dir()).collect();
    fs::create_dir_all(folder).map_err(io::Error::other)?;
    missing.into_iter().try_for_each(sync_parent)
}

/// A file's name survives a crash only once its folder is synced.
pub(super) fn sync_parent(path: &DiskPath) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

fn open(path: &DiskPath, key: &Path) -> io::Result<(ObjectMeta, File)> {
    let file = File::open(path)?;
    let meta = file.metadata()?;
    let (location, last_modified) = (key.clone(), meta.modified()?.into());
    let meta = ObjectMeta { location, last_modified, size: meta.len(), e_tag: None, version: None };
    Ok((meta, file))
}

/// A range that passes the end of the file comes back short.
fn read_ranges(path: &DiskPath, spans: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let read = |span: &Range<u64>| {
        let length = span.end.min(size).saturating_sub(span.start);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize).map_err(|_| ErrorKind::OutOfMemory)?;
        file.seek(SeekFrom::Start(span.start))?;
        (&file).take(length).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    };
    spans.iter().map(read).collect()
}

async fn blocking<T: Send + 'static>(
    path: PathBuf,
    call: impl FnOnce(&DiskPath) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || call(&path).map_err(|error| translate(&path, error)))
        .await?
}

fn on_disk(key: &Path) -> PathBuf {
    DiskPath::new("/").join(key.as_ref())
}

fn translate(path: &DiskPath, error: io::Error) -> Error {
    let path = path.display().to_string();
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            Error::NotFound { path, source: error.into() }
        }
        ErrorKind::AlreadyExists => Error::AlreadyExists { path, source: error.into() },
        _ => Error::Generic { store: "disk", source: error.into() },
    }
}
