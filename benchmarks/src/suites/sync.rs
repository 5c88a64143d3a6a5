//! `paimon sync` beside Flink SQL with Flink CDC. A script does the work, with the tests' servers.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::report::Target;
use crate::session::Session;

pub(super) fn run(session: &mut Session) -> Result<()> {
    let Session { settings, report, rows, rounds, .. } = session;
    for source in (0..*rounds).flat_map(|_| ["postgres", "mysql"]) {
        let folder = tempfile::tempdir_in(&settings.scratch)?;
        let mut script = Command::new(&settings.python);
        script
            .args(["benchmarks/python/sync.py", source])
            .arg(folder.path())
            .arg(format!("--rows={}", *rows / 5))
            .args((settings.dev || settings.no_peers).then_some("--no-peer"))
            .env("PYTHONPATH", "integration-tests/peers")
            .env("PAIMON_TEST_COMMAND", std::env::current_exe()?.with_file_name("paimon"));
        let output = script.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "{script:?} failed");
        for figure in serde_json::Deserializer::from_slice(&output.stdout).into_iter() {
            let (label, value, at_most): (String, f64, Option<f64>) = figure?;
            report.figure(label, value, at_most.map_or(Target::None, Target::AtMost));
        }
    }
    Ok(())
}
