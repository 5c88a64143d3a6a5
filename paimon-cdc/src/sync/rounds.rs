//! When to commit, and the round that commits every changed table at one position.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use paimon_core::ErrorKind;
use tokio::time::{Instant, sleep_until};

use super::record::{Gap, Round};
use super::target::{State, Target};
use super::{Lake, outage};

/// How often a position is committed when no table has changed, so that the source can drop its log.
const IDLE_INTERVAL: Duration = Duration::from_secs(10);
const COMMITS_AT_ONCE: usize = 16;

pub(super) struct Rounds {
    pub number: i64,
    /// Every table that is not behind holds the log up to here.
    pub floor: Option<String>,
    pub newest: Option<String>,
    /// The number of the open transaction.
    pub transaction: u64,
    /// The targets that have fallen behind since the last round.
    pub new_gaps: BTreeSet<usize>,
    began: Instant,
    /// Whether the source has read past the floor.
    has_moved: bool,
    /// When the source committed the last transaction that was read, unless no other is waiting.
    source_time: Option<i64>,
    /// Whether the lag counts from a change of this round.
    has_time: bool,
    is_caught_up: bool,
    /// The target of the last commit.
    last_target: usize,
}

impl Default for Rounds {
    fn default() -> Self {
        Self {
            number: 0,
            floor: None,
            newest: None,
            transaction: 1,
            new_gaps: BTreeSet::new(),
            began: Instant::now(),
            has_moved: false,
            source_time: None,
            has_time: false,
            is_caught_up: false,
            last_target: 0,
        }
    }
}

impl Rounds {
    /// The next round is due an interval from now.
    pub(super) fn restart_clock(&mut self) {
        (self.began, self.has_moved) = (Instant::now(), false);
    }
}

impl Lake {
    /// Every following table holds the log up to here. `None` in a job's first run.
    pub(crate) fn resume_position(&self) -> Option<&str> {
        self.rounds.floor.as_deref()
    }

    /// That of the last round of an earlier run, even if it was cut short.
    pub(crate) fn newest_position(&self) -> Option<&str> {
        self.rounds.newest.as_deref()
    }

    /// Says where the log will be read from. From now on, outages of the source are waited out.
    pub(crate) fn start_at(&mut self, position: &str) {
        self.rounds.floor = Some(position.into());
        self.setting.meter.lock().has_started = true;
        self.count_tables();
    }

    /// Call it after each transaction, those of other tables too.
    #[inline]
    pub(crate) fn end_transaction(&mut self, source_time: Option<i64>) {
        let rounds = &mut self.rounds;
        (rounds.transaction, rounds.has_moved) = (rounds.transaction + 1, true);
        rounds.is_caught_up &= source_time.is_none();
        rounds.source_time = source_time.or(rounds.source_time);
        if !rounds.has_time && source_time.is_some() && !self.changed.is_empty() {
            (self.setting.meter.lock().behind_since, rounds.has_time) = (source_time, true);
        }
    }

    /// Says that the source has nothing more to read for now.
    pub(crate) fn caught_up(&mut self) {
        (self.rounds.source_time, self.rounds.is_caught_up) = (None, true);
        if self.changed.is_empty() {
            let mut meter = self.setting.meter.lock();
            (meter.behind_since, meter.progress.lag) = (None, Some(Duration::ZERO));
        }
    }

    fn deadline(&self) -> Option<Instant> {
        let interval = self.setting.request.commit_interval;
        match self.changed.is_empty() {
            true if !self.rounds.has_moved => None,
            true => self.rounds.began.checked_add(interval.max(IDLE_INTERVAL)),
            false => self.rounds.began.checked_add(interval),
        }
    }

    /// Whether to commit at the next end of a transaction.
    pub(crate) fn is_due(&self) -> bool {
        self.is_stopping() || self.deadline().is_some_and(|deadline| deadline <= Instant::now())
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.setting.is_stopping()
    }

    /// Completes when [`Lake::is_due`], if nothing is read meanwhile.
    pub(crate) fn wake(&self) -> impl Future<Output = ()> + Send + use<> {
        let (deadline, setting) = (self.deadline(), self.setting.clone());
        async move {
            tokio::select! {
                () = setting.stopped() => {}
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            }
        }
    }

    /// One round. `position` is the end of the last transaction, and no other may have begun.
    pub(crate) async fn commit(&mut self, position: &str) -> Result<()> {
        self.run_round(position, self.resume_position() != Some(position)).await.map(drop)
    }

    /// As [`Lake::commit`], for a source that keeps by itself how far nothing has changed. Says
    /// whether a table was committed to.
    pub(crate) async fn commit_changes(&mut self, position: &str) -> Result<bool> {
        self.run_round(position, false).await
    }

    /// Whether some table has fallen behind, and no commit says so.
    pub(crate) fn has_unstored_gaps(&self) -> bool {
        !self.rounds.new_gaps.is_empty()
    }

