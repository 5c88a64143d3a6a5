//! Applies a filter to rows.

use std::borrow::Cow;
use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Scalar};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{DataType as ArrowType, Float32Type, Float64Type, Int32Type, Int64Type};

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
            Self::In { values, negated }
                if let Some(found) =
                    among_ascending(array, values).or_else(|| among_integers(array, values)) =>
            {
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

/// Which rows have one of the ascending `values`, if they are plain integers.
fn among_integers(array: &ArrayRef, values: &[Datum]) -> Option<BooleanBuffer> {
    fn among<T: Copy + Into<i64>>(rows: &[T], values: &[Datum]) -> BooleanBuffer {
        // Most rows are turned away by one bit, without a search.
        let place =
            |value: i64| (value.cast_unsigned().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52) as usize;
        let mut may_be_listed = [false; 1 << 12];
        for value in values {
            if let Datum::Int(value) = value {
                may_be_listed[place(*value as i64)] = true;
            }
        }
        BooleanBuffer::collect_bool(rows.len(), |row| {
            let value: i64 = rows[row].into();
            may_be_listed[place(value)] && values.binary_search(&Datum::Int(value.into())).is_ok()
        })
    }
    match array.data_type() {
        _ if values.len() > array.len() => None,
        ArrowType::Int32 => Some(among(array.as_primitive::<Int32Type>().values(), values)),
        ArrowType::Int64 => Some(among(array.as_primitive::<Int64Type>().values(), values)),
        _ => None,
    }
}

/// As [`among_integers`], in one pass. `None` unless the rows ascend too.
pub(crate) fn among_ascending(array: &ArrayRef, values: &[Datum]) -> Option<BooleanBuffer> {
    fn among<T: Copy + Ord + Into<i128>>(rows: &[T], values: &[Datum]) -> Option<BooleanBuffer> {
        if !rows.iter().zip(rows.get(1..)?).fold(true, |ascend, (one, next)| ascend & (one <= next))
        {
            return None;
        }
        let (mut found, mut row, mut left) = (BooleanBufferBuilder::new(rows.len()), 0, values);
        found.append_n(rows.len(), false);
        while let (Some(own), Some(Datum::Int(value))) = (rows.get(row), left.first()) {
            let own: i128 = (*own).into();
            match own.cmp(value) {
                Ordering::Less => row += count_leading(&rows[row..], |own| (*own).into() < *value),
                Ordering::Greater => {
                    left = &left[count_leading(left, |v| matches!(v, Datum::Int(v) if *v < own))..]
                }
                Ordering::Equal => {
                    found.set_bit(row, true);
                    row += 1;
                }
            }
        }
        Some(found.finish())
    }
    match array.data_type() {
        _ if array.null_count() > 0 => None,
        ArrowType::Int32 => among(array.as_primitive::<Int32Type>().values(), values),
        ArrowType::Int64 => among(array.as_primitive::<Int64Type>().values(), values),
        _ => None,
    }
}

/// As `partition_point`, but quicker where the point is near the start.
fn count_leading<T>(all: &[T], holds: impl Fn(&T) -> bool) -> usize {
    let mut end = 64;
    while all.get(end).is_some_and(&holds) {
        end *= 8;
    }
    all[..end.min(all.len())].partition_point(holds)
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
