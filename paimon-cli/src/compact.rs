//! `paimon compact`

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use paimon_core::{
    Catalog, Controls, ErrorKind, Gate, Identifier, Literal, call_procedure, parse_duration,
};
use paimon_sql::Remote;

use crate::cluster::ClusterFlag;
use crate::flags::{CatalogFlags, key_and_value};
use crate::info::{self, History};
use crate::output::{after_the_fact, announce, counted};
use crate::progress::Progress;
use crate::signals::{self, Cancelled, unless_stopped};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);

const EXAMPLES: &str = "\
Examples:
  paimon compact --warehouse ./warehouse --database shop --table orders
  paimon compact --database shop --table daily --partition dt=2026-01-01 --partition dt=2026-01-02
  paimon compact --database shop --table orders --watch --table_conf continuous.discovery-interval=1s

The flags are those of Paimon's Flink action. With --watch it is the dedicated compactor
of a table whose writers have 'write-only' = 'true'.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, rename_all = "snake_case")]
pub(crate) struct Arguments {
    /// The table's database
    #[arg(long, default_value = "default")]
    database: String,
    /// The table to compact
    #[arg(long)]
    table: String,
    /// Only this partition, such as dt=20260101,hh=08
    #[arg(long, value_name = "KEY=VALUE,...")]
    partition: Vec<String>,
    /// Everything into one run, or only what the triggers ask for [default: full, or minor with --watch]
    #[arg(long, alias = "compact-strategy", value_name = "HOW", value_parser = ["full", "minor"], ignore_case = true)]
    compact_strategy: Option<String>,
    /// Sort an append table: order, zorder or hilbert
    #[arg(
        long,
        alias = "order-strategy",
        value_name = "HOW",
        requires = "order_by",
        conflicts_with_all = ["watch", "cluster"]
    )]
    order_strategy: Option<String>,
    /// The columns to sort by
    #[arg(long, alias = "order-by", value_name = "COLS", requires = "order_strategy")]
    order_by: Option<String>,
    /// A table option for this run alone
    #[arg(long, alias = "table-conf", value_name = "KEY=VALUE", value_parser = key_and_value)]
    table_conf: Vec<(String, String)>,
    /// Keep compacting what others write, until Ctrl-C or SIGTERM
    #[arg(long)]
    watch: bool,
    // Flink's action has these, so they are answered by name.
    #[arg(long = "where", hide = true)]
    condition: Option<String>,
    #[arg(long, hide = true)]
    partition_idle_time: Option<String>,
    #[arg(long, hide = true)]
    buckets: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlag,
    #[command(flatten)]
    catalog: CatalogFlags,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let mut controls = Controls::default();
    controls.compactions = arguments.cluster.connect().await?.map(|cluster| cluster.compactions());
    let Arguments { database, table, partition, compact_strategy, table_conf, watch, .. } =
        arguments;
    ensure!(arguments.buckets.is_none(), "--buckets is not supported");
    ensure!(
        partition.iter().all(|spec| spec.contains('=')),
        "--partition needs the form KEY=VALUE,..."
    );
    let (catalog, name) = (arguments.catalog.open().await?, Identifier::new(database, table));
    let table =
        catalog.table(&name).await?.with_options(table_conf.iter().cloned().collect()).await?;
    let options = Vec::from_iter(table_conf.iter().map(|(key, value)| format!("{key}={value}")));
    let call = Call {
        catalog: &*catalog,
        controls,
        name: &name,
        arguments: vec![
            ("table", Some(name.to_string())),
            ("partitions", Some(partition.join(";"))),
            ("options", Some(options.join(","))),
            ("order_strategy", arguments.order_strategy),
            ("order_by", arguments.order_by),
            ("where", arguments.condition),
            ("partition_idle_time", arguments.partition_idle_time),
        ],
    };
    let stop = signals::stop_request()?;
    if !watch {
        let before = info::files(&*catalog, &name).await?;
        let progress = Progress::spinner("Compacting");
        let gate = Gate::default();
        let compacted = call.compact(&gate, compact_strategy.as_deref().unwrap_or("full"));
        gate.unless_stopped(compacted, stop).await.ok_or(Cancelled)??;
        drop(progress);
        let after = info::files(&*catalog, &name).await;
        after_the_fact(after.map(|after| {
            let [old, new] = [&before, &after].map(|files| {
                let bytes = indicatif::HumanBytes(files.iter().map(|file| file.bytes).sum());
                format!("{} of {bytes}", counted(files.len() as u64, "file"))
            });
            announce(match before == after {
                true => format!("Nothing to compact in {name}: {new}"),
                false => format!("Compacted {name}: {old} became {new}"),
            });
        }));
        return Ok(());
    }
    if compact_strategy.is_some_and(|strategy| strategy.eq_ignore_ascii_case("full")) {
        bail!(
            "--watch does minor compactions; for full ones too, set 'full-compaction.delta-commits'"
        );
    }
    let option = |key: &str| table.schema().options.get(key).map(|value| value.trim());
    let interval = option("continuous.discovery-interval")
        .and_then(parse_duration)
        .unwrap_or(DEFAULT_INTERVAL);
    let is_periodic =
        option("changelog-producer").is_some_and(|it| it.eq_ignore_ascii_case("full-compaction"));
    let period = option("full-compaction.delta-commits").map(str::parse).transpose();
    let period = period.context("'full-compaction.delta-commits'")?.or(is_periodic.then_some(1));
    call.watch(interval, period, stop).await?;
    announce(format!("Stopped compacting {name}"));
    Ok(())
}

