//! Reads and writes the `manifest` folder.

use std::sync::Arc;

use bytes::Bytes;

use super::Context;
use super::decoded::{IndexManifest, Manifest};
use crate::error::{Error, Result};
use crate::format::manifest_as_avro;
use crate::limits;
use crate::predicate::ColumnStats;
use crate::runtime::{Task, in_waves, on_cpu};
use crate::spec::{IndexEntry, ManifestEntry, ManifestMeta, SnapshotFile, Stats};
use crate::storage::{Scratch, Storage};
use crate::types::Datum;

const FOLDER: &str = "manifest";
const ORC_MAGIC: &[u8] = b"ORC";
/// Roughly what a decoded entry takes.
const ENTRY_BYTES: usize = 1024;
/// A larger manifest is worth decoding on another core.
const INLINE_BYTES: u64 = 32 << 10;

pub(crate) fn path(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

pub(crate) async fn is_orc(table: &Storage, name: &str) -> Result<bool> {
    Ok(table.read_up_to(&path(name), limits::METADATA_BYTES).await?.starts_with(ORC_MAGIC))
}

pub(crate) async fn read_list(
    table: &Storage,
    name: &str,
    size: Option<u64>,
) -> Result<Arc<Vec<ManifestMeta>>> {
    read_cached(table, name, size, ManifestMeta::read_all).await
}

/// The manifests that make up a snapshot, oldest first.
pub(crate) async fn of_snapshot(
    table: &Storage,
    snapshot: &SnapshotFile,
) -> Result<Vec<ManifestMeta>> {
    let (base, delta) = futures::try_join!(
        read_list(table, &snapshot.base_manifest_list, snapshot.base_manifest_list_size),
        read_list(table, &snapshot.delta_manifest_list, snapshot.delta_manifest_list_size),
    )?;
    Ok(base.iter().chain(delta.iter()).cloned().collect())
}

/// The entries of each manifest.
pub(crate) async fn read_entries(
    table: &Storage,
    manifests: &[ManifestMeta],
) -> Result<Vec<Arc<Manifest>>> {
    in_waves(manifests.iter().map(|meta| read_manifest(table, meta)).collect()).await
}

pub(super) async fn read_index(table: &Storage, name: &str) -> Result<Arc<IndexManifest>> {
    read_cached(table, name, None, IndexEntry::read_all).await
}

/// Drops from the cache what only `earlier` had, once a commit has been built on it.
pub(crate) fn forget_replaced(table: &Storage, earlier: &SnapshotFile, later: &SnapshotFile) {
    let location = |name: &str| table.locate(&path(name));
    table.cache().remove::<Vec<ManifestMeta>>(&location(&earlier.base_manifest_list));
    if let Some(name) = &earlier.index_manifest
        && earlier.index_manifest != later.index_manifest
    {
        table.cache().remove::<IndexManifest>(&location(name));
    }
}

/// Drops a list and its manifests from the cache.
pub(crate) fn forget(table: &Storage, list: &str) {
    let list = table.cache().remove::<Vec<ManifestMeta>>(&table.locate(&path(list)));
    for manifest in list.iter().flat_map(|list| list.iter()) {
        table.cache().remove::<Manifest>(&table.locate(&path(&manifest.name)));
    }
}

async fn read_manifest(table: &Storage, meta: &ManifestMeta) -> Result<Arc<Manifest>> {
    let is_cached = || table.cache().get::<Manifest>(&table.locate(&path(&meta.name))).is_some();
    let entries: Arc<Manifest> = if meta.size <= INLINE_BYTES || is_cached() {
        read_cached(table, &meta.name, Some(meta.size), ManifestEntry::read_all).await?
    } else {
        let (table, name, size) = (table.clone(), meta.name.clone(), Some(meta.size));
        on_cpu(async move { read_cached(&table, &name, size, ManifestEntry::read_all).await })
            .await?
    };
    let expected = meta.added.saturating_add(meta.deleted);
    if entries.len() as u64 != expected {
        let fault = Error::corrupt(format!("it has {} entries, not {expected}", entries.len()));
        return Err(fault.in_file(table.locate(&path(&meta.name))));
    }
    Ok(entries)
}

async fn read_cached<T, Whole: From<Vec<T>> + Send + Sync + 'static>(
    table: &Storage,
    name: &str,
    size: Option<u64>,
    decode: fn(Bytes) -> Result<Vec<T>>,
) -> Result<Arc<Whole>> {
    let location = table.locate(&path(name));
    if let Some(records) = table.cache().get(&location) {
        return Ok(records);
    }
    let file = table.read_up_to(&path(name), limits::METADATA_BYTES).await?;
    let records = match size {
        Some(size) if size != file.len() as u64 => {
            Err(Error::corrupt(format!("it has {} bytes, not {size}", file.len())))
        }
        _ if file.starts_with(ORC_MAGIC) => manifest_as_avro(file).and_then(decode),
        _ => decode(file),
    };
    Ok(keep(table, name, records.map_err(|error| error.in_file(&location))?))
}

