//! Dynamic buckets: a key keeps the bucket that it was first given.

use std::collections::BTreeSet;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};

use super::filling::Filling;
use super::hash_index::HashIndex;
use crate::error::Result;
use crate::metadata::{Context, hash_files};
use crate::spec::{BucketId, Hashes, IndexEntry, decode_hashes};
use crate::storage::{CACHE_BYTES, Scratch};

/// Whole index files are handled this many at a time, which bounds the memory that they take.
const FILES_AT_ONCE: usize = 4;
/// For this few hashes a file is not read whole, so many can be searched at a time.
const FEW_HASHES: usize = 16;
const SEARCHES_AT_ONCE: usize = 32;
/// Looking for one hash in one file of an object store takes as long as loading this many.
const REMOTE_SEARCH_COST: u64 = 8;
/// On a disk it takes as long as loading one, and reading a whole file this share of loading it.
const READ_SHARE: u64 = 16;
/// A file of more hashes than this is worth writing again in order.
const WORTH_SORTING: u64 = 1 << 16;
/// Their lines of the index fit the processor's first cache.
const PREFETCHED: usize = 128;

type Buckets = HashIndex<(), u16, 16>;

/// One partition's index, with this writer's additions. A small write searches the stored files for
/// its own keys, and a large one loads them.
#[derive(Debug)]
pub(crate) struct PartitionIndex {
    partition: Bytes,
    /// The buckets of the hashes that were looked for or added.
    known: Buckets,
    /// A new partition's first hashes. While they cannot fill the first bucket, none need be looked for.
    first: Vec<u32>,
    /// Whether `known` has every stored hash.
    pub is_loaded: bool,
    /// What searching has cost or would have since the last save, in hashes loaded.
    searched: u64,
    filling: Filling,
    /// By bucket. They are the whole index, but for the `changed` buckets.
    pub files: Vec<IndexEntry>,
    changed: BTreeSet<u16>,
    /// Set if rows were routed by other files than these, so that only the commit can tell whether
    /// they are in the right buckets.
    pub is_unconfirmed: bool,
}

impl PartitionIndex {
    pub(crate) fn new(
        context: &Context,
        partition: &Bytes,
        files: Vec<IndexEntry>,
    ) -> Result<Self> {
        let mut filling = Filling::new(&context.options);
        files.iter().try_for_each(|file| filling.count(file.bucket.bucket, file.rows).map(drop))?;
        Ok(Self {
            partition: partition.clone(),
            known: HashIndex::default(),
            first: Vec::new(),
            is_loaded: files.is_empty(),
            searched: 0,
            filling,
            files,
            changed: BTreeSet::new(),
            is_unconfirmed: false,
        })
    }

    /// Counts hashes that are to come, and says whether they need [`Self::look_up`].
    pub(crate) fn announce(&mut self, context: &Context, hashes: usize) -> bool {
        let searches = hashes as u64 * self.files.len().max(1) as u64;
        let remote = searches * REMOTE_SEARCH_COST;
        let local = searches + remote.min(self.stored() / READ_SHARE);
        self.searched += if context.storage.is_local() { local } else { remote };
        !self.is_loaded
    }

    /// Must come before these hashes are assigned or confirmed.
    pub(crate) async fn look_up(&mut self, context: &Context, mut hashes: Vec<u32>) -> Result<()> {
        if self.is_loaded {
            return Ok(());
        }
        if self.searched >= self.stored() {
            return self.load(context).await;
        }
        hashes.retain(|hash| self.known.get(*hash, ()).is_none());
        hashes.sort_unstable();
        hashes.dedup();
        let is_light = hashes.len() <= FEW_HASHES && self.files.iter().all(hash_files::is_sorted);
        let fits = self.stored() <= CACHE_BYTES as u64 / 8;
        let files = self.files.iter().filter(|_| !hashes.is_empty());
        let searches = Vec::from_iter(files.map(|f| hash_files::search(context, f, &hashes, fits)));
        let width = if is_light { SEARCHES_AT_ONCE } else { FILES_AT_ONCE };
        let found: Vec<_> = futures::stream::iter(searches).buffered(width).try_collect().await?;
        for (file, hashes) in self.files.iter().zip(found) {
            note(&mut self.known, file, hashes.into_iter());
        }
        Ok(())
    }

    async fn load(&mut self, context: &Context) -> Result<()> {
        let (stored, count) = (self.stored() as usize, self.files.len());
        let read = |file| async move { hash_files::read(context, file).await.map(|h| (file, h)) };
        let reads = Vec::from_iter(self.files.iter().map(read));
        let (mut reads, mut is_first) =
            (futures::stream::iter(reads).buffered(FILES_AT_ONCE), true);
        while let Some((file, hashes)) = reads.try_next().await? {
            let hashes = decode_hashes(&hashes);
            if std::mem::take(&mut is_first) {
                // Trusted no further than the first file bears it out.
                self.known.reserve(stored.min(hashes.len().max(1 << 20) * count));
            }
            note(&mut self.known, file, hashes);
        }
        self.is_loaded = true;
        Ok(())
    }

