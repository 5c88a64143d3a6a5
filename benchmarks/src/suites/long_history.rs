//! Whether a one-row insert costs more in a table with many tags, branches, snapshots or files.

use anyhow::{Result, ensure};

use super::modelled::{Modelled, repetitions};
use crate::data::{Change, Keys, Shape};
use crate::native::inspect;
use crate::protocol::{Operation, Way};
use crate::report::{Target, median};
use crate::session::{Expect, Outcome, Session};
use crate::worker::Worker;

/// Each commit then expires a snapshot, and must keep the files of tags and branches.
const EXPIRING: [(&str, &str); 1] = [("snapshot.num-retained.max", "10")];
/// Every table begins with this many commits, so that the plain one expires snapshots too.
const FIRST_COMMITS: u64 = 12;

#[derive(Clone, Copy)]
enum Burden {
    Tags(u64),
    Branches(u64),
    Snapshots(u64),
    /// So many commits, each of which adds a file to every one of so many buckets.
    Files {
        commits: u64,
        buckets: u64,
    },
}

/// A table, with a running process of its own.
struct Subject {
    target: Modelled,
    worker: Worker,
    next_id: u64,
}

pub(super) fn run(session: &mut Session) -> Result<()> {
    let scaled = |full: u64| (full * session.rows / 5_000_000).max(4);
    let (tags, branches, snapshots, files) =
        (scaled(600), scaled(50), scaled(5_000), scaled(10_000));
    let (side, all) = (files.isqrt(), files.to_string());
    let some = side.to_string();
    let expiring = ", as snapshots expire";
    for (label, burden, options) in [
        (format!("{tags} tags"), Burden::Tags(tags), &[][..]),
        (format!("{tags} tags{expiring}"), Burden::Tags(tags), &EXPIRING),
        (format!("{branches} branches{expiring}"), Burden::Branches(branches), &EXPIRING),
        (format!("{snapshots} earlier commits"), Burden::Snapshots(snapshots), &[]),
        (
            format!("{files} buckets"),
            Burden::Files { commits: 1, buckets: files },
            &[("bucket", &all)],
        ),
        (
            format!("{} uncompacted files", side * side),
            Burden::Files { commits: side, buckets: side },
            &[("bucket", &some), ("write-only", "true")],
        ),
    ] {
        let mut plain = Subject::create(session, options)?;
        let mut burdened = Subject::create(session, options)?;
        burdened.take_on(burden)?;
        for _ in 0..session.rounds {
            let ((floor, first_floor), (ours, first)) =
                (plain.time_inserts(session)?, burdened.time_inserts(session)?);
            let mut figure = |what, value, target| {
                session.report.figure(format!("Insert with {label}: {what}"), value, target);
            };
            figure("ms", ours * 1e3, Target::None);
            figure("time / with none", ours / floor, Target::AtMost(1.5));
            figure("the same in a new process", first / first_floor, Target::None);
        }
        if matches!(burden, Burden::Tags(_)) && options == EXPIRING {
            let few = tags.min(12);
            plain.take_on(Burden::Tags(few))?;
            plain.insert(Way::Write, FIRST_COMMITS)?;
            let (floor, ours) =
                (plain.time_deletes(session, few)?, burdened.time_deletes(session, tags)?);
            let mut figure = |what: &str, value| {
                session.report.figure(format!("delete_tag of {tags}: {what}"), value, Target::None);
            };
            figure("ms in a new process", ours * 1e3);
            figure(&format!("time / of {few}"), ours / floor);
        }
        plain.target.check(session)?;
        burdened.target.check(session)?;
    }
    Ok(())
}

impl Subject {
    fn create(session: &Session, options: &[(&str, &str)]) -> Result<Self> {
        let target = Modelled::create(session, Shape::Narrow, options)?;
        let mut subject = Self { target, worker: session.new_worker()?, next_id: 0 };
        subject.insert(Way::Write, FIRST_COMMITS)?;
        Ok(subject)
    }

    fn take_on(&mut self, burden: Burden) -> Result<()> {
        match burden {
            Burden::Tags(count) | Burden::Branches(count) => {
                for number in 0..count {
                    self.insert(Way::Write, 1)?;
                    let name = format!("v{number}");
                    self.call("create_tag", &[("tag", &name)])?;
                    if matches!(burden, Burden::Branches(_)) {
                        self.call("create_branch", &[("branch", &name), ("tag", &name)])?;
                    }
                }
            }
            Burden::Snapshots(count) => drop(self.insert(Way::Write, count)?),
            Burden::Files { commits, buckets } => {
                // With this many rows, hardly a bucket goes without.
                let keys = Keys::even(buckets * 20);
                let changes =
                    (0..commits).map(|_| Change::of_all(self.target.next_version(), keys));
                let changes = changes.collect();
                self.target.commit(&mut self.worker, Way::Write, changes)?;
                let files = inspect::files(&self.target.table.warehouse)?.len() as u64;
                ensure!(files >= commits * buckets, "the commits wrote only {files} files");
            }
        }
        Ok(())
    }

    /// The median seconds of an insert by path in the running process, and in a new one.
    fn time_inserts(&mut self, session: &Session) -> Result<(f64, f64)> {
        let (warm_ups, timed) = repetitions(session);
        let running = self.insert(Way::WriteByPath, (warm_ups + timed) as u64)?;
        let first = self.new_ids(timed.div_ceil(4) as u64).map(|id| {
            let outcome =
                self.target.commit_each(&mut session.new_worker()?, Way::WriteByPath, [id]);
            Ok(outcome?.total().seconds)
        });
        Ok((running.median_after(warm_ups), median_of(first)?))
    }

    /// The median seconds of deleting a few tags from the middle, each in a new process.
    fn time_deletes(&self, session: &Session, tags: u64) -> Result<f64> {
        median_of((0..session.rounds.min(tags / 2)).map(|turn| {
            let delete = procedure("delete_tag", &[("tag", &format!("v{}", tags / 2 + turn))]);
            Ok(session.run_alone(&self.target.table, &delete, Expect::Nothing)?.total().seconds)
        }))
    }

    fn insert(&mut self, way: Way, commits: u64) -> Result<Outcome> {
        let ids = self.new_ids(commits);
        self.target.commit_each(&mut self.worker, way, ids)
    }

    fn new_ids(&mut self, count: u64) -> impl Iterator<Item = u64> + use<> {
        self.next_id += count;
        (self.next_id - count..self.next_id).map(|index| 2 * index + 1)
    }

    fn call(&mut self, name: &str, arguments: &[(&str, &str)]) -> Result<()> {
        let call = procedure(name, arguments);
        self.target.table.run(&mut self.worker, &call, Expect::Nothing).map(drop)
    }
}

fn procedure(name: &str, arguments: &[(&str, &str)]) -> Operation {
    let arguments = arguments.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Operation::Call { procedure: name.into(), arguments }
}

fn median_of(seconds: impl Iterator<Item = Result<f64>>) -> Result<f64> {
    Ok(median(seconds.collect::<Result<Vec<_>>>()?.into_iter()).unwrap_or(f64::NAN))
}
