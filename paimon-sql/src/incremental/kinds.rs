//! Tells changes as Flink does: `+I`, `-D`, and `-U` with `+U` for a row whose key stays.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use paimon_core::RowKind;

use super::batches::{Changes, batch_of};
use super::keys::Keys;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// Each `-U` just before its `+U`.
    Paired,
    /// For a table that has another key than the rows.
    RetractionsFirst,
    /// With no `-U`, for a table in which the new row replaces the old.
    Upserts,
}

impl Changes {
    /// With a first column [`RowKind::COLUMN`]. With no `key`, there are no updates.
    pub(crate) fn with_kinds(&self, key: Option<&[usize]>, order: Order) -> Result<RecordBatch> {
        let (mut old_rows, mut is_updated) =
            (vec![None; self.added.num_rows()], vec![false; self.removed.num_rows()]);
        if let Some(key) = key {
            let [removed, added] = [&self.removed, &self.added].map(|rows| by_position(rows, key));
            let (removed, added) = (removed?, added?);
            let names =
                Vec::from_iter(added.schema_ref().fields().iter().map(|it| it.name().clone()));
            let keys = Keys::of(&removed, &names)?;
            let rows = keys.rows_in(&removed)?;
            for (old, place) in old_rows.iter_mut().zip(keys.find(&added)?) {
                *old = place.and_then(|place| rows[place as usize]).map(|row| row as usize);
                old.iter().for_each(|row| is_updated[*row] = true);
            }
        }
        let deleted = (0..is_updated.len()).filter(|row| !is_updated[*row]);
        let mut told = Vec::from_iter(deleted.map(|row| (RowKind::Delete, (0, row))));
        for (row, old) in old_rows.into_iter().enumerate() {
            let retracted = old.filter(|_| order != Order::Upserts);
            told.extend(retracted.map(|old| (RowKind::UpdateBefore, (0, old))));
            told.push((old.map_or(RowKind::Insert, |_| RowKind::UpdateAfter), (1, row)));
        }
        if order == Order::RetractionsFirst {
            told.sort_by_key(|(_, (side, _))| *side);
        }
        let (kinds, rows): (Vec<_>, Vec<_>) = told.into_iter().unzip();
        let pairs = self.removed.columns().iter().zip(self.added.columns());
        let columns = pairs.map(|(removed, added)| interleave(&[&**removed, &**added], &rows));
        let rows =
            batch_of(self.added.schema_ref(), columns.collect::<Result<_, _>>()?, rows.len())?;
        with_kinds(&rows, kinds)
    }
}

/// Some columns, named by their places, since a query may give two the same name.
fn by_position(rows: &RecordBatch, columns: &[usize]) -> Result<RecordBatch> {
    let rows = rows.project(columns)?;
    let fields = rows.columns().iter().zip(0..);
    let fields =
        fields.map(|(values, at)| Field::new(format!("{at}"), values.data_type().clone(), true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    batch_of(&schema, rows.columns().to_vec(), rows.num_rows())
}

pub(crate) fn as_inserts(rows: &RecordBatch) -> Result<RecordBatch> {
    with_kinds(rows, vec![RowKind::Insert; rows.num_rows()])
}

pub(super) fn with_kinds(rows: &RecordBatch, kinds: Vec<RowKind>) -> Result<RecordBatch> {
    let kinds = StringViewArray::from_iter_values(kinds.into_iter().map(RowKind::as_str));
    let first = Arc::new(Field::new(RowKind::COLUMN, DataType::Utf8View, false));
    let schema = Schema::new([&[first], &rows.schema_ref().fields()[..]].concat());
    let columns = [&[Arc::new(kinds) as ArrayRef], rows.columns()].concat();
    batch_of(&Arc::new(schema), columns, rows.num_rows())
}
