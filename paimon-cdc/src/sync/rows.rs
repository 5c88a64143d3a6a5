//! A source table's changes, value by value and then as arrays.

use std::mem::take;
use std::ops::Range;

use anyhow::Result;
use arrow::array::ArrayRef;
use paimon_core::foreign::{Column, Value};
use paimon_core::{RowKind, Unchanged};

use super::SourceColumn;

const MOST_ROWS: usize = 8192;
const MOST_BYTES: usize = 2 << 20;

/// Rows in the order and the types of a source table's columns.
///
/// An update is a `+U` row, which may directly follow its whole old row as `-U`.
#[derive(Default)]
pub(crate) struct Changes {
    pub columns: Vec<ArrayRef>,
    /// Each a [`RowKind`].
    pub kinds: Vec<i8>,
    /// When the source made each change, in milliseconds since 1970. Empty if that is unknown.
    pub times: Vec<i64>,
    /// By the source's columns.
    pub unchanged: Vec<Unchanged>,
}

impl Changes {
    /// No unchanged value among the rows may take its key from before them.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let Range { start, end } = rows;
        let first = self.unchanged.partition_point(|value| value.row < start);
        let values = self.unchanged[first..].iter().take_while(|value| value.row < end);
        let shifted =
            |it: &Unchanged| Unchanged { row: it.row - start, key_row: it.key_row - start, ..*it };
        Self {
            columns: self.columns.iter().map(|column| column.slice(start, end - start)).collect(),
            kinds: self.kinds[start..end].to_vec(),
            times: self.times.get(start..end).unwrap_or_default().to_vec(),
            unchanged: values.map(shifted).collect(),
        }
    }
}

/// Builds [`Changes`]. Give a row one value for each column, and then end it.
#[derive(Default)]
pub(crate) struct Rows {
    columns: Vec<Column>,
    changes: Changes,
    time: i64,
    bytes: usize,
}

impl Rows {
    pub(crate) fn new(columns: &[SourceColumn]) -> Self {
        let columns = columns.iter().map(|column| Column::new(&column.data_type)).collect();
        Self { columns, ..Self::default() }
    }

    /// For the rows from now on.
    pub(crate) fn set_time(&mut self, millis: i64) {
        self.time = millis;
    }

    #[inline]
    pub(crate) fn push(&mut self, column: usize, value: &Value<'_>) {
        self.bytes += size(value);
        if let Some(column) = self.columns.get_mut(column) {
            column.push(value);
        }
    }

    /// The value that the key has stays.
    pub(crate) fn push_unchanged(&mut self, column: usize) {
        let row = self.changes.kinds.len();
        self.changes.unchanged.push(Unchanged { row, column, key_row: row });
        self.push(column, &Value::Null);
    }

    #[inline]
    pub(crate) fn end(&mut self, kind: RowKind) {
        self.changes.kinds.push(kind as i8);
        self.changes.times.push(self.time);
    }

    /// Ends the new row of a key that has changed. The row before is the old key's delete.
    pub(crate) fn end_moved(&mut self) {
        let row = self.changes.kinds.len();
        for value in self.changes.unchanged.iter_mut().rev().take_while(|value| value.row == row) {
            value.key_row = row.saturating_sub(1);
        }
        self.end(RowKind::Insert);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changes.kinds.is_empty()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.changes.kinds.len() >= MOST_ROWS || self.bytes >= MOST_BYTES
    }

    /// The rows so far, which leave the builder.
    pub(crate) fn finish(&mut self) -> Result<Changes> {
        let columns = Vec::from_iter(self.columns.iter_mut().map(Column::finish));
        let changes = take(&mut self.changes);
        self.bytes = 0;
        Ok(Changes { columns: columns.into_iter().collect::<Result<_, _>>()?, ..changes })
    }
}

#[inline]
fn size(value: &Value<'_>) -> usize {
    match value {
        Value::Text(text) => 16 + text.len(),
        Value::Bytes(bytes) => 16 + bytes.len(),
        Value::Parts(parts) => parts.iter().map(size).sum(),
        _ => 8,
    }
}
