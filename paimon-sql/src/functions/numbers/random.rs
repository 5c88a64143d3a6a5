//! Random values.

use std::f64::consts::TAU;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array};
use datafusion::arrow::datatypes::{DataType, Int32Type};
use datafusion::common::{exec_err, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::Volatility;
use rand::Rng;
use rand::rngs::ThreadRng;

use super::{Body, Declaration, declare, is_whole};
use crate::functions::Scalar;
use crate::functions::scalar::{Call, Planned};

pub(super) const FUNCTIONS: &[Declaration] = &[
    declare(
        &["rand"],
        "RAND()",
        "A random `DOUBLE` from 0 up to 1. A seed is refused.",
        random(
            |planned| unseeded(planned, 0, DataType::Float64),
            |call| doubles(call, |dice| dice.random()),
        ),
    ),
    declare(
        &["randn"],
        "RANDN()",
        "A random `DOUBLE` from the standard normal distribution. A seed is refused.",
        random(|planned| unseeded(planned, 0, DataType::Float64), |call| doubles(call, normal)),
    ),
    declare(
        &["rand_integer"],
        "RAND_INTEGER(bound)",
        "A random `INT` from 0 up to, but without, the bound. A seed is refused.",
        random(|planned| unseeded(planned, 1, DataType::Int32), integers),
    ),
    declare(&["uuid"], "UUID()", "A random UUID, as text.", Body::Stock("uuid")),
];

const fn random(
    gives: fn(Planned<'_>) -> Result<DataType>,
    run: fn(&Call) -> Result<ArrayRef>,
) -> Body {
    Body::Scalar(Scalar { takes, gives, run, volatility: Volatility::Volatile })
}

fn takes(given: &[DataType]) -> Option<Vec<DataType>> {
    given.iter().all(is_whole).then(|| vec![DataType::Int64; given.len()])
}

fn unseeded((types, _): Planned<'_>, arguments: usize, result: DataType) -> Result<DataType> {
    match types.len().checked_sub(arguments) {
        Some(0) => Ok(result),
        Some(_) => not_impl_err!(
            "a seed for random numbers is not supported, since rows are computed in no fixed \
             order. Leave it out, or hash a key for a sample that repeats"
        ),
        None => datafusion::common::plan_err!("RAND_INTEGER needs a bound"),
    }
}

fn doubles(call: &Call, draw: fn(&mut ThreadRng) -> f64) -> Result<ArrayRef> {
    let mut dice = rand::rng();
    Ok(Arc::new(Float64Array::from_iter_values((0..call.rows).map(|_| draw(&mut dice)))))
}

/// The Box-Muller transform.
fn normal(dice: &mut ThreadRng) -> f64 {
    let (radius, turn): (f64, f64) = dice.random();
    (-2.0 * (1.0 - radius).ln()).sqrt() * (TAU * turn).cos()
}

fn integers(call: &Call) -> Result<ArrayRef> {
    let drawn =
        call.integers(0)?.try_unary::<_, Int32Type, _>(|bound| match i32::try_from(bound) {
            Ok(bound @ 1..) => Ok(rand::random_range(0..bound)),
            _ => exec_err!("the bound of RAND_INTEGER must be a positive INT, not {bound}"),
        });
    Ok(Arc::new(drawn?))
}
