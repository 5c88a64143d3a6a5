//! `sum` and `product`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, AsArray, PrimitiveArray, PrimitiveBuilder};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, i256,
};

use super::plan::Column;
use super::script::{Next, Reducer, Script};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Sum,
    Product,
}

/// Java keeps a decimal of up to this many digits in 64 bits.
const NARROW_PRECISION: u8 = 18;

pub(super) fn fold(
    operator: Operator,
    fails_on_overflow: bool,
    column: &Column,
    array: &ArrayRef,
    script: &Script,
) -> Result<ArrayRef> {
    macro_rules! fold_as {
        ($type:ty, $arithmetic:expr) => {
            typed::<$type>(operator, $arithmetic, column, array.as_primitive(), script)?
        };
    }
    let integers = Integers { fails_on_overflow };
    Ok(match *array.data_type() {
        DataType::Int8 => Arc::new(fold_as!(Int8Type, integers)),
        DataType::Int16 => Arc::new(fold_as!(Int16Type, integers)),
        DataType::Int32 => Arc::new(fold_as!(Int32Type, integers)),
        DataType::Int64 => Arc::new(fold_as!(Int64Type, integers)),
        DataType::Float32 => Arc::new(fold_as!(Float32Type, Floats)),
        DataType::Float64 => Arc::new(fold_as!(Float64Type, Floats)),
        DataType::Decimal128(precision, scale) => {
            let folded =
                fold_as!(Decimal128Type, Decimals::new(precision, scale, fails_on_overflow));
            folded.validate_decimal_precision(precision).map_err(|_| {
                Error::invalid(format!("the sum does not fit DECIMAL({precision}, {scale})"))
            })?;
            Arc::new(folded)
        }
        ref other => return Err(Error::internal(format!("{other} is not a number"))),
    })
}

fn typed<T: ArrowPrimitiveType>(
    operator: Operator,
    arithmetic: impl Arithmetic<T::Native>,
    column: &Column,
    array: &PrimitiveArray<T>,
    script: &Script,
) -> Result<PrimitiveArray<T>> {
    let mut results = PrimitiveBuilder::<T>::with_capacity(script.groups());
    script.replay(column, Numbers { operator, arithmetic, array }, |value| {
        results.append_option(value);
        Ok(())
    })?;
    Ok(results.finish().with_data_type(array.data_type().clone()))
}

struct Numbers<'a, T: ArrowPrimitiveType, A> {
    operator: Operator,
    arithmetic: A,
    array: &'a PrimitiveArray<T>,
}

