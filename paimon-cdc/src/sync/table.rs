//! One table of the lake with its open write.

use anyhow::{Result, anyhow};
use arrow::array::RecordBatch;
use paimon_core::{
    Catalog, Error, ErrorKind, Identifier, MergeRules, Patience, Schema, Table, Write, WriteMode,
};

use super::source::{Overtaken, outage};

/// What all open writes share, unless a table sets `write-buffer-size`. A stream fills any buffer,
/// and gains little from a larger one.
const WRITE_BUFFERS: usize = 64 << 20;
const SMALLEST_BUFFER: usize = 1 << 20;

pub(crate) struct LakeTable {
    pub table: Table,
    pub rules: MergeRules,
    write: Option<Write>,
    /// Whether the open write replaces all rows.
    replaces: bool,
    patience: Patience,
}

/// The position that a commit moves.
pub(crate) struct Step<'a> {
    /// The name that it is stored under.
    pub key: &'a str,
    pub from: Option<&'a str>,
    pub to: &'a str,
    /// What `$snapshots` shows as the commit's user and identifier.
    pub user: &'a str,
    pub identifier: i64,
}

impl LakeTable {
    /// `None` if there is no such table.
    pub(crate) async fn open(
        catalog: &dyn Catalog,
        name: &Identifier,
        patience: &Patience,
    ) -> Result<Option<Self>> {
        match patience.wait_out(|| catalog.table(name)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => Self::of(found?, patience).map(Some),
        }
    }

    /// Opens it instead if someone else has just created it.
    pub(crate) async fn create(
        catalog: &dyn Catalog,
        name: &Identifier,
        schema: Schema,
        patience: &Patience,
    ) -> Result<Self> {
        let table = match catalog.create_table(name, schema).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => catalog.table(name).await,
            created => created,
        };
        Self::of(table?, patience)
    }

    pub(crate) fn of(table: Table, patience: &Patience) -> Result<Self> {
        let (rules, patience) = (MergeRules::of(table.schema())?, patience.clone());
        Ok(Self { table, rules, write: None, replaces: false, patience })
    }

    /// For a table as it will be altered just before its next commit, which replaces all rows.
    pub(super) async fn ahead_of_alteration(table: Table, patience: &Patience) -> Result<Self> {
        let mut write = table.begin_replacement().await?;
        write.set_patience(patience.clone());
        Ok(Self { write: Some(write), replaces: true, ..Self::of(table, patience)? })
    }

    pub(crate) fn schema(&self) -> &Schema {
        self.table.schema()
    }

    /// The open write, as one of `writers` that take rows now.
    pub(crate) async fn write(&mut self, writers: usize) -> Result<&mut Write> {
        let mut write = match self.write.take() {
            Some(write) => write,
            None => self.begin().await?,
        };
        if !self.schema().options.contains_key("write-buffer-size") {
            write.set_buffer_size((WRITE_BUFFERS / writers.max(1)).max(SMALLEST_BUFFER));
        }
        Ok(self.write.insert(write))
    }

    async fn begin(&self) -> Result<Write> {
        let begin = || async {
            if !self.replaces {
                return self.table.begin_write(WriteMode::Append).await;
            }
            let whole = [("dynamic-partition-overwrite".to_owned(), "false".to_owned())];
            let table = self.table.with_options(whole.into()).await?;
            table.begin_write(WriteMode::Overwrite { partition: Vec::new() }).await
        };
        let mut write = self.patience.wait_out(begin).await?;
        write.set_patience(self.patience.clone());
        write.retract_stored_rows();
        Ok(write)
    }

    /// Drops the rows since the last commit. The next commit replaces all rows if `replaces` is set.
    pub(crate) fn restart(&mut self, replaces: bool) {
        (self.write, self.replaces) = (None, replaces);
    }

    /// Whether it has only refused the last rows. A write that has failed fails for no rows too.
    pub(crate) async fn is_sound(&mut self) -> bool {
        let nothing = RecordBatch::new_empty(self.schema().to_arrow());
        match &mut self.write {
            Some(write) => write.write(nothing).await.is_ok(),
            None => true,
        }
    }

    pub(crate) fn replaces(&self) -> bool {
        self.replaces
    }

    /// Commits the rows so far. Unless `goes_on`, it also waits for compaction and ends the write.
    pub(crate) async fn commit(&mut self, step: Step<'_>, goes_on: bool) -> Result<()> {
        let Step { key, from, to, user, identifier } = step;
        let mut write = match self.write.take() {
            Some(write) => write,
            None => self.begin().await?,
        };
        write.set_commit_user(user)?;
        let committed = if std::mem::take(&mut self.replaces) || !goes_on {
            write.commit_with_position(key, from, to).await
        } else {
            let message = write.prepare_commit(identifier).await?.with_position(key, from, to);
            let committed = write.commit_prepared(message).await;
            self.write = Some(write);
            committed
        };
        match committed {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                Err(self.explain(error, key, from).await)
            }
            committed => Ok(committed.map(drop)?),
        }
    }

    async fn explain(&self, conflict: Error, key: &str, from: Option<&str>) -> anyhow::Error {
        match self.table.source_position(key).await {
            Ok(Some(stored)) if Some(&*stored) != from => {
                anyhow!(Overtaken).context(format!("table {}", self.table.name()))
            }
            _ => outage(conflict),
        }
    }

    /// Lands the compaction in the background. Every row must be committed.
    pub(crate) async fn close(&mut self) {
        if let Some(write) = self.write.take().filter(|_| !self.replaces)
            && let Err(error) = write.commit().await
        {
            tracing::warn!("the rows are committed, but not compacted: {error}");
        }
    }
}
