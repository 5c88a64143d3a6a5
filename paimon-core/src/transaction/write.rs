//! A write from its first batch to its commit.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::BoxFuture;

use super::{CommitSummary, Transaction};
use crate::commit::{CommitMessage, Replace, even_if_dropped};
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::folder_table::FolderWriter;
use crate::format::Format;
use crate::metadata::{Context, Selection, Snapshot, schemas};
use crate::options::TableKind;
use crate::predicate::Filter;
use crate::runtime::Patience;
use crate::scan::{is_incremental, travels_in_time};
use crate::spec::BATCH_IDENTIFIER;
use crate::types::columns::Batch;
use crate::types::{Field, Fit, Literal};
use crate::write::{Input, Purpose};

/// What a write does to the rows that are there.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum WriteMode {
    /// Inserts; with a primary key it upserts, and deletes by [`RowKind`](crate::RowKind).
    #[default]
    Append,
    /// Replaces the partitions that it has rows for, or the whole of an unpartitioned table.
    ///
    /// With `dynamic-partition-overwrite` off, it replaces all partitions that match `partition`.
    Overwrite {
        /// Values of partition columns that every row must have.
        partition: Vec<(String, Literal)>,
    },
}

/// Reads `append` or `overwrite`, in any letter case.
impl std::str::FromStr for WriteMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "append" => Ok(Self::Append),
            "overwrite" => Ok(Self::Overwrite { partition: Vec::new() }),
            _ => Err(Error::invalid(format!("the mode is 'append' or 'overwrite', not '{name}'"))),
        }
    }
}

/// An open write. It uses all cores by itself, so feed it one stream: of two rows with one key, the
/// later is the newer. Dropping it commits nothing, and deletes its files.
pub struct Write {
    pub(crate) context: Arc<Context>,
    pub(crate) input: Input,
    sink: Sink,
    /// The writer has it only once a failure of storage can be taken for an outage.
    pub(super) patience: Patience,
    pub(super) rows: u64,
    /// Set while buffered rows are on the move, so that an interrupted write cannot commit part.
    is_torn: bool,
    /// Set if this write creates the table.
    draft: Option<Draft>,
    /// Whether its schema is to be stored between now and its commit.
    awaits_schema: bool,
}

enum Sink {
    Snapshots(Box<Transaction>),
    /// A format table.
    Folder(Box<FolderWriter>, Replace),
}

