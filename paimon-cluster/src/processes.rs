//! Stock Ballista's scheduler and executor, with Paimon's codec.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::sync::Arc;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use paimon_core::cluster::Worker;
use paimon_core::{Error, ErrorKind, Result};

use super::codec::Codec;
use super::{Cluster, MESSAGE_BYTES};

const HEARTBEAT_SECONDS: u64 = 2;
/// After so long a silence an executor's tasks go to the others. A job waits as long for a first one.
const PATIENCE_SECONDS: u64 = 20;

/// Serves on `listener` until it fails. Whoever can connect can run plans on the executors.
pub async fn run_scheduler(listener: tokio::net::TcpListener) -> Result<()> {
    let address = listener.local_addr().map_err(failure)?;
    let config = SchedulerConfig {
        bind_host: address.ip().to_string(),
        external_host: address.ip().to_string(),
        bind_port: address.port(),
        task_distribution: TaskDistributionPolicy::RoundRobin,
        override_physical_codec: Some(Arc::new(Codec::default())),
        grpc_server_max_decoding_message_size: MESSAGE_BYTES,
        grpc_server_max_encoding_message_size: MESSAGE_BYTES,
        grpc_client_max_message_size: MESSAGE_BYTES as _,
        executor_timeout_seconds: PATIENCE_SECONDS,
        no_executors_grace_period_seconds: PATIENCE_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        ..SchedulerConfig::default()
    };
    let state = BallistaCluster::new_from_config(&config).await.map_err(failure)?;
    let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(state, Arc::new(config));
    start_grpc_service_with_listener(listener, scheduler.await.map_err(failure)?)
        .await
        .map_err(failure)
}

/// Start from `ExecutorSettings::default()`, which listens on free ports of loopback.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ExecutorSettings {
    /// The address to listen on, by which the other processes must reach it too.
    pub host: Option<IpAddr>,
    /// For shuffled rows. It takes tasks on the next port.
    pub port: Option<u16>,
    /// How many tasks run at once; by default one for each core.
    pub tasks: Option<usize>,
    /// Storage options such as `s3.*`, for what the environment does not give.
    pub storage: BTreeMap<String, String>,
}

/// Works for a scheduler until Ctrl-C or SIGTERM.
pub async fn run_executor(scheduler: &Cluster, settings: ExecutorSettings) -> Result<()> {
    let host = settings.host.unwrap_or(Ipv4Addr::LOCALHOST.into());
    if host.is_unspecified() || host.is_ipv6() {
        let advice = format!("an executor needs an IPv4 address that others can reach, not {host}");
        return Err(Error::new(ErrorKind::InvalidInput, advice));
    }
    let worker = Some(Worker::new(&settings.storage)?);
    // Both are held until both are chosen, so that they differ.
    let [port, grpc_port] = [0, 1]
        .map(|step| {
            TcpListener::bind((host, settings.port.map_or(0, |port| port.saturating_add(step))))
        })
        .map(|held| held.and_then(|listener| listener.local_addr()).map(|address| address.port()));
    let cannot_listen = |error| failure(format_args!("cannot listen on {host}: {error}"));
    let config = ExecutorProcessConfig {
        bind_host: host.to_string(),
        external_host: Some(host.to_string()),
        port: port.map_err(cannot_listen)?,
        grpc_port: grpc_port.map_err(cannot_listen)?,
        scheduler_host: scheduler.host.clone(),
        scheduler_port: scheduler.port,
        vcores: settings.tasks.unwrap_or(0),
        override_physical_codec: Some(Arc::new(Codec { worker, ..Codec::default() })),
        grpc_max_decoding_message_size: MESSAGE_BYTES,
        grpc_max_encoding_message_size: MESSAGE_BYTES,
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        // This also makes it empty its folder when it stops.
        job_data_clean_up_interval_seconds: 3600,
        ..ExecutorProcessConfig::default()
    };
    start_executor_process(Arc::new(config)).await.map_err(failure)
}

fn failure(cause: impl Display) -> Error {
    Error::new(ErrorKind::Internal, cause.to_string())
}
