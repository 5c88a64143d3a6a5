//! A table that is written to before it exists.
//!
//! Creating it first and dropping it after a failure would leave it behind after a crash, and could
//! drop rows that another writer had committed to it meanwhile.
//!
//! Its schema and its first snapshot are still two files, and a REST server creates it before any
//! row is written. The file [`UNFILLED`] spans that time, so that a table that a crash has left
//! empty is told from one that is meant to be.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use crate::commit::Guard;
use crate::error::{Error, ErrorKind, Result};
use crate::maintenance::UNFILLED;
use crate::metadata::{Context, Selection, Snapshot, schemas, snapshots};
use crate::storage::Storage;

#[derive(Debug, Clone)]
pub(crate) enum Home {
    Folder,
    Catalog(Arc<dyn Registration>),
}

/// The name and the definition that a table is to have in a catalog.
#[async_trait]
pub(crate) trait Registration: Send + Sync + std::fmt::Debug {
    async fn create(&self) -> Result<()>;

    async fn drop_table(&self) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Missing,
    /// A server has created it for this write.
    Provisional,
    Created,
    Filled,
}

#[derive(Debug, Clone)]
pub(crate) struct Draft {
    home: Home,
    progress: Progress,
    /// Whether its rows must be the table's first, as those of `CREATE TABLE AS` must.
    is_first: bool,
    is_marked: bool,
    /// An empty folder that was there before is the user's, and stays after a failure.
    had_folder: bool,
}

/// Whether the table was created with rows, which have not been committed.
pub(crate) async fn is_unfilled(folder: &Storage) -> Result<bool> {
    Ok(folder.exists(UNFILLED).await? && snapshots::ids(folder).await?.is_empty())
}

impl Draft {
    pub(crate) async fn begin(table: &Context, home: Home, progress: Progress) -> Result<Self> {
        let folder = &table.storage;
        let had_folder = folder.is_local() && folder.is_folder().await?;
        let is_marked = progress == Progress::Created;
        let mut draft = Self { home, progress, is_first: true, is_marked, had_folder };
        if progress == Progress::Provisional {
            draft.mark(table).await?;
        }
        Ok(draft)
    }

    /// For a write that would as well add its rows to a table that exists.
    pub(crate) fn among_rivals(self) -> Self {
        Self { is_first: false, ..self }
    }

    pub(crate) fn is_first(&self) -> bool {
        self.is_first
    }

    /// Makes the commit fail if a rival's rows have come first.
    pub(crate) fn guard(&self, draft: &Context) -> Option<Guard> {
        self.is_first
            .then(|| Guard::on_partitions(Snapshot::new(draft, None), Selection::default()))
    }

    /// Creates the table if that is still to do, and gives the context to commit under.
    pub(crate) async fn store(&mut self, draft: &Arc<Context>) -> Result<Arc<Context>> {
        let context = match self.progress {
            Progress::Missing => {
                draft.controls.gate.pass()?;
                Box::pin(self.create(draft)).await?
            }
            _ => draft.clone(),
        };
        self.progress = Progress::Created;
        Ok(context)
    }

    pub(crate) fn note_filled(&mut self) {
        self.progress = Progress::Filled;
    }

    /// Tidies up at the end of the write, which has deleted these uncommitted files.
    pub(crate) async fn end(&self, table: &Storage, files: &[String]) -> Result<()> {
        match (self.progress, &self.home) {
            (Progress::Filled, _) if self.is_marked => table.delete(&[UNFILLED.into()]).await,
            (Progress::Provisional, Home::Catalog(registration)) => {
                // The server deletes the folder, where a rival or the user may have files.
                let is_other = |path: &str| path != UNFILLED && !path.starts_with("schema/");
                match table.find_file(is_other).await? {
                    Some(_) => Ok(()),
                    None => registration.drop_table().await,
                }
            }
            (Progress::Missing, _) => {
                let folders = files.iter().filter_map(|file| Some(file.rsplit_once('/')?.0.into()));
                let folders = folders.chain((!self.had_folder).then(String::new));
                table.delete_empty_folders(folders.collect()).await
            }
            _ => Ok(()),
        }
    }

    async fn mark(&mut self, draft: &Context) -> Result<()> {
        self.is_marked = draft.kind().has_snapshots();
        match self.is_marked {
            true => draft.storage.write_new(UNFILLED, Bytes::new()).await,
            false => Ok(()),
        }
    }

    async fn create(&mut self, draft: &Arc<Context>) -> Result<Arc<Context>> {
        if self.is_first {
            self.mark(draft).await?;
        }
        let created = self.create_or_join(draft).await;
        let is_unclear =
            |e: &Error| matches!(e.kind(), ErrorKind::Storage | ErrorKind::OutcomeUnknown);
        if self.is_marked && created.as_ref().is_err_and(|error| !is_unclear(error)) {
            draft.storage.discard(vec![UNFILLED.into()]).await;
        }
        created
    }

    /// A rival's table of the same definition serves as well, because the files fit it.
    async fn create_or_join(&self, draft: &Arc<Context>) -> Result<Arc<Context>> {
        let folder = &draft.storage;
        let is_new = match &self.home {
            Home::Folder => schemas::create(folder, &draft.stored).await?,
            Home::Catalog(registration) => match registration.create().await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
                other => other.map(|()| true)?,
            },
        };
        let has_snapshots = draft.kind().has_snapshots();
        if !is_new && self.is_first && (!has_snapshots || !snapshots::ids(folder).await?.is_empty())
        {
            return Err(Error::already_exists("another writer created it meanwhile"));
        }
        if !has_snapshots {
            return Ok(draft.clone());
        }
        let stored = schemas::read(folder, 0).await?;
        if stored.definition != draft.stored.definition {
            return Err(Error::conflict(
                "another writer created it meanwhile, with another definition",
            ));
        }
        draft.with(Arc::new(stored), draft.dynamic_options.clone())
    }
}
