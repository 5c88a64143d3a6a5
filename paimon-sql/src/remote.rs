//! Running a session's plans in other processes.

use async_trait::async_trait;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use paimon_core::CompactionRunner;

/// Where [`SqlSession::use_cluster`](crate::SqlSession::use_cluster) sends work.
/// `paimon_cluster::Cluster` is one.
#[async_trait]
pub trait Remote: Send + Sync {
    /// The default of `datafusion.execution.target_partitions` there.
    fn target_partitions(&self) -> usize;

    /// Runs a batch query or an `INSERT`, and gives what the plan would give in this process.
    async fn execute(
        &self,
        plan: &LogicalPlan,
        state: &SessionState,
    ) -> Result<SendableRecordBatchStream>;

    /// Does the compactions that statements wait for.
    fn compactions(&self) -> CompactionRunner;
}
