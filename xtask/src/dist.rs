//! Builds what users install: the command, the DuckDB extension and the wheel.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::extension::Linkage;
use crate::process::{require, run};
use crate::workspace::{Profile, Workspace};
use crate::{extension, python, tools};

/// Fills `dist` under the target folder afresh, and returns it.
pub(crate) fn all(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    let maturin = tools::python_tools(workspace)?.join("maturin");
    let packages = ["paimon-cli", "paimon-duckdb"];
    run(workspace.build_packages(profile, &packages).args(["--lib", "--bin=paimon"]))?;
    let dist = workspace.target.join("dist");
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    fs::create_dir_all(&dist)?;
    let command = format!("paimon{EXE_SUFFIX}");
    fs::copy(workspace.outputs(profile).join(&command), dist.join(&command))?;
    let extension = dist.join(extension::FILE_NAME);
    extension::package(workspace, profile, Linkage::Standalone, &extension)?;
    let mut maturin = maturin_build(workspace, profile, &maturin, &dist);
    bundle(workspace, maturin.arg("--features=beside-the-command"), &extension)?;
    for entry in fs::read_dir(&dist)? {
        println!("{}", entry?.path().display());
    }
    Ok(dist)
}

/// The wheel alone, without Ballista and DuckDB's own code, for pip, which has put maturin on the `PATH`.
pub(crate) fn wheel(workspace: &Workspace, profile: Profile, folder: &Path) -> Result<()> {
    let maturin = require("maturin", "run `pip wheel .` or `cargo xtask dist`, which install it")?;
    // Beside the module, the extension is built on the dependencies that maturin will ask for.
    run(workspace.build_packages(profile, &["paimon-duckdb", "paimon-python"]).arg("--lib"))?;
    let extension = workspace.outputs(profile).join("for-python").join(extension::FILE_NAME);
    extension::package(workspace, profile, Linkage::Python, &extension)?;
    let mut maturin = maturin_build(workspace, profile, &maturin, &std::path::absolute(folder)?);
    bundle(workspace, &mut maturin, &extension)
}

fn maturin_build(workspace: &Workspace, profile: Profile, maturin: &Path, out: &Path) -> Command {
    let mut command = workspace.command(maturin);
    command.args(["build", "--out"]).arg(out).args(match profile {
        Profile::Release => &["--release"][..],
        Profile::Dev => &["--compression-method", "stored"],
    });
    command
}

fn bundle(workspace: &Workspace, maturin: &mut Command, extension: &Path) -> Result<()> {
    // maturin takes files only from among the sources.
    let bundled = workspace.root.join(python::SOURCES).join(extension::FILE_NAME);
    fs::copy(extension, &bundled)?;
    let built = run(maturin);
    fs::remove_file(bundled)?;
    built
}
