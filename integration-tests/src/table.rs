//! A table under test, and what a writer can do to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use paimon_core::{DataType, Field, RowKind, Schema, TypeKind};

use crate::Row;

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
    SetOption(String, String),
    ResetOption(String),
    SetDefault(String, String),
}
