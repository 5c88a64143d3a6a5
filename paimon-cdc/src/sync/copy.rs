//! Copies tables whole, in parallel. Each is committed as soon as it is done.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use futures::StreamExt;
use paimon_core::{ErrorKind, Identifier, Literal, ScanRequest, Schema, Table};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::evolution::{Evolution, option_changes};
use super::job::Setting;
use super::record::Round;
use super::rounds::each_of;
use super::shape::merged;
use super::source::{Overtaken, ends_run};
use super::table::LakeTable;
use super::target::{Member, State, Target};
use super::{Changes, CopyProgress, Lake, Rows, SourceTable, TableId, outage};

/// After a copy, the table waits this many times as long for its next one.
const PAUSE_FACTOR: u32 = 5;

/// Reads tables as they are at one position.
#[async_trait]
pub(crate) trait Copier: Send + Sync {
    /// How many parts of it can be read side by side.
    fn parts(&self, table: TableId) -> usize;

    fn estimated_rows(&self, table: TableId) -> u64;

    /// An error that is not an [`outage`] stops the table.
    async fn read(&self, table: TableId, part: usize, into: &mut CopyRows) -> Result<()>;
}

/// The error of a part whose table has changed under the copy. The table awaits another.
#[derive(Debug)]
pub(crate) struct CopyAgain;

impl std::fmt::Display for CopyAgain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it has changed while it was copied")
    }
}

impl std::error::Error for CopyAgain {}

/// Where a part's rows go.
pub(crate) struct CopyRows {
    pub rows: Rows,
    member: usize,
    sender: mpsc::Sender<Result<(usize, Changes)>>,
}

impl CopyRows {
    /// Call it when the rows are full.
    pub(crate) async fn flush(&mut self) -> Result<()> {
        let changes = self.rows.finish()?;
        self.sender.send(Ok((self.member, changes))).await.ok().context("the copy has ended")
    }
}

/// How many parts are read at once.
pub(crate) fn copy_workers() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 8)
}

/// What the copies of one call share.
struct Copies<'a> {
    setting: &'a Setting,
    copier: Arc<dyn Copier>,
    workers: Arc<Semaphore>,
    writers: usize,
    round: Round,
    number: AtomicI64,
}

impl Lake {
    /// The tables to copy now, with all their shards.
    pub(crate) fn due_copies(&self) -> Vec<TableId> {
        self.copies(|target| {
            matches!(target.state, State::AwaitsCopy | State::Stopped)
                && target.next_copy <= Instant::now()
        })
    }

    /// All that await a copy, however recent their last one is.
    pub(crate) fn wanted_copies(&self) -> Vec<TableId> {
        self.copies(|target| target.state == State::AwaitsCopy)
    }

    fn copies(&self, is_wanted: impl Fn(&Target) -> bool) -> Vec<TableId> {
        let wanted = self.behind.iter().filter(|index| is_wanted(&self.targets[**index]));
        wanted.flat_map(|index| self.members_of(*index)).collect()
    }

    /// Replaces the rows of these tables, which are as defined here at `position`, and declares them.
    pub(crate) async fn copy(
        &mut self,
        tables: Vec<(TableId, SourceTable)>,
        position: &str,
        copier: Arc<dyn Copier>,
    ) -> Result<()> {
        self.create_database().await?;
        let estimated_rows = tables.iter().map(|(id, _)| copier.estimated_rows(*id)).sum();
        let mut groups = BTreeMap::<usize, Vec<_>>::new();
        tables.into_iter().for_each(|table| groups.entry(table.0.target).or_default().push(table));
        let indices = Vec::from_iter(groups.keys().copied());
        indices.iter().for_each(|index| self.set_state(*index, State::AwaitsCopy));
        let setting = self.setting.clone();
        setting.meter.lock().progress.copy =
            Some(CopyProgress { tables: groups.len(), estimated_rows, ..CopyProgress::default() });
        let copies = Copies {
            setting: &setting,
            copier,
            workers: Arc::new(Semaphore::new(copy_workers())),
            writers: groups.len().min(copy_workers()),
            round: self.round(position)?,
            number: AtomicI64::new(self.rounds.number),
        };
        let outcomes = copies.run(each_of(&mut self.targets, &indices).zip(groups).collect()).await;
        self.rounds.number = copies.number.into_inner();
        setting.meter.lock().progress.copy = None;
        for (index, outcome) in outcomes? {
            self.targets[index].transaction = 0;
            match outcome {
                Ok(()) => self.set_state(index, State::Following),
                Err(error) if error.is::<CopyAgain>() => self.set_state(index, State::AwaitsCopy),
                Err(error) => self.blame(index, error)?,
            }
        }
        self.count_tables();
        self.require_some_table()
    }

