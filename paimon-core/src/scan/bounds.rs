//! The least and greatest values of partition columns, which manifests give without any read.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::ArrayRef;

use crate::error::Result;
use crate::merge::Column;
use crate::metadata::Context;
use crate::read::Section;

/// The exact extremes of a column's values that are not null.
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
