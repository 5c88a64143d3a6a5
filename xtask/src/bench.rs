//! Prepares the benchmark's peers, then builds and runs the `benchmarks` crate, which does the rest.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::minio::Minio;
use crate::process::{self, require};
use crate::workspace::{Profile, Workspace};
use crate::{peers, python, tools};

pub(crate) fn run(workspace: &Workspace, arguments: &[&str]) -> Result<()> {
    let has = |flag| arguments.contains(&flag);
    let wants_help = has("--help") || has("-h");
    let profile = if has("--dev") { Profile::Dev } else { Profile::Release };
    let lists_steps = arguments.iter().any(|argument| argument.starts_with("--only"));
    let runs = |step| {
        !wants_help
            && (!lists_steps
                || arguments.iter().flat_map(|a| a.split([',', '='])).any(|word| word == step))
    };
    let command_steps = ["ingest", "sync", "cluster", "refresh", "streaming-sql", "nexmark"];
    let with_command = command_steps.into_iter().any(runs);
    let with_package = ["engines", "self-joins", "lakes", "other-data", "lineitem", "functions"]
        .into_iter()
        .any(runs);
    let sql_steps = ["sql-lookup", "tpch", "beside-merge", "small-edits", "wide-merge"];
    let with_sql = with_command || with_package || sql_steps.into_iter().any(runs);
    let mut cargo = build(workspace, profile, with_sql);
    cargo.args(with_package.then_some("--lib")).args(with_command.then_some("--bin=paimon"));
    process::run(&mut cargo)?;

    let mut benchmark = workspace.command(workspace.outputs(profile).join("benchmarks"));
    benchmark.args(arguments).arg("--scratch").arg(workspace.target.join("bench"));
    if !wants_help {
        benchmark.arg("--python").arg(python(workspace, "bench-python", "requirements.txt")?);
    }
    if with_package {
        benchmark.env("PYTHONPATH", python::assemble(workspace, profile)?);
    }
    if !wants_help && !has("--no-peers") {
        tools::java_reference(workspace)?;
        let folders =
            ["reference/classes".into(), format!("paimon-{}/jars/*", tools::JAVA_RELEASES[0])];
        let class_path =
            env::join_paths(folders.map(|folder| workspace.target.join("tools").join(folder)))?;
        benchmark.arg("--class-path").arg(class_path);
        if !has("--dev") && ["streaming-sql", "nexmark"].into_iter().any(runs) {
            benchmark.arg("--flink-class-path").arg(peers::flink_class_path(workspace)?);
        }
        if runs("lakes") || runs("lineitem") {
            let python = python(workspace, "bench-ducklake", "ducklake-requirements.txt")?;
            benchmark.arg("--ducklake-python").arg(python);
        }
    }
    if runs("sync") {
        peers::install_databases(workspace)?;
        if !has("--dev") && !has("--no-peers") {
            peers::install_flink_cdc(workspace)?;
        }
        benchmark.env("PAIMON_TEST_TOOLS", workspace.target.join("tools"));
    }
    let with_s3 = ["latency", "first-upsert-s3", "partitions-s3"].into_iter().any(runs);
    let minio = with_s3.then(|| Minio::start(workspace)).transpose()?;
    process::run(benchmark.envs(minio.iter().flat_map(Minio::environment)))
}

/// A dev build shares the tests' dependencies, and a release build those of `cargo xtask dist`.
/// It compiles DataFusion only if a step needs it.
fn build(workspace: &Workspace, profile: Profile, with_sql: bool) -> Command {
    let mut cargo = match profile {
        Profile::Dev => workspace.cargo("build", profile),
        Profile::Release => workspace.build_products(profile),
    };
    cargo.args(["--bin", "benchmarks"]);
    if with_sql {
        cargo.args(["--features", "benchmarks/sql"]);
    }
    cargo
}

/// A Python that has engines and peers. DuckLake needs its own, for an older DuckDB.
fn python(workspace: &Workspace, name: &str, requirements: &str) -> Result<PathBuf> {
    let folder = workspace.target.join("tools").join(name);
    let python = folder.join("bin/python");
    let requirements = workspace.root.join("benchmarks/python").join(requirements);
    let recipe = format!("{} in {}", fs::read_to_string(&requirements)?, folder.display());
    tools::install(&folder, "the engines and the peers for Python", &recipe, || {
        let system = require("python3", "install Python 3.10 or later, with venv and pip")?;
        process::run(Command::new(system).args(["-m", "venv"]).arg(&folder))?;
        process::run(
            Command::new(&python)
                .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r"])
                .arg(&requirements),
        )
    })?;
    Ok(python)
}
