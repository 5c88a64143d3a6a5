//! Upserts into a table whose primary key lacks a partition column.
//!
//! The table itself is the index from key to partition: each buffer of input probes the key pages
//! that may hold its keys. Memory then follows the input, whatever the size of the table.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int8Array};
use hashbrown::HashMap;

use super::dynamic::Filling;
use super::probe::Probe;
use super::router::Router;
use crate::error::Result;
use crate::merge::{Column, Projection, RowRef, gather};
use crate::metadata::{Context, LiveBucket};
use crate::options::MergeEngine;
use crate::types::RowKind;
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;

/// For each row of the primary-key columns `keys`: the first row with the same key, and the bucket
/// among `buckets` where that key is live.
pub(crate) async fn find_keys(
    context: &Arc<Context>,
    buckets: &[LiveBucket],
    keys: &Batch,
) -> Result<Vec<(usize, Option<usize>)>> {
    probe_buckets(context, buckets, keys, false).await
}

async fn probe_buckets(
    context: &Arc<Context>,
    buckets: &[LiveBucket],
    keys: &Batch,
    counts_retractions: bool,
) -> Result<Vec<(usize, Option<usize>)>> {
    let probe = Probe::new(context, keys)?;
    let kind = Vec::from_iter(counts_retractions.then_some(Column::Kind));
    let found = probe.read(buckets, kind, |_, found| Ok(found)).await?;
    let mut homes = vec![None; keys.rows];
    for (bucket, found) in found.into_iter().enumerate() {
        found.into_iter().flatten().for_each(|(_, first)| homes[first] = Some(bucket));
    }
    Ok(probe.firsts.into_iter().map(|first| (first, homes[first])).collect())
}

/// Gives the rows to write for `batch`, and the slot of each. `live` must include the files that
/// this write has flushed; `retracted` has those of them that hold retractions.
pub(super) async fn route(
    context: &Arc<Context>,
    router: &mut Router,
    projection: &Projection,
    live: &[LiveBucket],
    retracted: &[LiveBucket],
    batch: Batch,
) -> Result<(Batch, Vec<u32>)> {
    let layout = &context.layout;
    let keys = Batch::new(projection.select(&batch, &layout.primary_key)?, batch.rows);
    let found = find_keys(context, live, &keys).await?;
    let hashes = hash_rows(&keys.columns, keys.rows)?;
    let wanted =
        router.number_partitions(&projection.select(&batch, &layout.partition)?, batch.rows)?;

    let mut fillings: HashMap<u32, Filling> = HashMap::new();
    let mut places = Vec::new();
    for bucket in live {
        let partition =
            router.number_partitions(&partition_columns(context, &bucket.id.partition)?, 1)?[0];
        let filling = fillings.entry(partition).or_insert_with(|| Filling::new(&context.options));
        filling.count(bucket.id.bucket, bucket.files.iter().map(|file| file.meta.rows).sum())?;
        places.push((partition, bucket.id.bucket));
    }
    let mut homes: Vec<_> = found.iter().map(|(_, bucket)| bucket.map(|b| places[b])).collect();
    // A key that this write retracted returns to the same bucket. In another, its changelog would
    // be a delete and an insert in no particular order.
    if !retracted.is_empty() {
        let place_of: HashMap<_, _> = live.iter().map(|bucket| &bucket.id).zip(&places).collect();
        let left = probe_buckets(context, retracted, &keys, true).await?;
        for (home, (_, bucket)) in homes.iter_mut().zip(left) {
            *home = home.or_else(|| place_of.get(&retracted[bucket?].id).map(|place| **place));
        }
    }

    // Each is an input row, where it goes, and whether it goes there as a deletion.
    let mut output: Vec<(u32, (u32, i32), bool)> = Vec::with_capacity(batch.rows);
    for (row, (first, _)) in found.iter().enumerate() {
        match (homes[*first], context.options.merge_engine()) {
            (Some(home), _) if home.0 == wanted[row] => {}
            (Some(_), MergeEngine::FirstRow) => continue,
            (Some(_), MergeEngine::PartialUpdate | MergeEngine::Aggregation) => {}
            (old, _) => {
                output.extend(old.map(|old| (row as u32, old, true)));
                let filling =
                    fillings.entry(wanted[row]).or_insert_with(|| Filling::new(&context.options));
                homes[*first] = Some((wanted[row], filling.assign(hashes[row]).into()));
            }
        }
        output.extend(homes[*first].map(|home| (row as u32, home, false)));
    }

    let mut routed = batch.take(output.iter().map(|(row, ..)| *row).collect())?;
    let kinds = projection.kinds(&routed).unwrap_or_default().iter().zip(&output);
    let kinds =
        kinds.map(|(kind, (.., deletes))| if *deletes { RowKind::Delete as i8 } else { *kind });
    routed.columns[projection.position(Column::Kind)?] =
        Arc::new(Int8Array::from_iter_values(kinds));
    let values =
        router.partitions.iter().map(|p| Ok(Batch::new(partition_columns(context, &p.row)?, 1)));
    let rows: Vec<_> =
        output.iter().map(|(_, (part, _), _)| RowRef { part: *part, row: 0 }).collect();
    let values = gather(&values.collect::<Result<Vec<_>>>()?, &rows, layout.partition.len())?;
    for (column, values) in layout.partition.iter().zip(values.columns) {
        routed.columns[projection.position(Column::Table(*column))?] = values;
    }
    Ok((
        routed,
        output.iter().map(|(_, (partition, bucket), _)| router.slot(*partition, *bucket)).collect(),
    ))
}

fn partition_columns(context: &Context, partition: &[u8]) -> Result<Vec<ArrayRef>> {
    let values = context.partition_values(partition)?;
    values
        .iter()
        .zip(&context.layout.partition_kinds)
        .map(|(v, kind)| v.to_array(kind, 1))
        .collect()
}
