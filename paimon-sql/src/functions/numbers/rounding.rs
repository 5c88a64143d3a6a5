//! Functions that give a number of the kind that they take.

use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::Array;
use datafusion::arrow::array::{
    ArrayRef, ArrowPrimitiveType, AsArray, Decimal128Array, Int64Array, PrimitiveArray,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result;

use super::decimal::shape;
use super::exact::{Rounding, UNITS, fits, power_of_ten};
use super::parse::Numeral;
use super::{Body, Declaration, declare, is_whole, number_type};
use crate::functions::scalar::{Call, Planned};
use crate::overflow::overflow;

pub(super) const FUNCTIONS: &[Declaration] = &[
    declare(&["abs"], "ABS(number)", "The number without its sign.", Body::Stock("abs")),
    declare(
        &["sign"],
        "SIGN(number)",
        "-1, 0 or 1, in the number's type.",
        Body::scalar(one_number, |(types, _)| Ok(types[0].clone()), sign),
    ),
    declare(
        &["floor"],
        "FLOOR(number)",
        "The nearest whole number that is not greater.",
        Body::scalar(one_number, whole_type, |call| round(call, Rounding::Floor)),
    ),
    declare(
        &["ceil", "ceiling"],
        "CEIL(number)",
        "The nearest whole number that is not less.",
        Body::scalar(one_number, whole_type, |call| round(call, Rounding::Ceiling)),
    ),
    declare(
        &["round"],
        "ROUND(number[, digits])",
        "Rounds to so many digits after the point, and halves away from zero.",
        Body::scalar(with_digits, rounded_type, |call| round(call, Rounding::HalfUp)),
    ),
    declare(
        &["bround"],
        "BROUND(number[, digits])",
        "As `ROUND`, but halves go to the even neighbour.",
        Body::scalar(with_digits, rounded_type, |call| round(call, Rounding::HalfEven)),
    ),
    declare(
        &["truncate"],
        "TRUNCATE(number[, digits])",
        "Drops all but so many digits after the point.",
        Body::scalar(with_digits, rounded_type, |call| round(call, Rounding::TowardZero)),
    ),
];

/// No `DOUBLE` has a digit further from the point.
const FURTHEST_DIGIT: i64 = 400;

fn one_number(given: &[DataType]) -> Option<Vec<DataType>> {
    let [number] = given else { return None };
    Some(vec![number_type(number)?])
}

fn with_digits(given: &[DataType]) -> Option<Vec<DataType>> {
    match given {
        [number, digits] if is_whole(digits) => Some(vec![number_type(number)?, DataType::Int64]),
        _ => one_number(given),
    }
}

fn whole_type((types, _): Planned<'_>) -> Result<DataType> {
    let whole = shape(&types[0]).map(|(precision, _)| DataType::Decimal128(precision, 0));
    Ok(whole.unwrap_or_else(|| types[0].clone()))
}

fn rounded_type((types, literals): Planned<'_>) -> Result<DataType> {
    let digits = match literals.get(1) {
        Some(Some(ScalarValue::Int64(digits))) => *digits,
        _ if types.len() == 1 => Some(0),
        _ => None,
    };
    Ok(match (shape(&types[0]), digits) {
        (Some((precision, scale)), Some(digits)) if digits < scale.into() => {
            let kept = digits.max(0) as u8;
            // Rounding may carry into one more digit.
            DataType::Decimal128((precision - scale as u8 + 1 + kept).min(38), kept as i8)
        }
        _ => types[0].clone(),
    })
}

fn sign(call: &Call) -> Result<ArrayRef> {
    let numbers = call.array(0)?;
    if let Some((precision, scale)) = shape(&call.result) {
        let one = power_of_ten(scale.into()).unwrap_or(1);
        let numbers = numbers.as_primitive::<Decimal128Type>();
        let signs = numbers.try_unary::<_, Decimal128Type, _>(|number| {
            let sign = Some(number.signum() * one).filter(|sign| fits(*sign, precision));
            sign.ok_or_else(|| overflow("SIGN", &call.result))
        })?;
        return Ok(Arc::new(signs.with_data_type(call.result.clone())));
    }
    let numbers = cast(&numbers, &DataType::Float64)?;
    let sign = |number: f64| if number == 0.0 { number } else { number.signum() };
    Ok(cast(&numbers.as_primitive::<Float64Type>().unary::<_, Float64Type>(sign), &call.result)?)
}

fn round(call: &Call, rounding: Rounding) -> Result<ArrayRef> {
    let numbers = call.array(0)?;
    let too_large = || overflow("a rounded number", &call.result);
    if let Some(((_, from), (precision, to))) = shape(numbers.data_type()).zip(shape(&call.result))
    {
        if let Some(rounded) = round_short(numbers.as_primitive(), call, rounding, to) {
            return Ok(Arc::new(rounded.with_data_type(call.result.clone())));
        }
        let rounded = each(numbers.as_primitive::<Decimal128Type>(), call, |number, digits| {
            let rounded = round_exact(number, from.into(), digits, to.into(), rounding);
            rounded.filter(|rounded| fits(*rounded, precision))
        })?;
        return Ok(Arc::new(rounded.ok_or_else(too_large)?.with_data_type(call.result.clone())));
    }
    if call.result.is_integer() {
        let numbers = cast(&numbers, &DataType::Int64)?;
        let rounded = each(numbers.as_primitive::<Int64Type>(), call, |number, digits| {
            round_exact(number.into(), 0, digits, 0, rounding)?.try_into().ok()
        })?;
        let rounded = rounded.ok_or_else(too_large)?;
        let narrowed = cast(&rounded, &call.result)?;
        let is_whole = narrowed.null_count() == rounded.null_count();
        return if is_whole { Ok(narrowed) } else { Err(too_large()) };
    }
    let numbers = cast(&numbers, &DataType::Float64)?;
    let (numbers, mut text) = (numbers.as_primitive::<Float64Type>(), String::new());
    let rounded = match rounding {
        Rounding::Floor => Some(numbers.unary(f64::floor)),
        Rounding::Ceiling => Some(numbers.unary(f64::ceil)),
        _ => each(numbers, call, |number, digits| round_real(number, digits, rounding, &mut text))?,
    };
    Ok(cast(&rounded.ok_or_else(too_large)?, &call.result)?)
}

/// The usual `ROUND`: of decimals that fit 64 bits, to the constant scale `to` of the result.
fn round_short(
    numbers: &Decimal128Array,
    call: &Call,
    rounding: Rounding,
    to: i8,
) -> Option<Decimal128Array> {
    /// Without a branch, and with a divisor that the compiler turns into a multiplication.
    fn by<const DIVISOR: u64>(numbers: &Decimal128Array) -> Decimal128Array {
        numbers.unary(|number| {
            let number = number as i64;
            let size = (number.unsigned_abs() + DIVISOR / 2) / DIVISOR;
            (size as i64 * number.signum()).into()
        })
    }
    let has_those_digits =
        call.arguments.len() == 1 || call.constant(1) == Some(&ScalarValue::Int64(Some(to.into())));
    if rounding != Rounding::HalfUp || numbers.precision() > 18 || !has_those_digits {
        return None;
    }
    Some(match numbers.scale() - to {
        1 => by::<10>(numbers),
        2 => by::<100>(numbers),
        3 => by::<1_000>(numbers),
        4 => by::<10_000>(numbers),
        _ => return None,
    })
}

/// Rounds each number to its row's digits. `None` if one overflows.
fn each<T: ArrowPrimitiveType>(
    numbers: &PrimitiveArray<T>,
    call: &Call,
    mut round: impl FnMut(T::Native, i32) -> Option<T::Native>,
) -> Result<Option<PrimitiveArray<T>>> {
    let digits = match call.arguments.len() {
        1 => Int64Array::from_value(0, call.rows),
        _ => call.integers(1)?,
    };
    let nulls = NullBuffer::union(numbers.nulls(), digits.nulls());
    let mut rounded = numbers.values().to_vec();
    for (row, (number, digits)) in rounded.iter_mut().zip(digits.values()).enumerate() {
        match round(*number, (*digits).clamp(-FURTHEST_DIGIT, FURTHEST_DIGIT) as i32) {
            Some(result) => *number = result,
            None if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {}
            None => return Ok(None),
        }
    }
    Ok(Some(PrimitiveArray::new(rounded.into(), nulls)))
}

#[inline]
fn round_exact(number: i128, from: i32, digits: i32, to: i32, rounding: Rounding) -> Option<i128> {
    let digits = digits.min(from);
    rounding.rescale(rounding.rescale(number, from, digits)?, digits, to)
}

/// Rounds the digits that the number prints with, so 1.005 goes up though the float is below it.
#[inline]
fn round_real(number: f64, digits: i32, rounding: Rounding, text: &mut String) -> Option<f64> {
    if let Some(unscaled) = rounding.scale_real(number, digits) {
        return Some(unscaled as f64 / UNITS[digits as usize]);
    }
    if !number.is_finite() {
        return Some(number);
    }
    text.clear();
    write!(text, "{number:e}").ok()?;
    let (unscaled, scale) = Numeral::parse(text)?.exact()?;
    let digits = digits.min(scale);
    let rounded = rounding.rescale(unscaled, scale, digits)?;
    text.clear();
    write!(text, "{rounded}e{}", -digits).ok()?;
    text.parse().ok()
}
