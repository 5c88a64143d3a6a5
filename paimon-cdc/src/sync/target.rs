//! One table of the lake, and the source's tables that fill it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use paimon_core::{Error, ErrorKind, Identifier, Schema, SchemaChange};
use tokio::time::Instant;

use super::job::Setting;
use super::record::{Record, Round, Shard};
use super::table::{LakeTable, Step};
use super::{Changes, Rows, SourceColumn, SourceTable};

pub(super) struct Target {
    pub name: Identifier,
    pub members: Vec<Member>,
    pub state: State,
    /// `None` until it is needed.
    pub open: Option<LakeTable>,
    /// What a copy alters once it has its rows. `open` is ahead by these changes.
    pub alteration: Vec<SchemaChange>,
    /// The last commit's record as text, and the position in it.
    pub stored: Option<(String, String)>,
    /// For a source that cannot copy: the table lacks what came after this.
    pub gap_since: Option<String>,
    /// Whether it has taken rows since its last commit, or lost them to a `TRUNCATE`.
    pub has_rows: bool,
    /// Whether it may have rows of a shard that the source no longer has.
    pub has_dropped_shards: bool,
    pub changes: u64,
    /// The last transaction that changed it.
    pub transaction: u64,
    /// Copies of one table may take only a share of the time.
    pub next_copy: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Following,
    AwaitsCopy,
    Stopped,
    /// No table of the source fills it any more.
    Left,
}

pub(super) struct Member {
    pub shard: Shard,
    /// Set once it is declared in this run.
    pub declared: Option<(SourceTable, Rows)>,
    pub is_gone: bool,
}

impl Member {
    pub(super) fn new(shard: Shard) -> Self {
        Self { shard, declared: None, is_gone: false }
    }

    /// The same source table, for another table of the lake.
    pub(super) fn unbound(&self) -> Self {
        Self { is_gone: self.is_gone, ..Self::new(Shard::new(self.shard.name.clone())) }
    }

    /// Notes that the columns of `table` are the fields of `schema` that have their names.
    pub(super) fn bind(&mut self, table: SourceTable, schema: &Schema) {
        let id = |name: &String| Some(schema.fields.iter().find(|field| field.name == *name)?.id);
        let fields = table.columns.iter().filter_map(|column| column.id.zip(id(&column.name)));
        self.shard.fields = fields.collect();
        self.shard.key = Some(table.key.iter().filter_map(id).collect());
        self.shard.note = Some(table.note.clone());
        self.define(table);
    }

    pub(super) fn define(&mut self, table: SourceTable) {
        let rows = Rows::new(&table.columns);
        self.declared = Some((table, rows));
    }

    /// Whether `table` has another key than it had, where `schema` is the lake's table as it will be.
    pub(super) fn changes_key(&self, table: &SourceTable, schema: &Schema) -> bool {
        let name = |id: &i32| Some(&schema.fields.iter().find(|field| field.id == *id)?.name);
        let new = BTreeSet::from_iter(table.key.iter().map(Some));
        self.shard.key.as_ref().is_some_and(|old| BTreeSet::from_iter(old.iter().map(name)) != new)
    }
}

impl Target {
    pub(super) fn new(name: Identifier, state: State) -> Self {
        Self {
            name,
            members: Vec::new(),
            state,
            open: None,
            alteration: Vec::new(),
            stored: None,
            gap_since: None,
            has_rows: false,
            has_dropped_shards: false,
            changes: 0,
            transaction: 0,
            next_copy: Instant::now(),
        }
    }

    pub(super) fn takes_rows(&self) -> bool {
        self.state == State::Following
    }

    pub(super) fn present(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter(|(_, member)| !member.is_gone)
    }

    /// `None` if the lake has no such table.
    pub(super) async fn find(&mut self, setting: &Setting) -> Result<Option<&mut LakeTable>> {
        if self.open.is_none() {
            self.open = LakeTable::open(&*setting.catalog, &self.name, &setting.patience).await?;
        }
        Ok(self.open.as_mut())
    }

    pub(super) async fn table(&mut self, setting: &Setting) -> Result<&mut LakeTable> {
        let name = self.name.clone();
        self.find(setting)
            .await?
            .with_context(|| format!("table {name} was dropped"))
            .map_err(super::outage)
    }

