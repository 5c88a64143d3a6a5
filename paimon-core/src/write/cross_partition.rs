//! Upserts into a table whose primary key lacks a partition column.

use std::sync::Arc;

use arrow::array::Int8Array;
use hashbrown::HashMap;

use super::filling::Filling;
use super::homes::{Fingerprint, Homes};
use super::router::Router;
use super::{View, Written};
use crate::error::{ErrorKind, Result};
use crate::merge::{Column, Projection, RowRef, gather};
use crate::metadata::{Context, Selection, Snapshot};
use crate::options::MergeEngine;
use crate::types::RowKind;
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;

/// The slots of this many keys are fetched from memory together.
const PREFETCHED: usize = 256;

/// Routes the rows of one checkpoint.
pub(super) struct CrossRouter {
    context: Arc<Context>,
    pub homes: Homes,
    /// By the router's number of the partition.
    fillings: HashMap<u32, Filling>,
    /// The slots, by partition, that keys have left for a retraction that named another. One that
    /// comes back takes the same, or its changelog would be a delete and an insert in no order.
    left: HashMap<(Fingerprint, u32), u32>,
}

/// An input row, its slot, and whether it goes there as a deletion.
type Routed = (u32, u32, bool);

impl CrossRouter {
    pub(super) async fn begin(
        context: &Arc<Context>,
        router: &mut Router,
        view: &View,
    ) -> Result<Self> {
        let homes = view.read(context, Homes::read).await?;
        let mut fillings: HashMap<u32, Filling> = HashMap::new();
        for bucket in &homes.buckets {
            let partition = router.number_of(&bucket.id.partition)?;
            let filling =
                fillings.entry(partition).or_insert_with(|| Filling::new(&context.options));
            filling
                .count(bucket.id.bucket, bucket.files.iter().map(|file| file.meta.rows).sum())?;
        }
        Ok(Self { context: context.clone(), homes, fillings, left: HashMap::new() })
    }

    /// Gives the rows to write for `batch`, and the slot of each.
    pub(super) async fn route(
        &mut self,
        router: &mut Router,
        projection: &Projection,
        view: &View,
        written: &Written,
        batch: &Batch,
    ) -> Result<(Batch, Vec<u32>)> {
        let context = self.context.clone();
        let layout = &context.layout;
        let keys = Batch::new(projection.select(batch, &layout.primary_key)?, batch.rows);
        let prints = match self.homes.look_up(router, written, &keys).await {
            // The files have expired. The commit checks all that has happened since they were read.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let buckets =
                    |now: Snapshot| async move { now.buckets(&Selection::default()).await };
                self.homes.buckets = view.read(&context, buckets).await?;
                self.homes.look_up(router, written, &keys).await?
            }
            other => other?,
        };
        let hashes = hash_rows(&keys.columns, keys.rows)?;
        let wanted =
            router.number_partitions(&projection.select(batch, &layout.partition)?, batch.rows)?;

        let (engine, mut is_plain) = (context.options.merge_engine(), true);
        let additions = projection.additions(batch);
        let mut output: Vec<Routed> = Vec::with_capacity(batch.rows);
        for (row, (hash, more)) in prints.iter().copied().enumerate() {
            if row % PREFETCHED == 0 {
                self.homes.slots.prefetch(prints[row..].iter().take(PREFETCHED).map(|p| p.0));
            }
            let mut new_slot = |router: &mut Router| {
                let new = || Filling::new(&context.options);
                let bucket =
                    self.fillings.entry(wanted[row]).or_insert_with(new).assign(hashes[row]);
                router.slot(wanted[row], bucket.into())
            };
            let home = self.homes.slots.get_or(hash, more, || new_slot(router));
            if router.partition_of(*home) != wanted[row] {
                is_plain = false;
                match engine {
                    MergeEngine::FirstRow => continue,
                    MergeEngine::PartialUpdate | MergeEngine::Aggregation => {}
                    _ => {
                        let earlier = self.left.remove(&((hash, more), wanted[row]));
                        let next = earlier.unwrap_or_else(|| new_slot(router));
                        if !additions.value(row) {
                            self.left.insert(((hash, more), router.partition_of(*home)), *home);
                        }
                        output.push((row as u32, std::mem::replace(home, next), true));
                    }
                }
            }
            output.push((row as u32, *home, false));
        }
        let rows = if is_plain {
            batch.clone()
        } else {
            moved(&context, router, projection, batch, &output)?
        };
        Ok((rows, output.into_iter().map(|(_, slot, _)| slot).collect()))
    }
}

/// The rows with the kinds and the partition values of where they go.
fn moved(
    context: &Context,
    router: &Router,
    projection: &Projection,
    batch: &Batch,
    output: &[Routed],
) -> Result<Batch> {
    let mut routed = batch.take(output.iter().map(|(row, ..)| *row).collect())?;
    let kinds = projection.kinds(&routed).unwrap_or_default().iter().zip(output);
    let kinds =
        kinds.map(|(kind, (.., deletes))| if *deletes { RowKind::Delete as i8 } else { *kind });
    routed.columns[projection.position(Column::Kind)?] =
        Arc::new(Int8Array::from_iter_values(kinds));
    let values = Vec::from_iter(router.partitions.iter().map(|p| p.values.clone()));
    let row_of = |(_, slot, _): &Routed| RowRef { part: router.partition_of(*slot), row: 0 };
    let columns = &context.layout.partition;
    let values = gather(&values, &Vec::from_iter(output.iter().map(row_of)), columns.len())?;
    for (column, values) in columns.iter().zip(values.columns) {
        routed.columns[projection.position(Column::Table(*column))?] = values;
    }
    Ok(routed)
}
