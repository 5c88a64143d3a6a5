//! A table's definition.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{Schema as ArrowSchema, SchemaRef};

use super::{DataType, Field, TypeKind};
use crate::error::{Error, Result, suggestion};
use crate::limits::{COLUMNS, NESTING};

/// A table's columns, keys and options.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schema {
    /// The columns, in order.
    pub fields: Vec<Field>,
    /// Names of the partition columns.
    pub partition_keys: Vec<String>,
    /// Names of the primary key's columns; none for an append table.
    pub primary_keys: Vec<String>,
    /// Java Paimon's table options.
    pub options: BTreeMap<String, String>,
    /// The table's comment.
    pub comment: Option<String>,
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Schema")
            .field("fields", &self.fields)
            .field("partition_keys", &self.partition_keys)
            .field("primary_keys", &self.primary_keys)
            .field("options", &crate::secrets::masked_options(&self.options))
            .field("comment", &self.comment)
            .finish()
    }
}

impl Schema {
    /// An unpartitioned append table with default options.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Self {
        Self { fields: fields.into_iter().collect(), ..Self::default() }
    }

    /// Sets the primary key.
    #[must_use]
    pub fn with_primary_keys(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { primary_keys: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the partition columns.
    #[must_use]
    pub fn with_partition_keys(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { partition_keys: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets one option.
    #[must_use]
    pub fn with_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.insert(key.into(), value.into());
        self
    }

    /// The columns as scans return them.
    pub fn to_arrow(&self) -> SchemaRef {
        Arc::new(ArrowSchema::new(self.fields.iter().map(Field::to_arrow).collect::<Vec<_>>()))
    }

    /// From SQL such as `id INT, name STRING`.
    pub(crate) fn of_columns(columns: &str) -> Result<Self> {
        match format!("ROW<{columns}>").parse::<DataType>()?.kind {
            TypeKind::Row(fields) => Ok(Self::new(fields)),
            other => Err(Error::internal(format!("{other} is not a row"))),
        }
    }

    /// The position of a column.
    pub(crate) fn index_of(&self, name: &str) -> Result<usize> {
        self.fields.iter().position(|field| field.name == name).ok_or_else(|| {
            let hint = suggestion(name, self.fields.iter().map(|field| field.name.as_str()));
            Error::invalid(format!("there is no column `{name}`{hint}"))
        })
    }

    pub(crate) fn indices_of(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<usize>> {
        names.into_iter().map(|name| self.index_of(name.as_ref())).collect()
    }

    /// The primary key less the partition columns: what files are sorted by.
    pub(crate) fn trimmed_keys(&self) -> impl Iterator<Item = &String> {
        self.primary_keys.iter().filter(|key| !self.partition_keys.contains(key))
    }
}

impl Field {
    /// Refuses more columns, or deeper ones, than the limits allow.
    pub(crate) fn check_count(columns: &[Self]) -> Result<()> {
        let mut waiting = Vec::from_iter(columns.iter().map(|column| (column, column.kind(), 0)));
        let mut count = columns.len();
        while let Some((column, kind, depth)) = waiting.pop() {
            if depth > NESTING {
                let fault = format!("its type is nested more than {NESTING} deep");
                return Err(Error::invalid(format!("column `{}`: {fault}", column.name)));
            }
            let parts = match kind {
                TypeKind::Row(fields) => {
                    count += fields.len();
                    fields.iter().map(Self::kind).collect()
                }
                TypeKind::Map(key, value) => vec![&key.kind, &value.kind],
                TypeKind::Array(item) | TypeKind::Multiset(item) | TypeKind::Vector(item, _) => {
                    vec![&item.kind]
                }
                _ => Vec::new(),
            };
            waiting.extend(parts.into_iter().map(|part| (column, part, depth + 1)));
        }
        match count <= COLUMNS {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "{count} columns and fields exceed the limit of {COLUMNS}"
            ))),
        }
    }
}
