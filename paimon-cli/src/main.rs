//! The `paimon` command.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod check;
mod cluster;
mod compact;
mod flags;
mod import;
mod info;
mod ingest;
mod log;
mod output;
mod progress;
mod refresh;
mod script;
mod secrets;
mod shell;
mod signals;
mod sql;
mod sync;
mod tail;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  paimon import shop.orders orders.csv --primary-key id
  paimon sql -c \"SELECT COUNT(*) FROM shop.orders\"
  paimon info shop.orders

`paimon sql` alone opens a shell, and `paimon COMMAND --help` has more examples.";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  paimon completions bash > paimon.bash
  paimon completions zsh > _paimon";

/// Apache Paimon tables without a JVM.
#[derive(Parser)]
#[command(name = "paimon", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Log each commit to standard error; given twice, log details too
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 900)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Run SQL statements, or open a shell
    Sql(sql::Arguments),
    /// Load or upsert Parquet, CSV and JSON Lines files in one commit
    Import(import::Arguments),
    /// Keep a database in step with PostgreSQL, MySQL or Kafka
    Sync(Box<sync::Arguments>),
    /// Apply a stream of Debezium, Canal or Maxwell changes
    Ingest(ingest::Arguments),
    /// Print a table's rows, and then its changes as they are committed
    Tail(tail::Arguments),
    /// Compact a table, once or for as long as it runs
    Compact(compact::Arguments),
    /// Bring materialized tables up to date, once or for as long as it runs
    Refresh(refresh::Arguments),
    /// Show a table's schema, snapshots and buckets, with advice
    Info(info::Arguments),
    /// Verify a table's files against its metadata
    Check(check::Arguments),
    /// Run a scheduler or an executor, to spread work over several machines
    Cluster(cluster::Arguments),
    /// Print a script that completes this command in a shell
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions {
        shell: clap_complete::Shell,
        // So that an alias which adds them works with every subcommand.
        #[command(flatten)]
        _catalog: flags::CatalogFlags,
    },
}

fn main() -> ExitCode {
    let arguments =
        Arguments::try_parse().unwrap_or_else(|error| secrets::out_of_usage(error).exit());
    log::to_stderr(arguments.verbose);
    match run(arguments.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            log::error(&error);
            if error.is::<signals::Cancelled>() { ExitCode::from(130) } else { ExitCode::FAILURE }
        }
    }
}

fn run(command: Command) -> Result<()> {
    secrets::check_arguments()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = match command {
        Command::Sql(arguments) => runtime.block_on(sql::run(arguments)),
        Command::Import(arguments) => runtime.block_on(import::run(arguments)),
        Command::Sync(arguments) => runtime.block_on(sync::run(*arguments)),
        Command::Ingest(arguments) => runtime.block_on(ingest::run(arguments)),
        Command::Tail(arguments) => runtime.block_on(tail::run(arguments)),
        Command::Compact(arguments) => runtime.block_on(compact::run(arguments)),
        Command::Refresh(arguments) => runtime.block_on(refresh::run(arguments)),
        Command::Info(arguments) => runtime.block_on(info::run(arguments)),
        Command::Check(arguments) => runtime.block_on(check::run(arguments)),
        Command::Cluster(arguments) => runtime.block_on(cluster::run(arguments)),
        Command::Completions { shell, .. } => print_completions(shell),
    };
    // Whatever still runs is reading ahead for work that has ended.
    runtime.shutdown_background();
    result
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if its output is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "paimon", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
