//! What a reader needs that keeps a result in step with a table: its place, and what changed since.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::Table;
use crate::error::{Error, Result};
use crate::metadata::{Context, Pins, consumers, positions, snapshots};
use crate::options::{ChangelogProducer, Reading, ScanMode};
use crate::runtime::Patience;
use crate::scan::{self, Query, Scan, ScanRequest, plan_between};
use crate::spec::{CommitKind, SnapshotFile};

/// How long a commit's changelog is waited for, in milliseconds.
const CHANGELOG_WAIT: u64 = 1000;

/// A table's rows at one moment. The default is the table before its first commit.
///
/// Its text can be stored, for [`Table::find_mark`]. Unlike a snapshot's number, which a rollback
/// frees, it never comes to mean other rows.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mark(Option<Arc<SnapshotFile>>);

impl Mark {
    /// The snapshot's number, or 0.
    pub fn snapshot_id(&self) -> i64 {
        self.0.as_ref().map_or(0, |file| file.id)
    }

    /// The records in its files, which are at least as many as its rows.
    pub fn records(&self) -> u64 {
        let count = self.0.as_ref().and_then(|file| file.total_record_count);
        count.and_then(|count| count.try_into().ok()).unwrap_or(0)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.as_ref().map_or("0".into(), |file| file.label()))
    }
}

impl Table {
    /// Says why [`Table::difference`] cannot tell how this handle's rows change, if it cannot.
    pub fn check_comparable(&self) -> Result<()> {
        let Context { options, .. } = &*self.context;
        let obstacle = if self.system.is_some() {
            "is a system table"
        } else if !self.context.kind().has_snapshots() {
            "has no snapshots"
        } else if *options.reading() != Reading::Newest
            || options.scan_mode() == ScanMode::CompactedFull
        {
            "is not read at its newest snapshot"
        } else if scan::fallback_branch(&self.context).is_some() {
            "has a 'scan.fallback-branch'"
        } else if options.data_evolution_enabled() {
            "has 'data-evolution.enabled'"
        } else {
            return Ok(());
        };
        Err(Error::unsupported(format!("{} {obstacle}", self.name())))
    }

    /// The newest snapshot, or the one that its pins hold.
    pub async fn mark(&self) -> Result<Mark> {
        let newest = self.data()?.newest().await.map_err(|error| self.context.blame(error))?;
        Ok(Mark(newest.map(Arc::new)))
    }

    /// As [`Table::mark`], but without a last commit whose `lookup` changelog is about to follow.
    /// That changelog will spare [`Table::difference`] the search for the old rows.
    pub async fn settled_mark(&self) -> Result<Mark> {
        let (newest, Context { options, storage, .. }) = (self.mark().await?, &*self.context);
        let is_awaited = |file: &&Arc<SnapshotFile>| {
            options.changelog_producer() == ChangelogProducer::Lookup
                && file.commit_kind == CommitKind::Append
                && storage.ambient().now_millis().abs_diff(file.time_millis) < CHANGELOG_WAIT
        };
        let Some(file) = newest.0.as_ref().filter(is_awaited) else { return Ok(newest) };
        let before = snapshots::find(storage, file.id - 1).await?;
        let before = before.filter(|before| before.commit_kind == CommitKind::Compact);
        Ok(before.map_or(newest, |before| Mark(Some(before.into()))))
    }

    /// The mark with this text. `None` if its snapshot has expired or was rolled back.
    pub async fn find_mark(&self, text: &str) -> Result<Option<Mark>> {
        let Some(id) = SnapshotFile::id_in_label(text) else {
            return Ok((text == "0").then(Mark::default));
        };
        let found = snapshots::find(&self.data()?.storage, id).await;
        let found = found.map_err(|error| self.context.blame(error))?;
        Ok(found.filter(|file| file.label() == text).map(|file| Mark(Some(file.into()))))
    }

    /// Makes all that read through its pins take `mark` for the newest.
    pub fn pin(&self, mark: &Mark) {
        if let Some(pins) = self.pins() {
            pins.set(&self.context.storage, mark.0.as_deref().cloned());
        }
    }

    /// The rows at a mark, under this handle's columns.
    pub fn at_mark(&self, mark: &Mark) -> Result<Self> {
        self.with_pins(&Pins::default()).inspect(|table| table.pin(mark))
    }

    /// The rows that went and came between two marks, at about the cost of the change.
    ///
    /// After the request's columns comes a `TINYINT` that is 0 or 2 for a row that came, and 1 or 3
    /// for one that went. Rows come in no order, and one may both come and go. A scan with no splits
    /// means that no row changed. The error is [`NotFound`](crate::ErrorKind) if the history
    /// between the marks is gone, or does not tell.
    pub async fn difference(&self, from: &Mark, to: &Mark, request: ScanRequest) -> Result<Scan> {
        self.check_comparable()?;
        let planned = async {
            let context = self.context.for_snapshot(to.0.as_deref()).await?;
            let query = Query::bind(&context, request)?;
            Box::pin(plan_between(&context, [from.0.as_deref(), to.0.as_deref()], query)).await
        };
        planned.await.map_err(|error| self.context.blame(error))
    }

    /// Whether at most one commit after the snapshot `after`, and up to `mark`, wrote rows. Expired
    /// snapshots count as one that did.
    pub async fn was_written_once(&self, after: i64, mark: &Mark) -> Result<bool> {
        let mut writes =
            mark.0.iter().filter(|file| file.id > after && file.changes_rows()).count();
        for id in (after.saturating_add(1)..mark.snapshot_id()).rev() {
            let found = snapshots::find(&self.context.storage, id).await?;
            writes += usize::from(found.as_ref().is_none_or(SnapshotFile::changes_rows));
            if found.is_none() || writes > 1 {
                break;
            }
        }
        Ok(writes <= 1)
    }

    /// As [`Table::source_position`], at a mark.
    pub async fn position_at(&self, mark: &Mark, source: &str) -> Result<Option<String>> {
        let found = positions::find(self.data()?, mark.0.as_deref(), source).await;
        found.map_err(|error| self.context.blame(error))
    }

    /// The positions in its last snapshot that has any, by source.
    pub async fn source_positions(&self) -> Result<BTreeMap<String, String>> {
        positions::all(self.data()?).await.map_err(|error| self.context.blame(error))
    }

    /// Keeps a snapshot and all later ones from expiring, as the consumer `id`.
    pub async fn hold(&self, id: &str, snapshot: i64) -> Result<()> {
        let stored = consumers::store(&self.data()?.storage, id, snapshot.max(1)).await;
        stored.map_err(|error| self.context.blame(error))
    }

    /// Removes the consumer `id`, if it exists.
    pub async fn release(&self, id: &str) -> Result<()> {
        let deleted = consumers::delete(&self.data()?.storage, &[id.to_owned()]).await;
        deleted.map_err(|error| self.context.blame(error))
    }

    /// When it was created, in milliseconds. That tells it from an earlier table of its name.
    pub async fn creation_time(&self) -> Result<i64> {
        Ok(self.data()?.schema_at(0).await?.time_millis)
    }

    /// A handle for a job that goes through snapshot after snapshot. It has no pins, and a small
    /// cache of its own, since the process's would fill with what is never read again.
    pub fn for_long_job(&self) -> Result<Self> {
        self.under_context(self.context.for_stream(Patience::default())?)
    }
}
