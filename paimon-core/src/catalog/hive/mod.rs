//! The catalog whose names are in a Hive Metastore.

mod client;
mod lock;
mod publisher;
mod record;
mod rename;
mod types;

use std::sync::Arc;

use async_trait::async_trait;
use client::{Client, unless_missing};
use hive_metastore::{Database, EnvironmentContext, GetTableRequest, GetTablesRequest};
use lock::MetastoreLock;
use publisher::Publisher;
use record::{LOCATION, Record};

use super::create::{asks_for_external, checked_definition, is_as_defined};
use super::locking::Locking;
use super::metastore::{Entry, Metastore, Properties, store_first};
use super::settings::Settings;
use super::table_folder::{
    check_unused, database_folder, delete_own_files, files_stay, has_schema, table_folder,
};
use super::{Identifier, View};
use crate::error::{Error, Result};
use crate::metadata::schemas;
use crate::options::TableKind;
use crate::storage::{Storage, TableLock};
use crate::types::Schema;

const TABLES_AT_ONCE: usize = 300;

#[derive(Debug, Clone)]
pub(super) struct Hive {
    client: Client,
    warehouse: Storage,
    /// Without one, the metastore says where a new database goes.
    has_warehouse: bool,
    locking: Locking,
    makes_external: bool,
}

impl Hive {
    pub(super) async fn open(settings: &mut Settings) -> Result<Self> {
        let (uri, location) = (settings.require("uri")?, settings.take("warehouse"));
        let warehouse = Storage::connect(location.as_deref().unwrap_or("/"), &settings.storage)?;
        let locking = Locking::new(settings, "hive")?;
        let makes_external =
            match settings.take("table.type").map(|t| t.to_ascii_lowercase()).as_deref() {
                None | Some("managed") => false,
                Some("external") => true,
                Some(other) => {
                    return Err(Error::invalid(format!(
                        "'table.type' is managed or external, not '{other}'"
                    )));
                }
            };
        settings.finish()?;
        let client = Client::connect(&uri).await?;
        Ok(Self { client, warehouse, has_warehouse: location.is_some(), locking, makes_external })
    }

    async fn record(&self, name: &Identifier) -> Result<Option<Record>> {
        let request = GetTableRequest {
            db_name: name.database.clone().into(),
            tbl_name: name.table.clone().into(),
            capabilities: None,
        };
        let found = self.client.call(|hms| async move { hms.get_table_req(request).await }).await;
        Ok(unless_missing(found)?.map(|found| Record(found.table)))
    }

    async fn require(&self, name: &Identifier) -> Result<Record> {
        self.record(name)
            .await?
            .ok_or_else(|| Error::not_found(format!("table {name} does not exist")))
    }

    async fn names(&self, database: &str, is_wanted: fn(&Record) -> bool) -> Result<Vec<String>> {
        let name = database.to_owned().into();
        let all = self.client.call(|hms| async move { hms.get_all_tables(name).await }).await?;
        let mut wanted = Vec::new();
        for some in all.chunks(TABLES_AT_ONCE) {
            let (db_name, tbl_names) = (database.to_owned().into(), Some(some.to_vec()));
            let request = GetTablesRequest { db_name, tbl_names, capabilities: None };
            let found = self
                .client
                .call(|hms| async move { hms.get_table_objects_by_name_req(request).await });
            wanted.extend(
                found.await?.tables.into_iter().map(Record).filter(is_wanted).map(|r| r.name()),
            );
        }
        Ok(wanted)
    }

    async fn add(&self, record: Record) -> Result<()> {
        self.client.call(|hms| async move { hms.create_table(record.0).await }).await
    }

    async fn alter(&self, name: &Identifier, record: Record) -> Result<()> {
        let Identifier { database, table } = name.clone();
        let mut context = EnvironmentContext::default();
        // Otherwise the metastore lists all of the table's files.
        context
            .properties
            .get_or_insert_default()
            .insert("DO_NOT_UPDATE_STATS".into(), "true".into());
        self.client
            .call(|hms| async move {
                hms.alter_table_with_environment_context(
                    database.into(),
                    table.into(),
                    record.0,
                    context,
                )
                .await
            })
            .await
    }

    async fn remove(&self, name: &Identifier) -> Result<()> {
        let Identifier { database, table } = name.clone();
        self.client
            .call(|hms| async move { hms.drop_table(database.into(), table.into(), false).await })
            .await
    }

    async fn default_folder(&self, name: &Identifier) -> Result<Storage> {
        let database = name.database.clone().into();
        let database =
            self.client.call(|hms| async move { hms.get_database(database).await }).await?;
        match database.parameters.and_then(|mut all| all.remove(LOCATION)).or(database.location_uri)
        {
            Some(location) => self.warehouse.at(&format!("{location}/{}", name.table)),
            None => Ok(table_folder(&self.warehouse, name)),
        }
    }

    fn entry(&self, name: &Identifier, folder: Storage, definition: Option<Schema>) -> Entry {
        // Java goes by the warehouse, wherever the table is.
        let deciding = if self.has_warehouse { &self.warehouse } else { &folder };
        let lock = self.locking.applies_to(deciding).then(|| {
            let (client, table) = (self.client.clone(), name.clone());
            Arc::new(MetastoreLock { client, locking: self.locking, table }) as Arc<dyn TableLock>
        });
        let publisher = Arc::new(Publisher(self.clone(), name.clone()));
        Entry { folder: folder.locked_by(lock), publisher, definition }
    }

    fn folder_of(&self, record: &Record) -> Result<Storage> {
        let lacking = || Error::corrupt(format!("table {} has no location", record.name()));
        self.warehouse.at(record.location().ok_or_else(lacking)?)
    }

