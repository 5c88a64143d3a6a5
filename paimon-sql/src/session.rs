//! Runs statements.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use paimon_core::{Catalog, Controls, Gate, Pins, Table};

use super::catalogs::{Catalogs, Registered};
use super::error::{Failure, Result};
use super::insert::write_plan;
use super::materialized::Remembered;
use super::settings::Settings;
use super::statement_set::Sink;
use super::streaming::JobSender;
use super::syntax::Command;
use super::{Outcome, Remote, Rows, Script, Statement, files, plan};

/// Runs SQL as a Flink user types it, against one or more Paimon catalogs.
///
/// It needs a Tokio runtime with its timer enabled.
pub struct SqlSession {
    pub(super) state: SessionState,
    pub(super) catalogs: Catalogs,
    pub(super) settings: Settings,
    /// What `RESET` goes back to.
    pub(super) defaults: SessionConfig,
    cluster: Option<Arc<dyn Remote>>,
    pub(super) jobs: Option<JobSender>,
    pub(super) remembered: Remembered,
}

impl SqlSession {
    /// Starts in the database `default` of `catalog`, whose name in SQL is `paimon`.
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self::over(Catalogs::new(Some(catalog)))
    }

    /// For statements that name only files and what is registered.
    pub fn without_catalog() -> Self {
        Self::over(Catalogs::new(None))
    }

    fn over(catalogs: Catalogs) -> Self {
        Self {
            state: plan::flink_state(),
            catalogs,
            settings: Settings::default(),
            defaults: plan::flink_config(),
            cluster: None,
            jobs: None,
            remembered: Remembered::default(),
        }
    }

    /// Runs batch queries, `INSERT` and compactions on a cluster from now on. `UPDATE`, `DELETE`,
    /// `MERGE`, `EXPLAIN` and streaming stay in this process.
    pub fn use_cluster(&mut self, cluster: impl Remote + 'static) {
        for config in [&mut self.defaults, self.state.config_mut()] {
            config.options_mut().execution.target_partitions = cluster.target_partitions();
        }
        self.cluster = Some(Arc::new(cluster));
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
    ///
    /// Its streaming inserts run together, and are waited for at its end.
    pub async fn run(&mut self, script: &str) -> paimon_core::Result<Vec<RecordBatch>> {
        let mut jobs = self.background().is_none().then(|| self.run_inserts_in_background());
        let mut last = Vec::new();
        for statement in Script::new(script) {
            last = match self.execute(statement?).await? {
                Outcome::Rows(rows) if rows.is_unbounded() => {
                    let advice = "a streaming query never ends, so its rows cannot be collected";
                    return Err(Failure::invalid(advice).into());
                }
                Outcome::Rows(rows) => rows.try_collect().await?,
                Outcome::Report(report) => vec![report],
                Outcome::Written(_) | Outcome::Started | Outcome::Done => Vec::new(),
            };
        }
        if let Some(jobs) = &mut jobs {
            jobs.wait().await?;
        }
        Ok(last)
    }

    /// Runs one statement. A statement that writes has committed when this returns.
    pub async fn execute(&mut self, statement: Statement) -> paimon_core::Result<Outcome> {
        self.execute_behind(Gate::default(), statement).await
    }

    pub(super) async fn execute_behind(
        &mut self,
        gate: Gate,
        statement: Statement,
    ) -> paimon_core::Result<Outcome> {
        // The lookups of a streaming query read their tables anew for each group of changes.
        self.begin_statement(gate, (!self.is_streaming()).then(Pins::default));
        let Statement { command, places, .. } = statement;
        Ok(Box::pin(self.dispatch(command)).await.map_err(|failure| places.locate(failure))?)
    }

    /// Whatever is planned from here on reads through `pins`, however often it is planned.
    pub(super) fn begin_statement(&mut self, gate: Gate, pins: Option<Pins>) {
        self.state.mark_start_execution();
        let mut controls = Controls::default();
        (controls.gate, controls.pins) = (gate, pins);
        controls.compactions = self.cluster.as_ref().map(|cluster| cluster.compactions());
        self.catalogs.control(controls);
    }

    /// Has the statement read each table at one version from here on, in streaming mode too.
    pub(super) fn pin_versions(&mut self) {
        self.begin_statement(self.catalogs.gate(), Some(Pins::default()));
    }

    /// Whether `'execution.runtime-mode'` is `streaming`, so that a query runs until it is dropped.
    pub fn is_streaming(&self) -> bool {
        self.settings.is_streaming
    }

    async fn dispatch(&mut self, command: Command) -> Result<Outcome> {
        if let Some(statement) = command.batch_only().filter(|_| self.is_streaming()) {
            return Err(Failure::unsupported(format_args!("in streaming mode, {statement}")));
        }
        Ok(match command {
            Command::Query(query) => {
                let plan = plan::with_distinct_names(self.plan_query(query).await?)?;
                Outcome::Rows(self.rows(&plan).await?)
            }
            Command::Explain { analyze, verbose, command } => {
                Outcome::Rows(self.explain(*command, analyze, verbose).await?)
            }
            Command::Insert(insert) => {
                self.merge_schema_of_insert(&insert).await?;
                self.insert_one(insert).await?
            }
            Command::InsertAll(inserts) => {
                for insert in &inserts {
                    self.merge_schema_of_insert(insert).await?;
                }
                self.insert_all(inserts).await?
            }
            Command::Load(load) => Outcome::Report(self.load(*load).await?),
            Command::Unload(unload) => Outcome::Report(self.unload(*unload).await?),
            Command::CreateFunction(function) => {
                self.create_function(*function).await.map(|()| Outcome::Done)?
            }
            Command::Measure { name, partition, counts_rows } => {
                Outcome::Rows(self.measure(&name, partition, counts_rows).await?.into())
            }
            Command::Export(export) => Outcome::Written(self.export(export).await?),
            Command::Mutate(mut mutation) => {
                self.merge_schema_of_merge(&mut mutation).await?;
                Outcome::Written(self.mutate(&mutation).await?)
            }
            Command::Call { procedure, arguments } => {
                Outcome::Report(self.call(&procedure, arguments).await?)
            }
            Command::CreateTable(table) => self.create_table(*table).await?,
            Command::CreateView(view) => self.create_view(*view).await.map(|()| Outcome::Done)?,
            Command::CreateMaterialized(table) => {
                self.pin_versions();
                self.create_materialized(*table).await?
            }
            Command::Refresh(name, partition) => {
                self.pin_versions();
                Outcome::Report(self.refresh_now(&name, partition).await?)
            }
            Command::ChangeQuery(name, query) => {
                self.pin_versions();
                self.change_query(&name, query).await?
            }
            Command::Define(definition) => self.define(definition).await.map(|()| Outcome::Done)?,
            Command::Show(show, like) => Outcome::Rows(self.show(show, like).await?.into()),
            Command::Set { key, value } => {
                self.set(&key, value.as_deref()).map(|()| Outcome::Done)?
            }
            Command::ResetAll => {
                self.reset();
                Outcome::Done
            }
        })
    }

    async fn explain(&self, command: Command, analyze: bool, verbose: bool) -> Result<Rows> {
        let (rows, destination) = match command {
            Command::Query(query) => (self.plan_query(query).await?, None),
            Command::Insert(insert) => match self.plan_sink(insert).await? {
                (Sink::Table(table, mode), rows) => (rows, Some((table, mode))),
                (_, rows) => (rows, None),
            },
            Command::Mutate(mutation) if !analyze => {
                return self
                    .explain_plan(self.plan_mutation(&mutation).await?, false, verbose)
                    .await;
            }
            Command::CreateMaterialized(table) if !analyze => {
                return Ok(self.explain_materialized(*table).await?.into());
            }
            Command::Refresh(name, partition) if !analyze => {
                return Ok(self.explain_refresh(&name, &partition).await?.into());
            }
            Command::CreateMaterialized(_) | Command::Refresh(..) => {
                return Err(Failure::unsupported(
                    "EXPLAIN ANALYZE of a materialized table's refresh",
                ));
            }
            Command::Mutate(_) => {
                return Err(Failure::unsupported("EXPLAIN ANALYZE of UPDATE, DELETE or MERGE"));
            }
            _ => return Err(Failure::unsupported("EXPLAIN of a statement that reads no rows")),
        };
        let plan = match destination {
            _ if self.is_endless(&rows)? => return self.explain_endless(&rows, verbose).await,
            Some((table, mode)) => write_plan(table, mode, rows),
            None => rows,
        };
        self.explain_plan(plan, analyze, verbose).await
    }

    pub(super) async fn explain_plan(
        &self,
        plan: LogicalPlan,
        analyze: bool,
        verbose: bool,
    ) -> Result<Rows> {
        self.stream(&LogicalPlanBuilder::from(plan).explain(verbose, analyze)?.build()?).await
    }

    /// A query's result, or in streaming mode its changes.
    pub(super) async fn rows(&self, plan: &LogicalPlan) -> Result<Rows> {
        if self.is_endless(plan)? { self.follow(plan).await } else { self.stream(plan).await }
    }

    pub(super) async fn stream(&self, plan: &LogicalPlan) -> Result<Rows> {
        if let Some(cluster) = &self.cluster {
            let batches = cluster.execute(plan, &self.state).await?;
            return Ok(Rows::from_stream(batches, files::blame(plan)?));
        }
        let physical = self.state.create_physical_plan(plan).await?;
        let batches = execute_stream(physical, self.state.task_ctx())?;
        Ok(Rows::from_stream(batches, files::blame(plan)?))
    }
}
