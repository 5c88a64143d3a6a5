//! Runs statements.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use paimon_core::{Catalog, Table};

use super::catalogs::{Catalogs, Registered};
use super::error::{Failure, Result};
use super::syntax::Command;
use super::{Outcome, Rows, Script, Statement, files, plan};

/// Runs SQL as a Flink user types it, against one or more Paimon catalogs.
///
/// It needs a Tokio runtime with its timer enabled.
pub struct SqlSession {
    pub(super) state: SessionState,
    pub(super) catalogs: Catalogs,
}

impl SqlSession {
    /// Starts in the database `default` of `catalog`, whose name in SQL is `paimon`.
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self { state: plan::flink_state(), catalogs: Catalogs::new(Some(catalog)) }
    }

    /// For statements that name only files and what is registered.
    pub fn without_catalog() -> Self {
        Self { state: plan::flink_state(), catalogs: Catalogs::new(None) }
    }

    /// Lets statements read and change the rows of `table` under a name of one part.
    pub fn register_table(&mut self, name: impl Into<String>, table: Table) {
        self.catalogs.registered.insert(name.into(), Registered::Table(table));
    }

    /// Lets statements read `provider` under a name of one part.
    pub fn register_provider(&mut self, name: impl Into<String>, provider: Arc<dyn TableProvider>) {
        self.catalogs.registered.insert(name.into(), Registered::Provider(provider));
    }

    /// Runs the statements of `script` up to the first that fails, and returns the last one's rows.
    pub async fn run(&mut self, script: &str) -> paimon_core::Result<Vec<RecordBatch>> {
        let mut last = Vec::new();
        for statement in Script::new(script) {
            last = match self.execute(statement?).await? {
                Outcome::Rows(rows) => rows.try_collect().await?,
                Outcome::Report(report) => vec![report],
                Outcome::Written(_) | Outcome::Done => Vec::new(),
            };
        }
        Ok(last)
    }

    /// Runs one statement. A statement that writes has committed when this returns.
    pub async fn execute(&mut self, statement: Statement) -> paimon_core::Result<Outcome> {
        self.state.mark_start_execution();
        Ok(Box::pin(self.dispatch(statement.command)).await?)
    }

    async fn dispatch(&mut self, command: Command) -> Result<Outcome> {
        Ok(match command {
            Command::Query(query) => {
                let plan = plan::with_distinct_names(self.plan_query(query).await?)?;
                Outcome::Rows(self.stream(&plan).await?)
            }
            Command::Explain { analyze, verbose, command } => {
                let plan = match *command {
                    Command::Query(query) => self.plan_query(query).await?,
                    Command::Insert(insert) => self.plan_insert(insert).await?,
                    _ => {
                        return Err(Failure::unsupported("EXPLAIN of other than SELECT or INSERT"));
                    }
                };
                let plan = LogicalPlanBuilder::from(plan).explain(verbose, analyze)?.build()?;
                Outcome::Rows(self.stream(&plan).await?)
            }
            Command::Insert(insert) => {
                Outcome::Written(self.run_write(&self.plan_insert(insert).await?).await?)
            }
            Command::Mutate(mutation) => Outcome::Written(self.mutate(&mutation).await?),
            Command::Call { procedure, arguments } => {
                Outcome::Report(self.call(&procedure, arguments).await?)
            }
            Command::CreateTable(table) => self.create_table(*table).await?,
            Command::Define(definition) => self.define(definition).await.map(|()| Outcome::Done)?,
            Command::Show(show) => Outcome::Rows(self.show(show).await?.into()),
            Command::Set { key, value } => self.set(&key, &value).map(|()| Outcome::Done)?,
        })
    }

    pub(super) async fn stream(&self, plan: &LogicalPlan) -> Result<Rows> {
        let physical = self.state.create_physical_plan(plan).await?;
        let batches = execute_stream(physical, self.state.task_ctx())?;
        Ok(Rows::from_stream(batches, files::blame(plan)?))
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match key {
            "execution.runtime-mode" if value.eq_ignore_ascii_case("batch") => Ok(()),
            "execution.runtime-mode" => {
                Err(Failure::unsupported(format_args!("SET '{key}' = '{value}'")))
            }
            // These steer Flink's client and cluster, and never change a result.
            "table.dml-sync" | "parallelism.default" | "sql-client.execution.result-mode" => Ok(()),
            _ if key.starts_with("datafusion.") => {
                Ok(self.state.config_mut().options_mut().set(key, value)?)
            }
            _ => Err(Failure::unsupported(format_args!("SET '{key}'"))),
        }
    }
}
