//! The types that functions of arrays and maps take and give.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::{ScalarValue, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::binary::comparison_coercion;

use crate::functions::scalar::{Planned, TEXT};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// Its elements need a type in common with those of the call's other arrays.
    Array,
    /// It needs a type in common with the elements of the arrays, or the keys of the maps.
    Element,
    Map,
    Integer,
    Boolean,
    Text,
}

/// Takes arguments of the `kinds`, of which the first `required` must be given.
pub(super) fn shaped(given: &[DataType], kinds: &[Kind], required: usize) -> Option<Vec<DataType>> {
    let mut elements = Vec::new();
    let take = |(given, kind): (&DataType, &Kind)| match (kind, given) {
        (Kind::Array, _) => {
            elements.push(element_type(given)?);
            let is_list = matches!(given, DataType::List(_));
            Some(if is_list { given.clone() } else { array_type(element_type(given)?) })
        }
        (Kind::Element, _) => {
            elements.push(given.clone());
            Some(given.clone())
        }
        (Kind::Map, _) => {
            elements.push(entry_types(given)?.0);
            Some(given.clone())
        }
        (Kind::Integer, _) if given.is_integer() || given.is_null() => Some(DataType::Int64),
        (Kind::Boolean, DataType::Boolean | DataType::Null) => Some(DataType::Boolean),
        (Kind::Text, _) if given.is_string() || given.is_null() => Some(TEXT),
        _ => None,
    };
    let kinds = kinds.get(..given.len()).filter(|_| given.len() >= required)?;
    let taken = given.iter().zip(kinds).map(take).collect::<Option<_>>()?;
    common_type(elements).map(|_| taken)
}

/// Takes one or more arguments of a kind.
pub(super) fn several(given: &[DataType], kind: Kind) -> Option<Vec<DataType>> {
    shaped(given, &vec![kind; given.len()], 1)
}

pub(crate) fn element_type(array: &DataType) -> Option<DataType> {
    match array {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::FixedSizeList(element, _) => Some(element.data_type().clone()),
        DataType::Null => Some(DataType::Null),
        _ => None,
    }
}

/// Those of a map's keys and values.
pub(super) fn entry_types(map: &DataType) -> Option<(DataType, DataType)> {
    let DataType::Map(entries, _) = map else { return None };
    let DataType::Struct(pair) = entries.data_type() else { return None };
    Some((pair.first()?.data_type().clone(), pair.last()?.data_type().clone()))
}

