//! Helpers over Arrow arrays that have the types of table columns.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryViewArray, BooleanArray, make_array,
};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::FilterBuilder;
use arrow::datatypes::{ArrowNativeType, DataType as ArrowType, FieldRef};

use super::{DataType, Field, TypeKind};
use crate::error::Result;

/// Some columns of equal length. The count stands apart because there may be no columns.
#[derive(Debug, Clone, Default)]
pub(crate) struct Batch {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl Batch {
    pub(crate) fn new(columns: Vec<ArrayRef>, rows: usize) -> Self {
        Self { columns, rows }
    }

    pub(crate) fn slice(&self, start: usize, rows: usize) -> Self {
        if rows == self.rows {
            return self.clone();
        }
        Self::new(self.columns.iter().map(|column| column.slice(start, rows)).collect(), rows)
    }

    /// Cuts off and gives the first rows, at most `limit`.
    pub(crate) fn take_front(&mut self, limit: usize) -> Self {
        if self.rows <= limit {
            return std::mem::take(self);
        }
        let front = self.slice(0, limit);
        *self = self.slice(limit, self.rows - limit);
        front
    }

    pub(crate) fn select(&self, positions: &[usize]) -> Vec<ArrayRef> {
        positions.iter().map(|position| self.columns[*position].clone()).collect()
    }

    pub(crate) fn filter(self, keep: BooleanBuffer) -> Result<Self> {
        let rows = keep.count_set_bits();
        if rows == self.rows {
            return Ok(self);
        }
        let is_null = |column: &ArrayRef| column.data_type().is_null();
        let mut builder = FilterBuilder::new(&BooleanArray::new(keep, None));
        if self.columns.iter().filter(|column| !is_null(column)).count() > 1 {
            builder = builder.optimize();
        }
        let predicate = builder.build();
        let filter = |column: &ArrayRef| {
            if is_null(column) { Ok(column.slice(0, rows)) } else { predicate.filter(column) }
        };
        let columns = self.columns.iter().map(filter);
        Ok(Self::new(columns.collect::<Result<_, _>>()?, rows))
    }

    pub(crate) fn take(&self, rows: Vec<u32>) -> Result<Self> {
        let rows = arrow::array::UInt32Array::from(rows);
        Ok(Self::new(arrow::compute::take_arrays(&self.columns, &rows, None)?, rows.len()))
    }

    pub(crate) fn concat(batches: &[Self]) -> Result<Self> {
        let width = batches.iter().map(|batch| batch.columns.len()).min().unwrap_or(0);
        let columns = (0..width).map(|column| concat_column(batches, column));
        Ok(Self::new(columns.collect::<Result<_>>()?, batches.iter().map(|b| b.rows).sum()))
    }

    /// Copies long strings out of the buffers that they share with other rows, in row order.
    pub(crate) fn detached(self) -> Self {
        let detach = |column: ArrayRef| -> ArrayRef {
            match column.data_type() {
                ArrowType::Utf8View => Arc::new(column.as_string_view().gc()),
                ArrowType::BinaryView => Arc::new(column.as_binary_view().gc()),
                _ => column,
            }
        };
        Self::new(self.columns.into_iter().map(detach).collect(), self.rows)
    }

