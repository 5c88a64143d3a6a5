//! Finds the partition and the bucket of each row.

use std::sync::Arc;

use arrow::array::ArrayRef;
use bytes::Bytes;
use hashbrown::HashMap;

use super::View;
use super::dynamic::{PartitionIndex, read_partition_index};
use crate::error::Result;
use crate::merge::Projection;
use crate::metadata::{BucketMode, Context, manifests};
use crate::spec::{BucketId, IndexEntry, SnapshotFile};
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;

/// Numbers the partitions and buckets that a write meets. A bucket's number is its slot.
pub(super) struct Router {
    context: Arc<Context>,
    pub partitions: Vec<Partition>,
    numbers: HashMap<Box<[u64]>, u32>,
    pub slots: Vec<BucketId>,
}

pub(super) struct Partition {
    pub row: Bytes,
    /// By bucket.
    slots: Vec<u32>,
    /// Loaded on first use, with dynamic buckets.
    pub index: Option<PartitionIndex>,
}

const NO_SLOT: u32 = u32::MAX;

impl Router {
    pub(super) fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            partitions: Vec::new(),
            numbers: HashMap::new(),
            slots: Vec::new(),
        }
    }

    /// The slot of each row, in every bucket mode but the cross-partition one.
    pub(super) async fn route(
        &mut self,
        projection: &Projection,
        batch: &Batch,
        view: &View,
    ) -> Result<Vec<u32>> {
        let context = self.context.clone();
        let layout = &context.layout;
        let partitions =
            self.number_partitions(&projection.select(batch, &layout.partition)?, batch.rows)?;
        let buckets = match layout.mode {
            BucketMode::Fixed(count @ 2..) => layout.buckets(
                &projection.select(batch, &layout.bucket_keys)?,
                batch.rows,
                count,
            )?,
            BucketMode::Dynamic => {
                self.load_indexes(&partitions, view).await?;
                let hashes = hash_rows(&batch.columns[..projection.keys], batch.rows)?;
                let assign = |(hash, partition): (i32, &u32)| {
                    self.partitions[*partition as usize]
                        .index
                        .as_mut()
                        .map_or(0, |i| i.assign(hash))
                };
                hashes.into_iter().zip(&partitions).map(assign).collect()
            }
            _ => vec![0; batch.rows],
        };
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
                    self.numbers.insert(encoded.row(row).into(), self.partitions.len() as u32);
                    self.partitions.push(Partition { row: stored, slots: Vec::new(), index: None });
                    self.partitions.len() as u32 - 1
                }
            };
            numbers.push(number);
        }
        numbers.resize(rows, 0);
        Ok(numbers)
    }

    #[inline]
    pub(super) fn slot(&mut self, partition: u32, bucket: i32) -> u32 {
        let partition = &mut self.partitions[partition as usize];
        if let Some(slot) = partition.slots.get(bucket as usize).filter(|slot| **slot != NO_SLOT) {
            return *slot;
        }
        partition.slots.resize(partition.slots.len().max(bucket as usize + 1), NO_SLOT);
        partition.slots[bucket as usize] = self.slots.len() as u32;
        self.slots.push(BucketId { partition: partition.row.clone(), bucket });
        self.slots.len() as u32 - 1
    }

    async fn load_indexes(&mut self, partitions: &[u32], view: &View) -> Result<()> {
        let mut stored: Option<Arc<Vec<IndexEntry>>> = None;
        for partition in partitions {
            let partition = &mut self.partitions[*partition as usize];
            if partition.index.is_none() {
                let (context, row) = (&self.context, &partition.row);
                // The list that served the last partition will do, unless its files have expired.
                if let Some(index) = stored.as_deref()
                    && let Ok(loaded) = read_partition_index(context, index, row).await
                {
                    partition.index = Some(loaded);
                    continue;
                }
                let load = |snapshot: Option<SnapshotFile>| async move {
                    let index = manifests::read_index(&context.storage, snapshot.as_ref()).await?;
                    Ok((read_partition_index(context, &index, row).await?, index))
                };
                let (loaded, index) = view.read(context, load).await?;
                (partition.index, stored) = (Some(loaded), Some(index));
            }
        }
        Ok(())
    }
}
