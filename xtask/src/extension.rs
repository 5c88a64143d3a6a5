//! Turns the `paimon-duckdb` library into a file that DuckDB loads.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, OS};
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::process::run;
use crate::tools::DUCKDB_VERSION;
use crate::workspace::{Profile, Workspace};

pub(crate) const FILE_NAME: &str = "paimon.duckdb_extension";
const FIELD_BYTES: usize = 32;
const SIGNATURE_BYTES: usize = 256;

pub(crate) fn build(workspace: &Workspace, profile: Profile) -> Result<()> {
    let mut cargo = match profile {
        Profile::Dev => workspace.cargo("build", profile),
        Profile::Release => workspace.build_packages(profile, &["paimon-duckdb"]),
    };
    run(cargo.arg("--lib"))?;
    println!("{}", package(workspace, profile)?.display());
    Ok(())
}

/// Appends DuckDB's footer to a copy of the library that Cargo has built.
pub(crate) fn package(workspace: &Workspace, profile: Profile) -> Result<PathBuf> {
    let folder = workspace.outputs(profile);
    let library = folder.join(format!("{DLL_PREFIX}paimon_duckdb{DLL_SUFFIX}"));
    let extension = folder.join(FILE_NAME);
    // Writing in place would corrupt a DuckDB that has the old file loaded.
    let draft = extension.with_extension("draft");
    fs::copy(&library, &draft).with_context(|| format!("cannot copy {}", library.display()))?;
    File::options().append(true).open(&draft)?.write_all(&footer()?)?;
    fs::rename(draft, &extension)?;
    Ok(extension)
}

fn footer() -> Result<Vec<u8>> {
    let version = concat!("v", env!("CARGO_PKG_VERSION"));
    let duckdb = format!("v{DUCKDB_VERSION}");
    let mut footer = b"\0\x93\x04\x10duckdb_signature\x80\x04".to_vec();
    for field in ["", "", "", "C_STRUCT_UNSTABLE", version, &duckdb, platform()?, "4"] {
        let end = footer.len() + FIELD_BYTES;
        footer.extend(field.as_bytes());
        footer.resize(end, 0);
    }
    // Unsigned.
    footer.extend([0; SIGNATURE_BYTES]);
    Ok(footer)
}

fn platform() -> Result<&'static str> {
    Ok(match (OS, ARCH) {
        ("linux", "x86_64") => "linux_amd64",
        ("linux", "aarch64") => "linux_arm64",
        ("macos", "x86_64") => "osx_amd64",
        ("macos", "aarch64") => "osx_arm64",
        ("windows", "x86_64") => "windows_amd64",
        _ => bail!("DuckDB's name for {OS} on {ARCH} is not known"),
    })
}
