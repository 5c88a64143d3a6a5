//! The index files of dynamic buckets, each of which lists the key hashes of one bucket.
//!
//! Java takes the hashes in any order. This library writes them in ascending order, and since they
//! are spread evenly, one is then found by reading a few kilobytes around where it should be.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

use super::{Context, index};
use crate::error::{Error, Result};
use crate::limits;
use crate::spec::{BucketId, Hashes, IndexEntry, decode_hashes};
use crate::storage::{FileNames, Scratch};

/// On an object store, a request takes as long as reading this many more bytes.
const REQUEST_BYTES: u64 = 256 << 10;
/// A file up to this size is as quick to read as a part of it, and always worth keeping.
const SMALL_BYTES: u64 = 64 << 10;
/// Each commit of a new key writes its bucket's file again. Above this, that crowds the system's cache.
const PASSING_BYTES: u64 = 1 << 20;

/// What searches have cost in a file that is not in memory, in bytes.
struct Searched(AtomicU64);

pub(crate) fn is_sorted(file: &IndexEntry) -> bool {
    FileNames::is_own(&file.name)
}

/// For [`decode_hashes`].
pub(crate) async fn read(context: &Context, file: &IndexEntry) -> Result<Bytes> {
    let (storage, path) = context.storage.holder(&index::path(context, file)?)?;
    let bytes = storage.read_up_to(&path, limits::METADATA_BYTES).await?;
    if Some(bytes.len() as u64) != file.rows.checked_mul(4) {
        let fault = Error::corrupt(format!("{} bytes are not {} hashes", bytes.len(), file.rows));
        return Err(fault.in_file(storage.locate(&path)));
    }
    Ok(bytes)
}

/// `keeps` leaves a large one in the cache too.
pub(crate) async fn read_sorted(
    context: &Context,
    file: &IndexEntry,
    keeps: bool,
) -> Result<Hashes> {
    if let Some(known) = context.storage.cache().get::<Hashes>(&location(context, file)) {
        return Ok(Hashes::clone(&known));
    }
    Ok(keep(context, file, Hashes::sorted(read(context, file).await?), keeps))
}

/// Those of the ascending `wanted` that the file has. If it `may_keep` the file, it does so once
/// searching has cost as much as reading it whole.
pub(crate) async fn search(
    context: &Context,
    file: &IndexEntry,
    wanted: &[u32],
    may_keep: bool,
) -> Result<Vec<u32>> {
    let (cache, name) = (context.storage.cache(), location(context, file));
    let is_searchable = is_sorted(file)
        && file.size > SMALL_BYTES
        && Some(file.size) == file.rows.checked_mul(4)
        && cache.get::<Hashes>(&name).is_none();
    if is_searchable {
        let request = if context.storage.is_local() { 0 } else { REQUEST_BYTES };
        let cost = (wanted.len() as u64).saturating_mul(8 * radius(file.rows) + request);
        let first = || cache.insert(name.clone(), Searched(AtomicU64::new(0)), 0);
        let before = cache.get(&name).unwrap_or_else(first).0.fetch_add(cost, Ordering::Relaxed);
        if cost.saturating_add(if may_keep { before } else { 0 }) < file.size
            && let Some(found) = search_by_range(context, file, wanted).await?
        {
            return Ok(found);
        }
    }
    Ok(read_sorted(context, file, may_keep).await?.among(wanted))
}

/// `None` if a hash is too far from where it should be.
async fn search_by_range(
    context: &Context,
    file: &IndexEntry,
    wanted: &[u32],
) -> Result<Option<Vec<u32>>> {
    let around = |hash: &u32| -> Range<u64> {
        let middle = ((u128::from(*hash) * u128::from(file.rows)) >> 32) as u64;
        middle.saturating_sub(radius(file.rows))..file.rows.min(middle + radius(file.rows))
    };
    let (storage, path) = context.storage.holder(&index::path(context, file)?)?;
    let spans = wanted.iter().map(around).map(|rows| rows.start * 4..rows.end * 4).collect();
    let parts = storage.read_ranges(&path, spans).await;
    let parts = parts.map_err(|error| error.in_file(storage.locate(&path)))?;
    let mut found = Vec::new();
    for (hash, part) in wanted.iter().zip(parts) {
        let (rows, near) = (around(hash), Vec::from_iter(decode_hashes(&part)));
        let is_spanned = (rows.start == 0 || near.first() <= Some(hash))
            && (rows.end == file.rows || near.last() >= Some(hash));
        if !is_spanned || !near.is_sorted() {
            return Ok(None);
        }
        found.extend(near.binary_search(hash).ok().map(|_| *hash));
    }
    Ok(Some(found))
}

/// Four standard deviations of a hash's place among so many.
fn radius(hashes: u64) -> u64 {
    2 * hashes.isqrt() + 16
}

/// `keeps` is as for [`read_sorted`].
pub(crate) async fn write(
    context: &Context,
    scratch: &Scratch,
    bucket: BucketId,
    hashes: Hashes,
    keeps: bool,
) -> Result<IndexEntry> {
    let entry = IndexEntry { bucket, rows: hashes.iter().len() as u64, ..Default::default() };
    let (file, path) = index::named(context, scratch, entry, hashes.file())?;
    match keeps && file.size > PASSING_BYTES {
        true => context.storage.write_passing(&path, hashes.file().clone()).await?,
        false => context.storage.write_new(&path, hashes.file().clone()).await?,
    }
    keep(context, &file, hashes, keeps);
    Ok(file)
}

/// For a file that another is to replace.
pub(crate) fn forget(context: &Context, file: &IndexEntry) {
    context.storage.cache().remove::<Hashes>(&location(context, file));
}

fn keep(context: &Context, file: &IndexEntry, hashes: Hashes, keeps: bool) -> Hashes {
    if keeps || file.size <= SMALL_BYTES {
        context.storage.cache().insert(location(context, file), hashes.clone(), file.size as usize);
    }
    hashes
}

fn location(context: &Context, file: &IndexEntry) -> String {
    context.storage.locate(index::path(context, file).as_ref().unwrap_or(&file.name))
}
