//! Compactions that a user or a statement asks for, which must finish whatever other writers do.

use std::sync::Arc;

use hashbrown::HashSet;

use super::Effort;
use super::compactor::{MOST_ROUNDS, current, jobs, outpaced, round};
use crate::commit::{Author, Stopwatch, Turn};
use crate::error::Result;
use crate::lsm::{TreeFile, total_size};
use crate::metadata::{Context, LiveBucket, Selection, Snapshot};
use crate::spec::{BATCH_IDENTIFIER, BucketId};

/// Level 0 gets a commit of its own if the table has this many bytes, and that many times level 0's.
const LARGE_BYTES: u64 = if cfg!(test) { 1 } else { 1 << 20 };
const LARGE_RATIO: u64 = if cfg!(test) { 2 } else { 8 };

/// Compacts some partitions now, whatever `write-only` says.
pub(crate) async fn compact(
    context: &Arc<Context>,
    partitions: &Selection,
    effort: Effort,
) -> Result<()> {
    let mut turn = Turn::default();
    let compacted = rounds(context, partitions, effort, &mut turn).await;
    turn.end().await;
    compacted
}

async fn rounds(
    context: &Arc<Context>,
    partitions: &Selection,
    effort: Effort,
    turn: &mut Turn,
) -> Result<()> {
    let (table, author) = (&context.storage, Author::new(context, BATCH_IDENTIFIER));
    // The buckets that are still to do, after the first round; and the level 0 that it found.
    let (mut pending, mut backlog) = (None::<HashSet<BucketId>>, None);
    for _ in 0..MOST_ROUNDS {
        let began = Stopwatch::start(table);
        let (seen, buckets) = current(context, partitions).await?;
        let context = seen.context();
        let names = || level_0(&buckets).map(|file| file.meta.name.clone());
        let backlog: &HashSet<_> = backlog.get_or_insert_with(|| names().collect());
        let needs_lookup = context.options.needs_lookup();
        let has_backlog = needs_lookup && names().any(|name| backlog.contains(&name));
        // Level 0's writers compact it too, and a long job that takes it in would lose to them.
        let size = total_size(buckets.iter().flat_map(|bucket| &bucket.files));
        let is_large = size >= LARGE_BYTES.max(total_size(level_0(&buckets)) * LARGE_RATIO);
        let is_prelude = has_backlog && is_large && effort == Effort::Full;

        let is_pending =
            |bucket: &LiveBucket| pending.as_ref().is_none_or(|ids| ids.contains(&bucket.id));
        let (mut wanted, others): (Vec<_>, _) =
            buckets.into_iter().partition(|bucket| is_pending(bucket) && !is_prelude);
        if needs_lookup && !has_backlog {
            wanted.iter_mut().for_each(|b| b.files.retain(|file| file.meta.level > 0));
            wanted.retain(|bucket| !bucket.files.is_empty());
        }
        let mut all = jobs(context, wanted, effort);
        // Whole commits come out of level 0, in all their buckets.
        all.extend(jobs(context, if has_backlog { others } else { Vec::new() }, Effort::Minor));
        let lost = round(&seen, &author, all, true, turn).await?;
        if !lost.is_empty() {
            turn.note_loss(context, began.elapsed(table)).await?;
        } else if !is_prelude {
            return Ok(());
        }
        if !is_prelude {
            let was_pending = |id: &BucketId| pending.as_ref().is_none_or(|ids| ids.contains(id));
            pending = Some(lost.into_iter().filter(was_pending).collect());
        }
    }
    Err(outpaced())
}

fn level_0(buckets: &[LiveBucket]) -> impl Iterator<Item = &TreeFile> {
    let assigned = buckets.iter().filter(|bucket| bucket.id.bucket >= 0);
    assigned.flat_map(|bucket| &bucket.files).filter(|file| file.meta.level == 0)
}

/// The newest version, for work that replaces what it reads. Rows that await their compaction in
/// level 0 get it first.
pub(crate) async fn settled(context: &Arc<Context>, partitions: &Selection) -> Result<Snapshot> {
    loop {
        let latest = Snapshot::latest(context).await?;
        if !context.merges_on_write()
            || level_0(&latest.buckets(partitions).await?).next().is_none()
        {
            return Ok(latest);
        }
        compact(context, partitions, Effort::Minor).await?;
    }
}