    /// It must have no rows to commit.
    pub(super) async fn alter(
        &mut self,
        setting: &Setting,
        changes: &[SchemaChange],
    ) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let table = self.table(setting).await?;
        let (replaces, before) = (table.replaces(), table.schema().fields.clone());
        table.close().await;
        self.open = None;
        // No change can be made twice, so an unknown outcome passes for a failure of the storage.
        let alter = || async {
            let altered = setting.catalog.alter_table(&self.name, changes).await;
            altered.map_err(|error| match error.kind() {
                ErrorKind::OutcomeUnknown => Error::new(ErrorKind::Storage, error.to_string()),
                _ => error,
            })
        };
        match setting.patience.wait_out(alter).await {
            Err(error) if error.kind() == ErrorKind::Storage => return Err(error.into()),
            // A try whose reply was lost, or someone else, has changed it.
            Err(error) if self.table(setting).await?.schema().fields != before => {
                return Err(super::outage(error));
            }
            altered => altered?,
        }
        tracing::info!("{}: its definition follows the source's", self.name);
        self.table(setting).await?.restart(replaces);
        Ok(())
    }

    /// Fails if the table exists with other keys than the request asks for.
    pub(super) fn check_keys(&self, setting: &Setting, columns: &[SourceColumn]) -> Result<()> {
        let Some((table, (_, member))) = self.open.as_ref().zip(self.present().next()) else {
            return Ok(());
        };
        let [key, partition] = setting.request.asked_keys(&member.shard.name, columns)?;
        let schema = table.schema();
        ensure!(
            !schema.options.contains_key("rowkind.field"),
            "with 'rowkind.field' it would ignore what the changes do"
        );
        for (flag, asked, actual) in [
            ("--primary_keys", key, &schema.primary_keys),
            ("--partition_keys", partition, &schema.partition_keys),
        ] {
            ensure!(
                asked.is_empty() || BTreeSet::from_iter(&asked) == BTreeSet::from_iter(actual),
                "{flag} is ({}), but it exists with ({})",
                asked.join(", "),
                actual.join(", ")
            );
        }
        Ok(())
    }

    pub(super) async fn write(
        &mut self,
        setting: &Setting,
        member: usize,
        changes: (Changes, usize),
        writers: usize,
    ) -> Result<()> {
        let Member { shard, declared, .. } = &self.members[member];
        let ((source, _), table) =
            declared.as_ref().zip(self.open.as_mut()).context("it was not declared")?;
        self.has_rows = true;
        self.changes +=
            table.apply(&setting.request, (&shard.name, source), changes, writers).await?;
        Ok(())
    }

    /// Drops all that is not committed.
    pub(super) fn discard(&mut self) {
        self.open.iter_mut().for_each(|table| table.restart(false));
        for (table, rows) in self.members.iter_mut().filter_map(|it| it.declared.as_mut()) {
            *rows = Rows::new(&table.columns);
        }
        (self.has_rows, self.changes) = (false, 0);
    }

    /// Gives how many changes it has committed.
    pub(super) async fn commit(
        &mut self,
        setting: &Setting,
        round: Round,
        goes_on: bool,
    ) -> Result<u64> {
        let stored = self.stored.clone();
        let position = match &stored {
            Some((_, own)) if goes_on && self.state == State::Following => {
                (setting.traits.later)(own, &round.position)
            }
            _ => round.position.clone(),
        };
        let (user, identifier) = (format!("sync-{} at {position}", round.run), round.number);
        let sources = self.present().map(|(_, member)| member.shard.clone()).collect();
        let record =
            Record { position, round, sources, has_dropped_shards: self.has_dropped_shards };
        let text = serde_json::to_string(&record)?;
        let from = stored.as_ref().map(|(text, _)| text.as_str());
        let step = Step { key: &setting.key, from, to: &text, user: &user, identifier };
        self.table(setting).await?.commit(step, goes_on).await?;
        (self.stored, self.has_rows) = (Some((text, record.position)), false);
        setting.meter.lock().has_commits = true;
        Ok(std::mem::take(&mut self.changes))
    }
}
