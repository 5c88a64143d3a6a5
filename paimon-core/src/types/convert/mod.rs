//! Brings arrays to a column's Arrow type: a caller's when writing, and a file's when reading.

mod atomic;
mod digits;
mod evolved;
mod from_text;
mod losses;
mod maps;
mod rows;
pub(crate) mod rules;
mod unchanged;
mod variant;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, UInt32Array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, nullif, take};
use arrow::datatypes::{DataType as ArrowType, Field as ArrowField};
use serde::{Deserialize, Serialize};

pub(crate) use atomic::{INT96_WIDTH, int96_nanos, misfit, to_int96};
pub(crate) use digits::Digits;
pub(crate) use losses::lost_from_text;
pub(crate) use unchanged::check_unchanged;

use super::{DataType, Field, TypeKind};
use crate::error::{Error, Result};

/// What a column does with a value that it can hold only in part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fit {
    /// Refuses it. A float fits a decimal column if it prints as one of its values, and a fraction
    /// fits a float column as the nearest float.
    Exact,
    /// Follows SQL's rule of assignment: rounds a number, cuts a timestamp, and fills a `ROW` by
    /// position from one that shares no name with it. Any other misfit is refused.
    Assignment,
}

impl Field {
    /// Converts an array to this column's Arrow type, as a write does. A value that would change is
    /// an error that names the column and the value.
    pub fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        self.convert_with(array, Fit::Exact)
    }

    /// As [`Field::convert`], with a choice of what fits.
    pub fn convert_with(&self, array: &ArrayRef, fit: Fit) -> Result<ArrayRef> {
        self.data_type
            .convert(array, fit)
            .map_err(|error| error.within(format_args!("column `{}`", self.name)))
    }
}

impl DataType {
    /// As [`Field::convert_with`], for a part of a column.
    pub fn convert(&self, array: &ArrayRef, fit: Fit) -> Result<ArrayRef> {
        convert(array, None, self, None, fit)
    }
}

pub(crate) fn for_writing(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    target.convert(array, Fit::Exact)
}

/// Converts what a data file holds for a column that had the type `stored` when it was written.
pub(crate) fn from_file(
    array: &ArrayRef,
    stored: &DataType,
    target: &DataType,
) -> Result<ArrayRef> {
    convert(array, Some(stored), target, None, Fit::Assignment)
}

