//! The table as the converters see it.

use anyhow::{Result, anyhow, ensure};
use paimon_core::{Accumulation, MergeRules, RowKind, Schema, TypeKind};

use super::sources::SourceTables;

/// It has no columns while there is no table.
#[derive(Clone, Default)]
pub(super) struct Target {
    pub schema: Schema,
    /// For each column, whether it is of the primary key.
    pub in_key: Vec<bool>,
    /// For each column, whether it is of the key or a partition column. No such one can be retyped,
    /// and a change in one moves the row.
    pub places_row: Vec<bool>,
    pub rules: MergeRules,
    /// Whether some column would count an update's old and new value both.
    pub accumulates: bool,
    pub sources: SourceTables,
    /// The source table, once an event has named it.
    pub followed: Option<String>,
}

/// Columns to add, or to give a wider type.
pub(super) type Growth = Vec<(String, TypeKind)>;

impl Target {
    /// The same source, for a table with this schema.
    pub(super) fn with_schema(&self, schema: &Schema) -> Result<Self> {
        ensure!(
            !schema.options.contains_key("rowkind.field"),
            "a table with 'rowkind.field' would ignore what events do"
        );
        ensure!(
            schema.fields.iter().all(|field| field.name != RowKind::COLUMN),
            "a column named `{}` is not supported",
            RowKind::COLUMN
        );
        let among = |lists: &[&Vec<String>]| -> Vec<bool> {
            let is_listed = |name| lists.iter().any(|list| list.contains(name));
            schema.fields.iter().map(|field| is_listed(&field.name)).collect()
        };
        let rules = MergeRules::of(schema)?;
        Ok(Self {
            schema: schema.clone(),
            in_key: among(&[&schema.primary_keys]),
            places_row: among(&[&schema.primary_keys, &schema.partition_keys]),
            accumulates: rules.accumulations.iter().any(|rule| *rule != Accumulation::None),
            rules,
            sources: self.sources.clone(),
            followed: self.followed.clone(),
        })
    }

    /// The type that a column should become to hold values of `kind`, if it should and can change.
    pub(super) fn widened(&self, column: usize, kind: &TypeKind) -> Option<(String, TypeKind)> {
        let field = &self.schema.fields[column];
        let wider = paimon_files::wider(&field.data_type.kind, kind)?;
        (wider != field.data_type.kind && !self.places_row[column])
            .then(|| (field.name.clone(), wider))
    }

    pub(super) fn no_stored_value(&self, column: usize) -> anyhow::Error {
        anyhow!(
            "column `{}`: the source left the value out as unchanged, and the table has no row to \
             take it from; load that row first, or give the source table REPLICA IDENTITY FULL",
            self.schema.fields[column].name
        )
    }
}
