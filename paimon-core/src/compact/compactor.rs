//! Runs the compactions that follow a commit, or go on behind a long-lived writer.

use std::sync::Arc;

use hashbrown::HashSet;

use super::job::{Compacted, Job};
use super::policy::{self, Effort};
use super::publish::publish;
use super::running::{run, run_here};
use crate::commit::{Author, Turn};
use crate::error::{Error, ErrorKind, Result};
use crate::lsm::TreeFile;
use crate::metadata::{Context, LiveBucket, Selection, Snapshot, snapshots};
use crate::runtime::{Task, on_cpu};
use crate::spec::{BATCH_IDENTIFIER, BucketId, ManifestEntry};

/// How often a compaction that must happen is redone after losing to other writers.
pub(super) const MOST_ROUNDS: usize = 200;

/// The compaction that one writer's commits call for.
#[derive(Default)]
pub(crate) struct Compactor {
    /// With the version that it began at.
    running: Option<(Snapshot, Task<Vec<Compacted>>)>,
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
        if waits || self.running.as_ref().is_some_and(|(_, task)| task.is_finished()) {
            self.land(author).await?;
        }
        let ours: HashSet<&str> = files.iter().map(|entry| entry.file.name.as_str()).collect();
        for attempt in 0..MOST_ROUNDS {
            if self.touched.is_empty() {
                return Ok(());
            }
            let touched = Selection::of_buckets(context, &self.touched)?;
            let (mut seen, mut buckets) = current(context, &touched).await?;
            let context = seen.context().clone();
            let is_backed_up = |bucket: &LiveBucket| {
                context.layout.has_key() && policy::runs(bucket) >= policy::stop_trigger(&context)
            };
            if !waits && !buckets.iter().any(is_backed_up) {
                if self.running.is_none() {
                    self.touched.clear();
                    let jobs = jobs(&context, buckets, effort);
                    self.running =
                        (!jobs.is_empty()).then(|| (seen, on_cpu(run_here(jobs, emits_changelog))));
                }
                return Ok(());
            }
            if self.running.is_some() {
                self.land(author).await?;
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
            let is_foreign =
                |file: &TreeFile| file.meta.level == 0 && !ours.contains(file.meta.name.as_str());
            if context.options.needs_lookup()
                && buckets.iter().flat_map(|b| &b.files).any(is_foreign)
            {
                (seen, buckets) = current(&context, &Selection::default()).await?;
                buckets.retain(|bucket| {
                    self.touched.contains(&bucket.id)
                        || bucket.files.iter().any(|file| file.meta.level == 0)
                });
            }
            self.touched = {
                let jobs = jobs(seen.context(), buckets, effort);
                let mut turn = Turn::default();
                let lost = round(&seen, author, jobs, emits_changelog, &mut turn).await;
                turn.end().await;
                lost?.into_iter().collect()
            };
        }
        Err(outpaced())
    }

    /// Waits for the compaction in the background, and commits it.
    async fn land(&mut self, author: &Author) -> Result<()> {
        if let Some((seen, running)) = self.running.take() {
            let mut turn = Turn::default();
            let lost = publish(&seen, author, running.await?, &mut turn).await;
            turn.end().await;
            self.touched.extend(lost?);
        }
        Ok(())
    }
}

/// The schema is read after the snapshot, so that no file has columns that a rewrite would drop.
pub(super) async fn current(
    context: &Arc<Context>,
    selection: &Selection,
) -> Result<(Snapshot, Vec<LiveBucket>)> {
    let read = |snapshot: Snapshot| async move {
        let snapshot = snapshot.under(&context.refreshed().await?);
        snapshot.context().check_writable()?;
        let buckets = snapshot.buckets(selection).await?;
        Ok((snapshot, buckets))
    };
    Snapshot::on_latest(context, read).await
}

/// Runs and commits jobs that were picked in `seen`, and gives the buckets that lost.
pub(super) async fn round(
    seen: &Snapshot,
    author: &Author,
    jobs: Vec<Job>,
    emits_changelog: bool,
    turn: &mut Turn,
) -> Result<Vec<BucketId>> {
    let ids: Vec<_> = jobs.iter().map(|job| job.bucket.id.clone()).collect();
    match run(jobs, emits_changelog).await {
        Ok(done) => publish(seen, author, done, turn).await,
        // A rival compacted the inputs away, and they have expired since.
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let now = snapshots::latest(&seen.context().storage).await?;
            if now.map(|snapshot| snapshot.id) == seen.id() { Err(error) } else { Ok(ids) }
        }
        Err(error) => Err(error),
    }
}

pub(super) fn jobs(context: &Arc<Context>, buckets: Vec<LiveBucket>, effort: Effort) -> Vec<Job> {
    let assigned = buckets.into_iter().filter(|bucket| bucket.id.bucket >= 0);
    assigned.filter_map(|bucket| policy::due(context, bucket, effort)).collect()
}

pub(super) fn outpaced() -> Error {
    Error::conflict(format!("other writers overtook the compaction {MOST_ROUNDS} times"))
}
