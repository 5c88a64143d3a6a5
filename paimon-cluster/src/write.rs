//! `INSERT` on a cluster.
//!
//! ```text
//! rows -> route -> shuffle by owner -> sort by input order -> write a part -> commit, on the client
//! ```
//!
//! An executor commits nothing, so a task that runs twice only leaves orphans.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use paimon_core::cluster::{commit_parts, write_task};
use paimon_datafusion::internals::{WriteTarget, begin_insert, external};

use super::step::{ORDER, OWNER, Step, StepExec};
use super::{Cluster, leaves};

impl Cluster {
    /// Commits, and gives the number of rows. `None` if the plan is no write that can be shared out.
    pub(super) async fn write(
        &self,
        plan: &LogicalPlan,
        state: &SessionState,
    ) -> Result<Option<SendableRecordBatchStream>> {
        let LogicalPlan::Dml(insert) = plan else { return Ok(None) };
        let target = source_as_provider(&insert.target)?;
        let Some(WriteTarget { table, mode, .. }) = target.downcast_ref() else { return Ok(None) };
        let write = begin_insert(table, mode.clone()).await.map_err(external)?;
        let Some(task) = write_task(&write).map_err(external)? else { return Ok(None) };

        let mut rows =
            leaves::portable(state.create_physical_plan(&insert.input).await?, state).await?;
        if task.has_owners {
            rows = by_owner(StepExec::routing(task.bytes.clone(), rows)?, state)?;
        }
        let parts = self
            .results(StepExec::giving_results(Step::Write(task.bytes), rows), state.config())
            .await?;
        let written = commit_parts(write, &parts).await.map_err(external)?.rows;
        let count = RecordBatch::try_from_iter([(
            "count",
            Arc::new(UInt64Array::from(vec![written])) as ArrayRef,
        )])?;
        Ok(Some(Box::pin(RecordBatchStreamAdapter::new(
            count.schema(),
            futures::stream::iter([Ok(count)]),
        ))))
    }
}

/// The last row of a key wins, and a shuffle loses the order.
fn by_owner(
    mut rows: Arc<dyn ExecutionPlan>,
    state: &SessionState,
) -> Result<Arc<dyn ExecutionPlan>> {
    let order = LexOrdering::from([PhysicalSortExpr::new_default(col(ORDER, &rows.schema())?)]);
    // The scheduler drops an `ORDER BY` that nothing in the stage before a shuffle asks for. This
    // ends the stage earlier.
    if rows.output_partitioning().partition_count() == 1
        && rows.exists(|node| Ok(node.is::<SortExec>() || node.is::<SortPreservingMergeExec>()))?
    {
        rows = Arc::new(SortPreservingMergeExec::new(order.clone(), rows));
    }
    let owners =
        Partitioning::Hash(vec![col(OWNER, &rows.schema())?], state.config().target_partitions());
    let shuffled = Arc::new(RepartitionExec::try_new(rows, owners)?);
    Ok(Arc::new(SortExec::new(order, shuffled).with_preserve_partitioning(true)))
}
