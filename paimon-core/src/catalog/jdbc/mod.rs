//! The catalog whose names are rows in Java's tables of a SQL database.

mod connection_url;
mod database;
mod lock;

use std::sync::Arc;

use async_trait::async_trait;
use database::{Database, Statement, statement};
use lock::RowLock;

use super::locking::Locking;
use super::metastore::{Entry, Metastore, Properties, store_first, taken};
use super::properties::properties;
use super::settings::Settings;
use super::table_folder::{
    Pointer, check_movable, database_folder, delete_own_files, files_stay, has_schema, move_with,
    table_folder,
};
use super::{Identifier, SchemaChange, View};
use crate::error::{Error, ErrorKind, Result};
use crate::metadata::{Context, SnapshotPublisher, schemas};
use crate::spec::TableSchema;
use crate::storage::{Storage, TableLock};
use crate::types::Schema;

/// For each table, a query that fails without it, and its definition.
const TABLES: [(&str, &str); 5] = [
    (
        "SELECT table_name FROM paimon_tables WHERE 1 = 0",
        "CREATE TABLE IF NOT EXISTS paimon_tables (catalog_key VARCHAR(255) NOT NULL, \
         database_name VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL, \
         PRIMARY KEY (catalog_key, database_name, table_name))",
    ),
    (
        "SELECT database_name FROM paimon_database_properties WHERE 1 = 0",
        "CREATE TABLE IF NOT EXISTS paimon_database_properties (catalog_key VARCHAR(255) NOT NULL, \
         database_name VARCHAR(255) NOT NULL, property_key VARCHAR(255), \
         property_value VARCHAR(1000), PRIMARY KEY (catalog_key, database_name, property_key))",
    ),
    // Java's key of four long columns is more than MySQL can index in UTF-8.
    (
        "SELECT table_name FROM paimon_table_properties WHERE 1 = 0",
        "CREATE TABLE IF NOT EXISTS paimon_table_properties (catalog_key VARCHAR(128) NOT NULL, \
         database_name VARCHAR(192) NOT NULL, table_name VARCHAR(255) NOT NULL, \
         property_key VARCHAR(192) NOT NULL, property_value VARCHAR(1000), \
         PRIMARY KEY (catalog_key, database_name, table_name, property_key))",
    ),
    (
        "SELECT view_name FROM paimon_views WHERE 1 = 0",
        "CREATE TABLE IF NOT EXISTS paimon_views (catalog_key VARCHAR(255) NOT NULL, \
         database_name VARCHAR(255) NOT NULL, view_name VARCHAR(255) NOT NULL, \
         view_schema TEXT NOT NULL, PRIMARY KEY (catalog_key, database_name, view_name))",
    ),
    lock::TABLE,
];
const LONGEST_PROPERTY: usize = 1000;

#[derive(Debug, Clone)]
pub(super) struct Jdbc {
    database: Database,
    key: String,
    warehouse: Storage,
    locking: Locking,
}

#[derive(Debug)]
struct Publisher(Jdbc, Identifier);

struct Renaming<'a> {
    jdbc: &'a Jdbc,
    from: &'a Identifier,
    to: &'a Identifier,
}

impl Jdbc {
    pub(super) async fn open(settings: &mut Settings) -> Result<Self> {
        let (uri, warehouse) = (settings.require("uri")?, settings.warehouse()?);
        let key = settings.take("catalog-key").unwrap_or_else(|| "jdbc".to_owned());
        let (locking, properties) =
            (Locking::new(settings, "jdbc")?, settings.take_prefixed("jdbc."));
        settings.finish()?;
        let database = Database::connect(&uri, properties).await?;
        for (query, definition) in TABLES {
            let look = || database.texts(statement(query, &[]));
            // A user who may only read must get through, and so must the loser of a race.
            if look().await.is_err()
                && let Err(error) = database.change(vec![statement(definition, &[])]).await
            {
                look().await.map_err(|_| error)?;
            }
        }
        Ok(Self { database, key, warehouse, locking })
    }

    fn entry(&self, name: &Identifier) -> Entry {
        let lock = self.locking.applies_to(&self.warehouse).then(|| {
            Arc::new(RowLock {
                database: self.database.clone(),
                locking: self.locking,
                catalog_key: self.key.clone(),
                table: name.clone(),
            }) as Arc<dyn TableLock>
        });
        let folder = table_folder(&self.warehouse, name).locked_by(lock);
        Entry {
            folder,
            publisher: Arc::new(Publisher(self.clone(), name.clone())),
            definition: None,
        }
    }

