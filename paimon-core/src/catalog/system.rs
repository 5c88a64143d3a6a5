//! The tables of the database `sys`.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Catalog, Identifier};
use crate::error::{Error, ErrorKind, Result, suggestion};
use crate::secrets::masked_options;
use crate::storage::Storage;
use crate::system::{CatalogListing, SystemTable};
use crate::table::Table;

const ALL_TABLE_OPTIONS: &str = "all_table_options";
const CATALOG_OPTIONS: &str = "catalog_options";

/// A catalog's options, with nothing left in them that grants access.
#[derive(Debug, Clone)]
pub(super) struct ShownOptions(BTreeMap<String, String>);

#[derive(Debug)]
struct AllTableOptions(Arc<dyn Catalog>);

pub(super) fn table(
    name: &Identifier,
    catalog: Arc<dyn Catalog>,
    options: &ShownOptions,
    warehouse: &Storage,
) -> Result<Table> {
    let listing: Arc<dyn CatalogListing> = match name.table.to_ascii_lowercase().as_str() {
        ALL_TABLE_OPTIONS => Arc::new(AllTableOptions(catalog)),
        CATALOG_OPTIONS => Arc::new(options.clone()),
        other => {
            let hint = suggestion(other, [ALL_TABLE_OPTIONS, CATALOG_OPTIONS]);
            return Err(Error::not_found(format!("table {name} does not exist{hint}")));
        }
    };
    Table::of_catalog(SystemTable::of_catalog(name.to_string(), listing)?, warehouse.clone())
}

impl ShownOptions {
    pub(super) fn new(options: &BTreeMap<String, String>) -> Self {
        Self(masked_options(options))
    }

    /// The server and its warehouse, if the catalog has a server.
    pub(super) fn server(&self) -> Option<String> {
        Some(format!("{} {}", self.0.get("uri")?, self.0.get("warehouse").map_or("", |it| it)))
    }
}

#[async_trait]
impl CatalogListing for ShownOptions {
    fn columns(&self) -> &'static str {
        "key STRING NOT NULL, value STRING NOT NULL"
    }

    async fn rows(&self) -> Result<Vec<Value>> {
        Ok(self.0.iter().map(|option| json!(option)).collect())
    }
}

#[async_trait]
impl CatalogListing for AllTableOptions {
    fn columns(&self) -> &'static str {
        "database_name STRING, table_name STRING, key STRING, value STRING"
    }

    async fn rows(&self) -> Result<Vec<Value>> {
        let mut rows = Vec::new();
        for database in self.0.list_databases().await? {
            for name in self.0.list_tables(&database).await? {
                let table = match self.0.table(&Identifier::new(&database, &name)).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    other => other?,
                };
                let options = masked_options(&table.schema().options).into_iter();
                rows.extend(options.map(|(key, value)| json!([database, name, key, value])));
            }
        }
        Ok(rows)
    }
}
