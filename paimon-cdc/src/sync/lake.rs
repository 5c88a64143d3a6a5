//! The lake as a source sees it: its tables, their states and their rows.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use paimon_core::{ErrorKind, Identifier, RowKind};
use tokio::time::Instant;

use super::job::Setting;
use super::record::Shard;
use super::rounds::Rounds;
use super::source::ends_run;
use super::target::{Member, State, Target};
use super::{Changes, Rows, SourceName};

/// A stopped table is copied again after this, in case the source has been mended.
const RETRY_PAUSE: Duration = Duration::from_secs(60);

/// The database that a source fills. What is not committed is dropped with it.
pub(crate) struct Lake {
    pub(super) setting: Arc<Setting>,
    pub(super) job: String,
    pub(super) targets: Vec<Target>,
    pub(super) by_name: HashMap<String, usize>,
    /// The targets that the next round commits.
    pub(super) changed: BTreeSet<usize>,
    /// The targets that rounds do not speak for.
    pub(super) behind: BTreeSet<usize>,
    pub(super) rounds: Rounds,
    pub(super) has_database: bool,
}

/// One of the source's tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TableId {
    pub(super) target: usize,
    pub(super) member: usize,
}

impl Lake {
    /// Sixteen hexadecimal digits that tell this job from others at the source.
    pub(crate) fn job(&self) -> &str {
        &self.job
    }

    pub(crate) fn takes(&self, name: &SourceName) -> bool {
        self.setting.request.takes(name)
    }

    /// `None` if the request leaves it out. One that is new awaits its copy, if the source copies.
    pub(crate) fn table(&mut self, name: &SourceName) -> Option<TableId> {
        let setting = self.setting.clone();
        let lake_name = self.takes(name).then(|| setting.request.lake_name(name))?;
        let target = self.target_named(lake_name);
        let others = || self.targets[target].present().map(|(at, member)| (at, &member.shard.name));
        if let Some((member, _)) = others().find(|(_, known)| *known == name) {
            return Some(TableId { target, member });
        }
        let rival = others().find(|(_, other)| !setting.request.merges(name, other));
        let fault = rival.map(|(_, other)| {
            format!("{other} and {name} both get this name; give one another with --table_mapping")
        });
        let members = &mut self.targets[target].members;
        members.push(Member::new(Shard::new(name.clone())));
        let id = TableId { target, member: members.len() - 1 };
        match (fault, self.targets[target].state) {
            (Some(fault), _) => self.stop(id, fault),
            (None, _) if setting.traits.copies => self.request_copy(id, format!("{name} is new")),
            (None, State::Left) => self.set_state(target, State::Following),
            (None, _) => {}
        }
        Some(id)
    }

    pub(super) fn target_named(&mut self, name: String) -> usize {
        *self.by_name.entry(name).or_insert_with_key(|name| {
            let name = Identifier::new(&self.setting.database, name);
            self.targets.push(Target::new(name, State::Left));
            self.targets.len() - 1
        })
    }

    /// Those of earlier runs' commits, and those that were asked for since.
    pub(crate) fn tables(&self) -> Vec<TableId> {
        (0..self.targets.len()).flat_map(|target| self.members_of(target)).collect()
    }

    /// All that fill the same table of the lake.
    pub(crate) fn shards(&self, id: TableId) -> Vec<TableId> {
        self.members_of(id.target).collect()
    }

    pub(super) fn members_of(&self, target: usize) -> impl Iterator<Item = TableId> {
        self.targets[target].present().map(move |(member, _)| TableId { target, member })
    }

    pub(super) fn member(&self, id: TableId) -> &Member {
        &self.targets[id.target].members[id.member]
    }

    pub(crate) fn name(&self, id: TableId) -> &SourceName {
        &self.member(id).shard.name
    }

    pub(crate) fn note(&self, id: TableId) -> Option<&str> {
        self.member(id).shard.note.as_deref()
    }

    /// It is part of the open transaction.
    pub(crate) fn set_note(&mut self, id: TableId, note: String) {
        if self.note(id) != Some(&note) {
            self.targets[id.target].members[id.member].shard.note = Some(note);
            self.touch(id.target);
        }
    }

    /// The table holds the log up to here, which may be further than the others do.
    pub(crate) fn position_of(&self, id: TableId) -> Option<&str> {
        self.targets[id.target].stored.as_ref().map(|(_, position)| position.as_str())
    }

    /// For a source that cannot copy: the table lacks what came after this position.
    pub(crate) fn stopped_since(&self, id: TableId) -> Option<&str> {
        self.targets[id.target].gap_since.as_deref()
    }

    /// If not, its rows are dropped.
    #[inline]
    pub(crate) fn is_following(&self, id: TableId) -> bool {
        self.targets[id.target].takes_rows()
    }

    /// Whether an update or a delete must come with more of its old row than the source's key.
    pub(crate) fn needs_old_rows(&self, id: TableId) -> bool {
        let open = self.targets[id.target].open.as_ref();
        open.zip(self.member(id).declared.as_ref()).is_some_and(|(table, (source, _))| {
            let is_known = |name: &String| self.setting.request.follows_from(name, source);
            table.accumulates() || !table.schema().primary_keys.iter().all(is_known)
        })
    }

