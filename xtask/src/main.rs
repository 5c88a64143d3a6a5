//! Tool set-up, tests, conformance and benchmarks: `cargo xtask help`.

mod bench;
mod extension;
mod minio;
mod process;
mod suite;
mod tools;
mod workspace;

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::workspace::{Profile, Workspace};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [FILTER]           Run every test; with a filter, only the Rust tests that match it
  conformance [FILTER]    Run the cases for each writer and reader, and print the matrix
  scale [--rows N]        Load 5 million rows and ten upserts; compare each engine with Java
  bench [--help]          Time this project beside plain Parquet and its peers
  lint                    Check the Rust and Python sources
  extension [--release]   Build the DuckDB extension and print its path
  tools                   Install what the tests need under the target folder";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    let workspace = Workspace::locate()?;
    match arguments {
        ["test"] => suite::everything(&workspace),
        ["test", filters @ ..] => suite::matching(&workspace, filters),
        ["conformance" | "scale", ..] => suite::harness(&workspace, arguments),
        ["bench", flags @ ..] => bench::run(&workspace, flags),
        ["lint"] => suite::lint(&workspace),
        ["extension"] => extension::build(&workspace, Profile::Dev),
        ["extension", "--release"] => extension::build(&workspace, Profile::Release),
        ["tools"] => tools::install_all(&workspace),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unexpected `{}`\n\n{USAGE}", arguments.join(" ")),
    }
}
