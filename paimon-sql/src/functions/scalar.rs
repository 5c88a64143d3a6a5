//! A declared scalar function as DataFusion calls it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use datafusion::common::{ScalarValue, internal_err, not_impl_err, plan_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

use super::{Body, Declaration};

/// What functions take and give for text.
pub(crate) const TEXT: DataType = DataType::Utf8View;

/// The arguments' types once they are cast, and their values where they are literals.
pub(crate) type Planned<'a> = (&'a [DataType], &'a [Option<&'a ScalarValue>]);

#[derive(Clone, Copy)]
pub(crate) struct Scalar {
    /// The types that the arguments are cast to. `None` refuses the call and shows its usage.
    pub takes: fn(&[DataType]) -> Option<Vec<DataType>>,
    pub gives: fn(Planned<'_>) -> Result<DataType>,
    /// Gives a value for each of the call's rows.
    pub run: fn(&Call) -> Result<ArrayRef>,
    pub volatility: Volatility,
}

/// One batch of arguments.
pub(crate) struct Call {
    pub arguments: Vec<ColumnarValue>,
    pub rows: usize,
    pub result: DataType,
    pub config: Arc<ConfigOptions>,
}

impl Body {
    /// A function whose arguments and the session's settings decide its result.
    pub(crate) const fn scalar(
        takes: fn(&[DataType]) -> Option<Vec<DataType>>,
        gives: fn(Planned<'_>) -> Result<DataType>,
        run: fn(&Call) -> Result<ArrayRef>,
    ) -> Self {
        Self::Scalar(Scalar { takes, gives, run, volatility: Volatility::Immutable })
    }
}

/// For [`Scalar::takes`]: the `wanted` types, of which the first `required` must be given.
pub(crate) fn as_types(
    given: &[DataType],
    wanted: &[DataType],
    required: usize,
) -> Option<Vec<DataType>> {
    let fits = |(given, wanted): (&DataType, &DataType)| {
        given.is_null() || given.is_nested() == wanted.is_nested()
    };
    let wanted = wanted.get(..given.len()).filter(|_| given.len() >= required)?;
    given.iter().zip(wanted).all(fits).then(|| wanted.to_vec())
}

impl Call {
    /// An argument with a value for each row.
    pub(crate) fn array(&self, position: usize) -> Result<ArrayRef> {
        match self.arguments.get(position) {
            Some(argument) => argument.to_array(self.rows),
            None => internal_err!("a call lacks its argument {position}"),
        }
    }

    /// An argument that is given, and the same in all rows.
    pub(crate) fn constant(&self, position: usize) -> Option<&ScalarValue> {
        match self.arguments.get(position)? {
            ColumnarValue::Scalar(value) => Some(value),
            ColumnarValue::Array(_) => None,
        }
    }

    /// An argument that was cast to [`TEXT`].
    pub(crate) fn text(&self, position: usize) -> Result<StringViewArray> {
        Ok(self.array(position)?.as_string_view().clone())
    }

    /// An argument that was cast to `Int64`.
    pub(crate) fn integers(&self, position: usize) -> Result<Int64Array> {
        Ok(self.array(position)?.as_primitive::<Int64Type>().clone())
    }
}

/// A function of [`scalar_function`](super::scalar_function).
pub struct Declared {
    name: &'static str,
    declaration: &'static Declaration,
    signature: Signature,
}

impl Declared {
    pub(super) fn function(
        name: &'static str,
        declaration: &'static Declaration,
    ) -> Option<Arc<ScalarUDF>> {
        let signature = Signature::user_defined(match declaration.body {
            Body::Scalar(scalar) => scalar.volatility,
            Body::Refused => Volatility::Immutable,
            _ => return None,
        });
        Some(Arc::new(ScalarUDF::new_from_impl(Self { name, declaration, signature })))
    }

    fn body(&self) -> Result<&Scalar> {
        match &self.declaration.body {
            Body::Scalar(scalar) => Ok(scalar),
            _ => {
                let (name, advice) = (self.name.to_uppercase(), self.declaration.about);
                not_impl_err!("the function {name} is not supported. {advice}")
            }
        }
    }
}

impl ScalarUDFImpl for Declared {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    /// DataFusion would bury an error of this method in its own words.
    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let taken = self.body().ok().and_then(|scalar| (scalar.takes)(given));
        Ok(taken.unwrap_or_else(|| given.to_vec()))
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its literals", self.name)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let (scalar, usage) = (self.body()?, self.declaration.usage);
        let given = Vec::from_iter(call.arg_fields.iter().map(|field| field.data_type().clone()));
        let types = (scalar.takes)(&given).ok_or_else(|| {
            let shown = Vec::from_iter(given.iter().map(shown_type)).join(", ");
            plan_datafusion_err!("{usage} does not take ({shown})")
        })?;
        Ok(Arc::new(Field::new(self.name, (scalar.gives)((&types, call.scalar_arguments))?, true)))
    }

    fn preimage(
        &self,
        arguments: &[Expr],
        result: &Expr,
        context: &SimplifyContext,
    ) -> Result<PreimageResult> {
        Ok(super::time::year_range(self.name, arguments, result, context)
            .unwrap_or(PreimageResult::None))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let scalar = self.body()?;
        let is_constant = scalar.volatility != Volatility::Volatile
            && call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        let values = (scalar.run)(&Call {
            arguments: call.args,
            rows: if is_constant { 1 } else { call.number_rows },
            result: call.return_field.data_type().clone(),
            config: call.config_options,
        })?;
        Ok(match is_constant {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?),
            false => ColumnarValue::Array(values),
        })
    }
}

/// In SQL's words, where Paimon has the type.
pub(crate) fn shown_type(data_type: &DataType) -> String {
    paimon_core::DataType::from_arrow(data_type)
        .map_or_else(|_| data_type.to_string().to_uppercase(), |known| known.to_string())
}

impl std::fmt::Debug for Declared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for Declared {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Declared {}

impl Hash for Declared {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
