//! Joins a write's hash index with what rivals have made of it, so that no key is in two buckets.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use hashbrown::{HashMap, HashSet};

use super::rivals::unless_expired;
use crate::error::Result;
use crate::merge::Projection;
use crate::metadata::{Context, IndexManifest, Snapshot, hash_files};
use crate::read::FileRead;
use crate::runtime::in_waves;
use crate::spec::{BucketId, Hashes, IndexEntry, ManifestEntry};
use crate::storage::Scratch;
use crate::types::hash::hash_rows;
use crate::write::{PartitionIndex, Picked, Sieve, Written};

/// Up to this many rows in a partition, looking each up again is quicker than comparing files.
const FEW_ROWS: u64 = if cfg!(test) { 2 } else { 1 << 16 };

/// Hashes whose rows were written to a bucket that a rival did not choose.
type Misplaced = HashMap<BucketId, HashSet<u32>>;

/// One partition's hash files.
struct Merge<'a> {
    context: &'a Arc<Context>,
    scratch: &'a Scratch,
    partition: Bytes,
    data: Vec<&'a ManifestEntry>,
    /// As the write found them, as it left them, and as they are in the table now.
    before: Vec<IndexEntry>,
    after: Vec<IndexEntry>,
    current: Vec<IndexEntry>,
}

/// Brings the write up to date with `base`, and says whether its index had changed.
pub(super) async fn reconcile(
    written: &mut Written,
    scratch: &Arc<Scratch>,
    base: &Snapshot,
) -> Result<bool> {
    let (context, current) = (base.context(), base.index().await?);
    let mut partitions: BTreeMap<&Bytes, Vec<&ManifestEntry>> = BTreeMap::new();
    for entry in &written.data {
        partitions.entry(&entry.bucket.partition).or_default().push(entry);
    }
    let [before, after] = [&written.index_before, &written.index_after]
        .map(|files| IndexManifest::from(files.clone()));
    let (mut index_before, mut index_after, mut merges) = (Vec::new(), Vec::new(), Vec::new());
    for (partition, data) in partitions {
        let [before, after, current] =
            [&before, &after, &*current].map(|i| i.hash_files(partition));
        index_before.extend(current.iter().cloned());
        if before == current && !after.is_empty() {
            index_after.extend(after);
        } else {
            let partition = partition.clone();
            merges.push(Merge { context, scratch, partition, data, before, after, current }.run());
        }
    }
    let (has_changed, mut misplaced) = (!merges.is_empty(), Misplaced::new());
    for (files, hashes) in in_waves(merges).await? {
        index_after.extend(files);
        misplaced.extend(hashes);
    }
    (written.index_before, written.index_after) = (index_before, index_after);
    if !misplaced.is_empty() {
        let sieve = Sieve::new(context, scratch, Picked::Hashes(misplaced));
        *written = sieve.reroute(written, base).await?;
    }
    Ok(has_changed)
}

impl Merge<'_> {
    /// The current files with the write's hashes in them, but for the misplaced ones.
    async fn run(self) -> Result<(Vec<IndexEntry>, Misplaced)> {
        let is_large = self.data.iter().map(|entry| entry.file.rows).sum::<u64>() > FEW_ROWS;
        if is_large
            && !self.after.is_empty()
            && let Some(Some(merged)) = unless_expired(self.by_rivals_hashes().await)?
        {
            return Ok(merged);
        }
        self.by_own_rows().await
    }

    /// Costs what the write is.
    async fn by_own_rows(&self) -> Result<(Vec<IndexEntry>, Misplaced)> {
        let (context, mut misplaced) = (self.context, Misplaced::new());
        let mut index = PartitionIndex::new(context, &self.partition, self.current.clone())?;
        index.announce(context, self.data.iter().map(|entry| entry.file.rows as usize).sum());
        let keys = Arc::new(Projection::new(&context.layout.keys, [], []));
        for entry in &self.data {
            let mut reader = FileRead::of_entry(context, entry, &keys)?.open().await?;
            while let Some(batch) = reader.next().await? {
                let hashes = hash_rows(&batch.columns, batch.rows)?;
                let hashes = Vec::from_iter(hashes.into_iter().map(i32::cast_unsigned));
                index.look_up(context, hashes.clone()).await?;
                for hash in hashes {
                    if !index.confirm(hash, entry.bucket.bucket) {
                        misplaced.entry(entry.bucket.clone()).or_default().insert(hash);
                    }
                }
            }
        }
        index.save(context, self.scratch).await?;
        Ok((index.files, misplaced))
    }

    /// Costs what the rivals' changes are. `None` if they did more than add hashes.
    async fn by_rivals_hashes(&self) -> Result<Option<(Vec<IndexEntry>, Misplaced)>> {
        let context = self.context;
        let in_bucket = |files: &[IndexEntry], id: &BucketId| {
            files.iter().find(|file| file.bucket == *id).cloned()
        };
        let has_twins =
            |files: &&Vec<IndexEntry>| files.windows(2).any(|w| w[0].bucket == w[1].bucket);
        if [&self.before, &self.after, &self.current].iter().any(has_twins)
            || self.before.iter().any(|file| in_bucket(&self.current, &file.bucket).is_none())
        {
            return Ok(None);
        }
        let mut theirs = BTreeMap::new();
        for file in self.current.iter().filter(|file| !self.before.contains(file)) {
            let earlier = match in_bucket(&self.before, &file.bucket) {
                Some(earlier) => hash_files::read_sorted(context, &earlier, false).await?,
                None => Hashes::default(),
            };
            let now = hash_files::read_sorted(context, file, false).await?;
            let Some(added) = now.added_to(&earlier) else { return Ok(None) };
            theirs.insert(&file.bucket, added);
        }
        let (mut files, mut misplaced) = (self.current.clone(), Misplaced::new());
        for ours in self.after.iter().filter(|file| !self.before.contains(file)) {
            let others = theirs.iter().filter(|(id, _)| ***id != ours.bucket);
            let mut elsewhere = Vec::from_iter(others.flat_map(|(_, added)| added).copied());
            elsewhere.sort_unstable();
            let wrong = hash_files::search(context, ours, &elsewhere, false).await?;
            let (wrong, added) = (HashSet::from_iter(wrong), theirs.get(&ours.bucket));
            files.retain(|file| file.bucket != ours.bucket);
            if wrong.is_empty() && added.is_none() {
                files.push(ours.clone());
                continue;
            }
            let hashes = hash_files::read_sorted(context, ours, false).await?;
            let mut hashes = hashes.with(added.map_or(&[][..], Vec::as_slice).iter().copied());
            if !wrong.is_empty() {
                hashes = Hashes::from_ascending(hashes.iter().filter(|hash| !wrong.contains(hash)));
                misplaced.insert(ours.bucket.clone(), wrong);
            }
            if !hashes.file().is_empty() {
                let id = ours.bucket.clone();
                files.push(hash_files::write(context, self.scratch, id, hashes, false).await?);
            }
        }
        files.sort_by_key(|file| file.bucket.bucket);
        Ok(Some((files, misplaced)))
    }
}
