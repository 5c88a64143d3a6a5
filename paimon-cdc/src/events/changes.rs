//! The rows of a source's insert, update or delete, with as much of the old row as it tells.

use anyhow::{Result, bail, ensure};
use paimon_core::foreign::{Members, Value};
use paimon_core::{Deletion, RowKind};

use super::event::{Change, Connector};
use super::placeholders::is_zero;
use super::reader::{Part, Reader};

const LACKS_OLD_ROW: &str = "it lacks its old row, which the table must subtract; in PostgreSQL, \
                             give the source table REPLICA IDENTITY FULL";
const LACKS_OLD_KEY: &str = "it lacks its old row, and the table's key has columns that the \
                             source's has not; in PostgreSQL, give the source table REPLICA \
                             IDENTITY FULL";

impl<'a> Reader<'a> {
    pub(super) fn change(&mut self, change: &Change<'a>) -> Result<()> {
        let schema = &self.target.schema;
        match change {
            Change::Truncate => Ok(()),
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
            ensure!(target.narrower_key.is_none(), LACKS_OLD_KEY);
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

        let (old, new) = self.values[first * width..].split_at(width);
        // A source may send only a part of the old row, so a null there says nothing.
        let is_null = |value: &Value<'_>| matches!(value, Value::Null);
        if (0..width).any(|at| target.places_row[at] && !is_null(&old[at]) && old[at] != new[at]) {
            self.remove_row(first + 1);
            self.remove_row(first);
            return self.moved(before, after);
        }
        if !reads_old_row {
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
        let (is_key, rules) = (self.tells_only_key(row), &self.target.rules);
        ensure!(!(is_key && self.hides_key(row)), LACKS_OLD_KEY);
        if is_key {
            ensure!(
                rules.deletion != Deletion::Retracts,
                "it has only the key, and this table subtracts a deleted row's values; let it \
                 remove rows with its engine's 'remove-record-on-delete' option, or in PostgreSQL \
                 give the source table REPLICA IDENTITY FULL"
            );
            return self.row(row, RowKind::Delete, Part::Key);
        }
        self.row(row, RowKind::Delete, Part::Whole)
    }

    /// Whether the row may tell only the source's key, where the table's has more.
    fn hides_key(&self, row: &Members<'a>) -> bool {
        let key = self.target.narrower_key.as_ref();
        key.filter(|_| self.connector != Connector::LogsWholeRows).is_some_and(|key| {
            row.0.iter().all(|(name, json)| key.iter().any(|own| own == name) || is_zero(json))
        })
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
