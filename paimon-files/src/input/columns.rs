//! The columns of several files together.

use paimon_core::{DataType, Error, Field, Result, Schema, TypeKind};

use super::{Contents, InputFile};
use crate::wider;

/// What a column is for, which bears on its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It gets the narrowest type that holds its values.
    Value,
    /// It tells rows or partitions apart, so `3.1` and `3.10` must stay two values.
    Key,
    /// It is text, whatever it looks like.
    Text,
}

/// The columns of all files, in types that hold the values of all.
///
/// `find` matches a name with a column, and `role` gets a column's position. If a text file's
/// values can be read in two ways, `on_doubt` fails, or else lets the column be text.
pub fn common_columns(
    files: &[InputFile],
    find: impl Fn(&Schema, &str) -> Option<usize>,
    role: impl Fn(&Schema, usize) -> Role,
    on_doubt: impl Fn(Error) -> Result<()>,
) -> Result<Schema> {
    let text_field = |name: &String| Field::new(name, DataType::new(TypeKind::STRING));
    let mut schema = Schema::default();
    for file in files {
        if let Contents::Text(text) = &file.contents {
            text.confirm_header()?;
        }
        let new = Vec::from_iter(file.names.iter().filter(|name| find(&schema, name).is_none()));
        schema.fields.extend(new.into_iter().map(text_field));
    }
    let roles = Vec::from_iter((0..schema.fields.len()).map(|column| role(&schema, column)));
    let mut kinds: Vec<Option<TypeKind>> = vec![None; schema.fields.len()];
    for file in files {
        if let Contents::Text(text) = &file.contents
            && roles.iter().any(|role| *role != Role::Text)
        {
            text.confirm_first_row()?;
        }
        for (index, name) in file.names.iter().enumerate() {
            let Some(column) = find(&schema, name).filter(|at| roles[*at] != Role::Text) else {
                continue;
            };
            let kind = match (file.kind(index, roles[column]), &file.contents) {
                (Err(doubt), Contents::Text(_)) => {
                    on_doubt(doubt).map(|()| Some(TypeKind::STRING))?
                }
                (kind, _) => kind?,
            };
            kinds[column] = match (kinds[column].take(), kind) {
                (Some(known), Some(kind)) => wider(&known, &kind).or_else(|| {
                    if known != TypeKind::STRING && index < file.own_columns() {
                        let path = file.path.display();
                        tracing::warn!(
                            "file '{path}': column `{name}` is {kind} after {known}, so it becomes text"
                        );
                    }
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