impl<T: ArrowPrimitiveType, A: Arithmetic<T::Native>> Reducer for Numbers<'_, T, A> {
    type State = T::Native;

    fn value(&self, row: usize) -> Option<T::Native> {
        self.array.is_valid(row).then(|| self.array.value(row))
    }

    fn add(&mut self, old: Option<T::Native>, new: Option<T::Native>) -> Next<Self> {
        match (old.zip(new), self.operator) {
            (Some((a, b)), Operator::Sum) => self.arithmetic.apply(a, Sign::Plus, b),
            (Some((a, b)), Operator::Product) => self.arithmetic.apply(a, Sign::Times, b),
            (None, _) => Ok(old.or(new)),
        }
    }

    fn retract(&mut self, state: Option<T::Native>, value: Option<T::Native>) -> Next<Self> {
        match (state, value, self.operator) {
            (Some(a), Some(b), Operator::Sum) => self.arithmetic.apply(a, Sign::Minus, b),
            (Some(a), Some(b), Operator::Product) => self.arithmetic.apply(a, Sign::Over, b),
            (None, Some(b), Operator::Sum) => self.arithmetic.negate(b),
            _ => Ok(state),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Plus,
    Minus,
    Times,
    Over,
}

trait Arithmetic<N: ArrowNativeTypeOp> {
    fn apply(&self, left: N, sign: Sign, right: N) -> Result<Option<N>>;

    fn negate(&self, value: N) -> Result<Option<N>> {
        self.apply(N::ZERO, Sign::Minus, value)
    }
}

/// For floats, this is plain IEEE arithmetic.
#[inline]
fn wrapping<N: ArrowNativeTypeOp>(left: N, sign: Sign, right: N) -> N {
    match sign {
        Sign::Plus => left.add_wrapping(right),
        Sign::Minus => left.sub_wrapping(right),
        Sign::Times => left.mul_wrapping(right),
        Sign::Over => left.div_wrapping(right),
    }
}

#[cold]
fn failure<N: ArrowNativeTypeOp>(left: N, sign: Sign, right: N) -> Error {
    if sign == Sign::Over && right.is_zero() {
        return Error::invalid("a factor of zero cannot be retracted from a product");
    }
    let sign = ["+", "-", "*", "/"][sign as usize];
    overflow(format_args!("{left:?} {sign} {right:?}"))
}

#[cold]
fn overflow(result: impl std::fmt::Display) -> Error {
    Error::invalid(format!(
        "{result} overflows its type; widen the column with ALTER TABLE, or set its \
         'fail-on-overflow' option to false for Java's result"
    ))
}

struct Integers {
    fails_on_overflow: bool,
}

impl<N: ArrowNativeTypeOp> Arithmetic<N> for Integers {
    #[inline]
    fn apply(&self, left: N, sign: Sign, right: N) -> Result<Option<N>> {
        let divides_by_zero = sign == Sign::Over && right.is_zero();
        if !self.fails_on_overflow && !divides_by_zero {
            return Ok(Some(wrapping(left, sign, right)));
        }
        let result = match sign {
            Sign::Plus => left.add_checked(right),
            Sign::Minus => left.sub_checked(right),
            Sign::Times => left.mul_checked(right),
            Sign::Over => left.div_checked(right),
        };
        result.map(Some).map_err(|_| failure(left, sign, right))
    }
}

struct Floats;

impl<N: ArrowNativeTypeOp> Arithmetic<N> for Floats {
    #[inline]
    fn apply(&self, left: N, sign: Sign, right: N) -> Result<Option<N>> {
        Ok(Some(wrapping(left, sign, right)))
    }

    /// Unlike a subtraction from zero, this flips the sign of zero.
    fn negate(&self, value: N) -> Result<Option<N>> {
        Ok(Some(value.neg_wrapping()))
    }
}

/// A result with too many digits is an error, or as in Java null. A narrow sum may pass through
/// such values.
struct Decimals {
    fails_on_overflow: bool,
    is_narrow: bool,
    /// The least magnitude with too many digits.
    bound: u128,
    one: i256,
}

impl Decimals {
    fn new(precision: u8, scale: i8, fails_on_overflow: bool) -> Self {
        Self {
            fails_on_overflow,
            is_narrow: precision <= NARROW_PRECISION,
            bound: 10_u128.pow(precision.into()),
            one: i256::from_i128(10_i128.pow(scale.unsigned_abs().into())),
        }
    }
}

impl Arithmetic<i128> for Decimals {
    fn apply(&self, left: i128, sign: Sign, right: i128) -> Result<Option<i128>> {
        let wide = i256::from_i128;
        let result = match sign {
            Sign::Plus => left.checked_add(right),
            Sign::Minus => left.checked_sub(right),
            Sign::Times => divide_half_up(wide(left) * wide(right), self.one),
            Sign::Over if right == 0 => return Err(failure(left, sign, right)),
            Sign::Over => divide_half_up(wide(left) * self.one, wide(right)),
        };
        let fits = |value: &i128| match sign {
            Sign::Plus | Sign::Minus if self.is_narrow => i64::try_from(*value).is_ok(),
            _ => value.unsigned_abs() < self.bound,
        };
        match result.filter(fits) {
            None if self.fails_on_overflow => Err(overflow("the result")),
            result => Ok(result),
        }
    }
}

fn divide_half_up(dividend: i256, divisor: i256) -> Option<i128> {
    let (top, bottom) = (dividend.wrapping_abs(), divisor.wrapping_abs());
    let magnitude = ((top + (bottom >> 1_u8)) / bottom).to_i128()?;
    Some(if dividend.is_negative() == divisor.is_negative() { magnitude } else { -magnitude })
}
