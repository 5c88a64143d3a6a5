//! The `partial-update` and `aggregation` engines, a column at a time.
//!
//! Row kinds and ordering columns are looked at once, to write a [`script`] of what each record
//! does to its key's state. Every column then replays a script in a loop of its own type.

mod bitmaps;
mod collections;
mod function;
mod listagg;
mod negated_sums;
mod nested_partial;
mod numbers;
mod picks;
mod plan;
mod rules;
mod script;
mod statements;
#[cfg(test)]
mod tests;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;

use function::{Function, Pick};
use plan::{Column, Deletes, SequenceGroup};
pub use rules::{Accumulation, Deletion, MergeRules};
use script::{Script, Scripts};
pub(crate) use statements::{check_delete, check_update, check_updated_rows, rows_to_delete};

use crate::error::{Error, Result};
use crate::options::MergeEngine;
use crate::types::RowKind;

/// The records of each key: group `g` is rows `order[starts[g]..starts[g + 1]]`, oldest first.
#[derive(Debug)]
pub(crate) struct Groups {
    pub order: Vec<u32>,
    pub starts: Vec<u32>,
}

/// One row for each group, with the columns of the input.
#[derive(Debug)]
pub(crate) struct Folded {
    pub columns: Vec<ArrayRef>,
    pub kinds: Vec<RowKind>,
}

/// A table's rules for making one row of a key's records.
#[derive(Debug)]
pub(crate) struct Folder {
    engine: MergeEngine,
    columns: Vec<Column>,
    sequence_groups: Vec<SequenceGroup>,
    deletes: Deletes,
}

impl Folder {
    /// The table columns that must be read besides `wanted` in order to merge them.
    pub(crate) fn extra_columns(&self, wanted: &[usize]) -> Vec<usize> {
        let is_wanted = |group| wanted.iter().any(|&at| self.columns[at].group == Some(group));
        (self.sequence_groups.iter().enumerate())
            .filter(|(index, group)| group.removes_row || is_wanted(*index))
            .flat_map(|(_, group)| group.ordering.iter().copied())
            .filter(|position| !wanted.contains(position))
            .collect()
    }

    /// Whether a row's value for a column takes the place of the stored one, if the row is null
    /// in the columns that are not filled.
    pub(crate) fn replaces(&self, position: usize, is_filled: impl Fn(usize) -> bool) -> bool {
        let column = &self.columns[position];
        let ordering = column.group.map(|group| &self.sequence_groups[group].ordering);
        let takes_part = ordering.is_none_or(|ordering| ordering.iter().any(|at| is_filled(*at)));
        match column.function {
            Function::Pick(Pick::Input | Pick::Ordering | Pick::Protected | Pick::Last) => {
                takes_part
            }
            Function::Pick(Pick::LastNonNull) => takes_part && is_filled(position),
            _ => false,
        }
    }

    /// Whether a column's merged value may be one that no record has.
    pub(crate) fn computes(&self, position: usize) -> bool {
        matches!(self.columns[position].function, Function::Arithmetic { .. })
    }

    /// Whether the order of a column's values decides which of them is kept.
    pub(crate) fn orders_by(&self, position: usize) -> bool {
        let function = &self.columns[position].function;
        matches!(function, Function::Extreme(_) | Function::Pick(Pick::Ordering))
    }

    /// Merges each group. `columns[i]` is the table's column `positions[i]`.
    ///
    /// With `pass_single`, a group of one record keeps its values and its kind.
    pub(crate) fn fold(
        &self,
        positions: &[usize],
        columns: &[ArrayRef],
        kinds: &[RowKind],
        groups: &Groups,
        pass_single: bool,
    ) -> Result<Folded> {
        let scripts = Scripts::write(self, positions, columns, kinds, groups, pass_single)?;
        // Columns that follow one rule and are null in the same records take the same rows. That
        // is usual, since each writer of a partial-update table fills its own set of columns.
        let mut shared_picks: Vec<(_, UInt32Array)> = Vec::new();
        let mut fold_column = |column: &Column, array: &ArrayRef| -> Result<ArrayRef> {
            let script = scripts.of(column.group)?;
            let folded = match column.function {
                Function::Pick(pick) => {
                    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
                    let rule = (column.group, pick, column.ignores_retract, nulls);
                    let known = shared_picks.iter().position(|(other, _)| *other == rule);
                    let at = known.unwrap_or(shared_picks.len());
                    if known.is_none() {
                        shared_picks.push((rule, picks::rows(pick, column, array, script)?));
                    }
                    take(array, &shared_picks[at].1, None)?
                }
                _ => column.replay(array, script)?,
            };
            if !column.nullable && folded.null_count() > 0 {
                return Err(Error::invalid(
                    "it is NOT NULL, but merging a key's rows left it null",
                ));
            }
            Ok(folded)
        };
        let columns = (positions.iter().map(|&at| &self.columns[at]).zip(columns))
            .map(|(column, array)| fold_column(column, array).map_err(|error| column.blame(error)))
            .collect::<Result<_>>()?;
        Ok(Folded { columns, kinds: scripts.kinds })
    }

    /// Refuses to write a `-U` or `-D` that would make a later merge fail.
    pub(crate) fn check_retraction(&self, kind: RowKind) -> Result<()> {
        if !kind.is_retraction() || self.deletes.drops(kind) {
            return Ok(());
        }
        if self.engine == MergeEngine::Aggregation {
            if kind == RowKind::Delete && self.deletes.remove_row {
                return Ok(());
            }
            return self.columns.iter().try_for_each(|column| column.check_retraction(kind));
        }
        if self.sequence_groups.is_empty() && !self.deletes.remove_row {
            return Err(unexpected_retraction(kind));
        }
        let mut grouped = self.columns.iter().filter(|column| column.group.is_some());
        grouped.try_for_each(|column| column.check_retraction(kind))
    }

    /// Refuses to write values that would make a later merge fail, such as bytes that are no
    /// bitmap. `columns` are all the table's.
    pub(crate) fn check_values(&self, columns: &[ArrayRef]) -> Result<()> {
        for (column, array) in self.columns.iter().zip(columns) {
            if column.function.rejects_some_values() {
                let script = Script::each_row_twice(array.len());
                column.replay(array, &script).map_err(|error| column.blame(error))?;
            }
        }
        Ok(())
    }
}

impl Groups {
    fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.starts.windows(2).map(|ends| &self.order[ends[0] as usize..ends[1] as usize])
    }
}

fn unexpected_retraction(kind: RowKind) -> Error {
    Error::invalid(format!(
        "a partial-update table takes a {} row only when an option says what it means: \
         'ignore-delete', 'partial-update.remove-record-on-delete', or \
         'fields.<column>.sequence-group'",
        kind.as_str()
    ))
}
