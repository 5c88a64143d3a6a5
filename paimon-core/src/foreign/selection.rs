//! What a format table takes from a file's column, before that is converted as for a write.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, StructArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType as ArrowType, Field as ArrowField, FieldRef};

use super::position_of;
use crate::error::Result;
use crate::types::convert::from_file;
use crate::types::{DataType, Field, TypeKind};

/// Leaves out the fields that `kind` lacks, as a table does with whole columns, and takes an
/// integer for a time of day, as Java writes it in ORC.
pub(crate) fn selected(array: &ArrayRef, kind: &TypeKind) -> Result<ArrayRef> {
    match (array.data_type(), kind) {
        (ArrowType::Struct(_), TypeKind::Row(fields)) => row(array.as_struct(), fields),
        (ArrowType::Map(..), TypeKind::Map(key, value)) => {
            let (keys, values) = (array.as_map().keys(), array.as_map().values());
            let entries = vec![
                ("key", selected(keys, &key.kind)?),
                ("value", selected(values, &value.kind)?),
            ];
            let entries = Arc::new(StructArray::try_from(entries)?);
            with_child(array, entries, |entry| ArrowType::Map(entry, false))
        }
        (ArrowType::List(item) | ArrowType::LargeList(item), TypeKind::Array(element)) => {
            let list = cast(array, &ArrowType::List(item.clone()))?;
            let elements = selected(list.as_list::<i32>().values(), &element.kind)?;
            with_child(&list, elements, ArrowType::List)
        }
        (given, TypeKind::Time(_)) if given.is_integer() => {
            let time = DataType::new(kind.clone());
            from_file(array, &time, &time)
        }
        _ => Ok(array.clone()),
    }
}

fn row(array: &StructArray, fields: &[Field]) -> Result<ArrayRef> {
    let names = array.column_names();
    let child = |field: &Field| {
        let child = match position_of(&field.name, names.iter().copied()) {
            Some(at) => selected(array.column(at), field.kind())?,
            None => Arc::new(NullArray::new(array.len())),
        };
        Ok((ArrowField::new(&field.name, child.data_type().clone(), true), child))
    };
    let (fields, children): (Vec<_>, _) = fields.iter().map(child).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.into(), children, array.nulls().cloned())?))
}

/// A list with other elements, or a map with other entries.
fn with_child(
    array: &ArrayRef,
    child: ArrayRef,
    nest: fn(FieldRef) -> ArrowType,
) -> Result<ArrayRef> {
    let field = ArrowField::new("item", child.data_type().clone(), array.as_map_opt().is_none());
    let data = array.to_data().into_builder().data_type(nest(Arc::new(field)));
    Ok(make_array(data.child_data(vec![child.to_data()]).build()?))
}
