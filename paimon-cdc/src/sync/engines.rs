//! Makes updates and deletes count once in the merge engines that combine a key's rows.

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, ArrayRef, BooleanArray, Int8Array, RecordBatch, Scalar, UInt32Array};
use arrow::compute::kernels::numeric::sub;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{CastOptions, SortOptions, cast_with_options, is_null, nullif, take};
use paimon_core::{Accumulation, Deletion, Field, RowKind};

use super::table::LakeTable;

impl LakeTable {
    /// Each `+U` row of a table that accumulates must follow its `-U`.
    pub(super) fn for_engine(&self, batch: RecordBatch, kinds: &[i8]) -> Result<RecordBatch> {
        let (schema, rules) = (self.schema(), &self.rules);
        let is = |row: usize, kind: RowKind| kinds[row] == kind as i8;
        let has = |kind| (0..kinds.len()).any(|row| is(row, kind));
        let updates = self.accumulates() && has(RowKind::UpdateAfter);
        let removes = rules.deletion == Deletion::Removes && rules.combines && has(RowKind::Delete);
        if !updates && !removes {
            return Ok(batch);
        }
        let removers = rules.removal_sequence.iter().map(|at| &schema.fields[*at].name);
        let removers = Vec::from_iter(removers.map(|name| batch.column_by_name(name)));
        let is_removal = |row: usize| {
            let has_remover = || removers.iter().flatten().any(|column| column.is_valid(row));
            Some(is(row, RowKind::Delete) && (removers.is_empty() || has_remover()))
        };
        let removals = BooleanArray::from_iter((0..kinds.len()).map(is_removal));
        let old_rows = (0..kinds.len())
            .map(|row| row.checked_sub(1).filter(|_| is(row, RowKind::UpdateAfter)));
        let old_rows = Vec::from_iter(old_rows);

        let names = batch.schema_ref().fields().iter().map(|field| field.name());
        let mut columns = Vec::from_iter(names.zip(batch.columns().iter().cloned()));
        for (name, array) in &mut columns {
            let Some(at) = schema.fields.iter().position(|field| field.name == **name) else {
                continue;
            };
            let (field, accumulation) = (&schema.fields[at], &rules.accumulations[at]);
            match accumulation {
                Accumulation::Sum if updates && !rules.subtracts_old_rows => {
                    *array = differences(array, &old_rows, field).ok().with_context(|| {
                        let kind = &field.data_type.kind;
                        format!("column `{name}`: the change of its sum does not fit {kind}")
                    })?;
                }
                Accumulation::Other(function) if updates => {
                    *array = without_repeats(array, &old_rows, name, function)?;
                }
                _ => {}
            }
            // A key that is inserted again would go on from the values of its delete.
            let can_go = field.data_type.nullable || *accumulation == Accumulation::Sum;
            let places_row =
                schema.primary_keys.contains(name) || schema.partition_keys.contains(name);
            if removes && can_go && !places_row && !rules.orders(at) {
                *array = nullif(array, &removals)?;
            }
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

/// Gives each row that has an old one what a sum must gain. A null counts as zero.
fn differences(array: &ArrayRef, old_rows: &[Option<usize>], field: &Field) -> Result<ArrayRef> {
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    let kind = field.data_type.to_arrow();
    let cast = |array: &dyn Array| cast_with_options(array, &kind, &exactly);
    let (new, zero) = (cast(array)?, Scalar::new(cast(&Int8Array::from(vec![0]))?));
    let old_rows = UInt32Array::from_iter(old_rows.iter().map(|row| row.map(|row| row as u32)));
    let old = take(&new, &old_rows, None)?;
    let change = cast(&sub(&zip(&is_null(&new)?, &zero, &new)?, &old)?)?;
    Ok(zip(&is_null(&old)?, &new, &change)?)
}

/// Leaves out the values that an update has not changed, and refuses the others.
fn without_repeats(
    array: &ArrayRef,
    old_rows: &[Option<usize>],
    name: &str,
    function: &str,
) -> Result<ArrayRef> {
    let order = arrow::array::make_comparator(array, array, SortOptions::default())?;
    let mut is_repeated = vec![false; array.len()];
    for (new, old) in old_rows.iter().enumerate().filter_map(|(new, old)| Some((new, (*old)?))) {
        ensure!(
            order(old, new).is_eq(),
            "column `{name}`: {function} cannot take the old value out; \
             'fields.{name}.ignore-retract' = 'true' keeps both"
        );
        (is_repeated[old], is_repeated[new]) = (true, true);
    }
    Ok(nullif(array, &is_repeated.into())?)
}
