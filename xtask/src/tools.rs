//! Installs the tests' tools in `<target>/tools`, where `integration_tests::tools` finds them.
//!
//! Each comes through the machine's own package client, as that is configured.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{find, require, run};
use crate::workspace::Workspace;

/// An extension loads only into the release that its footer names.
pub(crate) const DUCKDB_VERSION: &str = "2.0.1";
const PYTHON_TOOLS: [&str; 3] = ["ruff==0.17.8", "mypy==2.5.0", "pyiceberg[snappy]==0.12.0"];
/// The reference release of Java Paimon, and the oldest that must read what this project writes.
pub(crate) const JAVA_RELEASES: [&str; 2] = ["2.1.0", "1.0.1"];

pub(crate) fn install_all(workspace: &Workspace) -> Result<()> {
    python_tools(workspace)?;
    java_reference(workspace)?;
    minio(workspace)?;
    Ok(())
}

/// The folder that holds `duckdb`, `ruff`, `mypy`, `maturin`, and a `python` with the engines.
pub(crate) fn python_tools(workspace: &Workspace) -> Result<PathBuf> {
    let folder = workspace.target.join("tools/python");
    let duckdb = format!("duckdb-cli=={DUCKDB_VERSION}");
    let requirements = workspace.root.join("paimon-python/requirements.txt");
    // A virtual environment works only where it was made.
    let recipe =
        format!("{duckdb} {PYTHON_TOOLS:?} {} in {}", contents(&requirements)?, folder.display());
    install(&folder, "the DuckDB CLI, the linters and Python's engines", &recipe, || {
        let python = require("python3", "install Python 3.10 or later, with venv and pip")?;
        run(Command::new(python).args(["-m", "venv"]).arg(&folder))?;
        run(Command::new(folder.join("bin/python"))
            .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", &duckdb])
            .args(PYTHON_TOOLS)
            .arg("--requirement")
            .arg(&requirements))
    })?;
    Ok(folder.join("bin"))
}

/// Gathers each release's jars in `tools/paimon-<release>/jars`, and compiles the Java reference
/// into `tools/reference/classes`.
pub(crate) fn java_reference(workspace: &Workspace) -> Result<()> {
    require("java", "install a JDK, version 17 or later")?;
    let project = workspace.root.join("integration-tests/java");
    let maven = |goal: &str, release: &str, output: &Path| {
        run(Command::new(require("mvn", "install Maven 3.6.3 or later")?)
            .current_dir(&project)
            .args(["--quiet", "--batch-mode", "-Dstyle.color=never", goal])
            .arg(format!("-Dpaimon.version={release}"))
            .arg(format!("-Doutput={}", output.display())))
    };
    let pom = contents(&project.join("pom.xml"))?;
    for release in JAVA_RELEASES {
        let folder = workspace.target.join(format!("tools/paimon-{release}"));
        install(&folder, &format!("Java Paimon {release}"), &pom, || {
            maven("dependency:copy-dependencies", release, &folder)
        })?;
    }
    let folder = workspace.target.join("tools/reference");
    install(&folder, "the Java reference", &(pom + &contents(&project.join("src"))?), || {
        maven("compile", JAVA_RELEASES[0], &folder)
    })
}

/// The MinIO server's binary.
pub(crate) fn minio(workspace: &Workspace) -> Result<PathBuf> {
    if let Some(installed) = find("minio") {
        return Ok(installed);
    }
    let folder = workspace.target.join("tools/minio");
    install(&folder, "MinIO", "minio-server", || from_conda_forge(&["minio-server"], &folder))?;
    Ok(folder.join("bin/minio"))
}

pub(crate) fn from_conda_forge(packages: &[&str], folder: &Path) -> Result<()> {
    let client = ["micromamba", "mamba", "conda"].into_iter().find_map(find);
    run(Command::new(client.context("`micromamba` is not on the PATH: install it")?)
        .args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"])
        .arg(folder)
        .args(packages))
}

/// Fills `folder` afresh, unless an earlier run finished doing so from the same recipe.
pub(crate) fn install(
    folder: &Path,
    what: &str,
    recipe: &str,
    fill: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let stamp = folder.join(".recipe");
    if fs::read_to_string(&stamp).is_ok_and(|found| found == recipe) {
        return Ok(());
    }
    eprintln!("Installing {what} in {}", folder.display());
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fill().with_context(|| format!("cannot install {what}"))?;
    Ok(fs::write(stamp, recipe)?)
}

/// The text of a file, or of all files below a folder.
fn contents(path: &Path) -> Result<String> {
    if !path.is_dir() {
        return fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
    }
    entries(path)?.iter().map(|entry| contents(entry)).collect()
}

/// What a folder holds, by name.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()));
    let mut paths = listing?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
