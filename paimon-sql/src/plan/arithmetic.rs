//! Gives operators on exact numbers, and choices among numbers, the types that Flink derives.

use std::mem::take;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Operator, binary_expr, cast, lit, when,
};
use datafusion::sql::sqlparser::ast::BinaryOperator;
use paimon_datafusion::internals::digits;

use crate::functions::numbers::call;
use crate::functions::numbers::decimal::{OPERATORS, Shape, result_type, shape};
use crate::functions::scalar::shown_type;

/// DataFusion walks nested calls by recursion, and has not the stack for a thousand.
const LONGEST_CHAIN: usize = 64;

/// Stands in for an operator whose result has too fine a scale for DataFusion to plan it. The
/// operands' types are not final yet, so [`restore_operator`] takes it out again.
#[derive(Debug)]
pub(super) struct FineDecimals;

impl ExprPlanner for FineDecimals {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let operator = match raw.op {
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let decimal =
            |operand: &Expr| operand.get_type(schema).ok().filter(|it| shape(it).is_some());
        if let Some(right) = decimal(&raw.right)
            && let Some(left) = decimal(&raw.left)
            && BinaryTypeCoercer::new(&left, &operator, &right).get_result_type().is_err()
            && let Some(name) = function_of(operator)
        {
            return call(name, vec![raw.left, raw.right]).map(PlannerResult::Planned);
        }
        Ok(PlannerResult::Original(raw))
    }
}

pub(super) fn restore_operator(mut expr: Expr) -> Expr {
    if let Expr::ScalarFunction(call) = &mut expr
        && let Some(operator) = operator_of(call)
        && let [left, right] = &mut call.args[..]
    {
        return binary_expr(take(left), operator, take(right));
    }
    expr
}

fn function_of(operator: Operator) -> Option<&'static str> {
    OPERATORS.iter().find(|(own, _)| *own == operator).map(|(_, name)| *name)
}

fn operator_of(call: &ScalarFunction) -> Option<Operator> {
    OPERATORS.iter().find(|(_, name)| *name == call.name()).map(|(operator, _)| *operator)
}

/// An operator that has a decimal for an operand. It stays one where DataFusion has it right.
pub(super) fn on_decimals(binary: &mut BinaryExpr, schema: &DFSchema) -> Result<Option<Expr>> {
    let BinaryExpr { left, op, right } = binary;
    let Some(name) = function_of(*op) else { return Ok(None) };
    let (Ok(left_type), Ok(right_type)) = (left.get_type(schema), right.get_type(schema)) else {
        return Ok(None);
    };
    if !left_type.is_decimal() && !right_type.is_decimal() {
        return Ok(None);
    }
    let shapes = counted_shape(left, schema).zip(counted_shape(right, schema));
    let Some((left_shape, right_shape)) = shapes else { return Ok(None) };
    make_decimal(left, &left_type, left_shape);
    make_decimal(right, &right_type, right_shape);
    let result = result_type(*op, left_shape, right_shape);
    let (left_type, right_type) = (left.get_type(schema)?, right.get_type(schema)?);
    let stock = BinaryTypeCoercer::new(&left_type, op, &right_type).get_result_type();
    if !matches!(op, Operator::Divide | Operator::Modulo) && stock.is_ok_and(|it| it == result) {
        return Ok(None);
    }
    if calls_in_chain(left) >= LONGEST_CHAIN {
        return plan_err!(
            "a chain exceeds the limit of {LONGEST_CHAIN} operators that round decimals"
        );
    }
    call(name, vec![take(&mut **left), take(&mut **right), lit(ScalarValue::try_from(&result)?)])
        .map(Some)
}

/// A remainder of integers has its divisor's type. `None` where DataFusion gives it that.
pub(super) fn type_of_remainder(binary: &BinaryExpr, schema: &DFSchema) -> Option<DataType> {
    let integer =
        |operand: &Expr| operand.get_type(schema).ok().filter(DataType::is_signed_integer);
    let divisor = (binary.op == Operator::Modulo).then(|| integer(&binary.right))??;
    (integer(&binary.left)?.primitive_width() > divisor.primitive_width()).then_some(divisor)
}

fn calls_in_chain(last: &Expr) -> usize {
    let chain = std::iter::successors(Some(last), |step| match step {
        Expr::BinaryExpr(binary) => Some(&*binary.left),
        Expr::ScalarFunction(call) => operator_of(call).and(call.args.first()),
        _ => None,
    });
    chain.filter(|step| matches!(step, Expr::ScalarFunction(_))).count()
}

/// The shape that Flink counts an operand with.
fn counted_shape(operand: &Expr, schema: &DFSchema) -> Option<Shape> {
    let counted = flink_type(operand, schema)?;
    shape(&counted).or_else(|| Some((whole_digits(&counted)?, 0)))
}

fn make_decimal(operand: &mut Expr, own: &DataType, (counted, _): Shape) {
    let Some(digits) = whole_digits(own) else { return };
    *operand = match take(operand) {
        Expr::Literal(ScalarValue::Int64(value), _) => {
            lit(ScalarValue::Decimal128(value.map(i128::from), counted, 0))
        }
        integer => cast(integer, DataType::Decimal128(digits, 0)),
    };
}

fn whole_digits(integer: &DataType) -> Option<u8> {
    match integer {
        DataType::UInt64 => Some(20),
        _ => digits(integer).filter(|_| integer.is_integer()).map(|(whole, _)| whole as u8),
    }
}

