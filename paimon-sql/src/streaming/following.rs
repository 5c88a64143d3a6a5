//! The changes of a query that joins or aggregates, where no table keeps its rows or its place.

use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use paimon_core::{ErrorKind, Mark, Patience, Table};
use tokio::sync::Mutex;
use tokio::time::{Interval, MissedTickBehavior};

use super::sink::Sink;
use super::{Job, interval};
use crate::error::{Failure, Result};
use crate::incremental::{Changes, Memory, Order, Query, Runner, Span, as_inserts};
use crate::temporary::Endless;

type Batches = BoxStream<'static, Result<RecordBatch>>;

pub(super) fn ticks(period: Duration) -> Interval {
    let mut ticks = tokio::time::interval(period.max(Duration::from_millis(1)));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

pub(super) async fn marks(query: &Query) -> Result<Vec<Mark>> {
    Ok(try_join_all(query.sources.iter().map(Table::settled_mark)).await?)
}

/// Its rows and then their changes, with their kinds first.
pub(super) async fn changes(
    query: Query,
    plan: &LogicalPlan,
    state: &SessionState,
    order: Order,
) -> Result<Batches> {
    let runner = Runner::new(state);
    let changes = match query.generator.clone() {
        Some(generator) => {
            let (plan, state, memory) = (plan.clone(), state.clone(), Memory::only_copy());
            let ticks = ticks(generator.period());
            let generated = Generated { plan, state, generator, runner, memory, ticks, order };
            stream::try_unfold(generated, |mut it| async { Ok(Some((it.next().await?, it))) })
                .boxed()
        }
        None => {
            let marks = try_join_all(query.sources.iter().map(Table::mark)).await?;
            let first = query.rows(&runner, &marks).await?.map(|rows| as_inserts(&rows?));
            let (ticks, memory) = (ticks(interval(&query.sources)), Memory::default());
            let following = Mutex::new(Following { query, runner, marks, memory, ticks, order });
            let later =
                stream::try_unfold((following, Patience::unlimited()), |(it, patience)| async {
                    let rows =
                        patience.wait_out(|| async { Ok(it.lock().await.next().await?) }).await?;
                    Ok(Some((rows, (it, patience))))
                });
            first.chain(later).boxed()
        }
    };
    Ok(changes.try_filter(|rows| std::future::ready(rows.num_rows() > 0)).boxed())
}

/// An `INSERT` of generated rows, which cannot be read again and so have no position.
pub(super) async fn start(
    table: Table,
    query: Query,
    plan: &LogicalPlan,
    state: &SessionState,
) -> Result<Job> {
    let mut sink = Sink::open(&table, &state.task_ctx()).await?;
    let mut changes = changes(query, plan, state, Order::RetractionsFirst).await?;
    Ok(Box::pin(async move {
        while let Some(rows) = changes.try_next().await? {
            sink.write(rows).await?;
            sink.commit(None).await?;
        }
        Ok(sink.rows)
    }))
}

pub(super) fn told(query: &Query, changes: &Changes, order: Order) -> Result<RecordBatch> {
    changes.with_kinds(query.keys.first().map(Vec::as_slice), order)
}

struct Following {
    query: Query,
    runner: Runner,
    marks: Vec<Mark>,
    memory: Memory,
    ticks: Interval,
    order: Order,
}

impl Following {
    async fn next(&mut self) -> Result<RecordBatch> {
        let to = loop {
            self.ticks.tick().await;
            let to = no_earlier(&self.query, marks(&self.query).await?, &self.marks).await?;
            if to != self.marks {
                break to;
            }
        };
        self.query.check_sources().await?;
        for (table, mark) in self.query.sources.iter().zip(&self.marks) {
            if table.find_mark(&mark.to_string()).await?.is_none() {
                let (name, id) = (table.name(), mark.snapshot_id());
                let message = format!("snapshot {id} of {name} has expired or was rolled back");
                return Err(Failure::new(ErrorKind::NotFound, message));
            }
        }
        let span = self.query.span(self.marks.clone(), to.clone()).await?;
        let mut memory = std::mem::take(&mut self.memory);
        let changes = self.query.changes(&self.runner, &span, &mut memory).await?;
        (self.marks, self.memory) = (to, memory);
        told(&self.query, &changes, self.order)
    }
}

/// A settled mark may lie before one that was taken already. Only a rollback leads back for good.
pub(super) async fn no_earlier(
    query: &Query,
    mut marks: Vec<Mark>,
    taken: &[Mark],
) -> Result<Vec<Mark>> {
    for ((mark, taken), table) in marks.iter_mut().zip(taken).zip(&query.sources) {
        if mark.snapshot_id() < taken.snapshot_id() {
            *mark = table.mark().await?;
        }
    }
    Ok(marks)
}

struct Generated {
    plan: LogicalPlan,
    state: SessionState,
    generator: Endless,
    runner: Runner,
    memory: Memory,
    ticks: Interval,
    order: Order,
}

impl Generated {
    async fn next(&mut self) -> Result<RecordBatch> {
        self.ticks.tick().await;
        // It is planned anew, since the present time becomes a constant in a plan.
        self.state.mark_start_execution();
        let query = Query::new(&self.plan, &self.state, true)?;
        let span = Span::of_generated(self.generator.next_rows()?);
        told(&query, &query.changes(&self.runner, &span, &mut self.memory).await?, self.order)
    }
}
