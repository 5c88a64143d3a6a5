//! Runs the plans of a step, which are many, small and need no optimizing.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source_as_provider;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use paimon_datafusion::PaimonTableProvider;

use crate::error::Result;

pub(crate) struct Runner {
    on_tables: SessionState,
    /// Spreading a few rows over the cores costs more than it saves.
    on_changes: SessionState,
    pub context: Arc<TaskContext>,
}

impl Runner {
    pub(crate) fn new(session: &SessionState) -> Self {
        let mut on_tables = session.clone();
        let options = on_tables.config_mut().options_mut();
        // Nodes take every column for nullable, and hand a join's keys to the scans themselves.
        options.execution.skip_physical_aggregate_schema_check = true;
        options.optimizer.enable_join_dynamic_filter_pushdown = false;
        let mut on_changes = on_tables.clone();
        on_changes.config_mut().options_mut().execution.target_partitions = 1;
        Self { context: on_tables.task_ctx(), on_tables, on_changes }
    }

    pub(super) async fn stream(&self, plan: &LogicalPlan) -> Result<SendableRecordBatchStream> {
        let reads_table = plan.exists(|node| {
            Ok(matches!(node, LogicalPlan::TableScan(scan)
                if source_as_provider(&scan.source)?.is::<PaimonTableProvider>()))
        })?;
        let state = if reads_table { &self.on_tables } else { &self.on_changes };
        let physical = state.query_planner().create_physical_plan(plan, state).await?;
        Ok(execute_stream(physical, self.context.clone())?)
    }

    /// `None` if it has more rows than `most`.
    pub(super) async fn collect(
        &self,
        plan: &LogicalPlan,
        most: u64,
    ) -> Result<Option<Vec<RecordBatch>>> {
        let (mut batches, mut all, mut rows) = (self.stream(plan).await?, Vec::new(), 0);
        while let Some(batch) = batches.try_next().await? {
            rows += batch.num_rows() as u64;
            if rows > most {
                return Ok(None);
            }
            all.push(batch);
        }
        Ok(Some(all))
    }
}