pub(crate) fn array_type(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

pub(super) fn entry_fields(key: DataType, value: Field) -> Fields {
    Fields::from(vec![Field::new("key", key, false), value.with_name("value")])
}

pub(super) fn map_type(key: DataType, value: Field) -> DataType {
    DataType::Map(Arc::new(Field::new_struct("entries", entry_fields(key, value), false)), false)
}

pub(super) fn nullable(data_type: DataType) -> Field {
    Field::new("", data_type, true)
}

/// A multiset is a map to counts.
pub(crate) fn multiset_type(element: DataType) -> DataType {
    map_type(element, Field::new("", DataType::Int32, false))
}

pub(crate) fn common_type(types: impl IntoIterator<Item = DataType>) -> Option<DataType> {
    types.into_iter().try_fold(DataType::Null, |left, right| wider(&left, &right))
}

fn wider(left: &DataType, right: &DataType) -> Option<DataType> {
    let wider_field = |(left, right): (&FieldRef, &FieldRef)| {
        Some(Field::new(left.name(), wider(left.data_type(), right.data_type())?, true))
    };
    match (left, right) {
        (DataType::Null, other) | (other, DataType::Null) => Some(other.clone()),
        _ if left == right => Some(left.clone()),
        (DataType::List(left), DataType::List(right)) => {
            Some(DataType::List(Arc::new(wider_field((left, right))?)))
        }
        (DataType::Struct(left), DataType::Struct(right)) if left.len() == right.len() => {
            let fields = left.iter().zip(right).map(wider_field).collect::<Option<Fields>>();
            fields.map(DataType::Struct)
        }
        (DataType::Timestamp(left, zone), DataType::Timestamp(right, other)) => {
            Some(DataType::Timestamp(*left.max(right), zone.clone().or(other.clone())))
        }
        _ if left.is_numeric() != right.is_numeric() => None,
        _ if left.is_floating() && right.is_decimal() => Some(DataType::Float64),
        _ if left.is_decimal() && right.is_floating() => Some(DataType::Float64),
        _ => comparison_coercion(left, right),
    }
}

/// For a type that follows from arguments which were taken.
pub(super) fn known<T>(found: Option<T>) -> Result<T> {
    found.ok_or_else(|| plan_datafusion_err!("the arguments have no type in common"))
}

pub(super) fn gives_element((types, _): Planned<'_>) -> Result<DataType> {
    known(types.first().and_then(element_type))
}

/// An array that holds the elements of all arguments that are arrays.
pub(super) fn gives_array((types, _): Planned<'_>) -> Result<DataType> {
    known(common_type(types.iter().filter_map(element_type))).map(array_type)
}

/// An array that holds the first argument's elements, and the second argument.
pub(super) fn gives_wider_array(call: Planned<'_>) -> Result<DataType> {
    let types = [gives_element(call)?, known(call.0.get(1))?.clone()];
    known(common_type(types)).map(array_type)
}

/// Spark counts from 0, so its queries are stopped here where that can be seen.
pub(super) fn gives_subscript(call: Planned<'_>) -> Result<DataType> {
    match call.1.get(1) {
        Some(Some(ScalarValue::Int64(Some(position @ ..=0)))) => plan_err!(
            "positions in an array start at 1, not {position}; GET(array, index) counts from 0, \
             and ELEMENT_AT(array, -1) from the end"
        ),
        _ => gives_element(call),
    }
}

/// The types of the first argument's keys and values.
pub(super) fn entry((types, _): Planned<'_>) -> Result<(DataType, DataType)> {
    known(types.first().and_then(entry_types))
}

pub(super) fn gives_entries(call: Planned<'_>) -> Result<DataType> {
    let (key, value) = entry(call)?;
    Ok(array_type(DataType::Struct(entry_fields(key, nullable(value)))))
}

pub(super) fn gives_map_of_arrays(call: Planned<'_>) -> Result<DataType> {
    Ok(map_type(gives_element(call)?, nullable(known(call.0.last().and_then(element_type))?)))
}

pub(super) fn gives_union((types, _): Planned<'_>) -> Result<DataType> {
    let (keys, values): (Vec<_>, Vec<_>) = types.iter().filter_map(entry_types).unzip();
    Ok(map_type(known(common_type(keys))?, nullable(known(common_type(values))?)))
}

pub(super) fn one_array(given: &[DataType]) -> Option<Vec<DataType>> {
    shaped(given, &[Kind::Array], 1)
}

pub(super) fn two_arrays(given: &[DataType]) -> Option<Vec<DataType>> {
    shaped(given, &[Kind::Array, Kind::Array], 2)
}

pub(super) fn array_and_element(given: &[DataType]) -> Option<Vec<DataType>> {
    shaped(given, &[Kind::Array, Kind::Element], 2)
}

pub(super) fn array_and_integer(given: &[DataType]) -> Option<Vec<DataType>> {
    shaped(given, &[Kind::Array, Kind::Integer], 2)
}

pub(super) fn array_of_arrays(given: &[DataType]) -> Option<Vec<DataType>> {
    let [outer] = given else { return None };
    Some(vec![array_type(array_type(element_type(&element_type(outer)?)?))])
}

pub(super) fn texts_to_join(given: &[DataType]) -> Option<Vec<DataType>> {
    element_type(given.first()?).filter(|element| element.is_string() || element.is_null())?;
    shaped(given, &[Kind::Array, Kind::Text, Kind::Text], 2)
}

pub(super) fn keys_and_values(given: &[DataType]) -> Option<Vec<DataType>> {
    let (keys, values) = given.split_at_checked(1)?;
    Some([one_array(keys)?, one_array(values)?].concat())
}

pub(super) fn one_map(given: &[DataType]) -> Option<Vec<DataType>> {
    shaped(given, &[Kind::Map], 1)
}

pub(super) fn map_and_key(given: &[DataType]) -> Option<Vec<DataType>> {
    shaped(given, &[Kind::Map, Kind::Element], 2)
}
