//! Functions of doubles. Outside its domain each gives NaN or an infinity, as in Java.

use std::f64::consts::{E, LN_2};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::error::Result;

use super::{Body, Declaration, declare, is_whole, number_type};
use crate::functions::scalar::{Call, Planned};
use crate::overflow::plain_nan;

macro_rules! of_one {
    ($name:literal, $usage:literal, $about:literal, $function:expr) => {
        declare(
            &[$name],
            $usage,
            $about,
            Body::scalar(doubles::<1>, double, |it| one(it, $function)),
        )
    };
}

pub(super) const FUNCTIONS: &[Declaration] = &[
    declare(
        &["power", "pow"],
        "POWER(base, exponent)",
        "The base raised to the exponent, as a `DOUBLE`.",
        Body::scalar(doubles::<2>, double, |call| two(call, power)),
    ),
    of_one!("sqrt", "SQRT(number)", "The square root.", square_root),
    of_one!("cbrt", "CBRT(number)", "The cube root.", f64::cbrt),
    of_one!("exp", "EXP(number)", "e raised to the number.", f64::exp),
    of_one!("expm1", "EXPM1(number)", "`EXP(number) - 1`.", f64::exp_m1),
    of_one!("ln", "LN(number)", "The natural logarithm.", f64::ln),
    declare(
        &["log"],
        "LOG([base, ]number)",
        "The logarithm to the base, or else the natural one.",
        Body::scalar(|given| doubles::<1>(given).or_else(|| doubles::<2>(given)), double, log),
    ),
    of_one!("log10", "LOG10(number)", "The logarithm to base 10.", f64::log10),
    of_one!("log2", "LOG2(number)", "The logarithm to base 2.", |x| x.ln() / LN_2),
    of_one!("log1p", "LOG1P(number)", "`LN(1 + number)`.", f64::ln_1p),
    of_one!(
        "rint",
        "RINT(number)",
        "The nearest whole `DOUBLE`, or the even one of two.",
        f64::round_ties_even
    ),
    of_one!("sin", "SIN(radians)", "The sine.", f64::sin),
    of_one!("cos", "COS(radians)", "The cosine.", f64::cos),
    of_one!("tan", "TAN(radians)", "The tangent.", f64::tan),
    of_one!("cot", "COT(radians)", "The cotangent.", |x| x.tan().recip()),
    of_one!("sec", "SEC(radians)", "The secant.", |x| x.cos().recip()),
    of_one!("csc", "CSC(radians)", "The cosecant.", |x| x.sin().recip()),
    of_one!("asin", "ASIN(number)", "The arc sine.", f64::asin),
    of_one!("acos", "ACOS(number)", "The arc cosine.", f64::acos),
    of_one!("atan", "ATAN(number)", "The arc tangent.", f64::atan),
    declare(
        &["atan2"],
        "ATAN2(y, x)",
        "The angle of a point, in radians.",
        Body::scalar(doubles::<2>, double, |call| two(call, f64::atan2)),
    ),
    declare(
        &["hypot"],
        "HYPOT(x, y)",
        "The distance of a point from the origin.",
        Body::scalar(doubles::<2>, double, |call| two(call, f64::hypot)),
    ),
    of_one!("sinh", "SINH(number)", "The hyperbolic sine.", f64::sinh),
    of_one!("cosh", "COSH(number)", "The hyperbolic cosine.", f64::cosh),
    of_one!("tanh", "TANH(number)", "The hyperbolic tangent.", f64::tanh),
    of_one!("degrees", "DEGREES(radians)", "The angle in degrees.", f64::to_degrees),
    of_one!("radians", "RADIANS(degrees)", "The angle in radians.", f64::to_radians),
    declare(&["pi"], "PI()", "The `DOUBLE` nearest to π.", Body::Stock("pi")),
    declare(
        &["e"],
        "E()",
        "The `DOUBLE` nearest to e.",
        Body::scalar(doubles::<0>, double, |call| {
            Ok(Arc::new(Float64Array::from_value(E, call.rows)))
        }),
    ),
    declare(
        &["try_divide"],
        "TRY_DIVIDE(dividend, divisor)",
        "The quotient as a `DOUBLE`, or null if the divisor is zero.",
        Body::scalar(doubles::<2>, double, try_divide),
    ),
    declare(
        &["width_bucket"],
        "WIDTH_BUCKET(number, from, to, buckets)",
        "Which of so many equal parts of a range holds the number, from 1.",
        Body::scalar(
            |given| {
                let (_, range) = given.split_last().filter(|(count, _)| is_whole(count))?;
                Some([doubles::<3>(range)?, vec![DataType::Int64]].concat())
            },
            |_| Ok(DataType::Int64),
            width_bucket,
        ),
    ),
    declare(&["isnan"], "ISNAN(number)", "Whether the number is NaN.", Body::Stock("isnan")),
    declare(
        &["nanvl"],
        "NANVL(number, other)",
        "The number, or the other if it is NaN.",
        Body::Stock("nanvl"),
    ),
];

