//! The `paimon` command.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod log;
mod output;
mod script;
mod sql;
mod tail;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Apache Paimon tables without a JVM.
#[derive(Parser)]
#[command(name = "paimon", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run SQL statements
    Sql(sql::Arguments),
    /// Print a table's rows, and then its changes as they are committed
    Tail(tail::Arguments),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    log::warnings_to_stderr();
    match run(arguments.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = match command {
        Command::Sql(arguments) => runtime.block_on(sql::run(arguments)),
        Command::Tail(arguments) => runtime.block_on(tail::run(arguments)),
    };
    // Whatever still runs is reading ahead for a query that has ended.
    runtime.shutdown_background();
    result
}
