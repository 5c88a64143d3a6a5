//! Times this project beside plain Parquet and its peers.
//!
//! This process only conducts. Each contender is a child that serves the requests of `protocol`, so
//! all get the same data and cores, one at a time, and each has its own peak memory. Every result is
//! compared with the model in `data`.

mod data;
mod native;
mod protocol;
mod proxy;
mod report;
mod session;
#[cfg(feature = "sql")]
mod sql;
mod suites;
mod worker;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::suites::Step;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times this project beside plain Parquet and its peers, and checks every result.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Settings {
    /// Run only these steps, and what they build on.
    #[arg(long, value_name = "STEP,...", value_delimiter = ',')]
    only: Vec<Step>,
    /// Rows of the load; every other size follows from it. [default: 5000000, or 2000 with --dev]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1000..))]
    rows: Option<u64>,
    /// Rounds to take medians over. [default: 3, or 1 with --dev]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: Option<u64>,
    /// Leave out Java Paimon, pypaimon-rust, deltalake, DuckLake and Flink. The floors stay.
    #[arg(long)]
    no_peers: bool,
    /// Use an unoptimised build, tiny sizes and no warm-up, to show that the benchmark works.
    #[arg(long)]
    dev: bool,
    /// The folder in which to make a temporary one for the tables.
    #[arg(long, hide = true)]
    scratch: PathBuf,
    /// A Python with the packages of `python/requirements.txt`.
    #[arg(long, hide = true)]
    python: PathBuf,
    /// A Python with the packages of `python/ducklake-requirements.txt`.
    #[arg(long, hide = true)]
    ducklake_python: Option<PathBuf>,
    /// The Java reference and its jars.
    #[arg(long, hide = true, required_unless_present = "no_peers")]
    class_path: Option<String>,
    /// Flink and its jars. Without them, the steps that it is the peer of run alone.
    #[arg(long, hide = true)]
    flink_class_path: Option<String>,
}

fn main() -> Result<()> {
    if std::env::args().nth(1).as_deref() == Some(worker::SERVE) {
        return native::serve();
    }
    suites::run(Settings::parse())
}
