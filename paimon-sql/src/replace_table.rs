//! `CREATE OR REPLACE TABLE`. The old table is not touched until the new one is whole.

use datafusion::logical_expr::LogicalPlan;
use paimon_core::{Replacement, Schema, Table, WriteMode};

use super::error::{Failure, Result};
use super::insert::write_plan;
use super::{Outcome, SqlSession};

impl SqlSession {
    pub(super) async fn replace_table(
        &self,
        name: &[String],
        old: Table,
        schema: Schema,
        rows: Option<LogicalPlan>,
    ) -> Result<Outcome> {
        let (catalog, name) = self.catalogs.locate(name)?;
        let spare = Replacement::of(&name);
        let new = match rows {
            Some(_) => catalog.draft_table(&spare.stored_as, schema).await?,
            None => catalog.create_table(&spare.stored_as, schema).await?,
        };
        if new.schema() == old.schema() {
            spare.abandon(catalog).await;
            return self.refill(old, rows).await;
        }
        let filled = async {
            let path = |table: &Table| table.schema().options.get("path").cloned();
            let Some(rows) = rows else { return Ok(Outcome::Done) };
            if path(&new).is_some() && path(&new) == path(&old) {
                return Err(Failure::invalid(
                    "a table of another definition cannot be filled in the old one's 'path'",
                ));
            }
            self.run_write(&write_plan(new, WriteMode::Append, rows)).await.map(Outcome::Written)
        };
        let outcome = match filled.await {
            Ok(outcome) => outcome,
            Err(failure) => {
                spare.abandon(catalog).await;
                return Err(failure);
            }
        };
        let readers = self.readers_of(&old).await;
        spare.finish(catalog, Some(&name), None).await?;
        self.release(&readers).await;
        Ok(outcome)
    }

    /// One snapshot, which keeps the table's history.
    async fn refill(&self, table: Table, rows: Option<LogicalPlan>) -> Result<Outcome> {
        let Some(rows) = rows else {
            table.clear(&[Vec::new()]).await?;
            return Ok(Outcome::Done);
        };
        let whole = [("dynamic-partition-overwrite".to_owned(), "false".to_owned())];
        let table = table.with_options(whole.into()).await?;
        let mode = WriteMode::Overwrite { partition: Vec::new() };
        self.run_write(&write_plan(table, mode, rows)).await.map(Outcome::Written)
    }
}
