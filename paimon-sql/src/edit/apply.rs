//! Hands each chosen row to the edit, as its clause says.

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::config::ConfigOptions;
use paimon_core::{Edit, Table};

use super::query::{Layout, UNCHANGED};
use crate::error::Result;
use crate::functions::time::assigned;
use crate::insert::column;
use crate::syntax::{Action, Mutation, When};

pub(super) struct Applier<'a> {
    edit: &'a mut Edit,
    layout: Layout,
    mutation: &'a Mutation,
    table: &'a Table,
    config: &'a ConfigOptions,
}

impl<'a> Applier<'a> {
    pub(super) fn new(
        edit: &'a mut Edit,
        layout: Layout,
        mutation: &'a Mutation,
        table: &'a Table,
        config: &'a ConfigOptions,
    ) -> Self {
        Self { edit, layout, mutation, table, config }
    }

    pub(super) async fn apply(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = &self.layout.places.unpack(batch)?;
        let (clauses, old_names) = (&self.mutation.clauses, self.layout.old.clone());
        let old = renamed(batch, 1, &old_names)?;
        let numbers = batch.column(0).as_primitive::<Int64Type>();
        let rows_of =
            |is_wanted: &dyn Fn(i64) -> bool| BooleanArray::from_unary(numbers, is_wanted);
        if self.mutation.source.is_some() {
            let is_match = |n: i64| n == UNCHANGED || clauses[n as usize].when == When::Matched;
            self.edit.note_matches(&filter_record_batch(&old, &rows_of(&is_match))?)?;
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
            let values = || {
                let given = filter_record_batch(&renamed(batch, first, columns)?, &rows)?;
                with_times_assigned(&given, self.table, self.config)
            };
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
}

fn with_times_assigned(
    values: &RecordBatch,
    table: &Table,
    config: &ConfigOptions,
) -> Result<RecordBatch> {
    let columns =
        values.schema_ref().fields().iter().zip(values.columns()).map(|(field, values)| {
            let target = column(table, field.name())?.data_type.to_arrow();
            Ok((field.name(), assigned(values, &target, config)?))
        });
    Ok(RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?)
}

/// The columns from `start` on, under these names.
fn renamed(
    batch: &RecordBatch,
    start: usize,
    names: &[String],
) -> Result<RecordBatch, datafusion::arrow::error::ArrowError> {
    RecordBatch::try_from_iter(names.iter().zip(batch.columns()[start..].iter().cloned()))
}
