//! The index files of dynamic buckets, each of which lists the key hashes of one bucket.
//!
//! Java takes the hashes in any order. This library writes them in ascending order, and since they
//! are spread evenly, one is then found by reading a few kilobytes around where it should be.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Context, index};
use crate::error::{Error, Result};
use crate::limits;
use crate::spec::{BucketId, IndexEntry};
use crate::storage::{FileNames, Scratch};

/// On an object store, a request takes as long as reading this many more bytes.
const REQUEST_BYTES: u64 = 256 << 10;
/// A file up to this size is as quick to read as a part of it, and always worth keeping.
const SMALL_BYTES: u64 = 64 << 10;

/// A whole file, ascending.
struct Sorted(Arc<Vec<u32>>);

/// What searches have cost in a file that is not in memory, in bytes.
struct Searched(AtomicU64);

pub(crate) fn is_sorted(file: &IndexEntry) -> bool {
    FileNames::is_own(&file.name)
}

/// In the file's order.
pub(crate) async fn read(context: &Context, file: &IndexEntry) -> Result<Vec<u32>> {
    let (storage, path) = context.storage.holder(&index::path(context, file)?)?;
    let bytes = storage.read_up_to(&path, limits::METADATA_BYTES).await?;
    if Some(bytes.len() as u64) != file.rows.checked_mul(4) {
        let fault = Error::corrupt(format!("{} bytes are not {} hashes", bytes.len(), file.rows));
        return Err(fault.in_file(storage.locate(&path)));
    }
    Ok(decode(&bytes))
}

/// `keeps` leaves a large one in the cache too.
pub(crate) async fn read_sorted(
    context: &Context,
    file: &IndexEntry,
    keeps: bool,
) -> Result<Arc<Vec<u32>>> {
    if let Some(known) = context.storage.cache().get::<Sorted>(&location(context, file)) {
        return Ok(known.0.clone());
    }
    let mut hashes = read(context, file).await?;
    hashes.sort_unstable();
    Ok(keep(context, file, hashes, keeps))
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
        && cache.get::<Sorted>(&name).is_none();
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
    let all = read_sorted(context, file, may_keep).await?;
    Ok(wanted.iter().copied().filter(|hash| all.binary_search(hash).is_ok()).collect())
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
        let (rows, near) = (around(hash), decode(&part));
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

/// Writes ascending hashes. `keeps` is as for [`read_sorted`].
pub(crate) async fn write(
    context: &Context,
    scratch: &Scratch,
    bucket: BucketId,
    hashes: Vec<u32>,
    keeps: bool,
) -> Result<IndexEntry> {
    let entry = IndexEntry { bucket, rows: hashes.len() as u64, ..Default::default() };
    let bytes = Vec::from_iter(hashes.iter().map(|hash| hash.to_be_bytes()));
    let file = index::write(context, scratch, entry, bytes.into_flattened().into()).await?;
    keep(context, &file, hashes, keeps);
    Ok(file)
}

/// For a file that another is to replace.
pub(crate) fn forget(context: &Context, file: &IndexEntry) {
    context.storage.cache().remove::<Sorted>(&location(context, file));
}

fn keep(context: &Context, file: &IndexEntry, hashes: Vec<u32>, keeps: bool) -> Arc<Vec<u32>> {
    let (bytes, hashes) = (hashes.capacity() * 4, Arc::new(hashes));
    if keeps || file.size <= SMALL_BYTES {
        context.storage.cache().insert(location(context, file), Sorted(hashes.clone()), bytes);
    }
    hashes
}

fn location(context: &Context, file: &IndexEntry) -> String {
    context.storage.locate(index::path(context, file).as_ref().unwrap_or(&file.name))
}

fn decode(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|hash| u32::from_be_bytes(*hash)).collect()
}

/// Of two ascending lists. It is quickest if `few` is the shorter.
pub(crate) fn union(mut many: &[u32], few: &[u32]) -> Vec<u32> {
    let mut all = Vec::with_capacity(many.len() + few.len());
    for hash in few {
        let (below, rest) = many.split_at(many.partition_point(|other| other < hash));
        all.extend_from_slice(below);
        all.extend((rest.first() != Some(hash)).then_some(*hash));
        many = rest;
    }
    all.extend_from_slice(many);
    all
}

/// What the ascending `after` has beyond `before`. `None` if it lacks some of that.
pub(crate) fn added(mut before: &[u32], after: &[u32]) -> Option<Vec<u32>> {
    let is_new = |hash: &u32| match before.split_first() {
        Some((first, rest)) if first == hash => std::mem::replace(&mut before, rest).is_empty(),
        _ => true,
    };
    let new = after.iter().copied().filter(is_new).collect();
    before.is_empty().then_some(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_joined_and_told_apart() {
        assert_eq!(union(&[2, 4, 6], &[1, 4, 5, 9]), [1, 2, 4, 5, 6, 9]);
        assert_eq!(added(&[2, 4], &[1, 2, 3, 4, 5]), Some(vec![1, 3, 5]));
        assert_eq!(added(&[2, 4], &[1, 2, 3, 5]), None);
    }
}
