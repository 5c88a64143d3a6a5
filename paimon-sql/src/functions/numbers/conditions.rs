//! Choices among values, and the functions that stand for operators.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Datum, StringViewArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::{cmp, zip::zip};
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;
use datafusion::error::Result;
use datafusion::logical_expr::binary::comparison_coercion;

use super::{Body, Declaration, declare};
use crate::functions::scalar::{Call, TEXT, shown_type};

const fn syntax(
    names: &'static [&'static str],
    usage: &'static str,
    about: &'static str,
) -> Declaration {
    declare(names, usage, about, Body::Syntax)
}

pub(super) const FUNCTIONS: &[Declaration] = &[
    syntax(&["mod"], "MOD(dividend, divisor)", "The remainder, with the dividend's sign, as `%`."),
    syntax(&["pmod"], "PMOD(dividend, divisor)", "The remainder, made positive."),
    syntax(&["negative"], "NEGATIVE(number)", "`-number`."),
    syntax(&["positive"], "POSITIVE(number)", "`+number`."),
    syntax(&["if"], "IF(test, yes, no)", "`yes` if the test is true, or else `no`."),
    declare(
        &["coalesce"],
        "COALESCE(value, ...)",
        "The first value that is not null.",
        Body::Stock("coalesce"),
    ),
    syntax(&["ifnull", "nvl"], "IFNULL(value, other)", "The value, or the other if it is null."),
    syntax(&["nvl2"], "NVL2(value, yes, no)", "`yes` if the value is not null, or else `no`."),
    declare(
        &["nullif"],
        "NULLIF(value, other)",
        "The value, or null if it equals the other.",
        Body::Stock("nullif"),
    ),
    syntax(&["zeroifnull"], "ZEROIFNULL(number)", "`IFNULL(number, 0)`."),
    syntax(&["nullifzero"], "NULLIFZERO(number)", "`NULLIF(number, 0)`."),
    syntax(&["isnull"], "ISNULL(value)", "`value IS NULL`."),
    syntax(&["isnotnull"], "ISNOTNULL(value)", "`value IS NOT NULL`."),
    syntax(&["equal_null"], "EQUAL_NULL(a, b)", "`a IS NOT DISTINCT FROM b`."),
    declare(
        &["greatest"],
        "GREATEST(value, ...)",
        "The greatest value, or null if any is null.",
        Body::scalar(alike, |(types, _)| Ok(types[0].clone()), |call| extreme(call, cmp::gt)),
    ),
    declare(
        &["least"],
        "LEAST(value, ...)",
        "The least value, or null if any is null.",
        Body::scalar(alike, |(types, _)| Ok(types[0].clone()), |call| extreme(call, cmp::lt)),
    ),
    declare(
        &["typeof"],
        "TYPEOF(value)",
        "The name of the value's type, without the length of text or bytes.",
        Body::scalar(|given| (given.len() == 1).then(|| given.to_vec()), |_| Ok(TEXT), type_of),
    ),
];

fn alike(given: &[DataType]) -> Option<Vec<DataType>> {
    let (first, rest) = given.split_first()?;
    let common =
        rest.iter().try_fold(first.clone(), |all, next| comparison_coercion(&all, next))?;
    (!common.is_nested()).then(|| vec![common; given.len()])
}

type Comparison = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

fn extreme(call: &Call, beats: Comparison) -> Result<ArrayRef> {
    let mut best = call.array(0)?;
    if call.result.is_null() {
        return Ok(best);
    }
    let mut known = None;
    for position in 1..call.arguments.len() {
        let next = call.array(position)?;
        let wins = beats(&next, &best)?;
        known = NullBuffer::union(known.as_ref(), wins.nulls());
        best = zip(&wins, &next, &best)?;
    }
    match known {
        Some(known) => Ok(nullif(&best, &BooleanArray::new(!known.inner(), None))?),
        None => Ok(best),
    }
}

fn type_of(call: &Call) -> Result<ArrayRef> {
    let name = shown_type(call.array(0)?.data_type());
    Ok(Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(name, call.rows))))
}
