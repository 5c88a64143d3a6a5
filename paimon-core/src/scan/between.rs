//! Plans the exact difference between two snapshots, as the rows that went and those that came.
//!
//! It goes by the commits in between, so a compaction costs nothing. The keys that they wrote are
//! looked up at both ends, unless a changelog has the old rows already.

use std::sync::Arc;

use futures::StreamExt;
use hashbrown::{HashMap, HashSet};

use super::changes::added_sections;
use super::diff::{buckets, identities, remove_common};
use super::overwrite::{appends_and_removes, compared};
use super::plan::{plan_sections_of, visible_entries};
use super::{Query, Scan, ScanStatistics, Split};
use crate::error::{Error, Result};
use crate::merge::Column;
use crate::metadata::{
    Context, LiveBucket, Selection, Snapshot, manifests, net_entries, snapshots,
};
use crate::options::ChangelogProducer;
use crate::read::{Section, Transitions};
use crate::runtime::in_waves;
use crate::spec::{CommitKind, ManifestEntry, SnapshotFile};

/// With other values of the options that start so, the same files may hold other rows.
const DECIDING_OPTIONS: [&str; 7] = [
    "aggregation.",
    "deletion-vectors.",
    "fields.",
    "ignore-delete",
    "merge-engine",
    "partial-update.",
    "sequence.",
];
const POSTPONED: i64 = -2;
/// Looking a key up at both ends counts as reading so many rows.
const ROWS_PER_LOOKUP: u64 = 6;

struct Planner<'a> {
    context: &'a Arc<Context>,
    /// Its last column is [`Column::Kind`].
    query: Query,
    partitions: Selection,
    splits: Vec<Split>,
}

pub(crate) async fn plan_between(
    context: &Arc<Context>,
    ends: [Option<&SnapshotFile>; 2],
    mut query: Query,
) -> Result<Scan> {
    context.options.check_readable()?;
    query.output.push(Column::Kind);
    let partitions = Selection::matching(query.filter.split(&context.layout.partition).0);
    let mut planner = Planner { context, query, partitions, splits: Vec::new() };
    if ends[0] != ends[1] {
        planner.plan(ends).await?;
    }
    let Planner { query, splits, .. } = planner;
    let rows = splits.iter().map(Split::rows).sum();
    let statistics = ScanStatistics { rows, ..Default::default() };
    Ok(Scan::new(context, ends[1].map(|last| last.id), splits, statistics, &query))
}

