//! Fills in the values that a source left out because an update did not change them.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::earlier::{Beneath, Earlier};
use crate::error::Result;
use crate::types::columns::Batch;

/// A value of a batch that is to stay as it is stored. See [`Write::fill_in`](crate::Write).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unchanged {
    /// The row of the batch.
    pub row: usize,
    /// The position of the column in the table.
    pub column: usize,
    /// The row of the batch whose key has the value: `row`, unless the key changes.
    pub key_row: usize,
}

pub(crate) struct Filled {
    /// By position in the table.
    pub columns: Vec<(usize, ArrayRef)>,
    pub unknown: Vec<Unchanged>,
}

pub(super) async fn fill(
    beneath: &Beneath<'_>,
    batch: &Batch,
    values: &[Unchanged],
) -> Result<Filled> {
    let mut values = values.to_vec();
    values.sort_by_key(|value| value.row);
    // For each column, and each record that lacks its value, the record that has it.
    let mut origins: BTreeMap<usize, BTreeMap<usize, Option<usize>>> =
        values.iter().map(|value| (value.column, BTreeMap::new())).collect();
    let wanted = Vec::from_iter(origins.keys().copied());
    let key_rows = values.iter().map(|value| value.key_row as u32).collect();
    let mut earlier = Earlier::find(beneath, batch, key_rows, &wanted).await?;

    let (mut values, mut unknown) = (values.into_iter().peekable(), Vec::new());
    for row in 0..batch.rows {
        while let Some(value) = values.next_if(|value| value.row == row) {
            let origins = origins.entry(value.column).or_default();
            let elsewhere = earlier.newest_anywhere(value.key_row).last().copied();
            let before = earlier.newest(value.key_row).or(elsewhere);
            let origin = before.and_then(|before| *origins.get(&before).unwrap_or(&Some(before)));
            origins.insert(earlier.record(row), origin);
            unknown.extend(origin.is_none().then_some(value));
        }
        earlier.pass(row);
    }
    let mut columns = Vec::new();
    for (column, origins) in origins {
        let records = (0..batch.rows).map(|row| earlier.record(row));
        let records = records.map(|own| origins.get(&own).unwrap_or(&Some(own)).map(|r| r as u32));
        columns
            .push((column, take(earlier.column(column)?, &UInt32Array::from_iter(records), None)?));
    }
    Ok(Filled { columns, unknown })
}
