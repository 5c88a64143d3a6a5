//! Finds the files that a scan must read, and which of them must be merged.

use std::sync::Arc;

use super::bounds::{distinct_values, partition_bounds};
use super::buckets::{prune_buckets, prune_by_index};
use super::splits::{exact_rows, into_splits, split_per_bucket};
use super::{Query, Scan, ScanStatistics};
use crate::error::Result;
use crate::lsm::{TreeFile, sections, total_size};
use crate::merge::Column;
use crate::metadata::{Context, FileStats, Selection, Snapshot};
use crate::predicate::Filter;
use crate::read::{Masks, Section, SharedMetrics, row_id_groups};
use crate::runtime::cores;
use crate::spec::ManifestEntry;

/// Cuts sections that were chosen by the query's filter into its splits.
pub(super) async fn scan_of(
    context: &Arc<Context>,
    snapshot_id: Option<i64>,
    mut sections: Vec<Section>,
    query: &Query,
) -> Result<Scan> {
    let (reader, filter) = (Arc::new(query.reader(context)), &query.filter);
    let counts =
        |section: &Section| exact_rows(context, section).filter(|_| reader.filter.is_always());
    if let Some(limit) = query.limit {
        let mut certain = 0;
        let is_needed = |section: &&Section| {
            let before = certain;
            certain += counts(section).unwrap_or(0);
            before < limit as u64
        };
        sections.truncate(sections.iter().take_while(is_needed).count());
    }
    let exact: Option<u64> = sections.iter().map(counts).sum();
    let files = || sections.iter().flat_map(|section| &section.files);
    let mut statistics = ScanStatistics {
        rows: exact.unwrap_or_else(|| files().map(|file| file.meta.rows).sum()),
        exact: exact.is_some_and(|rows| query.limit.is_none_or(|limit| rows <= limit as u64)),
        bytes: total_size(files()),
        ..ScanStatistics::default()
    };
    if statistics.exact && query.limit.is_none() {
        let with_rows = sections.iter().filter(|section| counts(section) != Some(0));
        statistics.bounds = partition_bounds(context, &query.output, with_rows)?;
    }
    // A point read is over before a second thread could help.
    let keys = &context.layout.keys;
    let is_point = !keys.is_empty() && keys.iter().all(|key| filter.listed_values(*key).is_some());
    let listed = keys.iter().try_fold(sections.len() as u64, |rows, key| {
        rows.checked_mul(filter.listed_values(*key)? as u64)
    });
    // A planner that knows the rows to be few can look their join keys up in another table.
    if let Some(most) = listed.filter(|most| is_point && *most < statistics.rows)
        && sections.iter().all(|section| section.partition.is_some())
    {
        (statistics.bytes, statistics.rows) = (statistics.bytes / statistics.rows * most, most);
    }
    if !is_point {
        statistics.distinct = distinct_values(context, &query.output, &sections).await?;
    }
    let wanted = if is_point { 1 } else { query.target_splits.unwrap_or_else(cores) };
    let splits = match query.whole_buckets {
        true => split_per_bucket(&reader, &sections),
        false => into_splits(&reader, sections, wanted.max(1)).await?,
    };
    Ok(Scan::new(context, snapshot_id, splits, statistics, query))
}

/// The files that a batch read sees in the partitions that pass `filter`.
pub(super) async fn visible_entries(
    snapshot: &Snapshot,
    filter: &Filter,
) -> Result<Vec<ManifestEntry>> {
    let context = snapshot.context();
    let selection = Selection::matching(filter.split(&context.layout.partition).0);
    let mut entries = snapshot.entries(&selection).await?;
    entries.retain(|entry| entry.bucket.bucket >= 0 && !context.hides(&entry.file));
    Ok(entries)
}

/// When overlapping files are read one by one, under masks, and not merged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Masking {
    Never,
    /// For a read that a merge would finish sooner than the masks are found.
    IfKnown,
    Always,
}

