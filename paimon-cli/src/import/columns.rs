//! Which column of the table each column of a file goes into.

use anyhow::{Context, Result, bail, ensure};
use paimon_core::{DataType, Field, RowKind, Schema, TypeKind};

use super::source::Source;
use crate::flags::column_named;

/// The columns of all files, in types that hold the values of all.
pub(super) fn of_new_table(sources: &[Source], as_text: &[String]) -> Result<Schema> {
    let text_field = |name: &String| Field::new(name, DataType::new(TypeKind::STRING));
    let mut schema = Schema::default();
    for source in sources {
        source.confirm_names()?;
        let new: Vec<_> =
            source.names.iter().filter(|name| column_named(&schema, name).is_none()).collect();
        schema.fields.extend(new.into_iter().map(text_field));
    }
    let as_text = as_text.iter().map(|name| {
        column_named(&schema, name)
            .with_context(|| format!("--text names `{name}`, which no file has"))
    });
    let as_text = as_text.collect::<Result<Vec<_>>>()?;
    let mut kinds: Vec<Option<TypeKind>> = vec![None; schema.fields.len()];
    for source in sources {
        for (index, name) in source.names.iter().enumerate() {
            let Some(column) = column_named(&schema, name).filter(|at| !as_text.contains(at))
            else {
                continue;
            };
            kinds[column] = match (kinds[column].take(), source.kind(index)?) {
                (Some(known), Some(kind)) => paimon_files::wider(&known, &kind).or_else(|| {
                    tracing::warn!(
                        "{}: column `{name}` is {kind} after {known}, so it becomes text",
                        source.label
                    );
                    Some(TypeKind::STRING)
                }),
                (known, kind) => known.or(kind),
            };
        }
    }
    for (field, kind) in schema.fields.iter_mut().zip(kinds) {
        field.data_type.kind = kind.unwrap_or(TypeKind::STRING);
    }
    Ok(schema)
}

/// For each column of the file, the field that it fills. A field is `NOT NULL` if a value must be given.
pub(super) fn targets(
    source: &Source,
    schema: &Schema,
    ignores_extra: bool,
) -> Result<Vec<Option<Field>>> {
    let label = &source.label;
    let is_needed = |field: &Field| {
        field.default_value.is_none()
            && (!field.data_type.nullable || schema.primary_keys.contains(&field.name))
    };
    let mut targets: Vec<Option<Field>> = Vec::new();
    let has = |targets: &[Option<Field>], name: &str| {
        targets.iter().flatten().any(|field| field.name == name)
    };
    for name in &source.names {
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
        if field.default_value.is_none() {
            tracing::warn!(
                "{label}: it has no column `{}`, so its rows have null there",
                field.name
            );
        }
    }
    Ok(targets)
}
