//! Tool set-up, tests, conformance and benchmarks: `cargo xtask help`.

mod bench;
mod dist;
mod extension;
mod fuzz;
mod installs;
mod layers;
mod minio;
mod peers;
mod process;
mod python;
mod suite;
mod tools;
mod workspace;

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::workspace::{Profile, Workspace};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  test [FILTER]           Run every test; with a filter, only the Rust tests that match it
  pytest [ARGUMENT...]    Run the tests that are in Python: the package's and the command's
  conformance [FILTER]    Run the cases for each writer and reader, and print the matrix
  conformance --engines flink,spark [FILTER]
                          Play the SQL cases with real Flink and Spark, in both directions
  servers [ARGUMENT...]   Run the tests against catalog servers, stores and old releases
  scale [--rows N]        Load 5 million rows and ten upserts; compare each engine with Java
  soak [SEED|FROM..TO]    Simulate 10,000 histories with faults, or replay some
  fuzz [SECONDS [TARGET...]]
                          Fuzz the parsers
  bench [--help]          Time this project beside plain Parquet and its peers
  lint [--no-compile]     Check the Rust and Python sources, core's layers and the API docs
  extension [--release]   Build the DuckDB extension that loads anywhere, and print its path
  dist [--dev]            Build the command, the extension and the wheel into the target's `dist`
  wheel FOLDER [--dev]    Build the wheel alone, as pip does
  installs [NAME...]      Install each product outside the checkout, and run its main job
  tools                   Install what the tests need under the target folder

With PAIMON_TEST_FULL=1, the longest tests run at their full size.";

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
        ["pytest", arguments @ ..] => suite::pytest(&workspace, arguments),
        ["servers", arguments @ ..] => suite::servers(&workspace, arguments),
        ["conformance", "--engines", names, filter @ ..] => {
            suite::engines(&workspace, names, filter)
        }
        ["conformance" | "scale", ..] => suite::harness(&workspace, arguments),
        ["bench", flags @ ..] => bench::run(&workspace, flags),
        ["soak"] => suite::soak(&workspace, "0..10000"),
        ["soak", seeds] => suite::soak(&workspace, seeds),
        ["fuzz", arguments @ ..] => fuzz::run_targets(&workspace, arguments),
        ["lint"] => suite::lint(&workspace),
        ["lint", "--no-compile"] => suite::lint_sources(&workspace),
        ["extension"] => extension::build(&workspace, Profile::Dev),
        ["extension", "--release"] => extension::build(&workspace, Profile::Release),
        ["dist"] => dist::all(&workspace, Profile::Release).map(drop),
        ["dist", "--dev"] => dist::all(&workspace, Profile::Dev).map(drop),
        ["wheel", folder] => dist::wheel(&workspace, Profile::Release, folder.as_ref()),
        ["wheel", folder, "--dev"] => dist::wheel(&workspace, Profile::Dev, folder.as_ref()),
        ["installs", only @ ..] => installs::check(&workspace, only),
        ["tools"] => {
            tools::install_all(&workspace).and_then(|()| peers::install_servers(&workspace))
        }
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unexpected `{}`\n\n{USAGE}", arguments.join(" ")),
    }
}
