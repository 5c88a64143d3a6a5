//! Whether stored values mean the same under a column's new type.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{is_null, nullif};

use super::atomic::quoted;
use super::digits::Digits;
use super::evolved::cast_value;
use super::losses::lost_from_text;
use crate::error::{Error, Result};
use crate::types::{Datum, TypeKind, java_text};

/// Takes the same rows as they read before and after a change. `left_out` has the ids of the fields
/// that a new `ROW` type lacks although nobody dropped them.
pub(crate) fn check_unchanged(
    (before, old): (&ArrayRef, &TypeKind),
    (after, new): (&ArrayRef, &TypeKind),
    left_out: &[i32],
) -> Result<()> {
    match (old, new) {
        _ if old == new => Ok(()),
        (TypeKind::Array(old), TypeKind::Array(new)) => check_unchanged(
            (before.as_list::<i32>().values(), &old.kind),
            (after.as_list::<i32>().values(), &new.kind),
            left_out,
        ),
        (TypeKind::Map(_, old), TypeKind::Map(_, new)) => check_unchanged(
            (before.as_map().values(), &old.kind),
            (after.as_map().values(), &new.kind),
            left_out,
        ),
        (TypeKind::Row(old), TypeKind::Row(new)) => {
            let hidden = is_null(before)?;
            for (field, values) in old.iter().zip(before.as_struct().columns()) {
                let values = nullif(values, &hidden)?;
                let checked = match new.iter().position(|new| new.id == field.id) {
                    Some(at) => {
                        let after = (after.as_struct().column(at), new[at].kind());
                        check_unchanged((&values, field.kind()), after, left_out)
                    }
                    None if left_out.contains(&field.id) && values.null_count() < values.len() => {
                        Err(Error::invalid(
                            "the new type lacks it, and only DROP COLUMN gives up stored values",
                        ))
                    }
                    None => Ok(()),
                };
                checked.map_err(|error| error.within(format_args!("field `{}`", field.name)))?;
            }
            Ok(())
        }
        _ => {
            let is_kept =
                |row: usize| is_same(&Datum::at(before, row), old, &Datum::at(after, row), new);
            let changed = (0..before.len()).find(|row| before.is_valid(*row) && !is_kept(*row));
            let Some(row) = changed else { return Ok(()) };
            let becomes = if after.is_null(row) { "NULL".to_owned() } else { quoted(after, row) };
            Err(Error::invalid(format!(
                "the stored value {} would become {becomes} as {new}",
                quoted(before, row)
            )))
        }
    }
}

fn is_same(before: &Datum, old: &TypeKind, after: &Datum, new: &TypeKind) -> bool {
    let text = |value, kind| java_text(value, kind, false).ok().flatten().unwrap_or_default();
    let is_timestamp = |kind: &TypeKind| kind.timestamp_precision().is_some();
    match (before, after) {
        (_, Datum::Null) => false,
        (Datum::Bytes(_), Datum::Bytes(_)) | (Datum::Float(_), Datum::Float(_)) => before == after,
        _ if is_timestamp(old) && is_timestamp(new) => before == after,
        _ if new.is_numeric() && (old.is_numeric() || old.is_text()) => {
            let (was, is) = (text(before, old), text(after, new));
            // A code such as 007 is more than its number.
            let is_padded = matches!(was.trim().as_bytes(), [b'0', b'0'..=b'9', ..]);
            let is_equal = |digits| Digits::parse(&is) == Some(digits);
            was == is || !is_padded && Digits::parse(was.trim()).is_some_and(is_equal)
        }
        _ if old.is_text() => lost_from_text(&text(before, old), new).is_none(),
        _ => cast_value(after.clone(), new, old).as_ref() == Some(before),
    }
}
