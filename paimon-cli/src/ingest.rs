//! `paimon ingest`

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use paimon_cdc::{Ingest, IngestRequest, Input, Summary, TablePattern};
use paimon_core::Identifier;

use crate::flags::{self, CatalogFlags, TableFlags};
use crate::output::{announce, counted};
use crate::progress::{self, Progress};
use crate::signals;

const EXAMPLES: &str = "\
Examples:
  paimon ingest shop.customers --format debezium-json --primary-key id changes.jsonl
  paimon ingest shop.customers --format debezium-json --rejects bad.jsonl < changes.jsonl
  paimon ingest shop.items --format canal-json --commit-interval 1s canal.jsonl
  paimon ingest shop.orders --format canal-json --including_tables 'orders_[0-9]+' canal.jsonl

The table is created at the first event, and gains and widens columns as the source does.
Run again on the same file, it goes on after the last event that was committed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The table to change
    #[arg(value_name = "DB.TABLE", value_parser = flags::table_name)]
    table: Identifier,
    /// Events, one a line [default: standard input]
    file: Option<PathBuf>,
    /// What the events look like
    #[arg(long, value_enum)]
    format: Format,
    /// How often to commit
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = flags::duration)]
    commit_interval: Duration,
    /// Add bad events to this file and go on, instead of stopping at the first
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Apply the whole file, even if some of it was applied before
    #[arg(long, requires = "file")]
    from_start: bool,
    #[command(flatten)]
    sources: SourceFlags,
    #[command(flatten)]
    definition: TableFlags,
    #[command(flatten)]
    catalog: CatalogFlags,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    /// Debezium's envelopes, with or without their schema
    #[value(name = "debezium-json")]
    Debezium,
    /// Canal's flat messages
    #[value(name = "canal-json")]
    Canal,
    /// Maxwell's rows
    #[value(name = "maxwell-json")]
    Maxwell,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Source tables", rename_all = "snake_case")]
struct SourceFlags {
    /// Take the events of the tables that match, such as 'orders' or 'shop.orders_.*', and merge them
    #[arg(long, alias = "including-tables", value_name = "REGEX")]
    including_tables: Option<TablePattern>,
    /// Skip the events of the tables that match
    #[arg(long, alias = "excluding-tables", value_name = "REGEX")]
    excluding_tables: Option<TablePattern>,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let mut request = IngestRequest::new(match arguments.format {
        Format::Debezium => paimon_cdc::Format::DebeziumJson,
        Format::Canal => paimon_cdc::Format::CanalJson,
        Format::Maxwell => paimon_cdc::Format::MaxwellJson,
    });
    request.commit_interval = arguments.commit_interval;
    request.rejects = arguments.rejects.clone();
    request.from_start = arguments.from_start;
    request.sources.including_tables = arguments.sources.including_tables;
    request.sources.excluding_tables = arguments.sources.excluding_tables;
    request.definition = arguments.definition.into();
    let file = arguments.file.filter(|path| path.as_os_str() != "-");
    let input = file.map_or_else(Input::stdin, Input::file)?;
    let catalog = arguments.catalog.open().await?;

    let bytes_read = Arc::new(AtomicU64::new(0));
    let progress = match input.length() {
        Some(length) => Progress::bar("Ingesting", bytes_read.clone(), length),
        None => Progress::spinner("Ingesting"),
    };
    let ingest = Ingest::open(catalog, arguments.table.clone(), input, request).await?;
    let show = |so_far: Summary| {
        bytes_read.store(so_far.bytes, Ordering::Relaxed);
        progress::say(|| counted(so_far.applied, "event"));
    };
    let summary = ingest.run(signals::stop_request()?, show).await?;
    drop(progress);
    announce(describe(summary, &arguments.table, arguments.rejects.as_deref()));
    Ok(())
}

fn describe(summary: Summary, table: &Identifier, rejects: Option<&Path>) -> String {
    let mut text = format!("Applied {} to {table}", counted(summary.applied, "event"));
    if summary.resumed_after > 0 {
        text += &format!(", going on after line {}", summary.resumed_after);
    }
    if summary.skipped > 0 {
        text += &format!("; skipped {} of other tables", counted(summary.skipped, "event"));
    }
    if let Some(path) = rejects.filter(|_| summary.rejected > 0) {
        text +=
            &format!("; {} went to '{}'", counted(summary.rejected, "bad event"), path.display());
    }
    text
}
