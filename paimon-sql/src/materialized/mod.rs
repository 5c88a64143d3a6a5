//! Materialized tables: a stored query, and its rows as of the last refresh.

use std::time::Duration;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Volatility, col, lit};
use datafusion::scalar::ScalarValue;
use futures::TryStreamExt;
use paimon_core::{ErrorKind, Gate, Identifier, Pins, SchemaChange, Table, WriteMode};
use paimon_datafusion::internals::{abandon, begin_insert};

use super::create_table::take_columns;
use super::error::{Failure, Result, tolerate};
use super::plan::tables_in;
use super::syntax::{CreateMaterialized, PartitionSpec};
use super::{Options, Outcome, SqlSession};

const PREFIX: &str = "materialized-table.";
/// The name under which a refresh commits the versions of the tables that it has read.
const SOURCES: &str = "materialized-table";
const UNITS: [(&str, u64); 4] = [("SECOND", 1), ("MINUTE", 60), ("HOUR", 3600), ("DAY", 86_400)];
/// Flink refreshes continuously what has to be fresher than this.
const CONTINUOUS_BELOW: Duration = Duration::from_secs(1800);

/// What [`SqlSession::refresh`] found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Refresh {
    /// How far the table may lag behind its sources.
    pub freshness: Duration,
    /// Whether `SUSPEND` has turned its refreshes off.
    pub is_suspended: bool,
    /// The rows that were written; `None` if it is suspended or no source has changed.
    pub rows: Option<u64>,
}

impl SqlSession {
    /// Refreshes a materialized table of the current catalog, if that is due to a changed source.
    /// Gives `None` for any other kind of table.
    pub async fn refresh(&mut self, table: &Identifier) -> paimon_core::Result<Option<Refresh>> {
        self.refresh_behind(Gate::default(), table).await
    }

    /// Like [`SqlSession::refresh`], under a gate at which it can be stopped until it commits.
    pub async fn refresh_behind(
        &mut self,
        gate: Gate,
        table: &Identifier,
    ) -> paimon_core::Result<Option<Refresh>> {
        self.begin_statement(gate, Some(Pins::default()));
        let name = [table.database.clone(), table.table.clone()];
        let table = self.catalogs.table(&name, Options::new()).await?;
        if option(&table, "definition-query").is_err() {
            return Ok(None);
        }
        let freshness = freshness(
            option(&table, "interval-freshness")?,
            option(&table, "interval-freshness.time-unit")?,
        )?;
        let is_suspended =
            option(&table, "refresh-status").is_ok_and(|status| status == "SUSPENDED");
        let rows =
            if is_suspended { None } else { self.recompute(&name, Vec::new(), false).await? };
        Ok(Some(Refresh { freshness, is_suspended, rows }))
    }

    pub(super) async fn create_materialized(
        &self,
        statement: CreateMaterialized,
    ) -> Result<Outcome> {
        let CreateMaterialized { mut table, freshness: (count, unit), refresh_mode, query } =
            statement;
        let home = self.catalogs.home_of(&table.name)?;
        let text = self.stored_text(&query, &home)?;
        take_columns(&self.plan_stored(&text, home, 0).await?, &mut table.schema)?;
        let is_frequent = freshness(&count.to_string(), &unit)? < CONTINUOUS_BELOW;
        let settings = [
            ("definition-query", text.as_str()),
            ("interval-freshness", &count.to_string()),
            ("interval-freshness.time-unit", &unit),
            ("logical-refresh-mode", refresh_mode.as_deref().unwrap_or("AUTOMATIC")),
            (
                "refresh-mode",
                refresh_mode.as_deref().unwrap_or(if is_frequent { "CONTINUOUS" } else { "FULL" }),
            ),
            ("refresh-status", "ACTIVATED"),
        ];
        let options = &mut table.schema.options;
        options.extend(settings.map(|(key, value)| (format!("{PREFIX}{key}"), value.to_owned())));
        options.insert("type".into(), "materialized-table".into());
        let (catalog, identifier) = self.catalogs.locate(&table.name)?;
        let written = async {
            let draft = catalog.draft_table(&identifier, table.schema).await?;
            let draft = draft.with_options(overwriting_all()).await?;
            Ok(self.fill(&draft, &table.name, Vec::new(), true).await?)
        };
        let rows = tolerate(written.await, ErrorKind::AlreadyExists, table.if_not_exists)?;
        Ok(rows.flatten().map_or(Outcome::Done, Outcome::Written))
    }

    pub(super) async fn set_refreshing(&self, name: &[String], is_on: bool) -> Result<()> {
        option(&self.catalogs.table(name, Options::new()).await?, "definition-query")?;
        let (key, value) = (
            format!("{PREFIX}refresh-status"),
            if is_on { "ACTIVATED" } else { "SUSPENDED" }.into(),
        );
        let (catalog, identifier) = self.catalogs.locate(name)?;
        Ok(catalog.alter_table(&identifier, &[SchemaChange::SetOption { key, value }]).await?)
    }

