//! The changelog that a compaction emits: each key's value before, against its value after.

use std::sync::Arc;

use arrow::array::{Int8Array, make_comparator};
use arrow::compute::SortOptions;

use crate::error::Result;
use crate::merge::{Column, Projection, RowRef, gather, is_addition};
use crate::metadata::Context;
use crate::options::MergeEngine;
use crate::types::RowKind;
use crate::types::columns::Batch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Producer {
    None,
    /// Reports records as they leave level 0.
    Lookup,
    /// Reports records as they reach the top level.
    FullCompaction {
        top_level: i32,
    },
}

impl Producer {
    /// Whether a record of this level is news to the changelog.
    pub(super) fn reports(self, level: i32) -> bool {
        match self {
            Self::None => false,
            Self::Lookup => level == 0,
            Self::FullCompaction { top_level } => level < top_level,
        }
    }
}

/// `visible` pairs rows of `merged` with the rows of `parts` that they replace.
pub(super) fn changes(
    context: &Context,
    projection: &Projection,
    mut parts: Vec<Batch>,
    merged: &Batch,
    visible: &[(u32, Option<RowRef>)],
) -> Result<Batch> {
    let after = |row: u32| RowRef { part: parts.len() as u32, row };
    let visible: Vec<_> = visible.iter().map(|(row, before)| (*before, after(*row))).collect();
    parts.push(merged.clone());
    let kinds: Vec<_> =
        parts.iter().map(|part| projection.kinds(part).unwrap_or_default()).collect();
    let is_live = |row: &RowRef| is_addition(kinds[row.part as usize][row.row as usize]);
    let live = |(before, after): &(Option<RowRef>, RowRef)| {
        (before.filter(is_live), Some(*after).filter(is_live))
    };
    let pairs: Vec<_> = visible.iter().map(live).collect();

    let updates: Vec<_> = pairs.iter().filter_map(|(before, after)| before.zip(*after)).collect();
    let mut is_repeat = repeats(context, projection, &parts, &updates)?.into_iter();
    let is_first_row = context.options.merge_engine() == MergeEngine::FirstRow;
    let is_update =
        |row: &RowRef| kinds[row.part as usize][row.row as usize] == RowKind::UpdateAfter as i8;
    let mut rows: Vec<(RowRef, RowKind)> = Vec::new();
    for pair in pairs {
        match pair {
            (None, None) => {}
            // Java passes a first row on with the kind that it was written with.
            (None, Some(after)) if is_first_row && is_update(&after) => {
                rows.push((after, RowKind::UpdateAfter));
            }
            (None, Some(after)) => rows.push((after, RowKind::Insert)),
            (Some(before), None) => rows.push((before, RowKind::Delete)),
            _ if is_repeat.next() == Some(true) => {}
            (Some(before), Some(after)) => {
                rows.extend([(before, RowKind::UpdateBefore), (after, RowKind::UpdateAfter)]);
            }
        }
    }
    let (rows, kinds): (Vec<RowRef>, Vec<i8>) =
        rows.into_iter().map(|(row, kind)| (row, kind as i8)).unzip();
    let mut changes = gather(&parts, &rows, projection.columns.len())?;
    changes.columns[projection.position(Column::Kind)?] = Arc::new(Int8Array::from(kinds));
    Ok(changes)
}

/// Which updates `changelog-producer.row-deduplicate` suppresses.
fn repeats(
    context: &Context,
    projection: &Projection,
    parts: &[Batch],
    updates: &[(RowRef, RowRef)],
) -> Result<Vec<bool>> {
    if !context.options.changelog_producer_row_deduplicate() {
        return Ok(Vec::new());
    }
    let ignored = context.options.changelog_producer_row_deduplicate_ignore_fields();
    let (before, after): (Vec<_>, Vec<_>) = updates.iter().copied().unzip();
    let width = projection.columns.len();
    let (before, after) = (gather(parts, &before, width)?, gather(parts, &after, width)?);
    let mut is_same = vec![true; updates.len()];
    for (position, _) in
        context.schema.fields.iter().enumerate().filter(|(_, f)| !ignored.contains(&f.name))
    {
        let column = projection.position(Column::Table(position))?;
        let compare = make_comparator(
            &before.columns[column],
            &after.columns[column],
            SortOptions::default(),
        )?;
        for (row, is_same) in is_same.iter_mut().enumerate() {
            *is_same = *is_same && compare(row, row).is_eq();
        }
    }
    Ok(is_same)
}