    async fn run_round(&mut self, position: &str, must_store: bool) -> Result<bool> {
        self.rounds.restart_clock();
        for target in self.changed.clone() {
            self.flush_target(target).await?;
        }
        if self.changed.is_empty() && (must_store || !self.rounds.new_gaps.is_empty()) {
            let can_carry = |index: &usize| {
                let target = self.targets.get(*index);
                target.is_some_and(|it| it.state == State::Following && it.stored.is_some())
            };
            let mut all = [self.rounds.last_target].into_iter().chain(0..self.targets.len());
            self.changed.extend(all.find(can_carry));
        }
        let targets = Vec::from_iter(std::mem::take(&mut self.changed));
        self.commit_targets(&targets, position, targets.len()).await?;
        self.rounds.floor = Some(position.into());
        (self.rounds.transaction, self.rounds.has_time) = (self.rounds.transaction + 1, false);
        self.setting.meter.lock().behind_since = self.rounds.source_time;
        if self.rounds.is_caught_up {
            self.caught_up();
        }
        Ok(!targets.is_empty())
    }

    /// Commits a table that the open transaction has not changed, with the others if it can.
    pub(super) async fn commit_before(&mut self, target: usize, position: &str) -> Result<()> {
        let is_open = |index: &usize| self.targets[*index].transaction == self.rounds.transaction;
        if !self.changed.iter().any(is_open) {
            return self.commit(position).await;
        }
        self.changed.remove(&target);
        self.targets[target].transaction = 0;
        self.commit_targets(&[target], position, 0).await
    }

    /// `indices` are in order.
    async fn commit_targets(
        &mut self,
        indices: &[usize],
        position: &str,
        tables: usize,
    ) -> Result<()> {
        let Some(first) = indices.first() else { return Ok(()) };
        (self.rounds.number, self.rounds.last_target) = (self.rounds.number + 1, *first);
        let round = Round { tables, ..self.round(position)? };
        let setting = &*self.setting;
        let commits =
            each_of(&mut self.targets, indices).map(|it| it.commit(setting, round.clone(), true));
        let commits = futures::stream::iter(Vec::from_iter(commits));
        let outcomes: Vec<_> = commits.buffer_unordered(COMMITS_AT_ONCE).collect().await;
        for outcome in outcomes {
            setting.meter.lock().progress.changes += outcome.map_err(|error| {
                // The table may have been dropped, and the next try then makes it anew.
                let kind = error.downcast_ref().map(paimon_core::Error::kind);
                if kind == Some(ErrorKind::NotFound) { outage(error) } else { error }
            })?;
        }
        self.rounds.new_gaps.clear();
        for index in indices.iter().copied() {
            if self.targets[index].present().next().is_none() {
                self.set_state(index, State::Left);
                // Its own commit says that it has no source.
                self.rounds.new_gaps.remove(&index);
            }
        }
        self.count_tables();
        Ok(())
    }

    /// For commits outside the rounds, until it is given its tables.
    pub(super) fn round(&self, position: &str) -> Result<Round> {
        let (number, copies) = (self.rounds.number, self.setting.traits.copies);
        let gap = |target: &Target| match copies {
            // Without a commit, it is copied anyway.
            true => target.stored.is_some().then(|| Gap { round: number, ..Gap::default() }),
            false => Some(Gap {
                round: number,
                since: target.gap_since.clone(),
                sources: target.members.iter().map(|member| member.shard.name.clone()).collect(),
            }),
        };
        let behind = self.behind.iter().map(|index| &self.targets[*index]);
        Ok(Round {
            job: self.job.clone(),
            run: self.setting.run.clone(),
            number,
            tables: 0,
            position: position.into(),
            floor: self.rounds.floor.clone().context("the source has not said where it starts")?,
            behind: behind.filter_map(|it| Some((it.name.table.clone(), gap(it)?))).collect(),
        })
    }

    pub(super) fn count_tables(&self) {
        let following = self.targets.iter().filter(|target| target.state == State::Following);
        self.setting.meter.lock().progress.tables = following.count();
    }

    /// Lands the compactions in the background, at the end of a run.
    pub(super) async fn close(&mut self) {
        let clean = self.targets.iter_mut().filter(|target| !target.has_rows);
        let closings = Vec::from_iter(clean.filter_map(|it| Some(it.open.as_mut()?.close())));
        futures::stream::iter(closings).buffer_unordered(COMMITS_AT_ONCE).collect::<()>().await;
    }
}

/// `indices` are in order, and none comes twice.
pub(super) fn each_of<'a>(
    targets: &'a mut [Target],
    indices: &'a [usize],
) -> impl Iterator<Item = &'a mut Target> {
    let (mut rest, mut passed) = (targets.iter_mut(), 0);
    indices
        .iter()
        .filter_map(move |index| rest.nth(index - std::mem::replace(&mut passed, index + 1)))
}
