//! Applies changes to a definition. Fields keep their ids, by which old files are read.

use crate::error::{Error, Result, suggestion};
use crate::options::{TableOptions, with_columns_renamed};
use crate::spec::TableSchema;
use crate::types::convert::rules;
use crate::types::{ColumnPosition, SchemaChange};
use crate::types::{DataType, Field, Schema, TypeKind};

pub(super) struct Evolution<'a> {
    pub schema: Schema,
    /// The old definition with its options following renames, to tell which options were changed.
    pub renamed_only: Schema,
    pub highest_field_id: i32,
    /// The ids of the fields that a new `ROW` type lacks.
    pub left_out: Vec<i32>,
    options: &'a TableOptions,
}

impl<'a> Evolution<'a> {
    pub(super) fn new(old: &TableSchema, options: &'a TableOptions) -> Self {
        let (schema, renamed_only) = (old.definition.clone(), old.definition.clone());
        Self {
            schema,
            renamed_only,
            highest_field_id: old.highest_field_id,
            left_out: Vec::new(),
            options,
        }
    }

    pub(super) fn apply(&mut self, change: &SchemaChange) -> Result<()> {
        use SchemaChange::*;
        let Schema { fields, options, .. } = &mut self.schema;
        match change {
            SetOption { key, value } => drop(options.insert(key.clone(), value.clone())),
            RemoveOption { key } => drop(options.remove(key)),
            SetDefault { column, value } => {
                let position = find(fields, column)?;
                fields[position].default_value = value.clone();
            }
            SetComment { path, comment } if path.is_empty() => {
                self.schema.comment = comment.clone()
            }
            SetComment { path, comment } => {
                let (siblings, position) = field_at(fields, path)?;
                siblings[position].description = comment.clone();
            }
            AddColumn { parent, field, position } => self.add(parent, field, position.as_ref())?,
            DropColumn { path } => {
                self.refuse_key(path, "dropped")?;
                let (siblings, position) = field_at(&mut self.schema.fields, path)?;
                siblings.remove(position);
            }
            RenameColumn { path, name } => self.rename(path, name)?,
            MoveColumn { column, position } => {
                if *position == ColumnPosition::After(column.clone()) {
                    return Err(Error::invalid(format!("`{column}` cannot come after itself")));
                }
                let field = fields.remove(find(fields, column)?);
                fields.insert(slot(fields, position)?, field);
            }
            SetType { path, data_type, keep_nullability } => {
                let old = type_at(fields, path)?.nullable;
                let keeps = *keep_nullability || is_among(path, &self.schema.primary_keys);
                let nullable = if keeps { old } else { data_type.nullable };
                self.retype(path, &data_type.clone().with_nullable(nullable))?;
            }
            SetNullable { path, nullable } => {
                let new = type_at(fields, path)?.clone().with_nullable(*nullable);
                self.retype(path, &new)?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        parent: &[String],
        field: &Field,
        position: Option<&ColumnPosition>,
    ) -> Result<()> {
        let field = self.numbered(field)?;
        let Schema { fields, partition_keys, .. } = &mut self.schema;
        let siblings = fields_at(fields, parent)?;
        refuse_taken(siblings, &field.name)?;
        let precedes_partitions = parent.is_empty() && self.options.add_column_before_partition();
        let is_bound = |other: &Field| precedes_partitions && partition_keys.contains(&other.name);
        let slot = match position {
            Some(position) => slot(siblings, position)?,
            None => siblings.iter().position(is_bound).unwrap_or(siblings.len()),
        };
        siblings.insert(slot, field);
        Ok(())
    }

    fn rename(&mut self, path: &[String], name: &str) -> Result<()> {
        if is_among(path, &self.schema.partition_keys) {
            self.refuse_key(path, "renamed")?;
        }
        let (siblings, position) = field_at(&mut self.schema.fields, path)?;
        refuse_taken(siblings, name)?;
        siblings[position].name = name.to_owned();
        if let [old] = path {
            for schema in [&mut self.schema, &mut self.renamed_only] {
                schema.options =
                    with_columns_renamed(&schema.options, |found| (found == old).then_some(name));
            }
            let keys = self.schema.primary_keys.iter_mut();
            keys.filter(|key| *key == old).for_each(|key| *key = name.to_owned());
        }
        Ok(())
    }

    fn retype(&mut self, path: &[String], new: &DataType) -> Result<()> {
        let old = type_at(&mut self.schema.fields, path)?.clone();
        if old.kind != new.kind {
            self.refuse_key(path, "given another type")?;
        } else if new.nullable && is_among(path, &self.schema.primary_keys) {
            self.refuse_key(path, "made nullable")?;
        }
        let evolved = self.evolved(&old, new);
        *type_at(&mut self.schema.fields, path)? =
            evolved.map_err(|error| error.within(format_args!("column `{}`", path.join("."))))?;
        Ok(())
    }

    /// `new` with the ids of the fields that `old` has too.
    fn evolved(&mut self, old: &DataType, new: &DataType) -> Result<DataType> {
        use TypeKind::{Array, Map, Multiset, Row};
        if old.nullable && !new.nullable && self.options.alter_column_null_to_not_null_disabled() {
            return Err(Error::invalid(
                "it can become NOT NULL only with 'alter-column-null-to-not-null.disabled' = 'false'",
            ));
        }
        let is_same = |left: &DataType, right: &DataType| left.to_string() == right.to_string();
        let kind = match (&old.kind, &new.kind) {
            (Array(old), Array(new)) => Array(Box::new(self.evolved(old, new)?)),
            (Map(key, old), Map(new_key, new)) if is_same(key, new_key) => {
                Map(key.clone(), Box::new(self.evolved(old, new)?))
            }
            (Multiset(key), Multiset(new_key)) if is_same(key, new_key) => Multiset(key.clone()),
            (Row(old), Row(new)) => Row(self.evolved_fields(old, new)?),
            (old, new) => {
                rules::check_change(old, new, !self.options.disable_explicit_type_casting())?;
                new.clone()
            }
        };
        Ok(DataType::new(kind).with_nullable(new.nullable))
    }

    fn evolved_fields(&mut self, old: &[Field], new: &[Field]) -> Result<Vec<Field>> {
        let position = |field: &Field| old.iter().position(|old| old.name == field.name);
        if !new.iter().filter_map(position).is_sorted() {
            return Err(Error::invalid("the fields of a ROW must keep their order"));
        }
        let is_left_out = |old: &&Field| new.iter().all(|new| new.name != old.name);
        self.left_out.extend(old.iter().filter(is_left_out).map(|old| old.id));
        let evolve = |field: &Field| match position(field).map(|position| &old[position]) {
            Some(old) => Ok(Field {
                data_type: self.evolved(&old.data_type, &field.data_type)?,
                description: field.description.clone().or(old.description.clone()),
                ..old.clone()
            }),
            None => self.numbered(field),
        };
        new.iter().map(evolve).collect()
    }

    /// A new field, with ids that no field has ever had.
    fn numbered(&mut self, field: &Field) -> Result<Field> {
        if !field.data_type.nullable {
            return Err(Error::invalid(format!(
                "`{}` cannot be added as NOT NULL, because earlier rows have no value for it",
                field.name
            )));
        }
        let mut field = field.clone();
        let mut number = |field: &mut Field| {
            self.highest_field_id += 1;
            field.id = self.highest_field_id;
        };
        number(&mut field);
        field.data_type.visit_fields(&mut number);
        Ok(field)
    }

    fn refuse_key(&self, path: &[String], change: &str) -> Result<()> {
        let role = if is_among(path, &self.schema.partition_keys) {
            "a partition column"
        } else if is_among(path, &self.schema.primary_keys) {
            "in the primary key"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("`{}` is {role}, so it cannot be {change}", path.join("."))))
    }
}

fn is_among(path: &[String], columns: &[String]) -> bool {
    matches!(path, [column] if columns.contains(column))
}

fn find(fields: &[Field], name: &str) -> Result<usize> {
    fields.iter().position(|field| field.name == name).ok_or_else(|| {
        let hint = suggestion(name, fields.iter().map(|field| field.name.as_str()));
        Error::invalid(format!("there is no column `{name}`{hint}"))
    })
}

fn refuse_taken(fields: &[Field], name: &str) -> Result<()> {
    match fields.iter().any(|field| field.name == name) {
        true => Err(Error::invalid(format!("there is a column `{name}` already"))),
        false => Ok(()),
    }
}

fn slot(fields: &[Field], position: &ColumnPosition) -> Result<usize> {
    match position {
        ColumnPosition::First => Ok(0),
        ColumnPosition::After(name) => Ok(find(fields, name)? + 1),
    }
}

fn type_at<'a>(columns: &'a mut [Field], path: &[String]) -> Result<&'a mut DataType> {
    let (column, steps) = path.split_first().ok_or_else(no_column)?;
    let start = &mut columns[find(columns, column)?].data_type;
    steps.iter().try_fold(start, |outer, step| match (&mut outer.kind, step.as_str()) {
        (TypeKind::Array(inner), "element") | (TypeKind::Map(_, inner), "value") => {
            Ok(&mut **inner)
        }
        (TypeKind::Row(fields), _) => {
            let position = find(fields, step)?;
            Ok(&mut fields[position].data_type)
        }
        _ => Err(Error::invalid(format!("column `{column}` has no part `{step}` that can change"))),
    })
}

fn fields_at<'a>(columns: &'a mut Vec<Field>, path: &[String]) -> Result<&'a mut Vec<Field>> {
    if path.is_empty() {
        return Ok(columns);
    }
    match &mut type_at(columns, path)?.kind {
        TypeKind::Row(fields) => Ok(fields),
        _ => Err(Error::invalid(format!("`{}` is not a ROW", path.join(".")))),
    }
}

/// A field's neighbours, and its position among them.
fn field_at<'a>(
    columns: &'a mut Vec<Field>,
    path: &[String],
) -> Result<(&'a mut Vec<Field>, usize)> {
    let (name, parent) = path.split_last().ok_or_else(no_column)?;
    let siblings = fields_at(columns, parent)?;
    let position = find(siblings, name)?;
    Ok((siblings, position))
}

fn no_column() -> Error {
    Error::invalid("the change names no column")
}
