//! The rules of names, over any kind of catalog.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::alter::alter;
use super::create::{asks_for_external, checked_definition, first_schema, is_as_defined};
use super::metastore::{DEFAULT_DATABASE, Entry, Metastore, Properties, taken};
use super::system::{self, ShownOptions};
use super::table_folder::check_no_rows;
use super::{Catalog, Functions, Identifier, SchemaChange, View, view};
use crate::draft::{Home, Progress, Registration, is_unfilled};
use crate::error::{Error, ErrorKind, Result, suggestion};
use crate::metadata::Controls;
use crate::options::TableKind;
use crate::spec::TableSchema;
use crate::table::{Table, TableName};
use crate::types::Schema;
use crate::validate;

const SYSTEM_DATABASE: &str = "sys";

#[derive(Debug, Clone)]
pub(super) struct NamedTables {
    pub metastore: Arc<dyn Metastore>,
    pub shown: ShownOptions,
    pub table_defaults: BTreeMap<String, String>,
    pub controls: Option<Controls>,
}

impl NamedTables {
    async fn require_database(&self, name: &str) -> Result<()> {
        if check_name(name)? == DEFAULT_DATABASE {
            return Ok(());
        }
        let databases = self.list_databases().await?;
        if databases.iter().any(|known| known == name) {
            return Ok(());
        }
        let hint = suggestion(name, databases.iter().map(String::as_str));
        Err(Error::not_found(format!("database {name} does not exist{hint}")))
    }

    async fn require_table(&self, name: &Identifier) -> Result<()> {
        if name.table.contains('$') {
            return Err(Error::invalid(format!(
                "{name} is a branch or a system table, and cannot be dropped or renamed as a table"
            )));
        }
        if self.metastore.has(check_names(name)?).await? {
            Ok(())
        } else {
            Err(self.missing(name).await)
        }
    }

    async fn missing(&self, name: &Identifier) -> Error {
        match self.list_tables(&name.database).await {
            Ok(tables) if tables.contains(&name.table) => {
                let entry = self.metastore.find(name).await.ok().flatten();
                let place =
                    entry.map(|entry| format!(" in {:?}", entry.folder)).unwrap_or_default();
                Error::corrupt(format!(
                    "table {name} is in the catalog, but has no schema file{place}"
                ))
            }
            Ok(tables) => {
                let hint = suggestion(&name.table, tables.iter().map(String::as_str));
                Error::not_found(format!("table {name} does not exist{hint}"))
            }
            Err(error) => error.within(format_args!("table {name}")),
        }
    }

    async fn check_new_name(&self, name: &Identifier) -> Result<()> {
        if check_names(name)?.table.contains('$') {
            return Err(Error::invalid(format!("table {name}: `$` is reserved for system tables")));
        }
        self.require_database(&name.database).await
    }

    async fn require_free(&self, name: &Identifier) -> Result<()> {
        self.check_new_name(name).await?;
        if self.metastore.has(name).await? {
            return Err(taken(name));
        }
        match self.metastore.find_view(name).await? {
            Some(_) => Err(Error::already_exists(format!("view {name} already exists"))),
            None => Ok(()),
        }
    }

    /// A rival that has just taken the name explains an error better than the state of its folder.
    async fn explained(&self, name: &Identifier, error: Error) -> Error {
        match error.kind() == ErrorKind::InvalidInput
            && self.metastore.has(name).await.unwrap_or(false)
        {
            true => taken(name),
            false => error,
        }
    }

    fn with_defaults(&self, name: &Identifier, mut schema: Schema) -> Result<Schema> {
        for (key, value) in &self.table_defaults {
            schema.options.entry(key.clone()).or_insert_with(|| value.clone());
        }
        let options = &schema.options;
        let keeps_files = self.metastore.has_external_tables()
            || options.contains_key("path")
            || TableKind::of(options) == TableKind::ListedObjects;
        if asks_for_external(options)? && !keeps_files {
            return Err(Error::unsupported(format!(
                "table {name}: 'external' needs a Hive catalog; here, dropping a table deletes its files"
            )));
        }
        Ok(schema)
    }

