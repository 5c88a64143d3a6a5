//! The catalog that is nothing but folders: `<warehouse>/<database>.db/<table>`.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::alter::alter;
use super::create::{check_no_remains, first_schema};
use super::system::{self, ShownOptions};
use super::{Catalog, Identifier, SchemaChange};
use crate::error::{Error, Result, suggestion};
use crate::metadata::schemas;
use crate::runtime::in_waves;
use crate::storage::{Storage, is_storage_option};
use crate::table::{Table, TableName};
use crate::types::Schema;

const DEFAULT_DATABASE: &str = "default";
const SYSTEM_DATABASE: &str = "sys";
const SUFFIX: &str = ".db";

/// Catalog options that are accepted with this value only, which changes nothing.
const INERT: [(&str, &str); 7] = [
    ("type", "paimon"),
    ("metastore", "filesystem"),
    ("default-database", DEFAULT_DATABASE),
    ("table.type", "managed"),
    ("lock.enabled", "false"),
    ("case-sensitive", "true"),
    ("allow-upper-case", "true"),
];
/// These tune Java's own caches and pools.
const HARMLESS_PREFIXES: [&str; 4] = ["cache-enabled", "cache.", "client-pool-", "local-cache."];

#[derive(Debug, Clone)]
pub(super) struct FileSystemCatalog {
    shown: ShownOptions,
    warehouse: Storage,
    table_defaults: BTreeMap<String, String>,
}

impl FileSystemCatalog {
    pub(super) fn new(mut options: BTreeMap<String, String>) -> Result<Self> {
        let shown = ShownOptions::new(&options);
        let warehouse = options.remove("warehouse");
        let (mut storage, mut table_defaults) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in options {
            if let Some(option) = key.strip_prefix("table-default.") {
                table_defaults.insert(option.to_owned(), value);
            } else if is_storage_option(&key) {
                storage.insert(key, value);
            } else if let Some((_, only)) = INERT.iter().find(|(known, _)| *known == key) {
                if !value.eq_ignore_ascii_case(only) {
                    let refusal =
                        format!("the catalog option '{key}' can only be '{only}', not '{value}'");
                    return Err(Error::unsupported(refusal));
                }
            } else if !HARMLESS_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
                let hint =
                    suggestion(&key, INERT.iter().map(|(known, _)| *known).chain(["warehouse"]));
                return Err(Error::unsupported(format!(
                    "the catalog option '{key}' is not supported{hint}"
                )));
            }
        }
        let warehouse =
            warehouse.ok_or_else(|| Error::invalid("a catalog needs the option 'warehouse'"))?;
        Ok(Self { warehouse: Storage::connect(&warehouse, &storage)?, table_defaults, shown })
    }

    async fn require_database(&self, name: &str) -> Result<()> {
        if name == DEFAULT_DATABASE {
            return Ok(());
        }
        let databases = self.list_databases().await?;
        if databases.iter().any(|known| known == name) {
            return Ok(());
        }
        let hint = suggestion(name, databases.iter().map(String::as_str));
        Err(Error::not_found(format!("database {name} does not exist{hint}")))
    }

    async fn has_table(&self, folder: String) -> Result<bool> {
        let table = self.warehouse.child(&folder);
        Ok(table.exists(&schemas::path(0)).await? || !schemas::ids(&table).await?.is_empty())
    }

    /// The folder of an existing table, which need not be one that this library can read.
    async fn require_table(&self, name: &Identifier) -> Result<String> {
        if name.table.contains('$') {
            return Err(Error::invalid(format!(
                "{name} is a branch or a system table, and cannot be dropped or renamed as a table"
            )));
        }
        let folder = table_folder(name)?;
        if self.has_table(folder.clone()).await? {
            Ok(folder)
        } else {
            Err(self.missing(name).await)
        }
    }

    async fn missing(&self, name: &Identifier) -> Error {
        match self.list_tables(&name.database).await {
            Ok(tables) => {
                let hint = suggestion(&name.table, tables.iter().map(String::as_str));
                Error::not_found(format!("table {name} does not exist{hint}"))
            }
            Err(error) => error.within(format_args!("table {name}")),
        }
    }

    /// The folder that a new table of this name gets.
    async fn new_folder(&self, name: &Identifier) -> Result<String> {
        if name.table.contains('$') {
            return Err(Error::invalid(format!("table {name}: `$` is reserved for system tables")));
        }
        let folder = table_folder(name)?;
        self.require_database(&name.database).await?;
        Ok(folder)
    }

    async fn require_free(&self, name: &Identifier) -> Result<String> {
        let folder = self.new_folder(name).await?;
        if self.has_table(folder.clone()).await? {
            return Err(taken(name));
        }
        check_no_remains(&self.warehouse.child(&folder)).await?;
        Ok(folder)
    }
}

