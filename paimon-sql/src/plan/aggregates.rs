//! Gives calls of aggregate and window functions Flink's defaults and result types.

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::functions::core::expr_fn::r#struct;
use datafusion::logical_expr::expr::{
    AggregateFunction, NullTreatment, WindowFunction, WindowFunctionParams,
};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawWindowExpr,
};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, cast, lit, when};

#[derive(Debug)]
pub(super) struct FlinkAggregates;

fn add_defaults(name: &str, arguments: &mut Vec<Expr>, nulls: &mut Option<NullTreatment>) {
    match name {
        "listagg" if arguments.len() == 1 => arguments.push(lit(",")),
        "first_value" | "last_value" => *nulls = nulls.or(Some(NullTreatment::IgnoreNulls)),
        _ => {}
    }
}

impl ExprPlanner for FlinkAggregates {
    fn plan_aggregate(
        &self,
        mut call: RawAggregateExpr,
    ) -> Result<PlannerResult<RawAggregateExpr>> {
        add_defaults(call.func.name(), &mut call.args, &mut call.null_treatment);
        if call.func.name() == "count" && call.distinct && call.args.len() > 1 {
            let is_whole = conjunction(call.args.iter().cloned().map(Expr::is_not_null));
            let row = r#struct(std::mem::take(&mut call.args));
            call.args = vec![when(is_whole.unwrap_or(lit(true)), row).end()?];
        }
        if call.func.name() != "grouping" {
            return Ok(PlannerResult::Original(call));
        }
        let RawAggregateExpr { func, args, distinct, filter, order_by, null_treatment } = call;
        let call =
            AggregateFunction::new_udf(func, args, distinct, filter, order_by, null_treatment);
        Ok(PlannerResult::Planned(cast(Expr::AggregateFunction(call), DataType::Int64)))
    }

    fn plan_window(&self, mut call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        add_defaults(call.func_def.name(), &mut call.args, &mut call.null_treatment);
        Ok(PlannerResult::Planned(match (call.func_def.name(), &call.args[..]) {
            ("row_number" | "rank" | "dense_rank" | "ntile", arguments) => {
                cast(over(&call, arguments.to_vec()), DataType::Int64)
            }
            // DataFusion takes only a constant for the default.
            ("lag" | "lead", [value, offset, default])
                if default.any_column_refs() && call.null_treatment.is_none() =>
            {
                let has_no_row = over(&call, vec![lit(true), offset.clone()]).is_null();
                let value = over(&call, vec![value.clone(), offset.clone()]);
                when(has_no_row, default.clone()).otherwise(value)?
            }
            _ => return Ok(PlannerResult::Original(call)),
        }))
    }
}

/// The call with these arguments.
fn over(call: &RawWindowExpr, args: Vec<Expr>) -> Expr {
    let params = WindowFunctionParams {
        args,
        partition_by: call.partition_by.clone(),
        order_by: call.order_by.clone(),
        window_frame: call.window_frame.clone(),
        filter: call.filter.clone(),
        null_treatment: call.null_treatment,
        distinct: call.distinct,
    };
    Expr::from(WindowFunction { fun: call.func_def.clone(), params })
}