    /// A request that suits no table is at fault as a whole.
    fn require_some_table(&self) -> Result<()> {
        let meter = self.setting.meter.lock();
        let is_stopped = |target: &Target| matches!(target.state, State::Stopped | State::Left);
        match meter.progress.stopped.first_key_value() {
            Some((name, why)) if !meter.has_commits && self.targets.iter().all(is_stopped) => {
                bail!("no table can be followed; {name}: {why}")
            }
            _ => Ok(()),
        }
    }
}

type Group = (usize, Vec<(TableId, SourceTable)>);

impl Copies<'_> {
    /// Ends early at a stop, or at an error that is not one table's own.
    async fn run(&self, groups: Vec<(&mut Target, Group)>) -> Result<Vec<(usize, Result<()>)>> {
        let copies = groups.into_iter().map(|(target, (index, tables))| async move {
            let began = Instant::now();
            let outcome = self.copy(target, tables).await;
            let pause = (began.elapsed() * PAUSE_FACTOR).max(self.setting.request.commit_interval);
            target.next_copy = Instant::now().checked_add(pause).unwrap_or(began);
            self.setting
                .meter
                .lock()
                .progress
                .copy
                .iter_mut()
                .for_each(|it| it.finished_tables += 1);
            (index, outcome)
        });
        // Small tables mostly wait for storage.
        let copies = futures::stream::iter(Vec::from_iter(copies));
        let (mut copies, mut outcomes) = (copies.buffer_unordered(copy_workers() * 2), Vec::new());
        loop {
            tokio::select! {
                next = copies.next() => match next {
                    Some((_, Err(error))) if ends_run(&error) => return Err(error),
                    Some(outcome) => outcomes.push(outcome),
                    None => return Ok(outcomes),
                },
                () = self.setting.stopped() => return Ok(outcomes),
            }
        }
    }

    async fn copy(&self, target: &mut Target, tables: Vec<(TableId, SourceTable)>) -> Result<()> {
        let setting = self.setting;
        let Some(schema) = self.prepare(target, &tables).await? else {
            return self.fill(target, tables).await;
        };
        // The key of a table cannot change, so a new table takes its place once it is whole.
        let beside = |role: String| {
            Identifier::new(&setting.database, format!("{}__{role}", target.name.table))
        };
        let spare = beside(format!("new_{}", setting.new_job()));
        let aside = beside(format!("before_{}", chrono::Utc::now().format("%Y%m%d_%H%M%S_%3f")));
        match setting.catalog.drop_table(&spare).await {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
        let table = LakeTable::create(&*setting.catalog, &spare, schema, &setting.patience).await?;
        let mut new = Target::new(spare, State::AwaitsCopy);
        new.members = Vec::from_iter(target.members.iter().map(Member::unbound));
        new.open = Some(table);
        self.fill(&mut new, tables).await?;
        setting.catalog.rename_table(&target.name, &aside).await?;
        setting.catalog.rename_table(&new.name, &target.name).await.map_err(outage)?;
        tracing::warn!("table {} has a new key, and its history is now in {aside}", target.name);
        *target = Target { name: target.name.clone(), open: None, ..new };
        target.table(setting).await.map(drop)
    }

    /// Creates or alters the table. Gives the definition of another if it cannot be altered so.
    async fn prepare(
        &self,
        target: &mut Target,
        tables: &[(TableId, SourceTable)],
    ) -> Result<Option<Schema>> {
        let (setting, request) = (self.setting, &self.setting.request);
        let (id, first) = tables.first().context("it has no source")?;
        let name = target.members[id.member].shard.name.clone();
        for (id, table) in tables {
            let other = &target.members[id.member].shard.name;
            ensure!(
                request.merges(&name, other),
                "{name} and {other} both get this name; give one another with --table_mapping"
            );
            ensure!(
                table.key == first.key || !request.primary_keys.is_empty(),
                "its shards {name} and {other} have different keys; give one with --primary_keys"
            );
        }
        let shards = tables.iter().map(|(_, table)| request.columns_of(table));
        let columns = merged(shards.collect::<Result<_>>()?)?;
        let fresh = || request.schema_of(&name, first, &columns);
        (target.open, target.alteration) = (None, Vec::new());
        let Some(table) = target.find(setting).await?.map(|open| open.table.clone()) else {
            let table = setting.catalog.draft_table(&target.name, fresh()?).await?;
            (target.open, target.stored) = (Some(LakeTable::of(table, &setting.patience)?), None);
            return Ok(None);
        };
        let scan = table.scan(ScanRequest::default()).await?;
        let has_rows = !scan.splits().is_empty();
        // Even if it is empty now, another job may be filling it.
        if scan.snapshot_id().is_some() && target.stored.is_none() && !request.overwrite {
            ensure!(table.source_position(&setting.key).await?.is_none(), Overtaken);
            bail!(
                "something other than this job has written to it; drop it, or let --overwrite replace its rows"
            );
        }
        target.check_keys(setting, &columns)?;
        if has_rows && target.has_dropped_shards {
            keep_as_tag(&table, scan.snapshot_id().unwrap_or_default()).await?;
        }
        let member = &target.members[id.member];
        let known = if tables.len() == 1 { &member.shard.fields[..] } else { &[] };
        let owned = target.members.iter().flat_map(|member| &member.shard.fields);
        let mut owned = BTreeSet::from_iter(owned.map(|(_, field)| *field));
        // A run may have added a column and never committed. The copy would leave it empty.
        let last = owned.last().copied().unwrap_or(i32::MAX);
        let later =
            table.schema().fields.iter().filter(|it| it.id > last && it.default_value.is_none());
        owned.extend(later.map(|field| field.id));
        let mut changes = Evolution::plan(request, table.schema(), &columns, known, &owned).changes;
        let altered = match table.as_altered(&changes).await.map_err(anyhow::Error::from) {
            Err(error) if !ends_run(&error) && target.stored.is_some() => return fresh().map(Some),
            altered => altered?,
        };
        let is_rekeyed = |member: &Member| member.changes_key(first, altered.schema());
        if target.members.iter().any(is_rekeyed)
            && fresh()?.primary_keys != altered.schema().primary_keys
        {
            return fresh().map(Some);
        }
        changes.extend(option_changes(request, table.schema())?);
        if has_rows && !changes.is_empty() {
            let altered = table.as_altered(&changes).await?;
            target.open = Some(LakeTable::ahead_of_alteration(altered, &setting.patience).await?);
            target.alteration = changes;
            return Ok(None);
        }
        target.alter(setting, &changes).await?;
        let replaces = has_rows || target.stored.is_some();
        target.table(setting).await?.restart(replaces);
        Ok(None)
    }

    async fn fill(&self, target: &mut Target, tables: Vec<(TableId, SourceTable)>) -> Result<()> {
        let setting = self.setting;
        let schema = target.table(setting).await?.schema().clone();
        let ((sender, mut receiver), mut readers) = (mpsc::channel(2), JoinSet::new());
        for (id, table) in tables {
            for part in 0..self.copier.parts(id) {
                let (copier, workers) = (self.copier.clone(), self.workers.clone());
                let (rows, sender) = (Rows::new(&table.columns), sender.clone());
                readers.spawn(async move {
                    let _permit = workers.acquire().await;
                    let mut into = CopyRows { rows, member: id.member, sender };
                    let read = async {
                        copier.read(id, part, &mut into).await?;
                        into.flush().await
                    };
                    if let Err(error) = read.await {
                        _ = into.sender.send(Err(error)).await;
                    }
                });
            }
            target.members[id.member].bind(table, &schema);
        }
        drop(sender);
        while let Some((member, changes)) = receiver.recv().await.transpose()? {
            let rows = changes.kinds.len() as u64;
            if rows > 0 {
                target.write(setting, member, (changes, 0), self.writers).await?;
            }
            setting.meter.lock().progress.copy.iter_mut().for_each(|copy| copy.rows += rows);
        }
        while let Some(ended) = readers.join_next().await {
            ended?;
        }
        let rows = std::mem::take(&mut target.changes);
        let changes = std::mem::take(&mut target.alteration);
        if !changes.is_empty() {
            setting.catalog.alter_table(&target.name, &changes).await?;
        }
        target.has_dropped_shards = false;
        let number = self.number.fetch_add(1, Ordering::Relaxed) + 1;
        target.commit(setting, Round { number, ..self.round.clone() }, false).await?;
        // The handle was of a table that was yet to be created or altered.
        target.open = None;
        target.table(setting).await?;
        setting.meter.lock().progress.copied_rows += rows;
        Ok(())
    }
}

/// The rows of a merged table do not tell their shard, so a copy cannot keep those of a dropped one.
async fn keep_as_tag(table: &Table, snapshot: i64) -> Result<()> {
    let tag = format!("before-copy-{snapshot}");
    match table.call("create_tag", vec![(None, Literal::String(tag.clone()))]).await {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    tracing::warn!(
        "table {} is copied again; the rows of its dropped shards stay in the tag '{tag}'",
        table.name()
    );
    Ok(())
}
