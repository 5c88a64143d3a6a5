//! Queries, writes and compactions on Apache DataFusion Ballista.
//!
//! The client plans, at one snapshot, and commits. Ballista gets a finished physical plan, whose
//! Paimon parts are tasks of [`paimon_core::cluster`].

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod codec;
mod failure;
mod leaves;
mod processes;
mod step;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use datafusion::arrow::array::AsArray;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::TryStreamExt;
use paimon_core::{CompactionRunner, Error, ErrorKind};
use paimon_datafusion::internals::external;
use paimon_sql::Remote;
pub use processes::{ExecutorSettings, run_executor, run_scheduler};

use codec::Codec;
use step::{Step, StepExec, tasks};

const DEFAULT_PORT: u16 = 50050;
const PARTITIONS: usize = 16;
/// A plan lists every file that it reads.
const MESSAGE_BYTES: u32 = 1 << 30;

/// A client of a scheduler that [`run_scheduler`] runs. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Cluster {
    host: String,
    port: u16,
}

impl Cluster {
    /// Takes `df://HOST:PORT`, and checks that something listens there.
    pub async fn connect(url: &str) -> paimon_core::Result<Self> {
        paimon_core::check_location(url)?;
        let parsed = url::Url::parse(url).ok().filter(|url| url.scheme() == "df");
        let cluster = parsed.and_then(|url| {
            Some(Self {
                host: url.host_str()?.to_owned(),
                port: url.port().unwrap_or(DEFAULT_PORT),
            })
        });
        let advice = || format!("a scheduler's URL is df://HOST:PORT, not '{url}'");
        let cluster = cluster.ok_or_else(|| Error::new(ErrorKind::InvalidInput, advice()))?;
        match tokio::net::TcpStream::connect(format!("{}:{}", cluster.host, cluster.port)).await {
            Ok(_) => Ok(cluster),
            Err(error) => Err(Error::new(
                ErrorKind::NotFound,
                format!("no scheduler answers at {url}: {error}"),
            )),
        }
    }

    /// Runs a plan from [`StepExec::giving_results`].
    async fn results(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<Vec<Vec<u8>>> {
        let batches: Vec<_> = self.submit(plan, config).await?.try_collect().await?;
        let columns = batches.iter().filter_map(|batch| batch.column(0).as_binary_opt::<i64>());
        Ok(columns.flatten().flatten().map(<[u8]>::to_vec).collect())
    }

    async fn submit(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &SessionConfig,
    ) -> Result<SendableRecordBatchStream> {
        let (url, schema) = (format!("http://{}:{}", self.host, self.port), plan.schema());
        let session = format!("{:032x}", rand::random::<u128>());
        let (settings, codec) = (config.ballista_config(), Codec::default());
        let job = execute_physical_plan::<PhysicalPlanNode>(
            url,
            &settings,
            plan,
            &codec,
            session,
            config.clone(),
        );
        let explain = |error| external(failure::from_cluster(&error));
        let batches = job.await.map_err(explain)?.map_err(explain);
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }
}

#[async_trait]
impl Remote for Cluster {
    fn target_partitions(&self) -> usize {
        PARTITIONS
    }

    async fn execute(
        &self,
        plan: &LogicalPlan,
        state: &SessionState,
    ) -> Result<SendableRecordBatchStream> {
        let mut remote = state.clone();
        *remote.config_mut() = distributed(state.config().clone());
        if let Some(written) = self.write(plan, &remote).await? {
            return Ok(written);
        }
        if matches!(plan, LogicalPlan::Dml(_) | LogicalPlan::Explain(_) | LogicalPlan::Analyze(_)) {
            return execute_stream(state.create_physical_plan(plan).await?, state.task_ctx());
        }
        let physical = remote.create_physical_plan(plan).await?;
        match leaves::has_work_for_executors(&physical)? {
            true => self.submit(leaves::portable(physical, &remote).await?, remote.config()).await,
            false => execute_stream(physical, remote.task_ctx()),
        }
    }

    fn compactions(&self) -> CompactionRunner {
        let cluster = self.clone();
        let run = move |buckets: Vec<Vec<u8>>| {
            let cluster = cluster.clone();
            let compacted = async move {
                let buckets = tasks(buckets.into_iter().map(|task| vec![task]))?;
                let plan = StepExec::giving_results(Step::Compact, buckets);
                cluster.results(plan, &distributed(SessionConfig::new())).await
            };
            async { compacted.await.map_err(failure::into_core) }
        };
        CompactionRunner::new(run)
    }
}

/// Rules out the operators that share state between partitions.
fn distributed(local: SessionConfig) -> SessionConfig {
    let has_views = local.options().execution.parquet.schema_force_view_types;
    let mut config = local
        .upgrade_for_ballista()
        .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize)
        .set_usize("ballista.scheduler.max_partitions_per_task", 1);
    let execution = &mut config.options_mut().execution;
    // The query's columns have their types already.
    execution.parquet.schema_force_view_types = has_views;
    execution.enable_file_stream_work_stealing = false;
    config
}
