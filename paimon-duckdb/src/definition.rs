//! `CREATE TABLE` and `ALTER TABLE` in Paimon's terms, and a table's definition in DuckDB's.

use arrow::datatypes::Schema as ArrowSchema;
use paimon_core::{Field, Result, Schema, SchemaChange, masked_options};

use crate::arguments::{options_of, pairs_of};
use crate::bridge::ffi::{Alteration, AlterationKind, Column, Constant, Definition, Pair};
use crate::names::{spelled, stored_path};
use crate::{invalid, unsupported};

pub(crate) fn of_schema(schema: &Schema) -> Result<Definition> {
    let column = |field: &Field| {
        Ok(Column {
            name: field.name.clone(),
            not_null: !field.data_type.nullable,
            // A default that cannot be read stops writes, and must not stop reads.
            default_value: Constant::of(field.default_literal().ok().flatten()),
            comment: field.description.clone().unwrap_or_default(),
        })
    };
    Ok(Definition {
        name: String::new(),
        columns: schema.fields.iter().map(column).collect::<Result<_>>()?,
        primary_key: schema.primary_keys.clone(),
        partition_by: schema.partition_keys.clone(),
        options: pairs_of(masked_options(&schema.options)),
        comment: schema.comment.clone().unwrap_or_default(),
    })
}

pub(crate) fn to_schema(definition: &Definition, types: &ArrowSchema) -> Result<Schema> {
    let mut fields = Vec::new();
    for (column, typed) in definition.columns.iter().zip(types.fields()) {
        let mut field = Field::from_arrow(typed)?;
        field.data_type.nullable = !column.not_null;
        field.default_value = column.default_value.text().map(stored_default);
        fields.push(field);
    }
    let stored = |names: &[String]| -> Result<Vec<String>> {
        names.iter().map(|name| spelled(name, fields.iter().map(|field| &field.name))).collect()
    };
    let (key, partition) = (stored(&definition.primary_key)?, stored(&definition.partition_by)?);
    let mut schema = Schema::new(fields).with_primary_keys(key).with_partition_keys(partition);
    schema.options = options_of(&definition.options);
    Ok(schema)
}

/// `types` has the one column that is added or retyped.
pub(crate) fn to_changes(
    schema: &Schema,
    alteration: &Alteration,
    types: &ArrowSchema,
) -> Result<Vec<SchemaChange>> {
    let (path, exists) = stored_path(&schema.fields, &alteration.path)?;
    let (text, options) = (alteration.text.text(), alteration.options.iter().cloned());
    let typed =
        || Field::from_arrow(types.fields().first().ok_or_else(|| invalid("no type is given"))?);
    // DuckDB could not tell it from a neighbour that differs in letter case alone.
    let neighbour = |parent: &[String], name: &String| {
        let (path, exists) =
            stored_path(&schema.fields, &[parent, std::slice::from_ref(name)].concat())?;
        Ok::<_, paimon_core::Error>(exists.then_some(path))
    };
    let taken = |path: &[String]| invalid(format!("column `{}` already exists", path.join(".")));
    Ok(vec![match alteration.kind {
        AlterationKind::AddColumn => {
            let field = typed()?;
            match neighbour(&path, &field.name)? {
                Some(_) if alteration.is_lenient => return Ok(Vec::new()),
                Some(other) => return Err(taken(&other)),
                None if text.is_some() => return Err(unsupported(DEFAULT_OF_NEW_COLUMN)),
                None => SchemaChange::AddColumn { parent: path, field, position: None },
            }
        }
        AlterationKind::DropColumn if !exists && alteration.is_lenient => return Ok(Vec::new()),
        AlterationKind::DropColumn => SchemaChange::DropColumn { path },
        AlterationKind::RenameColumn => {
            let name = text.unwrap_or_default();
            match neighbour(path.split_last().map_or(&[][..], |(_, parent)| parent), &name)? {
                Some(other) if other != path => return Err(taken(&other)),
                _ => SchemaChange::RenameColumn { path, name },
            }
        }
        AlterationKind::SetType => {
            SchemaChange::SetType { path, data_type: typed()?.data_type, keep_nullability: true }
        }
        AlterationKind::SetNotNull => SchemaChange::SetNullable { path, nullable: false },
        AlterationKind::DropNotNull => SchemaChange::SetNullable { path, nullable: true },
        AlterationKind::SetDefault => match <[_; 1]>::try_from(path) {
            Ok([column]) => SchemaChange::SetDefault { column, value: text.map(stored_default) },
            Err(_) => return Err(unsupported("in Paimon only a whole column has a default")),
        },
        AlterationKind::SetComment => SchemaChange::SetComment { path, comment: text },
        AlterationKind::SetOptions => {
            return Ok(options
                .map(|Pair { key, value }| SchemaChange::SetOption { key, value })
                .collect());
        }
        _ => {
            return Ok(options
                .map(|Pair { key, .. }| SchemaChange::RemoveOption { key })
                .collect());
        }
    }])
}

const DEFAULT_OF_NEW_COLUMN: &str = "ADD COLUMN takes no DEFAULT, since Paimon's old rows would \
    be null there; add the column, UPDATE it, and then SET DEFAULT";

/// Paimon takes one pair of quotes off a default.
fn stored_default(text: String) -> String {
    if text.is_empty() || text.starts_with('\'') { format!("'{text}'") } else { text }
}
