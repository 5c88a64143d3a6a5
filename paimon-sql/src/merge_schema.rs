//! Spark's `write.merge-schema`: a write by name first gives the table the columns that it lacks.

use datafusion::logical_expr::LogicalPlan;
use paimon_core::{Field, SchemaChange, Table};

use super::edit::Side;
use super::error::{Failure, Result};
use super::syntax::{Action, Insert, Mutation};
use super::table_options::Access;
use super::{Options, SqlSession};

pub(super) const MERGE_SCHEMA: &str = "write.merge-schema";
const WIDENING: &str = "write.merge-schema.type-widening";
pub(super) const OPTIONS: [&str; 2] = [MERGE_SCHEMA, WIDENING];

struct Merging {
    table: Table,
    widens: bool,
}

impl SqlSession {
    pub(super) async fn merge_schema_of_insert(&self, insert: &Insert) -> Result<()> {
        if insert.by_name
            && let Some(merging) = self.merging(&insert.table, &insert.options).await?
        {
            let source = self.plan_query(insert.source.clone()).await?;
            self.evolve(&insert.table, &merging, &source).await?;
        }
        Ok(())
    }

    /// Each `*` then stands for the columns of the source, and leaves the target's others alone.
    pub(super) async fn merge_schema_of_merge(&self, merge: &mut Mutation) -> Result<()> {
        let is_star = |action: &Action| {
            matches!(action, Action::Update(None) | Action::Insert { values: None, .. })
        };
        let has_star = merge.clauses.iter().any(|clause| is_star(&clause.action));
        let Some(source) = merge.source.as_ref().filter(|_| has_star) else { return Ok(()) };
        let Some(merging) = self.merging(&merge.table, &merge.options).await? else {
            return Ok(());
        };
        let source = Side::of(self.source_rows(source).await?, "source");
        let columns = self.evolve(&merge.table, &merging, &source.rows).await?;
        let values = Result::<Vec<_>>::from_iter(columns.iter().map(|name| source.column(name)))?;
        for clause in merge.clauses.iter_mut().filter(|clause| is_star(&clause.action)) {
            let paths = columns.iter().map(|name| vec![name.clone()]);
            clause.action = match clause.action {
                Action::Update(_) => Action::Update(Some(paths.zip(values.clone()).collect())),
                _ => {
                    Action::Insert { columns: Some(columns.clone()), values: Some(values.clone()) }
                }
            };
        }
        Ok(())
    }

    async fn merging(&self, name: &[String], hints: &Options) -> Result<Option<Merging>> {
        if self.catalogs.registered(name).is_some() && !hints.contains_key(MERGE_SCHEMA) {
            return Ok(None);
        }
        let given = self.catalogs.options_for(name, hints.clone(), Access::Write);
        let table = self.catalogs.table(name, Options::new()).await?;
        let is_on = |key: &str| match given.get(key).or(table.schema().options.get(key)) {
            Some(value) => value
                .to_lowercase()
                .parse()
                .map_err(|_| Failure::invalid(format!("'{key}' is true or false, not '{value}'"))),
            None => Ok(false),
        };
        let (merges, widens) = (is_on(MERGE_SCHEMA)?, is_on(WIDENING)?);
        if merges && self.catalogs.registered(name).is_some() {
            return Err(Failure::unsupported(format_args!(
                "outside of a catalog, '{MERGE_SCHEMA}'"
            )));
        }
        Ok(merges.then_some(Merging { table, widens }))
    }

    /// Gives the names that the source's columns have in the table.
    async fn evolve(
        &self,
        name: &[String],
        merging: &Merging,
        source: &LogicalPlan,
    ) -> Result<Vec<String>> {
        let (fields, mut changes, mut names) =
            (&merging.table.schema().fields, Vec::new(), Vec::new());
        for column in source.schema().fields() {
            let exact = fields.iter().find(|field| field.name == *column.name());
            let own = exact
                .or_else(|| fields.iter().find(|it| it.name.eq_ignore_ascii_case(column.name())));
            let given = Field::from_arrow(&column.as_ref().clone().with_nullable(true));
            names.push(own.map_or(column.name(), |own| &own.name).clone());
            match (own, given) {
                (None, given) => changes.push(SchemaChange::AddColumn {
                    parent: Vec::new(),
                    field: given?,
                    position: None,
                }),
                // A query's text has no length to go by.
                (Some(own), Ok(given))
                    if merging.widens && own.data_type.to_arrow() != *column.data_type() =>
                {
                    let wider = paimon_files::wider(&own.data_type.kind, &given.data_type.kind);
                    if let Some(kind) = wider.filter(|kind| *kind != own.data_type.kind) {
                        let (path, data_type) =
                            (vec![own.name.clone()], paimon_core::DataType::new(kind));
                        changes.push(SchemaChange::SetType {
                            path,
                            data_type,
                            keep_nullability: true,
                        });
                    }
                }
                _ => {}
            }
        }
        if !changes.is_empty() {
            let (catalog, table) = self.catalogs.locate(name)?;
            catalog.alter_table(&table, &changes).await?;
        }
        Ok(names)
    }
}
