//! A contender's process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, ensure};

use crate::Settings;
use crate::protocol::{Answer, Request};

/// The argument that makes this program a worker.
pub(crate) const SERVE: &str = "--serve";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Contender {
    Ours,
    ArrowRs,
    Polars,
    Java,
    PypaimonRust,
    Deltalake,
    DuckDb,
    PythonDataFusion,
}

impl Contender {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ours => "paimon-core",
            Self::ArrowRs => "arrow-rs",
            Self::Polars => "polars",
            Self::Java => "java",
            Self::PypaimonRust => "pypaimon-rust",
            Self::Deltalake => "deltalake",
            Self::DuckDb => "duckdb",
            Self::PythonDataFusion => "datafusion",
        }
    }

    pub(crate) fn is_peer(self) -> bool {
        matches!(self, Self::Java | Self::PypaimonRust | Self::Deltalake)
    }

    fn command(self, settings: &Settings) -> Result<Command> {
        let (program, arguments) = match self {
            Self::Ours | Self::ArrowRs => (std::env::current_exe()?, vec![SERVE]),
            Self::Java => {
                let class_path = settings.class_path.as_deref().context("no --class-path")?;
                // The throughput collector, with room for the input rows.
                let flags = ["-XX:+UseParallelGC", "-XX:MaxRAMPercentage=35", "-cp"];
                ("java".into(), [&flags[..], &[class_path, "reference.Bench"]].concat())
            }
            Self::Polars
            | Self::PypaimonRust
            | Self::Deltalake
            | Self::DuckDb
            | Self::PythonDataFusion => {
                let script = "benchmarks/python/contenders.py";
                (settings.python.clone(), vec![script, self.name()])
            }
        };
        let mut command = Command::new(program);
        command.args(arguments);
        Ok(command)
    }
}

pub(crate) struct Worker {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Worker {
    pub(crate) fn start(contender: Contender, settings: &Settings) -> Result<Self> {
        Self::spawn(contender.command(settings)?)
    }

    /// This project, held to some cores. `None` where the machine has fewer, or is not Linux.
    pub(crate) fn pinned(cores: usize) -> Result<Option<Self>> {
        let mut allowed = Vec::new();
        for range in
            status_field("self", "Cpus_allowed_list").iter().flat_map(|list| list.split(','))
        {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            allowed.extend((first.parse::<u32>()?..=last.parse()?).map(|core| core.to_string()));
        }
        let Some(chosen) = allowed.get(..cores) else { return Ok(None) };
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &chosen.join(",")]).arg(std::env::current_exe()?).arg(SERVE);
        Self::spawn(command).map(Some)
    }

    fn spawn(mut command: Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let input = child.stdin.take().context("no pipe")?;
        let output = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self { child, input, output })
    }

    /// The answer, and where Linux tells, the process's peak resident megabytes while it worked.
    pub(crate) fn ask(&mut self, request: &Request) -> Result<(Answer, Option<f64>)> {
        let process = self.child.id().to_string();
        let peak_is_reset = fs::write(format!("/proc/{process}/clear_refs"), "5").is_ok();
        self.input.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "the process ended: {}", self.child.wait()?);
        let answer: Answer =
            serde_json::from_str(&line).with_context(|| format!("it said {line}"))?;
        if let Some(error) = answer.error {
            return Err(if answer.is_conflict { anyhow!(Conflict(error)) } else { anyhow!(error) });
        }
        Ok((answer, peak_megabytes(self.child.id()).filter(|_| peak_is_reset)))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
struct Conflict(String);

impl fmt::Display for Conflict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// `None` if the worker lost to another writer.
pub(crate) fn unless_conflict<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Conflict>() => Ok(None),
        other => other.map(Some),
    }
}

/// The user and system time of this process so far, where Linux tells. It counts in hundredths.
pub(crate) fn own_cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    times.map(|ticks| Some(ticks.parse::<f64>().ok()? / 100.0)).sum()
}

/// The most that a running process has had resident, where Linux tells.
pub(crate) fn peak_megabytes(process: u32) -> Option<f64> {
    let peak = status_field(&process.to_string(), "VmHWM")?;
    Some(peak.strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

fn status_field(process: &str, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}
