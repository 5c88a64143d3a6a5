//! Gathers the values of Avro's rows into arrays.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewBuilder, BooleanArray, Decimal128Array, Float32Array, Float64Array,
    Int64Array, ListArray, NullBufferBuilder, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field as ArrowField;

use crate::error::{Error, Result};
use crate::spec::avro::{Decoder, Shape};
use crate::types::binary_row::decimal_from_bytes;
use crate::types::{DataType, Field, TypeKind};

pub(super) struct Column {
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    Integers(Vec<i64>),
    Fixed(usize, Vec<u8>),
    Bytes(BinaryViewBuilder),
    /// The length of each list, and all their items.
    Lists(Vec<usize>, Box<Column>),
    Records(Vec<(String, Column)>),
}

/// The one branch of a union that is not null.
pub(super) fn without_null(shape: &Shape) -> Result<&Shape> {
    let Shape::Union(branches) = shape else { return Ok(shape) };
    match Vec::from_iter(branches.iter().filter(|branch| !matches!(branch, Shape::Null)))[..] {
        [only] => Ok(only),
        _ => Err(Error::corrupt("a union has other than one branch for values")),
    }
}

impl Column {
    pub(super) fn new(shape: &Shape) -> Result<Self> {
        let values = match without_null(shape)? {
            Shape::Integer => Values::Integers(Vec::new()),
            Shape::Fixed(width @ (1 | 4 | 8)) => Values::Fixed(*width, Vec::new()),
            Shape::Bytes | Shape::Fixed(_) => Values::Bytes(BinaryViewBuilder::new()),
            Shape::Array(item) => Values::Lists(Vec::new(), Box::new(Self::new(item)?)),
            Shape::Record(fields) if !fields.is_empty() => {
                let field = |(name, shape): &(String, _)| Ok((name.clone(), Self::new(shape)?));
                Values::Records(fields.iter().map(field).collect::<Result<_>>()?)
            }
            _ => return Err(Error::corrupt("a column has no type that Paimon writes")),
        };
        Ok(Self { nulls: NullBufferBuilder::new(0), values })
    }

    /// `shape` is the one that it was made for.
    #[inline(always)]
    pub(super) fn push(&mut self, input: &mut Decoder, shape: &Shape) -> Result<()> {
        match (&mut self.values, input.resolve(shape)?) {
            (_, Shape::Null) => {
                self.push_null();
                return Ok(());
            }
            (Values::Integers(values), _) => values.push(input.raw_long()?),
            (Values::Fixed(width, bytes), _) => {
                bytes.extend_from_slice(input.borrow(*width as i64)?)
            }
            (Values::Bytes(values), shape) => {
                let length = if let Shape::Fixed(width) = shape {
                    *width as i64
                } else {
                    input.raw_long()?
                };
                values.try_append_value(input.borrow(length)?)?;
            }
            (_, shape) => self.push_nested(input, shape)?,
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Apart from [`Self::push`], so that the recursion does not keep that from being inlined.
    fn push_nested(&mut self, input: &mut Decoder, shape: &Shape) -> Result<()> {
        match (&mut self.values, shape) {
            (Values::Lists(lengths, items), Shape::Array(item)) => {
                let before = items.nulls.len();
                input.blocks(|input| items.push(input, item))?;
                lengths.push(items.nulls.len() - before);
            }
            (Values::Records(columns), Shape::Record(fields)) => {
                for ((_, column), (_, shape)) in columns.iter_mut().zip(fields.iter()) {
                    column.push(input, shape)?;
                }
            }
            _ => return Err(Error::internal("a column was given another's shape")),
        }
        Ok(())
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Integers(values) => values.push(0),
            Values::Fixed(width, bytes) => bytes.resize(bytes.len() + *width, 0),
            Values::Bytes(values) => values.append_null(),
            Values::Lists(lengths, _) => lengths.push(0),
            Values::Records(columns) => columns.iter_mut().for_each(|(_, field)| field.push_null()),
        }
    }

    /// An array that converts to `kind`. A map is a list of pairs.
    pub(super) fn finish(mut self, kind: &TypeKind) -> Result<ArrayRef> {
        let nulls = self.nulls.finish();
        let misfit = || Error::corrupt(format!("its values are not of type {kind}"));
        Ok(match (self.values, kind) {
            (Values::Integers(values), _) => Arc::new(Int64Array::new(values.into(), nulls)),
            (Values::Fixed(1, bytes), TypeKind::Boolean) => {
                Arc::new(BooleanArray::new(bytes.iter().map(|byte| *byte != 0).collect(), nulls))
            }
            (Values::Fixed(4, bytes), TypeKind::Float) => {
                let values = bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value));
                Arc::new(Float32Array::new(values.collect(), nulls))
            }
            (Values::Fixed(8, bytes), TypeKind::Double) => {
                let values = bytes.as_chunks().0.iter().map(|value| f64::from_le_bytes(*value));
                Arc::new(Float64Array::new(values.collect(), nulls))
            }
            (Values::Bytes(mut values), TypeKind::Decimal(..)) => {
                let decimal = |bytes| decimal_from_bytes(bytes).ok_or_else(misfit);
                let values = values.finish();
                let decimals = values.iter().map(|bytes| bytes.map(decimal).transpose());
                Arc::new(
                    decimals.collect::<Result<Decimal128Array>>()?.with_data_type(kind.to_arrow()),
                )
            }
            (Values::Bytes(mut values), _) => Arc::new(values.finish()),
            (Values::Lists(lengths, items), _) => {
                let pair = |key: &DataType, value| {
                    TypeKind::Row(vec![Field::new("key", key.clone()), Field::new("value", value)])
                };
                let items = items.finish(&match kind {
                    TypeKind::Array(element) | TypeKind::Vector(element, _) => element.kind.clone(),
                    TypeKind::Map(key, value) => pair(key, (**value).clone()),
                    TypeKind::Multiset(key) => pair(key, DataType::new(TypeKind::Int)),
                    _ => return Err(misfit()),
                })?;
                let field = Arc::new(ArrowField::new_list_field(items.data_type().clone(), true));
                Arc::new(ListArray::try_new(
                    field,
                    OffsetBuffer::from_lengths(lengths),
                    items,
                    nulls,
                )?)
            }
            (Values::Records(columns), TypeKind::Row(fields)) => {
                let (mut names, mut arrays) = (Vec::new(), Vec::new());
                for (name, column) in columns {
                    let field =
                        fields.iter().find(|field| field.name == name).ok_or_else(misfit)?;
                    let array = column.finish(field.kind())?;
                    names.push(ArrowField::new(name, array.data_type().clone(), true));
                    arrays.push(array);
                }
                Arc::new(StructArray::try_new(names.into(), arrays, nulls)?)
            }
            _ => return Err(misfit()),
        })
    }
}