impl Planner<'_> {
    async fn plan(&mut self, [from, to]: [Option<&SnapshotFile>; 2]) -> Result<()> {
        let (context, options) = (self.context, &self.context.options);
        let Some((from, to)) = from.zip(to) else { return self.compare(from, to).await };
        if from.id >= to.id {
            return Err(Error::not_found("it was rolled back"));
        }
        self.check_options(from).await?;
        // Here compaction itself shows and drops rows.
        if options.bucket() == POSTPONED || options.record_level_expire_time().is_some() {
            return self.compare(Some(from), Some(to)).await;
        }
        let between = (from.id + 1..to.id).map(|id| snapshots::read(&context.storage, id));
        let between = in_waves(between.collect()).await?;
        let all = Vec::from_iter([from].into_iter().chain(&between).chain([to]));
        let mut start = 0;
        for at in 1..all.len() {
            if self.replaces_rows(all[at]).await? {
                self.follow(&all[start..at]).await?;
                self.compare(Some(all[at - 1]), Some(all[at])).await?;
                start = at;
            }
        }
        self.follow(&all[start..]).await
    }

    async fn check_options(&self, from: &SnapshotFile) -> Result<()> {
        let then = self.context.schema_at(from.schema_id).await?;
        let (then, now) = (&then.definition.options, &self.context.stored.definition.options);
        let decides = |key: &&String| {
            DECIDING_OPTIONS.iter().any(|start| key.starts_with(start))
                || *key == "write-only" && self.context.merges_on_write()
        };
        // An option of a column that was added since says nothing about the earlier rows.
        let added = now.keys().filter(|key| !key.starts_with("fields."));
        match then.keys().chain(added).filter(decides).find(|key| then.get(*key) != now.get(*key)) {
            Some(key) => Err(Error::not_found(format!("its option '{key}' has changed"))),
            None => Ok(()),
        }
    }

    async fn replaces_rows(&self, commit: &SnapshotFile) -> Result<bool> {
        let context = self.context;
        Ok(match commit.commit_kind {
            CommitKind::Overwrite => true,
            _ if context.layout.has_key() => false,
            CommitKind::Compact => {
                !context.options.deletion_vectors_enabled()
                    && commit.delta_record_count.is_some_and(|net| net != 0)
            }
            _ => appends_and_removes(context, commit).await?,
        })
    }

    /// The changes after the first of these snapshots. None of the others replaces rows.
    async fn follow(&mut self, run: &[&SnapshotFile]) -> Result<()> {
        let [first, commits @ ..] = run else { return Ok(()) };
        let Some(last) = commits.last() else { return Ok(()) };
        let context = self.context;
        let is_append = |commit: &&SnapshotFile| commit.commit_kind == CommitKind::Append;
        let appends = Vec::from_iter(commits.iter().copied().filter(is_append));
        if !context.layout.has_key() {
            let added = added_sections(context, &appends, false, &self.query.filter).await?;
            self.read(added);
            return Ok(());
        }
        let ends = [Snapshot::of(context, first), Snapshot::of(context, last)];
        let mut touched = in_waves(appends.iter().map(|c| self.delta(c)).collect()).await?.concat();
        touched.retain(|entry| !entry.is_delete && entry.bucket.bucket >= 0);
        if !touched.is_empty() && self.is_all_in_changelog(&ends, commits, &touched).await? {
            let logged = added_sections(context, commits, true, &self.query.filter).await?;
            self.read(logged);
            return Ok(());
        }
        if context.merges_on_write() {
            let before = ends[0].entries(&self.partitions).await?;
            touched.extend(before.into_iter().filter(|entry| context.hides(&entry.file)));
        }
        if touched.is_empty() { Ok(()) } else { self.look_up(&ends, touched).await }
    }

    async fn delta(&self, commit: &SnapshotFile) -> Result<Vec<ManifestEntry>> {
        let (list, size) = (&commit.delta_manifest_list, commit.delta_manifest_list_size);
        let list = manifests::read_list(&self.context.storage, list, size).await?;
        net_entries(self.context, &list, &self.partitions).await
    }

    /// A `lookup` changelog tells how the levels above 0 have changed.
    async fn is_all_in_changelog(
        &self,
        ends: &[Snapshot; 2],
        commits: &[&SnapshotFile],
        appended: &[ManifestEntry],
    ) -> Result<bool> {
        let Context { options, merger, schema, stored, .. } = &**self.context;
        let omits_rows =
            |key: &String| key.starts_with("changelog-producer.") && key.contains("ignore");
        if options.changelog_producer() != ChangelogProducer::Lookup
            || !merger.newest_wins()
            || schema.options.keys().any(omits_rows)
            || commits.iter().any(|commit| commit.schema_id != stored.id)
            || appended.iter().any(|entry| entry.file.level > 0)
            || commits.iter().any(|commit| {
                commit.commit_kind == CommitKind::Append && commit.changelog_manifest_list.is_some()
            })
        {
            return Ok(false);
        }
        let has_level_0 = |entries: Vec<ManifestEntry>| entries.iter().any(|e| e.file.level == 0);
        for end in ends {
            if has_level_0(end.entries(&self.partitions).await?) {
                return Ok(false);
            }
        }
        // A job may have compacted with the producer turned off.
        let is_silent = |commit: &&&SnapshotFile| {
            commit.commit_kind == CommitKind::Compact && commit.changelog_manifest_list.is_none()
        };
        for commit in commits.iter().filter(is_silent) {
            if has_level_0(self.delta(commit).await?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read(&mut self, sections: Vec<Section>) {
        let reader = Arc::new(self.query.reader(self.context));
        for section in sections {
            let rows = section.files.iter().map(|file| file.meta.rows).sum();
            self.splits.push(Split::of_sections(&reader, vec![section], rows));
        }
    }

    /// Looks the keys of the `touched` files up at both ends.
    async fn look_up(&mut self, ends: &[Snapshot; 2], touched: Vec<ManifestEntry>) -> Result<()> {
        let context = self.context;
        let selection = Selection::of_buckets(context, touched.iter().map(|entry| &entry.bucket))?;
        let (mut visible, mut hiding) = ([HashMap::new(), HashMap::new()], HashSet::new());
        for (end, visible) in ends.iter().zip(&mut visible) {
            for LiveBucket { id, mut files, .. } in end.buckets(&selection).await? {
                if files.extract_if(.., |file| context.hides(&file.meta)).count() > 0 {
                    hiding.insert(id.clone());
                }
                visible.insert(id, files);
            }
        }
        for mut bucket in LiveBucket::group(context, touched)? {
            let touched = std::mem::take(&mut bucket.files);
            let [before, mut after] =
                visible.each_mut().map(|files| files.remove(&bucket.id).unwrap_or_default());
            let newest_before = before.iter().map(|file| file.meta.max_sequence).max();
            if context.merger.newest_wins()
                && !context.options.ignore_delete()
                && !hiding.contains(&bucket.id)
                && touched.iter().all(|file| Some(file.meta.min_sequence) > newest_before)
                && touched.iter().all(|file| file.meta.level == 0)
            {
                // These have the last word on each of their keys.
                after.clone_from(&touched);
            }
            let rows = touched.iter().map(|file| file.meta.rows * ROWS_PER_LOOKUP).sum();
            let output = self.query.reader(context);
            let bucket = LiveBucket { files: before, ..bucket };
            let transitions = Transitions { output, bucket, after, touched };
            self.splits.push(Split::new(rows, move || transitions.clone().read().boxed()));
        }
        Ok(())
    }

    /// Reads the buckets in which two snapshots differ, and cancels their equal rows.
    async fn compare(
        &mut self,
        before: Option<&SnapshotFile>,
        after: Option<&SnapshotFile>,
    ) -> Result<()> {
        let (context, Query { filter, metrics, .. }) = (self.context, &self.query);
        let [before, after] = [before, after].map(|file| Snapshot::new(context, file.cloned()));
        let (old, new) =
            futures::try_join!(visible_entries(&before, filter), visible_entries(&after, filter))?;
        let mut entries = [Vec::new(), Vec::new()];
        for (id, mut bucket) in buckets([(&before, old), (&after, new)]).await? {
            if !context.layout.has_key() {
                remove_common(&mut bucket.files);
            }
            if identities(&bucket.files[0]) != identities(&bucket.files[1]) {
                bucket.add_entries(&id, &mut entries);
            }
        }
        let [old, new] = entries;
        let sides = [
            plan_sections_of(&before, old, filter, metrics).await?,
            plan_sections_of(&after, new, filter, metrics).await?,
        ];
        if !sides.iter().all(Vec::is_empty) {
            let columns = self.query.output.split_last().map_or(&[][..], |(_, columns)| columns);
            // Rows with no columns cannot be told apart, so their first stands in.
            let columns = if columns.is_empty() { &[Column::Table(0)] } else { columns };
            self.splits.push(compared(context, &self.query, sides, Some(columns.to_vec())));
        }
        Ok(())
    }
}
