//! Takes checked rows and leaves level-0 files, within one memory budget for all buckets.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::buffer::{Buffer, Buffered};
use super::cross_partition::CrossRouter;
use super::earlier::Beneath;
use super::flush::Flushed;
use super::key_deletes::KeyDeletes;
use super::router::Router;
use super::unchanged::{self, Filled, Unchanged};
use super::{Destination, Numbering, RollingWriter, View, Written, flush, write_projection};
use crate::error::{Error, Result};
use crate::merge::Projection;
use crate::metadata::{BucketMode, Context, Selection, Snapshot};
use crate::runtime::{Patience, cores, in_parallel, wait_out};
use crate::spec::{BucketId, FileSource, ManifestEntry};
use crate::storage::{Scratch, SpillFile};
use crate::types::columns::Batch;

/// Rows are routed and sorted this many at a time.
const CHUNK_ROWS: usize = 32 << 10;
/// A bucket with less than this share of the budget is spilled, because its file would be tiny.
const FLUSH_SHARE: usize = 32;
/// With this share of the budget, a bucket of an append table is likely to get more rows.
const UNFINISHED_SHARE: usize = 4;
/// Flushing small buckets is mostly waiting for storage.
const SMALL_FLUSHES: usize = 32;
const SMALL_FLUSH_BYTES: usize = 4 << 20;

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
    /// For cross-partition upserts, from the first rows to the next checkpoint.
    crossing: Option<CrossRouter>,
    next_sequence: HashMap<BucketId, i64>,
    /// An append table's files that go on after a flush, so that a large load leaves no small ones.
    unfinished: Mutex<HashMap<BucketId, RollingWriter>>,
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
            crossing: None,
            next_sequence: HashMap::new(),
            unfinished: Mutex::default(),
            written: Written::default(),
            is_index_stale: false,
        }
    }

    /// Continues files that are not committed yet, and hold other keys than are to come.
    pub(crate) fn go_on_from(&mut self, earlier: &Written) {
        self.router.uncommitted = earlier.index_after.clone().into();
        earlier.data.iter().for_each(|entry| self.outnumber(entry));
    }

    fn outnumber(&mut self, entry: &ManifestEntry) {
        let next = self.next_sequence.entry(entry.bucket.clone()).or_default();
        *next = (*next).max(entry.file.max_sequence.saturating_add(1));
    }

    /// Takes rows in the [`write_projection`].
    pub(crate) async fn write(&mut self, batch: Batch) -> Result<()> {
        let row_bytes = batch.footprint().div_ceil(batch.rows.max(1)).max(1);
        let key_deletes = self.key_deletes.clone();
        let crosses = self.context.layout.mode == BucketMode::CrossPartition;
        let stride = (self.budget / 16 / row_bytes).clamp(1, CHUNK_ROWS);
        for start in (0..batch.rows).step_by(stride) {
            let rows = stride.min(batch.rows - start);
            self.key_deletes.clone_from(&key_deletes);
            self.staged.push(batch.slice(start, rows));
            self.staged_rows += rows;
            self.staged_bytes += rows * row_bytes;
            let probes =
                key_deletes.is_some() || self.crossing.as_ref().is_some_and(|c| c.homes.probes());
            // A probe may read from every partition, so few large ones are cheapest.
            let (most_rows, most_bytes) = match probes {
                true => (usize::MAX, self.budget / 4),
                // So does a search of the hash indexes, which passes through each of them.
                false if self.router.may_search() => (CHUNK_ROWS * 8, self.budget / 8),
                false => (CHUNK_ROWS, self.budget / 16),
            };
            if self.staged_rows >= most_rows || self.staged_bytes >= most_bytes {
                self.route_staged().await?;
            }
            if self.buffer.bytes + self.staged_bytes >= self.budget {
                // The halves of a move between partitions must be flushed together.
                self.flush(self.context.options.write_buffer_spillable() && !crosses).await?;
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
        // Buffered by bucket, the rows of a key that has moved would be in no order.
        if self.crossing.is_some() {
            self.flush(false).await?;
        }
        let (spilled, mut in_memory) = self.buffer.pieces().await?;
        in_memory.extend(self.staged.iter().cloned());
        let Self { context, view, written, .. } = self;
        Ok(Beneath { context, view, files: &written.data, spilled, in_memory })
    }

    /// Flushes everything, and hands over the files since the last call.
    pub(crate) async fn checkpoint(&mut self) -> Result<Written> {
        self.route_staged().await?;
        let buckets = self.buffer.drain().await?;
        let (ids, flushing) = self.start_files(buckets, true).await?;
        let mut touched = self.written.partitions();
        touched.extend(ids.iter().map(|id| id.partition.clone()));
        let Self { router, written, scratch, view, patience, .. } = self;
        let (flushed, saved) = futures::join!(
            flushing,
            router.save_indexes(&touched, written, scratch, view, patience)
        );
        self.note_files(ids, flushed?);
        saved?;
        self.spill = None;
        let mut written = std::mem::take(&mut self.written);
        written.probed_snapshot = self.crossing.take().map_or(0, |cross| cross.homes.snapshot_id);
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
            self.router.forget_indexes();
        }
    }

    async fn route_staged(&mut self) -> Result<()> {
        let (mut batches, bytes) = (std::mem::take(&mut self.staged), self.staged_bytes);
        if batches.is_empty() {
            return Ok(());
        }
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
            return self.route_across_partitions(Batch::concat(&batches)?, bytes).await;
        }
        let slots = wait_out!(patience, self.router.route(&self.projection, &batches, &self.view))?;
        let (mut chunk, mut rows, mut later) = (Vec::new(), 0, &slots[..]);
        for batch in batches {
            rows += batch.rows;
            chunk.push(batch);
            if rows >= CHUNK_ROWS || rows == later.len() {
                let (own, share) = (later[..rows].to_vec(), bytes * rows / slots.len());
                later = &later[std::mem::take(&mut rows)..];
                self.buffer
                    .add(std::mem::take(&mut chunk), own, self.projection.keys, share)
                    .await?;
            }
        }
        Ok(())
    }

    async fn route_across_partitions(&mut self, batch: Batch, bytes: usize) -> Result<()> {
        let Self { context, router, projection, view, written, patience, .. } = self;
        let mut cross = match self.crossing.take() {
            Some(cross) => cross,
            None => wait_out!(patience, CrossRouter::begin(context, router, view))?,
        };
        let (rows, slots) =
            wait_out!(patience, cross.route(router, projection, view, written, &batch))?;
        self.buffer.add(vec![rows], slots, self.projection.keys, bytes).await?;
        if cross.homes.is_full() {
            self.flush(false).await?;
            cross.homes.forget();
        }
        self.crossing = Some(cross);
        Ok(())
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
        let (ids, flushing) = self.start_files(large, false).await?;
        self.note_files(ids, flushing.await?);
        Ok(())
    }

    /// The buckets that get files, and the work that gives each one's.
    async fn start_files(
        &mut self,
        buckets: Vec<(usize, Buffered)>,
        is_last: bool,
    ) -> Result<(Vec<BucketId>, BoxFuture<'static, Result<Vec<Flushed>>>)> {
        let mut ids: Vec<BucketId> =
            buckets.iter().map(|(slot, _)| self.router.bucket_of(*slot).clone()).collect();
        wait_out!(self.patience, self.catch_up_sequences(&ids))?;
        let is_small = buckets.iter().all(|(_, bucket)| bucket.bytes <= SMALL_FLUSH_BYTES);
        let (mut jobs, mut unfinished) = (Vec::new(), std::mem::take(self.unfinished.get_mut()));
        for ((_, bucket), id) in buckets.into_iter().zip(&ids) {
            let next = self.next_sequence.entry(id.clone()).or_default();
            let first = std::mem::replace(next, *next + bucket.rows as i64);
            let destination = Destination::for_flush(&self.context, &self.scratch, id)?;
            let goes_on = !is_last
                && !self.context.layout.has_key()
                && !self.patience.waits()
                && bucket.bytes >= self.budget / UNFINISHED_SHARE;
            if goes_on || unfinished.contains_key(id) {
                let new = || {
                    RollingWriter::new(destination, &self.projection, Numbering::Counting(first))
                };
                let writer = unfinished.remove(id).map_or_else(new, Ok)?;
                jobs.push(flush::append(writer, bucket, goes_on).boxed());
                continue;
            }
            let keeps_changelog = !matches!(self.view, View::Replacing);
            let (projection, patience) = (self.projection.clone(), self.patience.clone());
            let flush = move |rows: Buffered| {
                flush::flush(destination.clone(), projection.clone(), rows, first, keeps_changelog)
            };
            jobs.push(
                async move {
                    // Only a write that may have to try again holds its rows until they are stored.
                    match patience.waits() {
                        true => wait_out!(patience, flush(bucket.clone())),
                        false => flush(bucket).await,
                    }
                }
                .boxed(),
            );
        }
        for (id, writer) in unfinished {
            ids.push(id);
            jobs.push(flush::append(writer, Buffered::default(), false).boxed());
        }
        Ok((ids, in_parallel(jobs, if is_small { SMALL_FLUSHES } else { cores() + 1 }).boxed()))
    }

    fn note_files(&mut self, ids: Vec<BucketId>, flushed: Vec<Flushed>) {
        if ids.is_empty() {
            return;
        }
        let total_buckets = self.context.layout.total_buckets();
        for (flushed, id) in flushed.into_iter().zip(ids) {
            let entry =
                |file| ManifestEntry { is_delete: false, bucket: id.clone(), total_buckets, file };
            self.written.data.extend(flushed.data.into_iter().map(entry));
            self.written.changelog.extend(flushed.changelog.into_iter().map(entry));
            self.unfinished.get_mut().extend(flushed.unfinished.map(|writer| (id, writer)));
        }
        self.written.flush_ends.push(self.written.data.len());
    }

    /// Moves each bucket's next number above the table's files. The commit checks this again.
    async fn catch_up_sequences(&mut self, ids: &[BucketId]) -> Result<()> {
        let context = self.context.clone();
        if context.layout.mode == BucketMode::Unaware || ids.is_empty() {
            return Ok(());
        }
        let partitions = &Selection::of(&context, ids)?;
        let newest = |now: Snapshot| async move { now.newest_entries(partitions).await };
        for entry in self.view.read(&context, newest).await? {
            context.check_bucket_count(&entry, context.layout.total_buckets())?;
            self.outnumber(&entry);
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
