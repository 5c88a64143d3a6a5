//! The catalog that is nothing but folders: `<warehouse>/<database>.db/<table>`.

use std::sync::Arc;

use async_trait::async_trait;

use super::Identifier;
use super::create::{check_no_remains, first_schema};
use super::metastore::{
    DATABASE_SUFFIX, Entry, Metastore, delete_table_files, has_schema, table_folder, taken,
};
use super::settings::Settings;
use crate::error::Result;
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
}

#[async_trait]
impl Metastore for Folders {
    fn warehouse(&self) -> &Storage {
        &self.0
    }

    async fn databases(&self) -> Result<Vec<String>> {
        let folders = self.0.list("").await?.folders;
        Ok(folders.iter().filter_map(|f| f.strip_suffix(DATABASE_SUFFIX)).map(Into::into).collect())
    }

    async fn create_database(&self, name: &str) -> Result<()> {
        self.0.create_folder(&format!("{name}{DATABASE_SUFFIX}")).await
    }

    async fn drop_database(&self, name: &str) -> Result<()> {
        self.0.delete_folder(&format!("{name}{DATABASE_SUFFIX}")).await
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>> {
        let database = self.0.child(&format!("{database}{DATABASE_SUFFIX}"));
        let names = database.list("").await?.folders;
        let folders: Vec<_> = names.iter().map(|name| database.child(name)).collect();
        let is_table = in_waves(folders.iter().map(has_schema).collect()).await?;
        Ok(names.into_iter().zip(is_table).filter_map(|(name, is)| is.then_some(name)).collect())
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
        let target = table_folder(&self.0, to);
        check_no_remains(&target).await?;
        table_folder(&self.0, from).move_to(&target).await
    }

    async fn drop_table(&self, name: &Identifier) -> Result<()> {
        delete_table_files(&table_folder(&self.0, name)).await
    }
}
