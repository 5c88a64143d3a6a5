//! Converts the three shapes in which a `MAP` or `MULTISET` arrives.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, NullArray, StringViewArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::interleave;
use arrow::datatypes::DataType as ArrowType;
use arrow::row::{RowConverter, SortField};
use hashbrown::HashSet;

use super::atomic::quoted;
use super::{Fit, convert, mismatch, reachable};
use crate::error::{Error, Result};
use crate::types::{DataType, TypeKind};

/// Up to this many keys are faster to compare in pairs than to hash.
const FEW_KEYS: usize = 8;

pub(super) fn of_map(
    array: &MapArray,
    stored: Option<&DataType>,
    target: &DataType,
    fit: Fit,
) -> Result<ArrayRef> {
    let entries: ArrayRef = Arc::new(array.entries().clone());
    let converted = map(array.offsets(), array.nulls(), &entries, stored, target, fit)?;
    // A stored row must stay readable, and open to `UPDATE` and `DELETE`, whatever its keys.
    let is_own = fit == Fit::Assignment && array.data_type() == converted.data_type();
    if stored.is_some() || is_own { Ok(converted) } else { with_distinct_keys(converted, target) }
}

/// Polars has no maps, and holds them as lists of pairs.
pub(super) fn of_pairs(
    pairs: &ListArray,
    stored: Option<&DataType>,
    target: &DataType,
    fit: Fit,
) -> Result<ArrayRef> {
    let mut entries = pairs.values().clone();
    if entries.as_struct().column_names() == ["value", "key"] {
        let (fields, mut columns, nulls) = entries.as_struct().clone().into_parts();
        columns.reverse();
        let fields = fields.iter().rev().cloned().collect();
        entries = Arc::new(StructArray::try_new(fields, columns, nulls)?);
    }
    with_distinct_keys(map(pairs.offsets(), pairs.nulls(), &entries, stored, target, fit)?, target)
}

/// PyArrow and Polars make a struct of a column of dicts, with a field for each key.
pub(super) fn of_fields(
    array: &StructArray,
    target: &DataType,
    parent_nulls: Option<&NullBuffer>,
    fit: Fit,
) -> Result<ArrayRef> {
    let [_, value] = sides(target).ok_or_else(|| mismatch(array.data_type(), &target.kind))?;
    let (names, nulls) = (array.column_names(), NullBuffer::union(array.nulls(), parent_nulls));
    let is_shown = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
    let mut columns = Vec::new();
    for (name, column) in names.iter().zip(array.columns()) {
        let column = convert(column, None, &value, nulls.as_ref(), fit)?;
        if (0..array.len()).filter(is_shown).any(|row| column.is_null(row)) {
            return Err(Error::invalid(format!(
                "the null in field `{name}` of a struct may be an absent key or a null value; give \
                 a {} as a map or as a list of keys and values",
                target.kind
            )));
        }
        columns.push(column);
    }
    let rows = (0..array.len()).filter(is_shown);
    let cells = Vec::from_iter(rows.flat_map(|row| (0..names.len()).map(move |at| (at, row))));
    let keys = StringViewArray::from_iter_values(cells.iter().map(|(at, _)| names[*at]));
    let values: ArrayRef = match columns.is_empty() {
        true => Arc::new(NullArray::new(0)),
        false => interleave(&Vec::from_iter(columns.iter().map(AsRef::as_ref)), &cells)?,
    };
    let entries =
        StructArray::try_from(vec![("key", Arc::new(keys) as ArrayRef), ("value", values)])?;
    let lengths = (0..array.len()).map(|row| if is_shown(&row) { names.len() } else { 0 });
    let (offsets, entries) = (OffsetBuffer::from_lengths(lengths), Arc::new(entries) as ArrayRef);
    with_distinct_keys(map(&offsets, nulls.as_ref(), &entries, None, target, fit)?, target)
}

/// Java would keep only one of a key's values.
fn with_distinct_keys(converted: ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let (keys, offsets) = (converted.as_map().keys(), converted.as_map().offsets());
    if offsets.lengths().all(|length| length < 2) {
        return Ok(converted);
    }
    let encoder = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
    let encoded = encoder.convert_columns(std::slice::from_ref(keys))?;
    let mut seen = HashSet::new();
    for span in offsets.windows(2) {
        let (start, end) = (span[0] as usize, span[1] as usize);
        let repeated = if end - start <= FEW_KEYS {
            (start..end).find(|at| (start..*at).any(|other| encoded.row(other) == encoded.row(*at)))
        } else {
            seen.clear();
            (start..end).find(|at| !seen.insert(encoded.row(*at)))
        };
        if let Some(at) = repeated {
            let key = quoted(keys, at);
            return Err(Error::invalid(format!("a {} has the key {key} twice", target.kind)));
        }
    }
    Ok(converted)
}

/// The types of the keys and of the values.
fn sides(data_type: &DataType) -> Option<[DataType; 2]> {
    match &data_type.kind {
        TypeKind::Map(key, value) => Some([key.clone().with_nullable(false), (**value).clone()]),
        TypeKind::Multiset(key) => {
            Some([(**key).clone(), DataType::new(TypeKind::Int)].map(|t| t.with_nullable(false)))
        }
        _ => None,
    }
}

fn map(
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
    entries: &ArrayRef,
    stored: Option<&DataType>,
    target: &DataType,
    fit: Fit,
) -> Result<ArrayRef> {
    let (Some(targets), ArrowType::Map(field, _)) = (sides(target), target.to_arrow()) else {
        return Err(mismatch(entries.data_type(), &target.kind));
    };
    let ArrowType::Struct(pair) = field.data_type() else {
        return Err(mismatch(entries.data_type(), &target.kind));
    };
    let stored = stored.and_then(sides);
    let (offsets, entries) = reachable(offsets, nulls, entries)?;
    if entries.null_count() > 0 {
        return Err(Error::invalid(format!("a NULL entry does not fit {}", target.kind)));
    }
    let side = |side: usize| {
        let stored = stored.as_ref().map(|stored| &stored[side]);
        convert(entries.as_struct().column(side), stored, &targets[side], None, fit)
    };
    let entries = StructArray::try_new(pair.clone(), vec![side(0)?, side(1)?], None)?;
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls.cloned(), false)?))
}
