//! Makes an overflow of an integer or a decimal an error. DataFusion's own arithmetic wraps around.
//! It also gives floats one NaN, since Arrow would sort the processor's below every number.

mod distinct_frame;
mod operators;
mod sum;

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type,
};
use datafusion::common::exec_datafusion_err;
use datafusion::error::DataFusionError;
pub use operators::Checked;
pub(super) use operators::{CheckOverflow, check_operators};
pub(crate) use sum::CheckedSum;

pub(crate) fn overflow(what: impl std::fmt::Display, data_type: &DataType) -> DataFusionError {
    let name = paimon_core::DataType::from_arrow(data_type)
        .map_or_else(|_| data_type.to_string(), |known| known.kind.to_string());
    exec_datafusion_err!("{what} overflows {name}; cast to a wider type first")
}

/// Arrow checks that a decimal fits its bits, which hold more than its digits.
fn fits_its_digits(array: &dyn Array) -> bool {
    match *array.data_type() {
        DataType::Decimal128(digits, _) => {
            array.as_primitive::<Decimal128Type>().validate_decimal_precision(digits).is_ok()
        }
        DataType::Decimal256(digits, _) => {
            array.as_primitive::<Decimal256Type>().validate_decimal_precision(digits).is_ok()
        }
        _ => true,
    }
}

#[inline]
pub(crate) fn plain_nan(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}

fn with_plain_nans(values: ArrayRef) -> ArrayRef {
    // A fold has no early exit, and so takes several values at a time.
    if let Some(doubles) = values.as_primitive_opt::<Float64Type>()
        && doubles.values().iter().fold(false, |found, it| found | it.is_nan())
    {
        return Arc::new(doubles.unary::<_, Float64Type>(plain_nan));
    }
    if let Some(floats) = values.as_primitive_opt::<Float32Type>()
        && floats.values().iter().fold(false, |found, it| found | it.is_nan())
    {
        return Arc::new(
            floats.unary::<_, Float32Type>(|it| if it.is_nan() { f32::NAN } else { it }),
        );
    }
    values
}
