//! Finds where a job stands, from the last commits of its tables.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use paimon_core::{ErrorKind, Identifier};

use super::Lake;
use super::job::Setting;
use super::record::{Record, Round, Shard};
use super::rounds::Rounds;
use super::source::is_storage_failure;
use super::target::{Member, State};

const TABLES_AT_ONCE: usize = 32;

impl Lake {
    pub(super) fn empty(setting: Arc<Setting>) -> Self {
        Self {
            job: String::new(),
            targets: Vec::new(),
            by_name: Default::default(),
            changed: Default::default(),
            behind: Default::default(),
            rounds: Rounds::default(),
            has_database: false,
            setting,
        }
    }

    pub(super) async fn load(setting: Arc<Setting>) -> Result<Self> {
        let names = match setting.catalog.list_tables(&setting.database).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listed => listed?,
        };
        let reads = futures::stream::iter(names).map(|name| read(setting.clone(), name));
        let found: Vec<_> = reads.buffered(TABLES_AT_ONCE).try_collect().await?;
        let found = Vec::from_iter(found.into_iter().flatten());
        let rounds = || found.iter().map(|(_, _, record)| &record.round);
        let newest = rounds().max_by_key(|round| round.number).cloned();
        let mut lake = Self::empty(setting);
        lake.job =
            newest.as_ref().map_or_else(|| lake.setting.new_job(), |round| round.job.clone());
        lake.has_database = !found.is_empty();
        lake.setting.meter.lock().has_commits |= newest.is_some();
        let Some(newest) = newest else { return Ok(lake) };
        let same =
            rounds().filter(|round| round.number == newest.number && round.run == newest.run);
        let floor_if =
            |is_reached| if is_reached { &newest.position } else { &newest.floor }.clone();
        lake.rounds.floor = Some(floor_if(same.count() == newest.tables));
        lake.rounds.newest = Some(floor_if(newest.tables > 0));
        lake.rounds.number = newest.number;
        for (name, text, record) in found {
            lake.restore(name, Some((text, record)), &newest);
        }
        for name in newest.behind.keys() {
            if !lake.by_name.contains_key(name) && !lake.setting.traits.copies {
                lake.restore(name.clone(), None, &newest);
            }
        }
        Ok(lake)
    }

    /// For a source that had to wait for an earlier run to end.
    pub(crate) async fn reload(&mut self) -> Result<()> {
        Self::load(self.setting.clone()).await.map(|lake| *self = lake)
    }

    fn restore(&mut self, name: String, stored: Option<(String, Record)>, newest: &Round) {
        let (index, setting) = (self.target_named(name.clone()), self.setting.clone());
        let own_round = stored.as_ref().map_or(0, |(_, record)| record.round.number);
        let gap = newest.behind.get(&name).filter(|gap| own_round <= gap.round);
        let (target, mut shards) = (&mut self.targets[index], Vec::new());
        if let Some((text, record)) = stored {
            target.has_dropped_shards = record.has_dropped_shards;
            (target.stored, shards) = (Some((text, record.position)), record.sources);
        }
        for source in gap.iter().flat_map(|gap| &gap.sources) {
            if shards.iter().all(|shard| shard.name != *source) {
                shards.push(Shard::new(source.clone()));
            }
        }
        for shard in shards {
            let request = &setting.request;
            let is_gone = !request.takes(&shard.name) || request.lake_name(&shard.name) != name;
            target.members.push(Member { is_gone, ..Member::new(shard) });
        }
        target.gap_since = gap.and_then(|gap| gap.since.clone());
        let state = match target.present().count() {
            0 => State::Left,
            _ if gap.is_some() && setting.traits.copies => State::AwaitsCopy,
            _ => State::Following,
        };
        if state == State::Left && gap.is_none() {
            self.rounds.new_gaps.insert(index);
            target.gap_since.clone_from(&self.rounds.floor);
        }
        self.set_state(index, state);
    }
}

/// The table's name and its record, as text and parsed. `None` if the job has not committed to it.
async fn read(setting: Arc<Setting>, name: String) -> Result<Option<(String, String, Record)>> {
    let identifier = Identifier::new(&setting.database, &name);
    let stored = async {
        anyhow::Ok(setting.catalog.table(&identifier).await?.source_position(&setting.key).await?)
    };
    match stored.await {
        Ok(Some(text)) => {
            let record = Record::parse(&text).with_context(|| format!("table {identifier}"))?;
            Ok(Some((name, text, record)))
        }
        Err(error) if is_storage_failure(&error) => Err(error),
        // If the job is to fill a table that cannot be read, that fails by name later.
        Ok(None) | Err(_) => Ok(None),
    }
}
