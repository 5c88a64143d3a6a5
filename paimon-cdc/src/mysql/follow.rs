//! Reads the log into the lake, and copies the tables that need it between transactions.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::copy::Copying;
use super::log::{Item, Log};
use super::position::Position;
use super::server::Server;
use super::table::Followed;
use crate::sync::{Lake, SourceName, SyncRequest, TableId};

/// After this, a table that no snapshot could be placed for is reported.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Follower<'a> {
    pub server: Server,
    pub lake: &'a mut Lake,
    pub request: &'a SyncRequest,
    pub log: Log,
    /// Those that have a definition, whether or not the lake takes their rows now.
    pub tables: HashMap<SourceName, Followed>,
    /// For each table, those that its foreign keys' actions reach.
    pub dependents: HashMap<SourceName, Vec<SourceName>>,
    /// Tables that the log still names, although they are gone at this position.
    absent: HashMap<SourceName, Position>,
    unplaced_since: Option<Instant>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        server: Server,
        lake: &'a mut Lake,
        request: &'a SyncRequest,
        log: Log,
    ) -> Self {
        let (tables, dependents, absent) = Default::default();
        let mut follower =
            Self { server, lake, request, log, tables, dependents, absent, unplaced_since: None };
        follower.load(&follower.lake.tables());
        follower
    }

    /// Takes what the lake has stored of these tables.
    fn load(&mut self, tables: &[TableId]) {
        for id in
            tables.iter().copied().filter(|id| self.lake.is_following(*id)).collect::<Vec<_>>()
        {
            match Followed::stored(self.lake, id) {
                Some(table) => _ = self.tables.insert(self.lake.name(id).clone(), table),
                None => self.lake.request_copy(id, "its stored definition cannot be read"),
            }
        }
        self.dependents.clear();
        for (name, table) in &self.tables {
            for cascade in &table.definition.cascades {
                self.dependents.entry(cascade.from.clone()).or_default().push(name.clone());
            }
        }
    }

    /// `goal` is the end of the log when the run began.
    pub(super) async fn run(&mut self, mut goal: Position) -> Result<()> {
        // Up to the goal, the log may show that a table which seems new has only been renamed.
        self.follow(Some(&goal)).await?;
        if !self.lake.is_stopping() {
            self.server.tables().await?.iter().for_each(|name| _ = self.lake.table(name));
            goal = self.copy(self.lake.wanted_copies()).await?.unwrap_or(goal);
        }
        self.follow(self.request.once.then_some(&goal)).await?;
        while let (false, wanted @ [_, ..]) = (self.lake.is_stopping(), &*self.lake.wanted_copies())
        {
            self.copy(wanted.into()).await?;
        }
        self.lake.caught_up();
        self.commit().await
    }

    /// Ends between transactions.
    async fn follow(&mut self, goal: Option<&Position>) -> Result<()> {
        let mut is_idle = false;
        loop {
            let item = if self.log.is_between_transactions() {
                if self.lake.is_stopping()
                    || goal.is_some_and(|goal| self.log.position.covers(goal))
                {
                    return Ok(());
                }
                let is_due = self.lake.is_due();
                if is_due {
                    self.commit().await?;
                }
                if is_due || is_idle {
                    self.copy(self.lake.due_copies()).await?;
                }
                tokio::select! {
                    biased;
                    item = self.log.next() => item?,
                    () = self.lake.wake() => continue,
                }
            } else {
                self.log.next().await?
            };
            is_idle = matches!(item, Item::Idle);
            match item {
                Item::Rows(event) => self.take_rows(&event).await?,
                Item::Query(query) => {
                    let statement = self.server.statement(&query).await?;
                    self.take_statement(&statement).await?;
                    self.server.hang_up().await;
                }
                Item::Unclear(tables, why) => {
                    let names = tables
                        .map_or_else(|| self.tables.keys().cloned().collect(), Vec::from_iter);
                    names.iter().for_each(|name| self.copy_again(name, why));
                }
                Item::End(time) => self.lake.end_transaction(Some(time)),
                Item::Moved => self.lake.end_transaction(None),
                Item::Idle => self.lake.caught_up(),
            }
        }
    }

    async fn commit(&mut self) -> Result<()> {
        self.lake.commit(&self.log.position.to_string()).await
    }

    /// Gives the position of the last copy.
    async fn copy(&mut self, tables: Vec<TableId>) -> Result<Option<Position>> {
        if tables.is_empty() {
            self.server.hang_up().await;
            return Ok(None);
        }
        self.commit().await?;
        let (server, mapping) = (&mut self.server, &self.request.type_mapping);
        let mut copying =
            Copying { server, lake: self.lake, mapping, absent: Vec::new(), reached: None };
        copying.copy(&tables).await?;
        let Copying { absent, reached, .. } = copying;
        self.absent.retain(|_, until| !self.log.position.covers(until));
        if !absent.is_empty() {
            let until = self.server.settled().await?;
            absent.iter().for_each(|name| _ = self.tables.remove(name));
            self.absent.extend(absent.into_iter().map(|name| (name, until.clone())));
        }
        self.server.hang_up().await;
        self.load(&tables);
        self.mind_unplaced(&tables).await;
        Ok(reached)
    }

    async fn mind_unplaced(&mut self, tried: &[TableId]) {
        let Some(id) = self.lake.wanted_copies().into_iter().find(|id| tried.contains(id)) else {
            self.unplaced_since = None;
            return;
        };
        if self.unplaced_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            let name = self.lake.name(id);
            tracing::warn!("{name} is not copied yet: it has changed too much at every try");
            self.unplaced_since = None;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    /// The table, unless it is left out or has the open transaction already. A new one awaits its copy.
    pub(super) fn table(&mut self, name: &SourceName) -> Option<TableId> {
        if let Some(table) = self.tables.get_mut(name) {
            table.ahead.take_if(|ahead| self.log.position.covers(ahead));
            let is_held = table.ahead.as_ref().is_some_and(|ahead| self.log.is_held_at(ahead));
            return (!is_held || !self.lake.is_following(table.id)).then_some(table.id);
        }
        let is_absent = self.absent.get(name).is_some_and(|until| self.log.is_held_at(until));
        if is_absent || !self.server.serves(&name.database) { None } else { self.lake.table(name) }
    }

    pub(super) fn copy_again(&mut self, name: &SourceName, why: impl std::fmt::Display) {
        if let Some(id) = self.table(name) {
            self.lake.request_copy(id, why);
        }
    }
}
