//! A write whose files are made in several processes, and committed by one.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use serde::{Deserialize, Serialize};

use super::Worker;
use crate::commit::CommitMessage;
use crate::error::Result;
use crate::metadata::BucketMode;
use crate::predicate::Filter;
use crate::transaction::{CommitSummary, Write};
use crate::types::Fit;
use crate::types::hash::hash_rows;
use crate::wire::{self, Blob, TableView};

#[derive(Serialize, Deserialize)]
struct Task {
    table: TableView,
    /// For an overwrite, the partitions that every row must lie in.
    replaced: Option<Filter>,
    fit: Fit,
}

#[derive(Serialize, Deserialize)]
struct Finished {
    message: Blob,
    paths: Vec<String>,
}

/// What the parts of a write start from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct WriteTask {
    /// For [`Worker::begin_part`].
    pub bytes: Vec<u8>,
    /// Whether rows must be divided by [`WritePart::owners`]. If not, any part may take any row.
    pub has_owners: bool,
}

/// Shares out a write that has had no rows. `None` for a format table.
pub fn write_task(write: &Write) -> Result<Option<WriteTask>> {
    let replaced = write.replaced();
    let task = Task { table: TableView::of(&write.context)?, replaced, fit: write.input.fit };
    let has_owners = write.context.layout.mode != BucketMode::Unaware;
    let task = WriteTask { bytes: wire::encode(&task)?, has_owners };
    Ok(write.context.kind().has_snapshots().then_some(task))
}

/// Commits what [`WritePart::finish`] gave for each part as one snapshot, and compacts what is due.
pub async fn commit_parts(mut write: Write, parts: &[Vec<u8>]) -> Result<CommitSummary> {
    let mut messages = Vec::new();
    for part in parts {
        let Finished { message, paths } = wire::decode(part)?;
        let scratch = &write.transaction()?.scratch;
        paths.into_iter().for_each(|path| drop(scratch.track(path)));
        messages.push(CommitMessage::from_bytes(&message.bytes()?)?);
    }
    write.commit_as(|own| messages.into_iter().fold(own, CommitMessage::joined)).await
}

/// One worker's share of a write. Dropping it deletes its files.
#[derive(Debug)]
pub struct WritePart(Write);

impl Worker {
    /// Starts a part of a write. All rows with one owner must go to the same part.
    pub fn begin_part(&self, task: &[u8]) -> Result<WritePart> {
        let Task { table, replaced, fit } = wire::decode(task)?;
        let mut write = Write::new(table.open(&self.storage)?, replaced)?;
        write.set_fit(fit);
        Ok(WritePart(write))
    }
}

impl WritePart {
    /// A number for each row, which is the same for all rows of a bucket.
    ///
    /// With dynamic buckets a partition has one owner, and with cross-partition upserts the whole
    /// table has.
    pub fn owners(&self, batch: &RecordBatch) -> Result<Vec<i64>> {
        let (context, rows) = (&self.0.context, batch.num_rows());
        let layout = &context.layout;
        let owners = || {
            let columns = self.0.input.columns(batch)?;
            let select = |chosen: &[usize]| -> Vec<ArrayRef> {
                chosen.iter().map(|column| Arc::clone(&columns[*column])).collect()
            };
            let buckets = match layout.mode {
                // A delete by key alone may belong in any partition.
                _ if layout.has_key()
                    && layout
                        .partition
                        .iter()
                        .any(|column| !layout.primary_key.contains(column)) =>
                {
                    return Ok(vec![0; rows]);
                }
                BucketMode::Fixed(count) => {
                    layout.buckets(&select(&layout.bucket_keys), rows, count)?
                }
                _ => vec![0; rows],
            };
            let partitions = match layout.partition.is_empty() {
                true => vec![0; rows],
                false => hash_rows(&select(&layout.partition), rows)?,
            };
            let owner = |(partition, bucket)| i64::from(partition) << 32 | i64::from(bucket);
            Ok(partitions.into_iter().zip(buckets).map(owner).collect())
        };
        owners().map_err(|error| context.blame(error))
    }

    /// As [`Write::write`].
    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.0.write(batch).await
    }

    /// Makes the rows durable, and gives what [`commit_parts`] needs. If that never gets it, the
    /// files are orphans.
    pub async fn finish(mut self) -> Result<Vec<u8>> {
        let message = self.0.checkpoint(0).await.map_err(|error| self.0.context.blame(error))?;
        let message = Blob::of(&message.to_bytes()?);
        wire::encode(&Finished { message, paths: self.0.transaction()?.scratch.release() })
    }
}
