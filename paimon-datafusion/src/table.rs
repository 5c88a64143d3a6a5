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
use paimon_core::{EditedRows, Predicate, ScanRequest, Table, Top, WriteMode};

use crate::filter;
use crate::scan::{ScanExec, Source};
use crate::write::{WriteExec, without_lossy_casts};

/// Reads and writes one Paimon table. Each query sees the table's latest snapshot, the same one in
/// all its scans, unless the table has [`Pins`](paimon_core::Pins) of its own.
#[derive(Debug, Clone)]
pub struct PaimonTableProvider {
    source: Source,
    /// Whether a query names it with `FOR SYSTEM_TIME AS OF` the time of processing.
    #[doc(hidden)]
    pub is_looked_up: bool,
    schema: SchemaRef,
    /// Set by [`TopRows`](crate::TopRows).
    pub(crate) top: Option<Top>,
}

impl PaimonTableProvider {
    /// Wraps a table, for `SessionContext::register_table`.
    pub fn new(table: Table) -> Self {
        let schema = table.schema().to_arrow();
        Self { source: Source { table, edited: None }, is_looked_up: false, schema, top: None }
    }

    /// The table that it wraps.
    pub fn table(&self) -> &Table {
        &self.source.table
    }

    /// Whether it gives the rows of an edit.
    #[doc(hidden)]
    pub fn is_edited(&self) -> bool {
        self.source.edited.is_some()
    }

    /// The rows that an `UPDATE`, `DELETE` or `MERGE` chooses from.
    #[doc(hidden)]
    pub fn edited(table: Table, rows: EditedRows) -> Self {
        let schema = rows.schema();
        Self {
            source: Source { table, edited: Some(rows) },
            is_looked_up: false,
            schema,
            top: None,
        }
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
            None if filter::float_bound(expr, &self.schema).is_some() => {
                TableProviderFilterPushDown::Inexact
            }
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
        let mut conjuncts = filter::float_ranges(filters, &self.schema);
        for expr in filters {
            match filter::translate(expr, &self.schema) {
                Some(predicate) => conjuncts.push(predicate),
                None if filter::float_bound(expr, &self.schema).is_some() => {}
                None => {
                    return plan_err!("a scan of {} cannot apply {expr}", self.source.table.name());
                }
            }
        }
        let mut request = ScanRequest::default();
        request.columns = Some(schema.fields().iter().map(|field| field.name().clone()).collect());
        request.filter =
            if conjuncts.len() > 1 { Some(Predicate::And(conjuncts)) } else { conjuncts.pop() };
        request.limit = limit;
        request.top = self.top.clone().filter(|_| limit.is_none());
        request.target_splits = Some(state.config().target_partitions());
        Ok(Arc::new(ScanExec::plan(self.source.clone(), state, request, schema).await?))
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
        Ok(Arc::new(WriteExec::try_new(self.source.table.clone(), mode, input, state)?))
    }
}
