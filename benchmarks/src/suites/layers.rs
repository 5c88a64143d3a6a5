//! Materialized tables and streaming SQL, which scripts in `python` run and check.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use super::Step;
use crate::report::Target;
use crate::session::Session;

pub(super) const STEPS: &[Step] = &[Step::Refresh, Step::StreamingSql, Step::Nexmark];

/// The scripts repeat what is short, and Flink is slow to start, so there is one round.
pub(super) fn run(session: &mut Session) -> Result<()> {
    for (&step, name) in STEPS.iter().zip(["refresh", "streaming", "nexmark"]) {
        if !session.wants(step) {
            continue;
        }
        let folder = tempfile::tempdir_in(&session.settings.scratch)?;
        let mut script = Command::new(&session.settings.python);
        script.args(["-B", &format!("benchmarks/python/{name}.py")]);
        script.arg(std::env::current_exe()?.with_file_name("paimon")).arg(folder.path());
        script.arg(session.rows.to_string()).args(&session.settings.flink_class_path);
        let output = script.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "{script:?} failed");
        let figures: Vec<(String, f64, Option<f64>)> = serde_json::from_slice(&output.stdout)?;
        for (label, value, most) in figures {
            session.report.figure(label, value, most.map_or(Target::None, Target::AtMost));
        }
    }
    Ok(())
}
