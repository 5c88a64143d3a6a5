//! Reduces the records of each key to one, for flushes, reads and compactions alike.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int8Array, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};

use super::fold::{Folder, Groups};
use super::kernels::BeatenBy;
use super::{Column, KeyGroups, Projection, RowRef, gather, kernels};
use crate::error::{Error, Result};
use crate::options::{MergeEngine, SortOrder, TableOptions};
use crate::types::columns::{Batch, concat_column};
use crate::types::{RowKind, Schema};

/// A table's merge engine. Its methods take sorted parts, oldest first.
#[derive(Debug)]
pub(crate) struct Merger {
    /// `None` for the engines that choose one record of a key.
    folder: Option<Folder>,
    keeps_first: bool,
    sequence_fields: Vec<usize>,
    is_descending: bool,
}

impl Merger {
    pub(crate) fn new(schema: &Schema, options: &TableOptions) -> Result<Self> {
        let has_key = !schema.primary_keys.is_empty();
        Ok(Self {
            folder: if has_key { Folder::new(schema, options)? } else { None },
            keeps_first: options.merge_engine() == MergeEngine::FirstRow,
            sequence_fields: schema.indices_of(options.sequence_field())?,
            is_descending: options.sequence_field_sort_order() == SortOrder::Descending,
        })
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        self.folder.as_ref()
    }

    /// Whether the newest record always wins, so that older ones need not be read.
    pub(crate) fn newest_wins(&self) -> bool {
        self.folder.is_none() && !self.keeps_first && self.sequence_fields.is_empty()
    }

    /// Whether the order of a column's values has a part in the result.
    pub(crate) fn orders_by(&self, position: usize) -> bool {
        self.sequence_fields.contains(&position)
            || self.folder.as_ref().is_some_and(|folder| folder.orders_by(position))
    }

    /// The columns that a merge must read to yield the table columns `wanted`.
    pub(crate) fn projection(
        &self,
        keys: &[usize],
        system: &[Column],
        wanted: &[usize],
    ) -> Projection {
        let extra = self.folder.as_ref().map(|folder| folder.extra_columns(wanted));
        let deciding = self.sequence_fields.iter().copied().map(Column::Table);
        let values = wanted.iter().copied().chain(extra.into_iter().flatten()).map(Column::Table);
        Projection::new(keys, deciding.chain(system.iter().copied()), values)
    }

    /// Orders each key's records by `sequence.field`, then by sequence number if that was read,
    /// and last by part.
    pub(crate) fn group(&self, projection: &Projection, parts: &[Batch]) -> Result<KeyGroups> {
        let mut groups = kernels::group_by_key(&keys(projection, parts))?;
        let ordering = self.ordering(projection);
        if ordering.is_empty() || groups.len() == groups.rows.len() {
            return Ok(groups);
        }
        let comparators = ordering.into_iter().map(|(position, descending)| {
            let column = concat_column(parts, position)?;
            Ok(make_comparator(&column, &column, SortOptions { descending, nulls_first: true })?)
        });
        let comparators = comparators.collect::<Result<Vec<_>>>()?;
        let index = flat_index(parts);
        let compare = |left: &RowRef, right: &RowRef| {
            let (left, right) = (index(left) as usize, index(right) as usize);
            let mut orders = comparators.iter().map(|compare| compare(left, right));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        for span in groups.starts.windows(2).filter(|span| span[1] - span[0] > 1) {
            groups.rows[span[0] as usize..span[1] as usize].sort_by(compare);
        }
        Ok(groups)
    }

    /// For an engine that chooses: which rows of each part lose, and to which part. No part may
    /// repeat a key. Where parts alone decide, that is the next one that has the key.
    pub(crate) fn successors(
        &self,
        projection: &Projection,
        parts: &[Batch],
    ) -> Result<Vec<BeatenBy>> {
        if parts.len() >= usize::from(u16::MAX) {
            return Err(Error::unsupported("a bucket has too many overlapping files to merge"));
        }
        if !self.keeps_first && self.ordering(projection).is_empty() {
            return kernels::successors(&keys(projection, parts));
        }
        let mut found = Vec::from_iter(parts.iter().map(|part| BeatenBy::nothing(part.rows)));
        let groups = self.group(projection, parts)?;
        for (rows, winner) in groups.iter().zip(self.winners(&groups)) {
            for loser in rows.iter().filter(|row| **row != winner) {
                found[loser.part as usize].set(loser.row, winner.part);
            }
        }
        Ok(found)
    }

    /// For an engine that chooses: a text that is the same only where the choice is.
    pub(crate) fn rule(&self, schema: &Schema) -> String {
        let fields = self.sequence_fields.iter().map(|position| &schema.fields[*position]);
        let fields = Vec::from_iter(fields.map(|field| (field.id, field.kind())));
        format!("{} {} {fields:?}", self.keeps_first, self.is_descending)
    }

    /// One record for each group. With `pass_single`, a lone record stays as it is.
    pub(crate) fn reduce(
        &self,
        projection: &Projection,
        parts: &[Batch],
        groups: &KeyGroups,
        pass_single: bool,
    ) -> Result<Batch> {
        let width = projection.columns.len();
        match &self.folder {
            Some(folder) if !pass_single || groups.len() < groups.rows.len() => {
                fold(folder, projection, parts, groups, pass_single)
            }
            _ if groups.len() == groups.rows.len() => gather(parts, &groups.rows, width),
            _ => gather(parts, &self.winners(groups), width),
        }
    }

    fn winners(&self, groups: &KeyGroups) -> Vec<RowRef> {
        groups.iter().map(|rows| rows[if self.keeps_first { 0 } else { rows.len() - 1 }]).collect()
    }

    /// The positions to order by, each with whether it descends.
    fn ordering(&self, projection: &Projection) -> Vec<(usize, bool)> {
        let fields = self.sequence_fields.iter().map(|f| (Column::Table(*f), self.is_descending));
        let columns = fields.chain([(Column::Sequence, false)]);
        columns
            .filter_map(|(column, descends)| Some((projection.find(column)?, descends)))
            .collect()
    }
}

fn keys<'a>(projection: &Projection, parts: &'a [Batch]) -> Vec<&'a [ArrayRef]> {
    parts.iter().map(|part| &part.columns[..projection.keys]).collect()
}

