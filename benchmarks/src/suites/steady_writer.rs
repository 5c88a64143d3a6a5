//! Another process, which commits one row after another while something is measured.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::modelled::Modelled;
use crate::data::{Change, Keys};
use crate::protocol::{Operation, Way};
use crate::session::{Expect, Session};
use crate::worker::unless_conflict;

const WARM_UP_COMMITS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct SteadyWriter {
    /// Each commit draws one of these.
    pub(super) keys: Keys,
    /// From the start of one commit to the start of the next, if it keeps up.
    pub(super) period: Duration,
    /// It then stops, so that work which it starves can end.
    pub(super) at_most: Duration,
}

pub(super) struct Landed {
    pub(super) change: Change,
    pub(super) snapshot: i64,
    pub(super) span: Range<Instant>,
}

impl SteadyWriter {
    /// Does `work` beside the writer. The caller applies the writer's commits to the model.
    pub(super) fn beside<T>(
        self,
        session: &Session,
        target: &Modelled,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Vec<Landed>)> {
        let mut worker = session.new_worker()?;
        target.table.run(&mut worker, &Operation::Open, Expect::Nothing)?;
        // Its versions count down, and so differ from those of the work.
        let (mut turns, mut landed) = ((0..).zip((1..=u16::MAX).rev()), Vec::new());
        let mut commit = || {
            let (turn, version) = turns.next().context("the writer is out of versions")?;
            let change = Change::of_one(version, self.keys.draw(turn));
            let changes = vec![change.clone()];
            let write = Operation::Commit { shape: target.shape, way: Way::Write, changes };
            let start = Instant::now();
            let outcome = unless_conflict(target.table.run(&mut worker, &write, Expect::Nothing))?;
            if let Some(snapshot) = outcome.and_then(|outcome| outcome.last_snapshot) {
                landed.push(Landed { change, snapshot, span: start..Instant::now() });
            }
            Ok(())
        };
        for _ in 0..WARM_UP_COMMITS {
            commit()?;
        }
        let start = Instant::now();
        let tick = || if start.elapsed() < self.at_most { commit() } else { Ok(()) };
        let result = repeat_during(self.period, tick, work)?;
        Ok((result, landed))
    }
}

/// Does `work`, while another thread calls `tick` once in each `period`.
pub(super) fn repeat_during<T>(
    period: Duration,
    mut tick: impl FnMut() -> Result<()> + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    thread::scope(|scope| {
        let (working, done) = mpsc::channel::<()>();
        let ticks = scope.spawn(move || {
            loop {
                let start = Instant::now();
                tick()?;
                let pause = period.saturating_sub(start.elapsed());
                if done.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    return anyhow::Ok(());
                }
            }
        });
        let result = work();
        drop(working);
        ticks.join().expect("a tick panicked")?;
        result
    })
}
