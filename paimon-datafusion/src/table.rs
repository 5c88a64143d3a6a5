//! A Paimon table as a DataFusion table.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use paimon_core::{Predicate, ScanRequest, Table, WriteMode};

use crate::scan::ScanExec;
use crate::write::{WriteExec, without_lossy_casts};
use crate::{external, filter};

/// Reads and writes one Paimon table. Each query sees the table's latest snapshot.
#[derive(Debug, Clone)]
pub struct PaimonTableProvider {
    pub(crate) table: Table,
    schema: SchemaRef,
}

impl PaimonTableProvider {
    /// Wraps a table, for `SessionContext::register_table`.
    pub fn new(table: Table) -> Self {
        Self { schema: table.schema().to_arrow(), table }
    }
}

#[async_trait]
impl TableProvider for PaimonTableProvider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |expr: &&Expr| match filter::translate(expr, &self.schema) {
            Some(_) => TableProviderFilterPushDown::Exact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = match projection {
            Some(columns) => Arc::new(self.schema.project(columns)?),
            None => self.schema.clone(),
        };
        let mut conjuncts = Vec::new();
        for expr in filters {
            match filter::translate(expr, &self.schema) {
                Some(predicate) => conjuncts.push(predicate),
                None => return plan_err!("a scan of {} cannot apply {expr}", self.table.name()),
            }
        }
        let mut request = ScanRequest::default();
        request.columns = Some(schema.fields().iter().map(|field| field.name().clone()).collect());
        request.filter =
            if conjuncts.len() > 1 { Some(Predicate::And(conjuncts)) } else { conjuncts.pop() };
        request.limit = limit;
        request.target_splits = Some(state.config().target_partitions());
        let scan = self.table.scan(request.clone()).await.map_err(external)?;
        Ok(Arc::new(ScanExec::new(self.table.name(), request, scan, schema)))
    }

    async fn insert_into(
        &self,
        state: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mode = match operation {
            InsertOp::Append => WriteMode::Append,
            InsertOp::Overwrite => WriteMode::Overwrite { partition: Vec::new() },
            InsertOp::Replace => {
                return plan_err!("Paimon has no REPLACE INTO; INSERT INTO upserts by primary key");
            }
        };
        let input = without_lossy_casts(input)?;
        Ok(Arc::new(WriteExec::try_new(self.table.clone(), mode, input, state)?))
    }
}