/// A row's place in the concatenation of the parts.
fn flat_index(parts: &[Batch]) -> impl Fn(&RowRef) -> u32 + use<> {
    let starts =
        parts.iter().scan(0, |next, part| Some(std::mem::replace(next, *next + part.rows)));
    let starts: Vec<usize> = starts.collect();
    move |row| starts[row.part as usize] as u32 + row.row
}

fn fold(
    folder: &Folder,
    projection: &Projection,
    parts: &[Batch],
    groups: &KeyGroups,
    pass_single: bool,
) -> Result<Batch> {
    // Concatenating is the cheaper copy, unless the groups use only some of the rows.
    let (records, order) = if groups.rows.len() * 2 > parts.iter().map(|part| part.rows).sum() {
        (Batch::concat(parts)?, groups.rows.iter().map(flat_index(parts)).collect())
    } else {
        let order: Vec<u32> = (0..groups.rows.len() as u32).collect();
        (gather(parts, &groups.rows, projection.columns.len())?, order)
    };
    let kinds = match projection.kinds(&records) {
        Some(kinds) => kinds.iter().map(|kind| RowKind::from_byte(*kind)).collect::<Result<_>>()?,
        None => vec![RowKind::Insert; records.rows],
    };
    let (positions, columns): (Vec<usize>, Vec<ArrayRef>) = (projection.columns.iter())
        .zip(&records.columns)
        .filter_map(|(column, array)| match column {
            Column::Table(position) => Some((*position, array.clone())),
            _ => None,
        })
        .unzip();
    let newest = UInt32Array::from_iter_values(
        groups.starts.iter().skip(1).map(|end| order[*end as usize - 1]),
    );
    let groups = Groups { order, starts: groups.starts.clone() };
    let folded = folder.fold(&positions, &columns, &kinds, &groups, pass_single)?;
    let mut values = folded.columns.into_iter();
    let mut columns: Vec<ArrayRef> = Vec::new();
    for (column, array) in projection.columns.iter().zip(&records.columns) {
        match column {
            Column::Table(_) => columns.extend(values.next()),
            Column::Kind => columns
                .push(Arc::new(Int8Array::from_iter_values(folded.kinds.iter().map(|k| *k as i8)))),
            Column::Sequence | Column::Position | Column::RowId => {
                columns.push(take(array, &newest, None)?)
            }
        }
    }
    Ok(Batch::new(columns, newest.len()))
}
