//! Flink's `filesystem` connector: a format table that no catalog knows.

use paimon_core::{Schema, Table, TextDialect};

use crate::Options;
use crate::error::{Failure, Result};

/// The options that mean the same to a format table.
const SHARED: [&str; 6] = [
    "path",
    "partition.default-name",
    "csv.field-delimiter",
    "csv.quote-character",
    "csv.escape-character",
    "csv.null-literal",
];
/// Flink's defaults, which is how a format table behaves.
const INERT: [(&str, &str); 7] = [
    ("csv.allow-comments", "false"),
    ("csv.disable-quote-character", "false"),
    ("csv.ignore-parse-errors", "false"),
    ("json.fail-on-missing-field", "false"),
    ("json.ignore-parse-errors", "false"),
    ("json.map-null-key.mode", "fail"),
    ("json.timestamp-format.standard", "sql"),
];

/// Takes the `options` that it honours.
pub(super) fn table(
    name: &str,
    definition: &Schema,
    options: &mut Options,
    storage: &Options,
) -> Result<Table> {
    let format = options.remove("format");
    let format = format.ok_or_else(|| Failure::invalid("the option 'format' is missing"))?;
    if !matches!(format.as_str(), "csv" | "json" | "orc" | "parquet") {
        let refusal = Failure::unsupported(format_args!("the format '{format}'"));
        return Err(refusal.followed_by("; there are csv, json, orc and parquet"));
    }
    options.retain(|key, value| {
        !INERT.iter().any(|(known, only)| known == key && only.eq_ignore_ascii_case(value))
    });
    let mut schema = Schema::new(definition.fields.clone())
        .with_partition_keys(&definition.partition_keys)
        .with_option("file.format", &format);
    schema.options.extend(SHARED.iter().filter_map(|key| options.remove_entry(*key)));
    Ok(Table::over_files(name, TextDialect::Flink.given_to(schema), storage)?)
}

pub(super) fn is_of_connector(table: &Table) -> bool {
    TextDialect::of(&table.schema().options) == TextDialect::Flink
}
