//! Where the sources and the build's outputs are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Profile {
    Dev,
    Release,
}

pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) target: PathBuf,
}

impl Workspace {
    /// Nothing is fixed at compile time, because checkouts may share a target folder.
    pub(crate) fn locate() -> Result<Self> {
        let package = env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
        let root = Path::new(&package).parent().context("xtask is not in a workspace")?;
        let program = env::current_exe()?;
        let target = program.ancestors().nth(2).context("xtask is not in a target folder")?;
        Ok(Self { root: root.to_owned(), target: target.to_owned() })
    }

    /// The folder of a profile's binaries and libraries.
    pub(crate) fn outputs(&self, profile: Profile) -> PathBuf {
        self.target.join(match profile {
            Profile::Dev => "debug",
            Profile::Release => "release",
        })
    }

    /// A Cargo command over the whole workspace. Any narrower choice of packages would unify
    /// features differently, and so compile DataFusion and Polars again.
    pub(crate) fn cargo(&self, subcommand: &str, profile: Profile) -> Command {
        let mut command = self.command(env::var_os("CARGO").unwrap_or("cargo".into()));
        command.args([subcommand, "--workspace"]);
        if profile == Profile::Release {
            command.arg("--release");
        }
        command
    }

    /// Builds what is timed; the caller names the targets. It leaves out Rust Polars, and gives
    /// every dependency the features that `cargo xtask dist` does.
    pub(crate) fn build_products(&self, profile: Profile) -> Command {
        let packages = ["paimon-cli", "paimon-duckdb", "paimon-python", "benchmarks"];
        self.build_packages(profile, &packages)
    }

    pub(crate) fn build_packages(&self, profile: Profile, packages: &[&str]) -> Command {
        let mut command = self.command(env::var_os("CARGO").unwrap_or("cargo".into()));
        command.arg("build").args((profile == Profile::Release).then_some("--release"));
        command.args(packages.iter().flat_map(|package| ["--package", package]));
        command
    }

    /// A command that runs in the workspace's root.
    pub(crate) fn command(&self, program: impl Into<PathBuf>) -> Command {
        let mut command = Command::new(program.into());
        command.current_dir(&self.root).env("CARGO_TARGET_DIR", &self.target);
        // Some build scripts watch these, and would run again whenever xtask is Cargo's caller.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                command.env_remove(&name);
            }
        }
        command
    }
}
