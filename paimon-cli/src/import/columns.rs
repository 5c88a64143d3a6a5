//! Which column of the table each column of a file goes into.

use anyhow::{Result, bail, ensure};
use paimon_core::{DataType, Error, Field, RowKind, Schema, TypeKind};
use paimon_files::{InputFile, Role, TableDefinition, column_named};

/// The columns of all files, in types that hold the values of all, with the flags' keys.
pub(super) fn of_new_table(
    files: &[InputFile],
    definition: &TableDefinition,
    as_text: &[String],
) -> Result<Schema> {
    let role = |schema: &Schema, column: usize| {
        let is_among =
            |names: &[String]| names.iter().any(|name| column_named(schema, name) == Some(column));
        let options = definition.options.iter();
        let of_options =
            options.filter(|(key, _)| ["primary-key", "partition"].contains(&key.as_str()));
        let of_options =
            Vec::from_iter(of_options.flat_map(|(_, names)| names.split(',').map(Into::into)));
        if is_among(as_text) {
            Role::Text
        } else if [&definition.primary_key, &definition.partition_by, &of_options]
            .iter()
            .any(|names| is_among(names))
        {
            Role::Key
        } else {
            Role::Value
        }
    };
    let refuse = |doubt: Error| {
        Err(Error::new(doubt.kind(), format!("{doubt}; --text keeps a column as it is written")))
    };
    let schema = paimon_files::common_columns(files, column_named, role, refuse)?;
    if let Some(name) = as_text.iter().find(|name| column_named(&schema, name).is_none()) {
        bail!("--text names `{name}`, which no file has");
    }
    ensure!(!schema.fields.is_empty(), "the files are empty, so they give a new table no columns");
    Ok(definition.define(schema))
}

/// For each column of the file, the field that it fills. A field is `NOT NULL` if a value must be given.
pub(super) fn targets(
    file: &InputFile,
    schema: &Schema,
    ignores_extra: bool,
) -> Result<Vec<Option<Field>>> {
    let label = format!("file '{}'", file.path().display());
    // As a query without rows prints its JSON.
    if file.names().is_empty() {
        return Ok(Vec::new());
    }
    // A row that deletes needs only its key. The write refuses the nulls of other rows.
    let may_delete = file.names().iter().any(|name| name == RowKind::COLUMN)
        && column_named(schema, RowKind::COLUMN).is_none()
        || schema.options.contains_key("rowkind.field");
    let is_needed = |field: &Field| {
        field.default_value.is_none()
            && (!field.data_type.nullable && (!may_delete || field.name == RowKind::COLUMN)
                || schema.primary_keys.contains(&field.name))
    };
    let mut targets: Vec<Option<Field>> = Vec::new();
    let has = |targets: &[Option<Field>], name: &str| {
        targets.iter().flatten().any(|field| field.name == name)
    };
    for name in file.names() {
        let mut field = match column_named(schema, name) {
            Some(column) => schema.fields[column].clone(),
            // As `paimon tail` prints it.
            None if name == RowKind::COLUMN => {
                Field::new(name, DataType::new(TypeKind::STRING).with_nullable(false))
            }
            None if ignores_extra => {
                targets.push(None);
                continue;
            }
            None => {
                let known = Vec::from_iter(schema.fields.iter().map(|field| field.name.as_str()))
                    .join(", ");
                bail!(
                    "{label}: the table has no column `{name}`, only {known}; add it, or give --ignore-extra-columns"
                )
            }
        };
        ensure!(!has(&targets, &field.name), "{label}: two columns would go into `{}`", field.name);
        field.data_type.nullable = !is_needed(&field);
        targets.push(Some(field));
    }
    ensure!(targets.iter().any(Option::is_some), "{label}: it has none of the table's columns");
    for field in schema.fields.iter().filter(|field| !has(&targets, &field.name)) {
        ensure!(
            !is_needed(field),
            "{label}: it has no column `{}`, which cannot be null",
            field.name
        );
        if field.default_value.is_none() && schema.primary_keys.is_empty() {
            tracing::warn!(
                "{label}: it has no column `{}`, so its rows have null there",
                field.name
            );
        }
    }
    Ok(targets)
}
