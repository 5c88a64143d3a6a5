//! Gives `IN` and `EXISTS` subqueries their meaning wherever they stand.
//!
//! DataFusion turns them into joins only in a `WHERE` clause. And there, unless it is the whole
//! condition, it takes an `IN` that is unknown for false, so that `NOT IN` would let nulls through.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Filter, Join, LogicalPlan, LogicalPlanBuilder, Operator,
    Projection, Subquery, lit, when,
};
use datafusion::optimizer::decorrelate_predicate_subquery::DecorrelatePredicateSubquery;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Runs just before DataFusion's own rule for such subqueries.
#[derive(Debug)]
pub(super) struct SubqueriesAnywhere;

impl OptimizerRule for SubqueriesAnywhere {
    fn name(&self) -> &str {
        "paimon_subqueries_anywhere"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let has_test = |expr: &Expr| expr.exists(|part| Ok(is_test(part))).unwrap_or(false);
        Ok(Transformed::yes(match &plan {
            LogicalPlan::Filter(filter) if has_test(&filter.predicate) => {
                let predicate = with_qualified_lists(filter.predicate.clone())?;
                let predicate = as_condition(predicate, filter.input.schema(), true)?;
                LogicalPlan::Filter(Filter::try_new(predicate, filter.input.clone())?)
            }
            LogicalPlan::Projection(Projection { expr, input, .. })
                if expr.iter().any(has_test) =>
            {
                let (names, mut inputs) = (NamePreserver::new(&plan), [input.as_ref().clone()]);
                let mut columns = Vec::new();
                for column in expr {
                    let value =
                        three_valued(with_qualified_lists(column.clone())?, input.schema())?;
                    columns.push(names.save(column).restore(marked(value, &mut inputs, config)?));
                }
                let [input] = inputs;
                LogicalPlan::Projection(Projection::try_new(columns, Arc::new(input))?)
            }
            LogicalPlan::Join(join @ Join { filter: Some(on), .. }) if has_test(on) => {
                let mut inputs = [join.left.as_ref().clone(), join.right.as_ref().clone()];
                let on = three_valued(
                    with_qualified_lists(on.clone())?,
                    &join.left.schema().join(join.right.schema())?,
                )?;
                let filter = Some(marked(on, &mut inputs, config)?);
                let [left, right] = inputs.map(Arc::new);
                let marked = LogicalPlan::Join(Join { left, right, filter, ..join.clone() });
                let columns = plan.schema().iter().map(Expr::from);
                LogicalPlanBuilder::from(marked.recompute_schema()?).project(columns)?.build()?
            }
            _ => return Ok(Transformed::no(plan)),
        }))
    }
}

fn is_test(expr: &Expr) -> bool {
    matches!(expr, Expr::Exists(_) | Expr::InSubquery(_))
}

/// DataFusion's join would take a listed column of no table for two columns of one name.
fn with_qualified_lists(expr: Expr) -> Result<Expr> {
    let qualified = expr.transform_up(|mut expr| {
        let Expr::InSubquery(test) = &mut expr else { return Ok(Transformed::no(expr)) };
        let listed = &mut test.subquery.subquery;
        let is_bare = |value: Expr| value.column_refs().iter().any(|it| it.relation.is_none());
        if listed.head_output_expr()?.is_some_and(is_bare) {
            *listed = Arc::new(LogicalPlanBuilder::from(listed.clone()).alias("listed")?.build()?);
        }
        Ok(Transformed::yes(expr))
    });
    Ok(qualified?.data)
}

/// Where unknown counts as false, `IN` can stay, and so can a whole `NOT IN` that is not correlated.
fn as_condition(expr: Expr, schema: &DFSchema, is_whole: bool) -> Result<Expr> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            let side = |side| as_condition(side, schema, is_whole && op == Operator::And);
            Ok(Expr::BinaryExpr(BinaryExpr::new(side(*left)?.into(), op, side(*right)?.into())))
        }
        Expr::InSubquery(ref test)
            if !test.negated || is_whole && test.subquery.outer_ref_columns.is_empty() =>
        {
            Ok(expr)
        }
        other => three_valued(other, schema),
    }
}

/// Spells each `IN` that can be unknown with tests that cannot.
fn three_valued(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let spelled = expr.transform_up(|expr| {
        let Expr::InSubquery(test) = expr else { return Ok(Transformed::no(expr)) };
        let listed = &test.subquery.subquery;
        let (table, field) = listed.schema().qualified_field(0);
        let mut doubts = Vec::new();
        if field.is_nullable() {
            let is_null = Expr::from((table, field)).is_null();
            let nulls = LogicalPlanBuilder::from(listed.clone()).filter(is_null)?;
            doubts.push(has_rows(nulls, &test.subquery)?);
        }
        if test.expr.nullable(schema)? {
            let any = has_rows(LogicalPlanBuilder::from(listed.clone()), &test.subquery)?;
            doubts.push(test.expr.clone().is_null().and(any));
        }
        let Some(is_unknown) = doubts.into_iter().reduce(Expr::or) else {
            return Ok(Transformed::no(Expr::InSubquery(test)));
        };
        let negated = test.negated;
        when(Expr::InSubquery(InSubquery { negated: false, ..test }), lit(!negated))
            .when(is_unknown, lit(ScalarValue::Boolean(None)))
            .otherwise(lit(negated))
            .map(Transformed::yes)
    });
    Ok(spelled?.data)
}

fn has_rows(mut rows: LogicalPlanBuilder, like: &Subquery) -> Result<Expr> {
    if like.outer_ref_columns.is_empty() {
        rows = rows.limit(0, Some(1))?;
    }
    let subquery = Subquery { subquery: Arc::new(rows.build()?), ..like.clone() };
    Ok(Expr::Exists(Exists::new(subquery, false)))
}

/// Replaces each test by a column that a join adds to the one of `inputs` that it is about.
fn marked(expr: Expr, inputs: &mut [LogicalPlan], config: &dyn OptimizerConfig) -> Result<Expr> {
    let replaced = expr.transform_up(|expr| {
        let subquery = match &expr {
            Expr::Exists(test) => &test.subquery,
            Expr::InSubquery(test) => &test.subquery,
            _ => return Ok(Transformed::no(expr)),
        };
        let outer = subquery.outer_ref_columns.iter().filter_map(|outer| match outer {
            Expr::OuterReferenceColumn(_, column) => Some(column),
            _ => None,
        });
        let used: Vec<&Column> = outer.chain(expr.column_refs()).collect();
        let has_all = |input: &&mut LogicalPlan| used.iter().all(|c| input.schema().has_column(c));
        let Some(input) = inputs.iter_mut().find(has_all) else { return Ok(Transformed::no(expr)) };
        // DataFusion builds that join for a test that is only part of a condition.
        let probe = Filter::try_new(expr.clone().is_true(), Arc::new(input.clone()))?;
        let rule = DecorrelatePredicateSubquery::new();
        if let LogicalPlan::Projection(top) = rule.rewrite(LogicalPlan::Filter(probe), config)?.data
            && let LogicalPlan::Filter(filter) = top.input.as_ref()
            && let Expr::IsTrue(mark) = &filter.predicate
        {
            *input = filter.input.as_ref().clone();
            return Ok(Transformed::yes(mark.as_ref().clone()));
        }
        Ok(Transformed::no(expr))
    });
    Ok(replaced?.data)
}
