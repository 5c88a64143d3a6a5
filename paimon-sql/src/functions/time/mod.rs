//! Functions of dates and times.
//!
//! A `TIMESTAMP_LTZ` is an instant, whatever zone its Arrow type names. The session's zone says
//! what the clocks showed at it.

mod arithmetic;
mod assignment;
mod casts;
mod epoch;
mod fields;
mod formatting;
mod parsing;
mod parts;
mod pattern;
mod rounding;
mod text;
mod unit;
mod values;
mod zone;

use datafusion::common::internal_datafusion_err;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Declaration;
pub(crate) use assignment::{assign, assigned, has_time, labelled};
pub(crate) use casts::{KEEP_DIGITS, cast_call, cast_times, digits_of, folded_text, keep_digits};
pub(crate) use parts::year_range;
pub(crate) use text::to_text;
pub(crate) use values::{INSTANT, is_instant, is_time};
pub(crate) use zone::Zone;

pub(super) const FUNCTIONS: &[&[Declaration]] = &[
    epoch::FUNCTIONS,
    parts::FUNCTIONS,
    rounding::FUNCTIONS,
    arithmetic::FUNCTIONS,
    text::FUNCTIONS,
    zone::FUNCTIONS,
    casts::FUNCTIONS,
    assignment::FUNCTIONS,
];

/// A call of one of these functions, for a plan.
pub(crate) fn call(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    let function = super::scalar_function(name);
    Ok(function.ok_or_else(|| internal_datafusion_err!("no function {name}"))?.call(arguments))
}