    pub(super) async fn drop_materialized(&self, name: &[String], if_exists: bool) -> Result<()> {
        let (catalog, identifier) = self.catalogs.locate(name)?;
        if let Some(table) =
            tolerate(catalog.table(&identifier).await, ErrorKind::NotFound, if_exists)?
        {
            option(&table, "definition-query")?;
            catalog.drop_table(&identifier).await?;
        }
        Ok(())
    }

    /// Replaces the rows of the table, or of the partitions named, in one commit.
    pub(super) async fn recompute(
        &self,
        name: &[String],
        partition: PartitionSpec,
        is_forced: bool,
    ) -> Result<Option<u64>> {
        let table = self.catalogs.table(name, overwriting_all()).await?;
        self.fill(&table, name, partition, is_forced).await
    }

    async fn fill(
        &self,
        table: &Table,
        name: &[String],
        partition: PartitionSpec,
        is_forced: bool,
    ) -> Result<Option<u64>> {
        let plan = self
            .plan_stored(option(table, "definition-query")?, self.catalogs.home_of(name)?, 0)
            .await;
        let plan =
            plan.map_err(|failure| failure.within(format_args!("the query of {}", table.name())))?;
        // These are the versions that the plan reads, so a commit meanwhile makes the next refresh due.
        let (before, now) = (table.source_position(SOURCES).await?, versions(&plan).await?);
        if !is_forced && now.is_some() && now == before {
            return Ok(None);
        }
        let fields = &table.schema().fields;
        let found = plan.schema().columns();
        let by_name = fields
            .iter()
            .map(|field| found.iter().find(|column| column.name == field.name).cloned());
        let columns =
            by_name.collect::<Option<Vec<_>>>().or((found.len() == fields.len()).then_some(found));
        let columns = columns.ok_or_else(|| {
            Failure::invalid(format!("the query of {} no longer gives its columns", table.name()))
        })?;
        let named = columns
            .into_iter()
            .zip(fields)
            .map(|(column, field)| Expr::Column(column).alias(&field.name));
        let mut rows = LogicalPlanBuilder::from(plan).project(named)?;
        let values = self.partition_values(table, partition)?;
        for value in &values {
            let (column, value) = (
                col(datafusion::common::Column::new_unqualified(&value.column)),
                ScalarValue::try_from_array(&value.value, 0)?,
            );
            rows = rows.filter(if value.is_null() {
                column.is_null()
            } else {
                column.eq(lit(value))
            })?;
        }
        let partition = values.iter().map(|value| value.literal()).collect::<Result<_>>()?;
        let mut write = begin_insert(table, WriteMode::Overwrite { partition }).await?;
        let fed = async {
            let mut batches = self.stream(&rows.build()?).await?;
            while let Some(batch) = batches.try_next().await? {
                write.write(batch).await?;
            }
            Ok::<_, Failure>(())
        };
        if let Err(failure) = fed.await {
            abandon(write).await;
            return Err(failure);
        }
        // The other partitions may still be behind.
        let now = now.filter(|_| values.is_empty()).unwrap_or_default();
        Ok(Some(write.commit_with_position(SOURCES, before.as_deref(), &now).await?.rows))
    }
}

fn overwriting_all() -> Options {
    [("dynamic-partition-overwrite".to_owned(), "false".to_owned())].into()
}

/// `None` if the rows can change without any table changing: through a file, or the clock.
async fn versions(plan: &LogicalPlan) -> Result<Option<String>> {
    let is_fickle = |expr: &Expr| {
        Ok(
            matches!(expr, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable),
        )
    };
    let (mut scans, mut is_steady) = (0, true);
    plan.apply_with_subqueries(|node| {
        scans += usize::from(matches!(node, LogicalPlan::TableScan(_)));
        node.apply_expressions(|expr| {
            is_steady &= !expr.exists(is_fickle)?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    let (tables, mut versions) = (tables_in(plan)?, "of".to_owned());
    for table in &tables {
        // A system table changes with tags and consumers too.
        is_steady &= table.name().split('$').skip(1).all(|suffix| suffix.starts_with("branch_"));
        versions += &format!(" {}", table.fingerprint().await?);
    }
    Ok((is_steady && scans == tables.len()).then_some(versions))
}

fn option<'a>(table: &'a Table, name: &str) -> Result<&'a str> {
    let found = table.schema().options.get(&format!("{PREFIX}{name}")).map(String::as_str);
    found.ok_or_else(|| {
        Failure::invalid(format!(
            "{} is not a materialized table: it has no '{PREFIX}{name}'",
            table.name()
        ))
    })
}

fn freshness(count: &str, unit: &str) -> Result<Duration> {
    let seconds =
        UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, seconds)| *seconds);
    let seconds =
        seconds.zip(count.parse::<u32>().ok()).map(|(unit, count)| unit * u64::from(count));
    seconds
        .map(Duration::from_secs)
        .ok_or_else(|| Failure::invalid(format!("'{count}' {unit} is no freshness")))
}
