//! The source that is a file or a pipe of events, for one table.
//!
//! `input` cuts the stream into chunks of whole lines, which `lines` converts on every core. `sink`
//! takes the chunks in order, deals with the events that stopped a conversion, and fills the lake.
//! Runs on several files may share a table, so `resume` stores their positions in a ledger of its own.

mod input;
mod ledger;
mod lines;
mod position;
mod resume;
mod sink;
mod sources;
mod table;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{FutureExt, Stream, StreamExt};
use paimon_core::{Catalog, Error, ErrorKind, Identifier};

pub use self::input::Input;
use self::lines::Lines;
use self::sink::Sink;
pub use self::sources::SourceTables;
use crate::{Format, TableDefinition, into_core};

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
}

impl Ingest {
    /// Opens the table if it exists, and passes over what earlier runs have committed of `input`.
    pub async fn open(
        catalog: Arc<dyn Catalog>,
        table: Identifier,
        mut input: Input,
        request: IngestRequest,
    ) -> paimon_core::Result<Self> {
        let sink = Sink::new(catalog, table, &mut input, request).await.map_err(into_core)?;
        Ok(Self { input, sink })
    }

    /// Runs until the input ends or `stop` completes, and commits what it has read by then. Outages
    /// of storage are waited out until `stop`. `report` is called as the run advances.
    pub async fn run(
        self,
        stop: impl Future<Output = ()> + Send + 'static,
        report: impl FnMut(Summary),
    ) -> paimon_core::Result<Summary> {
        let Self { input, mut sink } = self;
        let view = sink.view.clone();
        let start = move |chunk: std::io::Result<Vec<u8>>| {
            let view = Arc::clone(&view.lock());
            tokio::task::spawn_blocking(move || chunk.map(|chunk| (Lines::of(&chunk, view), chunk)))
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let name = input.name.clone();
        let patience = sink.lake.patience().clone();
        let chunks =
            input.chunks(stop.map(move |()| patience.end())).map(start).buffered(cores + 2);
        let chunks = chunks.map(|done| done?.with_context(|| format!("cannot read {name}")));
        let pumped = pump(chunks, &mut sink, report).await;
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
    chunks: impl Stream<Item = Result<(Lines, Vec<u8>)>>,
    sink: &mut Sink,
    mut report: impl FnMut(Summary),
) -> Result<()> {
    let mut chunks = std::pin::pin!(chunks);
    loop {
        tokio::select! {
            biased;
            next = chunks.next() => {
                let Some((lines, chunk)) = next.transpose()? else { return Ok(()) };
                sink.apply(&chunk, lines).await?;
                report(sink.summary());
            }
            () = sink.lake.wake() => {}
        }
        if sink.lake.is_due() {
            sink.commit().await?;
        }
    }
}
