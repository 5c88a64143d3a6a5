//! Refuses table definitions that Java Paimon rejects, or that could not be written and read back.

mod columns;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub(crate) use columns::assign_ids;

use crate::error::{Error, Result};
use crate::merge::Folder;
use crate::options::{Lifetime, TableOptions, check_given, is_immutable};
use crate::types::{Field, Schema, TypeKind};

/// Moves the options that name keys into the definition, and spells them as they are stored.
pub(crate) fn with_keys_declared(mut schema: Schema) -> Result<Schema> {
    let options = TableOptions::new(schema.options.clone())?;
    for (key, names, declared) in [
        ("primary-key", options.primary_key(), &mut schema.primary_keys),
        ("partition", options.partition(), &mut schema.partition_keys),
    ] {
        if schema.options.remove(key).is_none() {
            continue;
        }
        if !declared.is_empty() {
            return Err(Error::invalid(format!(
                "option '{key}' repeats what the table's definition already declares; \
                 keep one of the two"
            )));
        }
        *declared = names;
    }
    // Java releases before 2.1 take the spaces in this list for part of the names.
    if let Some(spelled) = schema.options.get_mut("bucket-key") {
        *spelled = options.bucket_key().join(",");
    }
    Ok(schema)
}

/// The schema that `CREATE TABLE` stores for a definition.
pub(crate) fn normalize(schema: Schema) -> Result<Schema> {
    let mut schema = with_keys_declared(schema)?;
    columns::check_types(&schema.fields)?;
    columns::assign_ids(&mut schema.fields);
    for field in schema.fields.iter_mut().filter(|field| schema.primary_keys.contains(&field.name))
    {
        field.data_type.nullable = false;
    }
    check(&schema)?;
    check_given(&schema, &Default::default(), Lifetime::Table)?;
    check_unique_keys(None, &schema)?;
    Ok(schema)
}

/// Refuses to make a table that could hold one key in two partitions. Java makes such tables, so
/// one whose `old` definition is like that passes.
pub(crate) fn check_unique_keys(old: Option<&Schema>, new: &Schema) -> Result<()> {
    let has_fixed_buckets =
        |schema: &Schema| TableOptions::new(schema.options.clone()).map(|o| o.bucket() > 0);
    match rules::partition_column_outside_key(new) {
        Some(column) if has_fixed_buckets(new)? && !old.map_or(Ok(false), has_fixed_buckets)? => {
            Err(Error::invalid(format!(
                "the primary key lacks partition column `{column}`, so with a fixed number of \
                 buckets a key could be stored once in each partition; add `{column}` to the \
                 primary key, or leave out 'bucket' to upsert across partitions"
            )))
        }
        _ => Ok(()),
    }
}

/// Checks a whole definition.
pub(crate) fn check(schema: &Schema) -> Result<()> {
    let options = TableOptions::new(schema.options.clone())?;
    check_definition(schema, &options)?;
    options.check_writable()?;
    check_writable_types(schema)?;
    rules::check_format(schema, &options)?;
    check_iceberg(schema, &options)
}

/// Refuses a table that Iceberg's readers would misread.
pub(crate) fn check_iceberg(schema: &Schema, options: &TableOptions) -> Result<()> {
    if !options.has_iceberg_metadata() {
        return Ok(());
    }
    if options.deletion_vectors_enabled() && schema.primary_keys.is_empty() {
        return Err(Error::unsupported(
            "'metadata.iceberg.storage' is not supported on an append table with deletion vectors",
        ));
    }
    crate::spec::iceberg::schema(0, schema).map(drop)
}

pub(crate) fn check_writable_types(schema: &Schema) -> Result<()> {
    let unwritable = |field: &Field| {
        let kind = field.kind().find(&TypeKind::is_read_only)?;
        Some(format!("column `{}`: writing {kind} values is not supported", field.name))
    };
    schema.fields.iter().find_map(unwritable).map_or(Ok(()), |why| Err(Error::unsupported(why)))
}

/// The part of [`check`] that also holds for a table that is only read.
pub(crate) fn check_definition(schema: &Schema, options: &TableOptions) -> Result<()> {
    columns::check(schema)?;
    rules::check(schema, options)?;
    Folder::new(schema, options).map(drop)
}

/// Refuses an `ALTER TABLE ... SET` or `RESET` that would change the meaning of stored files.
pub(crate) fn check_option_change(old: &Schema, new: &Schema, has_snapshots: bool) -> Result<()> {
    let keys: BTreeSet<&String> = old.options.keys().chain(new.options.keys()).collect();
    for key in keys.into_iter().filter(|key| old.options.get(*key) != new.options.get(*key)) {
        let reason = match key.as_str() {
            "path" => "the catalog decides where a table is",
            "type" | "primary-key" | "partition" | "external" | "EXTERNAL" => {
                "it is fixed when the table is created"
            }
            _ if has_snapshots && is_immutable(key) => "the table's files were written under it",
            "bucket" if has_snapshots && !new.options.contains_key(key) => {
                "a number of buckets can be set, but not reset"
            }
            _ => continue,
        };
        return Err(unchangeable(key, reason));
    }
    if !has_snapshots {
        return Ok(());
    }
    let before = TableOptions::new(old.options.clone())?;
    let after = TableOptions::new(new.options.clone())?;
    if (before.bucket() == -1) != (after.bucket() == -1) {
        let reason = "a table with data cannot move between -1 and a number of buckets";
        return Err(unchangeable("bucket", reason));
    }
    for (key, was_on, is_on) in [
        ("ignore-delete", before.ignore_delete(), after.ignore_delete()),
        ("ignore-update-before", before.ignore_update_before(), after.ignore_update_before()),
    ] {
        if was_on && !is_on {
            return Err(unchangeable(key, "rows that were ignored could take effect"));
        }
    }
    if before.partition_legacy_name() != after.partition_legacy_name()
        && !old.partition_keys.is_empty()
    {
        return Err(unchangeable("partition.legacy-name", DIRECTORIES));
    }
    if before.partition_default_name() != after.partition_default_name()
        && !old.partition_keys.is_empty()
    {
        return Err(unchangeable("partition.default-name", DIRECTORIES));
    }
    Ok(())
}

/// Java allows these changes, and then no longer finds the files.
const DIRECTORIES: &str = "the table's partition directories are named by it";

fn unchangeable(key: &str, reason: &str) -> Error {
    Error::invalid(format!("option '{key}' cannot be changed: {reason}"))
}
