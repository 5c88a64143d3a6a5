//! Converts `ROW` values, and decides which given field goes where.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, NullArray, StructArray};
use arrow::buffer::NullBuffer;

use super::{Fit, convert};
use crate::error::{Error, Result, suggestion};
use crate::types::{DataType, Field, TypeKind};

/// How SQL's `ROW(1, 2)` names its fields.
const SQL_NAMES: (&str, usize) = ("c", 0);
/// The stem and first number of the names that DataFusion, DuckDB, Flink, Polars, Spark and NumPy
/// make up for fields that have none.
const MADE_UP_NAMES: [(&str, usize); 7] =
    [SQL_NAMES, ("element", 1), ("EXPR$", 0), ("field_", 0), ("col", 1), ("_", 1), ("f", 0)];

pub(super) fn row(
    array: &StructArray,
    stored: Option<&DataType>,
    fields: &[Field],
    parent_nulls: Option<&NullBuffer>,
    fit: Fit,
) -> Result<ArrayRef> {
    let nulls = NullBuffer::union(array.nulls(), parent_nulls);
    let sources: Vec<(Option<&ArrayRef>, Option<&DataType>)> = match stored.map(|t| &t.kind) {
        Some(TypeKind::Row(old)) => {
            let source = |field: &Field| match old.iter().find(|old| old.id == field.id) {
                Some(old) => (array.column_by_name(&old.name), Some(&old.data_type)),
                None => (None, None),
            };
            fields.iter().map(source).collect()
        }
        _ => {
            let positions = positions(&array.column_names(), fields, fit)?;
            positions.into_iter().map(|at| (at.map(|at| array.column(at)), None)).collect()
        }
    };
    let absent: ArrayRef = Arc::new(NullArray::new(array.len()));
    let children = fields.iter().zip(sources).map(|(field, (child, stored))| {
        convert(child.unwrap_or(&absent), stored, &field.data_type, nulls.as_ref(), fit)
            .map_err(|error| error.within(format_args!("field `{}`", field.name)))
    });
    let children = children.collect::<Result<_>>()?;
    let fields = fields.iter().map(Field::to_arrow).collect();
    Ok(Arc::new(StructArray::try_new(fields, children, nulls)?))
}

pub(super) fn are_made_up(names: &[&str]) -> bool {
    !names.is_empty() && MADE_UP_NAMES.into_iter().any(|style| are_numbered(names, style))
}

fn are_numbered(names: &[&str], (stem, first): (&str, usize)) -> bool {
    names.iter().zip(first..).all(|(name, number)| *name == format!("{stem}{number}"))
}

/// For each field, which of the given ones fills it.
///
/// They match by name, in any letter case that leaves no doubt. Made-up names go by position, and
/// in SQL so does a row that shares no name with the type.
fn positions(names: &[&str], fields: &[Field], fit: Fit) -> Result<Vec<Option<usize>>> {
    let field_named = |name: &str| {
        fields.iter().position(|field| field.name == name).or_else(|| {
            let lower = name.to_lowercase();
            let mut alike = (0..fields.len()).filter(|at| fields[*at].name.to_lowercase() == lower);
            alike.next().filter(|_| alike.next().is_none())
        })
    };
    let targets = Vec::from_iter(names.iter().map(|name| field_named(name)));
    let shares_none = targets.iter().all(Option::is_none);
    let by_position = match fit {
        Fit::Assignment => shares_none || are_numbered(names, SQL_NAMES),
        Fit::Exact => shares_none && are_made_up(names),
    };
    if by_position && names.len() == fields.len() {
        return Ok((0..fields.len()).map(Some).collect());
    }
    let mut positions = vec![None; fields.len()];
    for (at, (name, target)) in names.iter().zip(targets).enumerate() {
        let kind = || TypeKind::Row(fields.to_vec());
        let fault = match target {
            Some(target) if positions[target].replace(at).is_none() => continue,
            Some(target) => format!("field `{}` is given twice", fields[target].name),
            None if shares_none && are_made_up(names) => {
                format!("a row of {} values does not fit {}", names.len(), kind())
            }
            None => {
                let hint = suggestion(name, fields.iter().map(|field| field.name.as_str()));
                format!("the field `{name}` does not fit {}{hint}", kind())
            }
        };
        return Err(Error::invalid(fault));
    }
    Ok(positions)
}
