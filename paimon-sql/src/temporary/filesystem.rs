//! Flink's `filesystem` connector: a format table that no catalog knows.

use paimon_core::{Schema, Table};

use crate::Options;
use crate::error::{Failure, Result};

/// An option that tells these tables from the format tables of a catalog.
const MARK: &str = "of-filesystem-connector";
const NULL_LITERAL: &str = "csv.null-literal";
/// The options that mean the same to a format table.
const SHARED: [&str; 6] = [
    "path",
    "partition.default-name",
    "csv.field-delimiter",
    "csv.quote-character",
    "csv.escape-character",
    NULL_LITERAL,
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

pub(super) struct Files {
    pub read: Table,
    pub written: Table,
}

impl Files {
    /// Takes the `options` that it honours.
    pub(super) fn new(
        name: &str,
        definition: &Schema,
        options: &mut Options,
        storage: &Options,
    ) -> Result<Self> {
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
            .with_option(MARK, "true")
            .with_option("file.format", &format);
        schema.options.extend(SHARED.iter().filter_map(|key| options.remove_entry(*key)));
        if format == "csv" {
            // Flink doubles a quote, and takes a backslash as it is.
            let quote = schema.options.get("csv.quote-character").cloned().unwrap_or("\"".into());
            schema.options.entry("csv.escape-character".into()).or_insert(quote);
        }
        let written = Table::over_files(name, schema.clone(), storage)?;
        if format == "csv" {
            // Without a null literal, Flink reads an empty field of text as empty text.
            schema.options.entry(NULL_LITERAL.into()).or_insert_with(|| "\0".into());
        }
        Ok(Self { read: Table::over_files(name, schema, storage)?, written })
    }
}

pub(super) fn is_of_connector(table: &Table) -> bool {
    table.schema().options.contains_key(MARK)
}
