//! `paimon cluster`, and the flag that uses one.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result};
use paimon_cluster::{Cluster, ExecutorSettings, run_executor, run_scheduler};
use paimon_core::ErrorKind;

use crate::flags::key_and_value;
use crate::signals;

/// How many times an executor looks for a scheduler that is still starting, a quarter second apart.
const CONNECT_TRIES: usize = 40;

const HELP: &str = "\
Run one scheduler, and an executor on each machine. Then give the scheduler's URL to `paimon sql`
or `paimon compact` with --cluster.

The ports have no authentication: whoever reaches them can read and write all that an executor can.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    role: Role,
}

#[derive(clap::Subcommand)]
enum Role {
    /// Hand out the tasks of queries, writes and compactions
    Scheduler {
        /// The address to listen on
        #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
        host: IpAddr,
        /// The port to listen on; 0 takes a free one
        #[arg(long, default_value_t = 50050)]
        port: u16,
    },
    /// Do a scheduler's tasks, with storage credentials from this process's environment
    Executor {
        /// The scheduler
        #[arg(long, value_name = "df://HOST:PORT")]
        scheduler: String,
        /// The address to listen on, which the other processes must be able to reach
        #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into())]
        host: IpAddr,
        /// The first of two consecutive ports to listen on [default: free ones]
        #[arg(long, value_parser = clap::value_parser!(u16).range(1..65535))]
        port: Option<u16>,
        /// How many tasks to run at once [default: one for each core]
        #[arg(long)]
        tasks: Option<NonZeroUsize>,
        /// A storage option, such as s3.endpoint=http://127.0.0.1:9000
        #[arg(long = "catalog_conf", alias = "catalog-conf", value_name = "KEY=VALUE", value_parser = key_and_value)]
        storage: Vec<(String, String)>,
    },
}

#[derive(clap::Args)]
pub(crate) struct ClusterFlag {
    /// Run on the executors of this scheduler
    #[arg(long, value_name = "df://HOST:PORT")]
    cluster: Option<String>,
}

impl ClusterFlag {
    pub(crate) async fn connect(&self) -> Result<Option<Cluster>> {
        let Some(url) = &self.cluster else { return Ok(None) };
        Ok(Some(Cluster::connect(url).await?))
    }
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    match arguments.role {
        Role::Scheduler { host, port } => {
            let listener = tokio::net::TcpListener::bind((host, port)).await;
            let listener =
                listener.with_context(|| format!("cannot listen on port {port} of {host}"))?;
            let stop = signals::stop_request()?;
            writeln!(io::stdout(), "Scheduling at df://{}", listener.local_addr()?)?;
            tokio::select! {
                ended = run_scheduler(listener) => Ok(ended?),
                () = stop => Ok(()),
            }
        }
        Role::Executor { scheduler, host, port, tasks, storage } => {
            let mut cluster = Cluster::connect(&scheduler).await;
            for _ in 0..CONNECT_TRIES {
                if cluster.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                    tokio::time::sleep(Duration::from_millis(250)).await;
                    cluster = Cluster::connect(&scheduler).await;
                }
            }
            let (cluster, mut settings) = (cluster?, ExecutorSettings::default());
            (settings.host, settings.port, settings.tasks) =
                (Some(host), port, tasks.map(usize::from));
            settings.storage.extend(storage);
            writeln!(io::stdout(), "Executing for {scheduler}")?;
            Ok(run_executor(&cluster, settings).await?)
        }
    }
}
