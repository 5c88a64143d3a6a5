//! Puts a large table on the side of a hash join where its keys can be looked up.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};

/// DataFusion builds on the smaller input, but leaves the two as typed if it cannot size one, such
/// as a file. Runs before DataFusion's own choice.
#[derive(Debug)]
pub(super) struct ProbeLargeTables;

impl PhysicalOptimizerRule for ProbeLargeTables {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let rows = |input: &Arc<dyn ExecutionPlan>| -> Result<_> {
            let known = StatisticsContext::new().compute(input.as_ref(), &StatisticsArgs::new())?;
            Ok(known.num_rows.get_value().copied())
        };
        let few = config.optimizer.hash_join_single_partition_threshold_rows;
        let turned = plan.transform_up(|node| {
            if let Some(join) = node.downcast_ref::<HashJoinExec>()
                && config.optimizer.join_reordering
                && join.join_type().supports_swap()
                && !join.null_aware
                && is_file(join.right())
                && rows(join.right())?.is_none()
                && rows(join.left())? > Some(few)
            {
                return join.swap_inputs(*join.partition_mode()).map(Transformed::yes);
            }
            Ok(Transformed::no(node))
        });
        Ok(turned?.data)
    }

    fn name(&self) -> &str {
        "paimon_probe_large_tables"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether the rows come from one source, with no join that might have multiplied them.
fn is_file(plan: &Arc<dyn ExecutionPlan>) -> bool {
    matches!(plan.children()[..], [] | [_]) && plan.children().into_iter().all(is_file)
}
