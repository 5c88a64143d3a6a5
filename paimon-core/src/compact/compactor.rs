//! Runs compactions: on demand, after a commit, and behind a long-lived writer.

use std::sync::Arc;

use hashbrown::HashSet;

use super::job::{Compacted, Job};
use super::policy::{self, Effort};
use super::publish::publish;
use super::running::run;
use crate::commit::{Author, Guard};
use crate::error::{Error, ErrorKind, Result};
use crate::lsm::TreeFile;
use crate::metadata::{Context, LiveBucket, Selection, live_buckets, live_entries, snapshots};
use crate::runtime::{Task, on_cpu};
use crate::spec::{BATCH_IDENTIFIER, BucketId, ManifestEntry, SnapshotFile};

/// How often a compaction that must happen is redone after losing to other writers.
const MOST_ROUNDS: usize = 200;

/// Compacts some partitions now, whatever `write-only` says.
pub(crate) async fn compact(
    context: &Arc<Context>,
    partitions: &Selection,
    effort: Effort,
) -> Result<()> {
    let author = Author::new(context, BATCH_IDENTIFIER);
    let mut only: Option<HashSet<BucketId>> = None;
    for _ in 0..MOST_ROUNDS {
        let (context, mut buckets, seen) = current(context, partitions).await?;
        buckets.retain(|bucket| only.as_ref().is_none_or(|only| only.contains(&bucket.id)));
        let lost = round(&context, &author, buckets, seen, effort, true).await?;
        if lost.is_empty() {
            return Ok(());
        }
        // Whole commits come out, and more of them may be waiting by now.
        only = (!context.options.needs_lookup()).then(|| lost.into_iter().collect());
    }
    Err(outpaced())
}

/// Guards a statement that reads what it rewrites. Rows that await their compaction in level 0
/// get it first, or the statement could overlook them.
pub(crate) async fn settled_guard(context: &Arc<Context>, partitions: Selection) -> Result<Guard> {
    loop {
        let latest = snapshots::latest(&context.storage).await?;
        let hidden = latest.as_ref().filter(|_| context.merges_on_write());
        if live_entries(context, hidden, &partitions)
            .await?
            .iter()
            .all(|entry| entry.file.level > 0 || entry.bucket.bucket < 0)
        {
            return Ok(Guard { read: latest.map(Arc::new), partitions });
        }
        compact(context, &partitions, Effort::Minor).await?;
    }
}

/// The compaction that one writer's commits call for.
#[derive(Default)]
pub(crate) struct Compactor {
    running: Option<Task<Vec<Compacted>>>,
    /// Written to since they were last looked at.
    touched: HashSet<BucketId>,
    /// Written to since the last full compaction.
    awaiting_full: HashSet<BucketId>,
}