fn convert(
    array: &ArrayRef,
    stored: Option<&DataType>,
    target: &DataType,
    parent_nulls: Option<&NullBuffer>,
    fit: Fit,
) -> Result<ArrayRef> {
    let converted = match (array.data_type(), &target.kind) {
        (ArrowType::Null, _) => new_null_array(&target.to_arrow(), array.len()),
        (_, TypeKind::Opaque(name)) => {
            return Err(Error::unsupported(format!("{name} values are not supported")));
        }
        // The type of a column without values is an accident: pandas makes it floats.
        (given, _)
            if stored.is_none()
                && array.null_count() == array.len()
                && *given != target.to_arrow() =>
        {
            new_null_array(&target.to_arrow(), array.len())
        }
        (ArrowType::Struct(_), TypeKind::Variant) => variant::to_json(array)?,
        (ArrowType::Dictionary(_, values), _) => {
            return convert(&cast(array, values)?, stored, target, parent_nulls, fit);
        }
        (ArrowType::RunEndEncoded(_, values), _) => {
            return convert(&cast(array, values.data_type())?, stored, target, parent_nulls, fit);
        }
        (ArrowType::Struct(_), TypeKind::Row(fields)) => {
            rows::row(array.as_struct(), stored, fields, parent_nulls, fit)?
        }
        (ArrowType::Struct(_), TypeKind::Map(..) | TypeKind::Multiset(_))
            if stored.is_none() && !rows::are_made_up(&array.as_struct().column_names()) =>
        {
            maps::of_fields(array.as_struct(), target, parent_nulls, fit)?
        }
        (ArrowType::Map(..), TypeKind::Map(..) | TypeKind::Multiset(_)) => {
            maps::of_map(array.as_map(), stored, target, fit)?
        }
        (
            ArrowType::List(item)
            | ArrowType::LargeList(item)
            | ArrowType::ListView(item)
            | ArrowType::LargeListView(item)
            | ArrowType::FixedSizeList(item, _),
            TypeKind::Array(element) | TypeKind::Vector(element, _),
        ) => list(cast(array, &ArrowType::List(item.clone()))?.as_list(), stored, element, fit)?,
        (
            ArrowType::List(item) | ArrowType::LargeList(item),
            TypeKind::Map(..) | TypeKind::Multiset(_),
        ) if matches!(item.data_type(), ArrowType::Struct(pair) if pair.len() == 2) => {
            let pairs = cast(array, &ArrowType::List(item.clone()))?;
            maps::of_pairs(pairs.as_list(), stored, target, fit)?
        }
        (given, kind) if given.is_nested() || kind.is_nested() => {
            return Err(
                match stored.filter(|stored| stored.kind.is_nested() != kind.is_nested()) {
                    Some(stored) => evolved::no_cast(&stored.kind, kind),
                    None => mismatch(given, kind),
                },
            );
        }
        (_, kind) => match stored {
            Some(stored) => atomic::from_file(array, &stored.kind, kind)?,
            None => atomic::for_writing(&shown(array, parent_nulls, kind)?, kind, fit)?,
        },
    };
    let hidden = |nulls: &NullBuffer| parent_nulls.is_some_and(|parent| parent.contains(nulls));
    if !target.nullable && converted.nulls().is_some_and(|n| n.null_count() > 0 && !hidden(n)) {
        return Err(Error::invalid(format!("NULL does not fit {target}")));
    }
    Ok(converted)
}

/// A null row's fields hold fillers, such as empty text, which must not be judged.
fn shown(array: &ArrayRef, parent_nulls: Option<&NullBuffer>, kind: &TypeKind) -> Result<ArrayRef> {
    Ok(match parent_nulls.filter(|_| *array.data_type() != kind.to_arrow()) {
        Some(parent) => nullif(array, &BooleanArray::new(!parent.inner(), None))?,
        None => array.clone(),
    })
}

fn mismatch(given: &ArrowType, kind: &TypeKind) -> Error {
    let given = DataType::from_arrow(given).map_or_else(|_| given.to_string(), |t| t.to_string());
    Error::invalid(format!("a value of type {given} does not fit {kind}"))
}

fn list(
    array: &ListArray,
    stored: Option<&DataType>,
    element: &DataType,
    fit: Fit,
) -> Result<ArrayRef> {
    let stored = stored.and_then(|stored| match &stored.kind {
        TypeKind::Array(element) | TypeKind::Vector(element, _) => Some(element.as_ref()),
        _ => None,
    });
    let (offsets, values) = reachable(array.offsets(), array.nulls(), array.values())?;
    let field = Arc::new(ArrowField::new("element", element.to_arrow(), element.nullable));
    let values = convert(&values, stored, element, None, fit)?;
    Ok(Arc::new(ListArray::try_new(field, offsets, values, array.nulls().cloned())?))
}

/// Drops the children that a slice or a null hides, so that they are never judged.
fn reachable(
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
    values: &ArrayRef,
) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let spans = offsets.windows(2).enumerate().map(|(row, span)| {
        let end = if nulls.is_none_or(|nulls| nulls.is_valid(row)) { span[1] } else { span[0] };
        span[0] as u32..end as u32
    });
    if spans.clone().map(|span| span.len()).sum::<usize>() == values.len() {
        return Ok((offsets.clone(), values.clone()));
    }
    let values = take(values, &UInt32Array::from_iter_values(spans.clone().flatten()), None)?;
    Ok((OffsetBuffer::from_lengths(spans.map(|span| span.len())), values))
}
