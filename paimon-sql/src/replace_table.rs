//! `CREATE OR REPLACE TABLE`. The old table is not touched until the new one is whole.

use datafusion::logical_expr::LogicalPlan;
use paimon_core::{Catalog, Error, ErrorKind, Identifier, Schema, Table, WriteMode};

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
        let spare = spare_name(&name, "new");
        let new = match rows {
            Some(_) => catalog.draft_table(&spare, schema).await?,
            None => catalog.create_table(&spare, schema).await?,
        };
        if new.schema() == old.schema() {
            discard(catalog, &spare).await;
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
                discard(catalog, &spare).await;
                return Err(failure);
            }
        };
        let aside = spare_name(&name, "old");
        match swap(catalog, &name, &spare, &aside).await {
            Ok(()) => discard(catalog, &aside).await,
            // After a failure of storage, a rename may be half done.
            Err(error) if error.kind() == ErrorKind::Storage => return Err(error.into()),
            Err(error) => {
                discard(catalog, &spare).await;
                return Err(error.into());
            }
        }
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

async fn swap(
    catalog: &dyn Catalog,
    name: &Identifier,
    new: &Identifier,
    aside: &Identifier,
) -> paimon_core::Result<()> {
    catalog.rename_table(name, aside).await?;
    let renamed = async {
        // Java's REST server moves a renamed table's folder, and goes on giving out the old path.
        catalog.table(aside).await.map_err(|error| {
            let message =
                "the catalog loses track of a renamed table, so drop this one and create it anew";
            Error::new(ErrorKind::Unsupported, format!("{message}: {error}"))
        })?;
        catalog.rename_table(new, name).await
    };
    let Err(error) = renamed.await else { return Ok(()) };
    match catalog.rename_table(aside, name).await {
        Ok(()) => Err(error),
        Err(_) => Err(Error::new(error.kind(), format!("{error}; the old table is now {aside}"))),
    }
}

async fn discard(catalog: &dyn Catalog, name: &Identifier) {
    if let Err(error) = catalog.drop_table(name).await
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!("table {name} is no longer needed, but stays: {error}");
    }
}

fn spare_name(name: &Identifier, role: &str) -> Identifier {
    let unique: u32 = rand::random();
    Identifier::new(&name.database, format!("{}__{role}_{unique:08x}", name.table))
}
