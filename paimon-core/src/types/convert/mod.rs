//! Brings arrays to a column's Arrow type: a caller's when writing, and a file's when reading.

mod atomic;
mod evolved;
mod from_text;
pub(crate) mod rules;
mod variant;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType as ArrowType, Field as ArrowField};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::array_value_to_string;
use hashbrown::HashSet;

pub(crate) use atomic::{INT96_WIDTH, to_int96};

use super::{DataType, Field, TypeKind};
use crate::error::{Error, Result};

impl Field {
    /// Converts an array to this column's Arrow type, as a write does.
    ///
    /// Surplus fractional digits of decimals are rounded and those of timestamps dropped. Any other
    /// value that does not fit is an error that names the column and the value.
    pub fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        for_writing(array, &self.data_type)
            .map_err(|error| error.within(format_args!("column `{}`", self.name)))
    }
}

pub(crate) fn for_writing(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    convert(array, None, target, None)
}

/// Converts what a data file holds for a column that had the type `stored` when it was written.
pub(crate) fn from_file(
    array: &ArrayRef,
    stored: &DataType,
    target: &DataType,
) -> Result<ArrayRef> {
    convert(array, Some(stored), target, None)
}

fn convert(
    array: &ArrayRef,
    stored: Option<&DataType>,
    target: &DataType,
    parent_nulls: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let converted = match (array.data_type(), &target.kind) {
        (ArrowType::Null, _) => new_null_array(&target.to_arrow(), array.len()),
        (_, TypeKind::Opaque(name)) => {
            return Err(Error::unsupported(format!("{name} values are not supported")));
        }
        (ArrowType::Struct(_), TypeKind::Variant) => variant::to_json(array)?,
        (ArrowType::Dictionary(_, values), _) => {
            return convert(&cast(array, values)?, stored, target, parent_nulls);
        }
        (ArrowType::Struct(_), TypeKind::Row(fields)) => {
            row(array.as_struct(), stored, fields, parent_nulls)?
        }
        (ArrowType::Map(..), TypeKind::Map(..) | TypeKind::Multiset(_)) => {
            let entries: ArrayRef = Arc::new(array.as_map().entries().clone());
            map(array.as_map().offsets(), array.nulls(), &entries, stored, target)?
        }
        (
            ArrowType::List(item)
            | ArrowType::LargeList(item)
            | ArrowType::ListView(item)
            | ArrowType::LargeListView(item)
            | ArrowType::FixedSizeList(item, _),
            TypeKind::Array(element) | TypeKind::Vector(element, _),
        ) => list(cast(array, &ArrowType::List(item.clone()))?.as_list(), stored, element)?,
        (
            ArrowType::List(item) | ArrowType::LargeList(item),
            TypeKind::Map(..) | TypeKind::Multiset(_),
        ) if matches!(item.data_type(), ArrowType::Struct(pair) if pair.len() == 2) => {
            map_of_pairs(cast(array, &ArrowType::List(item.clone()))?.as_list(), stored, target)?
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
            None => atomic::for_writing(array, kind)?,
        },
    };
    let hidden = |nulls: &NullBuffer| parent_nulls.is_some_and(|parent| parent.contains(nulls));
    if !target.nullable && converted.nulls().is_some_and(|n| n.null_count() > 0 && !hidden(n)) {
        return Err(Error::invalid(format!("NULL does not fit {target}")));
    }
    Ok(converted)
}

fn mismatch(given: &ArrowType, kind: &TypeKind) -> Error {
    let given = DataType::from_arrow(given).map_or_else(|_| given.to_string(), |t| t.to_string());
    Error::invalid(format!("a value of type {given} does not fit {kind}"))
}

fn row(
    array: &StructArray,
    stored: Option<&DataType>,
    fields: &[Field],
    parent_nulls: Option<&NullBuffer>,
) -> Result<ArrayRef> {
    let nulls = NullBuffer::union(array.nulls(), parent_nulls);
    let is_known = |name: &&str| fields.iter().any(|field| field.name == *name);
    let names = array.column_names();
    // SQL's ROW(...) has made-up names, so a row that shares none with the type goes by position.
    let by_position = !names.iter().any(is_known) && names.len() == fields.len();
    if stored.is_none() && !by_position && !names.iter().all(is_known) {
        return Err(mismatch(array.data_type(), &TypeKind::Row(fields.to_vec())));
    }
    let absent: ArrayRef = Arc::new(arrow::array::NullArray::new(array.len()));
    let children = fields.iter().enumerate().map(|(position, field)| {
        let (child, stored) = match stored.map(|stored| &stored.kind) {
            Some(TypeKind::Row(old)) => match old.iter().find(|old| old.id == field.id) {
                Some(old) => (array.column_by_name(&old.name), Some(&old.data_type)),
                None => (None, None),
            },
            _ if by_position => (Some(array.column(position)), None),
            _ => (array.column_by_name(&field.name), None),
        };
        convert(child.unwrap_or(&absent), stored, &field.data_type, nulls.as_ref())
            .map_err(|error| error.within(format_args!("field `{}`", field.name)))
    });
    let children = children.collect::<Result<_>>()?;
    let fields = fields.iter().map(Field::to_arrow).collect();
    Ok(Arc::new(StructArray::try_new(fields, children, nulls)?))
}

fn list(array: &ListArray, stored: Option<&DataType>, element: &DataType) -> Result<ArrayRef> {
    let stored = stored.and_then(|stored| match &stored.kind {
        TypeKind::Array(element) | TypeKind::Vector(element, _) => Some(element.as_ref()),
        _ => None,
    });
    let (offsets, values) = reachable(array.offsets(), array.nulls(), array.values())?;
    let field = Arc::new(ArrowField::new("element", element.to_arrow(), element.nullable));
    let values = convert(&values, stored, element, None)?;
    Ok(Arc::new(ListArray::try_new(field, offsets, values, array.nulls().cloned())?))
}

/// Polars has no maps, and holds them as lists of pairs, which may repeat a key.
fn map_of_pairs(
    pairs: &ListArray,
    stored: Option<&DataType>,
    target: &DataType,
) -> Result<ArrayRef> {
    let converted = map(pairs.offsets(), pairs.nulls(), pairs.values(), stored, target)?;
    let (keys, offsets) = (converted.as_map().keys(), converted.as_map().offsets());
    let encoder = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
    let encoded = encoder.convert_columns(std::slice::from_ref(keys))?;
    let mut seen = HashSet::new();
    for span in offsets.windows(2) {
        seen.clear();
        if let Some(at) =
            (span[0] as usize..span[1] as usize).find(|at| !seen.insert(encoded.row(*at)))
        {
            let key = array_value_to_string(keys, at)?;
            return Err(Error::invalid(format!("a {} has the key '{key}' twice", target.kind)));
        }
    }
    Ok(converted)
}

fn map(
    offsets: &OffsetBuffer<i32>,
    nulls: Option<&NullBuffer>,
    entries: &ArrayRef,
    stored: Option<&DataType>,
    target: &DataType,
) -> Result<ArrayRef> {
    let sides = |data_type: &DataType| match &data_type.kind {
        TypeKind::Map(key, value) => Some([key.clone().with_nullable(false), (**value).clone()]),
        TypeKind::Multiset(key) => {
            Some([(**key).clone(), DataType::new(TypeKind::Int)].map(|t| t.with_nullable(false)))
        }
        _ => None,
    };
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
        convert(entries.as_struct().column(side), stored, &targets[side], None)
    };
    let entries = StructArray::try_new(pair.clone(), vec![side(0)?, side(1)?], None)?;
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls.cloned(), false)?))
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
