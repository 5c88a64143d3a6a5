//! Many rows, and many files.

use anyhow::{Result, ensure};

use super::{WRITE_ONLY, load, megabytes, time_read, upserts};
use crate::data::{Dataset, History, Shape};
use crate::protocol::Operation;
use crate::report::{Line, Sample, Target};
use crate::session::{Expect, Session};
use crate::worker::Contender::{Java, Ours};

const STEPS: [&str; 4] = ["Load", "10 upserts", "Streaming scan", "Full compaction"];

/// The main workload at its size and at ten times that, each step in a new process.
pub(super) fn tenfold(session: &mut Session) -> Result<()> {
    let dataset = |rows| session.dataset(History::with_upserts(Shape::Orders, rows, 10));
    let (small, large) = (dataset(session.rows)?, dataset(session.rows * 10)?);
    for _ in 0..session.rounds {
        let (small, large) = (workload(session, &small)?, workload(session, &large)?);
        for (step, (small, large)) in STEPS.into_iter().zip(small.into_iter().zip(large)) {
            let growth = large.seconds / small.seconds;
            session.report.figure(format!("{step}: growth of time"), growth, Target::AtMost(12.0));
            if let ("Streaming scan", Some(small), Some(large)) =
                (step, small.peak_megabytes, large.peak_megabytes)
            {
                let label = format!("{step}: growth of peak memory");
                session.report.figure(label, large / small, Target::None);
            }
        }
    }
    Ok(())
}

fn workload(session: &mut Session, data: &Dataset) -> Result<Vec<Sample>> {
    let table = session.create(Ours, &Shape::Orders.create(&WRITE_ONLY))?;
    let operations = [
        (load(data), Expect::Nothing),
        (upserts(data, false), Expect::Nothing),
        (Operation::Stream, Expect::Rows(data.merged)),
        (Operation::Compact, Expect::Nothing),
    ];
    let mut samples = Vec::new();
    for (step, (operation, expect)) in STEPS.into_iter().zip(operations) {
        let sample = session.run_alone(&table, &operation, expect)?.total();
        let line = Line::new(format!("{step}, {} rows", data.history.rows), None, None);
        session.report.time(&line, Ours, sample);
        samples.push(sample);
    }
    session.run_alone(&table, &Operation::Stream, Expect::Rows(data.merged))?;
    Ok(samples)
}

/// Both plan the same table, in which every commit added a file to every partition.
pub(super) fn planning(session: &mut Session) -> Result<()> {
    let partitions = (session.rows / 5_000).max(4);
    let commits = if session.settings.dev { 5 } else { 100 };
    let (shape, commit_rows) = (Shape::Partitioned(partitions), partitions * 20);
    let table = session.create(Ours, &shape.create(&[("bucket", "1"), ("write-only", "true")]))?;
    let data = session.dataset(History::load_only(shape, commit_rows))?;
    for _ in 0..commits {
        session.run(Ours, &table, &load(&data), Expect::Nothing)?;
    }
    let files = table.data_files()?.len() as u64;
    ensure!(files == partitions * commits, "the commits wrote {files} files");

    let manifests = std::fs::read_dir(table.folder().join("default.db/t/manifest"))?;
    let manifests = manifests.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    let per_file = |megabytes: f64| megabytes * 1e6 / files as f64;
    let written = per_file(megabytes(&manifests)?);
    session.report.figure("Bytes of manifests written for each file", written, Target::None);
    let alone =
        session.run_alone(&table, &Operation::Plan, Expect::RowCount(commits * commit_rows))?;
    session.report.figure(
        "Planning in a new process: ms",
        alone.total().seconds * 1e3,
        Target::None,
    );
    if let Some(peak) = alone.peak_megabytes {
        session.report.figure("Bytes of peak memory for each file", per_file(peak), Target::None);
    }

    let line =
        Line::new(format!("Planning {files} files in {partitions} partitions"), None, Some(3.0));
    let planners: &[_] = if session.settings.no_peers { &[Ours] } else { &[Ours, Java] };
    for _ in 0..session.rounds {
        for &who in planners {
            time_read(
                session,
                &line,
                who,
                &table,
                &Operation::Plan,
                Expect::RowCount(commits * commit_rows),
            )?;
        }
    }
    Ok(())
}
