//! The first schema of a table, in a catalog or out of one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::alter::check_defaults_and_indexes;
use super::table_folder::check_unused;
use crate::error::{Error, Result};
use crate::metadata::FilePublisher;
use crate::options::TableKind;
use crate::spec::TableSchema;
use crate::storage::Storage;
use crate::table::Table;
use crate::types::Schema;
use crate::validate;

/// Checks a definition and the folder that is to hold it, and stores nothing.
pub(crate) async fn first_schema(
    name: &str,
    folder: &Storage,
    schema: Schema,
) -> Result<TableSchema> {
    super::given::check_reach(folder, &schema, &Default::default())?;
    let definition = checked_definition(name, schema)?;
    if let Some(path) = definition.options.get("path")
        && TableKind::of(&definition.options).has_snapshots()
        && folder.at(path)?.url() != folder.url()
    {
        return Err(Error::unsupported(format!(
            "table {name}: its folder is {folder:?}; only a Hive or REST catalog takes another 'path'"
        )));
    }
    check_unused(folder, &definition).await?;
    Ok(TableSchema::first(definition, folder.ambient().now_millis()))
}

/// A definition as it is to be stored.
pub(super) fn checked_definition(name: &str, schema: Schema) -> Result<Schema> {
    let checked = match TableKind::of(&schema.options) {
        TableKind::Paimon => validate::normalize(schema),
        kind => crate::folder_table::normalize(kind, schema),
    };
    let checked = checked.and_then(|schema| check_defaults_and_indexes(&schema).map(|()| schema));
    checked.map_err(|error| error.within(format_args!("table {name}")))
}

/// Whether a stored table has these columns, keys and options. It may have more options.
pub(super) fn is_as_defined(found: &Schema, given: &Schema) -> bool {
    let is_set = |(key, value): (&String, _)| {
        key == "path" || is_external_key(key) || found.options.get(key) == Some(value)
    };
    (&given.fields, &given.primary_keys, &given.partition_keys)
        == (&found.fields, &found.primary_keys, &found.partition_keys)
        && given.options.iter().all(is_set)
}

/// Whether the options ask that dropping the table leave its files.
pub(super) fn asks_for_external(options: &BTreeMap<String, String>) -> Result<bool> {
    let Some((key, value)) = options.iter().rfind(|(key, _)| is_external_key(key)) else {
        return Ok(false);
    };
    let parsed = value.to_ascii_lowercase().parse();
    parsed.map_err(|_| Error::invalid(format!("'{key}' must be true or false, not '{value}'")))
}

fn is_external_key(key: &str) -> bool {
    matches!(key, "external" | "EXTERNAL")
}

impl Table {
    /// A format table that no catalog knows, over the folder or the file of its option `path`.
    pub fn over_files(
        name: &str,
        schema: Schema,
        storage: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let path = schema.options.get("path");
        let path = path.ok_or_else(|| Error::invalid("the option 'path' is missing"))?;
        let folder = Storage::connect(path, storage)?;
        let schema = schema.with_option("type", "format-table");
        let stored = TableSchema::first(checked_definition(name, schema)?, 0);
        Self::under(name.to_owned(), folder, Arc::new(FilePublisher), stored)
    }
}
