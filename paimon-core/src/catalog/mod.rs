//! Catalogs: where databases and tables are found by name.

mod alter;
mod change;
mod create;
mod evolution;
mod filesystem;
mod system;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub(crate) use alter::alter;
use async_trait::async_trait;
pub use change::{ColumnPosition, SchemaChange};
pub(crate) use create::first_schema;

use crate::error::Result;
use crate::table::Table;
use crate::types::Schema;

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
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

/// Databases of tables. The database `default` always exists.
///
/// For `IF EXISTS` and `IF NOT EXISTS`, match on [`ErrorKind::NotFound`](crate::ErrorKind) and
/// [`ErrorKind::AlreadyExists`](crate::ErrorKind).
#[async_trait]
pub trait Catalog: Send + Sync + fmt::Debug {
    /// The databases' names, sorted.
    async fn list_databases(&self) -> Result<Vec<String>>;

    /// Creates an empty database.
    async fn create_database(&self, name: &str) -> Result<()>;

    /// Drops a database, which must have no tables unless `cascade` is set.
    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()>;

    /// The names of a database's tables, sorted.
    async fn list_tables(&self, database: &str) -> Result<Vec<String>>;

    /// Creates a table. Field ids are assigned here.
    async fn create_table(&self, name: &Identifier, schema: Schema) -> Result<Table>;

    /// The table that [`Catalog::create_table`] would make, with nothing stored. It serves
    /// [`TableAddress::begin_write`](crate::TableAddress::begin_write), which creates it last.
    async fn draft_table(&self, name: &Identifier, schema: Schema) -> Result<Table>;

    /// Opens a table.
    async fn table(&self, name: &Identifier) -> Result<Table>;

    /// Applies all changes as one new schema, or none of them.
    async fn alter_table(&self, name: &Identifier, changes: &[SchemaChange]) -> Result<()>;

    /// Renames a table. Nothing may write to it meanwhile.
    async fn rename_table(&self, from: &Identifier, to: &Identifier) -> Result<()>;

    /// Drops a table and deletes its files.
    async fn drop_table(&self, name: &Identifier) -> Result<()>;
}

/// Opens a catalog from Java Paimon's catalog options. It creates nothing.
///
/// `warehouse` is a path or an `s3://` URL. The `s3.*` options reach the store, and
/// `table-default.*` options are given to new tables.
pub async fn open_catalog(options: BTreeMap<String, String>) -> Result<Arc<dyn Catalog>> {
    Ok(Arc::new(filesystem::FileSystemCatalog::new(options)?))
}
