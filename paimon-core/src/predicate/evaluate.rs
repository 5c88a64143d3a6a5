//! Applies a filter to rows.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Scalar};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{Float32Type, Float64Type};

use super::filter::one_zero;
use super::{Comparison, Filter, Test};
use crate::error::Result;
use crate::types::columns::bytes_at;
use crate::types::{Datum, Field, TypeKind};

/// Up to here, one pass per constant beats a search per row.
const SHORT_LIST: usize = 8;

impl Filter {
    /// Which rows pass. `column` gives the array of a table column, and `fields` its type.
    pub(crate) fn evaluate<'a>(
        &self,
        rows: usize,
        fields: &[Field],
        column: &impl Fn(usize) -> Result<&'a ArrayRef>,
    ) -> Result<BooleanBuffer> {
        match self {
            Self::Column(index, test) => test.evaluate(column(*index)?, fields[*index].kind()),
            Self::And(parts) => parts.iter().try_fold(BooleanBuffer::new_set(rows), |all, part| {
                Ok(&all & &part.evaluate(rows, fields, column)?)
            }),
            Self::Or(parts) => {
                parts.iter().try_fold(BooleanBuffer::new_unset(rows), |any, part| {
                    Ok(&any | &part.evaluate(rows, fields, column)?)
                })
            }
        }
    }

    /// Whether one row passes. `value` gives its value in a table column.
    pub(crate) fn matches<'a>(&self, value: &impl Fn(usize) -> &'a Datum) -> bool {
        match self {
            Self::Column(index, test) => test.matches(value(*index)),
            Self::And(parts) => parts.iter().all(|part| part.matches(value)),
            Self::Or(parts) => parts.iter().any(|part| part.matches(value)),
        }
    }
}

impl Test {
    pub(super) fn matches(&self, value: &Datum) -> bool {
        let value = match value {
            Datum::Float(_) => Cow::Owned(one_zero(value.clone())),
            _ => Cow::Borrowed(value),
        };
        match (self, value.as_ref()) {
            (Self::IsNull { negated }, value) => value.is_null() != *negated,
            (_, Datum::Null) => false,
            (Self::Compare(comparison, constant), value) => comparison.holds(value.cmp(constant)),
            (Self::In { values, negated }, value) => {
                values.binary_search(value).is_ok() != *negated
            }
            (Self::StartsWith { prefix, negated }, value) => {
                matches!(value, Datum::Bytes(bytes) if bytes.starts_with(prefix)) != *negated
            }
        }
    }

    fn evaluate(&self, array: &ArrayRef, kind: &TypeKind) -> Result<BooleanBuffer> {
        let rows = array.len();
        let valid =
            array.nulls().map_or_else(|| BooleanBuffer::new_set(rows), |n| n.inner().clone());
        let unless =
            |passing: BooleanBuffer, negated: bool| if negated { !&passing } else { passing };
        let passing = match self {
            Self::IsNull { negated } => return Ok(unless(valid, !negated)),
            Self::Compare(comparison, constant) => compare(array, kind, *comparison, constant)?,
            Self::In { values, negated } if values.len() <= SHORT_LIST => {
                let mut found = BooleanBuffer::new_unset(rows);
                for value in values.iter() {
                    found = &found | &compare(array, kind, Comparison::Eq, value)?;
                }
                unless(found, *negated)
            }
            Self::In { .. } => {
                BooleanBuffer::collect_bool(rows, |row| self.matches(&Datum::at(array, row)))
            }
            Self::StartsWith { prefix, negated } => {
                let bytes = bytes_at(array);
                unless(
                    BooleanBuffer::collect_bool(rows, |r| bytes(r).starts_with(prefix)),
                    *negated,
                )
            }
        };
        Ok(&passing & &valid)
    }
}

fn compare(
    array: &ArrayRef,
    kind: &TypeKind,
    comparison: Comparison,
    constant: &Datum,
) -> Result<BooleanBuffer> {
    if let Datum::Float(constant) = constant {
        return Ok(match array.as_primitive_opt::<Float32Type>() {
            Some(narrow) => compare_floats(narrow.values(), comparison, constant.0),
            None => {
                compare_floats(array.as_primitive::<Float64Type>().values(), comparison, constant.0)
            }
        });
    }
    let constant = Scalar::new(constant.to_array(kind, 1)?);
    let kernel = [cmp::eq, cmp::neq, cmp::lt, cmp::lt_eq, cmp::gt, cmp::gt_eq][comparison as usize];
    let result: BooleanArray = kernel(array, &constant)?;
    Ok(result.into_parts().0)
}

/// Arrow's kernels tell zeros and NaNs apart by their bits, which SQL does not.
fn compare_floats<T>(values: &[T], comparison: Comparison, constant: f64) -> BooleanBuffer
where
    T: Copy + Into<f64>,
{
    fn test<T: Copy + Into<f64>>(values: &[T], test: impl Fn(f64) -> bool) -> BooleanBuffer {
        BooleanBuffer::collect_bool(values.len(), |row| test(values[row].into()))
    }
    match (comparison, constant.is_nan()) {
        (Comparison::Eq, false) => test(values, |value| value == constant),
        (Comparison::Lt, false) => test(values, |value| value < constant),
        (Comparison::LtEq, false) => test(values, |value| value <= constant),
        (Comparison::Eq, true) => test(values, f64::is_nan),
        (Comparison::Lt, true) => test(values, |value| !value.is_nan()),
        (Comparison::LtEq, true) => BooleanBuffer::new_set(values.len()),
        _ => !&compare_floats(values, comparison.negated(), constant),
    }
}
