//! `paimon refresh`

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures::FutureExt;
use paimon_core::{Catalog, Gate, Identifier};
use paimon_sql::{Refresh, SqlSession};

use crate::compact::may_pass;
use crate::flags::{CatalogFlags, table_name};
use crate::output::{announce, counted};
use crate::signals::{self, Cancelled, unless_stopped};

/// How often a watch looks for new tables, and tries one that failed.
const SURVEY: Duration = Duration::from_secs(10);
/// Two looks within a table's freshness leave half of it for the refresh itself.
const LOOKS_PER_FRESHNESS: u32 = 2;

const EXAMPLES: &str = "\
Examples:
  paimon refresh
  paimon refresh shop.daily_totals --watch

The tables that one is built on are refreshed before it.
A table is left alone while it is suspended, or while none of its sources has changed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The materialized tables [default: all in the catalog]
    #[arg(value_name = "DB.TABLE", value_parser = table_name)]
    tables: Vec<Identifier>,
    /// Keep each within its freshness, until Ctrl-C or SIGTERM
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    catalog: CatalogFlags,
}

pub(crate) async fn run(Arguments { tables, watch, catalog }: Arguments) -> Result<()> {
    let (catalog, stop) = (catalog.open().await?, signals::stop_request()?.shared());
    let mut session = SqlSession::new(catalog.clone());
    let mut due: HashMap<Identifier, Instant> = HashMap::new();
    let mut names = if tables.is_empty() { all_tables(&*catalog).await? } else { tables.clone() };
    let (mut is_first_round, mut surveyed, mut failures) = (true, Instant::now(), 0);
    loop {
        for name in &names {
            let started = Instant::now();
            if due.get(name).is_some_and(|due| *due > started || !watch) {
                continue;
            }
            let gate = Gate::default();
            let refreshed = session.refresh_behind(gate.clone(), name);
            let pause = match gate.unless_stopped(refreshed, stop.clone()).await {
                None if watch => return Ok(()),
                None => return Err(Cancelled.into()),
                Some(Ok(Some(refresh))) => {
                    // Those that it is built on have had their turn with it.
                    for (name, first) in &refresh.upstream {
                        report(name, first, is_first_round && !due.contains_key(name));
                        due.insert(name.clone(), started + first.freshness / LOOKS_PER_FRESHNESS);
                    }
                    warn_if_slow(name, &refresh, started);
                    report(name, &refresh, is_first_round);
                    refresh.freshness / LOOKS_PER_FRESHNESS
                }
                Some(Ok(None)) if tables.is_empty() => SURVEY,
                Some(Ok(None)) => bail!("{name} is not a materialized table"),
                Some(Err(error))
                    if is_first_round && !tables.is_empty() && !(watch && may_pass(&error)) =>
                {
                    return Err(error.into());
                }
                Some(Err(error)) => {
                    tracing::warn!("{name} was not refreshed: {error}");
                    failures += 1;
                    SURVEY
                }
            };
            due.insert(name.clone(), started + pause);
        }
        if !watch {
            ensure!(failures == 0, "{} could not be refreshed", counted(failures, "table"));
            return Ok(());
        }
        let next = names
            .iter()
            .filter_map(|name| due.get(name))
            .copied()
            .fold(Instant::now() + SURVEY, Instant::min);
        if unless_stopped(tokio::time::sleep_until(next.into()), stop.clone()).await.is_none() {
            return Ok(());
        }
        is_first_round = false;
        if tables.is_empty() && surveyed.elapsed() >= SURVEY {
            let found = all_tables(&*catalog).await.inspect_err(|error| tracing::warn!("{error}"));
            (names, surveyed) = (found.unwrap_or(names), Instant::now());
        }
    }
}

fn warn_if_slow(name: &Identifier, refresh: &Refresh, started: Instant) {
    let took = started.elapsed();
    if took > refresh.freshness / LOOKS_PER_FRESHNESS {
        tracing::warn!(
            "refreshing {name} takes {took:.1?}, too long for a freshness of {:?}",
            refresh.freshness
        );
    }
}

fn report(name: &Identifier, refresh: &Refresh, is_first_round: bool) {
    match refresh.rows.map(|rows| counted(rows, "row")) {
        Some(rows) => announce(match &refresh.full_because {
            Some(reason) => format!("Refreshed {name} in full, because {reason}: {rows}"),
            None => format!("Refreshed {name} incrementally: {rows}"),
        }),
        None if !is_first_round => {}
        None if refresh.is_suspended => announce(format!("{name} is suspended")),
        None => announce(format!("{name} is up to date")),
    }
}

async fn all_tables(catalog: &dyn Catalog) -> Result<Vec<Identifier>> {
    let mut names = Vec::new();
    for database in catalog.list_databases().await? {
        let tables = catalog.list_tables(&database).await?;
        names.extend(tables.into_iter().map(|table| Identifier::new(&database, table)));
    }
    Ok(names)
}
