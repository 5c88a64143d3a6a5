//! Plans the casts of a statement that Arrow would do otherwise than Flink.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

use crate::functions::numbers::casts::{differs, strictly};
use crate::functions::numbers::{NO_SETTINGS, call};

/// `function` is `_cast` or `_try_cast`.
pub(super) fn flink_cast(
    function: &str,
    value: &Expr,
    target: &DataType,
    schema: &DFSchema,
) -> Result<Option<Expr>> {
    if !value.get_type(schema).is_ok_and(|own| differs(&own, target)) {
        return Ok(None);
    }
    // One that fails is left for later, since its branch may never be taken.
    if let Some(constant) = value.as_literal().filter(|it| !it.data_type().is_nested())
        && let Ok(result) = strictly(&constant.to_array()?, target, &NO_SETTINGS)
    {
        return Ok(Some(lit(ScalarValue::try_from_array(&result, 0)?)));
    }
    call(function, vec![value.clone(), lit(ScalarValue::try_from(target)?)]).map(Some)
}
