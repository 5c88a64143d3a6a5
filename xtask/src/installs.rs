//! Installs each product in each way that users can, outside the checkout, and runs its main job.
//!
//! All builds are unoptimised and share the target folder. The jobs are in
//! `integration-tests/installs`, and each must print [`ANSWER`].

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{printed, require, run};
use crate::workspace::{Profile, Workspace};
use crate::{dist, extension, tools};

/// Every job loads (1, 10) and (2, 20), upserts (2, 25) and (3, 30), and adds up the amounts.
const ANSWER: &str = "total=65";

struct Trial<'a> {
    workspace: &'a Workspace,
    jobs: PathBuf,
    dist: PathBuf,
    url: String,
    commit: String,
}

type Check = fn(&Trial<'_>, &Path) -> Result<Command>;

const CHECKS: [(&str, Check); 6] = [
    ("command", |trial, _| trial.sql_job(&trial.dist.join("paimon"))),
    ("extension", extension_job),
    ("wheel", wheel_job),
    ("pip-git", pip_git_job),
    ("cargo-install", cargo_install_job),
    ("rust-program", rust_program_job),
];

/// Runs the checks that `only` names, or all.
pub(crate) fn check(workspace: &Workspace, only: &[&str]) -> Result<()> {
    let names = CHECKS.map(|(name, _)| name);
    ensure!(only.iter().all(|name| names.contains(name)), "the checks are {}", names.join(", "));
    let git = |arguments: &[&str]| printed(workspace.command("git").args(arguments));
    ensure!(git(&["status", "--porcelain"])?.is_empty(), "commit first: Git installs only commits");
    let trial = Trial {
        workspace,
        jobs: workspace.root.join("integration-tests/installs"),
        // Older versions of pip refuse a named requirement whose URL has no host.
        url: format!("file://localhost{}", workspace.root.display()),
        commit: git(&["rev-parse", "HEAD"])?,
        dist: dist::all(workspace, Profile::Dev)?,
    };
    for (name, prepare) in CHECKS {
        if !only.is_empty() && !only.contains(&name) {
            continue;
        }
        let folder = std::env::temp_dir().join(format!("paimon-{name}-{}", std::process::id()));
        fs::create_dir(&folder)?;
        let blame = || format!("{name}, in {}", folder.display());
        let mut job = prepare(&trial, &folder).with_context(blame)?;
        let output = printed(job.current_dir(&folder).env_remove("PYTHONPATH"));
        let output = output.with_context(blame)?;
        ensure!(output.contains(ANSWER), "{}: `{ANSWER}` is not in:\n{output}", blame());
        fs::remove_dir_all(&folder)?;
        println!("{name}: ok");
    }
    Ok(())
}

fn extension_job(trial: &Trial<'_>, folder: &Path) -> Result<Command> {
    fs::copy(trial.dist.join(extension::FILE_NAME), folder.join(extension::FILE_NAME))?;
    let mut duckdb = Command::new(tools::python_tools(trial.workspace)?.join("duckdb"));
    duckdb.args(["-unsigned", "-no-init", "-bail", "-f"]).arg(trial.jobs.join("duckdb.sql"));
    Ok(duckdb)
}

fn wheel_job(trial: &Trial<'_>, folder: &Path) -> Result<Command> {
    let mut files = fs::read_dir(&trial.dist)?.flatten().map(|entry| entry.path());
    let wheel = files.find(|file| file.extension() == Some(OsStr::new("whl")));
    let wheel = wheel.context("`dist` has no wheel")?;
    trial.python_job(folder, &[&format!("{}[all]", wheel.display())])
}

fn pip_git_job(trial: &Trial<'_>, folder: &Path) -> Result<Command> {
    let requirement = format!("paimon-lake[all] @ git+{}@{}", trial.url, trial.commit);
    trial.python_job(folder, &["--no-cache-dir", "--config-settings=profile=dev", &requirement])
}

fn cargo_install_job(trial: &Trial<'_>, folder: &Path) -> Result<Command> {
    run(trial
        .command("cargo", folder)
        .args(["install", "--debug", "--locked", "--git", &trial.url, "--rev", &trial.commit])
        .args(["paimon-cli", "--root"])
        .arg(folder))?;
    trial.sql_job(&folder.join("bin/paimon"))
}

fn rust_program_job(trial: &Trial<'_>, folder: &Path) -> Result<Command> {
    let manifest = fs::read_to_string(trial.jobs.join("program.toml"))?;
    let manifest = manifest.replace("{URL}", &trial.url).replace("{COMMIT}", &trial.commit);
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(trial.jobs.join("program.rs"), folder.join("program.rs"))?;
    // The versions that are compiled already.
    fs::copy(trial.workspace.root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let mut cargo = trial.command("cargo", folder);
    cargo.arg("run");
    Ok(cargo)
}

impl Trial<'_> {
    fn command(&self, program: impl Into<PathBuf>, folder: &Path) -> Command {
        let mut command = self.workspace.command(program);
        command.current_dir(folder);
        command
    }

    fn sql_job(&self, paimon: &Path) -> Result<Command> {
        let mut command = Command::new(paimon);
        command.args(["sql", "-f"]).arg(self.jobs.join("command.sql"));
        Ok(command)
    }

    /// In a new virtual environment, into which pip installs with these arguments.
    fn python_job(&self, folder: &Path, install: &[&str]) -> Result<Command> {
        let system = require("python3", "install Python 3.10 or later, with venv and pip")?;
        run(self.command(system, folder).args(["-m", "venv", "venv"]))?;
        let python = folder.join("venv/bin/python");
        run(self
            .command(&python, folder)
            .args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--no-compile",
            ])
            .args(install))?;
        let mut job = Command::new(python);
        job.arg(self.jobs.join("wheel_job.py"));
        Ok(job)
    }
}
