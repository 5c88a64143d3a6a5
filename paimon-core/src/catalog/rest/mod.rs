//! A client of Paimon's REST catalog protocol.

mod api;
mod definition;
mod publisher;

use std::collections::BTreeMap;
use std::sync::Arc;

use api::Api;
use async_trait::async_trait;
use publisher::Server;
use serde::Deserialize;
use serde_json::{Value, json};

use super::create::checked_definition;
use super::metastore::{DEFAULT_DATABASE, Entry, Metastore, Properties};
use super::settings::Settings;
use super::table_folder::check_unused;
use super::{Identifier, View};
use crate::error::{Error, ErrorKind, Result};
use crate::options::TableKind;
use crate::spec::fields_to_json;
use crate::storage::{Storage, is_storage_option};
use crate::types::Schema;

#[derive(Debug)]
pub(super) struct Rest {
    api: Api,
    /// Holds the storage options. The server says where each table is.
    storage: Storage,
}

impl Rest {
    pub(super) async fn open(settings: &mut Settings) -> Result<Self> {
        if let Some(other) = settings.take("token.provider").filter(|provider| provider != "bear") {
            return Err(Error::unsupported(format!(
                "'token.provider' can only be 'bear', not '{other}'"
            )));
        }
        let mut api = Api::new(&settings.require("uri")?, settings.take("token"))?;
        let headers = settings.take_prefixed("header.");
        api.add_headers(headers.clone())?;
        let (warehouse, prefix) = (settings.require("warehouse")?, settings.take("prefix"));
        settings.finish()?;

        let config = api.get(&["config"], &[("warehouse", &warehouse)]).await?;
        let part =
            |name: &str| BTreeMap::<String, String>::deserialize(&config[name]).unwrap_or_default();
        let mut options = part("defaults");
        options.extend(settings.storage.clone());
        options.extend(prefix.map(|prefix| ("prefix".to_owned(), prefix)));
        for (start, own) in [("header.", &headers), ("table-default.", &settings.table_defaults)] {
            options.extend(own.iter().map(|(key, value)| (format!("{start}{key}"), value.clone())));
        }
        options.extend(part("overrides"));
        let has_tokens = options
            .get("data-token.enabled")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"));
        if has_tokens && settings.storage.is_empty() {
            return Err(Error::unsupported(
                "the catalog hands out storage keys ('data-token.enabled'), which is not supported; \
                 give the storage's own options",
            ));
        }
        api.prefix = options.remove("prefix");
        let mut given = Settings::new(options.clone());
        api.add_headers(given.take_prefixed("header."))?;
        settings.table_defaults = given.table_defaults;
        options.retain(|key, _| is_storage_option(key));
        Ok(Self { api, storage: Storage::connect("/", &options)? })
    }

    async fn describe(&self, name: &Identifier) -> Result<Option<Value>> {
        self.api.find(&["databases", &name.database, "tables", &name.table]).await
    }

    async fn entry(&self, name: &Identifier, table: &Value) -> Result<Entry> {
        let served = definition::parse(&table["schema"])?;
        definition::check_partitions_are_folders(&served)?;
        let location = table["path"].as_str().or(served.options.get("path").map(String::as_str));
        let folder = self.storage.at(location.ok_or_else(|| Error::corrupt("it has no path"))?)?;
        let (definition, options) = if TableKind::of(&served.options).has_snapshots() {
            let id = table["schemaId"].as_i64().unwrap_or(0);
            (None, definition::added_options(&folder, id, served).await?)
        } else {
            (Some(served), BTreeMap::new())
        };
        let (api, name, table_id) = (self.api.clone(), name.clone(), table["id"].clone());
        Ok(Entry {
            folder,
            publisher: Arc::new(Server { api, name, table_id, options }),
            definition,
        })
    }

