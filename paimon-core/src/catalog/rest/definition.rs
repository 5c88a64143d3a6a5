//! A table's definition as the server gives it, which Java takes in place of the schema file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::metadata::schemas;
use crate::options::TableKind;
use crate::spec::fields_from_json;
use crate::storage::Storage;
use crate::types::{Field, Schema};

const LISTS_PARTITIONS: &str = "metastore.partitioned-table";

pub(super) fn parse(json: &Value) -> Result<Schema> {
    fn part<'a, T: Deserialize<'a> + Default>(json: &'a Value, name: &str) -> Result<T> {
        let parsed = Option::deserialize(&json[name]).map(Option::unwrap_or_default);
        parsed.map_err(|_| Error::corrupt(format!("the catalog's `{name}` of it are malformed")))
    }
    Ok(Schema {
        fields: fields_from_json(&json["fields"])?,
        partition_keys: part(json, "partitionKeys")?,
        primary_keys: part(json, "primaryKeys")?,
        comment: json["comment"].as_str().map(str::to_owned),
        options: part(json, "options")?,
    })
}

/// Such a table has only the partitions that the server lists, whatever is in its folder.
pub(super) fn check_partitions_are_folders(definition: &Schema) -> Result<()> {
    let value = definition.options.get(LISTS_PARTITIONS);
    if TableKind::of(&definition.options) == TableKind::Format
        && !definition.partition_keys.is_empty()
        && value.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    {
        return Err(Error::unsupported(format!(
            "'{LISTS_PARTITIONS}' = 'true' is not supported for a format table in a REST catalog"
        )));
    }
    Ok(())
}

/// The options that the server has and the schema file `id` has not. Other columns are refused,
/// because the data files are read through the schema files.
pub(super) async fn added_options(
    folder: &Storage,
    id: i64,
    served: Schema,
) -> Result<BTreeMap<String, String>> {
    let stored = match schemas::read(folder, id).await {
        Ok(stored) if has_same_columns(&stored.definition, &served) => Some(stored),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        // A server numbers the schemas of a table that it has adopted from 0.
        _ => schemas::latest(folder).await?,
    };
    let Some(stored) = stored.filter(|stored| has_same_columns(&stored.definition, &served)) else {
        return Err(Error::unsupported(format!(
            "no schema file in {folder:?} has the columns and keys of the catalog's schema {id}"
        )));
    };
    let mut options = served.options;
    options.retain(|key, value| key != "path" && stored.definition.options.get(key) != Some(value));
    Ok(options)
}

fn has_same_columns(left: &Schema, right: &Schema) -> bool {
    let is_same = |(left, right): (&Field, &Field)| {
        (left.id, &left.name, &left.data_type) == (right.id, &right.name, &right.data_type)
    };
    left.fields.len() == right.fields.len()
        && left.fields.iter().zip(&right.fields).all(is_same)
        && left.primary_keys == right.primary_keys
        && left.partition_keys == right.partition_keys
}
