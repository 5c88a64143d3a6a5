//! What must change in a table for it to have a source's columns. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use paimon_core::{ColumnPosition, DataType, Field, Schema, SchemaChange, TypeKind};
use paimon_files::wider;

use super::{SourceColumn, SyncRequest, TypeMapping};

#[derive(Default)]
pub(super) struct Evolution {
    pub changes: Vec<SchemaChange>,
    /// Why the stored rows would be wrong after them.
    pub needs_copy: Option<String>,
    /// Whether a column is renamed or dropped.
    pub takes_away: bool,
}

impl Evolution {
    /// `known` has the field of each column's id. The fields among `owned` came from the source, and
    /// are dropped if no column has them.
    pub(super) fn plan(
        request: &SyncRequest,
        schema: &Schema,
        columns: &[SourceColumn],
        known: &[(u32, i32)],
        owned: &BTreeSet<i32>,
    ) -> Self {
        let known = BTreeMap::from_iter(known.iter().copied());
        let taken = BTreeSet::from_iter(known.values());
        let field_of = |column: &SourceColumn| {
            let id = column.id.and_then(|id| known.get(&id));
            let by_id = id.and_then(|id| schema.fields.iter().find(|field| field.id == *id));
            let is_namesake =
                |field: &&Field| field.name == column.name && !taken.contains(&field.id);
            by_id.or_else(|| schema.fields.iter().find(is_namesake))
        };
        let pairs = Vec::from_iter(columns.iter().map(|column| (column, field_of(column))));
        let kept = BTreeSet::from_iter(pairs.iter().filter_map(|(_, field)| Some((*field)?.id)));

        let mut plan = Self::default();
        for field in schema.fields.iter().filter(|field| !kept.contains(&field.id)) {
            let path = vec![field.name.clone()];
            if owned.contains(&field.id) {
                plan.changes.push(SchemaChange::DropColumn { path });
                plan.takes_away = true;
            } else if !field.data_type.nullable && field.default_value.is_none() {
                plan.changes.push(SchemaChange::SetNullable { path, nullable: true });
            }
        }
        plan.rename(&pairs);
        let mut position = ColumnPosition::First;
        for (column, field) in pairs {
            let stays = field.is_some_and(|field| plan.retype(request, schema, field, column));
            if !stays {
                let mut field = column.field();
                field.data_type.nullable = true;
                let (parent, position) = (Vec::new(), Some(position));
                plan.changes.push(SchemaChange::AddColumn { parent, field, position });
            }
            position = ColumnPosition::After(column.name.clone());
        }
        plan
    }

    pub(super) fn adds_any(&self, columns: &[SourceColumn]) -> bool {
        self.changes.iter().any(|change| {
            matches!(change, SchemaChange::AddColumn { field, .. }
                if columns.iter().any(|column| column.name == field.name))
        })
    }

    /// By way of spare names, since two columns may have swapped theirs.
    fn rename(&mut self, pairs: &[(&SourceColumn, Option<&Field>)]) {
        let renamed = pairs.iter().filter_map(|(column, field)| {
            let field = field.filter(|field| field.name != column.name)?;
            Some([field.name.clone(), format!("renamed field {}", field.id), column.name.clone()])
        });
        let renamed = Vec::from_iter(renamed);
        for step in [0, 1] {
            self.changes.extend(renamed.iter().map(|names| SchemaChange::RenameColumn {
                path: vec![names[step].clone()],
                name: names[step + 1].clone(),
            }));
        }
        self.takes_away |= !renamed.is_empty();
    }

    /// Says whether the field stays. If not, it has been dropped, and is to be added anew.
    fn retype(
        &mut self,
        request: &SyncRequest,
        schema: &Schema,
        field: &Field,
        column: &SourceColumn,
    ) -> bool {
        let (old, new) = (&field.data_type.kind, &column.data_type.kind);
        let path = vec![column.name.clone()];
        let kind = match (old, new) {
            (TypeKind::Decimal(..), TypeKind::Decimal(..))
                if request.maps(TypeMapping::DecimalNoChange) =>
            {
                Some(old.clone())
            }
            (TypeKind::Time(old), TypeKind::Time(new)) => Some(TypeKind::Time(*old.max(new))),
            _ => wider(old, new).or_else(|| {
                let becomes_text = matches!(new, TypeKind::Char(_) | TypeKind::VarChar(_));
                (becomes_text && request.maps(TypeMapping::AllowNonStringToString))
                    .then_some(TypeKind::STRING)
            }),
        };
        let Some(kind) = kind else {
            self.needs_copy =
                Some(format!("column `{}` has changed from {old} to {new}", column.name));
            self.changes.push(SchemaChange::DropColumn { path });
            return false;
        };
        // The fields of a `ROW` differ in their ids.
        if kind.to_string() != old.to_string() {
            let (path, data_type) = (path.clone(), DataType::new(kind));
            self.changes.push(SchemaChange::SetType { path, data_type, keep_nullability: true });
        }
        let is_key = schema.primary_keys.contains(&field.name);
        if column.data_type.nullable && !field.data_type.nullable && !is_key {
            self.changes.push(SchemaChange::SetNullable { path, nullable: true });
        }
        true
    }
}

/// Gives a table that exists the options that are asked for.
pub(super) fn option_changes(request: &SyncRequest, schema: &Schema) -> Result<Vec<SchemaChange>> {
    let differs = |(key, value): &(&String, &String)| {
        request.suits(key, schema) && schema.options.get(*key) != Some(value)
    };
    let change = |(key, value): (&String, &String)| {
        ensure!(
            key != "bucket",
            "it exists with another 'bucket'; change that with CALL sys.rescale"
        );
        Ok(SchemaChange::SetOption { key: key.clone(), value: value.clone() })
    };
    request.table_conf.iter().filter(differs).map(change).collect()
}
