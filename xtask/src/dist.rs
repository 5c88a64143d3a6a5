//! Builds what users install: the command, the DuckDB extension and the wheel.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::process::{require, run};
use crate::workspace::{Profile, Workspace};
use crate::{extension, python, tools};

// With the same features everywhere, DataFusion is compiled once for all products and the benchmark.
const AS_BENCHMARKED: &str = "--features=benchmarks/sql";

/// Fills `dist` under the target folder afresh, and returns it.
pub(crate) fn all(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    let maturin = tools::python_tools(workspace)?.join("maturin");
    run(workspace.build_products(profile).args([AS_BENCHMARKED, "--lib", "--bin=paimon"]))?;
    let dist = workspace.target.join("dist");
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    fs::create_dir_all(&dist)?;
    let command = format!("paimon{EXE_SUFFIX}");
    fs::copy(workspace.outputs(profile).join(&command), dist.join(&command))?;
    let extension = extension::package(workspace, profile)?;
    fs::copy(&extension, dist.join(extension::FILE_NAME))?;
    bundle(workspace, profile, &maturin, &extension, &dist)?;
    for entry in fs::read_dir(&dist)? {
        println!("{}", entry?.path().display());
    }
    Ok(dist)
}

/// The wheel alone, for pip, which has put maturin on the `PATH`.
pub(crate) fn wheel(workspace: &Workspace, profile: Profile, folder: &Path) -> Result<()> {
    let maturin = require("maturin", "run `pip wheel .` or `cargo xtask dist`, which install it")?;
    run(workspace.build_products(profile).args([AS_BENCHMARKED, "--lib"]))?;
    let extension = extension::package(workspace, profile)?;
    bundle(workspace, profile, &maturin, &extension, &std::path::absolute(folder)?)
}

fn bundle(
    workspace: &Workspace,
    profile: Profile,
    maturin: &Path,
    extension: &Path,
    folder: &Path,
) -> Result<()> {
    // maturin takes files only from among the sources.
    let bundled = workspace.root.join(python::SOURCES).join(extension::FILE_NAME);
    fs::copy(extension, &bundled)?;
    let built =
        run(workspace.command(maturin).args(["build", "--out"]).arg(folder).args(match profile {
            Profile::Release => &["--release"][..],
            Profile::Dev => &["--compression-method", "stored"],
        }));
    fs::remove_file(bundled)?;
    built
}
