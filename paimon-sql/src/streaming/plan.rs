//! Turns a query into one that is run on each group of a table's changes, if it can be.
//!
//! Only operators that need no memory of earlier rows qualify. Each change carries its kind and
//! its place in the group through them.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{
    Expr, JoinType, LogicalPlan, LogicalPlanBuilder, TableScan, TableType, ident,
};
use datafusion::physical_plan::ExecutionPlan;
use paimon_core::Table;
use paimon_datafusion::PaimonTableProvider;

use crate::error::Result;

pub(super) const KIND: &str = "paimon kind";
pub(super) const ORDER: &str = "paimon order";

pub(super) struct ChangePlan {
    /// Yields the kind, and then the query's columns.
    pub plan: LogicalPlan,
    pub changes: Arc<Changes>,
}

/// Stands for the followed table: its columns, the kind and the place.
#[derive(Debug)]
pub(super) struct Changes {
    pub table: Table,
    schema: SchemaRef,
    /// With just the columns that the plan scans.
    group: Mutex<Vec<RecordBatch>>,
}

impl ChangePlan {
    pub(super) fn new(query: &LogicalPlan) -> Result<Option<Self>> {
        let Some((plan, changes)) = carry_kinds(query)? else { return Ok(None) };
        let columns = [ident(KIND)].into_iter().chain(query.schema().iter().map(Expr::from));
        let ordered = LogicalPlanBuilder::from(plan).sort([ident(ORDER).sort(true, true)])?;
        Ok(Some(Self { plan: ordered.project(columns)?.build()?, changes }))
    }

    pub(super) fn output_schema(&self, kind: &str) -> SchemaRef {
        super::with_kind(kind, &self.plan.schema().fields()[1..])
    }
}

fn carry_kinds(node: &LogicalPlan) -> Result<Option<(LogicalPlan, Arc<Changes>)>> {
    let is_subquery = |expr: &Expr| {
        use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
        Ok(matches!(expr, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_)))
    };
    if node.expressions().iter().any(|expr| expr.exists(is_subquery).unwrap_or(true)) {
        return Ok(None);
    }
    match node {
        LogicalPlan::TableScan(scan) => return follow(scan),
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {}
        LogicalPlan::Join(join)
            if is_looked_up(&join.right)
                && matches!(join.join_type, JoinType::Inner | JoinType::Left) => {}
        _ => return Ok(None),
    }
    let mut inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
    let Some((first, changes)) = carry_kinds(&inputs[0])? else { return Ok(None) };
    if let LogicalPlan::Projection(projection) = node {
        let columns = projection.expr.iter().cloned().chain([ident(KIND), ident(ORDER)]);
        return Ok(Some((LogicalPlanBuilder::from(first).project(columns)?.build()?, changes)));
    }
    inputs[0] = first;
    Ok(Some((node.with_new_exprs(node.expressions(), inputs)?, changes)))
}

fn follow(scan: &TableScan) -> Result<Option<(LogicalPlan, Arc<Changes>)>> {
    let provider = source_as_provider(&scan.source)?;
    let provider = provider.downcast_ref::<PaimonTableProvider>().filter(|p| !p.is_looked_up);
    let Some(table) = provider.map(|it| it.table().clone()) else { return Ok(None) };
    let extra =
        [Field::new(KIND, DataType::Utf8View, false), Field::new(ORDER, DataType::UInt64, false)];
    let fields = [&scan.source.schema().fields()[..], &extra.map(Arc::new)].concat();
    let changes =
        Arc::new(Changes { table, schema: Arc::new(Schema::new(fields)), group: Mutex::default() });
    let source = provider_as_source(changes.clone());
    Ok(Some((LogicalPlanBuilder::scan(scan.table_name.clone(), source, None)?.build()?, changes)))
}

fn is_looked_up(node: &LogicalPlan) -> bool {
    match (node, &node.inputs()[..]) {
        (LogicalPlan::TableScan(scan), _) => source_as_provider(&scan.source).is_ok_and(|table| {
            table.downcast_ref::<PaimonTableProvider>().is_some_and(|table| table.is_looked_up)
        }),
        (LogicalPlan::SubqueryAlias(_) | LogicalPlan::Projection(_), [input]) => {
            is_looked_up(input)
        }
        _ => false,
    }
}

impl Changes {
    pub(super) fn load(&self, group: Vec<RecordBatch>) {
        *self.group.lock().unwrap_or_else(PoisonError::into_inner) = group;
    }
}

#[async_trait]
impl TableProvider for Changes {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let schema = match projection {
            Some(columns) => Arc::new(self.schema.project(columns)?),
            None => self.schema.clone(),
        };
        let group = std::mem::take(&mut *self.group.lock().unwrap_or_else(PoisonError::into_inner));
        let arranged = |batch: &RecordBatch| {
            let columns = schema.fields().iter().filter_map(|f| batch.column_by_name(f.name()));
            RecordBatch::try_new(schema.clone(), columns.cloned().collect())
        };
        let group = group.iter().map(arranged).collect::<Result<_, _>>().map_err(|_| {
            let message = "changed its columns under a streaming query; run the query again";
            datafusion::common::exec_datafusion_err!("table {} {message}", self.table.name())
        })?;
        Ok(MemorySourceConfig::try_new_exec(&[group], schema, None)?)
    }
}
