//! What a write that follows a source needs: checkpoints, waiting for storage, and stored values.

use arrow::array::RecordBatch;
use futures::FutureExt;

use super::{CommitSummary, Write};
use crate::commit::{CommitMessage, Replace};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::snapshots;
use crate::runtime::{Patience, wait_out};
use crate::spec::BATCH_IDENTIFIER;
use crate::write::{Input, Purpose, Unchanged};

/// An unknown outcome that this many tries do not clear up is not the fault of an outage.
const UNCLEAR_TRIES: u32 = 10;

impl Write {
    /// Makes [`Write::write`], [`Write::prepare_commit`] and [`Write::commit_prepared`] wait when
    /// storage fails. No row is then lost or committed twice.
    pub fn set_patience(&mut self, patience: Patience) {
        // A store was tried when the write began. A local folder may never have been writable.
        if !self.context.storage.is_local()
            && let Ok(transaction) = self.transaction()
        {
            transaction.writer.patience = patience.clone();
        }
        self.patience = patience;
    }

    /// Sets the `commit_user` of the commits from now on, after any `commit.user-prefix`. No other
    /// write may use the same one, since a commit is recognised by it.
    pub fn set_commit_user(&mut self, user: &str) -> Result<()> {
        let prefix = self.context.options.commit_user_prefix().map(|prefix| format!("{prefix}_"));
        self.transaction()?.author.user = format!("{}{user}", prefix.unwrap_or_default());
        Ok(())
    }

    /// Says that each `-U` and `-D` row takes back a row that the table has had. `partial-update`
    /// then subtracts it from a `sum` wherever commits and compactions fall, which Java does not.
    pub fn retract_stored_rows(&mut self) {
        self.input.negates_sums = true;
    }

    /// Gives the batch with `values` as their keys have them, once the table's rows, this write's
    /// and the batch's earlier ones are applied. Also gives those whose key has no row; they are null.
    pub async fn fill_in(
        &mut self,
        batch: &RecordBatch,
        values: &[Unchanged],
    ) -> Result<(RecordBatch, Vec<Unchanged>)> {
        let context = self.context.clone();
        let filled = async {
            let fields = &context.schema.fields;
            let is_inside = |value: &Unchanged| {
                value.row.max(value.key_row) < batch.num_rows() && value.column < fields.len()
            };
            if !context.layout.has_key() || !values.iter().all(is_inside) {
                return Err(Error::invalid("an unchanged value needs a row with a primary key"));
            }
            let rows = Input::new(&context, Purpose::Draft)?.arrange(batch)?;
            let filled = self.transaction()?.writer.fill(&rows, values).boxed().await?;
            let names = batch.schema_ref().fields().iter().map(|field| field.name());
            let mut columns = Vec::from_iter(names.zip(batch.columns().iter().cloned()));
            for (position, array) in filled.columns {
                columns.retain(|(name, _)| **name != fields[position].name);
                columns.push((&fields[position].name, array));
            }
            Ok((RecordBatch::try_from_iter(columns)?, filled.unknown))
        };
        filled.await.map_err(|error| context.blame(error))
    }

    /// Ends a checkpoint of a long-lived write: makes the rows so far durable, but not visible.
    ///
    /// Identifiers must rise. The write can take more rows at once.
    pub async fn prepare_commit(&mut self, identifier: i64) -> Result<CommitMessage> {
        let prepared = async {
            let transaction = self.transaction()?;
            let patience = transaction.writer.patience.clone();
            if !matches!(transaction.replace, Replace::Nothing) {
                return Err(Error::invalid("only an appending write has checkpoints"));
            }
            if identifier <= transaction.author.identifier || identifier == BATCH_IDENTIFIER {
                return Err(Error::invalid(format!(
                    "commit identifier {identifier} is out of order"
                )));
            }
            let latest = wait_out!(patience, snapshots::latest(&self.context.storage))?;
            let message = self.checkpoint(identifier).await?;
            let table = wait_out!(patience, self.context.schema_at(0))?.time_millis;
            self.transaction()?.scratch.release();
            Ok(CommitMessage {
                prepared_after: latest.map_or(0, |latest| latest.id),
                table,
                ..message
            })
        };
        let result = prepared.await;
        result.map_err(|error| self.context.blame(error))
    }

    /// Commits a checkpoint, of this write or of an earlier one. A message that is committed
    /// already is not committed again.
    ///
    /// Compaction goes on in the background, and lands with a later checkpoint or with
    /// [`Write::commit`].
    pub async fn commit_prepared(&mut self, message: CommitMessage) -> Result<CommitSummary> {
        let mut outage = self.transaction()?.writer.patience.outage();
        let (mut doubt, mut unclear) = (None, 0);
        loop {
            let mut error = match self.publish_prepared(message.clone()).await {
                Ok(summary) => {
                    self.transaction()?.writer.patience = self.patience.clone();
                    return Ok(outage.ends_with(summary));
                }
                Err(error) => error,
            };
            // The next try looks for the commit before it makes it.
            if error.kind() == ErrorKind::OutcomeUnknown {
                (doubt, unclear) = (Some(error.clone()), unclear + 1);
                if unclear < UNCLEAR_TRIES {
                    error = Error::storage(error.to_string());
                }
            }
            if let Err(error) = outage.wait(error).await {
                let doubt = doubt.filter(|_| error.kind() == ErrorKind::Storage);
                return Err(self.context.blame(doubt.unwrap_or(error)));
            }
        }
    }

    async fn publish_prepared(&mut self, message: CommitMessage) -> Result<CommitSummary> {
        if message.table != self.context.schema_at(0).await?.time_millis {
            return Err(Error::invalid("the commit message is for another table"));
        }
        self.transaction()?.commit(message, true).await?.into_result()
    }
}