    fn stored(&self) -> u64 {
        self.files.iter().map(|file| file.rows).fold(0, u64::saturating_add)
    }

    /// Goes on with newer files, after one of its own has expired. False if these are its own.
    pub(super) fn follow(&mut self, files: Vec<IndexEntry>) -> bool {
        let is_newer = !self.is_loaded && self.files != files;
        if is_newer {
            (self.files, self.is_unconfirmed) = (files, true);
        }
        is_newer
    }

    /// Puts each hash's bucket in its place.
    pub(super) fn assign(&mut self, hashes: &mut [i32]) {
        let is_new = self.files.is_empty() && self.changed.is_empty();
        if is_new && self.filling.first_bucket_holds(self.first.len() + hashes.len()) {
            self.first.extend(hashes.iter_mut().map(|hash| std::mem::take(hash) as u32));
            return;
        }
        self.place_first();
        let Self { known, filling, changed, .. } = self;
        let mut last_changed = None;
        for hashes in hashes.chunks_mut(PREFETCHED) {
            known.prefetch(hashes.iter().map(|hash| *hash as u32));
            for hash in hashes {
                let first = || {
                    let bucket = filling.assign(*hash);
                    if last_changed.replace(bucket) != Some(bucket) {
                        changed.insert(bucket);
                    }
                    bucket
                };
                *hash = (*known.get_or(*hash as u32, (), first)).into();
            }
        }
    }

    fn place_first(&mut self) {
        if self.first.is_empty() {
            return;
        }
        let mut first = std::mem::take(&mut self.first);
        first.sort_unstable();
        self.known.reserve(first.len());
        for hash in first {
            self.known.get_or(hash, (), || self.filling.assign(hash as i32));
        }
        self.changed.insert(0);
    }

    /// Records a key that was written to `bucket`. False if the index has it elsewhere.
    pub(crate) fn confirm(&mut self, hash: u32, bucket: i32) -> bool {
        self.place_first();
        let place = || {
            self.changed.insert(bucket as u16);
            bucket as u16
        };
        i32::from(*self.known.get_or(hash, (), place)) == bucket
    }

    /// Writes the changed buckets, after which `files` is the whole index again.
    pub(crate) async fn save(&mut self, context: &Context, scratch: &Scratch) -> Result<()> {
        if !self.first.is_empty() {
            self.first.sort_unstable();
            self.first.dedup();
            let file = self.write(context, scratch, 0, self.first.clone(), true).await?;
            self.filling.count(0, file.rows)?;
            (self.files, self.first) = (vec![file], Vec::new());
            (self.is_loaded, self.searched) = (false, 0);
            return Ok(());
        }
        let unsorted =
            self.files.iter().filter(|f| !hash_files::is_sorted(f) && f.rows > WORTH_SORTING);
        self.changed.extend(unsorted.map(|file| file.bucket.bucket as u16));
        let changed = Vec::from_iter(self.changed.iter().copied());
        // Each pass goes through all that is known.
        let per_pass = FILES_AT_ONCE.max(if self.is_loaded { changed.len() / 8 } else { 0 });
        for pass in changed.chunks(per_pass) {
            let lists = pass.iter().zip(self.known.hashes_with(pass));
            let keeps = changed.len() <= FILES_AT_ONCE;
            let writes =
                lists.map(|(bucket, list)| self.write(context, scratch, *bucket, list, keeps));
            for file in futures::future::try_join_all(Vec::from_iter(writes)).await? {
                let replaced = self.files.extract_if(.., |old| old.bucket == file.bucket);
                replaced.for_each(|old| hash_files::forget(context, &old));
                self.files.push(file);
            }
        }
        self.changed.clear();
        self.files.sort_by_key(|file| file.bucket.bucket);
        // The next rows are likely to be as many, and a few are quicker to search for.
        if std::mem::take(&mut self.searched) < self.stored() {
            (self.known, self.is_loaded) = (HashIndex::default(), false);
        }
        Ok(())
    }

    async fn write(
        &self,
        context: &Context,
        scratch: &Scratch,
        bucket: u16,
        known: Vec<u32>,
        keeps: bool,
    ) -> Result<IndexEntry> {
        let id = BucketId { partition: self.partition.clone(), bucket: bucket.into() };
        let mut hashes = Hashes::from_ascending(known);
        for file in self.files.iter().filter(|file| !self.is_loaded && file.bucket == id) {
            hashes = hash_files::read_sorted(context, file, false).await?.with(hashes.iter());
        }
        hash_files::write(context, scratch, id, hashes, keeps).await
    }
}

fn note(known: &mut Buckets, file: &IndexEntry, hashes: impl ExactSizeIterator<Item = u32>) {
    known.reserve(hashes.len());
    for hash in hashes {
        known.get_or(hash, (), || file.bucket.bucket as u16);
    }
}
