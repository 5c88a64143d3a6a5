//! A write from its first batch to its commit.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::BoxFuture;

use crate::commit::{Author, CommitMessage, Guard, Replace, RowsCommit, even_if_dropped};
use crate::compact::Compactor;
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::folder_table::FolderWriter;
use crate::format::Format;
use crate::maintenance;
use crate::metadata::{Context, Selection};
use crate::options::TableKind;
use crate::predicate::Filter;
use crate::runtime::Patience;
use crate::scan::{is_incremental, travels_in_time};
use crate::spec::BATCH_IDENTIFIER;
use crate::storage::Scratch;
use crate::types::columns::Batch;
use crate::types::{Field, Fit, Literal};
use crate::write::{Input, Purpose, View, Writer, refuse_erasure};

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

/// What a commit did.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommitSummary {
    /// The snapshot that holds the rows; `None` if there was nothing to commit, or in a format table.
    pub snapshot_id: Option<i64>,
    /// The rows that were given.
    pub rows: u64,
}

/// An open write. It uses all cores by itself, so feed it one stream: of two rows with one key, the
/// later is the newer. Dropping it commits nothing, and deletes its files.
pub struct Write {
    pub(crate) context: Arc<Context>,
    pub(super) author: Author,
    pub(crate) input: Input,
    pub(crate) scratch: Arc<Scratch>,
    pub(super) writer: Writer,
    /// The writer has it only once a failure of storage can be taken for an outage.
    pub(super) patience: Patience,
    pub(crate) replace: Replace,
    /// Those that an overwrite's `PARTITION` clause names.
    pub(crate) named_partitions: Filter,
    /// Takes the rows of a format table, in place of `writer`.
    folder: Option<Box<FolderWriter>>,
    pub(crate) guard: Option<Guard>,
    /// Whether rows are refused if a column that they lack would be erased.
    pub(super) protects_columns: bool,
    compactor: Compactor,
    rows: u64,
    /// Set while buffered rows are on the move, so that an interrupted write cannot commit part.
    is_torn: bool,
    /// Set if this write creates the table.
    draft: Option<Draft>,
}

