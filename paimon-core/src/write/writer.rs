//! Takes checked rows and leaves level-0 files, within one memory budget for all buckets.

use std::sync::Arc;

use futures::FutureExt;
use hashbrown::{HashMap, HashSet};

use super::buffer::{Buffer, Buffered};
use super::earlier::Beneath;
use super::key_deletes::KeyDeletes;
use super::router::Router;
use super::unchanged::{self, Filled, Unchanged};
use super::{Destination, View, cross_partition, flush, write_projection};
use crate::error::{Error, Result};
use crate::merge::Projection;
use crate::metadata::{BucketMode, Context, Selection, live_buckets, live_entries};
use crate::runtime::{Patience, cores, in_parallel, in_waves, wait_out};
use crate::spec::{BucketId, FileSource, IndexEntry, ManifestEntry, SnapshotFile};
use crate::storage::{Scratch, SpillFile};
use crate::types::columns::Batch;

/// Rows are routed and sorted this many at a time.
const CHUNK_ROWS: usize = 32 << 10;
/// A bucket with less than this share of the budget is spilled, because its file would be tiny.
const FLUSH_SHARE: usize = 32;
/// Flushing small buckets is mostly waiting for storage.
const SMALL_FLUSHES: usize = 32;
const SMALL_FLUSH_BYTES: usize = 4 << 20;

/// Files that are durable but not committed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Written {
    pub data: Vec<ManifestEntry>,
    /// How many of `data` there were after each flush.
    pub flush_ends: Vec<usize>,
    pub changelog: Vec<ManifestEntry>,
    /// With dynamic buckets: the hash files of the written partitions, before and after.
    pub index_before: Vec<IndexEntry>,
    pub index_after: Vec<IndexEntry>,
    /// With cross-partition upserts: the snapshot in which keys were looked up, or 0.
    pub probed_snapshot: i64,
}

pub(crate) struct Writer {
    context: Arc<Context>,
    projection: Arc<Projection>,
    scratch: Arc<Scratch>,
    view: View,
    pub budget: usize,
    pub patience: Patience,
    /// Set while a staged delete needs values of the row that it deletes.
    pub key_deletes: Option<KeyDeletes>,
    staged: Vec<Batch>,
    staged_rows: usize,
    staged_bytes: usize,
    router: Router,
    buffer: Buffer,
    spill: Option<SpillFile>,
    /// What cross-partition upserts probe until the next checkpoint.
    probed: Option<Option<SnapshotFile>>,
    next_sequence: HashMap<BucketId, i64>,
    written: Written,
    is_index_stale: bool,
}

impl Writer {
    pub(crate) fn new(context: &Arc<Context>, scratch: &Arc<Scratch>, view: View) -> Self {
        Self {
            context: context.clone(),
            projection: Arc::new(write_projection(context)),
            scratch: scratch.clone(),
            view,
            budget: context.options.write_buffer_size() as usize,
            patience: Patience::default(),
            key_deletes: None,
            staged: Vec::new(),
            staged_rows: 0,
            staged_bytes: 0,
            router: Router::new(context),
            buffer: Buffer::default(),
            spill: None,
            probed: None,
            next_sequence: HashMap::new(),
            written: Written::default(),
            is_index_stale: false,
        }
    }

    /// Takes rows in the [`write_projection`].
    pub(crate) async fn write(&mut self, batch: Batch) -> Result<()> {
        let row_bytes = batch.footprint().div_ceil(batch.rows.max(1)).max(1);
        let key_deletes = self.key_deletes.clone();
        let probes =
            key_deletes.is_some() || self.context.layout.mode == BucketMode::CrossPartition;
        // A probe may read from every partition, so few large ones are cheapest.
        let (most_rows, most_bytes) =
            if probes { (usize::MAX, self.budget / 4) } else { (CHUNK_ROWS, self.budget / 16) };
        let stride = (most_bytes / row_bytes).clamp(1, CHUNK_ROWS);
        for start in (0..batch.rows).step_by(stride) {
            let rows = stride.min(batch.rows - start);
            self.key_deletes.clone_from(&key_deletes);
            self.staged.push(batch.slice(start, rows));
            self.staged_rows += rows;
            self.staged_bytes += rows * row_bytes;
            if self.staged_rows >= most_rows || self.staged_bytes >= most_bytes {
                self.route_staged().await?;
            }
            if self.buffer.bytes + self.staged_bytes >= self.budget {
                self.flush(self.context.options.write_buffer_spillable()).await?;
            }
        }
        Ok(())
    }