    /// Binds the catalog's key, the database and the name, and then `more`.
    fn about(&self, name: &Identifier, sql: &'static str, more: &[&str]) -> Statement {
        statement(sql, &[&[&*self.key, &name.database, &name.table], more].concat())
    }

    fn set_properties(&self, name: &Identifier, schema: Option<&Schema>) -> Vec<Statement> {
        let delete = "DELETE FROM paimon_table_properties \
                      WHERE catalog_key = ? AND database_name = ? AND table_name = ?";
        let insert = "INSERT INTO paimon_table_properties \
                      (catalog_key, database_name, table_name, property_key, property_value) \
                      VALUES (?, ?, ?, ?, ?)";
        let all = schema.map(properties).into_iter().flatten();
        let fitting = all.filter(|(_, value)| value.chars().count() <= LONGEST_PROPERTY);
        let inserts = fitting.map(|(key, value)| self.about(name, insert, &[&key, &value]));
        [self.about(name, delete, &[])].into_iter().chain(inserts).collect()
    }

    async fn move_rows(&self, from: &Identifier, to: &Identifier) -> Result<()> {
        let values = [&*to.database, &to.table, &self.key, &from.database, &from.table];
        let updates = [
            "UPDATE paimon_tables SET database_name = ?, table_name = ? \
             WHERE catalog_key = ? AND database_name = ? AND table_name = ?",
            "UPDATE paimon_table_properties SET database_name = ?, table_name = ? \
             WHERE catalog_key = ? AND database_name = ? AND table_name = ?",
        ];
        self.database.change(updates.map(|sql| statement(sql, &values)).into()).await
    }
}

#[async_trait]
impl Metastore for Jdbc {
    fn warehouse(&self) -> &Storage {
        &self.warehouse
    }

    async fn databases(&self) -> Result<Vec<String>> {
        let sql = "SELECT database_name FROM paimon_tables WHERE catalog_key = ? UNION \
                   SELECT database_name FROM paimon_database_properties WHERE catalog_key = ?";
        self.database.texts(statement(sql, &[&self.key, &self.key])).await
    }

    async fn create_database(&self, name: &str) -> Result<()> {
        let sql = "INSERT INTO paimon_database_properties \
                   (catalog_key, database_name, property_key, property_value) VALUES (?, ?, ?, ?)";
        let location = database_folder(&self.warehouse, name).url();
        let rows = [("exists", "true"), ("location", &location)];
        let inserts = rows.map(|(key, value)| statement(sql, &[&self.key, name, key, value]));
        self.database.change(inserts.into()).await
    }

    async fn alter_database(&self, name: &str, properties: &Properties) -> Result<()> {
        let delete = "DELETE FROM paimon_database_properties \
                      WHERE catalog_key = ? AND database_name = ? AND property_key = ?";
        let insert = "INSERT INTO paimon_database_properties \
                      (catalog_key, database_name, property_key, property_value) VALUES (?, ?, ?, ?)";
        let mut statements = Vec::new();
        for (key, value) in properties {
            // The one row keeps the database in being, and its tables do not follow the other.
            if matches!(key.as_str(), "exists" | "location") {
                return Err(Error::unsupported(format!(
                    "in a JDBC catalog, a database's '{key}' cannot change"
                )));
            }
            statements.push(statement(delete, &[&self.key, name, key]));
            if let Some(value) = value {
                statements.push(statement(insert, &[&self.key, name, key, value]));
            }
        }
        self.database.change(statements).await
    }

