//! The flags that subcommands share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use paimon_core::{Catalog, ErrorKind, Identifier};
use paimon_files::TableDefinition;

use crate::secrets;

#[derive(clap::Args)]
#[command(next_help_heading = "Catalog")]
pub(crate) struct CatalogFlags {
    /// The folder or URL that holds the databases [default: ./warehouse]
    #[arg(long, value_name = "PATH")]
    warehouse: Option<String>,
    /// A catalog option, such as s3.endpoint=http://127.0.0.1:9000
    #[arg(long = "catalog_conf", alias = "catalog-conf", value_name = "KEY=VALUE", value_parser = key_and_value)]
    options: Vec<(String, String)>,
}

impl CatalogFlags {
    pub(crate) async fn open(self) -> Result<Arc<dyn Catalog>> {
        let mut options = BTreeMap::from_iter(self.options);
        if let Some(warehouse) = self.warehouse
            && options
                .insert("warehouse".into(), warehouse.clone())
                .is_some_and(|old| old != warehouse)
        {
            bail!("--warehouse and --catalog_conf name different warehouses");
        }
        // A catalog server knows its own.
        if options.get("metastore").is_none_or(|kind| kind.eq_ignore_ascii_case("filesystem")) {
            options.entry("warehouse".into()).or_insert_with(|| "./warehouse".into());
        }
        Ok(paimon_core::open_catalog(options).await?)
    }
}

/// What a table gets if it has to be created.
#[derive(clap::Args)]
#[command(next_help_heading = "A new table")]
pub(crate) struct TableFlags {
    /// The columns of its primary key
    #[arg(long, alias = "primary_keys", value_name = "COLS", value_delimiter = ',')]
    primary_key: Vec<String>,
    /// Its partition columns
    #[arg(long, alias = "partition_keys", value_name = "COLS", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// One of its options, such as bucket=4
    #[arg(long = "table_conf", alias = "table-conf", value_name = "KEY=VALUE", value_parser = key_and_value)]
    table_conf: Vec<(String, String)>,
}

impl From<TableFlags> for TableDefinition {
    fn from(TableFlags { primary_key, partition_by, table_conf }: TableFlags) -> Self {
        let mut definition = Self::default();
        (definition.primary_key, definition.partition_by) = (primary_key, partition_by);
        definition.options.extend(table_conf);
        definition
    }
}

/// Says whether the database is new.
pub(crate) async fn ensure_database(catalog: &dyn Catalog, name: &str) -> Result<bool> {
    match catalog.create_database(name).await {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => Ok(created.map(|()| true)?),
    }
}

/// `None` for what does not exist.
pub(crate) fn if_found<T>(result: paimon_core::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}

pub(crate) fn table_name(text: &str) -> Result<Identifier, &'static str> {
    let (database, table) = text.split_once('.').unwrap_or(("default", text));
    match [database, table].map(|name| name.trim_matches('`')) {
        ["", _] | [_, ""] => Err("it needs the form DB.TABLE"),
        [database, table] => Ok(Identifier::new(database, table)),
    }
}

pub(crate) fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !secrets::runs_into_secret(key));
    let (key, value) = pair.ok_or("it needs the form KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let has_unit = text.ends_with(char::is_alphabetic);
    paimon_core::parse_duration(text)
        .filter(|_| has_unit)
        .ok_or("it needs a form such as 500ms, 10s or 5min")
}
