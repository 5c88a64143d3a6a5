//! Long work alone, and beside a writer that commits ten times a second.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::modelled::{DELETION_VECTORS, Modelled};
use super::steady_writer::{Landed, SteadyWriter, repeat_during};
use super::{Step, megabytes};
use crate::data::{Change, Keys, Shape};
use crate::native::inspect;
use crate::protocol::{Operation, Way};
use crate::report::Target;
use crate::session::{Expect, Session};
use crate::worker::unless_conflict;

pub(super) const STEPS: &[Step] =
    &[Step::BesideInsert, Step::BesideCrossPartition, Step::BesideMerge, Step::BesideCompact];

const PERIOD: Duration = Duration::from_millis(100);
/// The writer stops after this many times the work's time alone.
const GIVE_UP: u32 = 10;

struct Job {
    label: String,
    /// Each run starts from a copy of it.
    start: Modelled,
    /// The keys that the work touches.
    keys: Keys,
    /// How it writes them; `None` for a full compaction.
    way: Option<Way>,
}

struct Run {
    /// Infinite if the work lost to the writer.
    seconds: f64,
    end: Instant,
    /// With the start of its process and the making of its rows.
    whole: Duration,
    /// Each data file and its megabytes, at times along the way.
    listings: Vec<Vec<(PathBuf, f64)>>,
}

pub(super) fn run(session: &mut Session) -> Result<()> {
    let rows = session.rows * 2;
    for (step, label, shape) in [
        (Step::BesideInsert, "Insert", Shape::Narrow),
        (Step::BesideCrossPartition, "Cross-partition load", Shape::CrossPartition),
    ] {
        if session.wants(step) {
            let (label, keys) = (format!("{label} of {rows} rows"), Keys::even(rows));
            let start = Modelled::create(session, shape, &[])?;
            measure(session, &Job { label, start, keys, way: Some(Way::Write) })?;
        }
    }

    // The last bucket has room, so the writer's new keys share it with old ones.
    let stored = Keys::even(rows * 99 / 100);
    if session.wants(Step::BesideMerge) {
        let mut start = Modelled::create(session, Shape::Narrow, &[])?;
        start.load(session, stored)?;
        // Four fifths of these are in the table.
        let keys = Keys { first: 0, step: 10, count: rows / 4 };
        let label = format!("Merge of {} rows into {}", keys.count, stored.count);
        measure(session, &Job { label, start, keys, way: Some(Way::Merge) })?;
    }
    for (mode, options) in [("", &[][..]), (" with deletion vectors", &DELETION_VECTORS)] {
        if session.wants(Step::BesideCompact) {
            let mut start = Modelled::create(session, Shape::Narrow, options)?;
            start.load(session, stored)?;
            start.load(session, Keys { first: 0, step: 40, count: stored.count / 20 })?;
            let label = format!("Compaction of {} rows{mode}", stored.count);
            measure(session, &Job { label, start, keys: stored, way: None })?;
        }
    }
    Ok(())
}

fn measure(session: &mut Session, job: &Job) -> Result<()> {
    let other_keys = Keys::odd(session.rows * 2);
    for _ in 0..session.rounds {
        let mut target = job.start.copy(session)?;
        let version = target.next_version();
        let alone = job.work(session, &target, version)?;
        let written =
            megabytes(&target.table.data_files()?)? - megabytes(&job.start.table.data_files()?)?;
        job.check(session, &mut target, version, &alone, &[])?;
        session.report.figure(format!("{}: seconds alone", job.label), alone.seconds, Target::None);

        for (which, keys) in [("other keys", other_keys), ("the same keys", job.keys)] {
            let mut target = job.start.copy(session)?;
            let writer = SteadyWriter { keys, period: PERIOD, at_most: alone.whole * GIVE_UP };
            let (run, landed) =
                writer.beside(session, &target, || job.work(session, &target, version))?;
            job.check(session, &mut target, version, &run, &landed)?;
            let orphans = inspect::orphans(&target.table.warehouse)?;

            let mut figure = |what, value, target| {
                let label = format!("{}, a writer on {which}: {what}", job.label);
                session.report.figure(label, value, target);
            };
            figure("time / alone", run.seconds / alone.seconds, Target::AtMost(2.0));
            let (pace, stall) = run.pace_and_stall(&landed);
            figure("its commits a second", pace, Target::None);
            figure("its longest commit, ms", stall * 1e3, Target::None);
            figure("dead copies at peak", run.peak_dead_megabytes() / written, Target::None);
            figure("dead files left", orphans as f64, Target::AtMost(0.0));
        }
    }
    Ok(())
}

