//! The table as the converters see it.

use anyhow::{Result, anyhow, ensure};
use paimon_core::foreign::Value;
use paimon_core::{Accumulation, DataType, MergeRules, RowKind, Schema, TypeKind};

use crate::sync::{SourceColumn, SourceTable, TypeMapping};

/// It has no columns while there is no table.
#[derive(Clone, Default)]
pub(crate) struct Target {
    pub schema: Schema,
    /// The columns that events fill. The others are computed, or tell where a row comes from.
    pub filled: Vec<usize>,
    /// For each column, whether it is of the primary key, or one of that is computed from it.
    pub in_key: Vec<bool>,
    /// The same for the key and the partition columns. No such one can be retyped, and a change in
    /// one moves the row.
    pub places_row: Vec<bool>,
    pub rules: MergeRules,
    /// Whether some column would count an update's old and new value both.
    pub accumulates: bool,
    /// The source's key, if that is known and does not tell the table's.
    pub narrower_key: Option<Vec<String>>,
    /// Columns that were added, and whose older rows await their default. An event that declares
    /// one counts as a growth.
    pub unfilled: Vec<usize>,
    /// For the events from before these columns were added.
    pub defaults: Vec<(usize, Value<'static>)>,
    pub mappings: Vec<TypeMapping>,
    /// Whether a new column is text if its times may be too fine for `TIME`.
    pub spells_fine_times: bool,
}

/// Columns to add, or to give a wider type.
pub(crate) type Growth = Vec<(String, TypeKind)>;

impl Target {
    /// `origin` gives the column of the events that a column is, or is computed from.
    pub(crate) fn of(schema: &Schema, origin: impl Fn(&str) -> Option<String>) -> Result<Self> {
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
            let listed =
                Vec::from_iter(lists.iter().copied().flatten().filter_map(|it| origin(it)));
            schema.fields.iter().map(|field| listed.contains(&field.name)).collect()
        };
        let name = |column: &usize| &schema.fields[*column].name;
        let is_filled = |column: &usize| origin(name(column)).as_ref() == Some(name(column));
        let rules = MergeRules::of(schema)?;
        Ok(Self {
            schema: schema.clone(),
            filled: (0..schema.fields.len()).filter(is_filled).collect(),
            in_key: among(&[&schema.primary_keys]),
            places_row: among(&[&schema.primary_keys, &schema.partition_keys]),
            accumulates: rules.accumulations.iter().any(|rule| *rule != Accumulation::None),
            rules,
            ..Self::default()
        })
    }

    /// The source's table that the converted rows are of, once it has grown.
    pub(crate) fn declaration(&self, growth: Growth, key: Vec<String>) -> SourceTable {
        let column = |name, data_type| SourceColumn { id: None, name, data_type, comment: None };
        let fields = self.filled.iter().map(|at| &self.schema.fields[*at]);
        let mut columns =
            Vec::from_iter(fields.map(|it| column(it.name.clone(), it.data_type.clone())));
        for (name, kind) in growth {
            match columns.iter_mut().find(|column| column.name == name) {
                Some(known) => known.data_type.kind = kind,
                None => columns.push(column(name, DataType::new(kind))),
            }
        }
        SourceTable { columns, key, ..SourceTable::default() }
    }

    /// The type of a new column.
    pub(super) fn mapped(&self, kind: TypeKind, is_fine_time: bool) -> TypeKind {
        match kind {
            _ if self.mappings.contains(&TypeMapping::ToString) => TypeKind::STRING,
            _ if !(is_fine_time && self.spells_fine_times) => kind,
            TypeKind::Array(_) => TypeKind::Array(Box::new(DataType::new(TypeKind::STRING))),
            _ => TypeKind::STRING,
        }
    }

    /// The type that a column should become to hold values of `kind`, if it should and can change.
    pub(super) fn widened(&self, column: usize, kind: &TypeKind) -> Option<(String, TypeKind)> {
        let field = &self.schema.fields[column];
        let is_fixed = self.places_row[column]
            || matches!(field.data_type.kind, TypeKind::Decimal(..))
                && self.mappings.contains(&TypeMapping::DecimalNoChange);
        let wider = paimon_files::wider(&field.data_type.kind, kind)?;
        (wider != field.data_type.kind && !is_fixed).then(|| (field.name.clone(), wider))
    }
}

/// Makes the types of a new table's key and partition columns ones that need never be widened.
pub(crate) fn settle_keys<'a>(
    columns: &mut Growth,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    for name in names {
        let found = columns.iter_mut().find(|(known, _)| known == name);
        let lacks = || anyhow!("it has no value for `{name}`, which the new table needs");
        if let (_, kind @ TypeKind::VarChar(_)) = found.ok_or_else(lacks)? {
            *kind = TypeKind::STRING;
        }
    }
    Ok(())
}
