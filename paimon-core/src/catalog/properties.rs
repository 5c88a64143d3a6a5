//! What a metastore lists of a table beside its name, for other tools to query.

use std::collections::BTreeMap;

use crate::secrets::is_secret_option;
use crate::types::Schema;

pub(super) fn properties(schema: &Schema) -> BTreeMap<String, String> {
    let mut properties = schema.options.clone();
    properties.retain(|key, value| !is_secret_option(key, value));
    let bucket_key = match properties.contains_key("bucket-key") {
        true => Vec::new(),
        false => schema.trimmed_keys().cloned().collect(),
    };
    let keys = [
        ("primary-key", &schema.primary_keys),
        ("partition", &schema.partition_keys),
        ("bucket-key", &bucket_key),
    ];
    for (key, columns) in keys.into_iter().filter(|(_, columns)| !columns.is_empty()) {
        properties.insert(key.to_owned(), columns.join(","));
    }
    properties
}
