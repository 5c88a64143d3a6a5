//! Refuses new options that would have no effect, or do harm, where the table is stored.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::metadata::{Context, manifests};
use crate::options::{Lifetime, OBJECT_LOCATION, check_given};
use crate::spec::SnapshotFile;
use crate::storage::{Storage, is_storage_option};
use crate::types::Schema;

pub(super) async fn check_alteration(
    context: &Context,
    old: &Schema,
    new: &Schema,
    latest: Option<&SnapshotFile>,
) -> Result<()> {
    check_given(new, &old.options, Lifetime::Table)?;
    check_reach(&context.storage, new, &old.options)?;
    let key = "manifest.format";
    if let Some(latest) = latest.filter(|_| old.options.get(key) != new.options.get(key))
        && manifests::is_orc(&context.storage, &latest.delta_manifest_list).await?
    {
        return Err(Error::invalid(format!(
            "option '{key}' cannot be changed: Java Paimon could no longer read the table's ORC \
             manifests; copy the rows to a new table"
        )));
    }
    Ok(())
}

/// Refuses a new storage option, which would not reach the store, but be stored in it.
pub(super) fn check_reach(
    folder: &Storage,
    schema: &Schema,
    before: &BTreeMap<String, String>,
) -> Result<()> {
    let is_new = |key: &str| !before.contains_key(key);
    let is_remote = match schema.options.get(OBJECT_LOCATION).or(schema.options.get("path")) {
        Some(location) => location.contains("://") && !location.starts_with("file:"),
        None => !folder.is_local(),
    };
    match schema.options.keys().find(|key| is_remote && is_storage_option(key) && is_new(key)) {
        Some(key) => Err(Error::invalid(format!(
            "'{key}' has no effect as a table option; give it with the catalog's or the storage's \
             options"
        ))),
        None => Ok(()),
    }
}