#[async_trait]
impl Catalog for FileSystemCatalog {
    async fn list_databases(&self) -> Result<Vec<String>> {
        let folders = self.warehouse.list("").await?.folders;
        let names = folders.iter().filter_map(|folder| folder.strip_suffix(SUFFIX));
        let names: std::collections::BTreeSet<_> = names.chain([DEFAULT_DATABASE]).collect();
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    async fn create_database(&self, name: &str) -> Result<()> {
        let folder = database_folder(name)?;
        if name == SYSTEM_DATABASE {
            return Err(Error::invalid(format!("the database name `{name}` is reserved")));
        }
        if self.list_databases().await?.iter().any(|known| known == name) {
            return Err(Error::already_exists(format!("database {name} already exists")));
        }
        self.warehouse.create_folder(&folder).await
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        if let Some(table) = self.list_tables(name).await?.first().filter(|_| !cascade) {
            return Err(Error::invalid(format!(
                "database {name} still has table {table}; drop its tables first, or use CASCADE"
            )));
        }
        self.warehouse.delete_folder(&database_folder(name)?).await
    }

    async fn list_tables(&self, database: &str) -> Result<Vec<String>> {
        let folder = database_folder(database)?;
        self.require_database(database).await?;
        let names = self.warehouse.list(&folder).await?.folders;
        let checks = names.iter().map(|name| self.has_table(format!("{folder}/{name}"))).collect();
        let is_table = in_waves(checks).await?;
        Ok(names
            .into_iter()
            .zip(is_table)
            .filter_map(|(name, is_table)| is_table.then_some(name))
            .collect())
    }

    async fn create_table(&self, name: &Identifier, schema: Schema) -> Result<Table> {
        self.require_free(name).await?;
        let table = self.draft_table(name, schema).await?;
        match schemas::create(&table.context.storage, &table.context.stored).await? {
            true => self.table(name).await,
            false => Err(taken(name)),
        }
    }

    async fn draft_table(&self, name: &Identifier, mut schema: Schema) -> Result<Table> {
        let folder = self.warehouse.child(&self.new_folder(name).await?);
        for (key, value) in &self.table_defaults {
            schema.options.entry(key.clone()).or_insert_with(|| value.clone());
        }
        let schema = first_schema(&name.to_string(), &folder, schema).await?;
        Table::under(name.to_string(), folder, schema)
    }

    async fn table(&self, name: &Identifier) -> Result<Table> {
        if name.database == SYSTEM_DATABASE {
            return system::table(name, Arc::new(self.clone()), &self.shown, &self.warehouse);
        }
        let parts = TableName::parse(&name.table)?;
        let name = Identifier::new(&name.database, parts.table);
        match Table::load(name.to_string(), self.warehouse.child(&table_folder(&name)?)).await? {
            Some(table) => table.with_suffixes(&parts).await,
            None => Err(self.missing(&name).await),
        }
    }

    async fn alter_table(&self, name: &Identifier, changes: &[SchemaChange]) -> Result<()> {
        let context = self.table(name).await?.data()?.clone();
        alter(context.clone(), changes).await.map_err(|error| context.blame(error))
    }

    async fn rename_table(&self, from: &Identifier, to: &Identifier) -> Result<()> {
        let source = self.require_table(from).await?;
        self.warehouse.rename_folder(&source, &self.require_free(to).await?).await
    }

    async fn drop_table(&self, name: &Identifier) -> Result<()> {
        let folder = self.require_table(name).await?;
        // In this order, an interruption leaves an empty table or none, and never a damaged one.
        for part in ["/snapshot", "/schema", ""] {
            self.warehouse.delete_folder(&format!("{folder}{part}")).await?;
        }
        Ok(())
    }
}

fn taken(name: &Identifier) -> Error {
    Error::already_exists(format!("table {name} already exists"))
}

fn database_folder(name: &str) -> Result<String> {
    Ok(format!("{}{SUFFIX}", folder_name(name)?))
}

fn table_folder(name: &Identifier) -> Result<String> {
    Ok(format!("{}/{}", database_folder(&name.database)?, folder_name(&name.table)?))
}

fn folder_name(name: &str) -> Result<&str> {
    if matches!(name.trim(), "" | "." | "..") || name.contains(|c: char| c == '/' || c.is_control())
    {
        return Err(Error::invalid(format!("{name:?} cannot name a database or a table")));
    }
    Ok(name)
}