/// `CALL sys.compact`, less its strategy.
struct Call<'a> {
    catalog: &'a dyn Catalog,
    controls: Controls,
    name: &'a Identifier,
    arguments: Vec<(&'static str, Option<String>)>,
}

impl Call<'_> {
    async fn compact(&self, gate: &Gate, strategy: &str) -> Result<()> {
        let mut controls = self.controls.clone();
        controls.gate = gate.clone();
        let catalog = self.catalog.with_controls(&controls);
        let all =
            self.arguments.iter().cloned().chain([("compact_strategy", Some(strategy.into()))]);
        let given =
            all.filter_map(|(name, value)| Some((Some(name.into()), Literal::String(value?))));
        call_procedure(&*catalog, &self.name.database, "compact", given.collect()).await?;
        Ok(())
    }

    /// `period` is the number of commits after which a full compaction is due.
    async fn watch(
        &self,
        interval: Duration,
        period: Option<usize>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let stop = futures::FutureExt::shared(stop);
        let mut fully_compacted = 0;
        loop {
            let gate = Gate::default();
            let round = async {
                let Some(period) = period else { return self.compact(&gate, "minor").await };
                let History(snapshots) = History::of(self.catalog, self.name).await?;
                let writes =
                    snapshots.iter().filter(|it| it.id > fully_compacted && it.changes_rows());
                let has_lost_count =
                    snapshots.first().is_some_and(|it| it.id > fully_compacted + 1);
                if writes.count() < period && !has_lost_count {
                    return self.compact(&gate, "minor").await;
                }
                self.compact(&gate, "full").await?;
                fully_compacted = snapshots.last().map_or(0, |newest| newest.id);
                Ok(())
            };
            match gate.unless_stopped(round, stop.clone()).await {
                None => return Ok(()),
                Some(Ok(())) => {}
                Some(Err(error)) if error.downcast_ref().is_some_and(may_pass) => {
                    tracing::warn!("{error:#}; trying again")
                }
                Some(Err(error)) => return Err(error),
            }
            if unless_stopped(tokio::time::sleep(interval), stop.clone()).await.is_none() {
                return Ok(());
            }
        }
    }
}

/// Whether a watch should try again in its next round.
pub(crate) fn may_pass(error: &paimon_core::Error) -> bool {
    matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Storage | ErrorKind::OutcomeUnknown)
}
