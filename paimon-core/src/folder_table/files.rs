//! How a format table's rows lie in folders and files.

use super::TextDialect;
use super::csv::Csv;
use super::text::{CODECS, is_compact_date};
use crate::error::{Error, Result};
use crate::foreign::{HIVE_NULL, unescaped};
use crate::format::Format;
use crate::types::{Datum, Field, Literal, Schema, TypeKind};

/// Options that are accepted with this value only.
const INERT: [(&str, &str); 8] = [
    ("csv.mode", "failfast"),
    ("csv.line-delimiter", "\n"),
    ("json.line-delimiter", "\n"),
    ("json.ignore-parse-errors", "false"),
    ("json.map-null-key-mode", "fail"),
    ("format-table.implementation", "paimon"),
    ("format-table.commit-hive-sync-url", ""),
    ("format-table.file.compression", "none"),
];
const ONLY_VALUES: &str = "format-table.partition-path-only-value";

#[derive(Debug, Clone)]
pub(super) enum Encoding {
    Columnar(Format),
    Csv(Csv),
    Json(TextDialect),
}

impl Encoding {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Columnar(format) => format.name(),
            Self::Csv(_) => "csv",
            Self::Json(_) => "json",
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Files {
    pub encoding: Encoding,
    /// The positions of the columns that files hold. The others are in the names of folders.
    pub stored: Vec<usize>,
    pub partition: Vec<usize>,
    pub has_only_values: bool,
}

impl Files {
    pub(super) fn new(schema: &Schema) -> Result<Self> {
        let options = &schema.options;
        for (key, value) in options {
            let is_ours =
                ["csv.", "json.", "format-table."].iter().any(|start| key.starts_with(start));
            let is_inert =
                INERT.iter().any(|(known, only)| known == key && only.eq_ignore_ascii_case(value));
            if is_ours && !is_inert && key != ONLY_VALUES && !Csv::OPTIONS.contains(&key.as_str()) {
                return Err(Error::unsupported(format!("'{key}' = '{value}' is not supported")));
            }
        }
        let format = options.get("file.format").map_or("parquet", String::as_str);
        let encoding = match format.to_ascii_lowercase().as_str() {
            "csv" => Encoding::Csv(Csv::new(options)?),
            "json" => Encoding::Json(TextDialect::of(options)),
            "orc" => Encoding::Columnar(Format::Orc),
            "parquet" => Encoding::Columnar(Format::Parquet),
            _ => {
                return Err(Error::unsupported(format!(
                    "the 'file.format' of a format table is csv, json, orc or parquet, not '{format}'"
                )));
            }
        };
        let partition = schema.indices_of(&schema.partition_keys)?;
        let stored: Vec<_> = (0..schema.fields.len()).filter(|c| !partition.contains(c)).collect();
        let is_nested =
            |field: &&Field| matches!(encoding, Encoding::Csv(_)) && field.kind().is_nested();
        if let Some(field) = schema.fields.iter().find(is_nested) {
            return Err(Error::unsupported(format!(
                "CSV cannot hold `{}` {}",
                field.name,
                field.kind()
            )));
        }
        if stored.is_empty() {
            return Err(Error::invalid(
                "a format table needs a column that is no partition column",
            ));
        }
        let has_only_values =
            options.get(ONLY_VALUES).is_some_and(|v| v.eq_ignore_ascii_case("true"));
        Ok(Self { encoding, stored, partition, has_only_values })
    }

    pub(super) fn stored_fields(&self, schema: &Schema) -> Vec<Field> {
        self.stored.iter().map(|column| schema.fields[*column].clone()).collect()
    }

    /// The values that a file's folders give it. `None` for a file that holds no rows of the table.
    pub(super) fn partition_of(
        &self,
        path: &str,
        schema: &Schema,
        null: &str,
    ) -> Result<Option<Vec<Datum>>> {
        let parts: Vec<_> = path.split('/').collect();
        let (folders, below) = parts.split_at(self.partition.len().min(parts.len() - 1));
        if folders.len() < self.partition.len()
            || below.iter().any(|part| part.starts_with(['.', '_']))
        {
            return Ok(None);
        }
        let mut values = Vec::new();
        for (folder, column) in folders.iter().zip(&self.partition) {
            let field = &schema.fields[*column];
            let text = match folder.split_once('=') {
                _ if self.has_only_values
                    && (*folder == null || !folder.starts_with(['.', '_'])) =>
                {
                    folder
                }
                Some((name, text))
                    if unescaped(name).is_ok_and(|name| name.eq_ignore_ascii_case(&field.name)) =>
                {
                    text
                }
                _ => return Ok(None),
            };
            let value = partition_value(text, field, null);
            values.push(value.map_err(|error| error.within(format_args!("folder {folder}")))?);
        }
        Ok(Some(values))
    }

    /// Whether a file is named as data of this format is: by its ending, or without one as Hive,
    /// Spark and Flink name theirs.
    pub(super) fn is_data(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        let parts = name.rsplit_once('.').filter(|(_, ending)| CODECS.contains(ending));
        let name = parts.map_or(name.as_str(), |(rest, _)| rest);
        let endings: &[&str] = match self.encoding {
            Encoding::Columnar(Format::Orc) => &["orc"],
            Encoding::Columnar(_) => &["parquet", "parq", "pq"],
            Encoding::Csv(_) => &["csv", "tsv"],
            Encoding::Json(_) => &["json", "jsonl", "ndjson"],
        };
        match name.rsplit_once('.') {
            Some((_, ending)) => endings.contains(&ending),
            None => name.starts_with("part-") || name.starts_with(|c: char| c.is_ascii_digit()),
        }
    }
}

fn partition_value(escaped: &str, field: &Field, null: &str) -> Result<Datum> {
    let (text, kind) = (unescaped(escaped)?, field.kind());
    // Hive, Spark, DuckDB and PyArrow have their own name for null.
    if text == null || text == HIVE_NULL {
        return Ok(Datum::Null);
    }
    // Java names a date's folder by its days since 1970, unless told otherwise.
    match text.parse().ok().filter(|_| *kind == TypeKind::Date && !is_compact_date(&text)) {
        Some(days) => Ok(Datum::Int(days)),
        None => Literal::String(text).stored_in(field),
    }
}
