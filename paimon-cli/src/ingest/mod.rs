//! `paimon ingest`
//!
//! `input` cuts the stream into chunks of whole lines. On every core, `convert` turns a chunk into
//! one batch in the table's types, and stops at an event that is bad or needs the table changed.
//! `sink` takes the chunks in order, deals with such events, and commits rows and position together.

mod canal;
mod changes;
mod convert;
mod debezium;
mod decode;
mod destination;
mod event;
mod input;
mod ledger;
mod placeholders;
mod position;
mod reader;
mod rejects;
mod resume;
mod sink;
mod sources;
mod target;
mod unchanged;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{FutureExt, Stream, StreamExt};
use paimon_core::{Error, ErrorKind, Identifier};
use tokio::time::{Instant, sleep};

use crate::flags::{self, CatalogFlags, TableFlags};
use crate::output::announce;
use crate::progress::{self, Progress};
use crate::{output, signals};
use convert::{Converted, convert};
use destination::Destination;
use event::Format;
use input::Input;
use sink::Sink;
use sources::SourceFlags;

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

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        table,
        file,
        format,
        commit_interval,
        rejects,
        from_start,
        sources,
        definition,
        catalog,
    } = arguments;
    let mut input = Input::open(file.filter(|path| path.as_os_str() != "-"))?;
    let destination = Destination::open(catalog.open().await?, table, definition, sources).await?;
    let bytes_read = Arc::new(AtomicU64::new(0));
    let progress = match input.length {
        Some(length) => Progress::bar("Ingesting", bytes_read.clone(), length),
        None => Progress::spinner("Ingesting"),
    };
    let mut sink = Sink::new(destination, &mut input, from_start, bytes_read).await?;
    if let Some(path) = rejects {
        input.ensure_other_than(&path)?;
        sink.reject_to(path)?;
    }

    let target = sink.destination.target.clone();
    let start = move |chunk: std::io::Result<Vec<u8>>| {
        let target = Arc::clone(&target.lock());
        tokio::task::spawn_blocking(move || {
            chunk.map(|chunk| (convert(&chunk, format, &target), chunk))
        })
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let name = input.name.clone();
    let patience = sink.destination.patience.clone();
    let stop = signals::stop_request()?.map(move |()| patience.end());
    let chunks = input.chunks(stop).map(start).buffered(cores + 2);
    let chunks = chunks.map(|done| done?.with_context(|| format!("cannot read {name}")));
    let pumped = pump(chunks, &mut sink, format, commit_interval).await;
    // What came before a bad event is applied, so that the table shows where the stream stands.
    let finished = sink.finish().await;
    drop(progress);
    match (pumped, finished) {
        (Ok(()), Ok(())) => {
            announce(sink.summary());
            Ok(())
        }
        (Err(error), Err(later)) => {
            Err(error.context(format!("the last events are not committed ({later})")))
        }
        (Err(error), _) | (_, Err(error)) => match error.downcast_ref().map(Error::kind) {
            Some(ErrorKind::Storage) => Err(error.context("the last events are not committed")),
            _ => Err(error),
        },
    }
}

/// Runs until the chunks end.
async fn pump(
    chunks: impl Stream<Item = Result<(Converted, Vec<u8>)>>,
    sink: &mut Sink,
    format: Format,
    interval: Duration,
) -> Result<()> {
    let mut chunks = std::pin::pin!(chunks);
    let mut last_commit = Instant::now();
    loop {
        tokio::select! {
            biased;
            next = chunks.next() => {
                let Some((converted, chunk)) = next.transpose()? else { return Ok(()) };
                sink.apply(&chunk, converted, format).await?;
                progress::say(|| output::counted(sink.events, "event"));
            }
            () = sleep(interval.saturating_sub(last_commit.elapsed())), if sink.has_news() => {}
        }
        if sink.has_news() && last_commit.elapsed() >= interval {
            sink.commit().await?;
            last_commit = Instant::now();
        }
    }
}
