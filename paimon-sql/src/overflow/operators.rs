//! `+`, `-`, `*` and `/` as functions that check their results.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Datum};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue, internal_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_expr_common::datum::apply;

use super::{fits_its_digits, overflow, with_plain_nans};
use crate::plan::under_its_name;

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

const OPERATORS: [(char, Operator, Kernel); 5] = [
    ('+', Operator::Plus, numeric::add),
    ('-', Operator::Minus, numeric::sub),
    ('*', Operator::Multiply, numeric::mul),
    ('/', Operator::Divide, numeric::div),
    ('%', Operator::Modulo, numeric::rem),
];
const PREFIX: &str = "checked";
/// A longer chain becomes one call, since DataFusion has not the stack for a thousand nested ones.
/// A shorter one keeps its parts, which other expressions may share.
const LONGEST_NESTING: usize = 8;

/// It must come after type coercion, and before constants are folded.
#[derive(Debug)]
pub(crate) struct CheckOverflow;

impl AnalyzerRule for CheckOverflow {
    fn name(&self) -> &str {
        "check_overflow"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let checked = plan.transform_up_with_subqueries(|node| {
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let check = |expr| check_operators(expr, &schema);
            node.map_expressions(|expr| under_its_name(expr, &names, &check))
        });
        Ok(checked?.data)
    }
}

pub(crate) fn check_operators(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    // From the top, since the type of an operator is quicker to find than that of a function.
    expr.transform_down(|mut expr| {
        if !needs_check(&expr, schema)? {
            return Ok(Transformed::no(expr));
        }
        let length =
            std::iter::successors(step(&expr, schema), |it| step(&it.left, schema)).count();
        let (mut operators, mut operands) = (Vec::new(), Vec::new());
        for _ in 0..if length > LONGEST_NESTING { length } else { 1 } {
            expr = match expr {
                Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                    operators.push(op.to_string());
                    operands.push(*right);
                    *left
                }
                Expr::Negative(operand) => *operand,
                other => other,
            };
        }
        let name = format!("{PREFIX}{}", String::from_iter(operators.into_iter().rev()));
        let function =
            Checked::named(&name).ok_or_else(|| internal_datafusion_err!("no {name}"))?;
        Ok(Transformed::yes(
            function.call([expr].into_iter().chain(operands.into_iter().rev()).collect()),
        ))
    })
}

fn needs_check(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    let Some(BinaryExpr { op, .. }) = step(expr, schema) else {
        let is_checked = |own: DataType| own.is_integer() || own.is_floating();
        return Ok(matches!(expr, Expr::Negative(_)) && is_checked(expr.get_type(schema)?));
    };
    Ok(match expr.get_type(schema)? {
        // Any other decimal has been given all the digits that its value can need.
        DataType::Decimal128(38, _) | DataType::Decimal256(76, _) => true,
        DataType::Float32 | DataType::Float64 => true,
        // DataFusion checks a division itself.
        other => other.is_integer() && !matches!(op, Operator::Divide | Operator::Modulo),
    })
}

/// The expression, if it is arithmetic on numbers.
fn step<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<&'a BinaryExpr> {
    let Expr::BinaryExpr(binary) = expr else { return None };
    (OPERATORS.iter().any(|(_, operator, _)| *operator == binary.op)
        && binary.right.get_type(schema).is_ok_and(|it| it.is_numeric())
        && binary.left.get_type(schema).is_ok_and(|it| it.is_numeric()))
    .then_some(binary)
}

/// Applies the operators in its name from left to right: `checked+*(a, b, c)` is `(a + b) * c`.
/// With none, it negates.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Checked {
    name: String,
    /// Positions in [`OPERATORS`].
    steps: Vec<usize>,
    signature: Signature,
}

impl Checked {
    /// `None` for the name of any other function.
    pub fn named(name: &str) -> Option<ScalarUDF> {
        let position = |sign| OPERATORS.iter().position(|(known, ..)| *known == sign);
        let steps: Vec<_> =
            name.strip_prefix(PREFIX)?.chars().map(position).collect::<Option<_>>()?;
        let signature = Signature::any(steps.len() + 1, Volatility::Immutable);
        Some(ScalarUDF::new_from_impl(Self { name: name.to_owned(), steps, signature }))
    }

    /// Each operator with its right operand.
    fn steps<'a, T>(&self, operands: &'a [T]) -> impl Iterator<Item = (Operator, Kernel, &'a T)> {
        let step = |(at, right): (&usize, _)| (OPERATORS[*at].1, OPERATORS[*at].2, right);
        self.steps.iter().zip(&operands[1..]).map(step)
    }
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        &self.name
    }

    /// That of the operators, by which the rest of the plan knows the column.
    fn schema_name(&self, operands: &[Expr]) -> Result<String> {
        let first = operands[0].schema_name();
        let rest =
            self.steps(operands).map(|(op, _, right)| format!(" {op} {}", right.schema_name()));
        Ok(match self.steps.is_empty() {
            true => format!("(- {first})"),
            false => format!("{first}{}", String::from_iter(rest)),
        })
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        self.steps(operands).try_fold(operands[0].clone(), |left, (operator, _, right)| {
            BinaryTypeCoercer::new(&left, &operator, right).get_result_type()
        })
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let types = Vec::from_iter(call.arg_fields.iter().map(|field| field.data_type().clone()));
        let is_nullable = call.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(&self.name, self.return_type(&types)?, is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (first, data_type) = (&call.args[0], call.return_field.data_type());
        if self.steps.is_empty() {
            // A product keeps the sign of a float's zero.
            return match data_type.is_floating() {
                true => {
                    checked(&ScalarValue::new_negative_one(data_type)?.into(), numeric::mul, first)
                }
                false => checked(&ScalarValue::new_zero(data_type)?.into(), numeric::sub, first),
            };
        }
        let mut steps = self.steps(&call.args);
        steps.try_fold(first.clone(), |left, (_, kernel, right)| checked(&left, kernel, right))
    }
}

fn checked(left: &ColumnarValue, kernel: Kernel, right: &ColumnarValue) -> Result<ColumnarValue> {
    let kernel = |left: &dyn Datum, right: &dyn Datum| kernel(left, right).map(with_plain_nans);
    let result = apply(left, right, kernel).map_err(|error| explained(error, &left.data_type()))?;
    let fits = match &result {
        ColumnarValue::Array(array) => fits_its_digits(array),
        ColumnarValue::Scalar(value) => fits_its_digits(&value.to_array()?),
    };
    if fits { Ok(result) } else { Err(overflow("a result", &result.data_type())) }
}

fn explained(error: DataFusionError, data_type: &DataType) -> DataFusionError {
    let DataFusionError::ArrowError(cause, _) = &error else { return error };
    let ArrowError::ArithmeticOverflow(message) = &**cause else { return error };
    // Arrow quotes the operands, which for decimals are not the values.
    let operands = message.split_once(": ").filter(|_| data_type.is_integer());
    overflow(operands.map_or("a result", |(_, operands)| operands), data_type)
}
