//! Turns queries and constants into DataFusion's plans and values.

mod aggregates;
mod arithmetic;
mod calls;
mod casts;
mod coercion;
mod decimals;
mod digits;
mod float_extremes;
mod intervals;
mod join_sides;
mod last_partition;
mod origins;
pub(crate) mod period;
mod planners;
mod relations;
mod rows;
mod star;
mod subqueries;
mod time_casts;
mod time_windows;
mod times;
mod unnest;
mod yielding;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::{SessionState, SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::optimizer::{Analyzer, Optimizer};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, ExprWithAlias, Query, SelectItem, SetExpr, TableFactor,
};
use paimon_core::Literal;
use paimon_datafusion::TopRows;

use super::SqlSession;
use super::error::{Failure, Result};
use super::files::Typing;
use super::functions::time::Zone;
use super::overflow::{CheckOverflow, check_operators};
use super::syntax::unused_name;
pub(super) use coercion::under_its_name;
use join_sides::ProbeLargeTables;
use planners::{FlinkTypes, Subscripts};
pub(super) use relations::{Scope, bound, distinct_scan, table_names, table_reference, tables_in};
use subqueries::SubqueriesAnywhere;
use yielding::YieldingJoins;

/// DataFusion, set to read names, numbers, types and nulls as Flink does.
pub(super) fn flink_config() -> SessionConfig {
    let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.default_null_ordering = "nulls_min".into();
    // A Parquet file's bounds leave NaN out. Given them, DataFusion takes a column that holds 1.0
    // and NaN for the constant 1.0. Paimon tables bring statistics of their own.
    options.execution.collect_statistics = false;
    options.sql_parser.collect_spans = true;
    options.execution.time_zone = Some(Zone::of_machine().to_string());
    // A join lists up to this many keys for the scan of its other side to look up.
    options.optimizer.hash_join_inlist_pushdown_max_distinct_values = 16 << 10;
    options.optimizer.hash_join_inlist_pushdown_max_size = 1 << 20;
    config
}

pub(super) fn flink_state() -> SessionState {
    let mut rules = Optimizer::new().rules;
    let before = rules.iter().position(|rule| rule.name() == "decorrelate_predicate_subquery");
    rules.insert(before.unwrap_or(0), Arc::new(SubqueriesAnywhere));
    rules.push(Arc::new(TopRows::default()));
    let mut physical_rules = PhysicalOptimizer::new().rules;
    let before = physical_rules.iter().position(|rule| rule.name() == "join_selection");
    physical_rules.insert(before.unwrap_or(0), Arc::new(ProbeLargeTables));
    physical_rules.push(Arc::new(YieldingJoins));
    let mut expr_planners = SessionStateDefaults::default_expr_planners();
    expr_planners.insert(0, Arc::new(Subscripts));
    expr_planners.insert(0, Arc::new(aggregates::FlinkAggregates));
    expr_planners.push(Arc::new(arithmetic::FineDecimals));
    expr_planners.push(Arc::new(intervals::TimeOperators));
    let mut analyzer_rules = Analyzer::new().rules;
    analyzer_rules.push(Arc::new(CheckOverflow));
    analyzer_rules.push(Arc::new(float_extremes::FloatExtremes));
    // DataFusion's functions would keep the zone that they are built with.
    let mut config = flink_config();
    let zone = config.options_mut().execution.time_zone.take();
    let mut state = SessionStateBuilder::new_with_default_features()
        .with_analyzer_rules(analyzer_rules)
        .with_config(config)
        .with_optimizer_rules(rules)
        .with_physical_optimizer_rules(physical_rules)
        .with_expr_planners(expr_planners)
        .with_type_planner(Arc::new(FlinkTypes))
        .build();
    state.config_mut().options_mut().execution.time_zone = zone;
    #[expect(clippy::expect_used, reason = "the declarations are constants, which tests run")]
    crate::functions::register(&mut state).expect("a function is declared wrongly");
    state
}

impl SqlSession {
    pub(super) async fn plan_query(&self, query: Box<Query>) -> Result<LogicalPlan> {
        self.plan_over(query, Vec::new()).await
    }

    /// Plans a query that may name the `plans` as relations, through [`bound`].
    pub(super) async fn plan_over(
        &self,
        query: Box<Query>,
        plans: Vec<LogicalPlan>,
    ) -> Result<LogicalPlan> {
        self.plan_with(query, &Scope::default(), plans).await
    }

    /// Plans the source of an `INSERT`. A text file that is copied whole is read in the types of
    /// the `targets`, which are better than a guess.
    pub(super) async fn plan_source(
        &self,
        query: Box<Query>,
        targets: &[paimon_core::Field],
        by_name: bool,
    ) -> Result<LogicalPlan> {
        let typing = copies_one_table(&query).then(|| Typing::of_copy(&query, targets, by_name));
        self.plan_typed(query, typing.unwrap_or_default()).await
    }

