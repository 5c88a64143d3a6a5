//! A table of this project together with its model, for the steps that commit chosen keys.

use anyhow::Result;

use crate::data::{Change, Keys, Model, Shape};
use crate::protocol::{Operation, Way};
use crate::session::{Expect, Outcome, Session, Table};
use crate::worker::Contender::Ours;
use crate::worker::Worker;

pub(super) const DELETION_VECTORS: [(&str, &str); 1] = [("deletion-vectors.enabled", "true")];

pub(super) struct Modelled {
    pub(super) table: Table,
    pub(super) shape: Shape,
    pub(super) model: Model,
    /// The last version that a change was given.
    version: u16,
}

impl Modelled {
    pub(super) fn create(
        session: &Session,
        shape: Shape,
        options: &[(&str, &str)],
    ) -> Result<Self> {
        Self::create_in(session, session.empty_warehouse(Ours)?, shape, options)
    }

    /// Buckets shrink with the rows. At the benchmark's full size they take the default of 2 million.
    pub(super) fn create_in(
        session: &Session,
        table: Table,
        shape: Shape,
        options: &[(&str, &str)],
    ) -> Result<Self> {
        let bucket_rows = (session.rows * 2 / 5).to_string();
        let options = [&[("dynamic-bucket.target-row-num", &*bucket_rows)], options].concat();
        session.run_alone(&table, &shape.create(&options), Expect::Nothing)?;
        Ok(Self { table, shape, model: Model::new(shape), version: 0 })
    }

    /// Another table with the same history.
    pub(super) fn copy(&self, session: &Session) -> Result<Self> {
        let table = session.empty_warehouse(Ours)?;
        self.table.copy_to(&table)?;
        Ok(Self { table, model: self.model.clone(), ..*self })
    }

    pub(super) fn next_version(&mut self) -> u16 {
        self.version += 1;
        self.version
    }

    /// Has a new process write a row for each key, in one commit.
    pub(super) fn load(&mut self, session: &Session, keys: Keys) -> Result<Outcome> {
        let change = Change::of_all(self.next_version(), keys);
        self.commit(&mut session.new_worker()?, Way::Write, vec![change])
    }

    /// Commits one row for each of `ids` in turn.
    pub(super) fn commit_each(
        &mut self,
        worker: &mut Worker,
        way: Way,
        ids: impl IntoIterator<Item = u64>,
    ) -> Result<Outcome> {
        let changes = ids.into_iter().map(|id| Change::of_one(self.next_version(), id)).collect();
        self.commit(worker, way, changes)
    }

    pub(super) fn commit(
        &mut self,
        worker: &mut Worker,
        way: Way,
        changes: Vec<Change>,
    ) -> Result<Outcome> {
        for change in &changes {
            self.model.apply(way, change);
        }
        let commit = Operation::Commit { shape: self.shape, way, changes };
        self.table.run(worker, &commit, Expect::Nothing)
    }

    pub(super) fn check(&self, session: &Session) -> Result<()> {
        let rows = Expect::Rows(self.model.digest()?);
        session.run_alone(&self.table, &Operation::Stream, rows).map(drop)
    }
}

/// How many commits warm a process up, and how many are then timed.
pub(super) fn repetitions(session: &Session) -> (usize, usize) {
    if session.settings.dev { (0, 2) } else { (5, 20) }
}
