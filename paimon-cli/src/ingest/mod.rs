//! `paimon ingest`
//!
//! `input` cuts the stream into chunks of whole lines. On every core, `convert` turns a chunk into
//! one batch in the table's types, and stops at an event that is bad or needs the table changed.
//! `sink` takes the chunks in order, deals with such events, and commits rows and position together.

mod canal;
mod convert;
mod debezium;
mod decode;
mod event;
mod input;
mod position;
mod rejects;
mod sink;
mod target;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{Stream, StreamExt};
use paimon_core::Identifier;
use tokio::time::{Instant, sleep};

use crate::flags::{self, CatalogFlags, TableFlags};
use crate::progress::{self, Progress};
use crate::{output, signals};
use convert::{Converted, convert};
use event::Format;
use input::Input;
use sink::Sink;

const EXAMPLES: &str = "\
Examples:
  paimon ingest shop.customers --format debezium-json --primary-key id changes.jsonl
  paimon ingest shop.customers --format debezium-json --rejects bad.jsonl < changes.jsonl
  paimon ingest shop.items --format canal-json --commit-interval 1s canal.jsonl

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
        definition,
        catalog,
    } = arguments;
    let mut input = Input::open(file.filter(|path| path.as_os_str() != "-"))?;
    let mut sink = Sink::open(catalog.open().await?, table, definition, input.name.clone()).await?;
    let progress = match input.length {
        Some(length) => Progress::bar("Ingesting", sink.bytes_read.clone(), length),
        None => Progress::spinner("Ingesting"),
    };
    if let Some(source) = input.identity.clone() {
        sink.resume(source, &mut input, from_start).await?;
    }
    if let Some(path) = rejects {
        input.ensure_other_than(&path)?;
        sink.reject_to(path)?;
    }

    let target = sink.target.clone();
    let start = move |chunk: io::Result<Vec<u8>>| {
        let target = Arc::clone(&target.lock());
        tokio::task::spawn_blocking(move || {
            chunk.map(|chunk| (convert(&chunk, format, &target), chunk))
        })
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let name = input.name.clone();
    let chunks = input.chunks().map(start).buffered(cores + 2);
    let chunks = chunks.map(|done| done?.with_context(|| format!("cannot read {name}")));
    let pumped = pump(chunks, &mut sink, format, commit_interval).await;
    // What came before a bad event is applied, so that the table shows where the stream stands.
    let finished = sink.finish().await;
    drop(progress);
    match (pumped, finished) {
        (Ok(()), Ok(())) => Ok(writeln!(io::stdout(), "{}", sink.summary())?),
        (Err(error), Err(later)) => {
            Err(error.context(format!("the last events are not committed ({later})")))
        }
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}

/// Runs until the input ends or a signal comes.
async fn pump(
    chunks: impl Stream<Item = Result<(Converted, Vec<u8>)>>,
    sink: &mut Sink,
    format: Format,
    interval: Duration,
) -> Result<()> {
    let (mut chunks, mut stop) = (std::pin::pin!(chunks), signals::stop_request()?);
    let mut last_commit = Instant::now();
    loop {
        tokio::select! {
            biased;
            () = &mut stop => return Ok(()),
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
