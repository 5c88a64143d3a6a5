//! Completes a `-D` row that has little more than its key, from the row that it deletes.
//!
//! A delete is a record like any other: it needs a partition, a value for each `NOT NULL` column,
//! and a `sequence.field` that is no lower than the stored one. It takes the stored value and not
//! the highest possible, so that the key can be inserted again.

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;

use super::earlier::{Beneath, Earlier};
use super::write_projection;
use crate::error::Result;
use crate::merge::{Accumulation, Column, Deletion, MergeRules, Projection};
use crate::metadata::Context;
use crate::types::RowKind;
use crate::types::columns::{Batch, zeros};

/// The columns that a delete may leave null, and that its record needs all the same.
#[derive(Debug, Clone)]
pub(crate) struct KeyDeletes {
    rules: MergeRules,
    projection: Projection,
    /// None of these is in the primary key.
    not_null: Vec<usize>,
    partition: Vec<usize>,
    /// All of them, and the columns that order deletes.
    pub(super) columns: Vec<usize>,
}

impl KeyDeletes {
    pub(super) fn new(context: &Context) -> Result<Self> {
        let Context { schema, options, layout, merger, .. } = context;
        let rules = MergeRules::new(schema, options, merger.folder())?;
        let is_open = |column: &usize| {
            layout.has_key()
                && rules.deletion != Deletion::Retracts
                && !layout.primary_key.contains(column)
                && options.rowkind_field() != Some(schema.fields[*column].name.as_str())
        };
        let open = || (0..schema.fields.len()).filter(is_open);
        let not_null = Vec::from_iter(open().filter(|at| !schema.fields[*at].data_type.nullable));
        let partition = Vec::from_iter(open().filter(|at| layout.partition.contains(at)));
        let is_needed =
            |at: &usize| not_null.contains(at) || partition.contains(at) || rules.orders(*at);
        let columns = open().filter(is_needed).collect();
        Ok(Self { rules, projection: write_projection(context), not_null, partition, columns })
    }

    /// The deletes of a batch in the [`write_projection`] that lack something.
    pub(crate) fn incomplete(&self, batch: &Batch) -> Result<Vec<u32>> {
        let has_nulls = |array: &ArrayRef| array.null_count() > 0;
        if !self.projection.select(batch, &self.columns)?.iter().any(has_nulls) {
            return Ok(Vec::new());
        }
        let not_null = self.projection.select(batch, &self.not_null)?;
        let sets = self.sets(batch)?;
        let kinds = self.projection.kinds(batch).unwrap_or_default();
        let is_incomplete = |row: &usize| {
            kinds[*row] == RowKind::Delete as i8
                && (not_null.iter().any(|array| array.is_null(*row))
                    || sets.iter().any(|set| lacks(set, *row)))
        };
        Ok((0..kinds.len()).filter(is_incomplete).map(|row| row as u32).collect())
    }

    /// A delete that needs a row to tell its place or order, and finds none, is left out.
    pub(super) async fn complete(&self, beneath: &Beneath<'_>, batch: &Batch) -> Result<Batch> {
        let incomplete = self.incomplete(batch)?;
        if incomplete.is_empty() {
            return Ok(batch.clone());
        }
        let mut earlier = Earlier::find(beneath, batch, incomplete.clone(), &self.columns).await?;
        let (sets, mut incomplete) = (self.sets(batch)?, incomplete.into_iter().peekable());
        let mut rows: Vec<u32> = Vec::with_capacity(batch.rows);
        // Places in `rows`, each with the record that the delete there removes.
        let mut deletes: Vec<(usize, Option<usize>)> = Vec::new();
        for row in 0..batch.rows {
            if incomplete.next_if_eq(&(row as u32)).is_none() {
                earlier.pass(row);
                rows.push(row as u32);
                continue;
            }
            let deleted = match earlier.newest(row) {
                Some(record) => vec![Some(record)],
                None if lacks(&sets[0], row) => {
                    earlier.newest_anywhere(row).iter().copied().map(Some).collect()
                }
                None if sets.iter().any(|set| lacks(set, row)) => Vec::new(),
                None => vec![None],
            };
            for record in deleted {
                deletes.push((rows.len(), record));
                rows.push(row as u32);
            }
        }

        let mut completed = batch.take(rows.clone())?;
        for &column in &self.columns {
            let position = self.projection.position(Column::Table(column))?;
            let (given, stored) = (&batch.columns[position], earlier.column(column)?);
            let set = self.positions().into_iter().position(|set| set.contains(&column));
            let is_not_null = self.not_null.contains(&column);
            let needs_value = is_not_null || self.rules.removal_sequence.contains(&column);
            // A key that is inserted again goes on from the values of its delete.
            let is_sum = self.rules.accumulations[column] == Accumulation::Sum;
            let mut picks = Vec::from_iter(rows.iter().map(|row| (0, *row as usize)));
            for &(place, record) in &deletes {
                let row = rows[place] as usize;
                if given.is_null(row)
                    && (is_not_null || set.is_some_and(|at| lacks(&sets[at], row)))
                {
                    match record.filter(|record| stored.is_valid(*record) && !is_sum) {
                        Some(record) => picks[place] = (1, record),
                        None if needs_value => picks[place] = (2, 0),
                        None => {}
                    }
                }
            }
            let zero = zeros(given.data_type(), 1)?;
            let sources = [given.as_ref(), stored.as_ref(), zero.as_ref()];
            completed.columns[position] = interleave(&sources, &picks)?;
        }
        Ok(completed)
    }

    /// Sets of columns that a delete gives together or not at all. The partition's is the first.
    fn positions(&self) -> [&[usize]; 3] {
        [&self.partition, &self.rules.sequence, &self.rules.group_sequences]
    }

    fn sets(&self, batch: &Batch) -> Result<Vec<Vec<ArrayRef>>> {
        self.positions().iter().map(|set| self.projection.select(batch, set)).collect()
    }
}

fn lacks(set: &[ArrayRef], row: usize) -> bool {
    !set.is_empty() && set.iter().all(|array| array.is_null(row))
}
