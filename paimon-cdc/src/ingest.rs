//! One run, from an input into a table.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{FutureExt, Stream, StreamExt};
use paimon_core::{Catalog, Error, ErrorKind, Identifier};
use tokio::time::{Instant, sleep};

use crate::convert::{Converted, convert};
use crate::destination::Destination;
use crate::sink::Sink;
use crate::{Format, Input, SourceTables, TableDefinition, into_core};

/// How to apply events. Start from [`IngestRequest::new`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct IngestRequest {
    /// What the events look like.
    pub format: Format,
    /// How often to commit; by default every 10 seconds.
    pub commit_interval: Duration,
    /// A file to add bad events to. Without one, the first bad event ends the run.
    pub rejects: Option<PathBuf>,
    /// Applies the whole file, even if some of it was applied before.
    pub from_start: bool,
    /// Which of the source's tables to take.
    pub sources: SourceTables,
    /// The table's keys and options.
    pub definition: TableDefinition,
}

impl IngestRequest {
    /// The defaults, for events of this format.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            commit_interval: Duration::from_secs(10),
            rejects: None,
            from_start: false,
            sources: SourceTables::default(),
            definition: TableDefinition::default(),
        }
    }
}

/// How far a run has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Summary {
    /// The events that it has applied.
    pub applied: u64,
    /// The events of source tables that are not taken.
    pub skipped: u64,
    /// The bad events that went to the file of rejects.
    pub rejected: u64,
    /// The lines that earlier runs had committed.
    pub resumed_after: u64,
    /// The bytes of text that this run and earlier ones have passed.
    pub bytes: u64,
}

/// Applies the events of one input to one table. It needs a Tokio runtime with its timer enabled.
///
/// The table is created at the first event, and gains and widens columns as the source does. Each
/// commit holds the position in the file, so a later run goes on after the last committed event.
pub struct Ingest {
    input: Input,
    sink: Sink,
    format: Format,
    commit_interval: Duration,
}

impl Ingest {
    /// Opens the table if it exists, and passes over what earlier runs have committed of `input`.
    pub async fn open(
        catalog: Arc<dyn Catalog>,
        table: Identifier,
        mut input: Input,
        request: IngestRequest,
    ) -> paimon_core::Result<Self> {
        let IngestRequest { format, commit_interval, rejects, from_start, sources, definition } =
            request;
        let opened = async move {
            let destination = Destination::open(catalog, table, definition, sources).await?;
            let mut sink = Sink::new(destination, &mut input, from_start).await?;
            if let Some(path) = rejects {
                input.ensure_other_than(&path)?;
                sink.reject_to(path)?;
            }
            Ok(Self { input, sink, format, commit_interval })
        };
        opened.await.map_err(into_core)
    }

    /// Runs until the input ends or `stop` completes, and commits what it has read by then. Outages
    /// of storage are waited out until `stop`. `report` is called as the run advances.
    pub async fn run(
        self,
        stop: impl Future<Output = ()> + Send + 'static,
        report: impl FnMut(Summary),
    ) -> paimon_core::Result<Summary> {
        let Self { input, mut sink, format, commit_interval } = self;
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
        let chunks =
            input.chunks(stop.map(move |()| patience.end())).map(start).buffered(cores + 2);
        let chunks = chunks.map(|done| done?.with_context(|| format!("cannot read {name}")));
        let pumped = pump(chunks, &mut sink, format, commit_interval, report).await;
        // What came before a bad event is applied, so that the table shows where the stream stands.
        Err(into_core(match (pumped, sink.finish().await) {
            (Ok(()), Ok(())) => return Ok(sink.summary()),
            (Err(error), Err(later)) => {
                error.context(format!("the last events are not committed ({later})"))
            }
            (Err(error), _) | (_, Err(error)) => match error.downcast_ref().map(Error::kind) {
                Some(ErrorKind::Storage) => error.context("the last events are not committed"),
                _ => error,
            },
        }))
    }
}

/// Runs until the chunks end.
async fn pump(
    chunks: impl Stream<Item = Result<(Converted, Vec<u8>)>>,
    sink: &mut Sink,
    format: Format,
    interval: Duration,
    mut report: impl FnMut(Summary),
) -> Result<()> {
    let mut chunks = std::pin::pin!(chunks);
    let mut last_commit = Instant::now();
    loop {
        tokio::select! {
            biased;
            next = chunks.next() => {
                let Some((converted, chunk)) = next.transpose()? else { return Ok(()) };
                sink.apply(&chunk, converted, format).await?;
                report(sink.summary());
            }
            () = sleep(interval.saturating_sub(last_commit.elapsed())), if sink.has_news() => {}
        }
        if sink.has_news() && last_commit.elapsed() >= interval {
            sink.commit().await?;
            last_commit = Instant::now();
        }
    }
}
