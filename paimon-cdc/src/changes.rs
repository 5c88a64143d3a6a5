//! The rows that give a source's insert, update or delete its effect under the table's merge engine.

use anyhow::{Result, anyhow, bail, ensure};
use paimon_core::foreign::{Members, Value};
use paimon_core::{Accumulation, Deletion, Field, RowKind, TypeKind};
use paimon_files::value_of_text;

use super::event::Change;
use super::reader::{Part, Reader};

const LACKS_OLD_ROW: &str = "it lacks its old row, which the table must subtract; in PostgreSQL, \
                             give the source table REPLICA IDENTITY FULL";

impl<'a> Reader<'a> {
    pub(super) fn change(&mut self, change: &Change<'a>) -> Result<()> {
        let schema = &self.target.schema;
        match change {
            Change::Insert(row) => self.row(row, RowKind::Insert, Part::Whole),
            // There is no table yet, and the row only tells what columns it needs.
            Change::Update(_, row) | Change::Delete(row) if schema.fields.is_empty() => {
                self.row(row, RowKind::Insert, Part::Whole)
            }
            _ if schema.primary_keys.is_empty() => {
                bail!("a table without a primary key takes only inserts")
            }
            Change::Update(before, after) => self.update(before.as_ref(), after),
            Change::Delete(row) => self.delete(row),
        }
    }

    fn update(&mut self, before: Option<&Members<'a>>, after: &Members<'a>) -> Result<()> {
        let (target, rules) = (self.target, &self.target.rules);
        let Some(before) = before else {
            ensure!(!target.accumulates, LACKS_OLD_ROW);
            return self.row(after, RowKind::UpdateAfter, Part::Whole);
        };
        let takes_old_row = rules.subtracts_old_rows || rules.logs_old_rows;
        let reads_old_row = (takes_old_row || target.accumulates)
            && (before.0.len() >= after.0.len() || !self.has_only_key(before));
        ensure!(reads_old_row || !target.accumulates, LACKS_OLD_ROW);
        let (first, width) = (self.kinds.len(), target.in_key.len());
        let part = if reads_old_row { Part::Whole } else { Part::Place };
        self.row(before, RowKind::UpdateBefore, part)?;
        self.row(after, RowKind::UpdateAfter, Part::Whole)?;

        let (old, new) = self.values[first * width..].split_at_mut(width);
        // A source may send only a part of the old row, so a null there says nothing.
        let is_null = |value: &Value<'_>| matches!(value, Value::Null);
        if (0..width).any(|at| target.places_row[at] && !is_null(&old[at]) && old[at] != new[at]) {
            self.remove_row(first + 1);
            self.remove_row(first);
            return self.moved(before, after);
        }
        for (at, field) in target.schema.fields.iter().enumerate().filter(|_| target.accumulates) {
            match &rules.accumulations[at] {
                Accumulation::Sum if !rules.subtracts_old_rows => {
                    new[at] = difference(&new[at], &old[at], field)?;
                }
                Accumulation::None | Accumulation::Sum => {}
                Accumulation::Other(_) if old[at] == new[at] => {
                    (old[at], new[at]) = (Value::Null, Value::Null);
                }
                Accumulation::Other(function) => bail!(
                    "column `{0}`: {function} cannot take the old value out; \
                     'fields.{0}.ignore-retract' = 'true' keeps both",
                    field.name
                ),
            }
        }
        let lacks_values = || {
            let mut values = target.schema.fields.iter().zip(old.iter());
            values.any(|(field, value)| !field.data_type.nullable && is_null(value))
        };
        if !(takes_old_row && reads_old_row) || rules.logs_old_rows && lacks_values() {
            self.remove_row(first);
        }
        Ok(())
    }

    /// An update of the key or the partition.
    fn moved(&mut self, before: &Members<'a>, after: &Members<'a>) -> Result<()> {
        let old_row = self.kinds.len();
        self.delete(before)?;
        let known = self.unchanged.len();
        self.row(after, RowKind::Insert, Part::Whole)?;
        self.unchanged[known..].iter_mut().for_each(|value| value.key_row = old_row);
        Ok(())
    }

    fn delete(&mut self, row: &Members<'a>) -> Result<()> {
        let (target, rules) = (self.target, &self.target.rules);
        if self.tells_only_key(row) {
            ensure!(
                rules.deletion != Deletion::Retracts,
                "it has only the key, and this table subtracts a deleted row's values; let it \
                 remove rows with its engine's 'remove-record-on-delete' option, or in PostgreSQL \
                 give the source table REPLICA IDENTITY FULL"
            );
            return self.row(row, RowKind::Delete, Part::Key);
        }
        let start = self.values.len();
        self.row(row, RowKind::Delete, Part::Whole)?;
        let (values, removers) = (&mut self.values[start..], &rules.removal_sequence);
        let is_of_other_groups =
            !removers.is_empty() && removers.iter().all(|at| matches!(values[*at], Value::Null));
        if rules.deletion == Deletion::Removes && rules.combines && !is_of_other_groups {
            // A key that is inserted again would go on from the values of its delete.
            for (at, field) in target.schema.fields.iter().enumerate() {
                let can_go =
                    field.data_type.nullable || rules.accumulations[at] == Accumulation::Sum;
                if can_go && !target.places_row[at] && !rules.orders(at) {
                    values[at] = Value::Null;
                }
            }
        }
        Ok(())
    }

    fn remove_row(&mut self, row: usize) {
        let width = self.target.in_key.len();
        self.values.drain(row * width..(row + 1) * width);
        self.kinds.remove(row);
        self.unchanged.retain(|value| value.row != row);
        for value in self.unchanged.iter_mut().filter(|value| value.row > row) {
            (value.row, value.key_row) = (value.row - 1, value.key_row - 1);
        }
    }
}

/// What a sum must gain for `old` to become `new`. A null counts as zero.
fn difference(new: &Value<'_>, old: &Value<'_>, field: &Field) -> Result<Value<'static>> {
    let exact = |value: &Value<'_>| match value {
        Value::Int(value) => i128::from(*value),
        Value::Decimal(value) => *value,
        _ => 0,
    };
    let float = |value: &Value<'_>| if let Value::Float(value) = value { *value } else { 0.0 };
    let whole = exact(new).checked_sub(exact(old));
    let kind = &field.data_type.kind;
    let fitted = match kind {
        _ if matches!((new, old), (Value::Null, Value::Null)) => Some(Value::Null),
        TypeKind::Float | TypeKind::Double => Some(Value::Float(float(new) - float(old))),
        TypeKind::Decimal(precision, _) => whole
            .filter(|whole| whole.unsigned_abs() < 10_u128.pow((*precision).into()))
            .map(Value::Decimal),
        _ => whole.and_then(|whole| value_of_text(whole.to_string().into(), kind).ok()),
    };
    fitted.ok_or_else(|| {
        anyhow!("column `{}`: the change of its sum does not fit {kind}", field.name)
    })
}