    /// Sends what creates a table or a view.
    async fn create_in(&self, name: &Identifier, kind: &str, schema: Value) -> Result<()> {
        self.provide_default(name).await?;
        let body = json!({"identifier": identifier(name), "schema": schema});
        self.api.post(&["databases", &name.database, kind], body).await.map(drop)
    }

    async fn provide_default(&self, name: &Identifier) -> Result<()> {
        if name.database == DEFAULT_DATABASE
            && self.api.find(&["databases", DEFAULT_DATABASE]).await?.is_none()
            && let Err(error) = self.create_database(DEFAULT_DATABASE).await
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(error);
        }
        Ok(())
    }
}

#[async_trait]
impl Metastore for Rest {
    fn warehouse(&self) -> &Storage {
        &self.storage
    }

    fn has_warehouse(&self) -> bool {
        false
    }

    async fn databases(&self) -> Result<Vec<String>> {
        self.api.names(&["databases"]).await
    }

    async fn create_database(&self, name: &str) -> Result<()> {
        self.api.post(&["databases"], json!({"name": name, "options": {}})).await.map(drop)
    }

    async fn alter_database(&self, name: &str, properties: &Properties) -> Result<()> {
        self.provide_default(&Identifier::new(name, "")).await?;
        let (updates, removals): (Properties, Properties) =
            properties.clone().into_iter().partition(|(_, value)| value.is_some());
        let body = json!({"removals": Vec::from_iter(removals.into_keys()), "updates": updates});
        self.api.post(&["databases", name], body).await.map(drop)
    }

    async fn drop_database(&self, name: &str, _: bool) -> Result<()> {
        self.api.delete(&["databases", name]).await
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.api.names(&["databases", database, "tables"]).await
    }

    async fn find(&self, name: &Identifier) -> Result<Option<Entry>> {
        let Some(table) = self.describe(name).await? else { return Ok(None) };
        let entry = self.entry(name, &table).await;
        entry.map(Some).map_err(|error| error.within(format_args!("table {name}")))
    }

    async fn has(&self, name: &Identifier) -> Result<bool> {
        Ok(self.describe(name).await?.is_some())
    }

    async fn place(&self, _: &Identifier, _: &Schema) -> Result<Option<Entry>> {
        Ok(None)
    }

    async fn create(&self, name: &Identifier, schema: Schema) -> Result<()> {
        let schema = checked_definition(&name.to_string(), schema)?;
        definition::check_partitions_are_folders(&schema)?;
        if let Some(path) = schema.options.get("path") {
            check_unused(&self.storage.at(path)?, &schema).await?;
        }
        let schema = json!({
            "fields": fields_to_json(&schema.fields),
            "partitionKeys": schema.partition_keys,
            "primaryKeys": schema.primary_keys,
            "options": schema.options,
            "comment": schema.comment,
        });
        self.create_in(name, "tables", schema).await
    }

    async fn rename(&self, from: &Identifier, to: &Identifier) -> Result<()> {
        self.provide_default(to).await?;
        let body = json!({"source": identifier(from), "destination": identifier(to)});
        self.api.post(&["tables", "rename"], body).await.map(drop)
    }

    async fn drop_table(&self, name: &Identifier) -> Result<()> {
        self.api.delete(&["databases", &name.database, "tables", &name.table]).await
    }

    async fn views(&self, database: &str) -> Result<Vec<String>> {
        self.api.names(&["databases", database, "views"]).await
    }

    async fn find_view(&self, name: &Identifier) -> Result<Option<View>> {
        let view = self.api.find(&["databases", &name.database, "views", &name.table]).await?;
        view.map(|view| View::from_json(&view["schema"])).transpose()
    }

    async fn create_view(&self, name: &Identifier, view: &View) -> Result<()> {
        self.create_in(name, "views", view.to_json()).await
    }

    async fn drop_view(&self, name: &Identifier) -> Result<()> {
        self.api.delete(&["databases", &name.database, "views", &name.table]).await
    }
}

fn identifier(name: &Identifier) -> Value {
    json!({"database": name.database, "object": name.table})
}
