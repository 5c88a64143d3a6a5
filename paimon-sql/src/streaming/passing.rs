//! An `INSERT` that passes one table's changes on. Its place there is in each commit of the sink.

use std::time::{Duration, Instant};

use datafusion::execution::SessionState;
use futures::TryStreamExt;
use paimon_core::{ChangeForm, Checkpoint, RowKind, StreamRequest, Table};

use super::plan::ChangePlan;
use super::sink::{Sink, job_name};
use super::steps::{self, Step, Steps};
use super::{CONSUMER, Job, is_set};
use crate::error::Result;
use crate::incremental::{Position, has_snapshot, reader_name};

/// While it catches up, the snapshots that it reads in this time go into one commit.
const BETWEEN_COMMITS: Duration = Duration::from_secs(1);
/// Snapshots that gave no rows are recorded this seldom, so that they can expire.
const BETWEEN_EMPTY_COMMITS: Duration = Duration::from_secs(10);

struct Passing {
    sink: Sink,
    job: String,
    source: String,
    reader: Option<String>,
    /// The position as it is stored, and the source's place in it.
    stored: Option<String>,
    place: Option<String>,
    committed_rows: u64,
    committed_at: Instant,
}

pub(super) async fn start(
    table: Table,
    plan: ChangePlan,
    text: &str,
    state: &SessionState,
) -> Result<Job> {
    let source = plan.changes.table.clone();
    let consumer = source.schema().options.get(CONSUMER);
    // Under a consumer's name, the query can be edited and still go on from where it was.
    let job = job_name(std::slice::from_ref(&source), consumer.map_or(text, String::as_str));
    let (stored, mut request) = (table.source_position(&job).await?, StreamRequest::default());
    let mut position = stored.as_deref().and_then(Position::parse).unwrap_or_default();
    let (mut reader, mut replaced) = (position.reader.take(), None);
    if consumer.is_some() && stored.is_none() {
        // The job may have run without a name so far.
        let unnamed = table.source_position(&job_name(std::slice::from_ref(&source), text)).await?;
        position = unnamed.as_deref().and_then(Position::parse).unwrap_or_default();
        replaced = position.reader.take();
    } else if consumer.is_none() && reader.is_none() {
        let name = reader.insert(reader_name(&table, table.name(), &job).await?);
        // The consumer stands in for a position that has expired, not for one that was rolled back.
        if has_snapshot(&table, 1).await? {
            source.release(name).await?;
        }
    }
    request.options.extend(reader.clone().map(|reader| (CONSUMER.to_owned(), reader)));
    let place = position.sources.into_iter().next().map(|(_, place)| place);
    let place = place.filter(|_| !is_set(&source, "consumer.ignore-progress"));
    request.resume.clone_from(&place);
    let has_key = !table.schema().primary_keys.is_empty();
    request.form = if has_key { ChangeForm::RetractionsFirst } else { ChangeForm::Complete };
    let (sink, schema) =
        (Sink::open(&table, &state.task_ctx()).await?, plan.output_schema(RowKind::COLUMN));
    let steps = steps::start(plan, schema, request, state.clone()).await?;
    if let Some(replaced) = replaced {
        source.release(&replaced).await?;
    }
    let (source, committed_at) = (source.name().to_owned(), Instant::now());
    let passing =
        Passing { sink, job, source, reader, stored, place, committed_rows: 0, committed_at };
    Ok(Box::pin(passing.run(steps)))
}

impl Passing {
    async fn run(mut self, mut steps: Steps) -> Result<u64> {
        let mut last = None;
        while let Some(step) = steps.try_next().await? {
            match step {
                Step::Changes(batch) => self.sink.write(batch).await?,
                Step::Checkpoint(checkpoint) => {
                    let (has_rows, waited) =
                        (self.sink.rows > self.committed_rows, self.committed_at.elapsed());
                    // The first place is recorded at once, since `scan.mode` would give another later.
                    if (has_rows || self.stored.is_none())
                        && (checkpoint.is_caught_up() || waited >= BETWEEN_COMMITS)
                        || waited >= BETWEEN_EMPTY_COMMITS
                    {
                        self.commit(&checkpoint).await?;
                    }
                    last = Some(checkpoint);
                }
            }
        }
        if let Some(last) = last {
            self.commit(&last).await?;
        }
        self.sink.write.commit().await?;
        Ok(self.sink.rows)
    }

    /// The consumer follows the commit, so it never passes what a restart would read.
    async fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let number = |place: &str| place.split(':').next().map(str::to_owned);
        let is_new = |place: &String| self.place.as_deref().and_then(number) != number(place);
        if let Some(place) = checkpoint.position().filter(is_new) {
            let (sources, reader) =
                (vec![(self.source.clone(), place.clone())], self.reader.clone());
            let text = Position { sources, reader, ..Position::default() }.to_text();
            self.sink.commit(Some((&self.job, self.stored.as_deref(), &text))).await?;
            (self.stored, self.place) = (Some(text), Some(place));
        }
        (self.committed_rows, self.committed_at) = (self.sink.rows, Instant::now());
        Ok(checkpoint.acknowledge().await?)
    }
}
