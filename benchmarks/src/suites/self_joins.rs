//! Whether a query that names a table twice reads one snapshot of it, while a writer commits.

use std::time::Duration;

use anyhow::Result;

use super::modelled::Modelled;
use super::steady_writer::SteadyWriter;
use crate::data::{Keys, Shape};
use crate::protocol::{Operation, Way};
use crate::report::Target;
use crate::session::{Expect, Session};
use crate::worker::Contender::{DuckDb, Ours, Polars, PythonDataFusion};
use crate::worker::Worker;

pub(super) fn run(session: &mut Session) -> Result<()> {
    let (keys, runs) = (Keys::even(1_000), if session.settings.dev { 2 } else { 200 });
    // It commits without a pause.
    let writer = SteadyWriter { keys, period: Duration::ZERO, at_most: Duration::MAX };
    for (name, engine, join) in [
        ("SQL", Ours, Operation::SqlSelfJoin { runs }),
        ("DataFusion", Ours, Operation::SelfJoin { runs }),
        ("Python's DataFusion", PythonDataFusion, Operation::SelfJoin { runs }),
        ("Python's Polars", Polars, Operation::SelfJoin { runs }),
        ("DuckDB", DuckDb, Operation::SelfJoin { runs }),
    ] {
        let mut target = Modelled::create(session, Shape::Narrow, &[])?;
        target.load(session, keys)?;
        let mut worker = Worker::start(engine, &session.settings)?;
        let (outcome, landed) = writer
            .beside(session, &target, || target.table.run(&mut worker, &join, Expect::Nothing))?;
        for commit in &landed {
            target.model.apply(Way::Write, &commit.change);
        }
        target.check(session)?;
        let label = format!("{name}: self-joins of {runs} that read two snapshots");
        session.report.figure(label, outcome.mixed_runs as f64, Target::AtMost(0.0));
        let label = format!("{name}: commits meanwhile");
        session.report.figure(label, landed.len() as f64, Target::None);
    }
    Ok(())
}