    /// The table of that name, if a killed write has left it empty.
    async fn unfilled(&self, name: &Identifier, schema: Schema) -> Result<Option<Table>> {
        let Ok(table) = self.table(name).await else { return Ok(None) };
        if !is_unfilled(&table.context.storage).await? {
            return Ok(None);
        }
        match is_as_defined(table.schema(), &checked_definition(&name.to_string(), schema)?) {
            true => Ok(Some(table)),
            false => Err(Error::invalid(format!(
                "table {name} has another definition, and the statement that created it has not \
                 filled it; drop it first"
            ))),
        }
    }

    async fn unstored(&self, name: &Identifier, entry: Entry, schema: Schema) -> Result<Table> {
        let schema = first_schema(&name.to_string(), &entry.folder, schema).await?;
        check_no_rows(&entry.folder).await?;
        self.controlled(Table::under(name.to_string(), entry.folder, entry.publisher, schema)?)
    }

    fn controlled(&self, table: Table) -> Result<Table> {
        match &self.controls {
            Some(controls) => table.with_controls(controls),
            None => Ok(table),
        }
    }
}

#[async_trait]
impl Catalog for NamedTables {
    fn with_controls(&self, controls: &Controls) -> Arc<dyn Catalog> {
        Arc::new(Self { controls: Some(controls.clone()), ..self.clone() })
    }

    async fn list_databases(&self) -> Result<Vec<String>> {
        let mut names = self.metastore.databases().await?;
        names.push(DEFAULT_DATABASE.to_owned());
        Ok(sorted(names))
    }

    async fn create_database(&self, name: &str) -> Result<()> {
        if check_name(name)? == SYSTEM_DATABASE {
            return Err(Error::invalid(format!("the database name `{name}` is reserved")));
        }
        let known = match self.metastore.databases().await {
            // The first database starts the warehouse.
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other?,
        };
        if name == DEFAULT_DATABASE || known.iter().any(|known| known == name) {
            return Err(Error::already_exists(format!("database {name} already exists")));
        }
        self.metastore.create_database(name).await
    }

    fn location(&self) -> String {
        self.shown.server().unwrap_or_else(|| self.metastore.warehouse().locate(""))
    }

    fn storage_options(&self) -> BTreeMap<String, String> {
        self.metastore.warehouse().options().clone()
    }

    async fn alter_database(&self, name: &str, properties: &Properties) -> Result<()> {
        self.require_database(name).await?;
        self.metastore.alter_database(name, properties).await
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        let (tables, views) = (self.list_tables(name).await?, self.list_views(name).await?);
        let functions = self.functions(name).await?;
        let function_names = match &functions {
            Some(functions) => functions.names().await?,
            None => Vec::new(),
        };
        let kinds = [("table", &tables), ("view", &views), ("function", &function_names)];
        let first = kinds.into_iter().find_map(|(kind, names)| Some((kind, names.first()?)));
        if let Some((kind, first)) = first.filter(|_| !cascade) {
            return Err(Error::invalid(format!(
                "database {name} still has {kind} {first}; drop its {kind}s first, or use CASCADE"
            )));
        }
        self.metastore.check_droppable(name, cascade).await?;
        if let Some(functions) = functions {
            for function in function_names {
                functions.remove(&function).await?;
            }
        }
        for view in views {
            self.metastore.drop_view(&Identifier::new(name, view)).await?;
        }
        for table in tables {
            self.metastore.drop_table(check_names(&Identifier::new(name, table))?).await?;
        }
        self.metastore.drop_database(name, cascade).await
    }

    async fn list_tables(&self, database: &str) -> Result<Vec<String>> {
        self.require_database(database).await?;
        self.metastore.tables(database).await.map(sorted)
    }

    async fn create_table(&self, name: &Identifier, schema: Schema) -> Result<Table> {
        self.require_free(name).await?;
        if let Err(error) = self.metastore.create(name, self.with_defaults(name, schema)?).await {
            return Err(self.explained(name, error).await);
        }
        self.table(name).await
    }

