//! Steps on TPC-H's `lineitem`, which scripts in `python` run and check.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use parquet::arrow::ArrowWriter;
use tempfile::TempDir;

use super::tpch::SMALLEST_SCALE;
use super::tpch_tables::sources;
use crate::report::{Line, Sample, Target};
use crate::session::Session;
use crate::worker::Contender::{ArrowRs, Ours};

/// A read may take this many times as long as that of plain Parquet, and some seconds more.
const ALLOWED: (f64, f64) = (1.15, 0.003);

/// A label, with the seconds in the lake and on the floor.
pub(super) type Steps = Vec<(String, (f64, Option<f64>))>;

pub(crate) fn run(session: &mut Session) -> Result<()> {
    let (_folder, source) = generate(session)?;
    for _ in 0..session.rounds {
        let ours = time(&session.settings.python, "paimon", &source)?;
        let peer = session.settings.ducklake_python.as_ref();
        let peer = peer.map(|python| time(python, "ducklake", &source)).transpose()?;
        for (step, (label, (seconds, floor))) in ours.iter().enumerate() {
            let is_read = !["CREATE", "MERGE"].iter().any(|verb| label.starts_with(verb));
            let line = Line::new(label, None, None);
            session.report.time(&line, Ours, sample(*seconds));
            if let Some(floor) = floor {
                session.report.time(&line, ArrowRs, sample(*floor));
            }
            if let Some(floor) = floor.filter(|_| is_read) {
                let label = format!("{label}, less 3 ms, in times the floor");
                let ratio = (seconds - ALLOWED.1).max(0.0) / floor;
                session.report.figure(label, ratio, Target::AtMost(ALLOWED.0));
            }
            if let Some((_, (theirs, _))) = peer.as_ref().and_then(|steps| steps.get(step)) {
                let target = if floor.is_none() { Target::AtLeast(2.0) } else { Target::None };
                let label = format!("{label}, times as fast as DuckLake");
                session.report.figure(label, theirs / seconds, target);
            }
        }
    }
    Ok(())
}

/// The floor is DuckDB.
pub(crate) fn functions(session: &mut Session) -> Result<()> {
    let (_folder, source) = generate(session)?;
    for _ in 0..session.rounds {
        let mut script = Command::new(&session.settings.python);
        for (label, (ours, floor)) in
            steps(script.arg("benchmarks/python/functions.py").arg(&source))?
        {
            let line = Line::new(label, Some(1.5), None);
            session.report.time(&line, Ours, sample(ours));
            session.report.time(&line, ArrowRs, sample(floor.context("DuckDB has no time")?));
        }
    }
    Ok(())
}

pub(super) fn sample(seconds: f64) -> Sample {
    Sample { seconds, peak_megabytes: None }
}

/// A Parquet file, and its folder.
pub(super) fn generate(session: &Session) -> Result<(TempDir, PathBuf)> {
    let folder = tempfile::tempdir_in(&session.settings.scratch)?;
    let path = folder.path().join("lineitem.parquet");
    let [.., mut lineitem] = sources((session.rows as f64 / 5e6).max(SMALLEST_SCALE))?;
    let mut writer = ArrowWriter::try_new(File::create(&path)?, lineitem.schema.to_arrow(), None)?;
    while let Some(batch) = lineitem.next_batch()? {
        writer.write(&batch)?;
    }
    writer.close()?;
    Ok((folder, path))
}

fn time(python: &Path, lake: &str, source: &Path) -> Result<Steps> {
    let folder = tempfile::tempdir_in(source.parent().context("the source has no folder")?)?;
    let mut script = Command::new(python);
    steps(script.args(["benchmarks/python/lineitem.py", lake]).arg(source).arg(folder.path()))
}

pub(super) fn steps(script: &mut Command) -> Result<Steps> {
    let output = script.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{script:?} failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}
