//! Finds the partition and the bucket of each row.

use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use hashbrown::{HashMap, HashSet};

use super::dynamic::PartitionIndex;
use super::{View, Written};
use crate::error::{ErrorKind, Result};
use crate::merge::Projection;
use crate::metadata::{BucketMode, Context, IndexManifest, Snapshot};
use crate::runtime::{Patience, in_waves, wait_out};
use crate::spec::BucketId;
use crate::storage::Scratch;
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;

/// Numbers the partitions and buckets that a write meets. A bucket's number is its slot.
pub(super) struct Router {
    context: Arc<Context>,
    pub partitions: Vec<Partition>,
    numbers: HashMap<Box<[u64]>, u32>,
    /// Each with the number of its partition.
    slots: Vec<(BucketId, u32)>,
    /// Hash files that are not committed yet, and stand in for their partitions' stored ones.
    pub uncommitted: IndexManifest,
}

pub(super) struct Partition {
    row: Bytes,
    /// As one row.
    pub values: Batch,
    /// By bucket.
    slots: Vec<u32>,
    /// From its first use, with dynamic buckets.
    index: Option<PartitionIndex>,
}

const NO_SLOT: u32 = u32::MAX;

impl Router {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            partitions: Vec::new(),
            numbers: HashMap::new(),
            slots: Vec::new(),
            uncommitted: IndexManifest::default(),
        }
    }

    /// Whether routing may have to search stored hash indexes.
    pub(super) fn may_search(&self) -> bool {
        let is_loaded = |own: &Partition| own.index.as_ref().is_some_and(|index| index.is_loaded);
        self.context.layout.mode == BucketMode::Dynamic
            && !self.partitions.last().is_some_and(is_loaded)
    }

    /// The slot of each row, in every bucket mode but the cross-partition one.
    pub(super) async fn route(
        &mut self,
        projection: &Projection,
        batches: &[Batch],
        view: &View,
    ) -> Result<Vec<u32>> {
        let context = self.context.clone();
        let layout = &context.layout;
        // With dynamic buckets, these are hashes at first.
        let (mut partitions, mut buckets) = (Vec::new(), Vec::new());
        for batch in batches {
            let (rows, select) = (batch.rows, |columns| projection.select(batch, columns));
            partitions.extend(self.number_partitions(&select(&layout.partition)?, rows)?);
            buckets.extend(match layout.mode {
                BucketMode::Fixed(count @ 2..) => {
                    layout.buckets(&select(&layout.bucket_keys)?, rows, count)?
                }
                BucketMode::Dynamic => hash_rows(&batch.columns[..projection.keys], rows)?,
                _ => vec![0; rows],
            });
        }
        if layout.mode == BucketMode::Dynamic {
            self.look_up(&partitions, &buckets, view).await?;
            let mut later = &mut buckets[..];
            for run in partitions.chunk_by(|one, next| one == next) {
                let hashes;
                (hashes, later) = later.split_at_mut(run.len());
                match &mut self.partitions[run[0] as usize].index {
                    Some(index) => index.assign(hashes),
                    None => hashes.fill(0),
                }
            }
        }
        Ok(partitions.into_iter().zip(buckets).map(|(p, bucket)| self.slot(p, bucket)).collect())
    }

    pub(super) fn number_partitions(
        &mut self,
        columns: &[ArrayRef],
        rows: usize,
    ) -> Result<Vec<u32>> {
        let distinct = if columns.is_empty() { rows.min(1) } else { rows };
        let encoded = BinaryRows::encode(columns, distinct)?;
        let mut numbers: Vec<u32> = Vec::with_capacity(rows);
        for row in 0..distinct {
            let number = match self.numbers.get(encoded.row(row)) {
                Some(number) => *number,
                None => {
                    // A partition that has no folder name is refused before anything is written.
                    let stored = encoded.stored(row);
                    self.context
                        .bucket_folder(&BucketId { partition: stored.clone(), bucket: 0 })?;
                    let values = Batch::new(self.values_of(&stored)?, 1);
                    self.numbers.insert(encoded.row(row).into(), self.partitions.len() as u32);
                    let partition =
                        Partition { row: stored, values, slots: Vec::new(), index: None };
                    self.partitions.push(partition);
                    self.partitions.len() as u32 - 1
                }
            };
            numbers.push(number);
        }
        numbers.resize(rows, 0);
        Ok(numbers)
    }

    fn values_of(&self, partition: &[u8]) -> Result<Vec<ArrayRef>> {
        let values = self.context.partition_values(partition)?.into_iter();
        values
            .zip(&self.context.layout.partition_kinds)
            .map(|(v, kind)| v.to_array(kind, 1))
            .collect()
    }

    pub(super) fn number_of(&mut self, partition: &[u8]) -> Result<u32> {
        Ok(self.number_partitions(&self.values_of(partition)?, 1)?[0])
    }

    pub(super) fn slot_of(&mut self, id: &BucketId) -> Result<u32> {
        let partition = self.number_of(&id.partition)?;
        Ok(self.slot(partition, id.bucket))
    }

    pub(super) fn bucket_of(&self, slot: usize) -> &BucketId {
        &self.slots[slot].0
    }

    pub(super) fn partition_of(&self, slot: u32) -> u32 {
        self.slots[slot as usize].1
    }

    #[inline]
    pub(super) fn slot(&mut self, number: u32, bucket: i32) -> u32 {
        let partition = &mut self.partitions[number as usize];
        if let Some(slot) = partition.slots.get(bucket as usize).filter(|slot| **slot != NO_SLOT) {
            return *slot;
        }
        partition.slots.resize(partition.slots.len().max(bucket as usize + 1), NO_SLOT);
        partition.slots[bucket as usize] = self.slots.len() as u32;
        self.slots.push((BucketId { partition: partition.row.clone(), bucket }, number));
        self.slots.len() as u32 - 1
    }

    /// Looks each row's hash up in its partition's index, all partitions side by side.
    async fn look_up(&mut self, partitions: &[u32], hashes: &[i32], view: &View) -> Result<()> {
        let context = &self.context;
        let stored = || view.read(context, |now: Snapshot| async move { now.index().await });
        let mut counts = vec![0; self.partitions.len()];
        partitions.iter().for_each(|partition| counts[*partition as usize] += 1);
        let (mut listed, mut wanted) = (None, Vec::new());
        for (partition, count) in self.partitions.iter_mut().zip(counts) {
            if count > 0 && partition.index.is_none() {
                let mut files = self.uncommitted.hash_files(&partition.row);
                if files.is_empty() {
                    let index = match listed.take() {
                        Some(index) => index,
                        None => stored().await?,
                    };
                    files = listed.insert(index).hash_files(&partition.row);
                }
                partition.index = Some(PartitionIndex::new(context, &partition.row, files)?);
            }
            let searches =
                count > 0 && partition.index.as_mut().is_some_and(|i| i.announce(context, count));
            wanted.push(searches.then(|| Vec::with_capacity(count)));
        }
        if wanted.iter().all(Option::is_none) {
            return Ok(());
        }
        for (partition, hash) in partitions.iter().zip(hashes) {
            wanted[*partition as usize].iter_mut().for_each(|list| list.push(*hash as u32));
        }
        loop {
            let mut searches = Vec::new();
            for (partition, hashes) in self.partitions.iter_mut().zip(&wanted) {
                let both = partition.index.as_mut().zip(hashes.clone());
                searches.extend(both.map(|(index, hashes)| index.look_up(context, hashes)));
            }
            let expired = match in_waves(searches).await {
                Err(e) if e.kind() == ErrorKind::NotFound && matches!(view, View::Latest) => e,
                other => return other.map(drop),
            };
            let (now, mut has_newer) = (stored().await?, false);
            for Partition { row, index, .. } in &mut self.partitions {
                has_newer |= index.as_mut().is_some_and(|index| index.follow(now.hash_files(row)));
            }
            if !has_newer {
                return Err(expired);
            }
        }
    }

    /// Writes the hash index of each partition that is `touched`.
    pub(super) async fn save_indexes(
        &mut self,
        touched: &HashSet<Bytes>,
        written: &mut Written,
        scratch: &Scratch,
        view: &View,
        patience: &Patience,
    ) -> Result<()> {
        let (context, mut saves) = (&self.context, Vec::new());
        for partition in &mut self.partitions {
            // The indexes of partitions that are no longer written to would pile up.
            partition.index.take_if(|i| i.is_unconfirmed || !touched.contains(&partition.row));
            saves.extend(partition.index.is_some().then_some(&mut partition.index));
        }
        let mut jobs = Vec::new();
        for place in saves {
            jobs.push(async move {
                let Some(mut index) = place.take() else { return Ok(None) };
                let before = index.files.clone();
                match wait_out!(patience, index.save(context, scratch)) {
                    // A file has expired, so the commit starts from newer ones.
                    Err(e) if e.kind() == ErrorKind::NotFound && matches!(view, View::Latest) => {
                        Ok(None)
                    }
                    saved => saved.map(|()| Some((before, place.insert(index).files.clone()))),
                }
            });
        }
        for (before, after) in in_waves(jobs).await?.into_iter().flatten() {
            written.index_before.extend(before);
            written.index_after.extend(after);
        }
        self.uncommitted = IndexManifest::default();
        Ok(())
    }

    pub(super) fn forget_indexes(&mut self) {
        self.partitions.iter_mut().for_each(|partition| partition.index = None);
    }
}