pub(super) fn doubles<const COUNT: usize>(given: &[DataType]) -> Option<Vec<DataType>> {
    (given.len() == COUNT && given.iter().all(|given| number_type(given).is_some()))
        .then(|| vec![DataType::Float64; COUNT])
}

pub(super) fn double(_: Planned<'_>) -> Result<DataType> {
    Ok(DataType::Float64)
}

fn argument(call: &Call, position: usize) -> Result<Float64Array> {
    Ok(call.array(position)?.as_primitive::<Float64Type>().clone())
}

fn one(call: &Call, function: impl Fn(f64) -> f64) -> Result<ArrayRef> {
    Ok(Arc::new(argument(call, 0)?.unary::<_, Float64Type>(|x| plain_nan(function(x)))))
}

fn two(call: &Call, function: impl Fn(f64, f64) -> f64) -> Result<ArrayRef> {
    let results: Float64Array =
        binary(&argument(call, 0)?, &argument(call, 1)?, |x, y| plain_nan(function(x, y)))?;
    Ok(Arc::new(results))
}

fn log(call: &Call) -> Result<ArrayRef> {
    match call.arguments.len() {
        1 => one(call, f64::ln),
        _ => two(call, |base, number| number.ln() / base.ln()),
    }
}

/// C makes 1 of every power of 1, and Java only of the finite ones.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

/// Flink raises to the power of 0.5, which differs from a root at minus zero and minus infinity.
fn square_root(number: f64) -> f64 {
    if number == f64::NEG_INFINITY { f64::INFINITY } else { number.sqrt() + 0.0 }
}

fn try_divide(call: &Call) -> Result<ArrayRef> {
    let (dividends, divisors) = (argument(call, 0)?, argument(call, 1)?);
    let divide = |(a, b): (Option<f64>, Option<f64>)| Some(a? / b.filter(|b| *b != 0.0)?);
    Ok(Arc::new(Float64Array::from_iter(dividends.iter().zip(&divisors).map(divide))))
}

fn width_bucket(call: &Call) -> Result<ArrayRef> {
    let (numbers, starts, ends) = (argument(call, 0)?, argument(call, 1)?, argument(call, 2)?);
    let counts = call.integers(3)?;
    let rows = numbers.iter().zip(starts.iter().zip(&ends)).zip(&counts);
    let buckets = rows.map(|((number, (from, to)), count)| {
        let (number, from, to) = (number?, from?, to?);
        let beyond = count.filter(|count| *count > 0)?.checked_add(1)?;
        let is_valid = !number.is_nan() && from.is_finite() && to.is_finite() && from != to;
        let before = (count? as f64 * (number - from) / (to - from)).floor() as i64;
        is_valid.then(|| before.saturating_add(1).clamp(0, beyond))
    });
    Ok(Arc::new(Int64Array::from_iter(buckets)))
}