    /// The bytes that these rows take, leaving out what their buffers hold for other rows.
    pub(crate) fn footprint(&self) -> usize {
        self.columns.iter().map(|column| footprint(column)).sum()
    }
}

/// Whether its type is one that [`ScanRequest::light_arrays`](crate::ScanRequest) allows.
pub(crate) fn is_light(array: &ArrayRef) -> bool {
    use ArrowType::{Decimal32, Decimal64, Dictionary};
    matches!(array.data_type(), Dictionary(..) | Decimal32(..) | Decimal64(..))
}

/// An array of zeros, empty texts or empty lists, with no null at any depth.
pub(crate) fn zeros(kind: &ArrowType, rows: usize) -> Result<ArrayRef> {
    let mut data = arrow::array::ArrayData::new_null(kind, rows).into_builder().nulls(None);
    if let ArrowType::Struct(fields) = kind {
        let fields = fields.iter().map(|field| Ok(zeros(field.data_type(), rows)?.to_data()));
        data = data.child_data(fields.collect::<Result<_>>()?);
    }
    Ok(arrow::array::make_array(data.build()?))
}

pub(crate) fn concat_column(batches: &[Batch], column: usize) -> Result<ArrayRef> {
    let arrays: Vec<&dyn Array> = batches.iter().map(|b| b.columns[column].as_ref()).collect();
    Ok(arrow::compute::concat(&arrays)?)
}

fn footprint(array: &dyn Array) -> usize {
    let children = |values: &dyn Array, offsets: &[i32]| {
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        offsets.len() * 4 + footprint(&values.slice(start, end - start))
    };
    let views = |views: &[u128], buffers: usize| match buffers {
        0 => views.len() * 16,
        _ => views
            .iter()
            .map(|view| *view as u32 as usize)
            .map(|n| 16 + n * usize::from(n > 12))
            .sum(),
    };
    match array.data_type() {
        ArrowType::Utf8View => {
            views(array.as_string_view().views(), array.as_string_view().data_buffers().len())
        }
        ArrowType::BinaryView => {
            views(array.as_binary_view().views(), array.as_binary_view().data_buffers().len())
        }
        ArrowType::List(_) => {
            children(array.as_list::<i32>().values(), array.as_list::<i32>().offsets())
        }
        ArrowType::Map(..) => children(array.as_map().entries(), array.as_map().offsets()),
        ArrowType::Struct(_) => array.as_struct().columns().iter().map(|c| footprint(c)).sum(),
        other => array.len() * other.primitive_width().unwrap_or(1),
    }
}

/// A field with `change` applied to each type in it that is not nested.
pub(crate) fn retyped_leaves(
    field: &FieldRef,
    change: &impl Fn(&ArrowType) -> ArrowType,
) -> FieldRef {
    let inner = |field| retyped_leaves(field, change);
    let data_type = match field.data_type() {
        ArrowType::List(item) => ArrowType::List(inner(item)),
        ArrowType::Map(entries, sorted) => ArrowType::Map(inner(entries), *sorted),
        ArrowType::Struct(fields) => ArrowType::Struct(fields.iter().map(inner).collect()),
        leaf => change(leaf),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Rebuilds a column with `change` applied to each of its parts that is not nested.
pub(crate) fn map_leaves(
    array: &ArrayRef,
    kind: &TypeKind,
    change: &impl Fn(&ArrayRef, &TypeKind) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let entry = |key: &DataType, value: DataType| {
        TypeKind::Row(vec![Field::new("key", key.clone()), Field::new("value", value)])
    };
    let parts = match kind {
        TypeKind::Row(fields) => fields.iter().map(|field| field.kind().clone()).collect(),
        TypeKind::Array(element) | TypeKind::Vector(element, _) => vec![element.kind.clone()],
        TypeKind::Map(key, value) => vec![entry(key, (**value).clone())],
        TypeKind::Multiset(key) => vec![entry(key, DataType::new(TypeKind::Int))],
        _ => return change(array, kind),
    };
    let data = array.to_data();
    let part = |(part, kind): (&ArrayData, &TypeKind)| {
        Ok(map_leaves(&make_array(part.clone()), kind, change)?.into_data())
    };
    let children = data.child_data().iter().zip(&parts).map(part).collect::<Result<Vec<_>>>()?;
    let retyped = |(field, child): (&FieldRef, &ArrayData)| {
        Arc::new(field.as_ref().clone().with_data_type(child.data_type().clone()))
    };
    let data_type = match (array.data_type(), &children[..]) {
        (ArrowType::Struct(fields), _) => {
            ArrowType::Struct(fields.iter().zip(&children).map(retyped).collect())
        }
        (ArrowType::List(field), [child]) => ArrowType::List(retyped((field, child))),
        (ArrowType::Map(field, _), [child]) => ArrowType::Map(retyped((field, child)), false),
        (other, _) => other.clone(),
    };
    Ok(make_array(data.into_builder().data_type(data_type).child_data(children).build()?))
}

/// The values of a primitive array, as any native type of the same width.
pub(crate) fn fixed_width_values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// A text or binary column as binary.
pub(crate) fn as_binary(array: &dyn Array) -> BinaryViewArray {
    match array.as_string_view_opt() {
        Some(text) => text.clone().to_binary_view(),
        None => array.as_binary_view().clone(),
    }
}

/// Reads the rows of a text or binary column as bytes.
pub(crate) fn bytes_at<'a>(array: &'a dyn Array) -> impl Fn(usize) -> &'a [u8] + 'a {
    let (text, binary) = (array.as_string_view_opt(), array.as_binary_view_opt());
    move |row| match (text, binary) {
        (Some(text), _) => text.value(row).as_bytes(),
        (_, Some(binary)) => binary.value(row),
        _ => &[],
    }
}
