//! The clean-up that follows a commit. While nothing can be due, it makes no request to storage.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::expiry::ago;
use super::holders::Holders;
use super::tag_expiry::due_tags;
use super::{
    Retention, create_due_tags, expire_changelogs, expire_partitions, expire_snapshots, expire_tags,
};
use crate::error::Result;
use crate::metadata::{Context, consumers, snapshots};

/// Tags and consumers are listed no more often than this.
const LISTING_INTERVAL: Duration = Duration::from_secs(1);

/// What this process has learnt of a table. It may be stale, but never so that work is missed.
#[derive(Debug, Default, Clone, Copy)]
struct Memo {
    /// The time of the oldest snapshot.
    oldest: Option<i64>,
    tags_listed: i64,
    consumers_listed: i64,
    partitions_checked: Option<i64>,
}

/// A `write-only` writer leaves it to whoever compacts.
pub(crate) async fn after_commit(context: &Arc<Context>, ends_input: bool) {
    if !context.options.write_only() {
        clean_up(context, ends_input).await;
    }
}

/// The commit has landed, so a failure here is only a warning.
pub(crate) async fn clean_up(context: &Arc<Context>, ends_input: bool) {
    let (table, cache) = (&context.storage, context.storage.cache());
    // The schema's time tells this table from one that was at its path before.
    let (created, options) = (context.stored.time_millis, &context.dynamic_options);
    let key = format!("{created} {options:?} {}", table.locate("snapshot"));
    let shared = cache
        .get(&key)
        .unwrap_or_else(|| cache.insert(key, Mutex::new(Memo::default()), size_of::<Memo>()));
    let mut memo: Memo = *shared.lock();
    let outcomes = [
        // Before expiry, which could take a snapshot that is to be tagged.
        create_due_tags(context).await,
        memo.consumers(context).await,
        memo.tags(context).await,
        memo.partitions(context, ends_input).await,
        memo.snapshots(context).await,
    ];
    *shared.lock() = memo;
    for error in outcomes.into_iter().filter_map(Result::err) {
        tracing::warn!(
            "the commit stands, but the clean-up after it failed: {}",
            context.blame(error)
        );
    }
}

impl Memo {
    async fn consumers(&mut self, context: &Context) -> Result<()> {
        let Some(lifetime) = context.options.consumer_expiration_time() else { return Ok(()) };
        if self.consumers_listed > ago(context, LISTING_INTERVAL.min(lifetime)) {
            return Ok(());
        }
        self.consumers_listed = ago(context, Duration::ZERO);
        consumers::expire(&context.storage, ago(context, lifetime)).await
    }

    async fn tags(&mut self, context: &Context) -> Result<()> {
        let is_one_due = || {
            let known = Holders::tags(context).remembered();
            known.is_some_and(|known| !due_tags(context, &known).is_empty())
        };
        if !context.options.tag_time_expire_enabled()
            || self.tags_listed > ago(context, LISTING_INTERVAL) && !is_one_due()
        {
            return Ok(());
        }
        self.tags_listed = ago(context, Duration::ZERO);
        expire_tags(context, None).await.map(drop)
    }

    async fn partitions(&mut self, context: &Arc<Context>, ends_input: bool) -> Result<()> {
        let options = &context.options;
        if options.partition_expiration_time().is_none() {
            return Ok(());
        }
        let interval = options.partition_expiration_check_interval();
        // As in Java, a random head start lets writers that restart often get their turn.
        let share = f64::from(context.storage.ambient().random()) / (f64::from(u32::MAX) + 1.0);
        let checked =
            *self.partitions_checked.get_or_insert_with(|| ago(context, interval.mul_f64(share)));
        if checked <= ago(context, interval)
            || ends_input && options.end_input_check_partition_expire()
        {
            self.partitions_checked = Some(ago(context, Duration::ZERO));
            expire_partitions(context).await?;
        }
        Ok(())
    }

    async fn snapshots(&mut self, context: &Context) -> Result<()> {
        let (table, retention) = (&context.storage, Retention::of_snapshots(context));
        let is_unlimited = retention.max == i64::from(i32::MAX);
        let is_young = |time: Option<i64>| time.is_some_and(|time| time >= retention.older_than);
        if is_unlimited && !is_young(self.oldest) {
            self.oldest = snapshots::earliest(table).await?.map(|oldest| oldest.time_millis);
        }
        if is_unlimited && is_young(self.oldest) {
            return Ok(());
        }
        if expire_snapshots(context, retention).await? > 0
            && context.options.changelog_outlives_snapshots()
        {
            expire_changelogs(context, Some(Retention::of_changelogs(context))).await?;
        }
        Ok(())
    }
}
