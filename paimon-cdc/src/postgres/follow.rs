//! Reads the log into the lake. Between transactions it commits, looks at the catalog, and copies.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep_until};

use super::Server;
use super::changes::{Change, Fault, Layout};
use super::connection::Connection;
use super::log::Log;
use super::tables::{Followed, Survey};
use super::wire::{Fields, Lsn};
use crate::sync::{Lake, outage};

pub(super) struct Follower<'a> {
    pub server: Arc<Server>,
    pub lake: &'a mut Lake,
    pub connection: Connection,
    pub tables: HashMap<u32, Followed>,
    pub layouts: HashMap<u32, Layout>,
    pub survey: Survey,
    /// Every transaction that commits before this has been read.
    pub position: Lsn,
    /// The position of the lake's last round.
    pub stored: Lsn,
    /// What the slot may drop.
    pub confirmed: Lsn,
    /// Up to here the log is confirmed, or has only this job's own note.
    pub settled: Lsn,
    /// With `--once`, where to end.
    pub goal: Option<Lsn>,
    /// The place and the time of the open transaction's commit.
    pub transaction: Option<(Lsn, i64)>,
    /// The table of the last message, if that gave a layout.
    pub described: Option<u32>,
    pub log: Option<Log>,
}

impl Follower<'_> {
    pub(super) async fn run(mut self) -> Result<()> {
        let (began, mut has_copied) = (Instant::now(), false);
        while !self.lake.is_stopping() || self.transaction.is_some() {
            if self.transaction.is_none() {
                self.keep_up().await?;
                let due = self.lake.due_copies();
                if let Some(position) = self.copy(due).await? {
                    // The other tables catch up with the copies, so that all end at one position.
                    self.goal =
                        self.goal.map(|goal| if has_copied { goal } else { goal.max(position) });
                    has_copied = true;
                }
                if self.lake.is_stopping() {
                    break;
                }
                if self.goal.is_some_and(|goal| self.position >= goal) {
                    self.finish_once(began).await?;
                    break;
                }
            }
            self.read().await?;
        }
        self.commit().await?;
        if let Some(log) = self.log {
            log.close().await;
        }
        self.connection.close().await;
        Ok(())
    }

    /// Handles what has arrived, or waits until something else is due.
    async fn read(&mut self) -> Result<()> {
        let log = match &mut self.log {
            Some(log) => log,
            none => none.insert(Log::open(&self.server, self.position, self.confirmed).await?),
        };
        let is_between = self.transaction.is_none();
        let next_look = self.survey.next_look.max(Instant::now() + Duration::from_millis(200));
        let chunk = tokio::select! {
            biased;
            chunk = log.next() => chunk?,
            () = self.lake.wake(), if is_between => return self.commit().await,
            () = sleep_until(next_look), if is_between => return Ok(()),
        };
        let Some(chunk) = chunk else {
            self.log = None;
            return if is_between {
                Ok(())
            } else {
                Err(outage(anyhow!("the log had to wait for too long")))
            };
        };
        let (mut messages, mut change) = (Fields(&chunk.bytes), Change::default());
        while let Some((tag, mut fields)) = messages.message() {
            match (tag == b'd').then(|| fields.byte()).transpose()? {
                Some(b'w') => {
                    fields.bytes(24)?;
                    self.handle(fields, &mut change).await?;
                }
                Some(b'k') if self.transaction.is_none() => {
                    self.reach(fields.lsn()?, None).await?;
                    if !self.survey.is_pending() {
                        self.lake.caught_up();
                    }
                }
                _ => {}
            }
            if self.transaction.is_none() && self.has_other_work() {
                break;
            }
        }
        let read = chunk.bytes.len() - messages.0.len();
        self.log.iter_mut().zip([chunk]).for_each(|(log, chunk)| log.put_back(chunk, read));
        Ok(())
    }

    fn has_other_work(&self) -> bool {
        self.lake.is_stopping()
            || self.survey.has_work(self.position)
            || self.goal.is_some_and(|goal| self.position >= goal)
    }

    async fn handle<'m>(&mut self, mut fields: Fields<'m>, change: &mut Change<'m>) -> Result<()> {
        let tag = fields.byte()?;
        let described = if tag == b'Y' { self.described } else { self.described.take() };
        match tag {
            b'B' => self.transaction = Some((fields.lsn()?, fields.time()?)),
            b'C' => {
                fields.bytes(9)?;
                let time = self.transaction.take().map(|(_, time)| time);
                Box::pin(self.reach(fields.lsn()?, time)).await?;
            }
            b'R' => {
                let oid = fields.int()?;
                self.describe(oid, Layout::read(fields)?, described);
                self.described = Some(oid);
            }
            b'I' | b'U' | b'D' => self.change(tag, fields, change).await?,
            b'T' => {
                let count = fields.int()?;
                fields.byte()?;
                for _ in 0..count {
                    let table = self.tables.get(&fields.int()?).filter(|table| self.is_news(table));
                    if let Some(id) = table.map(|table| table.id) {
                        Box::pin(self.lake.truncate(id)).await?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the lake lacks the open transaction's changes to a table, and takes them.
    #[inline]
    pub(super) fn is_news(&self, table: &Followed) -> bool {
        self.transaction.is_some_and(|(commit, _)| commit >= table.position)
            && self.lake.is_following(table.id)
    }

    async fn change<'m>(
        &mut self,
        tag: u8,
        mut fields: Fields<'m>,
        change: &mut Change<'m>,
    ) -> Result<()> {
        let oid = fields.int()?;
        let mut found = self.tables.get(&oid).filter(|table| self.is_news(table));
        if found.is_some_and(|table| table.decoder.is_none()) {
            Box::pin(self.check_layout(oid)).await?;
            found = self.tables.get(&oid).filter(|table| self.is_news(table));
        }
        let Some((table, decoder)) = found.and_then(|table| Some((table, table.decoder.as_ref()?)))
        else {
            return Ok(());
        };
        change.read(fields, decoder.forms.len())?;
        let rows = self.lake.rows(table.id)?;
        rows.set_time(self.transaction.map_or(0, |(_, time)| time));
        match decoder.push(tag, change, rows) {
            Ok(()) if rows.is_full() => Box::pin(self.lake.flush(table.id)).await?,
            Ok(()) => {}
            Err(Fault::Misfit(column, misfit)) => {
                let name = table.definition.iter().map(|it| &it.columns[column].name).next();
                let why =
                    format!("column `{}`: {misfit}", name.context("a table has no definition")?);
                match decoder.forms[column].overflow("").is_some() {
                    true => self.lake.request_copy(table.id, why),
                    false => self.lake.stop(table.id, why),
                }
            }
            Err(Fault::LacksOldRow) => {
                let name = self.lake.name(table.id);
                let why = format!(
                    "its key or its merge engine needs whole old rows; give {name} REPLICA IDENTITY FULL"
                );
                self.lake.stop(table.id, why);
            }
        }
        Ok(())
    }

    /// The log has been read up to `position`, and no transaction is open.
    async fn reach(&mut self, position: Lsn, time: Option<i64>) -> Result<()> {
        if position > self.position {
            self.position = position;
            self.lake.end_transaction(time);
        }
        if self.lake.is_due() && !self.lake.is_stopping() { self.commit().await } else { Ok(()) }
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        let position = self.position;
        if self.lake.commit_changes(&position.to_string()).await? {
            self.stored = position;
        } else if self.lake.has_unstored_gaps() {
            // No table is left to store them in. The slot gets ahead of the lake, which tells the same.
        } else if position > self.settled {
            self.settled = self.server.vouch(&mut self.connection, self.stored, position).await?;
        } else {
            return Ok(());
        }
        (self.confirmed, self.settled) = (position, self.settled.max(position));
        self.log.iter().for_each(|log| log.confirm(position));
        Ok(())
    }
}
