//! Makes an overflow of an integer or a decimal an error. DataFusion's own arithmetic wraps around.

mod distinct_frame;
mod operators;
mod sum;

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Decimal256Type};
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