/// The type that an expression would have if small literals were `INT`s, as they are in Flink.
fn flink_type(expr: &Expr, schema: &DFSchema) -> Option<DataType> {
    let own = expr.get_type(schema).ok()?;
    Some(if own == DataType::Int64 && is_int(expr, schema) { DataType::Int32 } else { own })
}

fn is_int(expr: &Expr, schema: &DFSchema) -> bool {
    use DataType::{Int8, Int16, Int32, Null};
    let is_narrow = |part: &Expr| matches!(part.get_type(schema), Ok(Null | Int8 | Int16 | Int32));
    let mut waiting = vec![expr];
    while let Some(part) = waiting.pop() {
        match part {
            Expr::Literal(ScalarValue::Int64(Some(value)), _) if i32::try_from(*value).is_ok() => {}
            Expr::BinaryExpr(binary) => waiting.extend([&*binary.left, &*binary.right]),
            Expr::Negative(operand) => waiting.push(operand),
            Expr::ScalarFunction(call) => match call.name() {
                "coalesce" | "greatest" | "least" => waiting.extend(&call.args),
                "abs" | "ceil" | "ceiling" | "floor" | "nullif" | "round" | "sign" | "truncate" => {
                    waiting.extend(call.args.first());
                }
                _ if is_narrow(part) => {}
                _ => return false,
            },
            Expr::Case(case) => {
                let results = case.when_then_expr.iter().map(|(_, then)| &**then);
                waiting.extend(results.chain(case.else_expr.as_deref()));
            }
            _ if is_narrow(part) => {}
            _ => return false,
        }
    }
    true
}

/// Gives numbers of which any may become the result one type.
pub(super) fn merge_numbers(operands: &mut [&mut Expr], schema: &DFSchema) {
    let Some(common) = merged_type(operands, schema) else { return };
    for operand in operands {
        if operand.get_type(schema).is_ok_and(|own| own != common) {
            let constant = operand.as_literal().and_then(|value| value.cast_to(&common).ok());
            **operand = constant.map_or_else(|| cast(operand.clone(), common.clone()), lit);
        }
    }
}

fn merged_type(operands: &[&mut Expr], schema: &DFSchema) -> Option<DataType> {
    let own = Option::<Vec<_>>::from_iter(operands.iter().map(|it| it.get_type(schema).ok()))?;
    let mut known = own.iter().filter(|own| !own.is_null());
    let first = known.next()?;
    if !first.is_numeric() || known.all(|other| other == first) {
        return None;
    }
    // Only a literal is narrowed: a computed `BIGINT` may need its width.
    let narrowed = operands.iter().zip(own).filter(|(_, own)| !own.is_null());
    let types = Vec::from_iter(narrowed.map(|(operand, own)| match operand.as_literal() {
        Some(_) => flink_type(operand, schema).unwrap_or(own),
        None => own,
    }));
    if types.iter().any(DataType::is_floating) {
        let widest =
            types.iter().filter(|it| it.is_floating()).max_by_key(|it| it.primitive_width());
        return widest.filter(|_| types.iter().all(DataType::is_numeric)).cloned();
    }
    if types.iter().all(DataType::is_signed_integer) {
        return types.into_iter().max_by_key(DataType::primitive_width);
    }
    let (whole, scale) = types.iter().try_fold((0, 0), |most, next| {
        digits(next).map(|(whole, scale)| (whole.max(most.0), scale.max(most.1)))
    })?;
    let scale = scale.min(38 - whole);
    Some(DataType::Decimal128((whole + scale) as u8, scale))
}

/// The calls whose type depends on more than their arguments' types.
pub(super) fn settle_call(call: &ScalarFunction, schema: &DFSchema) -> Option<Expr> {
    let type_of = |argument: &Expr| argument.get_type(schema).ok();
    match (call.name(), &call.args[..]) {
        // Digits that are folded to a constant later must not change the type then.
        ("round" | "bround" | "truncate", [number, digits]) if digits.as_literal().is_none() => {
            let own = type_of(number).filter(DataType::is_decimal)?;
            Some(cast(Expr::ScalarFunction(call.clone()), own))
        }
        ("typeof", [value]) => {
            let name = match value.as_literal().and_then(|value| value.try_as_str()?) {
                Some(text) => format!("CHAR({})", text.chars().count()),
                None => shown_type(&flink_type(value, schema)?),
            };
            let suffix = if value.nullable(schema).ok()? { "" } else { " NOT NULL" };
            Some(lit(ScalarValue::Utf8View(Some(name + suffix))))
        }
        _ => None,
    }
}

/// `NULLIF` has the type of its first argument, where DataFusion's has one that holds both.
pub(super) fn null_if(
    call: &ScalarFunction,
    schema: &DFSchema,
    equals: impl Fn(Expr, Expr) -> Expr,
) -> Option<Expr> {
    let [value, other] = &call.args[..] else { return None };
    let (own, others) = (value.get_type(schema).ok()?, other.get_type(schema).ok()?);
    if call.name() != "nullif" || own == others || !own.is_numeric() || !others.is_numeric() {
        return None;
    }
    if let Some(given) = other.as_literal().filter(|_| !own.is_floating())
        && let Ok(same) = given.cast_to(&own)
        && same.cast_to(&others).is_ok_and(|back| back == *given)
    {
        return Some(call.func.call(vec![value.clone(), lit(same)]));
    }
    let null = lit(ScalarValue::try_from(&own).ok()?);
    when(equals(value.clone(), other.clone()), null).otherwise(value.clone()).ok()
}
