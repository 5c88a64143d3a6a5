//! The physical operator of `INSERT`.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use paimon_core::{Table, WriteMode};

use super::{OrderedInput, begin_insert, write_all};
use crate::external;

/// Writes its input in one commit and yields the number of rows.
///
/// The input is not among its children: the optimizer would shuffle the rows of a child.
#[derive(Debug)]
pub(crate) struct WriteExec {
    table: Table,
    mode: WriteMode,
    input: OrderedInput,
    properties: Arc<PlanProperties>,
}

impl WriteExec {
    pub(crate) fn try_new(
        table: Table,
        mode: WriteMode,
        input: Arc<dyn ExecutionPlan>,
        session: &dyn Session,
    ) -> Result<Self> {
        let schema = Schema::new(vec![Field::new("count", DataType::UInt64, false)]);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(schema)),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        let properties = Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative));
        Ok(Self { table, mode, input: OrderedInput::try_new(input, session)?, properties })
    }
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let mode = if matches!(self.mode, WriteMode::Append) { "append" } else { "overwrite" };
        write!(f, "PaimonWriteExec: table={}, mode={mode}", self.table.name())?;
        let plan = self.input.plan();
        let display = if self.input.has_run() {
            DisplayableExecutionPlan::with_metrics(plan)
        } else {
            DisplayableExecutionPlan::new(plan)
        };
        display.indent(false).to_string().lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl ExecutionPlan for WriteExec {
    fn name(&self) -> &str {
        "PaimonWriteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (table, mode, input) = (self.table.clone(), self.mode.clone(), self.input.clone());
        let schema = self.schema();
        let count = futures::stream::once(async move {
            let write = begin_insert(&table, mode).await.map_err(external)?;
            let rows = write_all(write, &input, &context).await?;
            Ok(RecordBatch::try_new(schema, vec![Arc::new(UInt64Array::from(vec![rows]))])?)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), count)))
    }
}

/// A destination that takes columns in whatever types they come, so that core judges each value.
#[derive(Debug)]
pub struct WriteTarget {
    /// Where the rows go.
    pub table: Table,
    /// Whether they replace any.
    pub mode: WriteMode,
    /// The columns as they come.
    pub input_schema: SchemaRef,
}

#[async_trait]
impl TableProvider for WriteTarget {
    fn schema(&self) -> SchemaRef {
        self.input_schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        internal_err!("the destination of a write was scanned")
    }

    async fn insert_into(
        &self,
        state: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(WriteExec::try_new(self.table.clone(), self.mode.clone(), input, state)?))
    }
}
