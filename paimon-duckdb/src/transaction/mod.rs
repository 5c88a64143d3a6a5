//! One transaction of DuckDB: the versions that it reads, and what it is to commit.
//!
//! Outside `BEGIN`, a statement commits by itself. Within it, everything waits for `COMMIT`.

mod create;
mod work;

use std::ops::Deref;
use std::sync::Arc;

use futures::lock::{Mutex, MutexGuard};
use paimon_core::{Edit, Error, ErrorKind, Identifier, Pins, Result, SchemaChange, Table, Write};
use work::{Database, Old, Rows, Work};
pub(crate) use work::{Fate, Opening, Stored};

use crate::bridge::ffi::Host;
use crate::bridge::{Answer, awaited};
use crate::invalid;
use crate::lake::Lake;
use crate::session::{Catalogs, Session};

/// Clones are the same transaction.
#[derive(Clone)]
pub(crate) struct Transaction(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) catalogs: Catalogs,
    pub(crate) is_explicit: bool,
    pins: Pins,
    /// `None` once it has ended.
    work: Mutex<Option<Work>>,
}

impl Deref for Transaction {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Transaction {
    pub(crate) fn new(catalogs: Catalogs, is_explicit: bool) -> Self {
        let (pins, work) = (Pins::default(), Mutex::new(Some(Work::default())));
        Self(Arc::new(Shared { catalogs, is_explicit, pins, work }))
    }

    pub(crate) fn session(&self, host: Host) -> Box<Session> {
        Box::new(Session { transaction: self.clone(), host })
    }

    /// Does nothing the second time.
    pub(crate) fn commit(&self) -> Answer<()> {
        awaited(async { self.work.lock().await.take().unwrap_or_default().commit().await })
    }

    pub(crate) fn roll_back(&self) -> Answer<()> {
        awaited(async { self.work.lock().await.take().unwrap_or_default().abort().await })
    }

    pub(crate) fn pinned(&self, table: &Table) -> Result<Table> {
        table.with_pins(&self.pins)
    }

    /// With the transaction's own changes.
    pub(crate) async fn for_reading(&self, table: &Table) -> Result<Table> {
        match &open(&mut self.work.lock().await)?.rows {
            Some(rows) => table.within(&rows.pending),
            None => Ok(table.clone()),
        }
    }

    /// The table to begin a write or an edit on.
    pub(crate) async fn for_writing(&self, table: &Table, opening: &mut Opening) -> Result<Table> {
        let mut work = self.work.lock().await;
        let work = open(&mut work)?;
        match &work.rows {
            Some(rows) if table.is_changed_by(&rows.pending) => table.within(&rows.pending),
            _ if !self.is_explicit => Ok(table.clone()),
            _ => {
                work.require_nothing(format_args!("write to {}", table.name()))?;
                let rows = opening.rows.insert(Rows::begin(table).await?);
                table.within(&rows.pending)
            }
        }
    }

    /// Gives how many rows it has.
    pub(crate) async fn take_write(&self, opening: Opening, write: Write) -> Result<u64> {
        self.take(opening, async |rows| match rows {
            Some(rows) => rows.pending.add_write(write).await,
            None => Ok(write.commit().await?.rows),
        })
        .await
    }

    pub(crate) async fn take_edit(&self, opening: Opening, edit: Edit) -> Result<u64> {
        self.take(opening, async |rows| rows.ok_or_else(ended)?.pending.add_edit(edit).await).await
    }

    async fn take(
        &self,
        mut opening: Opening,
        add: impl AsyncFnOnce(Option<&mut Rows>) -> Result<u64>,
    ) -> Result<u64> {
        self.change(async |work| match add(opening.rows.as_mut().or(work.rows.as_mut())).await {
            Ok(count) => work.adopt(opening).await.map(|()| count),
            Err(error) => opening.abort().await.and(Err(error)),
        })
        .await
    }

