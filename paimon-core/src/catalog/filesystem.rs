//! The catalog that is nothing but folders: `<warehouse>/<database>.db/<table>`.

use std::sync::Arc;

use async_trait::async_trait;

use super::Identifier;
use super::create::first_schema;
use super::metastore::{Entry, Metastore, taken};
use super::settings::Settings;
use super::table_folder::{
    DATABASE_SUFFIX, check_movable, database_folder, delete_own_files, has_schema, table_folder,
};
use crate::error::{Error, Result};
use crate::maintenance::Ownership;
use crate::metadata::{FilePublisher, schemas};
use crate::runtime::in_waves;
use crate::storage::Storage;
use crate::types::Schema;

#[derive(Debug)]
pub(super) struct Folders(Storage);

impl Folders {
    pub(super) fn open(settings: &mut Settings) -> Result<Self> {
        let warehouse = settings.warehouse()?;
        settings.finish().map(|()| Self(warehouse))
    }

    fn entry(&self, name: &Identifier) -> Entry {
        let folder = table_folder(&self.0, name);
        Entry { folder, publisher: Arc::new(FilePublisher), definition: None }
    }

    /// So that a mistyped path does not read as an empty warehouse.
    async fn check_is_warehouse(&self) -> Result<()> {
        let warehouse = &self.0;
        let fault = if !warehouse.is_folder().await? {
            "does not exist; check its path, or create a database or a table to start it"
        } else if warehouse.locate("").ends_with(DATABASE_SUFFIX)
            && !self.tables_in(warehouse).await?.is_empty()
        {
            "is the folder of a database; give the folder above it"
        } else if has_schema(warehouse).await? {
            "is the folder of a table"
        } else {
            return Ok(());
        };
        Err(Error::not_found(format!("the warehouse {warehouse:?} {fault}")))
    }

    async fn tables_in(&self, database: &Storage) -> Result<Vec<String>> {
        let names = database.list("").await?.folders;
        let folders: Vec<_> = names.iter().map(|name| database.child(name)).collect();
        let is_table = in_waves(folders.iter().map(has_schema).collect()).await?;
        Ok(names.into_iter().zip(is_table).filter_map(|(name, is)| is.then_some(name)).collect())
    }

    /// On an object store a folder goes with the last file in it.
    async fn keep(&self, folder: &Storage) -> Result<()> {
        if folder.is_object_store() && !folder.is_folder().await? {
            folder.create_folder("").await?;
        }
        Ok(())
    }

    /// A file that dropping the tables would leave in a database's folder.
    async fn foreign_file(&self, database: &Storage) -> Result<Option<String>> {
        let tables = self.tables_in(database).await?;
        for name in database.list("").await?.folders {
            let folder = database.child(&name);
            let files = match tables.contains(&name) {
                true => Ownership::of(&folder, None).await?,
                false => Ownership::of_leftovers(&folder).await?,
            };
            if let Some(file) = files.foreign.first() {
                return Ok(Some(format!("{name}/{file}")));
            }
        }
        database.find_file(|path| !path.contains('/')).await
    }
}

#[async_trait]
impl Metastore for Folders {
    fn warehouse(&self) -> &Storage {
        &self.0
    }

    async fn databases(&self) -> Result<Vec<String>> {
        let folders = self.0.list("").await?.folders;
        let names = folders.iter().filter_map(|folder| folder.strip_suffix(DATABASE_SUFFIX));
        let names: Vec<_> = names.map(str::to_owned).collect();
        if names.is_empty() {
            self.check_is_warehouse().await?;
        }
        Ok(names)
    }

    async fn create_database(&self, name: &str) -> Result<()> {
        database_folder(&self.0, name).create_folder("").await
    }

    /// The database is its folder, so it cannot go while others' files are in that.
    async fn check_droppable(&self, name: &str, cascade: bool) -> Result<()> {
        let folder = database_folder(&self.0, name);
        let found = match cascade {
            true => self.foreign_file(&folder).await?,
            false => folder.find_file(|_| true).await?,
        };
        found.map_or(Ok(()), |file| {
            Err(Error::invalid(format!(
                "database {name} holds {}, which is no table's; move or delete that first",
                folder.locate(&file)
            )))
        })
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        let database = database_folder(&self.0, name);
        let left = if cascade { database.list("").await?.folders } else { Vec::new() };
        for name in left {
            let folder = database.child(&name);
            // A table that a rival has created meanwhile stays whole.
            let files = Ownership::of_leftovers(&folder).await?;
            if files.foreign.is_empty() {
                folder.remove(&files.own).await?;
            }
        }
        self.check_droppable(name, false).await?;
        database.remove_if_empty().await?;
        self.keep(&self.0).await
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>> {
        let names = self.tables_in(&database_folder(&self.0, database)).await?;
        if names.is_empty() {
            self.databases().await?;
        }
        Ok(names)
    }

    /// Loading the schema finds out whether it exists.
    async fn find(&self, name: &Identifier) -> Result<Option<Entry>> {
        Ok(Some(self.entry(name)))
    }

    async fn has(&self, name: &Identifier) -> Result<bool> {
        has_schema(&table_folder(&self.0, name)).await
    }

    async fn place(&self, name: &Identifier, _: &Schema) -> Result<Option<Entry>> {
        Ok(Some(self.entry(name)))
    }

    async fn create(&self, name: &Identifier, schema: Schema) -> Result<()> {
        let folder = table_folder(&self.0, name);
        let schema = first_schema(&name.to_string(), &folder, schema).await?;
        schemas::create(&folder, &schema).await?.then_some(()).ok_or_else(|| taken(name))
    }

    async fn rename(&self, from: &Identifier, to: &Identifier) -> Result<()> {
        let (source, target) = (table_folder(&self.0, from), table_folder(&self.0, to));
        check_movable(&source, &target).await?;
        source.move_to(&target).await?;
        self.keep(&database_folder(&self.0, &from.database)).await
    }

    async fn drop_table(&self, name: &Identifier) -> Result<()> {
        delete_own_files(&table_folder(&self.0, name), None).await?;
        self.keep(&database_folder(&self.0, &name.database)).await
    }
}
