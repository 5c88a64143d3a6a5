//! A `datagen` table that has no end, which only a streaming query can read.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::not_impl_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::datagen::Generator;
use crate::error::Result;

/// Flink's default.
const ROWS_PER_SECOND: u64 = 10_000;
const MOST_ROWS_AT_ONCE: u64 = 1 << 18;

#[derive(Debug, Clone)]
pub(crate) struct Endless(pub(super) Arc<Generator>);

impl Endless {
    /// The first that a plan reads.
    pub(crate) fn among(plan: &LogicalPlan) -> Result<Option<Self>> {
        let mut found = None;
        plan.apply_with_subqueries(|node| {
            if let (LogicalPlan::TableScan(scan), None) = (node, &found) {
                let provider = source_as_provider(&scan.source).ok();
                found = provider.and_then(|provider| provider.downcast_ref::<Self>().cloned());
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(found)
    }

    fn rate(&self) -> u64 {
        self.0.per_second.unwrap_or(ROWS_PER_SECOND)
    }

    /// The time between two calls of [`Self::next_rows`].
    pub(crate) fn period(&self) -> Duration {
        Duration::from_secs_f64(self.rate().min(MOST_ROWS_AT_ONCE) as f64 / self.rate() as f64)
    }

    pub(crate) fn next_rows(&self) -> Result<RecordBatch> {
        Ok(self.0.batch(0, self.rate().min(MOST_ROWS_AT_ONCE) as usize)?)
    }
}

#[async_trait]
impl TableProvider for Endless {
    fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!(
            "in batch mode, reading a 'datagen' table that has no end is not supported; give it \
             'number-of-rows' or a sequence"
        )
    }
}
