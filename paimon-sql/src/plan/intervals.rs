//! Plans the operators on times and intervals that DataFusion lacks.

use datafusion::arrow::datatypes::DataType::{self, Date32, Interval, Time32, Time64};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::sql::sqlparser::ast::BinaryOperator::{Divide, Minus, Multiply, Plus};

use crate::functions::time::{call, is_time};

#[derive(Debug)]
pub(super) struct TimeOperators;

impl ExprPlanner for TimeOperators {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        if !matches!(expr.op, Plus | Minus | Multiply | Divide) {
            return Ok(PlannerResult::Original(expr));
        }
        let type_of = |operand: &Expr| operand.get_type(schema).unwrap_or(DataType::Null);
        let right = type_of(&expr.right);
        // Finding the type of each step of a long sum would take quadratic time.
        let is_chain = matches!(&expr.left, Expr::BinaryExpr(left) if matches!(*left.left, Expr::BinaryExpr(_)));
        if !right.is_temporal() && (is_chain || matches!(expr.op, Plus | Minus)) {
            return Ok(PlannerResult::Original(expr));
        }
        let (name, is_swapped) = match (&type_of(&expr.left), &expr.op, &right) {
            (time, Plus, Interval(_)) if is_time(time) => ("_plus_interval", false),
            (Interval(_), Plus, time) if is_time(time) => ("_plus_interval", true),
            (time, Minus, Interval(_)) if is_time(time) => ("_minus_interval", false),
            (Date32, Plus, Time32(_) | Time64(_)) => ("_date_at_time", false),
            (Time32(_) | Time64(_), Plus, Date32) => ("_date_at_time", true),
            (Interval(_), Multiply, number) if number.is_numeric() => ("_multiply_interval", false),
            (number, Multiply, Interval(_)) if number.is_numeric() => ("_multiply_interval", true),
            (Interval(_), Divide, number) if number.is_numeric() => ("_divide_interval", false),
            _ => return Ok(PlannerResult::Original(expr)),
        };
        let operands = if is_swapped { [expr.right, expr.left] } else { [expr.left, expr.right] };
        call(name, operands.into()).map(PlannerResult::Planned)
    }
}
