//! What manifests say of the values of columns, without any read.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::ArrayRef;

use super::Scan;
use crate::error::Result;
use crate::merge::Column;
use crate::metadata::{Context, FileStats};
use crate::predicate::ColumnStats;
use crate::read::Section;
use crate::types::{Datum, TypeKind};

/// So that an estimate costs the same for a table of any size.
const SAMPLED_FILES: usize = 256;

/// The extremes of a column's values that are not null.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ColumnBounds {
    /// One value, in the column's type.
    pub min: ArrayRef,
    /// One value, in the column's type.
    pub max: ArrayRef,
    /// Whether some rows are null.
    pub has_nulls: bool,
}

impl Scan {
    /// A range that holds all values of an integer, decimal or date column, if the manifests give
    /// one. Unlike [`ScanStatistics::bounds`](super::ScanStatistics) it may be wider than they are,
    /// and may claim nulls where there are none.
    pub async fn range_of(&self, column: &str) -> Result<Option<ColumnBounds>> {
        let (mut whole, mut kind) = (ColumnStats::all_null(0), TypeKind::Boolean);
        for split in self.splits() {
            let Some((reader, sections)) = &split.sections else { return Ok(None) };
            let context = &reader.context;
            let position = context.schema.index_of(column)?;
            kind = context.schema.fields[position].kind().clone();
            let is_exact =
                kind.is_integer() || matches!(kind, TypeKind::Decimal(..) | TypeKind::Date);
            // A merged value need not be any record's.
            let is_merged =
                context.merger.folder().is_some() && !context.layout.keys.contains(&position);
            if !is_exact || is_merged || context.options.data_evolution_enabled() {
                return Ok(None);
            }
            let files = || sections.iter().flat_map(|section| &section.files);
            let stats =
                FileStats::load(context, files().map(|f| f.meta.schema_id).collect()).await?;
            files().for_each(|file| whole.extend(stats.column(&file.meta, position)));
        }
        if whole.min.is_null() || whole.max < whole.min {
            return Ok(None);
        }
        let (min, max) = (whole.min.to_array(&kind, 1).ok(), whole.max.to_array(&kind, 1).ok());
        let has_nulls = whole.nulls != Some(0);
        Ok(min.zip(max).map(|(min, max)| ColumnBounds { min, max, has_nulls }))
    }
}

/// For the partition columns among `output`. Each of the sections must give at least one row.
pub(super) fn partition_bounds<'a>(
    context: &Context,
    output: &[Column],
    sections: impl Iterator<Item = &'a Section>,
) -> Result<BTreeMap<String, ColumnBounds>> {
    let mut bounds = BTreeMap::new();
    let columns = &context.layout.partition;
    let is_wanted = |column: &usize| output.contains(&Column::Table(*column));
    if !columns.iter().any(is_wanted) {
        return Ok(bounds);
    }
    let rows: Option<BTreeSet<_>> = sections.map(|section| section.partition.as_ref()).collect();
    let rows = rows.into_iter().flatten().map(|row| context.partition_values(row));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    for (position, column) in columns.iter().enumerate().filter(|(_, column)| is_wanted(column)) {
        let field = &context.schema.fields[*column];
        let values = || rows.iter().map(|row| &row[position]).filter(|value| !value.is_null());
        // Engines disagree on where NaN and -0.0 sort.
        if let (Some(min), Some(max), false) =
            (values().min(), values().max(), field.kind().is_float())
        {
            let (min, max) = (min.to_array(field.kind(), 1)?, max.to_array(field.kind(), 1)?);
            let has_nulls = values().count() < rows.len();
            bounds.insert(field.name.clone(), ColumnBounds { min, max, has_nulls });
        }
    }
    Ok(bounds)
}

/// For the integer columns among `output`: how many values lie between the least and the greatest.
pub(super) async fn distinct_values(
    context: &Context,
    output: &[Column],
    sections: &[Section],
) -> Result<BTreeMap<String, u64>> {
    let files = Vec::from_iter(sections.iter().flat_map(|section| &section.files));
    let sample = Vec::from_iter(files.iter().step_by(files.len() / SAMPLED_FILES + 1));
    let stats = FileStats::load(context, sample.iter().map(|f| f.meta.schema_id).collect()).await?;
    let estimate = |column: &Column| {
        let Column::Table(position) = *column else { return None };
        let field = context.schema.fields.get(position).filter(|f| f.kind().is_integer())?;
        let mut ranges = sample.iter().map(|file| stats.column(&file.meta, position));
        let mut whole = ranges.next()?;
        ranges.for_each(|more| whole.extend(more));
        let (Datum::Int(min), Datum::Int(max)) = (whole.min, whole.max) else { return None };
        Some((field.name.clone(), u64::try_from(max - min + 1).ok()?))
    };
    Ok(output.iter().filter_map(estimate).collect())
}
