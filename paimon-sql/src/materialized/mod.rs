//! Materialized tables: a stored query, and its rows as of the last refresh.

mod build;
mod order;
mod refresh;
mod report;

use std::time::Duration;

use datafusion::logical_expr::LogicalPlan;
use paimon_core::{ErrorKind, Field, Gate, Identifier, Pins, Schema, SchemaChange, Table};
pub(crate) use refresh::Remembered;

use super::create_table::take_columns;
use super::error::{Failure, Result, tolerate};
use super::syntax::{CreateMaterialized, QueryText};
use super::{Options, Outcome, SqlSession};

const PREFIX: &str = "materialized-table.";
const QUERY: &str = "definition-query";
/// The name under which a refresh commits its position.
const JOB: &str = "materialized-table";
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
    /// The rows that were written or deleted; `None` if it is suspended or no source has changed.
    pub rows: Option<u64>,
    /// Why the whole query was run, if it was.
    pub full_because: Option<String>,
    /// The materialized tables that it is built on, which were refreshed first, in that order.
    pub upstream: Vec<(Identifier, Refresh)>,
}

impl SqlSession {
    /// Refreshes a materialized table of the current catalog, if that is due to a changed source.
    /// Gives `None` for any other kind of table.
    ///
    /// The session remembers some of what it computes, so later refreshes through it cost less.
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
        if option(&table, QUERY).is_err() {
            return Ok(None);
        }
        if is_suspended(&table) {
            return Ok(Some(Refresh::of(&table)?));
        }
        Ok(Some(Box::pin(self.refresh_in_order(&name, false)).await?))
    }

    pub(super) async fn create_materialized(
        &mut self,
        statement: CreateMaterialized,
    ) -> Result<Outcome> {
        let (name, if_not_exists) = (statement.table.name.clone(), statement.table.if_not_exists);
        let (schema, plan) = self.define_materialized(statement).await?;
        let (catalog, identifier) = self.catalogs.locate(&name)?;
        if catalog.table(&identifier).await.is_err() {
            Box::pin(self.refresh_sources(&plan)).await?;
        }
        let built = Box::pin(self.build(&name, &identifier, schema, &plan, true)).await;
        let rows = tolerate(built.map_err(Into::into), ErrorKind::AlreadyExists, if_not_exists)?;
        Ok(rows.map_or(Outcome::Done, Outcome::Written))
    }

    /// The table as the statement has it, and its query.
    async fn define_materialized(
        &self,
        statement: CreateMaterialized,
    ) -> Result<(Schema, LogicalPlan)> {
        let CreateMaterialized { mut table, freshness: (count, unit), refresh_mode, query } =
            statement;
        let home = self.catalogs.home_of(&table.name)?;
        let text = self.stored_text(&query, &home)?;
        let plan = self.plan_stored(&text, home, 0).await?;
        take_columns(&plan, &mut table.schema)?;
        let is_frequent = freshness(&count.to_string(), &unit)? < CONTINUOUS_BELOW;
        let settings = [
            (QUERY, text.as_str()),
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
        Ok((table.schema, plan))
    }

    /// `ALTER ... AS`. The table keeps its history if its key and its columns stay, or gain some.
    pub(super) async fn change_query(
        &mut self,
        name: &[String],
        query: QueryText,
    ) -> Result<Outcome> {
        let table = self.catalogs.table(name, Options::new()).await?;
        option(&table, QUERY)?;
        let home = self.catalogs.home_of(name)?;
        let text = self.stored_text(&query, &home)?;
        let (plan, mut schema) = (self.plan_stored(&text, home, 0).await?, build::as_given(&table));
        schema.fields.clear();
        take_columns(&plan, &mut schema)?;
        let key = format!("{PREFIX}{QUERY}");
        schema.options.insert(key.clone(), text.clone());
        let (old, keyed) = (table.schema(), self.keyed(&schema, &plan).await?);
        let is_kept = |(old, new): (&Field, &Field)| {
            old.name == new.name && old.data_type.to_arrow() == new.data_type.to_arrow()
        };
        if old.primary_keys != keyed.as_ref().unwrap_or(&schema).primary_keys
            || old.fields.len() > schema.fields.len()
            || !old.fields.iter().zip(&schema.fields).all(is_kept)
        {
            Box::pin(self.refresh_sources(&plan)).await?;
            return Box::pin(self.rebuild(name, &table, schema, &plan, true))
                .await
                .map(Outcome::Written);
        }
        let added = schema.fields.split_off(old.fields.len()).into_iter();
        let added = added.map(|field| SchemaChange::AddColumn {
            parent: Vec::new(),
            field,
            position: None,
        });
        let changes = Vec::from_iter(added.chain([SchemaChange::SetOption { key, value: text }]));
        let (catalog, identifier) = self.catalogs.locate(name)?;
        self.catalogs.pass_gate()?;
        catalog.alter_table(&identifier, &changes).await?;
        let refresh = Box::pin(self.refresh_in_order(name, true)).await;
        let refresh =
            refresh.map_err(|it| it.within("the query is changed, but its refresh failed"))?;
        Ok(Outcome::Written(refresh.rows.unwrap_or(0)))
    }

    pub(super) async fn set_refreshing(&self, name: &[String], is_on: bool) -> Result<()> {
        option(&self.catalogs.table(name, Options::new()).await?, QUERY)?;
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
            option(&table, QUERY)?;
            self.drop_reader(catalog, &identifier).await?;
        }
        Ok(())
    }
}

impl Refresh {
    /// One that did nothing.
    fn of(table: &Table) -> Result<Self> {
        let (count, unit) = ("interval-freshness", "interval-freshness.time-unit");
        Ok(Self {
            freshness: freshness(option(table, count)?, option(table, unit)?)?,
            is_suspended: is_suspended(table),
            rows: None,
            full_because: None,
            upstream: Vec::new(),
        })
    }
}

fn is_suspended(table: &Table) -> bool {
    option(table, "refresh-status").is_ok_and(|status| status == "SUSPENDED")
}

fn overwriting_all() -> Options {
    [("dynamic-partition-overwrite".to_owned(), "false".to_owned())].into()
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
