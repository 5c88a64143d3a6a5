//! Commits an edit, and after a rival's commit has as little of it done again as will do.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use super::{CommitSummary, Edit, Write, WriteMode, thin_out};
use crate::commit::{self, Clash, CommitMessage, Guard, Outcome, Replace, Stopwatch};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::Selection;
use crate::read::Keys;
use crate::runtime::sleep;
use crate::spec::BATCH_IDENTIFIER;
use crate::storage::Storage;

/// The random pause before starting over grows by this much with each loss, up to the next.
const PAUSE_STEP: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// What [`Edit::finish`] has come to.
#[derive(Debug)]
pub enum Finished {
    /// The statement is done.
    Committed(CommitSummary),
    /// A rival changed rows that were read. Run the statement on this edit, and finish that.
    Again(Box<Edit>),
}

/// The attempts of one statement.
#[derive(Debug, Clone, Copy)]
pub(super) struct Attempts {
    first: Stopwatch,
    current: Stopwatch,
    lost: u32,
}

impl Attempts {
    pub(super) fn start(table: &Storage) -> Self {
        let now = Stopwatch::start(table);
        Self { first: now, current: now, lost: 0 }
    }
}

impl Edit {
    /// Commits everything as one snapshot, unless another writer changed rows that were read. It
    /// gives up with [`ErrorKind::Conflict`](crate::ErrorKind) after `commit.timeout`, or if the
    /// table's definition changes.
    pub async fn finish(mut self) -> Result<Finished> {
        let context = self.write.context.clone();
        let again = match self.try_commit(|message| message).await {
            Ok(Outcome::Committed(summary)) => return Ok(Finished::Committed(summary)),
            Ok(Outcome::Conflicted(Clash::Keys(keys))) if self.is_by_key => self.redo(keys).await,
            Ok(Outcome::Conflicted(_)) => self.begin_anew().await,
            Ok(Outcome::Unknown(error)) | Err(error) => Err(error),
        };
        if let Err(error) = again {
            self.write.tidy_up().await;
            return Err(context.blame(error));
        }
        Ok(Finished::Again(Box::new(self)))
    }

    /// As [`Edit::finish`], but a rival's change is an [`ErrorKind::Conflict`](crate::ErrorKind).
    pub async fn commit(self) -> Result<CommitSummary> {
        self.commit_as(|message| message).await
    }

    /// As [`Edit::commit`], with a position as in [`CommitMessage::with_position`].
    pub async fn commit_with_position(
        self,
        source: &str,
        from: Option<&str>,
        to: &str,
    ) -> Result<CommitSummary> {
        self.commit_as(|message| message.with_position(source, from, to)).await
    }

    async fn commit_as(
        mut self,
        complete: impl FnOnce(CommitMessage) -> CommitMessage,
    ) -> Result<CommitSummary> {
        let committed = self.try_commit(complete).await.and_then(Outcome::into_result);
        self.write.tidy_up().await;
        committed.map_err(|error| self.write.context.blame(error))
    }

    /// Forgets all that it was given, and reads the newest version.
    pub async fn start_over(&mut self) -> Result<()> {
        self.begin_anew().await.map_err(|error| self.write.context.blame(error))
    }

    async fn try_commit(
        &mut self,
        complete: impl FnOnce(CommitMessage) -> CommitMessage,
    ) -> Result<Outcome<CommitSummary>> {
        let message = complete(self.prepare().await?);
        self.write.transaction()?.commit(message, false).await
    }

    /// Makes the rows durable, and tells the transaction what they replace and were computed from.
    pub(super) fn prepare(&mut self) -> BoxFuture<'_, Result<CommitMessage>> {
        Box::pin(async move {
            if !self.removed.is_empty() {
                let removal = thin_out::removal(&mut self.write, &self.rows, &self.removed).await?;
                self.write.transaction()?.replace = Replace::Rows(Arc::new(removal));
            }
            let (context, flushed) =
                (self.write.context.clone(), self.write.checkpoint(BATCH_IDENTIFIER).await);
            // A rescale leaves the table in buckets that the edit's definition does not know.
            if flushed.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidInput)
                && context.refreshed().await?.stored.id != context.stored.id
            {
                return Err(Error::redefined());
            }
            let mut message = flushed?;
            message.rows += self.counted;
            self.counted = message.rows;
            let (read, transaction) = (self.rows.snapshot.clone(), self.write.transaction()?);
            transaction.guard = Some(match self.guards_all {
                true => Guard::on_partitions(read, Selection::default()),
                false => {
                    let rows = Some(self.rows.filters_read());
                    Guard { read, partitions: self.rows.partitions_read(), rows }
                }
            });
            Ok(message)
        })
    }

    fn redo(&mut self, keys: Arc<Keys>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            // The first pass is not lost, since its rows are kept.
            self.note_loss(self.rows.keys.is_some()).await?;
            let transaction = self.write.transaction()?;
            let base = transaction.guard.take().map(|guard| guard.read);
            let base = base.ok_or_else(|| Error::internal("an edit has no guard"))?;
            self.counted = self.counted.saturating_sub(transaction.redo(keys.clone()).await?);
            (self.rows, self.matches) = (self.rows.narrowed(base, keys), Default::default());
            Ok(())
        })
    }

    fn begin_anew(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let context = self.write.context.clone();
            self.write.transaction()?.scratch.discard().await;
            self.note_loss(true).await?;
            if !self.write.transaction()?.turn.is_held() {
                let share = f64::from(context.storage.ambient().random()) / f64::from(u32::MAX);
                sleep(LONGEST_PAUSE.min(PAUSE_STEP * self.attempts.lost).mul_f64(share)).await?;
            }
            let mut write = Write::begin(&context, WriteMode::Append, None).await?;
            if write.context.stored.id != context.stored.id {
                return Err(Error::redefined());
            }
            write.set_buffer_size(self.write.buffer_size());
            write.transaction()?.turn = std::mem::take(&mut self.write.transaction()?.turn);
            self.attempts.current = Stopwatch::start(&context.storage);
            *self = Self::on_latest(write, self.request.clone(), self.attempts).await?;
            Ok(())
        })
    }

    async fn note_loss(&mut self, is_wasted: bool) -> Result<()> {
        let (context, attempts) = (self.write.context.clone(), &mut self.attempts);
        let spent = attempts.current.elapsed(&context.storage);
        if attempts.lost == 0 {
            // However long the statement itself takes, it gets another try.
            attempts.first = Stopwatch::start(&context.storage);
        }
        attempts.lost += 1;
        if attempts.lost > 2 && attempts.first.elapsed(&context.storage) > commit::timeout(&context)
        {
            return Err(Error::conflict(format!(
                "other writers changed the rows that were read {} times; see 'commit.timeout'",
                attempts.lost
            )));
        }
        let wasted = if is_wasted { spent } else { Duration::ZERO };
        self.write.transaction()?.turn.note_loss(&context, wasted).await?;
        self.attempts.current = Stopwatch::start(&context.storage);
        Ok(())
    }
}
