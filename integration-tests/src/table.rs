//! A table under test, and what a writer can do to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use paimon_core::{DataType, Field, RowKind, Schema, TypeKind};

use crate::Row;
use crate::query::quote;

/// What `CREATE TABLE` says.
#[derive(Debug, Clone)]
pub struct Definition {
    /// The columns in SQL, which each writer parses for itself.
    pub(crate) columns: String,
    pub schema: Schema,
}

impl Definition {
    /// `columns` is such as `id INT, name STRING`.
    pub fn new(columns: &str) -> Result<Self> {
        let TypeKind::Row(fields) = format!("ROW<{columns}>").parse::<DataType>()?.kind else {
            bail!("`{columns}` is not a list of columns");
        };
        Ok(Self { columns: columns.to_owned(), schema: Schema::new(fields) })
    }

    pub fn key(mut self, names: &[&str]) -> Self {
        self.schema = self.schema.with_primary_keys(names.iter().copied());
        self
    }

    pub fn partition(mut self, names: &[&str]) -> Self {
        self.schema = self.schema.with_partition_keys(names.iter().copied());
        self
    }

    pub fn option(mut self, key: &str, value: &str) -> Self {
        self.schema = self.schema.with_option(key, value);
        self
    }

    pub(crate) fn field(&self, name: &str) -> Result<&Field> {
        let found = self.schema.fields.iter().find(|field| field.name == name);
        found.with_context(|| format!("there is no column `{name}`"))
    }
}

/// A table in the default database of a local warehouse.
#[derive(Debug, Clone)]
pub struct Location {
    pub warehouse: PathBuf,
    pub name: String,
    pub definition: Definition,
}

impl Location {
    pub fn new(warehouse: &Path, name: &str, definition: Definition) -> Self {
        Self { warehouse: warehouse.to_owned(), name: name.to_owned(), definition }
    }

    pub fn folder(&self) -> PathBuf {
        self.warehouse.join("default.db").join(&self.name)
    }
}

/// A row to write, or a row of a changelog.
pub type Change = (RowKind, Row);

/// Values of some partition columns, as text.
pub(crate) type Partition = BTreeMap<String, String>;

#[derive(Debug, Clone)]
pub enum Action {
    Create,
    /// One batch job.
    Write(Vec<Change>),
    Overwrite(Partition, Vec<Change>),
    /// Full compaction; of an append table without buckets, small-file compaction.
    Compact(Partition),
    /// Compaction of what the triggers pick.
    CompactMinor,
    Rescale(u32, Partition),
    /// Sort compaction: the strategy and the columns.
    Sort(String, Vec<String>),
    /// An `UPDATE`, a `DELETE` or a `MERGE`, in which `THIS` stands for the table.
    Edit(String),
    SetOption(String, String),
    ResetOption(String),
    SetDefault(String, String),
}

impl Action {
    /// The statement that does it, where that is the same in every SQL.
    pub(crate) fn statement(&self, table: &str) -> Option<String> {
        Some(match self {
            Self::Edit(statement) => statement.replace("THIS", table),
            Self::SetOption(key, value) => {
                format!("ALTER TABLE {table} SET ({} = {})", quote(key), quote(value))
            }
            Self::ResetOption(key) => format!("ALTER TABLE {table} RESET ({})", quote(key)),
            _ => return None,
        })
    }

    /// The procedure that does it, with the arguments after `table` as SQL constants.
    pub(crate) fn procedure(&self) -> Option<(&'static str, Vec<(&'static str, String)>)> {
        let chosen = |partition: &Partition| {
            let pairs: Vec<String> = partition.iter().map(|(k, v)| format!("{k}={v}")).collect();
            if pairs.is_empty() { "NULL".to_owned() } else { quote(&pairs.join(",")) }
        };
        Some(match self {
            Self::Compact(at) => ("compact", vec![("partitions", chosen(at))]),
            Self::CompactMinor => ("compact", vec![("compact_strategy", quote("minor"))]),
            Self::Rescale(buckets, at) => {
                ("rescale", vec![("bucket_num", buckets.to_string()), ("partition", chosen(at))])
            }
            Self::Sort(strategy, columns) => (
                "compact",
                vec![("order_strategy", quote(strategy)), ("order_by", quote(&columns.join(",")))],
            ),
            Self::SetDefault(column, value) => (
                "alter_column_default_value",
                vec![("column", quote(column)), ("default_value", quote(value))],
            ),
            _ => return None,
        })
    }
}
