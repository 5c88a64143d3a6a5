//! The main workload: a load, upserts and queries with default options, beside DuckLake and `deltalake`.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::lineitem::{Steps, generate, sample, steps};
use crate::report::{Line, Target};
use crate::session::Session;
use crate::worker::Contender::{ArrowRs, Ours};

const SCRIPT: &str = "benchmarks/python/upserts.py";
/// The seconds that a query of a few rows may take beyond its ratio.
const SLACK: f64 = 0.003;

pub(crate) fn run(session: &mut Session) -> Result<()> {
    let (folder, source) = generate(session)?;
    let python = session.settings.python.clone();
    let mut prepare = Command::new(&python);
    prepare.args([SCRIPT, "prepare"]).arg(&source).arg(folder.path());
    ensure!(prepare.status()?.success(), "{prepare:?} failed");
    let time = |python: &Path, lake: &str| -> Result<Steps> {
        steps(Command::new(python).args([SCRIPT, lake]).arg(folder.path()))
    };
    for _ in 0..session.rounds {
        let ours = time(&python, "paimon")?;
        for (label, (seconds, floor)) in &ours {
            let is_short = ["count", "Top", "Join"].iter().any(|query| label.starts_with(query));
            let line = Line::new(label, (!is_short).then(|| most_times_floor(label)), None);
            session.report.time(&line, Ours, sample(*seconds));
            let Some(floor) = floor else { continue };
            session.report.time(&line, ArrowRs, sample(*floor));
            if is_short {
                let label = format!("{label}, less 3 ms, in times the floor");
                let ratio = (seconds - SLACK).max(0.0) / floor;
                session.report.figure(label, ratio, Target::AtMost(1.15));
            }
        }
        let Some(for_ducklake) = session.settings.ducklake_python.clone() else { continue };
        for (peer, python, least) in
            [("ducklake", &for_ducklake, 4.0), ("deltalake", &python, 30.0)]
        {
            for (label, (theirs, floor)) in time(python, peer)? {
                if let Some(floor) = floor {
                    let label = format!("{label}: {peer} in times the floor");
                    session.report.figure(label, theirs / floor, Target::None);
                } else if let Some((_, (seconds, floor))) = ours.iter().find(|own| own.0 == label) {
                    let target =
                        if floor.is_none() { Target::AtLeast(least) } else { Target::None };
                    let label = format!("{label}, times as fast as {peer}");
                    session.report.figure(label, theirs / seconds, target);
                }
            }
        }
    }
    Ok(())
}

/// The same steps on data that nothing was tuned to.
pub(crate) fn other_data(session: &mut Session) -> Result<()> {
    for _ in 0..session.rounds {
        let folder = tempfile::tempdir_in(&session.settings.scratch)?;
        let mut script = Command::new(&session.settings.python);
        script.arg("benchmarks/python/other_data.py").arg(session.rows.to_string());
        for (label, (seconds, floor)) in steps(script.arg(folder.path()))? {
            let line = Line::new(&label, Some(most_times_floor(&label)), None);
            session.report.time(&line, Ours, sample(seconds));
            if let Some(floor) = floor {
                session.report.time(&line, ArrowRs, sample(floor));
            }
        }
    }
    Ok(())
}

fn most_times_floor(label: &str) -> f64 {
    let bars = [
        ("shuffled", 1.5),
        ("Load", 1.25),
        ("new process", 1.75),
        ("first scan", 1.75),
        ("small upsert", 1.3),
    ];
    bars.into_iter().find(|(words, _)| label.contains(words)).map_or(1.15, |(_, most)| most)
}
