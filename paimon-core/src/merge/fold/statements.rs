//! Whether SQL's `UPDATE` and `DELETE`, written as `+U` and `-D` rows, have their full effect.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, make_comparator, new_null_array};
use arrow::compute::SortOptions;

use super::function::{Function, Pick};
use super::{Accumulation, Folder};
use crate::error::{Error, Result};
use crate::options::{MergeEngine, SortOrder, TableOptions};
use crate::types::columns::zeros;
use crate::types::{RowKind, Schema};

/// Refuses an `UPDATE` of `columns` that the table's engine would swallow or distort.
pub(crate) fn check_update(
    schema: &Schema,
    options: &TableOptions,
    columns: &[String],
) -> Result<()> {
    let refuse = |reason: &str| Err(refusal("UPDATE", reason));
    schema.indices_of(columns)?;
    match options.merge_engine() {
        _ if schema.primary_keys.is_empty() => return Ok(()),
        MergeEngine::FirstRow => return refuse("a first-row table keeps each key's first row"),
        MergeEngine::Aggregation => {
            return refuse("an aggregation table would add the new row to the old one");
        }
        MergeEngine::PartialUpdate if options.rowkind_field().is_some() => {
            return refuse(OWN_KINDS);
        }
        MergeEngine::Deduplicate | MergeEngine::PartialUpdate => {}
    }
    for column in Folder::new(schema, options)?.iter().flat_map(|folder| &folder.columns) {
        let (name, is_set) = (&column.name, columns.contains(&column.name));
        let function = column.aggregate.as_deref().unwrap_or_default();
        match column.function {
            Function::Pick(Pick::First | Pick::FirstNonNull) | Function::Extreme(_) if is_set => {
                return refuse(&format!("column `{name}` keeps its {function}"));
            }
            Function::Pick(_) | Function::Extreme(_) => {}
            _ => return refuse(&format!("{function} would count column `{name}` a second time")),
        }
    }
    Ok(())
}

/// Refuses an `UPDATE` of `columns` if some whole row of `new` would not replace that of `old`.
pub(crate) fn check_updated_rows(
    schema: &Schema,
    options: &TableOptions,
    columns: &[String],
    old: &[ArrayRef],
    new: &[ArrayRef],
) -> Result<()> {
    if schema.primary_keys.is_empty() {
        return Ok(());
    }
    let folder = Folder::new(schema, options)?;
    let some_row = |positions: &[usize], descending, test: fn(Ordering) -> bool| {
        let order = SortOptions { descending, nulls_first: true };
        let comparators = positions.iter().map(|at| make_comparator(&new[*at], &old[*at], order));
        let comparators = comparators.collect::<Result<Vec<_>, _>>()?;
        let compare = |row| comparators.iter().fold(Ordering::Equal, |o, c| o.then(c(row, row)));
        Ok::<_, Error>((0..new.first().map_or(0, |array| array.len())).map(compare).any(test))
    };
    // Only a cross-partition table moves a key, and only `deduplicate` stores the row as given.
    let moves_keys = options.bucket() == -1 && folder.is_none();
    let sequence = schema.indices_of(options.sequence_field())?;
    let descends = options.sequence_field_sort_order() == SortOrder::Descending;
    for position in schema.indices_of(columns)? {
        let name = &schema.fields[position].name;
        let refuse = |reason| Err(refusal("UPDATE", &format!("column `{name}` {reason}")));
        let changes = || some_row(&[position], false, Ordering::is_ne);
        if schema.primary_keys.contains(name) && changes()? {
            return refuse("is in the primary key; delete the row and insert another");
        }
        if schema.partition_keys.contains(name) && !moves_keys && changes()? {
            return refuse("is a partition column; delete the row and insert another");
        }
        if sequence.contains(&position) && some_row(&sequence, descends, Ordering::is_lt)? {
            return refuse("is in 'sequence.field', and with this value the old row would win");
        }
        if options.rowkind_field() == Some(name) {
            return refuse("is the 'rowkind.field'");
        }
        let Some(folder) = &folder else { continue };
        let column = &folder.columns[position];
        let (was, is) = (&old[position], &new[position]);
        if matches!(column.function, Function::Pick(Pick::LastNonNull))
            && (0..is.len()).any(|row| is.is_null(row) && was.is_valid(row))
        {
            return refuse("cannot be set to NULL, which to partial-update means no change");
        }
        for (number, group) in folder.sequence_groups.iter().enumerate() {
            let orders = group.ordering.contains(&position);
            if orders && some_row(&group.ordering, false, Ordering::is_lt)? {
                return refuse(
                    "orders a sequence group, and with this value the old row would win",
                );
            }
            if !orders
                && column.group == Some(number)
                && some_row_lacks(&group.ordering, new)
                && changes()?
            {
                return refuse(
                    "is in a sequence group whose ordering columns are null in some row",
                );
            }
        }
    }
    Ok(())
}

/// Refuses a `DELETE` where a `-D` row does not remove its key.
pub(crate) fn check_delete(schema: &Schema, options: &TableOptions) -> Result<()> {
    let refuse = |reason| Err(refusal("DELETE", reason));
    if schema.primary_keys.is_empty() {
        return Ok(());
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
        let column = &folder.columns[position];
        match column.accumulation() {
            _ if needed.contains(&position) => Ok(array.clone()),
            _ if column.nullable => Ok(new_null_array(array.data_type(), array.len())),
            Accumulation::Sum => zeros(array.data_type(), array.len()),
            _ => Ok(array.clone()),
        }
    };
    rows.iter().enumerate().map(cleared).collect()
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
