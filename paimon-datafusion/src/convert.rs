//! Core's checked conversion as a DataFusion expression.

use std::hash::{Hash, Hasher};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use paimon_core::{Field, Fit};

use crate::external;

/// `value` in the type of `field`. Unlike a cast, it fails by name on a value that does not fit,
/// and it fills a `ROW` from `ROW(1, 2)` by position. Nulls are left for the write to judge.
pub fn convert(value: Expr, field: &Field) -> Expr {
    Convert::to(field).call(vec![value])
}

/// The same column, but one that takes nulls.
pub fn nullable(field: &Field) -> Field {
    Field::new(&field.name, field.data_type.clone().with_nullable(true))
}

/// The function that gives a value the type of a column.
#[derive(Debug, PartialEq, Eq)]
pub struct Convert {
    /// The column, which takes nulls here.
    pub field: Field,
    signature: Signature,
}

impl Convert {
    /// As a plan calls it.
    pub fn to(field: &Field) -> ScalarUDF {
        let signature = Signature::any(1, Volatility::Immutable);
        ScalarUDF::new_from_impl(Self { field: nullable(field), signature })
    }
}

impl Hash for Convert {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.field.name.hash(state);
    }
}

impl ScalarUDFImpl for Convert {
    fn name(&self) -> &str {
        "paimon_convert"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.field.data_type.to_arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let assigned = |array| self.field.convert_with(&array, Fit::Assignment).map_err(external);
        Ok(match take_function_args(self.name(), call.args)? {
            [ColumnarValue::Array(array)] => assigned(array)?.into(),
            [ColumnarValue::Scalar(value)] => {
                let converted = assigned(value.to_array()?)?;
                ScalarValue::try_from_array(&converted, 0)?.into()
            }
        })
    }
}
