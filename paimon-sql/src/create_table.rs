//! `CREATE TABLE`, with `LIKE` and `AS`.

use datafusion::logical_expr::LogicalPlan;
use paimon_core::{ErrorKind, Field, Schema, WriteMode};

use super::computed::{Column, Outline};
use super::error::{Failure, Result, tolerate};
use super::files::Typing;
use super::insert::write_plan;
use super::plan::with_distinct_names;
use super::syntax::{CreateTable, Like};
use super::{Outcome, SqlSession};

impl SqlSession {
    pub(super) async fn create_table(&mut self, statement: CreateTable) -> Result<Outcome> {
        let CreateTable {
            name,
            if_not_exists,
            is_temporary,
            replaces,
            must_exist,
            mut schema,
            like,
            query,
        } = statement;
        if is_temporary && query.is_some() {
            let refusal = Failure::unsupported("CREATE TEMPORARY TABLE AS");
            return Err(refusal.followed_by("; use CREATE TEMPORARY VIEW"));
        }
        if let Some(like) = like {
            self.copy_definition(&like, &mut schema, is_temporary).await?;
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
        self.complete_outline(&mut schema).await?;
        if is_temporary {
            self.add_temporary_table(name, schema, replaces, if_not_exists)?;
            return Ok(Outcome::Done);
        }
        let (catalog, identifier) = self.catalogs.locate(&name)?;
        if replaces
            && !identifier.table.contains('$')
            && let Some(old) =
                tolerate(catalog.table(&identifier).await, ErrorKind::NotFound, !must_exist)?
        {
            return self.replace_table(&name, old, schema, rows).await;
        }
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
    async fn copy_definition(
        &self,
        like: &Like,
        schema: &mut Schema,
        is_temporary: bool,
    ) -> Result<()> {
        let source = self.catalogs.definition(&like.table).await?;
        let (copied, mut outline) = (Outline::of(&source), Outline::of(schema));
        let is_copied = |column: &Column| column.is_stored() || like.computed;
        outline.columns.splice(..0, copied.columns.into_iter().filter(is_copied));
        if like.watermark && outline.watermark.definition().is_none() {
            outline.watermark = copied.watermark;
        }
        schema.fields.splice(..0, source.fields);
        if like.constraints && schema.primary_keys.is_empty() {
            schema.primary_keys = source.primary_keys;
        }
        if like.partitions && schema.partition_keys.is_empty() {
            schema.partition_keys = source.partition_keys;
        }
        // A copied `path` would make two tables share their files.
        for (key, value) in source
            .options
            .into_iter()
            .filter(|(key, _)| like.options && (is_temporary || key != "path"))
        {
            schema.options.entry(key).or_insert(value);
        }
        outline.store(schema);
        Ok(())
    }
}

pub(super) fn take_columns(query: &LogicalPlan, schema: &mut Schema) -> Result<()> {
    if !Outline::of(schema).columns.is_empty() {
        return Err(Failure::unsupported("CREATE TABLE AS with columns of its own"));
    }
    for column in query.schema().fields() {
        // That today's rows have no nulls says nothing about later ones.
        schema.fields.push(Field::from_arrow(&column.as_ref().clone().with_nullable(true))?);
    }
    Ok(())
}
