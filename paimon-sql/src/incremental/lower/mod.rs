//! Turns DataFusion's plan of a query into [`Node`]s, or names what keeps it from being one.

mod aggregates;
mod joins;
mod ranks;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, TableScan, Union, Unnest, Volatility, ident,
};
use datafusion::optimizer::{Optimizer, OptimizerContext};
use paimon_core::{ErrorKind, Table};
use paimon_datafusion::PaimonTableProvider;
use paimon_datafusion::internals::translate;

use super::node::{Node, Op, Scan, schema_of};
use crate::error::{Failure, Result};
use crate::temporary::Endless;

/// These would hide the shapes that are looked for.
const UNWANTED_RULES: [&str; 5] = [
    "common_sub_expression_eliminate",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
    "push_down_limit",
    "single_distinct_aggregation_to_group_by",
];

/// These drop the columns that nothing uses, in subqueries too, and compute no value.
const PRUNING_RULES: [&str; 4] = [
    "decorrelate_predicate_subquery",
    "optimize_projections",
    "paimon_subqueries_anywhere",
    "scalar_subquery_to_join",
];

pub(super) struct Lowering<'a> {
    state: &'a SessionState,
    is_stream: bool,
    /// Numbers the columns and the nodes.
    count: usize,
    pub sources: Vec<Table>,
    pub generator: Option<Endless>,
    /// The columns whose values depend on the order in which rows are read. Their old values cannot
    /// be computed again, so they may be shown but must decide nothing.
    unsteady: HashSet<String>,
}

/// A node, and its name for each column of the plan that it stands for.
#[derive(Clone)]
struct Rows {
    node: Arc<Node>,
    names: Vec<String>,
}

/// What a query has that cannot be followed by its changes.
pub(super) fn obstacle(feature: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::Unsupported, feature)
}

