//! Gives casts from and to dates and times Flink's meaning, in the session's zone.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, cast, lit, try_cast};

use super::digits::declared_digits;
use super::under_its_name;
use crate::functions::numbers::casts::{NAMED_CAST, differs};
use crate::functions::scalar::{TEXT, shown_type};
use crate::functions::time::{
    call, cast_call, digits_of, folded_text, has_time, is_instant, is_time,
};

/// Does so before another step, and again for the casts that it adds.
pub(super) fn around_plan(
    plan: LogicalPlan,
    step: impl FnOnce(LogicalPlan) -> Result<LogicalPlan>,
) -> Result<LogicalPlan> {
    adapt_plan(step(adapt_plan(plan)?)?)
}

/// As [`around_plan`], for an expression that reads no table.
pub(super) fn around_constant(expr: Expr, step: impl FnOnce(Expr) -> Result<Expr>) -> Result<Expr> {
    let adapt = |expr| adapt_expr(expr, &DFSchema::empty(), &[]).map(|adapted| adapted.data);
    adapt(step(adapt(expr)?)?)
}

fn adapt_plan(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut has_changed = false;
    let adapted = plan.transform_up_with_subqueries(|mut node| {
        let may_change = |expr: &Expr| Ok(matches!(expr, Expr::Cast(_) | Expr::TryCast(_)));
        if node.expressions().iter().any(|expr| expr.exists(may_change).unwrap_or(true)) {
            let inputs = Vec::from_iter(node.inputs().into_iter().cloned());
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let adapt = |expr| adapt_expr(expr, &schema, &inputs);
            let adapted = node.map_expressions(|expr| under_its_name(expr, &names, &adapt))?;
            has_changed |= adapted.transformed;
            node = adapted.data;
        }
        Ok(if has_changed {
            Transformed::yes(node.recompute_schema()?)
        } else {
            Transformed::no(node)
        })
    });
    Ok(adapted?.data)
}

fn adapt_expr(expr: Expr, schema: &DFSchema, inputs: &[LogicalPlan]) -> Result<Transformed<Expr>> {
    expr.transform_up(|expr| {
        let (value, target, is_try) = match &expr {
            Expr::Cast(cast) => (&*cast.expr, cast.field.data_type(), false),
            Expr::TryCast(cast) => (&*cast.expr, cast.field.data_type(), true),
            Expr::ScalarFunction(call)
                if call.name() == NAMED_CAST
                    && let Some(cast) = call.args.first() =>
            {
                return Ok(Transformed::yes(cast.clone()));
            }
            _ => return Ok(Transformed::no(expr)),
        };
        let value = match value {
            // DataFusion's clock gives an instant, though its type may name no zone.
            Expr::ScalarFunction(now) if now.name() == "now" => {
                &call("_instant", vec![value.clone()])?
            }
            other => other,
        };
        let Ok(own) = value.get_type(schema) else { return Ok(Transformed::no(expr)) };
        let is_interval = matches!(own, DataType::Interval(_));
        let adapted = if target.is_string() && (is_time(&own) || is_interval) {
            let digits = declared_digits(value, schema, inputs).unwrap_or(digits_of(&own));
            let text = call("_time_text", vec![value.clone(), lit(i64::from(digits))])?;
            if *target == TEXT { text } else { cast(text, target.clone()) }
        } else if own.is_string() && is_time(target) && *target != DataType::Date64 {
            let text = value.as_literal().and_then(|text| text.try_as_str()?);
            match text.and_then(|text| folded_text(text, target)) {
                Some(time) => lit(time),
                None => cast_call(value.clone(), target, is_try)?,
            }
        } else if own.is_nested() && (has_time(&own) || has_time(target)) && differs(&own, target) {
            let target_value = lit(ScalarValue::try_from(target)?);
            let inner = call("_cast_inner_times", vec![value.clone(), target_value])?;
            if is_try { try_cast(inner, target.clone()) } else { cast(inner, target.clone()) }
        } else if differs_from_arrow(&own, target)? || is_clock(value) && is_time(target) {
            cast_call(value.clone(), target, is_try)?
        } else {
            return Ok(Transformed::no(expr));
        };
        Ok(Transformed::yes(adapted))
    })
}

fn is_clock(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.name() == "_instant")
}

/// Arrow's casts are kept where they are right, since filters are pushed through them.
fn differs_from_arrow(own: &DataType, target: &DataType) -> Result<bool> {
    use DataType::{Date32, Date64, Time32, Time64, Timestamp};
    let refusal =
        |advice| plan_err!("cannot cast {} to {}{advice}", shown_type(own), shown_type(target));
    match (own, target) {
        (number, Timestamp(..)) if number.is_numeric() => {
            refusal("; use TO_TIMESTAMP_LTZ(seconds, 0) or TO_TIMESTAMP_LTZ(milliseconds, 3)")
        }
        (Timestamp(..), number) if number.is_numeric() => {
            refusal("; use UNIX_SECONDS, UNIX_MILLIS or UNIX_MICROS")
        }
        (Date32, Time32(_) | Time64(_)) | (Time32(_) | Time64(_), Date32) => refusal(""),
        (Timestamp(from, _), Timestamp(to, _)) => {
            Ok(from > to || is_instant(own) != is_instant(target))
        }
        (Date32, Timestamp(unit, None)) => Ok(*unit == TimeUnit::Nanosecond),
        (_, Date64) => Ok(false),
        _ => Ok(own != target && is_time(own) && is_time(target)),
    }
}
