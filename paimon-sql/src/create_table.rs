//! `CREATE TABLE`, with `LIKE` and `AS`.

use datafusion::logical_expr::LogicalPlan;
use paimon_core::{ErrorKind, Field, Schema, WriteMode};

use super::error::{Failure, Result, tolerate};
use super::files::Typing;
use super::insert::write_plan;
use super::plan::with_distinct_names;
use super::syntax::{CreateTable, Like};
use super::{Options, Outcome, SqlSession};

impl SqlSession {
    pub(super) async fn create_table(&self, statement: CreateTable) -> Result<Outcome> {
        let CreateTable { name, if_not_exists, mut schema, like, query } = statement;
        if let Some(like) = like {
            self.copy_definition(&like, &mut schema).await?;
        }
        let mut rows = None;
        if let Some(query) = query {
            let plan = rows.insert(with_distinct_names(
                self.plan_typed(query, Typing::of_new_table(&schema)).await?,
            )?);
            if self.is_endless(plan)? {
                return Err(Failure::unsupported("in streaming mode, CREATE TABLE AS"));
            }
            take_columns(plan, &mut schema)?;
        }
        let (catalog, identifier) = self.catalogs.locate(&name)?;
        let Some(rows) = rows else {
            let created = catalog.create_table(&identifier, schema).await;
            return tolerate(created, ErrorKind::AlreadyExists, if_not_exists)
                .map(|_| Outcome::Done);
        };
        let written = async {
            let table = catalog.draft_table(&identifier, schema).await?;
            Ok(self.run_write(&write_plan(table, WriteMode::Append, rows)).await?)
        };
        let rows = tolerate(written.await, ErrorKind::AlreadyExists, if_not_exists)?;
        Ok(rows.map_or(Outcome::Done, Outcome::Written))
    }

    /// Puts the other table's definition under the statement's own.
    async fn copy_definition(&self, like: &Like, schema: &mut Schema) -> Result<()> {
        let source = self.catalogs.table(&like.table, Options::new()).await?.schema().clone();
        schema.fields.splice(..0, source.fields);
        if like.constraints && schema.primary_keys.is_empty() {
            schema.primary_keys = source.primary_keys;
        }
        if like.partitions && schema.partition_keys.is_empty() {
            schema.partition_keys = source.partition_keys;
        }
        // A copied `path` would make two tables share their files.
        for (key, value) in
            source.options.into_iter().filter(|(key, _)| like.options && key != "path")
        {
            schema.options.entry(key).or_insert(value);
        }
        Ok(())
    }
}

pub(super) fn take_columns(query: &LogicalPlan, schema: &mut Schema) -> Result<()> {
    if !schema.fields.is_empty() {
        return Err(Failure::unsupported("CREATE TABLE AS with columns of its own"));
    }
    for column in query.schema().fields() {
        // That today's rows have no nulls says nothing about later ones.
        schema.fields.push(Field::from_arrow(&column.as_ref().clone().with_nullable(true))?);
    }
    Ok(())
}
