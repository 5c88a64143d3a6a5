//! The table as the converters see it.

use anyhow::{Result, ensure};
use paimon_core::{RowKind, Schema, TypeKind};

/// It has no columns while there is no table.
#[derive(Default)]
pub(super) struct Target {
    pub schema: Schema,
    /// For each column, whether it is of the key or a partition column. No such one can be retyped,
    /// and a change in one moves the row.
    pub places_row: Vec<bool>,
    /// Whether the table keeps an update's old row, or subtracts it.
    pub keeps_before: bool,
    pub needs_before: bool,
}

/// Columns to add, or to give a wider type.
pub(super) type Growth = Vec<(String, TypeKind)>;

impl Target {
    pub(super) fn of(schema: &Schema) -> Result<Self> {
        let option = |key: &str| schema.options.get(key).map(|value| value.to_ascii_lowercase());
        ensure!(
            option("rowkind.field").is_none(),
            "a table with 'rowkind.field' would ignore what events do"
        );
        ensure!(
            schema.fields.iter().all(|field| field.name != RowKind::COLUMN),
            "a column named `{}` is not supported",
            RowKind::COLUMN
        );
        let places_row =
            |name| schema.primary_keys.contains(name) || schema.partition_keys.contains(name);
        let engine = option("merge-engine").unwrap_or("deduplicate".into());
        let needs_before = engine == "aggregation";
        let logs_input =
            engine == "deduplicate" && option("changelog-producer").is_some_and(|p| p == "input");
        Ok(Self {
            schema: schema.clone(),
            places_row: schema.fields.iter().map(|field| places_row(&field.name)).collect(),
            keeps_before: needs_before || logs_input,
            needs_before,
        })
    }

    /// The type that a column should become to hold values of `kind`, if it should and can change.
    pub(super) fn widened(&self, column: usize, kind: &TypeKind) -> Option<(String, TypeKind)> {
        let field = &self.schema.fields[column];
        let wider = paimon_files::wider(&field.data_type.kind, kind)?;
        (wider != field.data_type.kind && !self.places_row[column])
            .then(|| (field.name.clone(), wider))
    }
}
