//! Changes to a table, from their first row to what follows their commit.

mod edit;
mod long_write;
mod matches;
mod pending;
mod retry;
mod thin_out;
mod write;

use std::sync::Arc;
use std::time::Duration;

pub use edit::{Edit, EditRequest};
use futures::future::BoxFuture;
use hashbrown::HashSet;
pub use pending::Pending;
pub use retry::Finished;
pub use write::{Write, WriteMode};

use crate::commit::{Author, CommitMessage, Guard, Outcome, Replace, RowsCommit, Turn};
use crate::compact::Compactor;
use crate::error::Result;
use crate::maintenance;
use crate::metadata::{Context, Snapshot, snapshots};
use crate::read::Keys;
use crate::spec::{BATCH_IDENTIFIER, ManifestEntry, SnapshotFile};
use crate::storage::Scratch;
use crate::types::columns::Batch;
use crate::write::{Picked, Sieve, View, Writer, Written, write_projection};

/// Adjusting more keyed rows than this to a rival takes too long to win a race.
const MANY_ROWS: u64 = 1 << 18;
/// About what writing a row again takes.
const ROW_TIME: Duration = Duration::from_micros(1);

/// What a commit did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommitSummary {
    /// The snapshot that holds the rows; `None` if there was nothing to commit, or in a format table.
    pub snapshot_id: Option<i64>,
    /// The rows that were given.
    pub rows: u64,
}

/// Takes checked rows, and commits them together with what they replace and were computed from.
pub(crate) struct Transaction {
    context: Arc<Context>,
    author: Author,
    pub scratch: Arc<Scratch>,
    writer: Writer,
    pub replace: Replace,
    guard: Option<Guard>,
    /// The files so far, after a conflict or from earlier statements.
    kept: Option<Written>,
    /// The keys that are being decided again. Rows of others are dropped.
    redone: Option<Arc<Keys>>,
    turn: Turn,
    compactor: Compactor,
}

impl Transaction {
    fn begin(context: &Arc<Context>, replace: Replace) -> Self {
        let view = if matches!(replace, Replace::Nothing) { View::Latest } else { View::Replacing };
        let scratch = Arc::new(Scratch::new(&context.storage));
        Self {
            context: context.clone(),
            author: Author::new(context, i64::MIN),
            writer: Writer::new(context, &scratch, view),
            scratch,
            replace,
            guard: None,
            kept: None,
            redone: None,
            turn: Turn::default(),
            compactor: Compactor::default(),
        }
    }

    /// Before any row: has the writer build on a version that is not the table's newest.
    fn build_on(&mut self, version: Snapshot) {
        if matches!(self.replace, Replace::Nothing) {
            self.writer = Writer::new(&self.context, &self.scratch, View::At(version));
        }
    }

    /// Gives how many of the rows it took, if it was choosy.
    async fn write(&mut self, mut rows: Batch) -> Result<Option<usize>> {
        if let Some(keys) = &self.redone {
            let columns = write_projection(&self.context).select(&rows, &keys.columns)?;
            let is_redone = keys.contain(&columns, rows.rows)?;
            rows = rows.filter(is_redone)?;
        }
        let taken = self.redone.as_ref().map(|_| rows.rows);
        self.writer.write(rows).await.map(|()| taken)
    }

    /// Makes the rows since the last call durable.
    async fn checkpoint(&mut self, identifier: i64, rows: u64) -> Result<CommitMessage> {
        let mut written = self.writer.checkpoint().await?;
        match self.kept.take() {
            Some(kept) if written.data.is_empty() && self.redone.is_none() => written = kept,
            Some(kept) => written = kept.followed_by(written),
            None => {}
        }
        self.author.identifier = identifier;
        let author = self.author.clone();
        Ok(CommitMessage { author, rows, prepared_after: 0, table: 0, advance: None, written })
    }

