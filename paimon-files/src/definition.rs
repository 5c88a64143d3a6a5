//! The table that rows are loaded into, as a user describes it.

use std::collections::BTreeMap;

use paimon_core::{Identifier, Result, Schema};

use crate::invalid;

/// What a table gets if it has to be created, and must have if it exists.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TableDefinition {
    /// The columns of its primary key.
    pub primary_key: Vec<String>,
    /// Its partition columns.
    pub partition_by: Vec<String>,
    /// Its options, such as `bucket`.
    pub options: BTreeMap<String, String>,
}

impl TableDefinition {
    /// Gives the keys and options to a schema that has its columns.
    pub fn define(&self, mut schema: Schema) -> Schema {
        let name = |typed: &String| {
            column_named(&schema, typed)
                .map_or_else(|| typed.clone(), |at| schema.fields[at].name.clone())
        };
        let [keys, partitions] =
            [&self.primary_key, &self.partition_by].map(|names| names.iter().map(name).collect());
        (schema.primary_keys, schema.partition_keys) = (keys, partitions);
        schema.options.extend(self.options.clone());
        schema
    }

    /// Fails unless the table `name`, which has `schema`, is as defined here.
    pub fn check(&self, name: &Identifier, schema: &Schema) -> Result<()> {
        let asked = self.define(Schema::new(schema.fields.clone()));
        for (flag, asked, actual) in [
            ("--primary-key", &asked.primary_keys, &schema.primary_keys),
            ("--partition-by", &asked.partition_keys, &schema.partition_keys),
        ] {
            let is_same =
                asked.len() == actual.len() && actual.iter().all(|name| asked.contains(name));
            if !asked.is_empty() && !is_same {
                let (asked, actual) = (asked.join(", "), actual.join(", "));
                return Err(invalid(format!(
                    "{flag} is ({asked}), but table {name} exists with ({actual})"
                )));
            }
        }
        match asked.options.iter().find(|&(key, value)| schema.options.get(key) != Some(value)) {
            Some((key, _)) => Err(invalid(format!(
                "table {name} exists without this value of '{key}'; change it with ALTER TABLE"
            ))),
            None => Ok(()),
        }
    }
}

/// The column of that name, or else the only one that differs just in case or in `_` for a space.
pub fn column_named(schema: &Schema, name: &str) -> Option<usize> {
    let folded = |name: &str| name.trim().to_lowercase().replace([' ', '-'], "_");
    let names = || schema.fields.iter().map(|field| field.name.as_str());
    names().position(|known| known == name).or_else(|| {
        let name = folded(name);
        let mut alike = names().enumerate().filter(|(_, known)| folded(known) == name);
        alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
    })
}
