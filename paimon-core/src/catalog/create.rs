//! The first schema of a table, in a catalog or out of one.

use super::alter::check_defaults_and_indexes;
use crate::error::{Error, Result};
use crate::metadata::schemas;
use crate::options::TableKind;
use crate::spec::TableSchema;
use crate::storage::Storage;
use crate::types::Schema;
use crate::validate;

/// Checks a definition and the folder that is to hold it, and stores nothing.
pub(crate) async fn first_schema(
    name: &str,
    folder: &Storage,
    schema: Schema,
) -> Result<TableSchema> {
    super::given::check_reach(folder, &schema, &Default::default())?;
    check_no_remains(folder).await?;
    Ok(TableSchema::first(checked_definition(name, schema)?, folder.ambient().now_millis()))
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

/// Files left by a half-dropped table would become part of a new one.
pub(super) async fn check_no_remains(folder: &Storage) -> Result<()> {
    // In this order, a table that a rival is creating has its schema by the time that is looked for.
    if !folder.list("snapshot").await?.files.is_empty() && schemas::ids(folder).await?.is_empty() {
        let location = folder.locate("");
        return Err(Error::invalid(format!(
            "{location} holds snapshots but no schema; remove it first"
        )));
    }
    Ok(())
}