    /// Commits a checkpoint, and then compacts and cleans up. One that was prepared may have been
    /// committed before, and keeps its files whatever happens.
    fn commit(
        &mut self,
        message: CommitMessage,
        is_prepared: bool,
    ) -> BoxFuture<'_, Result<Outcome<CommitSummary>>> {
        Box::pin(async move {
            let CommitMessage { author, rows, prepared_after, written, advance, .. } = message;
            let scratch = (!is_prepared).then_some(&self.scratch);
            let mut commit = RowsCommit::new(&self.context, written, self.replace.clone(), scratch);
            (commit.guard, commit.advance) = (self.guard.clone(), advance);
            commit.once = is_prepared.then(|| (author.clone(), prepared_after));
            self.take_turn_if_busy(&commit.written).await?;
            let outcome = commit.try_once(&author, &mut self.turn).await;
            if !matches!(outcome, Ok(Outcome::Conflicted(_))) {
                self.turn.end().await;
            }
            let snapshot = match outcome? {
                Outcome::Committed(snapshot) => snapshot,
                Outcome::Unknown(error) => return Ok(Outcome::Unknown(error)),
                Outcome::Conflicted(clash) => {
                    (self.kept, self.guard) = (Some(commit.written), commit.guard);
                    return Ok(Outcome::Conflicted(clash));
                }
            };
            if commit.met_rival_keys || commit.committed_in.is_some() {
                self.writer.forget_index();
            }
            let snapshot_id = snapshot.as_ref().map(|snapshot| snapshot.id).or(commit.committed_in);
            // An edit of an append table costs what its files do, and leaves the others alone,
            // unless it follows a source and so comes again and again.
            let is_edit = matches!(self.replace, Replace::Rows(_)) && commit.advance.is_none();
            let files = if is_edit { &[][..] } else { &commit.written.data };
            let current = self.compact(&author, snapshot.as_ref(), files).await;
            if snapshot_id.is_some() {
                maintenance::after_commit(&current, author.identifier == BATCH_IDENTIFIER).await;
            }
            Ok(Outcome::Committed(CommitSummary { snapshot_id, rows }))
        })
    }

    async fn take_turn_if_busy(&mut self, written: &Written) -> Result<()> {
        let (context, rows) =
            (&self.context, written.data.iter().map(|e| e.file.rows).sum::<u64>());
        if rows < MANY_ROWS
            || !context.layout.has_key()
            || !matches!(self.replace, Replace::Nothing)
        {
            return Ok(());
        }
        let latest = snapshots::latest(&context.storage).await?;
        let expected = ROW_TIME.saturating_mul(rows.try_into().unwrap_or(u32::MAX));
        let now = context.storage.ambient().now_millis();
        let is_recent = |rival: SnapshotFile| {
            rival.commit_user != self.author.user
                && u128::from(now.abs_diff(rival.time_millis)) < expected.as_millis() / 4
        };
        if latest.is_some_and(is_recent) { self.turn.take(context, expected).await } else { Ok(()) }
    }

    /// Gives the table as it is now, which may have been switched to another mode meanwhile.
    async fn compact(
        &mut self,
        author: &Author,
        committed: Option<&SnapshotFile>,
        files: &[ManifestEntry],
    ) -> Arc<Context> {
        let mut current = self.context.clone();
        let compacted = async {
            if committed.is_some_and(|snapshot| snapshot.schema_id != current.stored.id) {
                current = current.refreshed().await?;
            }
            let emits_changelog = matches!(self.replace, Replace::Nothing);
            self.compactor.after_commit(&current, author, files, emits_changelog).await
        };
        if let Err(error) = compacted.await {
            tracing::warn!("the rows are committed, but not compacted: {}", current.blame(error));
        }
        current
    }

    /// After a conflict over some keys: drops their rows, and from now on takes only theirs. Gives
    /// how many of the keys it had rows for.
    async fn redo(&mut self, keys: Arc<Keys>) -> Result<u64> {
        let mut kept = self.kept.take().unwrap_or_default();
        let held = kept.find(&self.context, &keys).await?;
        let held = keys.only(Vec::from_iter(held.into_iter().map(|(rank, _)| rank)))?;
        let count = held.batch.rows as u64;
        if count > 0 {
            let sieve = Sieve::new(&self.context, &self.scratch, Picked::Keys(Arc::new(held)));
            kept = sieve.without(&kept).await?;
            let names = HashSet::<_>::from_iter(kept.file_names());
            self.scratch.discard_except(|name| names.contains(name)).await;
        }
        self.restart_writer().go_on_from(&kept);
        (self.kept, self.redone) = (Some(kept), Some(keys));
        Ok(count)
    }

    /// Dropping the old one cancels whatever it is still flushing.
    fn restart_writer(&mut self) -> &mut Writer {
        let budget = self.writer.budget;
        self.writer = Writer::new(&self.context, &self.scratch, View::Latest);
        self.writer.budget = budget;
        &mut self.writer
    }

    /// Deletes the files that are neither committed nor prepared, and gives their paths.
    async fn delete_files(&mut self) -> Result<Vec<String>> {
        self.restart_writer();
        self.turn.end().await;
        let files = self.scratch.release();
        if !files.is_empty() {
            self.context.storage.delete(&files).await?;
        }
        Ok(files)
    }
}