    /// Whether the old row of an update is of any use when its key stays.
    pub(crate) fn wants_old_rows(&self, id: TableId) -> bool {
        let open = self.targets[id.target].open.as_ref();
        self.needs_old_rows(id) || open.is_some_and(|table| table.rules.logs_old_rows)
    }

    /// The builder of a declared table's rows.
    #[inline]
    pub(crate) fn rows(&mut self, id: TableId) -> Result<&mut Rows> {
        self.touch(id.target);
        let declared = self.targets[id.target].members[id.member].declared.as_mut();
        declared.map(|(_, rows)| rows).context("a row has come before its table's definition")
    }

    #[inline]
    pub(super) fn touch(&mut self, index: usize) {
        let target = &mut self.targets[index];
        if target.transaction != self.rounds.transaction {
            target.transaction = self.rounds.transaction;
            if target.state == State::Following {
                self.changed.insert(index);
            }
        }
    }

    /// Writes the rows that have been built.
    pub(crate) async fn flush(&mut self, id: TableId) -> Result<()> {
        let declared = self.targets[id.target].members[id.member].declared.as_mut();
        let Some((_, rows)) = declared.filter(|(_, rows)| !rows.is_empty()) else { return Ok(()) };
        match rows.finish() {
            Ok(changes) => self.write(id, changes).await,
            Err(error) => self.blame(id.target, error),
        }
    }

    pub(super) async fn flush_target(&mut self, target: usize) -> Result<()> {
        for member in 0..self.targets[target].members.len() {
            self.flush(TableId { target, member }).await?;
        }
        Ok(())
    }

    async fn write(&mut self, id: TableId, changes: Changes) -> Result<()> {
        let target = &mut self.targets[id.target];
        if !target.takes_rows() || changes.kinds.is_empty() {
            return Ok(());
        }
        let takes_only_inserts = target.open.as_ref().is_some_and(|table| {
            let schema = table.schema();
            schema.primary_keys.is_empty()
                || schema.fields.iter().any(|f| f.name == RowKind::COLUMN)
        });
        if takes_only_inserts && changes.kinds.iter().any(|kind| *kind != RowKind::Insert as i8) {
            self.request_copy(id, "rows were updated or deleted, and it has no primary key");
            return Ok(());
        }
        let written =
            target.write(&self.setting, id.member, (changes, 0), self.changed.len()).await;
        written.or_else(|error| self.blame(id.target, error))
    }

    /// Stops the table, unless the error ends the whole run.
    pub(super) fn blame(&mut self, target: usize, error: anyhow::Error) -> Result<()> {
        if ends_run(&error) {
            return Err(error);
        }
        self.stop_target(target, format!("{error:#}"));
        Ok(())
    }

    /// For a change that the log cannot express. A source that cannot copy stops the table.
    pub(crate) fn request_copy(&mut self, id: TableId, why: impl Display) {
        if !self.setting.traits.copies {
            return self.stop(id, why);
        }
        let target = &mut self.targets[id.target];
        if target.state == State::Stopped {
            target.next_copy = Instant::now();
        } else if target.stored.is_some() && target.state != State::AwaitsCopy {
            tracing::info!("{} is copied again: {why}", target.name);
        }
        self.set_state(id.target, State::AwaitsCopy);
    }

    /// Drops the table's rows since its last commit, and takes no more. The others go on.
    pub(crate) fn stop(&mut self, id: TableId, why: impl Display) {
        self.stop_target(id.target, why.to_string());
    }

    fn stop_target(&mut self, index: usize, why: String) {
        let target = &mut self.targets[index];
        target.next_copy = target.next_copy.max(Instant::now() + RETRY_PAUSE);
        let name = target.name.to_string();
        let why = why.strip_prefix(&format!("table {name}: ")).unwrap_or(&why).to_owned();
        let earlier = self.setting.meter.lock().progress.stopped.insert(name.clone(), why.clone());
        if earlier.as_ref() != Some(&why) {
            tracing::warn!("table {name} is stopped: {why}");
        }
        self.set_state(index, State::Stopped);
    }

    pub(super) fn set_state(&mut self, index: usize, state: State) {
        let target = &mut self.targets[index];
        let was_following = std::mem::replace(&mut target.state, state) == State::Following;
        if matches!(state, State::Following | State::Left) {
            self.setting.meter.lock().progress.stopped.remove(&target.name.to_string());
        }
        if state == State::Following {
            self.behind.remove(&index);
            self.rounds.new_gaps.remove(&index);
            return;
        }
        if was_following {
            self.rounds.new_gaps.insert(index);
            target.gap_since.clone_from(&self.rounds.floor);
        }
        target.discard();
        self.changed.remove(&index);
        self.behind.insert(index);
    }

    /// Creating the first table does this too.
    pub(crate) async fn create_database(&mut self) -> Result<()> {
        if !self.has_database {
            match self.setting.catalog.create_database(&self.setting.database).await {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => self.has_database = true,
            }
        }
        Ok(())
    }
}
