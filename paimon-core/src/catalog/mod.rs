//! Catalogs: where databases and tables are found by name.

mod alter;
mod create;
mod evolution;
mod filesystem;
mod functions;
mod given;
#[cfg(feature = "hive")]
mod hive;
#[cfg(feature = "jdbc")]
mod jdbc;
#[cfg(any(feature = "hive", feature = "jdbc"))]
mod locking;
mod metastore;
mod named;
#[cfg(any(feature = "hive", feature = "jdbc"))]
mod properties;
#[cfg(feature = "rest")]
mod rest;
mod settings;
mod swap;
mod system;
mod table_folder;
mod view;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub(crate) use alter::alter;
use async_trait::async_trait;
pub(crate) use create::first_schema;
pub use functions::Functions;
use metastore::Metastore;
use settings::Settings;
pub use swap::Replacement;
pub use view::View;

use crate::error::{Error, ErrorKind, Result};
use crate::metadata::Controls;
use crate::storage::ALLOWED_DIRECTORIES;
use crate::table::Table;
use crate::types::{Schema, SchemaChange};

/// A table's name within a catalog.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Identifier {
    /// The database.
    pub database: String,
    /// The table.
    pub table: String,
}

impl Identifier {
    /// Names are case-sensitive.
    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self { database: database.into(), table: table.into() }
    }

    #[cfg(any(feature = "hive", feature = "jdbc", feature = "rest"))]
    fn on_branch(&self, branch: Option<&str>) -> Self {
        let suffix = branch.map(|name| format!("$branch_{name}")).unwrap_or_default();
        Self::new(&self.database, format!("{}{suffix}", self.table))
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::named::NamedTables {}
}

/// Databases of tables. The database `default` always exists.
///
/// For `IF EXISTS` and `IF NOT EXISTS`, match on [`ErrorKind::NotFound`](crate::ErrorKind) and
/// [`ErrorKind::AlreadyExists`](crate::ErrorKind).
///
/// [`open_catalog`] gives one. The trait is sealed, so that it can gain methods.
#[async_trait]
pub trait Catalog: sealed::Sealed + Send + Sync + fmt::Debug {
    /// The same catalog, whose tables are under these controls.
    fn with_controls(&self, controls: &Controls) -> Arc<dyn Catalog>;

    /// The options with which it reaches storage. They include secrets.
    fn storage_options(&self) -> BTreeMap<String, String>;

    /// A text that tells it from other catalogs, and holds no secret.
    fn location(&self) -> String;

    /// The databases' names, sorted. A warehouse's folder that does not exist gives `NotFound`.
    async fn list_databases(&self) -> Result<Vec<String>>;

    /// Creates an empty database.
    async fn create_database(&self, name: &str) -> Result<()>;

    /// Sets a database's properties, and removes those without a value. The JDBC, Hive and REST
    /// catalogs keep properties.
    async fn alter_database(
        &self,
        name: &str,
        properties: &BTreeMap<String, Option<String>>,
    ) -> Result<()>;

    /// Drops a database, which must have no tables unless `cascade` is set.
    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()>;

    /// The names of a database's tables, sorted.
    async fn list_tables(&self, database: &str) -> Result<Vec<String>>;

    /// Creates a table. Field ids are assigned here.
    async fn create_table(&self, name: &Identifier, schema: Schema) -> Result<Table>;

    /// The table that [`Catalog::create_table`] would make, for one [`Table::begin_write`]. That
    /// write creates it as it commits, so one that fails or is killed leaves no table.
    ///
    /// A REST server chooses the folder, so there the table is created at once. A table that a
    /// killed write has left empty counts as missing, if it has this definition.
    async fn draft_table(&self, name: &Identifier, schema: Schema) -> Result<Table>;

    /// Opens a table.
    async fn table(&self, name: &Identifier) -> Result<Table>;

    /// Applies all changes as one new schema, or none of them.
    async fn alter_table(&self, name: &Identifier, changes: &[SchemaChange]) -> Result<()>;

    /// Renames a table. Nothing may write to it meanwhile.
    async fn rename_table(&self, from: &Identifier, to: &Identifier) -> Result<()>;

    /// Drops a table and deletes its files. Other files in its folder stay.
    async fn drop_table(&self, name: &Identifier) -> Result<()>;

    /// The names of a database's views, sorted.
    async fn list_views(&self, database: &str) -> Result<Vec<String>>;

    /// A view's definition.
    async fn view(&self, name: &Identifier) -> Result<View>;

    /// Stores a view. The JDBC, Hive and REST catalogs can.
    async fn create_view(&self, name: &Identifier, view: View) -> Result<()>;

    /// Drops a view.
    async fn drop_view(&self, name: &Identifier) -> Result<()>;

    /// A database's SQL functions. `None` in a REST catalog, which has no folder to keep them in.
    async fn functions(&self, database: &str) -> Result<Option<Functions>>;
}

/// Opens a catalog from Java Paimon's catalog options.
///
/// `metastore` is `filesystem` (the default), `jdbc`, `hive` or `rest`, and `warehouse` is a path or
/// a URL. Storage options reach the store, and `table-default.*` options are given to new tables.
pub async fn open_catalog(options: BTreeMap<String, String>) -> Result<Arc<dyn Catalog>> {
    options.get("uri").map_or(Ok(()), |uri| settings::check_uri(uri))?;
    let shown = system::ShownOptions::new(&options);
    let mut settings = Settings::new(options);
    let kind = settings.take("metastore").map(|kind| kind.to_ascii_lowercase());
    let metastore: Arc<dyn Metastore> = match kind.as_deref().unwrap_or("filesystem") {
        "filesystem" => Arc::new(filesystem::Folders::open(&mut settings)?),
        other if settings.storage.contains_key(ALLOWED_DIRECTORIES) => {
            let message =
                format!("'metastore' = '{other}' would reach outside the allowed directories");
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        #[cfg(feature = "jdbc")]
        "jdbc" => Arc::new(jdbc::Jdbc::open(&mut settings).await?),
        #[cfg(feature = "hive")]
        "hive" => Arc::new(hive::Hive::open(&mut settings).await?),
        #[cfg(feature = "rest")]
        "rest" => Arc::new(rest::Rest::open(&mut settings).await?),
        other => {
            return Err(Error::unsupported(match ["jdbc", "hive", "rest"].contains(&other) {
                true => format!("'metastore' = '{other}' needs the cargo feature `{other}`"),
                false => format!("'metastore' is filesystem, jdbc, hive or rest, not '{other}'"),
            }));
        }
    };
    let table_defaults = settings.table_defaults;
    Ok(Arc::new(named::NamedTables { metastore, shown, table_defaults, controls: None }))
}
