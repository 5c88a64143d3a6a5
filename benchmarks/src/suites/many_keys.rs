//! What it costs to find the buckets of keys in a table that has very many.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::modelled::Modelled;
use super::s3::S3;
use crate::data::{Keys, Shape};
use crate::protocol::Way;
use crate::report::Target;
use crate::session::{Outcome, Session};

/// A new process upserts one row. The floor is the same in a small table.
pub(super) fn first_upsert(session: &mut Session) -> Result<()> {
    // The last bucket is nearly full, since a new key makes a commit write its index again.
    let sizes = [session.rows / 25, session.rows * 1_998 / 100];
    let [small, large] = sizes.map(|rows| {
        let mut target = Modelled::create(session, Shape::Narrow, &[])?;
        target.load(session, Keys::even(rows))?;
        anyhow::Ok(target)
    });
    let (mut small, mut large) = (small?, large?);
    for turn in 0..session.rounds {
        for (key, keys) in OLD_AND_NEW {
            let floor = upsert(session, &mut small, keys(sizes[0]).draw(turn))?.total();
            let outcome = upsert(session, &mut large, keys(sizes[1]).draw(turn))?;
            let ours = outcome.total();
            let mut figure = |what, value: Option<f64>, target| {
                if let Some(value) = value {
                    let label = format!("{key} into {} keys: {what}", sizes[1]);
                    session.report.figure(label, value, target);
                }
            };
            figure("ms", Some(ours.seconds * 1e3), Target::None);
            figure("time / the floor's", Some(ours.seconds / floor.seconds), Target::None);
            figure("CPU seconds", outcome.cpu_seconds, Target::AtMost(0.4));
            figure("peak MB", ours.peak_megabytes, Target::AtMost(85.7));
            let peaks = ours.peak_megabytes.zip(floor.peak_megabytes);
            figure("peak / the floor's", peaks.map(|(ours, floor)| ours / floor), Target::None);
        }
    }
    small.check(session)?;
    large.check(session)
}

/// The same on S3, for how much of the index it downloads.
pub(super) fn first_upsert_on_s3(session: &mut Session) -> Result<()> {
    let (s3, rows) = (S3::start(Duration::ZERO)?, session.rows * 398 / 100);
    let mut target = Modelled::create_in(session, s3.direct(), Shape::Narrow, &[])?;
    target.load(session, Keys::even(rows))?;
    target.table = s3.through_proxy();
    for turn in 0..session.rounds {
        for (key, keys) in OLD_AND_NEW {
            let start = Instant::now();
            upsert(session, &mut target, keys(rows).draw(turn))?;
            let mut reads = s3.proxy.requests_since(start);
            reads.retain(|request| {
                request.line.starts_with("GET") && request.line.contains("/index/")
            });
            let bytes = reads.iter().map(|request| request.response_bytes).sum::<usize>() as f64;
            let mut figure = |what, value| {
                session.report.figure(
                    format!("{key} into {rows} keys: {what}"),
                    value,
                    Target::None,
                );
            };
            figure("reads of the index", reads.len() as f64);
            figure("MB of the index read", bytes / 1e6);
            // The index has four bytes for each key.
            figure("percent of the index read", 100.0 * bytes / (4 * rows) as f64);
        }
    }
    target.table = s3.direct();
    target.check(session)
}

/// Makes so many keys.
type Source = fn(u64) -> Keys;

const OLD_AND_NEW: [(&str, Source); 2] = [("An old key", Keys::even), ("A new key", Keys::odd)];

fn upsert(session: &Session, target: &mut Modelled, id: u64) -> Result<Outcome> {
    target.commit_each(&mut session.new_worker()?, Way::WriteByPath, [id])
}

/// A load whose keys may be in any partition, at one size and at ten times that.
pub(super) fn cross_partition_load(session: &mut Session) -> Result<()> {
    for _ in 0..session.rounds {
        let mut times = Vec::new();
        for rows in [session.rows * 2 / 5, session.rows * 4] {
            let mut target = Modelled::create(session, Shape::CrossPartition, &[])?;
            let outcome = target.load(session, Keys::even(rows))?;
            target.check(session)?;
            for (what, value) in
                [("CPU seconds", outcome.cpu_seconds), ("peak MB", outcome.peak_megabytes)]
            {
                if let Some(value) = value {
                    session.report.figure(format!("{rows} rows: {what}"), value, Target::None);
                }
            }
            times.extend(outcome.cpu_seconds);
        }
        if let [small, large] = times[..] {
            session.report.figure("Growth of CPU time", large / small, Target::AtMost(12.0));
        }
    }
    Ok(())
}
