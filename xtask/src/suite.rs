//! The stages of the test run.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::minio::Minio;
use crate::process::{run, with_output_held};
use crate::workspace::{Profile, Workspace};
use crate::{bench, extension, layers, peers, python, tools};

const SQL_CASES: &str = "integration-tests/sql";
const PUBLIC_TABLES: &str = "integration-tests/public_tables.py";
/// Every Python file but pytest's. The runner has no extension by which ruff and mypy would find it.
const PYTHON_SOURCES: &[&str] = &[
    python::SOURCES,
    "paimon-python/backend",
    PUBLIC_TABLES,
    "integration-tests/installs",
    "integration-tests/peers/engines.py",
    "integration-tests/peers/expressions.py",
    "integration-tests/peers/kafka_cluster.py",
    "integration-tests/peers/mock_store.py",
    "integration-tests/peers/mysql_model.py",
    "integration-tests/peers/mysql_servers.py",
    "integration-tests/peers/postgres_source.py",
    "integration-tests/peers/row_model.py",
    "integration-tests/peers/servers.py",
    "integration-tests/peers/soundness.py",
    "integration-tests/peers/steady_writer.py",
    "integration-tests/peers/syncing.py",
    "integration-tests/python",
    "integration-tests/sql/run",
    "benchmarks/python/contenders.py",
    "benchmarks/python/functions.py",
    "benchmarks/python/layers.py",
    "benchmarks/python/lineitem.py",
    "benchmarks/python/sync.py",
    "benchmarks/python/sync_jobs.py",
    "benchmarks/python/sync_sources.py",
    "benchmarks/python/other_data.py",
    "benchmarks/python/upserts.py",
    "benchmarks/python/workload.py",
    "benchmarks/python/nexmark.py",
    "benchmarks/python/refresh.py",
    "benchmarks/python/streaming.py",
];