    pub(super) async fn plan_typed(
        &self,
        query: Box<Query>,
        typing: Typing,
    ) -> Result<LogicalPlan> {
        self.plan_with(query, &Scope { typing, ..Scope::default() }, Vec::new()).await
    }

    pub(super) async fn plan_with(
        &self,
        mut query: Box<Query>,
        scope: &Scope,
        plans: Vec<LogicalPlan>,
    ) -> Result<LogicalPlan> {
        Box::pin(self.expand_functions(&mut query, scope)).await?;
        origins::reveal(&mut query);
        Box::pin(self.resolve_last_partitions(&mut query, scope)).await?;
        let relations = self.resolve_relations(&mut query, scope, plans).await?;
        let mut state = self.state.clone();
        state.register_relation_planner(Arc::new(relations))?;
        let columns = star::take_out(&mut query);
        let statement = Statement::Statement(Box::new(ast::Statement::Query(query)));
        let plan = state.statement_to_plan(statement).await?;
        let plan = time_casts::around_plan(plan, coercion::adapt_plan)?;
        Ok(match columns {
            Some(columns) => star::put_back(plan, &columns)?,
            None => plan,
        })
    }

    /// The value of an expression that reads no table.
    pub(super) fn constant(&self, expr: ast::Expr) -> Result<ScalarValue> {
        let find_subquery = |part: &ast::Expr| match part {
            ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        };
        if ast::visit_expressions(&expr, find_subquery).is_break() {
            return Err(Failure::unsupported("a subquery in place of a constant"));
        }
        let no_columns = DFSchema::empty();
        let expr = ExprWithAlias { expr, alias: None };
        let expr = self.state.create_logical_expr_from_sql_expr(expr, &no_columns)?;
        if let Expr::Literal(value, _) = expr {
            return Ok(value);
        }
        let context = SimplifyContext::builder()
            .with_config_options(self.state.config_options().clone())
            .with_query_execution_start_time(
                self.state.execution_props().query_execution_start_time,
            )
            .build();
        let simplifier = ExprSimplifier::new(context);
        let adapt = |expr| Ok(coercion::adapt_expr(expr, &no_columns)?.data);
        let expr = simplifier.coerce(time_casts::around_constant(expr, adapt)?, &no_columns)?;
        let expr = check_operators(expr, &no_columns)?.data;
        let expr = self.state.create_physical_expr(simplifier.simplify(expr)?, &no_columns)?;
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let one_row =
            RecordBatch::try_new_with_options(no_columns.inner().clone(), vec![], &one_row)?;
        Ok(ScalarValue::try_from_array(&expr.evaluate(&one_row)?.into_array(1)?, 0)?)
    }

    pub(super) fn literal(&self, expr: ast::Expr) -> Result<Literal> {
        let value = self.constant(expr)?;
        if value.is_null() {
            return Ok(Literal::Null);
        }
        Literal::from_arrow(&value.to_array()?, 0)
            .ok_or_else(|| Failure::invalid(format!("{value} is not a number, text or time")))
    }
}

/// Whether the query is `SELECT * FROM x` or `SELECT a, b FROM x`, and computes nothing.
fn copies_one_table(query: &Query) -> bool {
    let SetExpr::Select(select) = query.body.as_ref() else { return false };
    let is_column = |item: &SelectItem| {
        matches!(item, SelectItem::Wildcard(_) | SelectItem::UnnamedExpr(ast::Expr::Identifier(_)))
    };
    let is_table = |from: &ast::TableWithJoins| {
        from.joins.is_empty() && matches!(from.relation, TableFactor::Table { .. })
    };
    matches!(&select.from[..], [from] if is_table(from))
        && select.projection.iter().all(is_column)
        && matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty())
        && (select.selection.is_none() && select.distinct.is_none() && select.qualify.is_none())
        && (query.with.is_none() && query.order_by.is_none())
}

/// Renames a second column `id` to `id0`, as Flink does, so that none is lost in a JSON object.
pub(super) fn with_distinct_names(plan: LogicalPlan) -> Result<LogicalPlan> {
    let columns = plan.schema().columns();
    let mut taken: HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
    if taken.len() == columns.len() {
        return Ok(plan);
    }
    let mut seen = HashSet::new();
    let renamed = columns.into_iter().map(|column| {
        let is_first = seen.insert(column.name.clone());
        let name =
            if is_first { column.name.clone() } else { unused_name(&column.name, &mut taken) };
        Expr::Column(column).alias(name)
    });
    Ok(LogicalPlanBuilder::from(plan).project(renamed)?.build()?)
}
