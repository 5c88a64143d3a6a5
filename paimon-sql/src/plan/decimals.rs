//! Compares exact numbers that no one `DECIMAL` holds, such as a `DECIMAL(38, 0)` and 0.5.

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};

use paimon_datafusion::internals::digits;

pub(super) fn widen_compared(operands: &mut [&mut Expr], schema: &DFSchema) {
    let digits_of = |operand: &Expr| match operand.as_literal() {
        // Its type would ask for 19, and widen a column for nothing.
        Some(ScalarValue::Int64(Some(value))) => {
            Some((value.unsigned_abs().checked_ilog10().map_or(0, |log| log as i8 + 1), 0))
        }
        _ => digits(&operand.get_type(schema).ok()?),
    };
    let known = operands.iter().filter_map(|operand| digits_of(operand));
    let (whole, fraction) = known.fold((0, 0), |most, own| (own.0.max(most.0), own.1.max(most.1)));
    if whole + fraction <= DECIMAL128_MAX_PRECISION as i8 {
        return;
    }
    let wide = DataType::Decimal256(DECIMAL256_MAX_PRECISION, fraction);
    for operand in operands.iter_mut().filter(|operand| digits_of(operand).is_some()) {
        **operand = cast(operand.clone(), wide.clone());
    }
}