type Stage = (&'static str, fn(&Workspace) -> Result<()>);

/// Many tests wait for a server or a JVM, so two lanes run side by side.
const LANES: [&[Stage]; 2] = [
    &[
        ("Rust tests", |workspace| rust_tests(workspace, "--tests", &[])),
        ("documentation tests", |workspace| rust_tests(workspace, "--doc", &[])),
        ("conformance", |workspace| run(harness_command(workspace).arg("conformance"))),
        ("SQL cases", sql_cases),
        ("scale", |workspace| run(harness_command(workspace).args(["scale", "--rows", "50000"]))),
    ],
    &[
        ("Python tests", |workspace| python::test(workspace, &[])),
        ("servers and releases", |workspace| peers::test(workspace, &[])),
        ("public tables", public_tables),
    ],
];
/// It builds the products again, so nothing may be using them.
const ALONE: Stage = ("benchmark, tiny", |workspace| bench::run(workspace, &["--dev"]));

/// Runs all stages even if one fails, so that one run shows every failure.
pub(crate) fn everything(workspace: &Workspace) -> Result<()> {
    tools::install_all(workspace)?;
    build(workspace, &["--all-targets"])?;
    let logs = workspace.target.join("test-logs");
    std::fs::create_dir_all(&logs)?;
    eprintln!("Each stage prints when it ends. Until then, its output is in {}", logs.display());
    let perform = |&(name, stage): &Stage| {
        let start = Instant::now();
        let outcome = with_output_held(&logs.join(name), name, || stage(workspace));
        let outcome = outcome.inspect_err(|error| eprintln!("error in {name}: {error:#}"));
        (name, outcome.is_ok(), start.elapsed().as_secs())
    };
    let mut outcomes = Vec::new();
    std::thread::scope(|scope| {
        let lanes = LANES.map(|lane| scope.spawn(move || Vec::from_iter(lane.iter().map(perform))));
        for lane in lanes {
            outcomes.extend(lane.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    outcomes.push(perform(&ALONE));
    for (name, is_ok, seconds) in &outcomes {
        eprintln!("{name:<22}{:<8}{seconds:>4} s", if *is_ok { "ok" } else { "FAILED" });
    }
    let failed =
        Vec::from_iter(outcomes.iter().filter(|(_, is_ok, _)| !is_ok).map(|stage| stage.0));
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

pub(crate) fn matching(workspace: &Workspace, filters: &[&str]) -> Result<()> {
    tools::install_all(workspace)?;
    build(workspace, &["--all-targets"])?;
    rust_tests(workspace, "--tests", filters)
}

pub(crate) fn pytest(workspace: &Workspace, arguments: &[&str]) -> Result<()> {
    build(workspace, &["--bin", "paimon"])?;
    python::test(workspace, arguments)
}

pub(crate) fn servers(workspace: &Workspace, arguments: &[&str]) -> Result<()> {
    build(workspace, &["--bin", "paimon"])?;
    peers::test(workspace, arguments)
}

pub(crate) fn engines(workspace: &Workspace, names: &str, filter: &[&str]) -> Result<()> {
    build(workspace, &["--bin", "paimon"])?;
    peers::engines(workspace, names, filter)
}

/// Runs a subcommand of the `harness` binary of `integration-tests`.
pub(crate) fn harness(workspace: &Workspace, arguments: &[&str]) -> Result<()> {
    tools::python_tools(workspace)?;
    tools::java_reference(workspace)?;
    build(workspace, &["--bins"])?;
    run(harness_command(workspace).args(arguments))
}

/// Optimised. With the command as a second package, most dependencies are those of the benchmark.
pub(crate) fn soak(workspace: &Workspace, seeds: &str) -> Result<()> {
    run(workspace
        .command("cargo")
        .args(["test", "--release", "--lib", "--package=paimon-core", "--package=paimon-cli"])
        .args(["--", "--nocapture", "every_history_keeps_the_books"])
        .env("PAIMON_TEST_SEEDS", seeds))
}

pub(crate) fn lint(workspace: &Workspace) -> Result<()> {
    lint_sources(workspace)?;
    run(workspace.cargo("clippy", Profile::Dev).args([
        "--all-targets",
        "--features",
        "benchmarks/sql",
        "--",
        "-D",
        "warnings",
    ]))?;
    run(workspace
        .cargo("doc", Profile::Dev)
        .args(["--no-deps", "--lib", "--features", "benchmarks/sql"])
        .env("RUSTDOCFLAGS", "-D warnings"))
}

/// The checks that compile nothing.
pub(crate) fn lint_sources(workspace: &Workspace) -> Result<()> {
    layers::check(workspace)?;
    run(workspace.command("cargo").args(["fmt", "--all", "--check"]))?;
    let python = tools::python_tools(workspace)?;
    let cache = |name: &str| workspace.target.join("tools").join(name);
    run(workspace
        .command(python.join("ruff"))
        .args(["check", "--cache-dir"])
        .arg(cache("ruff-cache"))
        .arg(".")
        .args(PYTHON_SOURCES))?;
    run(workspace
        .command(python.join("mypy"))
        .args(["--strict", "--scripts-are-modules", "--cache-dir"])
        .arg(cache("mypy-cache"))
        .args(PYTHON_SOURCES))
}

/// Builds the libraries, the extension, the Python package and the given kinds of target.
fn build(workspace: &Workspace, targets: &[&str]) -> Result<PathBuf> {
    run(workspace.cargo("build", Profile::Dev).arg("--lib").args(targets))?;
    extension::package_for_tests(workspace)?;
    python::assemble(workspace, Profile::Dev)
}

fn harness_command(workspace: &Workspace) -> Command {
    workspace.command(workspace.outputs(Profile::Dev).join("harness"))
}

fn rust_tests(workspace: &Workspace, targets: &str, filters: &[&str]) -> Result<()> {
    let minio = Minio::start(workspace)?;
    run(workspace
        .cargo("test", Profile::Dev)
        .args([targets, "--no-fail-fast", "--"])
        .args(filters)
        .envs(minio.environment())
        // Otherwise insta looks in the checkout that the tests were compiled in.
        .env("INSTA_WORKSPACE_ROOT", &workspace.root))
}

fn sql_cases(workspace: &Workspace) -> Result<()> {
    run(workspace
        .command(tools::python_tools(workspace)?.join("python"))
        .arg(workspace.root.join(SQL_CASES).join("run"))
        .arg(workspace.outputs(Profile::Dev).join("paimon")))
}

fn public_tables(workspace: &Workspace) -> Result<()> {
    run(workspace
        .command(tools::python_tools(workspace)?.join("python"))
        .env("PYTHONPATH", workspace.outputs(Profile::Dev).join("site-packages"))
        .env("TZ", "UTC")
        .arg(workspace.root.join(PUBLIC_TABLES))
        .arg(workspace.outputs(Profile::Dev).join("paimon")))
}