impl Write {
    pub(crate) fn begin(
        opened: &Arc<Context>,
        mode: WriteMode,
        draft: Option<Draft>,
    ) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            if travels_in_time(opened) || is_incremental(opened) {
                return Err(Error::invalid("an earlier version cannot be written to"));
            }
            let is_format = opened.kind() == TableKind::Format;
            let context = if draft.is_some() || is_format {
                opened.clone()
            } else {
                opened.refreshed().await?
            };
            if !is_format {
                check_writable(&context).await?;
            }
            let replaced = match mode {
                WriteMode::Append => None,
                WriteMode::Overwrite { partition } => Some(context.partition_filter(&partition)?),
            };
            let guard = draft.as_ref().and_then(Draft::guard);
            Ok(Self { draft, guard, ..Self::new(context, replaced)? })
        })
    }

    /// `replaced` makes it an overwrite, whose rows must pass that filter.
    pub(crate) fn new(context: Arc<Context>, replaced: Option<Filter>) -> Result<Self> {
        let is_format = context.kind() == TableKind::Format;
        let is_dynamic =
            context.options.dynamic_partition_overwrite() && !context.layout.partition.is_empty();
        let (replace, view) = match &replaced {
            None => (Replace::Nothing, View::Latest),
            Some(_) if is_dynamic => (Replace::Written, View::Replacing),
            Some(filter) => (Replace::These(Selection::matching(filter.clone())), View::Replacing),
        };
        let named_partitions = replaced.unwrap_or_default();
        let scratch = Arc::new(Scratch::new(&context.storage));
        Ok(Self {
            folder: is_format.then(|| FolderWriter::new(&context).map(Box::new)).transpose()?,
            author: Author::new(&context, i64::MIN),
            input: Input::new(&context, Purpose::Insert(named_partitions.clone()))?,
            writer: Writer::new(&context, &scratch, view),
            context,
            patience: Patience::default(),
            compactor: Compactor::default(),
            rows: 0,
            is_torn: false,
            scratch,
            replace,
            named_partitions,
            guard: None,
            protects_columns: false,
            draft: None,
        })
    }

    /// The bytes of rows that it may hold before it flushes: `write-buffer-size` at first.
    pub fn buffer_size(&self) -> usize {
        self.writer.budget
    }

    /// For an engine that draws the buffer from a memory pool of its own.
    pub fn set_buffer_size(&mut self, bytes: usize) {
        self.writer.budget = bytes;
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
            if self.protects_columns {
                refuse_erasure(&self.context, batch.schema_ref(), &accepted)?;
            }
            self.write_given(accepted, batch.num_rows()).await
        };
        let result = written.await;
        result.map_err(|error| self.context.blame(error))
    }

    async fn write_given(&mut self, rows: Batch, given: usize) -> Result<()> {
        if !self.input.key_deletes.incomplete(&rows)?.is_empty() {
            self.writer.key_deletes = Some(self.input.key_deletes.clone());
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
            match &mut self.folder {
                Some(folder) => folder.write(rows).await?,
                None => self.writer.write(rows).await?,
            }
            self.rows += given as u64;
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
        self,
        source: &str,
        from: Option<&str>,
        to: &str,
    ) -> Result<CommitSummary> {
        self.require_snapshots()?;
        self.commit_as(|message| message.with_position(source, from, to)).await
    }

    pub(super) fn require_snapshots(&self) -> Result<()> {
        match self.folder {
            Some(_) => Err(Error::unsupported("a format table has no checkpoints or positions")),
            None => Ok(()),
        }
    }

    pub(crate) async fn commit_as(
        self,
        complete: impl FnOnce(CommitMessage) -> CommitMessage + Send,
    ) -> Result<CommitSummary> {
        match self.draft.as_ref().is_some_and(Draft::is_first) {
            // Cut off between the schema and the snapshot, it would leave an empty table.
            true => even_if_dropped(Box::pin(self.commit_and_tidy(complete))).await,
            false => self.commit_and_tidy(complete).await,
        }
    }

    async fn commit_and_tidy(
        mut self,
        complete: impl FnOnce(CommitMessage) -> CommitMessage,
    ) -> Result<CommitSummary> {
        let committed = async {
            if let Some(folder) = self.folder.as_mut().filter(|_| !self.is_torn) {
                if let Some(draft) = &mut self.draft {
                    folder.flush().await?;
                    draft.store(&self.context).await?;
                }
                folder.commit(&self.replace, &self.named_partitions).await?;
                return Ok(CommitSummary { snapshot_id: None, rows: self.rows });
            }
            let message = complete(self.checkpoint(BATCH_IDENTIFIER).await?);
            let files = self.scratch.release();
            self.publish(message, Some(files)).await
        };
        let result = committed.await;
        if let Some(draft) = self.draft.as_mut().filter(|_| result.is_ok()) {
            draft.note_filled();
        }
        if let Err(error) = self.delete_files().await {
            tracing::warn!("uncommitted files stay behind: {error}");
        }
        result.map_err(|error| self.context.blame(error))
    }

    /// Deletes the files of rows that are neither committed nor prepared.
    pub async fn abort(mut self) -> Result<()> {
        self.delete_files().await.map_err(|error| self.context.blame(error))
    }

    /// Only at the end of the write.
    async fn delete_files(&mut self) -> Result<()> {
        if let Some(folder) = &self.folder {
            folder.discard().await;
        }
        // Dropping the writer cancels whatever it is still flushing.
        self.writer = Writer::new(&self.context, &self.scratch, View::Latest);
        let (table, files) = (&self.context.storage, self.scratch.release());
        if !files.is_empty() {
            table.delete(&files).await?;
        }
        match &self.draft {
            Some(draft) => draft.end(table, &files).await,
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
            let written = self.writer.checkpoint().await?;
            if let Some(draft) = &mut self.draft {
                self.context = draft.store(&self.context).await?;
            }
            (self.is_torn, self.author.identifier) = (false, identifier);
            let rows = std::mem::take(&mut self.rows);
            Ok(CommitMessage {
                author: self.author.clone(),
                rows,
                prepared_after: 0,
                table: 0,
                advance: None,
                written,
            })
        })
    }

    /// `own_files` is given for a message that nobody can commit again.
    pub(super) fn publish(
        &mut self,
        message: CommitMessage,
        own_files: Option<Vec<String>>,
    ) -> BoxFuture<'_, Result<CommitSummary>> {
        Box::pin(async move {
            let context = self.context.clone();
            let CommitMessage { author, rows, prepared_after, written, advance, .. } = message;
            let mut proposal = RowsCommit::new(&context, written, self.replace.clone());
            proposal.guard = self.guard.clone();
            proposal.advance = advance;
            proposal.once = own_files.is_none().then(|| (author.clone(), prepared_after));
            let snapshot = proposal.run(&author, own_files.unwrap_or_default()).await?;
            if proposal.met_rival_keys || proposal.committed_in.is_some() {
                self.writer.forget_index();
            }

            // The table may have been switched to another mode since the write began.
            let snapshot_id =
                snapshot.as_ref().map(|snapshot| snapshot.id).or(proposal.committed_in);
            let mut current = context.clone();
            let compacted = async {
                if snapshot.is_some_and(|snapshot| snapshot.schema_id != context.stored.id) {
                    current = context.refreshed().await?;
                }
                let emits_changelog = matches!(self.replace, Replace::Nothing);
                // An edit of an append table costs what its files do, and leaves the others alone.
                let is_edit = matches!(self.replace, Replace::Rows(_));
                let files = if is_edit { &[][..] } else { &proposal.written.data };
                self.compactor.after_commit(&current, &author, files, emits_changelog).await
            };
            if let Err(error) = compacted.await {
                tracing::warn!(
                    "the rows are committed, but not compacted: {}",
                    context.blame(error)
                );
            }
            if snapshot_id.is_some() {
                maintenance::after_commit(&current, author.identifier == BATCH_IDENTIFIER).await;
            }
            Ok(CommitSummary { snapshot_id, rows })
        })
    }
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
