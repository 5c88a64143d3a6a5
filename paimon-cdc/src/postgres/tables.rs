//! Keeps the lake's tables in step with the catalog: new, renamed, altered and dropped ones.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::catalog::{self, Listed};
use super::changes::{Decoder, Layout};
use super::definition::{Definition, Feed};
use super::follow::Follower;
use super::snapshot::Snapshot;
use super::wire::Lsn;
use crate::sync::TableId;

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// Looking at a large catalog may take only this share of the server's time.
const LOOK_SHARE: u32 = 50;
/// How long a session may keep its counts of changed rows to itself.
const COUNT_DELAY: Duration = Duration::from_secs(11);

pub(super) struct Followed {
    pub id: TableId,
    /// `None` until its first copy.
    pub definition: Option<Definition>,
    /// The lake has its transactions that commit before this.
    pub position: Lsn,
    /// Set once its layout in the log is known to be that of its definition.
    pub decoder: Option<Decoder>,
    /// The partitions that the log has named since then.
    partitions: Vec<u32>,
    /// When its definition was read from the catalog, if in this run.
    seen: Option<Instant>,
    was_copied: bool,
}

/// The last look at the catalog.
pub(super) struct Survey {
    /// The tables that are taken.
    tables: Vec<Listed>,
    digest: String,
    taken_at: Instant,
    /// Set until it is applied, which waits for the log to come this far.
    position: Option<Lsn>,
    pub next_look: Instant,
}

impl Followed {
    pub(super) fn new(id: TableId, definition: Option<Definition>, position: Lsn) -> Self {
        Self {
            id,
            definition,
            position,
            decoder: None,
            partitions: Vec::new(),
            seen: None,
            was_copied: false,
        }
    }
}

impl Survey {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            tables: Vec::new(),
            digest: String::new(),
            taken_at: now,
            position: None,
            next_look: now,
        }
    }

    pub(super) fn is_pending(&self) -> bool {
        self.position.is_some()
    }

    pub(super) fn has_work(&self, reached: Lsn) -> bool {
        self.position.is_some_and(|position| position <= reached)
            || self.next_look <= Instant::now()
    }
}