    /// Finds the `values` of a batch that is yet to be written.
    pub(crate) async fn fill(&mut self, batch: &Batch, values: &[Unchanged]) -> Result<Filled> {
        let patience = self.patience.clone();
        let beneath = self.beneath().await?;
        wait_out!(patience, unchanged::fill(&beneath, batch, values))
    }

    async fn beneath(&mut self) -> Result<Beneath<'_>> {
        let (spilled, mut in_memory) = self.buffer.pieces().await?;
        in_memory.extend(self.staged.iter().cloned());
        let Self { context, view, written, .. } = self;
        Ok(Beneath { context, view, files: &written.data, spilled, in_memory })
    }

    /// Flushes everything, and hands over the files since the last call.
    pub(crate) async fn checkpoint(&mut self) -> Result<Written> {
        self.route_staged().await?;
        self.flush(false).await?;
        self.spill = None;
        let mut written = std::mem::take(&mut self.written);
        written.probed_snapshot = self.probed.take().flatten().map_or(0, |snapshot| snapshot.id);
        let touched: HashSet<_> = written.data.iter().map(|e| e.bucket.partition.clone()).collect();
        let mut saves = Vec::new();
        for partition in &mut self.router.partitions {
            // The indexes of partitions that are no longer written to would pile up.
            if !touched.contains(&partition.row) {
                partition.index = None;
            }
            if let Some(index) = &mut partition.index {
                written.index_before.extend(index.files.iter().cloned());
                let (context, scratch, patience) = (&self.context, &self.scratch, &self.patience);
                saves.push(async move { wait_out!(patience, index.save(context, scratch)) });
            }
        }
        in_waves(saves).await?;
        let indexes =
            self.router.partitions.iter().filter_map(|partition| partition.index.as_ref());
        written.index_after = indexes.flat_map(|index| index.files.iter().cloned()).collect();
        self.drop_stale_index();
        Ok(written)
    }

    /// Reloads the hash index, which another writer changed, once no buffered row depends on it.
    pub(crate) fn forget_index(&mut self) {
        self.is_index_stale = true;
        if self.buffer.bytes == 0 && self.spill.is_none() && self.written.data.is_empty() {
            self.drop_stale_index();
        }
    }

    fn drop_stale_index(&mut self) {
        if std::mem::take(&mut self.is_index_stale) {
            self.router.partitions.iter_mut().for_each(|partition| partition.index = None);
        }
    }

    async fn route_staged(&mut self) -> Result<()> {
        let (mut batches, bytes) = (std::mem::take(&mut self.staged), self.staged_bytes);
        if batches.is_empty() {
            return Ok(());
        }
        let mut slots = Vec::with_capacity(self.staged_rows);
        (self.staged_rows, self.staged_bytes) = (0, 0);
        let patience = self.patience.clone();
        if let Some(key_deletes) = self.key_deletes.take() {
            let (batch, beneath) = (Batch::concat(&batches)?, self.beneath().await?);
            batches = vec![wait_out!(patience, key_deletes.complete(&beneath, &batch).boxed())?];
            if batches[0].rows == 0 {
                return Ok(());
            }
        }
        if self.context.layout.mode == BucketMode::CrossPartition {
            let batch = Batch::concat(&std::mem::take(&mut batches))?;
            let (batch, slots) = wait_out!(patience, self.route_across_partitions(batch.clone()))?;
            self.buffer.add(vec![batch], slots, self.projection.keys, bytes).await?;
            // At once, so that the next probe finds these rows in files.
            return self.flush(false).await;
        }
        for batch in &batches {
            slots.extend(wait_out!(
                patience,
                self.router.route(&self.projection, batch, &self.view)
            )?);
        }
        self.buffer.add(batches, slots, self.projection.keys, bytes).await
    }

    async fn route_across_partitions(&mut self, batch: Batch) -> Result<(Batch, Vec<u32>)> {
        let context = self.context.clone();
        let snapshot = match self.probed.clone() {
            Some(snapshot) => snapshot,
            None => self.probed.insert(self.view.snapshot(&context).await?).clone(),
        };
        let mut entries = live_entries(&context, snapshot.as_ref(), &Selection::default()).await?;
        for entry in &entries {
            let next = self.next_sequence.entry(entry.bucket.clone()).or_default();
            *next = (*next).max(entry.file.max_sequence + 1);
        }
        entries.extend(self.written.data.iter().cloned());
        let live = live_buckets(&context, snapshot.as_ref(), entries).await?;
        let retracting = self.written.data.iter().filter(|entry| entry.file.may_hold_retractions());
        let retracted = live_buckets(&context, None, retracting.cloned().collect()).await?;
        cross_partition::route(
            &context,
            &mut self.router,
            &self.projection,
            &live,
            &retracted,
            batch,
        )
        .await
    }

    async fn flush(&mut self, may_spill: bool) -> Result<()> {
        let is_large = |(_, bucket): &(usize, Buffered)| {
            !may_spill || bucket.bytes >= self.budget / FLUSH_SHARE
        };
        let (large, small): (Vec<_>, Vec<_>) =
            self.buffer.drain().await?.into_iter().partition(is_large);
        if !small.is_empty() {
            let file = self.spill.take().map_or_else(SpillFile::new, Ok)?;
            let keys = self.projection.keys;
            let spill = |(slot, bucket)| {
                let file = file.clone();
                async move { Ok((slot, flush::spill(&file, keys, bucket)?)) }
            };
            let spills = small.into_iter().map(spill).collect();
            for (slot, bucket) in in_parallel(spills, cores() * 2).await? {
                self.buffer.restore(slot, bucket);
            }
            self.spill = Some(file);
        }
        if large.is_empty() { Ok(()) } else { self.write_files(large).await }
    }

    async fn write_files(&mut self, buckets: Vec<(usize, Buffered)>) -> Result<()> {
        let ids: Vec<BucketId> =
            buckets.iter().map(|(slot, _)| self.router.slots[*slot].clone()).collect();
        wait_out!(self.patience, self.catch_up_sequences(&ids))?;
        let is_small = buckets.iter().all(|(_, bucket)| bucket.bytes <= SMALL_FLUSH_BYTES);
        let mut jobs = Vec::new();
        for ((_, bucket), id) in buckets.into_iter().zip(&ids) {
            let next = self.next_sequence.entry(id.clone()).or_default();
            let first = std::mem::replace(next, *next + bucket.rows as i64);
            let destination = Destination::for_flush(&self.context, &self.scratch, id)?;
            let keeps_changelog = !matches!(self.view, View::Replacing);
            let (projection, patience) = (self.projection.clone(), self.patience.clone());
            let flush = move |rows: Buffered| {
                flush::flush(destination.clone(), projection.clone(), rows, first, keeps_changelog)
            };
            jobs.push(async move {
                // Only a write that may have to try again holds its rows until they are stored.
                match patience.waits() {
                    true => wait_out!(patience, flush(bucket.clone())),
                    false => flush(bucket).await,
                }
            });
        }
        let flushed = in_parallel(jobs, if is_small { SMALL_FLUSHES } else { cores() + 1 }).await?;
        let total_buckets = self.context.layout.total_buckets();
        for (flushed, id) in flushed.into_iter().zip(ids) {
            let entry =
                |file| ManifestEntry { is_delete: false, bucket: id.clone(), total_buckets, file };
            self.written.data.extend(flushed.data.into_iter().map(entry));
            self.written.changelog.extend(flushed.changelog.into_iter().map(entry));
        }
        self.written.flush_ends.push(self.written.data.len());
        Ok(())
    }

    /// Moves each bucket's next number above the table's files. The commit checks this again.
    async fn catch_up_sequences(&mut self, ids: &[BucketId]) -> Result<()> {
        let context = &self.context;
        if matches!(context.layout.mode, BucketMode::Unaware | BucketMode::CrossPartition) {
            return Ok(());
        }
        let partitions = &Selection::of(context, ids)?;
        let live = |snapshot: Option<SnapshotFile>| async move {
            live_entries(context, snapshot.as_ref(), partitions).await
        };
        for entry in self.view.read(context, live).await? {
            context.check_bucket_count(&entry, context.layout.total_buckets())?;
            let next = self.next_sequence.entry(entry.bucket).or_default();
            *next = (*next).max(entry.file.max_sequence.saturating_add(1));
        }
        Ok(())
    }
}

impl Destination {
    pub(crate) fn for_flush(
        context: &Arc<Context>,
        scratch: &Arc<Scratch>,
        id: &BucketId,
    ) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            scratch: scratch.clone(),
            folder: context.bucket_folder(id)?.into(),
            level: 0,
            source: FileSource::Append,
            is_changelog: false,
        })
    }
}

impl Context {
    /// Writing under another bucket count than a partition's files have would split keys.
    pub(crate) fn check_bucket_count(&self, live: &ManifestEntry, count: i32) -> Result<()> {
        if count <= 0 || live.total_buckets == count {
            return Ok(());
        }
        let partition = self.partitions.path(&self.partition_values(&live.bucket.partition)?)?;
        let subject =
            if partition.is_empty() { "its data".into() } else { format!("partition {partition}") };
        Err(Error::invalid(format!(
            "'bucket' is {count} but {subject} is laid out in {}; rewrite it first with \
             CALL sys.rescale or INSERT OVERWRITE",
            live.total_buckets
        )))
    }
}