impl Job {
    fn work(&self, session: &Session, target: &Modelled, version: u16) -> Result<Run> {
        let operation = self.way.map_or(Operation::Compact, |way| Operation::Commit {
            shape: target.shape,
            way,
            changes: vec![Change::of_all(version, self.keys)],
        });
        let (start, mut listings) = (Instant::now(), Vec::new());
        let list = || {
            // Files come and go meanwhile.
            let files = target.table.data_files().unwrap_or_default().into_iter();
            let sized = |file| Some((megabytes(std::slice::from_ref(&file)).ok()?, file));
            listings.push(files.filter_map(sized).map(|(size, file)| (file, size)).collect());
            Ok(())
        };
        let mut worker = session.new_worker()?;
        let (outcome, end) = repeat_during(PERIOD * 2, list, || {
            let outcome = target.table.run(&mut worker, &operation, Expect::Nothing);
            Ok((unless_conflict(outcome)?, Instant::now()))
        })?;
        let mut seconds = outcome.map_or(f64::INFINITY, |outcome| outcome.total().seconds);
        if self.way.is_none() {
            // Each bucket has runs to merge, so a file that stays shows a compaction that gave up.
            let [before, after] = [&self.start, target].map(|t| inspect::files(&t.table.warehouse));
            if !before?.is_disjoint(&after?) {
                seconds = f64::INFINITY;
            }
        }
        Ok(Run { seconds, end, whole: end - start, listings })
    }

    /// Replays the work and the writer's commits in snapshot order.
    fn check(
        &self,
        session: &Session,
        target: &mut Modelled,
        version: u16,
        run: &Run,
        landed: &[Landed],
    ) -> Result<()> {
        let mut commits: Vec<_> = landed.iter().map(|c| (c.snapshot, c.change.clone())).collect();
        let known: BTreeSet<_> = inspect::appends(&self.start.table.warehouse)?
            .into_iter()
            .chain(commits.iter().map(|commit| commit.0))
            .collect();
        let own = &inspect::appends(&target.table.warehouse)? - &known;
        let due = usize::from(self.way.is_some() && run.seconds.is_finite());
        ensure!(own.len() == due, "{}: it made {} commits, not {due}", self.label, own.len());
        commits.extend(own.into_iter().map(|id| (id, Change::of_all(version, self.keys))));
        commits.sort_by_key(|commit| commit.0);
        for (_, change) in &commits {
            target.model.apply(Way::Write, change);
        }
        target.check(session)
    }
}

impl Run {
    /// The writer's commits a second while the work ran, and the seconds of its longest.
    fn pace_and_stall(&self, landed: &[Landed]) -> (f64, f64) {
        let length = Duration::try_from_secs_f64(self.seconds).unwrap_or(self.whole);
        let window = self.end - length..self.end;
        let spans = landed.iter().map(|commit| &commit.span);
        let commits = spans.clone().filter(|span| window.contains(&span.end)).count();
        let overlapping = spans.filter(|span| span.end > window.start && span.start < window.end);
        let longest = overlapping.map(|span| span.end - span.start).max().unwrap_or_default();
        (commits as f64 / length.as_secs_f64(), longest.as_secs_f64())
    }

    /// No snapshot has expired, so a file that has gone was never committed.
    fn peak_dead_megabytes(&self) -> f64 {
        let dead = |listing: &Vec<(PathBuf, f64)>| {
            listing.iter().filter(|(file, _)| !file.exists()).map(|(_, size)| size).sum::<f64>()
        };
        self.listings.iter().map(dead).fold(0.0, f64::max)
    }
}