fn keep<T, Whole: From<Vec<T>> + Send + Sync + 'static>(
    table: &Storage,
    name: &str,
    records: Vec<T>,
) -> Arc<Whole> {
    let bytes = records.len() * ENTRY_BYTES;
    table.cache().insert(table.locate(&path(name)), records.into(), bytes)
}

/// Writes the metadata files of one attempt to commit, all at the same time.
pub(crate) struct ManifestWriter<'a> {
    context: &'a Context,
    pub scratch: Scratch,
    writes: Vec<Task<()>>,
}

impl<'a> ManifestWriter<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self { context, scratch: Scratch::new(&context.storage), writes: Vec::new() }
    }

    pub(crate) fn manifests(&mut self, mut entries: &[ManifestEntry]) -> Result<Vec<ManifestMeta>> {
        let codec = self.context.manifest_codec()?;
        let target_size = self.context.options.manifest_target_file_size();
        let mut written = Vec::new();
        while !entries.is_empty() {
            let (file, count) = ManifestEntry::write(entries, codec, target_size)?;
            let held;
            (held, entries) = entries.split_at(count);
            let (name, size) = self.write("manifest-", file);
            self.spare_reading::<_, Manifest>(&name, held);
            written.push(ManifestMeta { name, size, ..self.summary(held)? });
        }
        Ok(written)
    }

    /// Gives the list's name and size.
    pub(crate) fn list(&mut self, manifests: &[ManifestMeta]) -> Result<(String, u64)> {
        let file = ManifestMeta::write_all(manifests, self.context.manifest_codec()?)?;
        let (name, size) = self.write("manifest-list-", file);
        self.spare_reading::<_, Vec<ManifestMeta>>(&name, manifests);
        Ok((name, size))
    }

    pub(crate) fn index(&mut self, entries: &[IndexEntry]) -> Result<String> {
        let file = IndexEntry::write_all(entries, self.context.manifest_codec()?)?;
        let name = self.write("index-manifest-", file).0;
        self.spare_reading::<_, IndexManifest>(&name, entries);
        Ok(name)
    }

    /// Waits until all files so far are durable.
    pub(crate) async fn flush(&mut self) -> Result<()> {
        futures::future::join_all(self.writes.drain(..)).await.into_iter().collect()
    }

    fn write(&mut self, prefix: &str, file: Bytes) -> (String, u64) {
        let (name, path) = self.scratch.new_file(FOLDER, prefix, "");
        let size = file.len() as u64;
        self.writes.push(self.context.storage.write_new(&path, file));
        (name, size)
    }

    /// What follows the commit would ask a remote store for the file at once.
    fn spare_reading<T: Clone, Whole: From<Vec<T>> + Send + Sync + 'static>(
        &self,
        name: &str,
        records: &[T],
    ) {
        if !self.context.storage.is_local() {
            keep::<_, Whole>(&self.context.storage, name, records.to_vec());
        }
    }

    fn summary(&self, entries: &[ManifestEntry]) -> Result<ManifestMeta> {
        let kinds = &self.context.layout.partition_kinds;
        let mut columns: Vec<_> =
            kinds.iter().map(|kind| (ColumnStats::all_null(0), kind)).collect();
        for same in entries.chunk_by(|left, right| left.bucket.partition == right.bucket.partition)
        {
            let values = self.context.partition_values(&same[0].bucket.partition)?;
            for ((stats, _), value) in columns.iter_mut().zip(values) {
                let rows = same.len() as u64;
                let nulls = Some(if value == Datum::Null { rows } else { 0 });
                stats.extend(ColumnStats { min: value.clone(), max: value, nulls, rows });
            }
        }
        let buckets = entries.iter().map(|entry| entry.bucket.bucket);
        let levels = entries.iter().map(|entry| entry.file.level);
        let deleted = entries.iter().filter(|entry| entry.is_delete).count() as u64;
        Ok(ManifestMeta {
            added: entries.len() as u64 - deleted,
            deleted,
            partition_stats: Stats::new(&columns)?,
            schema_id: entries.iter().map(|entry| entry.file.schema_id).max().unwrap_or(0),
            min_bucket: buckets.clone().min(),
            max_bucket: buckets.max(),
            min_level: levels.clone().min(),
            max_level: levels.max(),
            ..Default::default()
        })
    }
}
