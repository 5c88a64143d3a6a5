//! Follows what the log says of tables: their columns, their names, and their ends.

use std::collections::BTreeSet;

use anyhow::Result;
use paimon_core::{ErrorKind, Identifier};

use super::evolution::{Evolution, option_changes};
use super::source::ends_run;
use super::target::State;
use super::{Lake, SourceName, SourceTable, TableId};

/// Why a table has to be copied again, if it has.
type Obstacle = Option<String>;

impl Lake {
    /// Gives a table's definition, before its first row and whenever it changes. `position` is the
    /// end of the last transaction. If the lake cannot follow, the table stops or awaits a copy.
    pub(crate) async fn declare(
        &mut self,
        id: TableId,
        table: SourceTable,
        position: &str,
    ) -> Result<()> {
        let declared = self.member(id).declared.as_ref().map(|(known, _)| known);
        if declared.is_some_and(|known| known.columns == table.columns && known.key == table.key) {
            self.set_note(id, table.note);
            return Ok(());
        }
        self.flush_target(id.target).await?;
        if self.is_following(id) {
            match self.evolve(id, &table, position).await {
                Ok(None) => {}
                Ok(Some(why)) => self.request_copy(id, why),
                Err(error) => self.blame(id.target, error)?,
            }
        }
        let target = &mut self.targets[id.target];
        let (takes_rows, member) = (target.takes_rows(), &mut target.members[id.member]);
        let before = member.shard.clone();
        match target.open.as_ref().filter(|_| takes_rows) {
            Some(open) => member.bind(table, open.schema()),
            None => member.define(table),
        }
        if member.shard != before {
            self.touch(id.target);
        }
        Ok(())
    }

    pub(super) async fn evolve(
        &mut self,
        id: TableId,
        table: &SourceTable,
        position: &str,
    ) -> Result<Obstacle> {
        let setting = self.setting.clone();
        let (request, copies) = (&setting.request, setting.traits.copies);
        let columns = request.columns_of(table)?;
        if !copies && self.targets[id.target].find(&setting).await?.is_none() {
            self.create_table(id, request.schema_of(self.name(id), table, &columns)?).await?;
        }
        let target = &mut self.targets[id.target];
        let lake_table = target.table(&setting).await?.table.clone();
        target.check_keys(&setting, &columns)?;
        let (schema, member) = (lake_table.schema(), &target.members[id.member]);
        let known = &member.shard.fields;
        let owned = BTreeSet::from_iter(known.iter().map(|(_, field)| *field));
        let mut plan = Evolution::plan(request, schema, &columns, known, &owned);
        if plan.takes_away && target.present().count() > 1 {
            return Ok(Some(format!("a column of {} was renamed or dropped", member.shard.name)));
        }
        if plan.needs_copy.is_some() {
            return Ok(plan.needs_copy);
        }
        let altered = match plan.changes.is_empty() {
            true => Ok(lake_table.clone()),
            false => lake_table.as_altered(&plan.changes).await.map_err(anyhow::Error::from),
        };
        let altered = match altered {
            Err(error) if !ends_run(&error) => return Ok(Some(error.to_string())),
            altered => altered?,
        };
        if copies && member.changes_key(table, altered.schema()) {
            return Ok(Some("its primary key has changed".into()));
        }
        let has_new_values = plan.adds_any(&columns[table.columns.len()..]);
        if copies && has_new_values {
            return Ok(Some("it has a new computed or metadata column".into()));
        }
        plan.changes.extend(option_changes(request, schema)?);
        if plan.changes.is_empty() {
            return Ok(None);
        }
        if !self.settle(id.target, position).await? {
            return Ok(Some("one transaction has changed its rows and then its columns".into()));
        }
        self.targets[id.target].alter(&setting, &plan.changes).await?;
        self.touch(id.target);
        Ok(None)
    }

    /// Commits a table's rows, and says whether it could: not if some are of the open transaction.
    async fn settle(&mut self, index: usize, position: &str) -> Result<bool> {
        self.flush_target(index).await?;
        let target = &self.targets[index];
        if !target.has_rows {
            return Ok(target.takes_rows());
        }
        let is_open = target.transaction == self.rounds.transaction && self.setting.traits.copies;
        if is_open {
            return Ok(false);
        }
        // Part of the round may be committed, so this is never the fault of one table alone.
        let committed = self.commit_before(index, position).await;
        committed.map_err(|error| if ends_run(&error) { error } else { super::outage(error) })?;
        Ok(true)
    }

    /// Renames the lake's table. Where that cannot be done, it stays, and the new name is a new table.
    pub(crate) async fn rename(
        &mut self,
        id: TableId,
        name: SourceName,
        position: &str,
    ) -> Result<Option<TableId>> {
        let (setting, target) = (self.setting.clone(), &self.targets[id.target]);
        let to = Identifier::new(&setting.database, setting.request.lake_name(&name));
        let can_move = self.takes(&name)
            && target.state == State::Following
            && target.present().count() == 1
            && !self.by_name.contains_key(&to.table)
            && !setting.request.metadata_columns.iter().any(|column| column.ends_with("_name"));
        if can_move && self.settle(id.target, position).await? {
            let target = &mut self.targets[id.target];
            if let Some(mut table) = target.open.take() {
                table.close().await;
            }
            match setting.catalog.rename_table(&target.name, &to).await {
                Ok(()) => {
                    self.by_name.remove(&target.name.table);
                    self.by_name.insert(to.table.clone(), id.target);
                    (target.name, target.members[id.member].shard.name) = (to, name);
                    target.table(&setting).await?;
                    self.touch(id.target);
                    return Ok(Some(id));
                }
                Err(error) if error.kind() == ErrorKind::Storage => return Err(error.into()),
                Err(error) => {
                    tracing::warn!("table {} stays, and {to} is copied: {error}", target.name)
                }
            }
        }
        self.forget(id);
        Ok(self.table(&name))
    }

    /// The source has dropped it. Its rows stay in the lake.
    pub(crate) fn forget(&mut self, id: TableId) {
        let target = &mut self.targets[id.target];
        target.members[id.member].is_gone = true;
        target.has_dropped_shards |=
            target.present().count() > 0 || self.setting.request.table.is_some();
        match target.state {
            // The next round commits its last rows, and that it is gone.
            State::Following => self.touch(id.target),
            _ if target.present().next().is_none() => self.set_state(id.target, State::Left),
            _ => {}
        }
    }

    /// Empties the table, as part of the open transaction.
    pub(crate) async fn truncate(&mut self, id: TableId) -> Result<()> {
        let target = &mut self.targets[id.target];
        if !target.takes_rows() {
            return Ok(());
        }
        if target.members.len() > 1 {
            self.request_copy(
                id,
                format!("{} was truncated, and is only one of its shards", self.name(id)),
            );
            return Ok(());
        }
        if target.stored.is_some() || target.find(&self.setting).await?.is_some() {
            target.discard();
            target.table(&self.setting).await?.restart(true);
            target.has_rows = true;
            self.touch(id.target);
        }
        Ok(())
    }
}