impl Write {
    pub(crate) fn begin(
        opened: &Arc<Context>,
        mode: WriteMode,
        draft: Option<Draft>,
    ) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let context = writable(opened, draft.is_some()).await?;
            let replaced = match mode {
                WriteMode::Append => None,
                WriteMode::Overwrite { partition } => Some(context.partition_filter(&partition)?),
            };
            let mut write = Self::new(context.clone(), replaced)?.creating(draft);
            if context.controls.is_pending {
                write.transaction()?.build_on(Snapshot::new(&context, context.newest().await?));
            }
            Ok(write)
        })
    }

    /// One that empties the partitions which pass a filter.
    pub(crate) async fn clearing(
        opened: &Arc<Context>,
        partitions: Filter,
        draft: Option<Draft>,
    ) -> Result<Self> {
        let context = writable(opened, draft.is_some()).await?;
        let replace = Replace::These(Selection::matching(partitions.clone()));
        Self::replacing(context, replace, partitions).map(|write| write.creating(draft))
    }

    /// One that replaces all rows, under a schema that is not stored yet.
    pub(crate) async fn ahead_of_schema(context: &Arc<Context>) -> Result<Self> {
        check_writable(context).await?;
        let replace = Replace::These(Selection::matching(Filter::ALWAYS));
        let mut write = Self::replacing(context.clone(), replace, Filter::ALWAYS)?;
        write.awaits_schema = true;
        Ok(write)
    }

    /// `replaced` makes it an overwrite, whose rows must pass that filter.
    pub(crate) fn new(context: Arc<Context>, replaced: Option<Filter>) -> Result<Self> {
        let is_dynamic =
            context.options.dynamic_partition_overwrite() && !context.layout.partition.is_empty();
        let replace = match &replaced {
            None => Replace::Nothing,
            Some(_) if is_dynamic => Replace::Written,
            Some(filter) => Replace::These(Selection::matching(filter.clone())),
        };
        Self::replacing(context, replace, replaced.unwrap_or_default())
    }

    pub(super) fn replacing(
        context: Arc<Context>,
        replace: Replace,
        partitions: Filter,
    ) -> Result<Self> {
        Ok(Self {
            sink: match context.kind() {
                TableKind::Format => Sink::Folder(Box::new(FolderWriter::new(&context)?), replace),
                _ => Sink::Snapshots(Box::new(Transaction::begin(&context, replace))),
            },
            input: Input::new(&context, Purpose::Insert(partitions))?,
            context,
            patience: Patience::default(),
            rows: 0,
            is_torn: false,
            draft: None,
            awaits_schema: false,
        })
    }

    pub(super) fn creating(mut self, draft: Option<Draft>) -> Self {
        if let (Sink::Snapshots(transaction), Some(draft)) = (&mut self.sink, &draft) {
            transaction.guard = draft.guard(&self.context);
        }
        Self { draft, ..self }
    }

    pub(crate) fn transaction(&mut self) -> Result<&mut Transaction> {
        match &mut self.sink {
            Sink::Snapshots(transaction) => Ok(transaction),
            Sink::Folder(..) => {
                Err(Error::unsupported("a format table has no checkpoints or positions"))
            }
        }
    }

    /// For an overwrite, the partitions that every row must lie in.
    pub(crate) fn replaced(&self) -> Option<Filter> {
        let replace = match &self.sink {
            Sink::Snapshots(transaction) => &transaction.replace,
            Sink::Folder(_, replace) => replace,
        };
        (!matches!(replace, Replace::Nothing)).then(|| self.input.partitions())
    }

    /// The bytes of rows that it may hold before it flushes: `write-buffer-size` at first.
    pub fn buffer_size(&self) -> usize {
        match &self.sink {
            Sink::Snapshots(transaction) => transaction.writer.budget,
            Sink::Folder(..) => self.context.options.write_buffer_size() as usize,
        }
    }

    /// For an engine that draws the buffer from a memory pool of its own.
    pub fn set_buffer_size(&mut self, bytes: usize) {
        if let Sink::Snapshots(transaction) = &mut self.sink {
            transaction.writer.budget = bytes;
        }
    }

    /// Chooses what fits a column. It is [`Fit::Exact`] at first.
    pub fn set_fit(&mut self, fit: Fit) {
        self.input.fit = fit;
    }

    /// Adds rows. Columns match by name and are converted as by [`Field::convert`](crate::Field);
    /// missing ones are null. A batch with a bad value is refused whole, and the write can go on.
    ///
    /// A `-D` row needs only its key. What else the table needs is taken from the row that it
    /// deletes, among those that are committed or were written since the last checkpoint.
    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let written = async {
            let accepted = self.input.accept(&batch)?;
            self.write_given(accepted, batch.num_rows()).await
        };
        let result = written.await;
        result.map_err(|error| self.context.blame(error))
    }

    async fn write_given(&mut self, rows: Batch, given: usize) -> Result<()> {
        if let Sink::Snapshots(transaction) = &mut self.sink
            && !self.input.key_deletes.incomplete(&rows)?.is_empty()
        {
            transaction.writer.key_deletes = Some(self.input.key_deletes.clone());
        }
        self.write_accepted(rows, given).await
    }

    /// `given` is what they add to [`CommitSummary::rows`].
    pub(crate) fn write_accepted(
        &mut self,
        rows: Batch,
        given: usize,
    ) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.begin_step()?;
            let taken = match &mut self.sink {
                Sink::Snapshots(transaction) => transaction.write(rows).await?,
                Sink::Folder(folder, _) => folder.write(rows).await.map(|()| None)?,
            };
            self.rows += taken.unwrap_or(given) as u64;
            self.is_torn = false;
            Ok(())
        })
    }

    /// Commits the rows as one snapshot, and then compacts what is due.
    pub async fn commit(self) -> Result<CommitSummary> {
        self.commit_as(|message| message).await
    }

    /// As [`Write::commit`], with a position as in [`CommitMessage::with_position`].
    pub async fn commit_with_position(
        mut self,
        source: &str,
        from: Option<&str>,
        to: &str,
    ) -> Result<CommitSummary> {
        self.transaction()?;
        self.commit_as(|message| message.with_position(source, from, to)).await
    }

    pub(crate) async fn commit_as(
        self,
        complete: impl FnOnce(CommitMessage) -> CommitMessage + Send,
    ) -> Result<CommitSummary> {
        match self.draft.as_ref().is_some_and(Draft::is_first) {
            // Cut off between the schema and the snapshot, it would leave an empty table.
            true => {
                self.context.controls.gate.pass()?;
                even_if_dropped(Box::pin(self.commit_and_tidy(complete))).await
            }
            false => self.commit_and_tidy(complete).await,
        }
    }

    async fn commit_and_tidy(
        mut self,
        complete: impl FnOnce(CommitMessage) -> CommitMessage,
    ) -> Result<CommitSummary> {
        let committed = async {
            if let Sink::Folder(folder, replace) = &mut self.sink
                && !self.is_torn
            {
                if let Some(draft) = &mut self.draft {
                    folder.flush().await?;
                    draft.store(&self.context).await?;
                }
                folder.commit(replace, &self.input.partitions()).await?;
                return Ok(CommitSummary { snapshot_id: None, rows: self.rows });
            }
            let message = complete(self.checkpoint(BATCH_IDENTIFIER).await?);
            self.transaction()?.commit(message, false).await?.into_result()
        };
        let result = committed.await;
        if let Some(draft) = self.draft.as_mut().filter(|_| result.is_ok()) {
            draft.note_filled();
        }
        self.tidy_up().await;
        result.map_err(|error| self.context.blame(error))
    }

    /// Deletes the files of rows that are neither committed nor prepared.
    pub async fn abort(mut self) -> Result<()> {
        self.delete_files().await.map_err(|error| self.context.blame(error))
    }

    /// Only at the end of the write.
    pub(super) async fn tidy_up(&mut self) {
        if let Err(error) = self.delete_files().await {
            tracing::warn!("uncommitted files stay behind: {error}");
        }
    }

    async fn delete_files(&mut self) -> Result<()> {
        let files = match &mut self.sink {
            Sink::Snapshots(transaction) => transaction.delete_files().await?,
            Sink::Folder(folder, _) => {
                folder.discard().await;
                Vec::new()
            }
        };
        match &self.draft {
            Some(draft) => draft.end(&self.context.storage, &files).await,
            None => Ok(()),
        }
    }

    fn begin_step(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.is_torn, true) {
            true => Err(Error::invalid("an earlier step of this write failed or was cancelled")),
            false => Ok(()),
        }
    }

    pub(crate) fn checkpoint(&mut self, identifier: i64) -> BoxFuture<'_, Result<CommitMessage>> {
        Box::pin(async move {
            self.begin_step()?;
            let rows = std::mem::take(&mut self.rows);
            let message = self.transaction()?.checkpoint(identifier, rows).await?;
            if let Some(draft) = &mut self.draft {
                self.context = draft.store(&self.context).await?;
                self.transaction()?.context = self.context.clone();
            }
            if std::mem::take(&mut self.awaits_schema) {
                let own = &self.context;
                let stored = schemas::read(&own.storage, own.stored.id).await?;
                if stored.definition != own.stored.definition {
                    return Err(Error::redefined());
                }
                self.context = own.with(Arc::new(stored), own.dynamic_options.clone())?;
                self.transaction()?.context = self.context.clone();
            }
            self.is_torn = false;
            Ok(message)
        })
    }
}

/// The table under its newest schema, if rows can be written to it.
async fn writable(opened: &Arc<Context>, is_draft: bool) -> Result<Arc<Context>> {
    if travels_in_time(opened) || is_incremental(opened) {
        return Err(Error::invalid("an earlier version cannot be written to"));
    }
    if opened.kind() == TableKind::Format {
        return Ok(opened.clone());
    }
    let context = if is_draft { opened.clone() } else { opened.refreshed().await? };
    check_writable(&context).await.map(|()| context)
}

async fn check_writable(context: &Context) -> Result<()> {
    context.check_writable()?;
    let format = Format::named(context.options.file_format())?;
    if let Some(Field { name, data_type, .. }) = format.misfit(&context.schema.fields) {
        tracing::warn!(
            "table {}: its new files are Parquet, since the {} writer cannot take `{name}` {}",
            context.name,
            format.name(),
            data_type.kind
        );
    }
    // Before any data is uploaded in vain.
    context.storage.check_writable().await.map(drop)
}

impl std::fmt::Debug for Write {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Write").field("table", &self.context.name).finish_non_exhaustive()
    }
}
