//! Window functions and `LIMIT`. Ties are broken by the rows' own values, so that what was chosen
//! once is chosen again.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, FetchType, Filter, Limit, LogicalPlan, Operator, SkipType,
    SortExpr, Window, WindowFrameUnits, ident,
};

use super::aggregates::is_orderless;
use super::{Lowering, Rows, obstacle};
use crate::error::Result;
use crate::incremental::node::{Node, Op, Top};
use crate::incremental::unique::unique_keys;

/// These give tied rows the same value.
const SHARED_RANKS: [&str; 4] = ["rank", "dense_rank", "percent_rank", "cume_dist"];
/// These go by the rows' positions, whatever their frame.
const POSITIONAL: [&str; 4] = ["row_number", "ntile", "lag", "lead"];

impl Lowering<'_> {
    /// One that keeps the lowest ranks becomes part of a [`Top`].
    pub(super) fn filter(&mut self, filter: &Filter) -> Result<Rows> {
        let mut rows = self.lower(&filter.input)?;
        let condition = rows.translated(&filter.predicate, filter.input.schema())?;
        let mut conjuncts = split_conjunction(&condition);
        if let Op::Window { partition, call } = &rows.node.op
            && let Expr::WindowFunction(rank) = call.clone().unalias()
            && matches!(rank.fun.name(), "row_number" | "rank" | "dense_rank")
            && self.is_steady(&rows.node)
            && let Some((at, (count, is_all))) = (conjuncts.iter().enumerate())
                .find_map(|(at, it)| Some((at, highest_rank(it, &call.qualified_name().1)?)))
        {
            if is_all {
                conjuncts.remove(at);
            }
            let (partition, order) = (partition.clone(), rank.params.order_by);
            let top = Top { partition, order, count, rank: Some(call.clone()) };
            rows.node = self.node(Op::Top(top), rows.node.inputs.clone())?;
        }
        match conjunction(conjuncts.into_iter().cloned()) {
            Some(rest) => self.filtered(rows, rest),
            None => Ok(rows),
        }
    }

    pub(super) fn window(&mut self, plan: &Window) -> Result<Rows> {
        let mut rows = self.lower(&plan.input)?;
        for call in &plan.window_expr {
            let Expr::WindowFunction(mut call) = rows.translated(call, plan.input.schema())? else {
                return Err(obstacle(format!("the window function {call}")));
            };
            let WindowFunction { fun, params } = &mut *call;
            let name = fun.name().to_owned();
            let partition = self.as_columns(&mut rows, params.partition_by.clone())?;
            params.partition_by = partition.iter().map(ident).collect();
            params.order_by.iter().try_for_each(|order| self.check_steady(&order.expr))?;
            let is_shared = SHARED_RANKS.contains(&name.as_str());
            let has_no_ties = POSITIONAL.contains(&name.as_str())
                || !is_shared && params.window_frame.units == WindowFrameUnits::Rows;
            let (mut order, call) = (params.order_by.clone(), &mut *call);
            let schema = DFSchema::try_from(rows.node.schema.clone())?;
            let result = Expr::from(call.clone()).get_type(&schema)?;
            let is_whole = call.params.window_frame.start_bound.is_unbounded()
                && call.params.window_frame.end_bound.is_unbounded();
            if has_no_ties && !(is_whole && is_orderless(&name, &result)) {
                self.break_ties(&mut order, &rows.node, &partition);
            }
            call.params.order_by = order;
            let call = self.named(Expr::from(call.clone()), &name);
            let column = call.qualified_name().1;
            if !has_no_ties && !is_shared && !is_orderless(&name, &result) {
                self.unsteady.insert(column.clone());
            }
            rows.node = self.node(Op::Window { partition, call }, vec![rows.node])?;
            rows.names.push(column);
        }
        Ok(rows)
    }

    pub(super) fn limit(&mut self, limit: &Limit) -> Result<Rows> {
        match (limit.get_skip_type()?, limit.get_fetch_type()?) {
            (SkipType::Literal(0), FetchType::Literal(Some(count))) => {
                self.first_rows(&limit.input, count as u64)
            }
            _ => Err(obstacle("OFFSET")),
        }
    }

    fn first_rows(&mut self, plan: &LogicalPlan, count: u64) -> Result<Rows> {
        let (input, given) = match plan {
            LogicalPlan::SubqueryAlias(alias) => return self.first_rows(&alias.input, count),
            LogicalPlan::Projection(projection) if is_sorted(plan) => {
                let rows = self.first_rows(&projection.input, count)?;
                return self.projection(rows, projection);
            }
            LogicalPlan::Sort(sort) => (&*sort.input, &sort.expr[..]),
            unsorted => (unsorted, &[][..]),
        };
        let (rows, mut order) = (self.lower(input)?, Vec::new());
        for by in given {
            order.push(by.with_expr(rows.translated(&by.expr, input.schema())?));
        }
        rows.node.names().into_iter().try_for_each(|name| self.check_steady(&ident(name)))?;
        self.break_ties(&mut order, &rows.node, &[]);
        let top = Top { partition: Vec::new(), order, count, rank: None };
        Ok(Rows { node: self.node(Op::Top(top), vec![rows.node])?, names: rows.names })
    }

    fn break_ties(&self, order: &mut Vec<SortExpr>, rows: &Node, partition: &[String]) {
        let by = unique_keys(rows).into_iter().next().unwrap_or_else(|| rows.names());
        for name in by.iter().filter(|it| !partition.contains(it) && !self.unsteady.contains(*it)) {
            if order.iter().all(|known| known.expr != ident(name)) {
                order.push(ident(name).sort(true, true));
            }
        }
    }

    fn is_steady(&self, rows: &Node) -> bool {
        rows.names().iter().all(|name| !self.unsteady.contains(name))
    }
}

fn is_sorted(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_sorted(&projection.input),
        LogicalPlan::SubqueryAlias(alias) => is_sorted(&alias.input),
        other => matches!(other, LogicalPlan::Sort(_)),
    }
}

/// The highest `rank` that passes the condition, and whether all lower ones pass too.
fn highest_rank(condition: &Expr, rank: &str) -> Option<(u64, bool)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let (mut value, op, bound) = match (&**left, &**right) {
        (value, Expr::Literal(bound, _)) => (value, *op, bound),
        (Expr::Literal(bound, _), value) => (value, op.swap()?, bound),
        _ => return None,
    };
    while let Expr::Cast(cast) = value {
        value = &cast.expr;
    }
    let bound = match bound {
        ScalarValue::UInt64(bound) => (*bound)?,
        ScalarValue::Int64(bound) => u64::try_from((*bound)?).ok()?,
        _ => return None,
    };
    match op {
        _ if *value != ident(rank) => None,
        Operator::LtEq => Some((bound, true)),
        Operator::Lt => Some((bound.checked_sub(1)?, true)),
        Operator::Eq => Some((bound, bound <= 1)),
        _ => None,
    }
}
