//! Arithmetic, conditions and casts.

mod bits;
pub(crate) mod casts;
mod conditions;
pub(crate) mod decimal;
mod exact;
mod lengths;
mod parse;
mod print;
mod random;
mod reals;
mod rounding;

use datafusion::arrow::datatypes::DataType;
pub(crate) use print::{NO_SETTINGS, to_text};

pub(crate) use super::time::call;
use super::{Body, Declaration};

pub(super) const FUNCTIONS: &[&[Declaration]] = &[
    rounding::FUNCTIONS,
    decimal::FUNCTIONS,
    reals::FUNCTIONS,
    random::FUNCTIONS,
    bits::FUNCTIONS,
    conditions::FUNCTIONS,
    casts::FUNCTIONS,
    lengths::FUNCTIONS,
];

const fn declare(
    names: &'static [&'static str],
    usage: &'static str,
    about: &'static str,
    body: Body,
) -> Declaration {
    Declaration { names, usage, about, body }
}

fn is_whole(given: &DataType) -> bool {
    given.is_integer() || given.is_null()
}

/// The type in which a function takes a number whose type it keeps. Text counts as a `DOUBLE`.
fn number_type(given: &DataType) -> Option<DataType> {
    use DataType::*;
    match *given {
        Int8 | Int16 | Int32 | Int64 | Float32 | Float64 => Some(given.clone()),
        UInt8 | UInt16 | UInt32 | UInt64 => Some(Int64),
        Decimal32(precision, scale @ 0..)
        | Decimal64(precision, scale @ 0..)
        | Decimal128(precision, scale @ 0..)
        | Decimal256(precision @ ..=38, scale @ 0..) => Some(Decimal128(precision, scale)),
        _ => (given.is_numeric() || given.is_string() || given.is_null()).then_some(Float64),
    }
}
