//! For sources of events, which read their values in the lake's types and blame single events.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use paimon_core::{Catalog, CommitMessage, Identifier, Patience, Schema, Table, Write};

use super::job::Setting;
use super::record::Shard;
use super::source::{ends_run, is_outage};
use super::target::{Member, State};
use super::{Changes, Lake, LakeTable, SourceName, SourceTable, SyncRequest, TableId, Traits};

impl Lake {
    /// For a source that cannot be run again, and stores its position by itself: see [`Lake::prepare`].
    pub(crate) fn of_one_table(
        catalog: Arc<dyn Catalog>,
        name: &Identifier,
        commit_interval: Duration,
    ) -> (Self, TableId) {
        let request = SyncRequest { commit_interval, ..SyncRequest::new("") };
        let traits =
            Traits { database: None, copies: false, metadata: &[], later: |_, new| new.into() };
        let setting = Setting::new(catalog, request, traits, name.database.clone());
        let mut lake = Self::empty(Arc::new(setting));
        let target = lake.target_named(name.table.clone());
        let source =
            SourceName { database: String::new(), schema: None, table: name.table.clone() };
        lake.targets[target].members.push(Member::new(Shard::new(source)));
        lake.set_state(target, State::Following);
        (lake, TableId { target, member: 0 })
    }

    pub(crate) fn patience(&self) -> &Patience {
        &self.setting.patience
    }

    /// Stands for all that fill the same table of the lake.
    pub(crate) fn first_shard(&self, id: TableId) -> TableId {
        self.members_of(id.target).next().unwrap_or(id)
    }

    /// `None` if the lake does not have it yet.
    pub(crate) async fn find(&mut self, id: TableId) -> Result<Option<Table>> {
        Ok(self.targets[id.target].find(&self.setting).await?.map(|open| open.table.clone()))
    }

    /// Unless it exists.
    pub(crate) async fn create_table(&mut self, id: TableId, schema: Schema) -> Result<()> {
        self.create_database().await?;
        let (setting, target) = (&self.setting, &mut self.targets[id.target]);
        let created = LakeTable::create(&*setting.catalog, &target.name, schema, &setting.patience);
        target.open = Some(created.await?);
        Ok(())
    }

    /// Lands its compaction, and looks at it afresh when it is next needed. Every row must be committed.
    pub(crate) async fn close_table(&mut self, id: TableId) {
        if let Some(mut table) = self.targets[id.target].open.take() {
            table.close().await;
        }
    }

    /// As [`Lake::declare`] for a table with no rows to commit, but it gives a misfit back.
    pub(crate) async fn propose(&mut self, id: TableId, table: SourceTable) -> Result<Result<()>> {
        match self.evolve(id, &table, "").await {
            Ok(None) => self.targets[id.target].members[id.member].define(table),
            Ok(Some(why)) => return Ok(Err(anyhow!(why))),
            Err(error) if ends_run(&error) && !is_outage(&error) => return Err(error),
            Err(error) => return Ok(Err(error)),
        }
        Ok(Ok(()))
    }

    /// As [`Lake::write`], but it gives a refusal back, and has then taken none of the rows. The
    /// first `lent` rows were written before, and are there for their keys' unchanged values.
    pub(crate) async fn offer(
        &mut self,
        id: TableId,
        changes: Changes,
        lent: usize,
    ) -> Result<Result<()>> {
        self.touch(id.target);
        let (target, writers) = (&mut self.targets[id.target], self.changed.len());
        match target.write(&self.setting, id.member, (changes, lent), writers).await {
            Err(error) if ends_run(&error) => Err(error),
            Err(error) if !target.table(&self.setting).await?.is_sound().await => Err(error),
            outcome => Ok(outcome),
        }
    }

    /// Whether it has rows to commit.
    pub(crate) fn has_rows(&self, id: TableId) -> bool {
        self.targets[id.target].has_rows
    }

    /// Drops them. The run must then end without a commit.
    pub(crate) fn discard(&mut self, id: TableId) {
        self.targets[id.target].discard();
    }

    /// The rows so far, for the source to commit. It then calls [`Lake::note_commit`].
    pub(crate) async fn prepare(
        &mut self,
        id: TableId,
    ) -> Result<Option<(Table, &mut Write, CommitMessage)>> {
        self.rounds.number += 1;
        let Some(open) = self.targets[id.target].find(&self.setting).await? else {
            return Ok(None);
        };
        let (table, write) = (open.table.clone(), open.write(1).await?);
        let message = write.prepare_commit(self.rounds.number).await?;
        Ok(Some((table, write, message)))
    }

    pub(crate) fn note_commit(&mut self, id: TableId) {
        self.targets[id.target].has_rows = false;
        self.changed.clear();
        self.rounds.transaction += 1;
        self.rounds.restart_clock();
    }
}