impl Follower<'_> {
    /// Call it between transactions.
    pub(super) async fn keep_up(&mut self) -> Result<()> {
        if self.survey.next_look <= Instant::now() {
            self.look().await?;
        }
        if self.survey.position.take_if(|position| *position <= self.position).is_some() {
            self.apply_survey().await?;
        }
        Ok(())
    }

    async fn look(&mut self) -> Result<()> {
        let began = Instant::now();
        let digest =
            catalog::digest(&mut self.connection, &self.survey.tables, &self.server).await?;
        self.survey.next_look = Instant::now() + BETWEEN_LOOKS.max(began.elapsed() * LOOK_SHARE);
        if digest == self.survey.digest {
            return Ok(());
        }
        let (tables, taken_at) = self.publish(None).await?;
        // One that waits for the log is not replaced, or under steady DDL none would ever be applied.
        if self.survey.position.is_none() {
            let end = super::end_of_log(&mut self.connection).await?;
            let (position, is_first) = (Some(end), self.survey.digest.is_empty());
            self.goal = self.goal.map(|goal| if is_first { goal.max(end) } else { goal });
            self.survey =
                Survey { tables, digest, taken_at, position, next_look: self.survey.next_look };
        }
        Ok(())
    }

    /// Gives the tables that are taken, once each is in its publication, and when they were read.
    async fn publish(&mut self, only: Option<&[u32]>) -> Result<(Vec<Listed>, Instant)> {
        let (server, mut has_changed) = (&self.server, false);
        let is_taken =
            |table: &Listed| !table.is_partition && self.lake.takes(&table.source_name(server));
        let mut read_at = Instant::now();
        let mut tables = catalog::list(&mut self.connection, server, only).await?;
        for table in &tables {
            has_changed |= server.publish(&mut self.connection, table, is_taken(table)).await?;
        }
        if has_changed {
            read_at = Instant::now();
            tables = catalog::list(&mut self.connection, server, only).await?;
        }
        tables.retain(is_taken);
        Ok((tables, read_at))
    }

    async fn apply_survey(&mut self) -> Result<()> {
        let (listed, position) =
            (std::mem::take(&mut self.survey.tables), self.position.to_string());
        let names = HashMap::<_, _>::from_iter(
            listed.iter().map(|it| (it.oid, it.source_name(&self.server))),
        );
        for (_, table) in self.tables.extract_if(|oid, _| !names.contains_key(oid)) {
            self.lake.forget(table.id);
        }
        // A name that another table still has in the lake cannot be taken over, only filled anew.
        let mut is_moving = true;
        while std::mem::take(&mut is_moving) {
            let mut renamed = Vec::from_iter(
                self.tables.iter().filter(|(oid, it)| *self.lake.name(it.id) != names[*oid]),
            );
            let is_free =
                |oid| renamed.iter().all(|(_, other)| *self.lake.name(other.id) != names[oid]);
            let next =
                renamed.iter().position(|(oid, _)| is_free(*oid)).map(|at| renamed.swap_remove(at));
            if let Some((&oid, &Followed { id, .. })) = next.or(renamed.pop()) {
                if next.is_none() {
                    self.lake.forget(id);
                }
                if next.is_none()
                    || self.lake.rename(id, names[&oid].clone(), &position).await? != Some(id)
                {
                    self.tables.remove(&oid);
                }
                is_moving = true;
            }
        }
        for table in &listed {
            match self.tables.get(&table.oid) {
                Some(known) if known.seen.is_some_and(|seen| seen > self.survey.taken_at) => {}
                Some(_) => self.follow_definition(table).await?,
                None => {
                    let id = self.lake.table(&names[&table.oid]);
                    self.tables
                        .extend(id.map(|id| (table.oid, Followed::new(id, None, Lsn::default()))));
                }
            }
        }
        self.survey.tables = listed;
        self.lake.end_transaction(None);
        Ok(())
    }

    /// The log has reached the moment at which the table was `listed`.
    async fn follow_definition(&mut self, listed: &Listed) -> Result<()> {
        let Some(table) = self.tables.get_mut(&listed.oid) else { return Ok(()) };
        let Some(known) = &table.definition else { return Ok(()) };
        let now = listed.definition(&self.server, Some(known));
        let source = now.source_table(self.server.all_as_text())?;
        if let Some(gap) = known.gap_to(&now, listed) {
            self.lake.request_copy(table.id, gap);
        } else if self.lake.is_following(table.id) && table.position <= self.position {
            table.decoder.take_if(|_| *known != now);
            table.definition = Some(now);
            self.lake.declare(table.id, source, &self.position.to_string()).await?;
        }
        Ok(())
    }

    /// A partition's layout directly follows that of its table, which is `previous`.
    pub(super) fn describe(&mut self, oid: u32, layout: Layout, previous: Option<u32>) {
        self.layouts.insert(oid, layout);
        let parent = previous.filter(|oid| self.tables.get(oid).is_some_and(|it| self.is_news(it)));
        if let Some(table) = self.tables.get_mut(&oid) {
            table.decoder = None;
        } else if let Some(table) = parent.and_then(|oid| self.tables.get_mut(&oid)) {
            table.partitions.push(oid);
        }
    }

    /// Declares a table as the log lays it out, or has it copied again. The catalog may be ahead.
    pub(super) async fn check_layout(&mut self, oid: u32) -> Result<()> {
        let (seen, server) = (Instant::now(), self.server.clone());
        let listed = catalog::list(&mut self.connection, &server, Some(&[oid])).await?.pop();
        let Some(table) = self.tables.get_mut(&oid) else { return Ok(()) };
        let (Some(known), Some(layout)) = (&mut table.definition, self.layouts.get(&oid)) else {
            self.lake.request_copy(table.id, "its columns are unknown");
            return Ok(());
        };
        let (mut gap, partitions) = (None, std::mem::take(&mut table.partitions));
        if let Some(listed) = listed {
            let now = listed.definition(&server, Some(known));
            let is_gone = |oid: &u32| {
                listed.is_partitioned && listed.parts.iter().all(|part| part.oid != *oid)
            };
            gap = known
                .gap_to(&now, &listed)
                .or(partitions.iter().any(is_gone).then(|| "a partition is gone".into()));
            if gap.is_none() && !layout.is_of(known) {
                (*known, table.seen) = (now, Some(seen));
            } else if gap.is_none() {
                known.loosen(&now);
            }
        }
        if let Some(gap) =
            gap.or((!layout.is_of(known)).then(|| "its columns have changed more than once".into()))
        {
            self.lake.request_copy(table.id, gap);
            return Ok(());
        }
        self.lake
            .declare(
                table.id,
                known.source_table(server.all_as_text())?,
                &self.position.to_string(),
            )
            .await?;
        let mut decoder = Decoder::new(known, server.all_as_text());
        decoder.wants_old_rows = self.lake.wants_old_rows(table.id);
        decoder.needs_old_rows = self.lake.needs_old_rows(table.id);
        table.decoder = Some(decoder);
        Ok(())
    }

    /// Gives the position of the copies, if there were any.
    pub(super) async fn copy(&mut self, mut due: Vec<TableId>) -> Result<Option<Lsn>> {
        if due.is_empty() {
            return Ok(None);
        }
        due.sort();
        let oids = self.tables.iter().filter(|(_, table)| due.binary_search(&table.id).is_ok());
        let oids = Vec::from_iter(oids.map(|(oid, _)| *oid));
        // The others need not wait with what they have.
        self.commit().await?;
        // The server's counts are not part of a snapshot, so those from before it are kept.
        let (before, seen) = self.publish(Some(&oids)).await?;
        let before = HashMap::<_, _>::from_iter(
            before.iter().map(|it| (it.oid, it.definition(&self.server, None))),
        );
        let (mut snapshot, mut sources) = (Snapshot::take(&self.server).await?, Vec::new());
        for listed in snapshot.list(&oids).await? {
            let Some((table, before)) =
                self.tables.get_mut(&listed.oid).zip(before.get(&listed.oid))
            else {
                continue;
            };
            let mut definition = listed.definition(&self.server, table.definition.as_ref());
            definition.unlogged_writes.clone_from(&before.unlogged_writes);
            (definition.feed, definition.membership) = (before.feed, before.membership.clone());
            if table.definition.is_none() {
                listed.warn_of_limits(&self.server);
            }
            snapshot.plan(table.id, listed, &mut definition).await?;
            sources.push((table.id, definition.source_table(self.server.all_as_text())?));
            let copied = Followed::new(table.id, Some(definition), snapshot.position);
            *table = Followed { seen: Some(seen), was_copied: true, ..copied };
        }
        for id in due.into_iter().filter(|id| sources.iter().all(|(copied, _)| copied != id)) {
            self.tables.retain(|_, table| table.id != id);
            self.lake.forget(id);
        }
        let (position, snapshot) = (snapshot.position, Arc::new(snapshot));
        self.lake.copy(sources, &position.to_string(), snapshot.clone()).await?;
        if let Some(snapshot) = Arc::into_inner(snapshot) {
            snapshot.close().await;
        }
        Ok(Some(position))
    }

    /// The log has been read as far as `--once` asks. Copies what it could not express.
    pub(super) async fn finish_once(&mut self, began: Instant) -> Result<()> {
        let is_counted = |table: &Followed| {
            let feed = table.definition.as_ref().map(|definition| definition.feed);
            matches!(feed, Some(Feed::Inserts | Feed::Nothing)) && !table.was_copied
        };
        let counted = Vec::from_iter(
            self.tables.iter().filter(|(_, it)| is_counted(it)).map(|(oid, _)| *oid),
        );
        while !counted.is_empty() && !self.lake.is_stopping() {
            let is_last = began.elapsed() > COUNT_DELAY || !self.may_hold_counts(began).await?;
            for listed in catalog::list(&mut self.connection, &self.server, Some(&counted)).await? {
                let Some(Followed { id, definition: Some(known), .. }) =
                    self.tables.get(&listed.oid)
                else {
                    continue;
                };
                if let Some(gap) =
                    known.gap_to(&listed.definition(&self.server, Some(known)), &listed)
                {
                    self.lake.request_copy(*id, gap);
                }
            }
            if is_last || counted.iter().all(|oid| !self.lake.is_following(self.tables[oid].id)) {
                break;
            }
            sleep(Duration::from_millis(250)).await;
        }
        while !self.lake.is_stopping() && self.copy(self.lake.wanted_copies()).await?.is_some() {}
        Ok(())
    }

    /// Whether a session from before the run was active so lately that its counts may be missing.
    async fn may_hold_counts(&mut self, began: Instant) -> Result<bool> {
        let query = format!(
            "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL \
             AND pid <> pg_backend_pid() AND (backend_type = 'client backend' \
             AND backend_start < now() - interval '{} ms' AND state_change > now() - interval '{} s') IS NOT FALSE)",
            began.elapsed().as_millis(),
            COUNT_DELAY.as_secs()
        );
        Ok(self.connection.value(&query).await? == "t")
    }
}
