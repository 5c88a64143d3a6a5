//! `UPDATE` and `DELETE` on primary-key tables.

use std::time::Duration;

use datafusion::sql::sqlparser::ast::{Expr, Ident};
use paimon_core::{ErrorKind, Table, WriteMode};

use super::SqlSession;
use super::error::{Failure, Result};
use super::insert::{column, ensure_distinct};
use super::syntax::{Mutation, select_from};
use crate::write::{OrderedInput, write_all};

/// Each lost attempt means that a rival committed, so this many are lost only under a stampede.
const MAX_ATTEMPTS: u64 = 100;

impl SqlSession {
    /// Runs the statement again whenever another writer changed what it read.
    pub(super) async fn mutate(&self, mutation: &Mutation) -> Result<u64> {
        let mut attempt = 1;
        loop {
            match self.attempt(mutation).await {
                Err(Failure(error))
                    if error.kind() == ErrorKind::Conflict && attempt < MAX_ATTEMPTS =>
                {
                    let pause = rand::random_range(0..20 * attempt.min(25));
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                    attempt += 1;
                }
                finished => return finished,
            }
        }
    }

    async fn attempt(&self, mutation: &Mutation) -> Result<u64> {
        let table = self.catalogs.table(&mutation.table, mutation.options.clone()).await?;
        // The write comes first, so that it notices every commit that the read does not see.
        let write = table.begin_write(write_mode(&table, mutation)?).await?;
        let new_row = table.schema().fields.iter().map(|field| {
            let assigned = mutation.assignments.iter().find(|(name, _)| *name == field.name);
            let old = || Expr::Identifier(Ident::with_quote('`', &field.name));
            (field.name.clone(), assigned.map_or_else(old, |(_, value)| value.clone()))
        });
        let query =
            select_from(new_row.collect(), mutation.relation.clone(), mutation.condition.clone())?;
        let input = self.state.create_physical_plan(&self.plan_query(query).await?).await?;
        let input = OrderedInput::unordered(input);
        Ok(write_all(write, &input, &self.state.task_ctx()).await?)
    }
}

fn write_mode(table: &Table, mutation: &Mutation) -> Result<WriteMode> {
    let columns: Vec<_> = mutation.assignments.iter().map(|(name, _)| name.clone()).collect();
    if table.schema().primary_keys.is_empty() {
        let statement = if columns.is_empty() { "DELETE" } else { "UPDATE" };
        let feature = format!("{statement} on a table without a primary key");
        return Err(Failure::unsupported(feature).within(table.name()));
    }
    ensure_distinct(columns.iter())?;
    columns.iter().try_for_each(|name| column(table, name).map(drop))?;
    Ok(if columns.is_empty() { WriteMode::Delete } else { WriteMode::Update { columns } })
}