    async fn drop_database(&self, name: &str, _: bool) -> Result<()> {
        let sql =
            "DELETE FROM paimon_database_properties WHERE catalog_key = ? AND database_name = ?";
        self.database.change(vec![statement(sql, &[&self.key, name])]).await?;
        // A catalog with another key may have tables in the same folder.
        database_folder(&self.warehouse, name).remove_if_empty().await
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>> {
        let sql =
            "SELECT table_name FROM paimon_tables WHERE catalog_key = ? AND database_name = ?";
        self.database.texts(statement(sql, &[&self.key, database])).await
    }

    async fn find(&self, name: &Identifier) -> Result<Option<Entry>> {
        // MySQL may compare without regard to case, and folders do not.
        let sql = "SELECT database_name FROM paimon_tables \
                   WHERE catalog_key = ? AND database_name = ? AND table_name = ? UNION ALL \
                   SELECT table_name FROM paimon_tables \
                   WHERE catalog_key = ? AND database_name = ? AND table_name = ?";
        let query = self.about(name, sql, &[&self.key, &name.database, &name.table]);
        let found = self.database.texts(query).await?;
        Ok((found.contains(&name.database) && found.contains(&name.table))
            .then(|| self.entry(name)))
    }

    async fn place(&self, name: &Identifier, _: &Schema) -> Result<Option<Entry>> {
        Ok(Some(self.entry(name)))
    }

    async fn create(&self, name: &Identifier, schema: Schema) -> Result<()> {
        let stored = store_first(name, &self.entry(name).folder, schema).await?;
        let sql =
            "INSERT INTO paimon_tables (catalog_key, database_name, table_name) VALUES (?, ?, ?)";
        let mut statements = vec![self.about(name, sql, &[])];
        statements.extend(self.set_properties(name, Some(&stored.definition)));
        self.database.change(statements).await.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => taken(name),
            _ => error,
        })
    }

    async fn rename(&self, from: &Identifier, to: &Identifier) -> Result<()> {
        let (source, target) = (self.entry(from).folder, self.entry(to).folder);
        check_movable(&source, &target).await?;
        move_with(&Renaming { jdbc: self, from, to }, &source, &target).await
    }

    async fn drop_table(&self, name: &Identifier) -> Result<()> {
        let folder = self.entry(name).folder;
        // While the store does not answer, the table keeps its name.
        has_schema(&folder).await?;
        let sql = "DELETE FROM paimon_tables \
                   WHERE catalog_key = ? AND database_name = ? AND table_name = ?";
        let mut statements = self.set_properties(name, None);
        statements.push(self.about(name, sql, &[]));
        self.database.change(statements).await?;
        delete_own_files(&folder, None).await.map_err(|error| files_stay(name, error))
    }

    async fn views(&self, database: &str) -> Result<Vec<String>> {
        let sql = "SELECT view_name FROM paimon_views WHERE catalog_key = ? AND database_name = ?";
        self.database.texts(statement(sql, &[&self.key, database])).await
    }

    async fn find_view(&self, name: &Identifier) -> Result<Option<View>> {
        let sql = "SELECT view_schema FROM paimon_views \
                   WHERE catalog_key = ? AND database_name = ? AND view_name = ?";
        let read = |json: String| {
            View::from_json(
                &serde_json::from_str(&json).map_err(|e| Error::corrupt(e.to_string()))?,
            )
        };
        let view = self.database.texts(self.about(name, sql, &[])).await?.pop().map(read);
        view.transpose().map_err(|error| error.within(format_args!("view {name}")))
    }

    async fn create_view(&self, name: &Identifier, view: &View) -> Result<()> {
        let sql = "INSERT INTO paimon_views (catalog_key, database_name, view_name, view_schema) \
                   VALUES (?, ?, ?, ?)";
        self.database.change(vec![self.about(name, sql, &[&view.to_json().to_string()])]).await
    }

    async fn drop_view(&self, name: &Identifier) -> Result<()> {
        let sql = "DELETE FROM paimon_views \
                   WHERE catalog_key = ? AND database_name = ? AND view_name = ?";
        self.database.change(vec![self.about(name, sql, &[])]).await
    }
}

#[async_trait]
impl Pointer for Renaming<'_> {
    async fn point_to_target(&self) -> Result<()> {
        self.jdbc.move_rows(self.from, self.to).await
    }

    async fn point_to_source(&self) -> Result<()> {
        self.jdbc.move_rows(self.to, self.from).await
    }

    async fn points_to_source(&self) -> Result<bool> {
        self.jdbc.has(self.from).await
    }
}

#[async_trait]
impl SnapshotPublisher for Publisher {
    async fn store_schema(
        &self,
        context: &Context,
        schema: &TableSchema,
        _: &[SchemaChange],
    ) -> Result<bool> {
        let Self(jdbc, name) = self;
        let is_stored = schemas::create(&context.storage, schema).await?;
        if is_stored
            && context.storage.branch().is_none()
            && let Err(error) =
                jdbc.database.change(jdbc.set_properties(name, Some(&schema.definition))).await
        {
            tracing::warn!("table {name} is altered, but its listed properties are not: {error}");
        }
        Ok(is_stored)
    }
}