    async fn new_entry(&self, name: &Identifier, schema: &Schema) -> Result<Entry> {
        let folder = match schema.options.get("path") {
            Some(path) if TableKind::of(&schema.options) != TableKind::ListedObjects => {
                self.warehouse.at(path)?
            }
            _ => self.default_folder(name).await?,
        };
        Ok(self.entry(name, folder, None))
    }
}

#[async_trait]
impl Metastore for Hive {
    fn warehouse(&self) -> &Storage {
        &self.warehouse
    }

    async fn databases(&self) -> Result<Vec<String>> {
        let names = self.client.call(|hms| async move { hms.get_all_databases().await }).await?;
        Ok(names.iter().map(ToString::to_string).collect())
    }

    async fn create_database(&self, name: &str) -> Result<()> {
        if name != name.to_lowercase() {
            return Err(Error::invalid(format!("Hive keeps names in lower case, unlike `{name}`")));
        }
        let location = database_folder(&self.warehouse, name).url();
        let database = Database {
            name: Some(name.to_owned().into()),
            location_uri: self.has_warehouse.then(|| location.into()),
            parameters: Some(Default::default()),
            ..Default::default()
        };
        self.client.call(|hms| async move { hms.create_database(database).await }).await
    }

    /// Without `cascade`, so that tables of other kinds keep the database.
    async fn alter_database(&self, name: &str, properties: &Properties) -> Result<()> {
        let key = name.to_owned().into();
        let mut database =
            self.client.call(|hms| async move { hms.get_database(key).await }).await?;
        let parameters = database.parameters.get_or_insert_default();
        for (key, value) in properties {
            match value {
                Some(value) => drop(parameters.insert(key.clone().into(), value.clone().into())),
                None => drop(parameters.remove(key.as_str())),
            }
        }
        let key = name.to_owned().into();
        self.client.call(|hms| async move { hms.alter_database(key, database).await }).await
    }

    async fn drop_database(&self, name: &str, _: bool) -> Result<()> {
        let name = name.to_owned().into();
        self.client.call(|hms| async move { hms.drop_database(name, false, false).await }).await
    }

    fn has_external_tables(&self) -> bool {
        true
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.names(database, |record| record.is_paimon() || record.file_format().is_some()).await
    }

    async fn find(&self, name: &Identifier) -> Result<Option<Entry>> {
        let Some(record) = self.record(name).await? else { return Ok(None) };
        let definition = match record.file_format() {
            _ if record.is_paimon() => None,
            Some(format) => Some(record.to_format_table(format)?),
            None => return Ok(None),
        };
        Ok(Some(self.entry(name, self.folder_of(&record)?, definition)))
    }

    async fn place(&self, name: &Identifier, schema: &Schema) -> Result<Option<Entry>> {
        self.new_entry(name, schema).await.map(Some)
    }

    async fn create(&self, name: &Identifier, schema: Schema) -> Result<()> {
        if self.record(name).await?.is_some() {
            return Err(Error::already_exists(format!(
                "{name} exists as another kind of Hive table"
            )));
        }
        let folder = self.new_entry(name, &schema).await?.folder;
        let is_external = asks_for_external(&schema.options)?
            || self.makes_external
            || schema.options.contains_key("path");
        let existing = if is_external { schemas::latest(&folder).await? } else { None };
        let definition = match existing {
            _ if TableKind::of(&schema.options) == TableKind::Format => {
                let definition = checked_definition(&name.to_string(), schema)?;
                if !is_external {
                    check_unused(&folder, &definition).await?;
                }
                definition
            }
            Some(existing) if schema.fields.is_empty() => existing.definition,
            Some(existing) => {
                let found = existing.definition;
                if !is_as_defined(&found, &checked_definition(&name.to_string(), schema)?) {
                    return Err(Error::invalid(format!(
                        "{folder:?} holds a table with another definition"
                    )));
                }
                found
            }
            None => store_first(name, &folder, schema).await?.definition,
        };
        let mut record = Record::new(name, Some(folder.url()), is_external);
        record.describe(&definition, None);
        self.add(record).await
    }

    async fn rename(&self, from: &Identifier, to: &Identifier) -> Result<()> {
        rename::rename(self, from, to).await
    }

    async fn drop_table(&self, name: &Identifier) -> Result<()> {
        let record = self.require(name).await?;
        if !record.owns_its_files() {
            return self.remove(name).await;
        }
        let folder = self.folder_of(&record)?;
        let format = record.file_format().filter(|_| !record.is_paimon());
        let definition = format.map(|format| record.to_format_table(format)).transpose()?;
        // While the store does not answer, the table keeps its name.
        has_schema(&folder).await?;
        // Hive 4 can record a table as one to purge although its options say `EXTERNAL`.
        let stored = schemas::latest(&folder).await.ok().flatten();
        self.remove(name).await?;
        if stored.is_some_and(|s| asks_for_external(&s.definition.options).unwrap_or(false)) {
            return Ok(());
        }
        let deleted = match definition {
            // Every file in the folder of a table that Hive manages is the table's.
            Some(_) if record.is_hives() => folder.remove_whole().await,
            definition => delete_own_files(&folder, definition.as_ref()).await,
        };
        deleted.map_err(|error| files_stay(name, error))
    }

    async fn views(&self, database: &str) -> Result<Vec<String>> {
        self.names(database, Record::is_view).await
    }

    async fn find_view(&self, name: &Identifier) -> Result<Option<View>> {
        self.record(name).await?.filter(Record::is_view).map(|record| record.to_view()).transpose()
    }

    async fn create_view(&self, name: &Identifier, view: &View) -> Result<()> {
        self.add(Record::of_view(name, view)).await
    }

    async fn drop_view(&self, name: &Identifier) -> Result<()> {
        self.remove(name).await
    }
}
