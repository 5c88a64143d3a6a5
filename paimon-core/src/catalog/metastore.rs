//! What a kind of catalog has to keep. The rules that all kinds share are in `named`.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Identifier, View, view};
use crate::error::{Error, Result};
use crate::metadata::SnapshotPublisher;
use crate::storage::Storage;
use crate::types::Schema;

pub(super) const DEFAULT_DATABASE: &str = "default";

/// Changes to a database's properties. One without a value is removed.
pub(super) type Properties = std::collections::BTreeMap<String, Option<String>>;

/// A table that the catalog knows of.
pub(super) struct Entry {
    pub folder: Storage,
    pub publisher: Arc<dyn SnapshotPublisher>,
    /// Of a table that has no schema file.
    pub definition: Option<Schema>,
}

/// Names have been checked, and so has the existence of what they refer to.
#[async_trait]
pub(super) trait Metastore: Send + Sync + fmt::Debug {
    /// Any folder that the catalog's storage options reach.
    fn warehouse(&self) -> &Storage;

    /// Whether [`Self::warehouse`] is the folder of its databases.
    fn has_warehouse(&self) -> bool {
        true
    }

    async fn databases(&self) -> Result<Vec<String>>;

    async fn create_database(&self, name: &str) -> Result<()>;

    async fn alter_database(&self, _name: &str, _properties: &Properties) -> Result<()> {
        Err(Error::unsupported(
            "a catalog of folders keeps no properties of a database; a JDBC, Hive or REST one does",
        ))
    }

    /// Is asked before any of its tables is dropped.
    async fn check_droppable(&self, _database: &str, _cascade: bool) -> Result<()> {
        Ok(())
    }

    /// Its tables and views are gone.
    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()>;

    /// Whether it honours the table option `external`.
    fn has_external_tables(&self) -> bool {
        false
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>>;

    async fn find(&self, name: &Identifier) -> Result<Option<Entry>>;

    /// The table need not be one that this library can read.
    async fn has(&self, name: &Identifier) -> Result<bool> {
        Ok(self.find(name).await?.is_some())
    }

    /// Where a new table is to go. `None` if only creating it can tell.
    async fn place(&self, name: &Identifier, schema: &Schema) -> Result<Option<Entry>>;

    async fn create(&self, name: &Identifier, schema: Schema) -> Result<()>;

    async fn rename(&self, from: &Identifier, to: &Identifier) -> Result<()>;

    async fn drop_table(&self, name: &Identifier) -> Result<()>;

    async fn views(&self, _database: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn find_view(&self, _name: &Identifier) -> Result<Option<View>> {
        Ok(None)
    }

    async fn create_view(&self, _name: &Identifier, _view: &View) -> Result<()> {
        Err(view::unsupported())
    }

    async fn drop_view(&self, name: &Identifier) -> Result<()> {
        Err(view::missing(name))
    }
}

pub(super) fn taken(name: &Identifier) -> Error {
    Error::already_exists(format!("table {name} already exists"))
}

/// Stores a table's first schema, before a metastore hears of the table. An equal one with no rows
/// is what an interrupted attempt leaves, and serves as well.
#[cfg(any(feature = "hive", feature = "jdbc"))]
pub(super) async fn store_first(
    name: &Identifier,
    folder: &Storage,
    schema: Schema,
) -> Result<crate::spec::TableSchema> {
    use crate::metadata::{schemas, snapshots};

    let first = super::first_schema(&name.to_string(), folder, schema).await?;
    if schemas::create(folder, &first).await? {
        return Ok(first);
    }
    match (schemas::latest(folder).await?, snapshots::ids(folder).await?) {
        (Some(found), ids) if found.definition == first.definition && ids.is_empty() => Ok(found),
        _ => Err(super::table_folder::holds_another_table(folder)),
    }
}
