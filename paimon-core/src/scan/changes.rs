//! Incremental reads: what changed after one snapshot, tag or time and up to another.

use std::sync::Arc;

use super::diff::plan_diff;
use super::fallback::fallback_branch;
use super::overwrite::{Treatment, plan_overwrite, treatment};
use super::plan::scan_of;
use super::version::last_until;
use super::{Query, Scan, ScanStatistics};
use crate::error::{Error, Result};
use crate::metadata::{
    Context, FileStats, LiveBucket, Selection, history, manifests, net_entries, snapshots, tags,
};
use crate::options::{ChangelogProducer, Ends, IncrementalMode, Reading, TagNames};
use crate::predicate::Filter;
use crate::read::{Section, row_id_groups};
use crate::runtime::in_waves;
use crate::spec::{CommitKind, DataFile, SnapshotFile};

enum Range {
    /// The commits after the first number, up to the second.
    Commits(i64, i64),
    /// Two states. `None` is the empty table.
    States(Option<Box<SnapshotFile>>, Box<SnapshotFile>),
}

const NOTHING: Range = Range::Commits(0, 0);

pub(crate) fn is_incremental(context: &Context) -> bool {
    matches!(context.options.reading(), Reading::Changes(_))
}

pub(super) async fn plan_changes(
    context: &Arc<Context>,
    ends: &Ends,
    query: Query,
) -> Result<Scan> {
    let (options, table) = (&context.options, &context.storage);
    if query.top_level_only {
        return Err(Error::invalid("`$ro` has no incremental reads"));
    }
    if fallback_branch(context).is_some() {
        return Err(Error::unsupported(
            "an incremental read does not go with 'scan.fallback-branch'; set that to '' for it",
        ));
    }
    let range = match ends {
        Ends::Snapshots(start, end) => between_snapshots(context, *start, *end).await,
        Ends::Named(start, end) => between_names(context, start, end).await,
        Ends::AutoTag(end) => up_to_auto_tag(context, end).await,
        Ends::Times(start, end) => between_times(context, *start, *end).await,
    };
    let blame = |error: Error| match context.chosen {
        Some(_) => error,
        None => error.within(format_args!("option '{}'", options.reading().option())),
    };
    let (start, end) = match range.map_err(blame)? {
        Range::Commits(start, end) => (start, end),
        Range::States(..) if options.data_evolution_enabled() => {
            return Err(Error::unsupported(
                "a diff over 'data-evolution.enabled' is not supported",
            ));
        }
        Range::States(before, after) => {
            let context = context.for_snapshot(Some(&after)).await?;
            return plan_diff(&context, before.as_deref(), &after, query).await;
        }
    };
    let commits = in_waves((start..end).map(|id| snapshots::read(table, id + 1)).collect()).await?;
    let from_changelog = match options.incremental_between_scan_mode() {
        IncrementalMode::Auto => options.changelog_producer() != ChangelogProducer::None,
        mode => mode == IncrementalMode::Changelog,
    };
    let last = commits.last().map(|last| last.id);
    let query = &query;
    let plan_run = |run: Vec<_>, from_changelog| async move {
        let sections = added_sections(context, &run, from_changelog, &query.filter).await?;
        scan_of(context, last, sections, query).await
    };
    let treatments = commits.iter().map(|commit| incremental_treatment(context, commit));
    let treatments = in_waves(treatments.collect()).await?;
    let (mut scans, mut run) = (Vec::new(), Vec::new());
    for (commit, treatment) in commits.iter().zip(treatments) {
        let own = match treatment {
            Treatment::Ordinary if from_changelog || commit.commit_kind == CommitKind::Append => {
                run.push(commit);
                continue;
            }
            Treatment::Ordinary | Treatment::PassOver => continue,
            Treatment::AddedFiles => plan_run(vec![commit], false).await?,
            Treatment::Compare => {
                let split = plan_overwrite(context, commit, query).await?;
                let statistics = ScanStatistics { rows: split.rows(), ..Default::default() };
                Scan::new(context, last, vec![split], statistics, query)
            }
        };
        scans.extend([plan_run(std::mem::take(&mut run), from_changelog).await?, own]);
    }
    let rest = plan_run(run, from_changelog).await?;
    Ok(scans.into_iter().rfold(rest, |later, scan| scan.followed_by(later)))
}

async fn incremental_treatment(context: &Context, commit: &SnapshotFile) -> Result<Treatment> {
    match commit.commit_kind {
        _ if context.options.incremental_between_overwrites() => treatment(context, commit).await,
        CommitKind::Overwrite => Ok(Treatment::PassOver),
        _ => Ok(Treatment::Ordinary),
    }
}