    /// With `cascade` it is dropped, and otherwise created.
    pub(crate) async fn change_database(
        &self,
        lake: &Lake,
        name: &str,
        cascade: Option<bool>,
    ) -> Result<()> {
        self.change(async |work| {
            let verb = if cascade.is_some() { "drop" } else { "create" };
            work.require_nothing(format_args!("{verb} database {name}"))?;
            work.database = Some(Database { name: name.into(), cascade });
            work.enter(lake);
            Ok(())
        })
        .await
    }

    pub(crate) async fn alter(
        &self,
        lake: &Lake,
        name: &Identifier,
        mut changes: Vec<SchemaChange>,
    ) -> Result<()> {
        if !self.is_explicit {
            return lake.catalog.alter_table(name, &changes).await;
        }
        self.change(async |work| {
            if let Some(new) = work.new.as_mut().filter(|new| new.name == *name && !new.may_join)
                && changes.iter().all(|change| matches!(change, SchemaChange::SetComment { .. }))
            {
                new.comments.append(&mut changes);
                return Ok(());
            }
            match &work.old {
                Some(Old { name: own, fate: Fate::Altered(earlier, _) }) if own == name => {
                    changes = [earlier.clone(), changes].concat();
                }
                _ => work.require_nothing(format_args!("alter {name}"))?,
            }
            let seen = match &work.seen {
                Some(earlier) => earlier.clone(),
                None => lake.catalog.table(name).await?,
            };
            let altered = seen.as_altered(&changes).await?;
            work.seen = Some(seen);
            work.old = Some(Old { name: name.clone(), fate: Fate::Altered(changes, altered) });
            work.enter(lake);
            Ok(())
        })
        .await
    }

    /// Renames or drops a table.
    pub(crate) async fn decide(&self, lake: &Lake, name: &Identifier, fate: Fate) -> Result<()> {
        if name.table.contains('$') || matches!(&fate, Fate::Renamed(to) if to.table.contains('$'))
        {
            return Err(invalid("a name with `$` is that of a system table or a branch"));
        }
        self.change(async |work| work.decide(lake, name, fate).await).await
    }

    pub(crate) async fn stored(&self, lake: &Lake, name: &Identifier) -> Stored {
        match self.work.lock().await.as_ref().filter(|work| work.is_in(lake)) {
            Some(work) => work.stored(name),
            None => Stored::As(name.clone()),
        }
    }

    /// The table that a `COPY` of this transaction is to create in a folder.
    pub(crate) async fn created_at(&self, path: &str) -> Option<Table> {
        let work = self.work.lock().await;
        let work = work.as_ref().filter(|work| work.new_folder.as_deref() == Some(path))?;
        work.rows.as_ref().map(|rows| rows.table.clone())
    }

    pub(crate) async fn adjust_databases(&self, lake: &Lake, names: &mut Vec<String>) {
        let work = self.work.lock().await;
        if let Some(Database { name, cascade }) =
            work.as_ref().filter(|w| w.is_in(lake)).and_then(|w| w.database.as_ref())
        {
            names.retain(|other| other != name);
            names.extend(cascade.is_none().then(|| name.clone()));
        }
    }

    pub(crate) async fn adjust_tables(&self, lake: &Lake, database: &str, names: &mut Vec<String>) {
        if let Some(work) = self.work.lock().await.as_ref().filter(|work| work.is_in(lake)) {
            work.adjust_tables(database, names);
        }
    }

    /// Outside `BEGIN` it commits at once, so that an error is the statement's.
    async fn change<T>(&self, step: impl AsyncFnOnce(&mut Work) -> Result<T>) -> Result<T> {
        let mut work = self.work.lock().await;
        let work = open(&mut work)?;
        let outcome = step(work).await?;
        if !self.is_explicit {
            std::mem::take(work).commit().await?;
        }
        Ok(outcome)
    }
}

fn open<'a>(work: &'a mut MutexGuard<'_, Option<Work>>) -> Result<&'a mut Work> {
    work.as_mut().ok_or_else(ended)
}

fn ended() -> Error {
    Error::new(ErrorKind::Conflict, "the transaction that planned this statement has ended")
}
