//! Makes a retraction count in the sums of a `partial-update` table.
//!
//! That engine, here as in Java, forgets the sums of a retraction that is the first record of a
//! merge, and every flush is a merge. An addition of their negatives is never forgotten.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int8Array, UInt32Array, new_null_array};
use arrow::compute::kernels::numeric::neg;
use arrow::compute::{interleave, take};

use super::function::{Function, Pick};
use super::{Accumulation, Folder};
use crate::error::{Error, Result};
use crate::merge::{Column, Projection, is_addition};
use crate::options::MergeEngine;
use crate::types::RowKind;
use crate::types::columns::{Batch, zeros};

impl Folder {
    /// Puts a `+U` row with the negated sums before each retraction, whose own sums become zero.
    /// The columns `placing` are those that place or order a row.
    pub(crate) fn with_negated_sums(
        &self,
        projection: &Projection,
        placing: &[usize],
        batch: Batch,
    ) -> Result<Batch> {
        let is_sum = |at: usize| self.columns[at].accumulation() == Accumulation::Sum;
        // The added row would need a value there, which the function would count.
        let needs_value = |at: usize| {
            let column = &self.columns[at];
            !column.nullable
                && !is_sum(at)
                && !matches!(column.function, Function::Pick(_) | Function::Extreme(_))
        };
        let (all, kinds) = (0..self.columns.len(), projection.kinds(&batch).unwrap_or_default());
        if self.engine != MergeEngine::PartialUpdate
            || !all.clone().any(is_sum)
            || all.clone().any(needs_value)
        {
            return Ok(batch);
        }
        let removers = self.sequence_groups.iter().filter(|group| group.removes_row);
        let removers = Vec::from_iter(removers.flat_map(|group| group.ordering.clone()));
        let removers = projection.select(&batch, &removers)?;
        let is_split = |row: usize| {
            let may_remove = removers.iter().any(|array| array.is_valid(row));
            !(is_addition(kinds[row]) || kinds[row] == RowKind::Delete as i8 && may_remove)
        };
        let split = UInt32Array::from_iter_values(
            (0..kinds.len()).filter(|row| is_split(*row)).map(|row| row as u32),
        );
        if split.is_empty() {
            return Ok(batch);
        }
        // Of the given rows, the added ones, and the retractions.
        let (mut picks, mut count) = (Vec::new(), 0);
        for row in 0..batch.rows {
            if is_split(row) {
                picks.extend([(1, count), (2, count)]);
                count += 1;
            } else {
                picks.push((0, row));
            }
        }
        let rebuilt = |(column, given): (&Column, &ArrayRef)| {
            let old = take(given, &split, None)?;
            let (added, retracted): (ArrayRef, ArrayRef) = match *column {
                Column::Table(at) if placing.contains(&at) => (old.clone(), old),
                Column::Table(at) if is_sum(at) => {
                    let negated = neg(&old).map_err(|error| Error::invalid(error.to_string()));
                    let negated = negated.map_err(|error| self.columns[at].blame(error))?;
                    (
                        negated,
                        if self.columns[at].nullable {
                            new_null_array(old.data_type(), count)
                        } else {
                            zeros(old.data_type(), count)?
                        },
                    )
                }
                Column::Table(at) => match &self.columns[at] {
                    rule if !rule.nullable => (old.clone(), old),
                    rule if matches!(
                        rule.function,
                        Function::Pick(Pick::Input | Pick::Ordering)
                    ) =>
                    {
                        (old.clone(), old)
                    }
                    _ => (new_null_array(old.data_type(), count), old),
                },
                _ => (Arc::new(Int8Array::from_value(RowKind::UpdateAfter as i8, count)), old),
            };
            Ok(interleave(&[given.as_ref(), added.as_ref(), retracted.as_ref()], &picks)?)
        };
        let columns = projection.columns.iter().zip(&batch.columns).map(rebuilt);
        Ok(Batch::new(columns.collect::<Result<_>>()?, picks.len()))
    }
}
