//! Finds what `cargo xtask` has built and installed under the target folder.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// The `paimon` command.
pub fn paimon() -> Result<PathBuf> {
    find("paimon")
}

/// The extension for the stock command, of the same profile as the running program.
pub fn duckdb_extension() -> Result<PathBuf> {
    find("duckdb-tests/paimon.duckdb_extension")
}

/// An extension with the type of secret that DuckDB's `httpfs` has, and nothing else of it.
pub fn duckdb_s3_secrets() -> Result<PathBuf> {
    find("tools/duckdb-s3-secrets/s3_secrets.duckdb_extension")
}

/// The stock DuckDB CLI.
pub fn duckdb() -> Result<PathBuf> {
    find("tools/python/bin/duckdb")
}

/// A Python that has the engines.
pub fn python() -> Result<PathBuf> {
    find("tools/python/bin/python")
}

/// The folder that holds `paimon_lake`, of the same profile as the running program.
pub fn python_packages() -> Result<PathBuf> {
    find("site-packages")
}

/// The Java reference with the jars of one release of Java Paimon.
pub fn java_classpath(release: &str) -> Result<std::ffi::OsString> {
    let jars = find(&format!("tools/paimon-{release}/jars"))?;
    Ok(env::join_paths([find("tools/reference/classes")?, jars.join("*")])?)
}

/// Looks upwards from the running program. A path fixed at compile time could be another
/// checkout's.
fn find(relative: &str) -> Result<PathBuf> {
    let program = env::current_exe()?;
    let mut candidates = program.ancestors().skip(1).take(3).map(|folder| folder.join(relative));
    candidates.find(|path| path.exists()).with_context(|| {
        format!("`{relative}` is not in the target folder: run the tests with `cargo xtask test`")
    })
}
