//! An `INSERT` that joins or aggregates, and keeps its sink equal to its query.
//!
//! Each step starts from the position in the sink, and commits only if that still stands. So a
//! step can be cut off anywhere and tried again, here or in another process.

use datafusion::execution::SessionState;
use futures::TryStreamExt;
use paimon_core::{ErrorKind, Mark, Patience, Table};
use tokio::sync::Mutex;

use super::following::{marks, no_earlier, ticks, told};
use super::sink::{Sink, job_name};
use super::{CONSUMER, Job, interval, is_set};
use crate::error::{Failure, Result};
use crate::incremental::{
    Course, Memory, Order, Position, Query, Runner, Target, Work, as_inserts, digest,
};

const START_AGAIN: &str = "consumer.ignore-progress";
/// So many conflicts in a row are not the doing of a twin process.
const MOST_CONFLICTS: u32 = 20;

struct Keeping {
    table: Table,
    job: String,
    query: Query,
    signature: String,
    runner: Runner,
    /// Taken for a step, and dropped with its rows if that fails.
    sink: Option<Sink>,
    /// With the position that it is right for.
    memory: Option<(String, Memory)>,
    /// The sources at the last step.
    seen: Option<Vec<Mark>>,
    starts_again: bool,
}

pub(super) async fn start(
    table: Table,
    query: Query,
    text: &str,
    state: &SessionState,
) -> Result<Job> {
    let (runner, mut ticks) = (Runner::new(state), ticks(interval(&query.sources)));
    let zone = state.config_options().execution.time_zone.as_ref().filter(|_| query.has_instants());
    let keeping = Mutex::new(Keeping {
        sink: Some(Sink::open(&table, &runner.context).await?),
        job: job_name(&query.sources, text),
        signature: digest(&format!("{} {zone:?}", query.signature())),
        starts_again: query.sources.iter().any(|source| is_set(source, START_AGAIN)),
        table,
        query,
        runner,
        memory: None,
        seen: None,
    });
    Ok(Box::pin(async move {
        let (patience, mut conflicts) = (Patience::unlimited(), 0);
        loop {
            ticks.tick().await;
            match patience.wait_out(|| async { Ok(keeping.lock().await.step().await?) }).await {
                Ok(()) => conflicts = 0,
                Err(error)
                    if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::OutcomeUnknown)
                        && conflicts < MOST_CONFLICTS =>
                {
                    conflicts += 1;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }))
}

impl Keeping {
    /// The sink's key, if several of the query's rows may have one. Deleting one must not delete all.
    fn shared_key(&self) -> Option<Vec<usize>> {
        let names = self.table.schema().primary_keys.iter();
        let key: Vec<_> =
            names.map(|name| self.query.schema.index_of(name).ok()).collect::<Option<_>>()?;
        let is_unique = self.query.keys.iter().any(|own| own.iter().all(|at| key.contains(at)));
        (self.table.replaces_rows() && !is_unique).then_some(key)
    }

    async fn step(&mut self) -> Result<()> {
        if self.seen.is_some() && self.seen == Some(marks(&self.query).await?) {
            return Ok(());
        }
        let (query, mut target) = (&self.query, Target::open(&self.table, &self.job).await?);
        query.check_sources().await?;
        let (settled, mut taken) = (marks(query).await?, Vec::new());
        let places = target.position.iter().flat_map(|position| &position.sources);
        for (source, (_, place)) in query.sources.iter().zip(Vec::from_iter(places)) {
            taken.push(source.find_mark(place).await?.unwrap_or_default());
        }
        let to = no_earlier(query, settled, &taken).await?;
        if self.starts_again {
            target.position = None;
        }
        let key = target.key(query);
        let was_alone = key.is_some() && target.is_alone().await?;
        let is_emptied = key.is_some() && !was_alone && target.mark.records() == 0;
        let is_alone = was_alone || is_emptied;
        let course = match &target.position {
            Some(_) if is_emptied => Course::Full("it was emptied".into()),
            Some(position) if position.query != self.signature => {
                Course::Full("a view, a column's type or the time zone has changed".into())
            }
            _ => target.course(query, &to).await?,
        };
        let known =
            self.memory.take().filter(|(text, _)| Some(text) == target.stored_text.as_ref());
        let mut memory = known.map(|(_, memory)| memory).unwrap_or_default();
        let mut survivors = None;
        let work = match course {
            Course::UpToDate => {
                (self.memory, self.seen) =
                    (target.stored_text.map(|text| (text, memory)), Some(to));
                return Ok(());
            }
            Course::Incremental(span) if is_alone => {
                target.work(query, &self.runner, &span, &mut memory).await?
            }
            Course::Incremental(span) => {
                let changes = query.changes(&self.runner, &span, &mut memory).await?;
                if let Some(shared) = self.shared_key() {
                    survivors =
                        Some(query.survivors(&self.runner, &span, &changes, &shared).await?);
                }
                Work::Changes(changes)
            }
            Course::Full(reason) if is_alone || target.position.is_none() => Work::All(reason),
            Course::Full(reason) => return Err(lost(&self.table, &reason)),
        };
        let position = target.next_position(query, &to, self.table.name()).await?;
        let alone_after = position.alone_after.filter(|_| is_alone);
        let position = Position { query: self.signature.clone(), alone_after, ..position };
        if target.position.is_none() {
            // The first rows may take longer than the sources keep their snapshots.
            target.hold(query, &position, &to).await;
        }
        let mut sink = match self.sink.take() {
            Some(sink) => sink,
            None => Sink::open(&self.table, &self.runner.context).await?,
        };
        let (text, is_incremental) = (position.to_text(), matches!(work, Work::Changes(_)));
        match (work, key) {
            (Work::Changes(changes), Some(key)) if !self.table.logs_its_input() => {
                sink.write(changes.with_kinds(Some(&key), Order::Upserts)?).await?;
            }
            (Work::Changes(changes), _) => {
                sink.write(told(query, &changes, Order::RetractionsFirst)?).await?
            }
            (Work::All(_), Some(key)) if is_alone => {
                let rows = query.rows(&self.runner, &to).await?;
                target.write_difference(query, &key, rows, &mut sink.write).await?;
            }
            (Work::All(_), _) => {
                let mut rows = query.rows(&self.runner, &to).await?;
                while let Some(batch) = rows.try_next().await? {
                    sink.write(as_inserts(&batch)?).await?;
                }
            }
        }
        if let Some(rows) = survivors {
            sink.write(as_inserts(&rows)?).await?;
        }
        sink.commit(Some((&self.job, target.stored_text.as_deref(), &text))).await?;
        (self.sink, self.starts_again) = (Some(sink), false);
        self.memory = is_incremental.then_some((text, memory));
        target.hold(query, &position, &to).await;
        for (source, mark) in query.sources.iter().zip(&to) {
            if let Some(consumer) = source.schema().options.get(CONSUMER) {
                source.hold(consumer, mark.snapshot_id() + 1).await?;
            }
        }
        self.seen = Some(to);
        Ok(())
    }
}

/// Rows that left the query meanwhile cannot be told from those of the sink's other writers.
fn lost(sink: &Table, reason: &str) -> Failure {
    let message = format!(
        "the INSERT into {} cannot go on, because {reason}; empty the table, and run it once with \
         '{START_AGAIN}' = 'true' on a source",
        sink.name()
    );
    Failure::new(ErrorKind::NotFound, message)
}
