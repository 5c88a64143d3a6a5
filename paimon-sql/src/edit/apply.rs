//! Hands each chosen row to the edit, as its clause says.

use std::collections::HashSet;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::arrow::util::display::array_value_to_string;
use paimon_core::{Edit, EditedRows};

use super::query::{Layout, UNCHANGED};
use crate::error::{Failure, Result};
use crate::syntax::{Action, Mutation, When};

pub(super) struct Applier<'a> {
    edit: &'a mut Edit,
    layout: Layout,
    mutation: &'a Mutation,
    /// The identities of the target rows that a source row has matched.
    matched: HashSet<Box<[u8]>>,
}

impl<'a> Applier<'a> {
    pub(super) fn new(edit: &'a mut Edit, layout: Layout, mutation: &'a Mutation) -> Self {
        Self { edit, layout, mutation, matched: HashSet::new() }
    }

    pub(super) async fn apply(&mut self, batch: &RecordBatch) -> Result<()> {
        let (clauses, old_names) = (&self.mutation.clauses, self.layout.old.clone());
        let old = renamed(batch, 1, &old_names)?;
        let numbers = batch.column(0).as_primitive::<Int64Type>();
        let rows_of =
            |is_wanted: &dyn Fn(i64) -> bool| BooleanArray::from_unary(numbers, is_wanted);
        if self.mutation.source.is_some() {
            let is_match = |n: i64| n == UNCHANGED || clauses[n as usize].when == When::Matched;
            self.refuse_second_matches(&filter_record_batch(&old, &rows_of(&is_match))?)?;
        }
        let (mut start, mut inserts) = (1 + old_names.len(), Vec::new());
        for ((clause, columns), number) in clauses.iter().zip(&self.layout.assigned).zip(0..) {
            let rows = rows_of(&|other| other == number);
            let first = start;
            start += columns.len();
            if rows.true_count() == 0 {
                continue;
            }
            let old = || filter_record_batch(&old, &rows);
            let values = || filter_record_batch(&renamed(batch, first, columns)?, &rows);
            match clause.action {
                Action::Update(_) => self.edit.update(&old()?, &values()?).await?,
                Action::Delete => self.edit.delete(&old()?).await?,
                Action::Insert { .. } => inserts.push(values()?),
            }
        }
        for rows in inserts {
            self.edit.inserts().write(rows).await?;
        }
        Ok(())
    }

    /// Whichever of two source rows came last would win, so the result would be a matter of luck.
    fn refuse_second_matches(&mut self, old: &RecordBatch) -> Result<()> {
        let names = self.edit.identity();
        let columns: Vec<ArrayRef> =
            names.iter().filter_map(|name| old.column_by_name(name).cloned()).collect();
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
        let identities = RowConverter::new(fields.collect())?.convert_columns(&columns)?;
        let Some(row) = identities.iter().position(|row| !self.matched.insert(row.as_ref().into()))
        else {
            return Ok(());
        };
        let mut key = Vec::new();
        for (name, column) in names.iter().zip(&columns).filter(|(n, _)| *n != EditedRows::ADDRESS)
        {
            key.push(format!("{name} = {}", array_value_to_string(column, row)?));
        }
        let which = if key.is_empty() { String::new() } else { format!(" ({})", key.join(", ")) };
        Err(Failure::invalid(format!(
            "more than one source row matches the same row of {}{which}; MERGE needs at most one",
            self.mutation.table.join(".")
        )))
    }
}

/// The columns from `start` on, under these names.
fn renamed(
    batch: &RecordBatch,
    start: usize,
    names: &[String],
) -> Result<RecordBatch, datafusion::arrow::error::ArrowError> {
    RecordBatch::try_from_iter(names.iter().zip(batch.columns()[start..].iter().cloned()))
}
