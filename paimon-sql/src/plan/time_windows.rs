//! Plans the table functions `TUMBLE`, `HOP` and `CUMULATE`.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Column, DFSchema, ScalarValue, not_impl_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlannerContext};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlanBuilder, cast, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};

use super::planners::declared;
use crate::functions::aggregates::time_windows::{length, positive};
use crate::functions::scalar::shown_type;
use crate::syntax::aggregates::{arguments, name_of};

const SHIFT: &str = "paimon shift";
/// How many windows one row may be in.
const MOST_WINDOWS: i64 = 100_000;

/// `None` for any other relation.
pub(super) fn plan(
    relation: &TableFactor,
    context: &mut dyn RelationPlannerContext,
) -> Result<Option<PlannedRelation>> {
    let (name, given, alias) = match relation {
        TableFactor::TableFunction { expr: ast::Expr::Function(call), alias } => {
            let ast::FunctionArguments::List(list) = &call.args else {
                return plan_err!("TABLE(...) takes a call, such as TUMBLE(...)");
            };
            (name_of(&call.name), &list.args, alias)
        }
        TableFactor::TableFunction { .. } => {
            return plan_err!("TABLE(...) takes a call, such as TUMBLE(...)");
        }
        TableFactor::Table { name, args: Some(list), alias, .. } => {
            (name_of(name), &list.args, alias)
        }
        _ => return Ok(None),
    };
    let parameters: &[&str] = match name.as_str() {
        "TUMBLE" => &["DATA", "TIMECOL", "SIZE", "OFFSET"],
        "HOP" => &["DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"],
        "CUMULATE" => &["DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"],
        _ if name != "SESSION" && matches!(relation, TableFactor::Table { .. }) => return Ok(None),
        _ => return not_impl_err!("the table function {name} is not supported"),
    };
    let given = in_order(given, parameters).unwrap_or_default();
    let (query, time, intervals) = match &given[..] {
        [ast::Expr::Subquery(query), ast::Expr::Function(descriptor), intervals @ ..]
            if name_of(&descriptor.name) == "DESCRIPTOR"
                && let Some([time]) = arguments(descriptor).as_deref() =>
        {
            (query.clone(), (*time).clone(), intervals)
        }
        _ => {
            let lengths = parameters[2..parameters.len() - 1].join(", ").to_lowercase();
            return plan_err!("write {name}(TABLE t, DESCRIPTOR(time), {lengths}[, offset])");
        }
    };
    let table = TableFactor::Derived { lateral: false, subquery: query, alias: None, sample: None };
    let rows = context.plan(table)?;
    let time = context.sql_to_expr(time, rows.schema())?;
    let (time, zone) = match time.get_type(rows.schema())? {
        DataType::Timestamp(_, None) => (time, None),
        // Windows follow the session's clock, so that a day starts at its midnight.
        DataType::Timestamp(unit, zone) => (cast(time, DataType::Timestamp(unit, None)), zone),
        other => return plan_err!("{name} needs a timestamp, not {}", shown_type(&other)),
    };
    let mut lengths = Vec::new();
    for interval in intervals {
        let interval = context.sql_to_expr((*interval).clone(), &DFSchema::empty())?;
        let interval =
            ExprSimplifier::new(SimplifyContext::builder().build()).simplify(interval)?;
        lengths.push(length(interval.as_literal())?);
    }
    if name == "TUMBLE" {
        lengths.insert(0, lengths[0]);
    }
    let (step, size) = (positive(lengths[0])?, positive(lengths[1])?);
    let windows = Windows { step, size, offset: lengths.get(2).copied().unwrap_or(0) };
    let kept = Vec::from_iter(rows.schema().columns().into_iter().map(Expr::Column));
    let rows = LogicalPlanBuilder::from(rows).filter(time.clone().is_not_null())?;
    let (rows, start, end) = windows.assign(rows, time, name == "CUMULATE")?;
    let mut last = declared("_window_edge", vec![end.clone(), millis(-1)])?;
    if zone.is_some() {
        last = cast(last, DataType::Timestamp(TimeUnit::Millisecond, zone));
    }
    let added = [start.alias("window_start"), end.alias("window_end"), last.alias("window_time")];
    let plan = rows.project(kept.into_iter().chain(added))?.build()?;
    Ok(Some(PlannedRelation::new(plan, alias.clone())))
}

/// The arguments in the order of the `parameters`, of which the last may be left out.
fn in_order<'a>(given: &'a [FunctionArg], parameters: &[&str]) -> Option<Vec<&'a ast::Expr>> {
    let find = |(position, parameter): (usize, &&str)| {
        given.iter().enumerate().find_map(|(at, argument)| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if at == position => Some(value),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                name.value.eq_ignore_ascii_case(parameter).then_some(value)
            }
            _ => None,
        })
    };
    let wanted = parameters.get(..given.len()).filter(|_| given.len() + 1 >= parameters.len())?;
    wanted.iter().enumerate().map(find).collect()
}

fn millis(length: i64) -> Expr {
    lit(ScalarValue::DurationMillisecond(Some(length)))
}

/// In milliseconds.
struct Windows {
    step: i64,
    size: i64,
    offset: i64,
}

impl Windows {
    /// Each row once for each of its windows, and their start and end.
    fn assign(
        &self,
        rows: LogicalPlanBuilder,
        time: Expr,
        is_cumulative: bool,
    ) -> Result<(LogicalPlanBuilder, Expr, Expr)> {
        let Self { step, size, offset } = *self;
        if is_cumulative && size % step != 0 {
            return plan_err!("the size of CUMULATE must be a multiple of its step");
        }
        let edge = |time: &Expr, length| declared("_window_edge", vec![time.clone(), length]);
        let period = millis(if is_cumulative { size } else { step });
        let latest = declared("_window_start", vec![time.clone(), period, millis(offset)])?;
        if step == size {
            let end = edge(&latest, millis(size))?;
            return Ok((rows, latest, end));
        }
        let count = (size - 1) / step + 1;
        if count > MOST_WINDOWS {
            return plan_err!("a row would be in {count} windows; the most is {MOST_WINDOWS}");
        }
        let shifted = edge(&latest, Expr::Column(Column::from_name(SHIFT)))?;
        let (start, end) = match is_cumulative {
            true => (latest, shifted),
            false => (shifted.clone(), edge(&shifted, millis(size))?),
        };
        let shift =
            |index: i64| vec![millis(if is_cumulative { index + 1 } else { -index } * step)];
        // A join gives the copies a batch at a time, however many there are.
        let rows = LogicalPlanBuilder::values((0..count).map(shift).collect())?
            .project([Expr::Column(Column::from_name("column1")).alias(SHIFT)])?
            .cross_join(rows.build()?)?
            .filter(edge(&time, millis(0))?.lt(end.clone()))?;
        Ok((rows, start, end))
    }
}