impl Masking {
    pub(super) fn of(context: &Context, query: &Query) -> Self {
        let Some(leading) = context.layout.keys.first() else { return Self::Never };
        let is_listed = query.filter.listed_values(*leading).is_some() || !query.hint.is_always();
        if is_listed || query.whole_buckets || query.output.contains(&Column::Kind) {
            Self::Never
        } else if query.limit.is_some() || query.filter.columns().contains(leading) {
            Self::IfKnown
        } else {
            Self::Always
        }
    }
}

/// The sections that may hold rows passing `filter`. Its partition conjuncts hold for all `entries`.
pub(super) async fn plan_sections_of(
    snapshot: &Snapshot,
    entries: Vec<ManifestEntry>,
    filter: &Filter,
    metrics: &SharedMetrics,
) -> Result<Vec<Section>> {
    plan_masked(snapshot, entries, filter, metrics, Masking::Never).await
}

/// As [`plan_sections_of`], with a choice of masks.
pub(super) async fn plan_masked(
    snapshot: &Snapshot,
    mut entries: Vec<ManifestEntry>,
    filter: &Filter,
    metrics: &SharedMetrics,
    masking: Masking,
) -> Result<Vec<Section>> {
    let (context, layout) = (snapshot.context(), &snapshot.context().layout);
    let filter = filter.split(&layout.partition).1;
    // The files of other partitions count as skipped too.
    let files = snapshot.file_count().await?.max(entries.len() as u64);
    let all_rows = snapshot.file().and_then(|file| u64::try_from(file.total_record_count?).ok());
    let rows = all_rows.unwrap_or(0).max(entries.iter().map(|entry| entry.file.rows).sum());

    let stats =
        FileStats::load(context, entries.iter().map(|e| e.file.schema_id).collect()).await?;
    prune_buckets(context, &filter, &stats, &mut entries)?;
    let (on_keys, on_values) = filter.split(&layout.keys);
    // A mask is worked out from all files of its bucket, so that it serves any filter.
    if masking == Masking::Never {
        entries.retain(|entry| stats.may_match(&entry.file, &on_keys));
        prune_by_index(snapshot, &on_keys, &mut entries).await?;
    }

    let mut planned = Vec::new();
    for bucket in snapshot.group(entries).await? {
        let partition = Some(bucket.id.partition.clone());
        let may_have_keys = |file: &TreeFile| stats.may_match(&file.meta, &on_keys);
        let mut groups = Vec::new();
        if context.must_merge(&bucket.files) {
            for mut files in sections(bucket.files) {
                let masks =
                    (masking != Masking::Never).then(|| Masks::of(context, &bucket.folder, &files));
                match masks.flatten().filter(|all| masking == Masking::Always || all.are_known()) {
                    Some(masks) => planned.extend(
                        (masks.sections())
                            .filter(|one| stats.may_match(&one.files[0].meta, &filter))
                            .map(|one| Section { partition: partition.clone(), ..one }),
                    ),
                    None => {
                        files.retain(may_have_keys);
                        groups.extend(sections(files));
                    }
                }
            }
        } else if context.options.data_evolution_enabled() {
            groups = row_id_groups(bucket.files);
        } else {
            groups.extend(bucket.files.into_iter().filter(may_have_keys).map(|file| vec![file]));
        }
        // A merged row can pass although none of its records does, unless it is one of them.
        let may_match = |files: &Vec<TreeFile>| {
            files.len() > 1 && (context.merger.folder().is_some() || !layout.has_key())
                || files.iter().any(|file| stats.may_match(&file.meta, &on_values))
        };
        let section =
            |files| Section { partition: partition.clone(), ..Section::new(&bucket.folder, files) };
        planned.extend(groups.into_iter().filter(may_match).map(section));
    }
    let kept = || planned.iter().flat_map(|section| &section.files);
    let mut metrics = metrics.lock();
    metrics.files_skipped += files - kept().count() as u64;
    metrics.rows_skipped += rows - kept().map(|file| file.meta.rows).sum::<u64>();
    Ok(planned)
}
