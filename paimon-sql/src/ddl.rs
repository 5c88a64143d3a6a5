//! Runs the statements that change catalogs, databases and tables.

use paimon_core::ErrorKind;

use super::error::{Failure, Result, tolerate};
use super::syntax::{Alteration, Definition};
use super::{Options, SqlSession};

impl SqlSession {
    pub(super) async fn define(&mut self, definition: Definition) -> Result<()> {
        let catalogs = &mut self.catalogs;
        match definition {
            Definition::CreateCatalog { name, if_not_exists, options } => {
                catalogs.create(name, if_not_exists, options).await
            }
            Definition::DropCatalog { name, if_exists } => catalogs.remove(&name, if_exists),
            Definition::UseCatalog(name) => catalogs.use_catalog(name),
            Definition::UseDatabase(name) => catalogs.use_database(&name).await,
            Definition::CreateDatabase { name, if_not_exists } => {
                let (catalog, database) = catalogs.database(&name)?;
                let created = catalog.create_database(database).await;
                tolerate(created, ErrorKind::AlreadyExists, if_not_exists).map(drop)
            }
            Definition::AlterDatabase { name, properties } => {
                let (catalog, database) = catalogs.database(&name)?;
                Ok(catalog.alter_database(database, &properties).await?)
            }
            Definition::DropDatabase { name, if_exists, cascade } => {
                let (catalog, database) = self.catalogs.database(&name)?;
                let dropped = self.drop_database(catalog, database, cascade).await;
                tolerate(dropped, ErrorKind::NotFound, if_exists).map(drop)
            }
            Definition::DropTemporaryTable { name, if_exists } => {
                self.drop_temporary_table(&name, if_exists)
            }
            // The name must not reach the stored table that it hides.
            Definition::DropTable { name, .. } | Definition::AlterTable { name, .. }
                if catalogs.temporary(&name).is_some() =>
            {
                let name = name.join(".");
                Err(Failure::invalid(format!(
                    "`{name}` is a temporary table, which only DROP TEMPORARY TABLE changes"
                )))
            }
            Definition::DropTable { name, if_exists } => {
                let (catalog, table) = self.catalogs.locate(&name)?;
                let dropped = self.drop_reader(catalog, &table).await;
                tolerate(dropped, ErrorKind::NotFound, if_exists).map(drop)
            }
            Definition::AlterTable { name, if_exists, change } => {
                let (catalog, table) = catalogs.locate(&name)?;
                if if_exists
                    && tolerate(catalog.table(&table).await, ErrorKind::NotFound, true)?.is_none()
                {
                    return Ok(());
                }
                self.alter_table(&name, change).await
            }
            Definition::DropView { name, is_temporary, if_exists } => {
                self.drop_view(&name, is_temporary, if_exists).await
            }
            Definition::DropMaterialized { name, if_exists } => {
                self.drop_materialized(&name, if_exists).await
            }
            Definition::DropFunction { name, is_temporary, if_exists } => {
                self.drop_function(&name, is_temporary, if_exists).await
            }
            Definition::RepairTable(name) => {
                Ok(catalogs.table(&name, Options::new()).await?.register_partitions().await?)
            }
            // Every statement opens its tables anew.
            Definition::RefreshTable(name) => catalogs.definition(&name).await.map(drop),
            Definition::SetRefreshing { name, is_on } => self.set_refreshing(&name, is_on).await,
            Definition::Truncate { name, partition } => self.truncate(&name, partition).await,
        }
    }

    async fn alter_table(&self, name: &[String], change: Alteration) -> Result<()> {
        let (catalog, table) = self.catalogs.locate(name)?;
        match change {
            Alteration::Schema(changes) => Ok(catalog.alter_table(&table, &changes).await?),
            Alteration::Columns(asked) => {
                let changes = self.stored_changes(&catalog.table(&table).await?, asked).await?;
                Ok(catalog.alter_table(&table, &changes).await?)
            }
            Alteration::Tag(change) => self.change_tag(name, change).await,
            Alteration::Rename(new_name) => {
                // The parts that the new name leaves out stay as they are.
                let kept = &name[..name.len().saturating_sub(new_name.len())];
                let new_name = [kept, &new_name].concat();
                let (new_catalog, renamed) = self.catalogs.locate(&new_name)?;
                if !std::ptr::addr_eq(catalog, new_catalog) {
                    return Err(Failure::invalid("RENAME TO cannot move a table between catalogs"));
                }
                Ok(catalog.rename_table(&table, &renamed).await?)
            }
            Alteration::DropPartitions { partitions, if_exists } => {
                self.drop_partitions(name, partitions, if_exists).await
            }
            Alteration::AddPartitions { partitions, if_not_exists } => {
                self.add_partitions(name, partitions, if_not_exists).await
            }
        }
    }
}
