//! Whether SQL's `UPDATE` and `DELETE`, written as `+U` and `-D` rows, have their full effect.

use arrow::array::{Array, ArrayRef, new_null_array};

use super::Folder;
use super::function::{Function, Pick};
use crate::error::{Error, Result};
use crate::options::{MergeEngine, TableOptions};
use crate::types::{RowKind, Schema};

/// Refuses an `UPDATE` of `columns` that the table's engine would swallow or distort.
pub(crate) fn check_update(
    schema: &Schema,
    options: &TableOptions,
    columns: &[String],
) -> Result<()> {
    let refuse = |reason: &str| Err(refusal("UPDATE", reason));
    match options.merge_engine() {
        _ if schema.primary_keys.is_empty() => return refuse("the table has no primary key"),
        MergeEngine::FirstRow => return refuse("a first-row table keeps each key's first row"),
        MergeEngine::Aggregation => {
            return refuse("an aggregation table would add the new row to the old one");
        }
        MergeEngine::PartialUpdate if options.rowkind_field().is_some() => {
            return refuse(OWN_KINDS);
        }
        MergeEngine::Deduplicate | MergeEngine::PartialUpdate => {}
    }
    for name in columns {
        schema.index_of(name)?;
        let reason = if schema.primary_keys.contains(name) {
            "is in the primary key; delete the row and insert another"
        } else if schema.partition_keys.contains(name) {
            "is a partition column; delete the row and insert another"
        } else if options.sequence_field().contains(name) {
            "is in 'sequence.field', so a change could make the new row lose to the old one"
        } else if options.rowkind_field() == Some(name) {
            "is the 'rowkind.field'"
        } else {
            continue;
        };
        return refuse(&format!("column `{name}` {reason}"));
    }
    for column in Folder::new(schema, options)?.iter().flat_map(|folder| &folder.columns) {
        let (name, is_set) = (&column.name, columns.contains(&column.name));
        let function = column.aggregate.as_deref().unwrap_or_default();
        match column.function {
            Function::Pick(Pick::Ordering) if is_set => {
                return refuse(&format!(
                    "column `{name}` orders a sequence group, so a change could make the new row \
                     lose to the old one"
                ));
            }
            Function::Pick(Pick::First | Pick::FirstNonNull) | Function::Extreme(_) if is_set => {
                return refuse(&format!("column `{name}` keeps its {function}"));
            }
            Function::Pick(_) | Function::Extreme(_) => {}
            _ => return refuse(&format!("{function} would count column `{name}` a second time")),
        }
    }
    Ok(())
}

/// Refuses the whole new `rows` of an `UPDATE` of `columns` if some value would not be stored.
pub(crate) fn check_updated_rows(
    schema: &Schema,
    options: &TableOptions,
    columns: &[String],
    rows: &[ArrayRef],
) -> Result<()> {
    let folder = Folder::new(schema, options)?;
    for position in schema.indices_of(columns)? {
        let field = &schema.fields[position];
        let refuse = |reason| Err(refusal("UPDATE", &format!("column `{}` {reason}", field.name)));
        let has_null = rows[position].null_count() > 0;
        if has_null && field.default_value.is_some() {
            return refuse("would get its default instead of NULL");
        }
        let Some(folder) = &folder else { continue };
        let column = &folder.columns[position];
        if has_null && matches!(column.function, Function::Pick(Pick::LastNonNull)) {
            return refuse("cannot be set to NULL, which to partial-update means no change");
        }
        let ordering = column.group.map(|group| &folder.sequence_groups[group].ordering);
        if ordering.is_some_and(|ordering| some_row_lacks(ordering, rows)) {
            return refuse("is in a sequence group whose ordering columns are null in some row");
        }
    }
    Ok(())
}

/// Refuses a `DELETE` where a `-D` row does not remove its key.
pub(crate) fn check_delete(schema: &Schema, options: &TableOptions) -> Result<()> {
    let refuse = |reason| Err(refusal("DELETE", reason));
    if schema.primary_keys.is_empty() {
        return refuse("the table has no primary key");
    }
    if options.merge_engine() == MergeEngine::FirstRow {
        return refuse("a first-row table keeps each key's first row");
    }
    if options.ignore_delete() {
        return refuse("the table has 'ignore-delete' = 'true'");
    }
    if options.rowkind_field().is_some() {
        return refuse(OWN_KINDS);
    }
    let Some(folder) = Folder::new(schema, options)? else { return Ok(()) };
    if folder.deletes.remove_row || folder.sequence_groups.iter().any(|group| group.removes_row) {
        return folder.check_retraction(RowKind::Delete);
    }
    refuse(match folder.engine {
        MergeEngine::Aggregation => {
            "an aggregation table removes rows only with 'aggregation.remove-record-on-delete'"
        }
        _ => {
            "a partial-update table removes rows only with 'partial-update.remove-record-on-delete' \
             or 'partial-update.remove-record-on-sequence-group'"
        }
    })
}

/// The values of the `-D` rows that remove the whole old `rows`.
///
/// `partial-update` and `aggregation` go on from a delete's values when its key is inserted again,
/// so every value that the delete can do without is cleared.
pub(crate) fn rows_to_delete(
    schema: &Schema,
    options: &TableOptions,
    rows: &[ArrayRef],
) -> Result<Vec<ArrayRef>> {
    let Some(folder) = Folder::new(schema, options)? else { return Ok(rows.to_vec()) };
    let removers = folder.sequence_groups.iter().filter(|group| group.removes_row);
    let mut needed: Vec<usize> = removers.flat_map(|group| group.ordering.clone()).collect();
    if !needed.is_empty() && some_row_lacks(&needed, rows) {
        let reason = "the columns of 'partial-update.remove-record-on-sequence-group' are null \
                      in some row";
        return Err(refusal("DELETE", reason));
    }
    needed.extend(schema.indices_of(schema.primary_keys.iter().chain(&schema.partition_keys))?);
    needed.extend(schema.indices_of(options.sequence_field())?);
    let cleared = |(position, array): (usize, &ArrayRef)| {
        if needed.contains(&position) || !folder.columns[position].nullable {
            return array.clone();
        }
        new_null_array(array.data_type(), array.len())
    };
    Ok(rows.iter().enumerate().map(cleared).collect())
}

const OWN_KINDS: &str = "the table takes each row's kind from its 'rowkind.field'; insert rows \
                         of the wanted kind instead";

/// Whether some row is null in all of these columns.
fn some_row_lacks(positions: &[usize], rows: &[ArrayRef]) -> bool {
    let count = rows.first().map_or(0, |array| array.len());
    (0..count).any(|row| positions.iter().all(|&position| rows[position].is_null(row)))
}

fn refusal(statement: &str, reason: &str) -> Error {
    Error::invalid(format!("cannot {statement}: {reason}"))
}
