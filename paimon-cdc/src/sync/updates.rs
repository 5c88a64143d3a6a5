//! Writes a source's changes so that they have their effect under the lake's key and merge engine.

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{Array, BooleanArray, RecordBatch, make_comparator};
use arrow::compute::{SortOptions, filter_record_batch};
use paimon_core::{Accumulation, RowKind, Unchanged};

use super::table::LakeTable;
use super::{Changes, SourceName, SourceTable, SyncRequest};

impl LakeTable {
    /// Whether some column would count an update's old and new value both.
    pub(super) fn accumulates(&self) -> bool {
        self.rules.accumulations.iter().any(|rule| *rule != Accumulation::None)
    }

    /// Gives how many changes there were. The first `lent` rows only lend their keys.
    pub(super) async fn apply(
        &mut self,
        request: &SyncRequest,
        (name, table): (&SourceName, &SourceTable),
        (mut changes, lent): (Changes, usize),
        writers: usize,
    ) -> Result<u64> {
        let mut batch = request.batch_of(name, table, &changes)?;
        if !changes.unchanged.is_empty() {
            self.fill_in(&batch, table, &mut changes, writers).await?;
            changes.unchanged.clear();
            changes = changes.slice(lent..changes.kinds.len());
            batch = request.batch_of(name, table, &changes)?;
        }
        let has = |kind: RowKind| changes.kinds.contains(&(kind as i8));
        let old_rows = changes.kinds.iter().filter(|kind| **kind == RowKind::UpdateBefore as i8);
        let count = changes.kinds.len() - old_rows.count();
        if has(RowKind::UpdateBefore) || self.accumulates() && has(RowKind::UpdateAfter) {
            let keep = self.pair_updates(&batch, &mut changes.kinds)?;
            batch = self.for_engine(request.batch_of(name, table, &changes)?, &changes.kinds)?;
            batch = filter_record_batch(&batch, &keep)?;
        } else {
            batch = self.for_engine(batch, &changes.kinds)?;
        }
        self.write(writers).await?.write(batch).await?;
        Ok(count as u64)
    }

    async fn fill_in(
        &mut self,
        batch: &RecordBatch,
        table: &SourceTable,
        changes: &mut Changes,
        writers: usize,
    ) -> Result<()> {
        let fields = &self.schema().fields;
        let places = table.columns.iter().map(|own| fields.iter().position(|f| f.name == own.name));
        let places = Vec::from_iter(places);
        let placed =
            |value: &Unchanged| Some(Unchanged { column: (*places.get(value.column)?)?, ..*value });
        let values: Option<Vec<_>> = changes.unchanged.iter().map(placed).collect();
        let values = values.context("an unchanged value has no column")?;
        let (filled, unknown) = self.write(writers).await?.fill_in(batch, &values).await?;
        if let Some(value) = unknown.first() {
            bail!(
                "column `{}`: the source left a value out as unchanged, and the table has no row \
                 to take it from; load that row first, or give the source table REPLICA \
                 IDENTITY FULL",
                self.schema().fields[value.column].name
            );
        }
        for (column, array) in table.columns.iter().zip(&mut changes.columns) {
            filled.column_by_name(&column.name).into_iter().for_each(|it| *array = it.clone());
        }
        Ok(())
    }

    /// Makes a delete and an insert of each update that moves its row. Gives the rows to keep.
    fn pair_updates(&self, batch: &RecordBatch, kinds: &mut [i8]) -> Result<BooleanArray> {
        let (schema, rules) = (self.schema(), &self.rules);
        let placing = schema.primary_keys.iter().chain(&schema.partition_keys);
        let orders = placing.filter_map(|name| batch.column_by_name(name));
        let orders = orders.map(|array| make_comparator(array, array, SortOptions::default()));
        let orders = orders.collect::<Result<Vec<_>, _>>()?;
        let required = schema.fields.iter().filter(|field| !field.data_type.nullable);
        let required = Vec::from_iter(required.filter_map(|it| batch.column_by_name(&it.name)));
        let (accumulates, mut keep) = (self.accumulates(), vec![true; kinds.len()]);
        for row in 0..kinds.len() {
            if kinds[row] != RowKind::UpdateAfter as i8 {
                continue;
            }
            match row.checked_sub(1).filter(|old| kinds[*old] == RowKind::UpdateBefore as i8) {
                Some(old) if orders.iter().any(|order| order(old, row).is_ne()) => {
                    (kinds[old], kinds[row]) = (RowKind::Delete as i8, RowKind::Insert as i8);
                }
                Some(old) => {
                    let is_whole = || required.iter().all(|array| array.is_valid(old));
                    keep[old] = rules.subtracts_old_rows || rules.logs_old_rows && is_whole();
                }
                None => {
                    ensure!(!accumulates, "an update lacks its old row, which the table subtracts")
                }
            }
        }
        Ok(keep.into())
    }
}
