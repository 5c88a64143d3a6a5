//! DuckDB's names match in any letter case, and Paimon's are stored in one.

use paimon_core::{DataType, Field, Result, TypeKind};

use crate::invalid;

/// The stored name that is meant. One that is spelled exactly so comes first.
pub(crate) fn matching<'a>(
    given: &str,
    stored: impl IntoIterator<Item = &'a String>,
) -> Result<Option<&'a String>> {
    let alike = Vec::from_iter(stored.into_iter().filter(|name| name.eq_ignore_ascii_case(given)));
    match (alike.iter().find(|name| **name == given), &alike[..]) {
        (Some(name), _) | (None, [name]) => Ok(Some(name)),
        (None, [one, other, ..]) => {
            Err(invalid(format!("`{given}` may be `{one}` or `{other}`; spell it as one of them")))
        }
        (None, []) => Ok(None),
    }
}

/// As it is stored, or else as given, for core to refuse.
pub(crate) fn spelled<'a>(
    given: &str,
    stored: impl IntoIterator<Item = &'a String>,
) -> Result<String> {
    Ok(matching(given, stored)?.map_or(given, String::as_str).to_owned())
}

/// The path of a column or a field as it is stored, and whether there is one.
pub(crate) fn stored_path(fields: &[Field], path: &[String]) -> Result<(Vec<String>, bool)> {
    let table = DataType::new(TypeKind::Row(fields.to_vec()));
    let (mut stored, mut within) = (Vec::new(), Some(&table));
    for step in path {
        let (name, inner) = match within.map(|data_type| &data_type.kind) {
            Some(TypeKind::Row(fields)) => {
                let name = spelled(step, fields.iter().map(|field| &field.name))?;
                let found = fields.iter().find(|field| field.name == name);
                (name, found.map(|field| &field.data_type))
            }
            Some(TypeKind::Array(inner) | TypeKind::Map(_, inner)) => {
                (step.to_ascii_lowercase(), Some(inner.as_ref()))
            }
            _ => (step.clone(), None),
        };
        stored.push(name);
        within = inner;
    }
    Ok((stored, within.is_some()))
}
