//! Operators on decimals, in Flink's precision and scale.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Decimal128Array};
use datafusion::arrow::compute::try_binary;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, i256};
use datafusion::arrow::error::ArrowError;
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;

use super::exact::Rounding::HalfUp;
use super::exact::{fits, power_of_ten};
use super::{Body, Declaration, declare};
use crate::functions::scalar::{Call, Planned};
use crate::overflow::overflow;

/// A precision and a scale.
pub(crate) type Shape = (u8, i8);

/// Each takes two decimals, and may take a null of the type that the result must have.
pub(crate) const OPERATORS: [(Operator, &str); 5] = [
    (Operator::Plus, "_decimal_add"),
    (Operator::Minus, "_decimal_subtract"),
    (Operator::Multiply, "_decimal_multiply"),
    (Operator::Divide, "_decimal_divide"),
    (Operator::Modulo, "_decimal_remainder"),
];

macro_rules! operator {
    ($position:literal, $usage:literal) => {
        declare(
            &[OPERATORS[$position].1],
            $usage,
            "An operator on decimals.",
            Body::scalar(
                takes,
                |planned| gives(OPERATORS[$position].0, planned),
                |call| run(OPERATORS[$position].0, call),
            ),
        )
    };
}

pub(super) const FUNCTIONS: &[Declaration] = &[
    operator!(0, "a + b"),
    operator!(1, "a - b"),
    operator!(2, "a * b"),
    operator!(3, "a / b"),
    operator!(4, "a % b"),
];

pub(crate) fn shape(data_type: &DataType) -> Option<Shape> {
    match *data_type {
        DataType::Decimal128(precision, scale @ 0..) => Some((precision, scale)),
        _ => None,
    }
}

pub(crate) fn result_type(operator: Operator, left: Shape, right: Shape) -> DataType {
    let parts = |(precision, scale): Shape| (i32::from(precision) - i32::from(scale), scale.into());
    let ((left_whole, left_scale), (right_whole, right_scale)): ((i32, i32), (i32, i32)) =
        (parts(left), parts(right));
    let finer = left_scale.max(right_scale);
    let (whole, scale) = match operator {
        Operator::Multiply => (left_whole + right_whole + 1, left_scale + right_scale),
        Operator::Divide => (left_whole + right_scale, 6.max(left_scale + i32::from(right.0) + 1)),
        Operator::Modulo if finer == 0 => (right_whole, 0),
        Operator::Modulo => (left_whole.min(right_whole), finer),
        _ => (left_whole.max(right_whole) + 1, finer),
    };
    // Beyond 38 digits the fraction gives way, but keeps six.
    let scale = scale.min(6.max(38 - whole));
    DataType::Decimal128((whole + scale).min(38) as u8, scale as i8)
}

fn takes(given: &[DataType]) -> Option<Vec<DataType>> {
    (matches!(given.len(), 2 | 3) && given.iter().all(|it| shape(it).is_some()))
        .then(|| given.to_vec())
}

fn gives(operator: Operator, (types, _): Planned<'_>) -> Result<DataType> {
    match Vec::from_iter(types.iter().filter_map(shape))[..] {
        [left, right] => Ok(result_type(operator, left, right)),
        [_, _, (precision, scale)] => Ok(DataType::Decimal128(precision, scale)),
        _ => internal_err!("{operator} lacks its decimals"),
    }
}

fn run(operator: Operator, call: &Call) -> Result<ArrayRef> {
    let (left, right) = (call.array(0)?, call.array(1)?);
    let (left, right) =
        (left.as_primitive::<Decimal128Type>(), right.as_primitive::<Decimal128Type>());
    let Some((precision, scale)) = shape(&call.result) else {
        return internal_err!("{operator} gives no decimal");
    };
    let scales =
        Scales { left: left.scale().into(), right: right.scale().into(), to: scale.into() };
    let divides = matches!(operator, Operator::Divide | Operator::Modulo);
    let results: Result<Decimal128Array, _> = try_binary(left, right, |left, right| {
        if divides && right == 0 {
            return Err(ArrowError::DivideByZero);
        }
        let result =
            scales.narrow(operator, left, right).or_else(|| scales.wide(operator, left, right));
        result
            .filter(|result| fits(*result, precision))
            .ok_or_else(|| ArrowError::ArithmeticOverflow(String::new()))
    });
    match results {
        Err(ArrowError::ArithmeticOverflow(_)) => Err(overflow("a result", &call.result)),
        other => Ok(Arc::new(other?.with_data_type(call.result.clone()))),
    }
}

/// Those of the operands and of the result.
struct Scales {
    left: i32,
    right: i32,
    to: i32,
}

impl Scales {
    /// `None` if a step needs more than 128 bits.
    #[inline]
    fn narrow(&self, operator: Operator, left: i128, right: i128) -> Option<i128> {
        let finer = self.left.max(self.right);
        let aligned =
            || HalfUp.rescale(left, self.left, finer).zip(HalfUp.rescale(right, self.right, finer));
        let (exact, scale) = match operator {
            Operator::Multiply => (left.checked_mul(right)?, self.left + self.right),
            Operator::Divide => {
                let dividend = left.checked_mul(power_of_ten(self.to + self.right - self.left)?)?;
                return Some(HalfUp.divide(dividend, right));
            }
            Operator::Modulo => (aligned().and_then(|(a, b)| a.checked_rem(b))?, finer),
            Operator::Minus => (aligned().and_then(|(a, b)| a.checked_sub(b))?, finer),
            _ => (aligned().and_then(|(a, b)| a.checked_add(b))?, finer),
        };
        HalfUp.rescale(exact, scale, self.to)
    }

    /// A step that needs more than 256 bits has a result of more than 38 digits.
    fn wide(&self, operator: Operator, left: i128, right: i128) -> Option<i128> {
        let raised = |value: i256, digits: i32| {
            let first = power_of_ten(digits.clamp(0, 38))?;
            let second = power_of_ten((digits - 38).max(0))?;
            value.checked_mul(i256::from_i128(first))?.checked_mul(i256::from_i128(second))
        };
        let (left, right) = (i256::from_i128(left), i256::from_i128(right));
        let finer = self.left.max(self.right);
        let aligned = || raised(left, finer - self.left).zip(raised(right, finer - self.right));
        let (dividend, divisor, scale) = match operator {
            Operator::Multiply => (left.checked_mul(right)?, i256::ONE, self.left + self.right),
            Operator::Divide => (left, right, self.left - self.right),
            Operator::Modulo => (aligned().and_then(|(a, b)| a.checked_rem(b))?, i256::ONE, finer),
            Operator::Minus => (aligned().and_then(|(a, b)| a.checked_sub(b))?, i256::ONE, finer),
            _ => (aligned().and_then(|(a, b)| a.checked_add(b))?, i256::ONE, finer),
        };
        let shift = self.to - scale;
        HalfUp.divide(raised(dividend, shift)?, raised(divisor, -shift)?).to_i128()
    }
}
