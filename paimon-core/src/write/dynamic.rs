//! Dynamic buckets: a key keeps the bucket that it was first given.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::hash_index::HashIndex;
use crate::error::{Error, Result};
use crate::metadata::{Context, index};
use crate::options::TableOptions;
use crate::spec::{BucketId, IndexEntry, IndexKind};
use crate::storage::Scratch;

/// Java keeps bucket numbers in a `short`.
const MOST_BUCKETS: usize = i16::MAX as usize;
/// Index files are gathered this many at a time, which bounds the memory that writing them takes.
const FILES_PER_PASS: usize = 4;

/// Chooses buckets for the new keys of one partition.
#[derive(Debug)]
pub(super) struct Filling {
    keys: Vec<u64>,
    target: u64,
    initial: usize,
    most: usize,
    /// All buckets below it are full.
    first_open: usize,
}

/// One partition's index, with this writer's additions.
#[derive(Debug)]
pub(crate) struct PartitionIndex {
    partition: Bytes,
    hashes: HashIndex,
    filling: Filling,
    /// The files that `hashes` equals, but for the `changed` buckets.
    pub files: Vec<IndexEntry>,
    changed: BTreeSet<u16>,
}

impl Filling {
    pub(super) fn new(options: &TableOptions) -> Self {
        let most = usize::try_from(options.dynamic_bucket_max_buckets()).unwrap_or(MOST_BUCKETS);
        let most = most.clamp(1, MOST_BUCKETS);
        Self {
            keys: Vec::new(),
            target: options.dynamic_bucket_target_row_num().max(1) as u64,
            initial: options
                .dynamic_bucket_initial_buckets()
                .map_or(1, |n| n.max(1) as usize)
                .min(most),
            most,
            first_open: 0,
        }
    }

    pub(super) fn count(&mut self, bucket: i32, keys: u64) -> Result<u16> {
        let Some(bucket) = u16::try_from(bucket).ok().filter(|b| usize::from(*b) <= MOST_BUCKETS)
        else {
            return Err(Error::corrupt(format!("{bucket} is not a dynamic bucket")));
        };
        *self.slot(bucket.into()) += keys;
        Ok(bucket)
    }

    pub(super) fn assign(&mut self, hash: i32) -> u16 {
        let spread = |buckets: usize| hash.unsigned_abs() as usize % buckets;
        let mut bucket = if self.initial > 1 { spread(self.initial) } else { 0 };
        if *self.slot(bucket) >= self.target {
            while self.first_open < self.most && *self.slot(self.first_open) >= self.target {
                self.first_open += 1;
            }
            bucket = if self.first_open < self.most { self.first_open } else { spread(self.most) };
        }
        *self.slot(bucket) += 1;
        bucket as u16
    }

    fn slot(&mut self, bucket: usize) -> &mut u64 {
        if self.keys.len() <= bucket {
            self.keys.resize(bucket + 1, 0);
        }
        &mut self.keys[bucket]
    }
}

/// The hash files of one partition, by bucket.
pub(crate) fn hash_entries(index: &[IndexEntry], partition: &Bytes) -> Vec<IndexEntry> {
    let is_wanted = |e: &&IndexEntry| e.kind == IndexKind::Hash && e.bucket.partition == partition;
    let mut entries: Vec<_> = index.iter().filter(is_wanted).cloned().collect();
    entries.sort_by_key(|entry| entry.bucket.bucket);
    entries
}

pub(crate) async fn read_partition_index(
    context: &Context,
    index: &[IndexEntry],
    partition: &Bytes,
) -> Result<PartitionIndex> {
    let files = hash_entries(index, partition);
    let mut filling = Filling::new(&context.options);
    let mut hashes = HashIndex::default();
    for (position, file) in files.iter().enumerate() {
        let read = index::read_hashes(context, file).await?;
        if position == 0 {
            // Trusted no further than the first file bears it out.
            let claimed = files.iter().map(|file| file.rows).fold(0, u64::saturating_add) as usize;
            hashes = HashIndex::with_capacity(claimed.min(read.len().max(1 << 20) * files.len()));
        }
        let bucket = filling.count(file.bucket.bucket, file.rows)?;
        for hash in read {
            hashes.bucket_or(hash, || bucket);
        }
    }
    Ok(PartitionIndex {
        partition: partition.clone(),
        hashes,
        filling,
        files,
        changed: BTreeSet::new(),
    })
}

impl PartitionIndex {
    pub(super) fn assign(&mut self, hash: i32) -> i32 {
        let Self { hashes, filling, changed, .. } = self;
        let assign = || {
            let bucket = filling.assign(hash);
            changed.insert(bucket);
            bucket
        };
        hashes.bucket_or(hash, assign).into()
    }

    /// Records a key that was written to `bucket`. False if the index has it elsewhere.
    pub(crate) fn confirm(&mut self, hash: i32, bucket: i32) -> bool {
        let place = || {
            self.changed.insert(bucket as u16);
            bucket as u16
        };
        i32::from(self.hashes.bucket_or(hash, place)) == bucket
    }

    /// Writes the changed buckets, after which `files` is the whole index again.
    pub(crate) async fn save(&mut self, context: &Context, scratch: &Scratch) -> Result<()> {
        let changed: Vec<u16> = self.changed.iter().copied().collect();
        for pass in changed.chunks(FILES_PER_PASS) {
            let mut lists = vec![Vec::new(); pass.len()];
            for (hash, bucket) in self.hashes.entries() {
                if let Some(list) = pass.iter().position(|wanted| *wanted == bucket) {
                    lists[list].push(hash);
                }
            }
            let write = |(bucket, hashes): (&u16, Vec<i32>)| {
                let id = BucketId { partition: self.partition.clone(), bucket: (*bucket).into() };
                index::write_hashes(context, scratch, id, hashes)
            };
            let writes: Vec<_> = pass.iter().zip(lists).map(write).collect();
            for file in futures::future::try_join_all(writes).await? {
                self.files.retain(|old| old.bucket != file.bucket);
                self.files.push(file);
            }
        }
        self.changed.clear();
        self.files.sort_by_key(|entry| entry.bucket.bucket);
        Ok(())
    }
}
