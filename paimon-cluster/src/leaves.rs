//! Replaces the sources of a plan with ones that an executor can read.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{not_impl_err, resources_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary,
};
use futures::TryStreamExt;
use futures::future::{BoxFuture, FutureExt};
use paimon_datafusion::internals::ScanExec;

use super::step::{Step, StepExec, tasks};

/// How much of a source that only the client can read may be sent within the plan.
const SENT_BYTES: usize = 256 << 20;

type Plan = Arc<dyn ExecutionPlan>;

pub(super) fn has_work_for_executors(plan: &Plan) -> Result<bool> {
    plan.exists(|node| {
        Ok(is_self_contained(node)
            || node.downcast_ref::<ScanExec>().is_some_and(ScanExec::is_portable))
    })
}

/// Parquet files, which must have the same path on each executor, and generated series.
fn is_self_contained(plan: &Plan) -> bool {
    let source = plan.downcast_ref::<DataSourceExec>().map(DataSourceExec::data_source);
    plan.is::<LazyMemoryExec>() || source.is_some_and(|source| source.is::<FileScanConfig>())
}

pub(super) fn portable(plan: Plan, state: &SessionState) -> BoxFuture<'_, Result<Plan>> {
    let replaced = async move {
        if plan.is::<RecursiveQueryExec>() {
            return not_impl_err!("a recursive query on a cluster");
        }
        if let Some(splits) =
            plan.downcast_ref::<ScanExec>().map(ScanExec::tasks).transpose()?.flatten()
        {
            let splits = tasks(splits.into_iter())?;
            return Ok(Arc::new(StepExec::new(Step::Read, vec![splits], plan.schema())) as Plan);
        }
        if plan.children().is_empty() && !is_self_contained(&plan) {
            return read_here(&plan, state).await;
        }
        let mut inputs = Vec::new();
        for input in plan.children() {
            inputs.push(portable(input.clone(), state).await?);
        }
        replace_children_if_necessary(plan, inputs)
    };
    replaced.boxed()
}

async fn read_here(plan: &Plan, state: &SessionState) -> Result<Plan> {
    let (mut partitions, mut bytes) = (Vec::new(), 0);
    for partition in 0..plan.output_partitioning().partition_count() {
        let mut batches = plan.execute(partition, state.task_ctx())?;
        let mut held = vec![RecordBatch::new_empty(plan.schema())];
        while let Some(batch) = batches.try_next().await? {
            bytes += batch.get_array_memory_size();
            if bytes > SENT_BYTES {
                return resources_err!(
                    "a cluster takes at most {} MiB from a text file or a system table; load it \
                     into a table first, or run without the cluster",
                    SENT_BYTES >> 20
                );
            }
            held.push(batch);
        }
        partitions.push(held);
    }
    Ok(MemorySourceConfig::try_new_exec(&partitions, plan.schema(), None)?)
}
