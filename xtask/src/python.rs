//! The `paimon_lake` package, put together from what Cargo has built.
//!
//! Tests and benchmarks import it from there. maturin would choose other features than a build of
//! the workspace, and so compile DataFusion again.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::extension::Linkage;
use crate::minio::Minio;
use crate::process::run;
use crate::workspace::{Profile, Workspace};
use crate::{extension, tools};

pub(crate) const SOURCES: &str = "paimon-python/python/paimon_lake";

/// Returns the folder for `PYTHONPATH`.
pub(crate) fn assemble(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    let outputs = workspace.outputs(profile);
    let site = outputs.join("site-packages");
    let package = site.join("paimon_lake");
    if package.exists() {
        fs::remove_dir_all(&package)?;
    }
    fs::create_dir_all(&package)?;
    for entry in fs::read_dir(workspace.root.join(SOURCES))? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name() != extension::FILE_NAME {
            fs::copy(entry.path(), package.join(entry.file_name()))?;
        }
    }
    let built = outputs.join(format!("{DLL_PREFIX}paimon_python{DLL_SUFFIX}"));
    fs::hard_link(&built, package.join("_native.abi3.so"))
        .with_context(|| format!("cannot link {}", built.display()))?;
    extension::package(workspace, profile, Linkage::Python, &package.join(extension::FILE_NAME))?;
    Ok(site)
}

/// Runs pytest on the `paimon` command, and on the package that [`assemble`] has made.
pub(crate) fn test(workspace: &Workspace, arguments: &[&str]) -> Result<()> {
    let minio = Minio::start(workspace)?;
    run(workspace
        .command(tools::python_tools(workspace)?.join("python"))
        .args(["-m", "pytest", "-q", "-p", "no:cacheprovider"])
        .args(arguments)
        .env("PYTHONPATH", workspace.outputs(Profile::Dev).join("site-packages"))
        .env("PAIMON_TEST_COMMAND", workspace.outputs(Profile::Dev).join("paimon"))
        .envs(minio.environment()))
}