impl Compactor {
    /// Call it after committing `files`. A long-lived writer waits only where it must: when rows
    /// appear through compaction alone, or when a bucket reaches the stop trigger.
    pub(crate) async fn after_commit(
        &mut self,
        context: &Arc<Context>,
        author: &Author,
        files: &[ManifestEntry],
        emits_changelog: bool,
    ) -> Result<()> {
        let options = &context.options;
        if options.write_only() {
            return Ok(());
        }
        let effort = Effort::after_commit(context, author.identifier);
        self.touched.extend(files.iter().map(|entry| entry.bucket.clone()));
        if Effort::after_commit(context, BATCH_IDENTIFIER) == Effort::Full {
            self.awaiting_full.extend(self.touched.iter().cloned());
        }
        if effort == Effort::Full {
            self.touched.extend(self.awaiting_full.drain());
        }
        let is_owed = options.needs_lookup() || effort == Effort::Full;
        let waits =
            is_owed || options.commit_force_compact() || author.identifier == BATCH_IDENTIFIER;
        if waits || self.running.as_ref().is_some_and(Task::is_finished) {
            self.land(context, author).await?;
        }
        let ours: HashSet<&str> = files.iter().map(|entry| entry.file.name.as_str()).collect();
        for attempt in 0..MOST_ROUNDS {
            if self.touched.is_empty() {
                return Ok(());
            }
            let partitions = Selection::of(context, &self.touched)?;
            let (context, mut buckets, mut seen) = current(context, &partitions).await?;
            buckets.retain(|bucket| self.touched.contains(&bucket.id));
            let is_backed_up = |bucket: &LiveBucket| {
                context.layout.has_key()
                    && policy::levels(&context, bucket).runs.len() >= policy::stop_trigger(&context)
            };
            if !waits && !buckets.iter().any(is_backed_up) {
                if self.running.is_none() {
                    self.touched.clear();
                    let jobs = jobs(&context, buckets, effort);
                    self.running = (!jobs.is_empty()).then(|| on_cpu(run(jobs, emits_changelog)));
                }
                return Ok(());
            }
            if self.running.is_some() {
                self.land(&context, author).await?;
                continue;
            }
            // A compaction that lost is redone only if the rival's left our work undone.
            let holds_ours = |bucket: &LiveBucket| {
                bucket
                    .files
                    .iter()
                    .any(|f| f.meta.level == 0 && ours.contains(f.meta.name.as_str()))
            };
            let is_urgent = |bucket: &LiveBucket| {
                is_backed_up(bucket) || is_owed && (effort == Effort::Full || holds_ours(bucket))
            };
            buckets.retain(|bucket| attempt == 0 || is_urgent(bucket));
            // Another commit's rows that come out here must come out in its other buckets too.
            let mut context = context.clone();
            let is_foreign =
                |file: &TreeFile| file.meta.level == 0 && !ours.contains(file.meta.name.as_str());
            if context.options.needs_lookup()
                && buckets.iter().flat_map(|b| &b.files).any(is_foreign)
            {
                (context, buckets, seen) = current(&context, &Selection::default()).await?;
                buckets.retain(|bucket| {
                    self.touched.contains(&bucket.id)
                        || bucket.files.iter().any(|file| file.meta.level == 0)
                });
            }
            self.touched = round(&context, author, buckets, seen, effort, emits_changelog)
                .await?
                .into_iter()
                .collect();
        }
        Err(outpaced())
    }

    /// Waits for the compaction in the background, and commits it.
    async fn land(&mut self, context: &Arc<Context>, author: &Author) -> Result<()> {
        if let Some(running) = self.running.take() {
            self.touched.extend(publish(context, author, running.await?).await?);
        }
        Ok(())
    }
}

/// The schema is read after the snapshot, so that no file has columns that a rewrite would drop.
async fn current(
    context: &Arc<Context>,
    partitions: &Selection,
) -> Result<(Arc<Context>, Vec<LiveBucket>, Option<i64>)> {
    let read = |snapshot: Option<SnapshotFile>| async move {
        let entries = live_entries(context, snapshot.as_ref(), partitions).await?;
        let context = context.refreshed().await?;
        context.check_writable()?;
        let buckets = live_buckets(&context, snapshot.as_ref(), entries).await?;
        Ok((context, buckets, snapshot.map(|snapshot| snapshot.id)))
    };
    snapshots::on_latest(&context.storage, read).await
}

/// Gives the buckets that lost. They are as they were in snapshot `seen`.
async fn round(
    context: &Arc<Context>,
    author: &Author,
    buckets: Vec<LiveBucket>,
    seen: Option<i64>,
    effort: Effort,
    emits_changelog: bool,
) -> Result<Vec<BucketId>> {
    let jobs = jobs(context, buckets, effort);
    let ids: Vec<_> = jobs.iter().map(|job| job.bucket.id.clone()).collect();
    match run(jobs, emits_changelog).await {
        Ok(done) => publish(context, author, done).await,
        // A rival compacted the inputs away, and they have expired since.
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let now = snapshots::latest(&context.storage).await?.map(|snapshot| snapshot.id);
            if now == seen { Err(error) } else { Ok(ids) }
        }
        Err(error) => Err(error),
    }
}

fn jobs(context: &Arc<Context>, buckets: Vec<LiveBucket>, effort: Effort) -> Vec<Job> {
    let assigned = buckets.into_iter().filter(|bucket| bucket.id.bucket >= 0);
    assigned.filter_map(|bucket| policy::due(context, bucket, effort)).collect()
}

fn outpaced() -> Error {
    Error::conflict(format!("other writers overtook the compaction {MOST_ROUNDS} times"))
}