    async fn draft_table(&self, name: &Identifier, schema: Schema) -> Result<Table> {
        let schema = self.with_defaults(name, schema)?;
        let planned = Planned { catalog: self.clone(), name: name.clone(), given: schema.clone() };
        let (table, progress) = match self.require_free(name).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                (self.unfilled(name, schema).await?.ok_or(error)?, Progress::Created)
            }
            Err(error) => return Err(error),
            Ok(()) => match self.metastore.place(name, &schema).await? {
                Some(entry) => match self.unstored(name, entry, schema).await {
                    Ok(table) => (table, Progress::Missing),
                    Err(error) => return Err(self.explained(name, error).await),
                },
                None => (self.create_table(name, schema).await?, Progress::Provisional),
            },
        };
        table.into_draft(Home::Catalog(Arc::new(planned)), progress).await
    }

    async fn table(&self, name: &Identifier) -> Result<Table> {
        if name.database == SYSTEM_DATABASE {
            let warehouse = self.metastore.warehouse();
            return system::table(name, Arc::new(self.clone()), &self.shown, warehouse);
        }
        let parts = TableName::parse(&name.table)?;
        let name = Identifier::new(&name.database, parts.table);
        let table = match self.metastore.find(check_names(&name)?).await? {
            Some(Entry { folder, publisher, definition: Some(definition) }) => {
                let schema = TableSchema::first(definition, 0);
                Some(Table::under(name.to_string(), folder, publisher, schema)?)
            }
            Some(entry) => Table::load(name.to_string(), entry.folder, entry.publisher).await?,
            None => None,
        };
        match table {
            Some(table) => self.controlled(table)?.with_suffixes(&parts).await,
            None => Err(self.missing(&name).await),
        }
    }

    async fn alter_table(&self, name: &Identifier, changes: &[SchemaChange]) -> Result<()> {
        let context = self.table(name).await?.data()?.clone();
        alter(context.clone(), changes).await.map_err(|error| context.blame(error))
    }

    async fn rename_table(&self, from: &Identifier, to: &Identifier) -> Result<()> {
        self.require_table(from).await?;
        self.require_free(to).await?;
        self.metastore.rename(from, to).await
    }

    async fn drop_table(&self, name: &Identifier) -> Result<()> {
        self.require_table(name).await?;
        self.metastore.drop_table(name).await
    }

    async fn list_views(&self, database: &str) -> Result<Vec<String>> {
        self.require_database(database).await?;
        self.metastore.views(database).await.map(sorted)
    }

    async fn view(&self, name: &Identifier) -> Result<View> {
        self.metastore.find_view(check_names(name)?).await?.ok_or_else(|| view::missing(name))
    }

    async fn create_view(&self, name: &Identifier, mut view: View) -> Result<()> {
        self.require_free(name).await?;
        validate::assign_ids(&mut view.columns);
        self.metastore.create_view(name, &view).await
    }

    async fn drop_view(&self, name: &Identifier) -> Result<()> {
        self.view(name).await?;
        self.metastore.drop_view(name).await
    }

    async fn functions(&self, database: &str) -> Result<Option<Functions>> {
        self.require_database(database).await?;
        let warehouse = self.metastore.has_warehouse().then(|| self.metastore.warehouse());
        Ok(warehouse.map(|warehouse| Functions::of(warehouse, database)))
    }
}

/// A table that its first write is to create.
#[derive(Debug)]
struct Planned {
    catalog: NamedTables,
    name: Identifier,
    given: Schema,
}

#[async_trait]
impl Registration for Planned {
    async fn create(&self) -> Result<()> {
        self.catalog.create_table(&self.name, self.given.clone()).await.map(drop)
    }

    async fn drop_table(&self) -> Result<()> {
        self.catalog.drop_table(&self.name).await
    }
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names.dedup();
    names
}

fn check_names(name: &Identifier) -> Result<&Identifier> {
    check_name(&name.database).and(check_name(&name.table)).map(|_| name)
}

/// A name becomes a folder, or a part of a URL's path.
pub(super) fn check_name(name: &str) -> Result<&str> {
    if matches!(name.trim(), "" | "." | "..") || name.contains(|c: char| c == '/' || c.is_control())
    {
        return Err(Error::invalid(format!("{name:?} cannot name a database or a table")));
    }
    Ok(name)
}