/// The first function whose value changes by itself.
pub(crate) fn fickle_function(plan: &LogicalPlan) -> Result<Option<String>> {
    let mut found = None;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::ScalarFunction(call) = part
                    && call.func.signature().volatility != Volatility::Immutable
                {
                    found.get_or_insert(call.name().to_uppercase());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok(found)
}

impl<'a> Lowering<'a> {
    pub(super) fn new(state: &'a SessionState, is_stream: bool) -> Self {
        let (sources, unsteady) = Default::default();
        Self { state, is_stream, count: 0, sources, generator: None, unsteady }
    }

    /// A projection that has one column for each of the query's.
    pub(super) fn root(&mut self, query: &LogicalPlan) -> Result<Arc<Node>> {
        self.generator = Endless::among(query)?;
        let rows = self.lower(&self.optimized(query)?)?;
        let columns = rows.names.iter().zip(query.schema().fields());
        let values = columns.map(|(name, field)| self.named(ident(name), field.name())).collect();
        self.node(Op::Project(values), vec![rows.node])
    }

    fn optimized(&self, query: &LogicalPlan) -> Result<LogicalPlan> {
        let mut options = self.state.config_options().as_ref().clone();
        options.optimizer.enable_physical_uncorrelated_scalar_subquery = false;
        let plan = self.state.analyzer().execute_and_check(query.clone(), &options, |_, _| {})?;
        let mut context = OptimizerContext::new_with_config_options(Arc::new(options));
        if let Some(now) = self.state.execution_props().query_execution_start_time {
            context = context.with_query_execution_start_time(now);
        }
        let apply = |plan, is_wanted: &dyn Fn(&str) -> bool| {
            let rules = self.state.optimizers().iter().filter(|rule| is_wanted(rule.name()));
            Optimizer::with_rules(rules.cloned().collect()).optimize(plan, &context, |_, _| {})
        };
        // The optimizer puts the present in the place of `NOW()`. An unused column may have it.
        if self.generator.is_none() && fickle_function(&plan)?.is_some() {
            let pruned = apply(plan.clone(), &|rule| PRUNING_RULES.contains(&rule));
            if let Some(name) = fickle_function(pruned.as_ref().unwrap_or(&plan))? {
                return Err(obstacle(format!("{name}(), whose value changes by itself")));
            }
        }
        Ok(apply(plan, &|rule| !UNWANTED_RULES.contains(&rule))?)
    }

    fn lower(&mut self, plan: &LogicalPlan) -> Result<Rows> {
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::Values(_) | LogicalPlan::EmptyRelation(_) => {
                Ok(self.leaf(Op::Constant(plan.clone()), plan.schema()))
            }
            LogicalPlan::SubqueryAlias(alias) => self.lower(&alias.input),
            LogicalPlan::Sort(_) if self.is_stream => Err(obstacle("ORDER BY without LIMIT")),
            LogicalPlan::Sort(sort) => self.lower(&sort.input),
            LogicalPlan::Projection(projection) => {
                let rows = self.lower(&projection.input)?;
                self.projection(rows, projection)
            }
            LogicalPlan::Filter(filter) => self.filter(filter),
            LogicalPlan::Union(union) => self.union(union),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Limit(limit) => self.limit(limit),
            LogicalPlan::RecursiveQuery(_) => Err(obstacle("WITH RECURSIVE")),
            other => Err(obstacle(format!("the operator {}", other.display()))),
        }
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Rows> {
        let provider = source_as_provider(&scan.source)?;
        let all = || Vec::from_iter(0..provider.schema().fields().len());
        let columns = scan.projection.clone().unwrap_or_else(all);
        if provider.is::<Endless>() {
            return Ok(self.leaf(Op::Generated(columns), &scan.projected_schema));
        }
        let Some(provider) = provider.downcast_ref::<PaimonTableProvider>() else {
            return Err(obstacle("a source that is not a Paimon table"));
        };
        let mut table = provider.table().clone();
        let unfit = |why| obstacle(format!("a source whose changes cannot be told ({why})"));
        table.check_comparable().map_err(unfit)?;
        let source = match (self.is_stream && provider.is_looked_up, &self.generator) {
            (true, Some(_)) => None,
            (true, None) => {
                return Err(obstacle("FOR SYSTEM_TIME AS OF beside other joins or aggregates"));
            }
            (false, Some(_)) => {
                return Err(obstacle("a table beside 'datagen' without FOR SYSTEM_TIME AS OF"));
            }
            (false, None) => {
                let known = self.sources.iter().position(|known| known.is_same_table(&table));
                Some(known.unwrap_or(self.sources.len()))
            }
        };
        if self.is_stream {
            table = table.for_long_job()?;
        }
        self.sources.extend((source == Some(self.sources.len())).then(|| table.clone()));
        let mut filters = unnormalize_cols(scan.filters.iter().cloned());
        // The others only narrow the scan, and stand above it too.
        filters.retain(|filter| translate(filter, &provider.schema()).is_some());
        Ok(self.leaf(Op::Scan(Scan { table, source, columns, filters }), &scan.projected_schema))
    }

    fn leaf(&mut self, op: Op, schema: &DFSchema) -> Rows {
        let names = Vec::from_iter(schema.fields().iter().map(|field| self.name(field.name())));
        let schema = schema_of(names.iter().zip(schema.fields().iter().map(|it| it.data_type())));
        self.count += 1;
        Rows { node: Arc::new(Node { id: self.count, op, inputs: Vec::new(), schema }), names }
    }

    fn projection(
        &mut self,
        rows: Rows,
        projection: &datafusion::logical_expr::Projection,
    ) -> Result<Rows> {
        let (mut values, mut names) = (Vec::new(), Vec::new());
        for (value, field) in projection.expr.iter().zip(projection.schema.fields()) {
            let value = match rows.translated(value, projection.input.schema())? {
                column @ Expr::Column(_) => column,
                computed => self.named(computed, field.name()),
            };
            let name = value.qualified_name().1;
            values.extend((!names.contains(&name)).then_some(value));
            names.push(name);
        }
        if values == Vec::from_iter(rows.node.names().into_iter().map(ident)) {
            return Ok(Rows { node: rows.node, names });
        }
        Ok(Rows { node: self.node(Op::Project(values), vec![rows.node])?, names })
    }

    fn filtered(&mut self, rows: Rows, condition: Expr) -> Result<Rows> {
        self.check_steady(&condition)?;
        Ok(Rows { node: self.node(Op::Filter(condition), vec![rows.node])?, names: rows.names })
    }

    fn union(&mut self, union: &Union) -> Result<Rows> {
        let fields = union.schema.fields();
        let names = Vec::from_iter(fields.iter().map(|field| self.name(field.name())));
        let mut branches = Vec::new();
        for input in &union.inputs {
            let (rows, mut values) = (self.lower(input)?, Vec::new());
            let schema = DFSchema::try_from(rows.node.schema.clone())?;
            for ((own, name), field) in rows.names.iter().zip(&names).zip(fields) {
                values.push(self.alias(ident(own).cast_to(field.data_type(), &schema)?, name));
            }
            branches.push(self.node(Op::Project(values), vec![rows.node])?);
        }
        Ok(Rows { node: self.node(Op::Union, branches)?, names })
    }

    fn unnest(&mut self, unnest: &Unnest) -> Result<Rows> {
        if !unnest.struct_type_columns.is_empty() || !unnest.options.recursions.is_empty() {
            return Err(obstacle("UNNEST outside of FROM"));
        }
        let (Rows { node, mut names }, mut arrays) = (self.lower(&unnest.input)?, Vec::new());
        // Each is copied, since the query may select the whole array too.
        let mut copies = Vec::new();
        for (position, _) in &unnest.list_type_columns {
            let element = self.name("element");
            let array = ident(std::mem::replace(&mut names[*position], element.clone()));
            self.check_steady(&array)?;
            let copy = self.named(array, "array");
            arrays.push((copy.qualified_name().1, element));
            copies.push(copy);
        }
        let kept = node.names().into_iter().filter(|name| names.contains(name)).map(ident);
        let node = self.node(Op::Project(kept.chain(copies).collect()), vec![node])?;
        Ok(Rows { node: self.node(Op::Unnest(arrays, unnest.options.clone()), vec![node])?, names })
    }

    /// Makes columns of values that decide which rows belong together, and gives their names.
    fn as_columns(&mut self, rows: &mut Rows, values: Vec<Expr>) -> Result<Vec<String>> {
        let (mut computed, mut names) = (Vec::new(), Vec::new());
        for mut value in values {
            self.check_steady(&value)?;
            if !matches!(value, Expr::Column(_)) {
                value = self.named(value, "key");
                computed.push(value.clone());
            }
            names.push(value.qualified_name().1);
        }
        if !computed.is_empty() {
            let all = rows.node.names().into_iter().map(ident).chain(computed).collect();
            rows.node = self.node(Op::Project(all), vec![rows.node.clone()])?;
        }
        Ok(names)
    }

    fn node(&mut self, op: Op, inputs: Vec<Arc<Node>>) -> Result<Arc<Node>> {
        self.count += 1;
        Node::new(self.count, op, inputs)
    }

    /// A new name, which `EXPLAIN` shows.
    fn name(&mut self, like: &str) -> String {
        let is_plain = like.chars().all(|c| c.is_alphanumeric() || c == '_');
        self.count += 1;
        format!("{}#{}", if is_plain { like } else { "value" }, self.count)
    }

    fn named(&mut self, value: Expr, like: &str) -> Expr {
        let name = self.name(like);
        self.alias(value, &name)
    }

    fn alias(&mut self, value: Expr, name: &str) -> Expr {
        if self.check_steady(&value).is_err() {
            self.unsteady.insert(name.to_owned());
        }
        value.alias(name)
    }

    fn check_steady(&self, value: &Expr) -> Result<()> {
        match value.column_refs().iter().any(|column| self.unsteady.contains(&column.name)) {
            true => Err(obstacle("choosing rows by an aggregate that depends on the rows' order")),
            false => Ok(()),
        }
    }
}

impl Rows {
    /// An expression over `schema`, in this node's names.
    fn translated(&self, expr: &Expr, schema: &DFSchema) -> Result<Expr> {
        translated(expr, schema, &self.names)
    }
}

fn translated(expr: &Expr, schema: &DFSchema, names: &[String]) -> Result<Expr> {
    use Expr::{Exists, InSubquery, OuterReferenceColumn, ScalarSubquery, SetComparison};
    if expr.exists(|part| {
        Ok(matches!(
            part,
            Exists(_)
                | InSubquery(_)
                | ScalarSubquery(_)
                | SetComparison(_)
                | OuterReferenceColumn(..)
        ))
    })? {
        return Err(obstacle("a subquery that cannot be turned into a join"));
    }
    let renamed = expr.clone().transform_up(|part| {
        Ok(match part {
            Expr::Column(column) => {
                Transformed::yes(ident(&names[schema.index_of_column(&column)?]))
            }
            Expr::Alias(alias) => Transformed::yes(*alias.expr),
            other => Transformed::no(other),
        })
    });
    Ok(renamed?.data)
}
