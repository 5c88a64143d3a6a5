//! Runs one `INSERT`, or the several of a statement set.

use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;
use paimon_core::{Field, Gate, Table, WriteMode};

use super::error::{Failure, Result};
use super::insert::write_plan;
use super::plan::tables_in;
use super::streaming::{Job, job_text};
use super::syntax::Insert;
use super::temporary::Endless;
use super::{Outcome, Rows, SqlSession};

pub(super) enum Sink {
    Table(Table, WriteMode),
    Print(Vec<Field>),
    Blackhole(Vec<Field>),
}

impl SqlSession {
    pub(super) async fn plan_sink(&self, insert: Insert) -> Result<(Sink, LogicalPlan)> {
        match self.catalogs.temporary(&insert.table).and_then(|table| Some((table, table.sink()?)))
        {
            Some((table, sink)) => Ok((sink, self.plan_for_sink(table, insert).await?)),
            None => {
                let (table, mode, rows) = self.plan_insert(insert).await?;
                Ok((Sink::Table(table, mode), rows))
            }
        }
    }

    pub(super) async fn insert_one(&self, insert: Insert) -> Result<Outcome> {
        let text = job_text(&insert);
        let (sink, rows) = self.plan_sink(insert).await?;
        match self.job(&sink, &rows, &text).await? {
            Some(job) => self.run_jobs(vec![job], 0).await,
            None => self.drain(sink, rows).await,
        }
    }

    /// `None` for an `INSERT` that ends, or prints. Flink's default mode is streaming, so one from
    /// an endless `datagen` table needs no `SET`.
    async fn job(&self, sink: &Sink, rows: &LogicalPlan, text: &str) -> Result<Option<Job>> {
        if !self.is_endless(rows)? && Endless::among(rows)?.is_none() {
            return Ok(None);
        }
        Ok(match sink {
            Sink::Table(table, WriteMode::Append) => {
                Some(Box::pin(self.follow_into(table.clone(), rows, text)).await?)
            }
            Sink::Blackhole(fields) => {
                Some(Box::pin(count(self.follow(rows).await?.fitted(fields.clone()))))
            }
            Sink::Table(..) | Sink::Print(_) => None,
        })
    }

    async fn drain(&self, sink: Sink, rows: LogicalPlan) -> Result<Outcome> {
        Ok(Outcome::Written(match sink {
            Sink::Table(table, mode) => self.run_write(&write_plan(table, mode, rows)).await?,
            Sink::Print(fields) => {
                return Ok(Outcome::Rows(self.rows(&rows).await?.fitted(fields)));
            }
            Sink::Blackhole(fields) => count(self.rows(&rows).await?.fitted(fields)).await?,
        }))
    }

    /// All are planned before any writes, and read the tables as they were at the start.
    pub(super) async fn insert_all(&mut self, inserts: Vec<Insert>) -> Result<Outcome> {
        if self.is_streaming() {
            // Past the statement's own gate, one insert would keep the others from ever stopping.
            self.begin_statement(Gate::default(), None);
        }
        let (mut bounded, mut jobs) = (Vec::new(), Vec::new());
        for insert in inserts {
            let text = job_text(&insert);
            let (sink, rows) = self.plan_sink(insert).await?;
            if matches!(sink, Sink::Print(_)) {
                return Err(Failure::unsupported("a `print` table in a statement set"));
            }
            if let Some(job) = self.job(&sink, &rows, &text).await? {
                jobs.push(job);
                continue;
            }
            for table in tables_in(&rows)? {
                // The first look at a table pins its version.
                table.fingerprint().await?;
            }
            bounded.push((sink, rows));
        }
        let mut outcomes = Vec::new();
        for (done, (sink, rows)) in bounded.into_iter().enumerate() {
            outcomes.push(self.drain(sink, rows).await.map_err(|failure| match done {
                0 => failure,
                _ => failure.within(format_args!(
                    "INSERT {} of the set failed, and those before it have committed",
                    done + 1
                )),
            })?);
        }
        let count = |outcome| if let Outcome::Written(rows) = outcome { rows } else { 0 };
        self.run_jobs(jobs, outcomes.into_iter().map(count).sum()).await
    }
}

async fn count(rows: Rows) -> Result<u64> {
    Ok(rows.try_fold(0, |count, batch| async move { Ok(count + batch.num_rows() as u64) }).await?)
}