/// One section for each data or changelog file that some commits added and that may pass `filter`,
/// whose partition conjuncts hold for all of them. A bucket's files come together, oldest first.
pub(crate) async fn added_sections(
    context: &Context,
    commits: &[&SnapshotFile],
    from_changelog: bool,
    filter: &Filter,
) -> Result<Vec<Section>> {
    let (on_partition, filter) = filter.split(&context.layout.partition);
    let selection = &Selection::matching(on_partition);
    let mut reads = Vec::new();
    for commit in commits {
        let (list, size) = match from_changelog {
            true => (commit.changelog_manifest_list.as_ref(), commit.changelog_manifest_list_size),
            false => (Some(&commit.delta_manifest_list), commit.delta_manifest_list_size),
        };
        let Some(list) = list else { continue };
        reads.push(async move {
            let manifests = manifests::read_list(&context.storage, list, size).await?;
            net_entries(context, &manifests, selection).await
        });
    }
    let mut entries = in_waves(reads).await?.concat();
    let stats =
        FileStats::load(context, entries.iter().map(|e| e.file.schema_id).collect()).await?;
    let is_evolved = context.options.data_evolution_enabled();
    let may_match = |file: &DataFile| is_evolved || stats.may_match(file, &filter);
    entries.retain(|e| !e.is_delete && e.bucket.bucket >= 0 && may_match(&e.file));
    let mut sections = Vec::new();
    for bucket in LiveBucket::group(context, entries)? {
        let groups = match is_evolved {
            true => row_id_groups(bucket.files),
            false => bucket.files.into_iter().map(|file| vec![file]).collect(),
        };
        sections.extend(groups.into_iter().map(|files| Section::new(&bucket.folder, files)));
    }
    Ok(sections)
}

async fn between_names(context: &Context, start: &str, end: &str) -> Result<Range> {
    let (options, table) = (&context.options, &context.storage);
    let is_diff = is_diff(context);
    let (start, end) = match (tags::find(table, start).await?, tags::find(table, end).await?) {
        (Some(start), Some(end)) if is_diff || !options.incremental_between_tag_to_snapshot() => {
            check_order(start.snapshot.id, end.snapshot.id)?;
            return Ok(Range::States(Some(start.snapshot.into()), end.snapshot.into()));
        }
        (Some(start), Some(end)) => (start.snapshot.id, end.snapshot.id),
        _ => start.parse().ok().zip(end.parse().ok()).ok_or_else(|| {
            Error::not_found(format!("'{start},{end}' names neither two tags nor two snapshots"))
        })?,
    };
    between_snapshots(context, start, end).await
}

async fn up_to_auto_tag(context: &Context, end: &str) -> Result<Range> {
    let (periods, table) = (TagNames::of(&context.options), &context.storage);
    if periods.period_named(end).is_none() {
        return Err(Error::invalid(format!("'{end}' is not named as the automatic tags are")));
    }
    let names = tags::names(table).await?;
    let is_earlier = |name: &&String| name.as_str() < end && periods.period_named(name).is_some();
    Ok(match (names.iter().filter(is_earlier).max(), tags::find(table, end).await?) {
        (Some(start), Some(end)) => {
            let start = tags::read(table, start).await?;
            Range::States(Some(start.snapshot.into()), end.snapshot.into())
        }
        _ => NOTHING,
    })
}

async fn between_snapshots(context: &Context, start: i64, end: i64) -> Result<Range> {
    check_order(start, end)?;
    let ids = history::ids(context).await?;
    let Some((first, last)) = ids.first().zip(ids.last()).filter(|_| start < end) else {
        return Ok(NOTHING);
    };
    if start < first - 1 || end > *last {
        return Err(Error::not_found(format!(
            "the snapshots after {start} and up to {end} are not all there; \
             there are {first} to {last}"
        )));
    }
    range(context, start, end).await
}

async fn between_times(context: &Context, start: i64, end: i64) -> Result<Range> {
    check_order(start, end)?;
    let at = |time: i64| last_until(context, time);
    let Some(last) = at(end).await? else { return Ok(NOTHING) };
    let first = match at(start).await? {
        Some(first) => first.id,
        None => match history::ids(context).await?.first() {
            Some(oldest @ 2..) if context.options.incremental_between_overwrites() => {
                return Err(expired_before(*oldest));
            }
            // As in Flink, a start before all that is left stands for as much as can still be told.
            Some(oldest @ 2..) => oldest - i64::from(!is_diff(context)),
            _ => 0,
        },
    };
    range(context, first, last.id).await
}

async fn range(context: &Context, start: i64, end: i64) -> Result<Range> {
    if !is_diff(context) {
        return Ok(Range::Commits(start, end));
    }
    let before = if start == 0 { None } else { Some(history::read(context, start).await?.into()) };
    Ok(Range::States(before, history::read(context, end).await?.into()))
}

/// Java starts at the oldest that is left, and so loses changes without a word.
pub(super) fn expired_before(oldest: i64) -> Error {
    Error::not_found(format!(
        "the changes before snapshot {oldest} have expired; start from that snapshot, or from the \
         table's rows"
    ))
}

fn is_diff(context: &Context) -> bool {
    context.options.incremental_between_scan_mode() == IncrementalMode::Diff
}

fn check_order(start: i64, end: i64) -> Result<()> {
    if start > end {
        return Err(Error::invalid(format!("its start, {start}, is after its end, {end}")));
    }
    Ok(())
}
