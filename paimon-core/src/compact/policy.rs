//! Decides what is due in one bucket, from the table's options.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::job::{Job, Work};
use crate::lsm::{AppendPolicy, Levels, Pick, Universal, pick_append_groups, total_size};
use crate::metadata::{BucketMode, Context, LiveBucket};
use crate::options::ChangelogProducer;
use crate::spec::BATCH_IDENTIFIER;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// What the triggers ask for.
    Minor,
    /// Everything into one run.
    Full,
}

impl Effort {
    /// What the commit with this identifier owes.
    pub(super) fn after_commit(context: &Context, identifier: i64) -> Self {
        let is_periodic = context.options.changelog_producer() == ChangelogProducer::FullCompaction;
        match context.options.full_compaction_delta_commits().or(is_periodic.then_some(1)) {
            Some(period) if identifier == BATCH_IDENTIFIER || identifier % period.max(1) == 0 => {
                Self::Full
            }
            _ => Self::Minor,
        }
    }
}

/// With this many sorted runs in a bucket, a writer waits for compaction.
pub(super) fn stop_trigger(context: &Context) -> usize {
    let trigger = context.options.num_sorted_run_compaction_trigger();
    context.options.num_sorted_run_stop_trigger().unwrap_or(trigger + 3).max(trigger) as usize
}

/// How many sorted runs a bucket has.
pub(super) fn runs(bucket: &LiveBucket) -> usize {
    let levels = || bucket.files.iter().map(|file| file.meta.level);
    let upper = BTreeSet::from_iter(levels().filter(|level| *level > 0));
    upper.len() + levels().filter(|level| *level == 0).count()
}

pub(crate) fn due(context: &Arc<Context>, bucket: LiveBucket, effort: Effort) -> Option<Job> {
    let options = &context.options;
    let work = if context.layout.has_key() {
        let levels = Levels::new(bucket.files.clone(), context.top_level());
        on_levels(context, levels, effort)?
    } else if effort == Effort::Full && options.compaction_force_rewrite_all_files() {
        Work::Concatenate(vec![bucket.files.clone()])
    } else {
        let policy = AppendPolicy {
            target_size: context.target_file_size(),
            min_files: options.compaction_min_file_num() as usize,
            max_deleted_share: options.compaction_delete_ratio_threshold(),
            is_full: effort == Effort::Full,
            keeps_order: context.layout.mode != BucketMode::Unaware,
        };
        Some(pick_append_groups(&bucket.files, &policy))
            .filter(|g| !g.is_empty())
            .map(Work::Concatenate)?
    };
    Some(Job { context: context.clone(), bucket, work, effort })
}

fn on_levels(context: &Context, levels: Levels, effort: Effort) -> Option<Work> {
    let options = &context.options;
    if effort == Effort::Full || levels.runs.len() > 1 && wants_early_full(context, &levels) {
        return Some(Work::Merge { pick: Pick::everything(&levels), levels });
    }
    let universal = Universal {
        trigger: options.num_sorted_run_compaction_trigger() as usize,
        max_amplification: options.compaction_max_size_amplification_percent() as u64,
        size_ratio: options.compaction_size_ratio() as u64,
    };
    let empties_level_0 = options.needs_lookup() || options.compaction_force_up_level_0();
    let forced = || universal.pick_level_0(&levels).filter(|_| empties_level_0);
    let pick = universal.pick(&levels).or_else(forced)?;
    // These must see each row that leaves level 0.
    let reads_rows = empties_level_0
        || options.changelog_producer() == ChangelogProducer::FullCompaction
        || options.record_level_expire_time().is_some();
    Some(match universal.pick_raise(&levels).filter(|_| !reads_rows) {
        Some((files, level)) => Work::Raise { files, level },
        None => Work::Merge { pick, levels },
    })
}

fn wants_early_full(context: &Context, levels: &Levels) -> bool {
    let options = &context.options;
    let files = || levels.runs.iter().flat_map(|run| &run.files);
    let is_small =
        options.compaction_total_size_threshold().is_some_and(|size| total_size(files()) < size);
    // The newest file of the top level tells when the bucket was last fully compacted.
    let top = files().filter(|file| file.meta.level == levels.top_level);
    let last_full = top.filter_map(|file| file.meta.creation_time).max();
    let now = context.storage.ambient().wall_clock_millis();
    let is_overdue = |interval: std::time::Duration| {
        last_full.is_none_or(|last| now.abs_diff(last) as u128 >= interval.as_millis())
    };
    is_small || options.compaction_optimization_interval().is_some_and(is_overdue)
}
