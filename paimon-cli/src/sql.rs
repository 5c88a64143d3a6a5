//! `paimon sql`

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use futures::FutureExt;
use futures::future::Shared;
use paimon_sql::{Jobs, Outcome, Script, SqlSession, Statement};

use crate::cluster::ClusterFlag;
use crate::flags::CatalogFlags;
use crate::output::{self, Format};
use crate::progress::Progress;
use crate::signals::{self, Cancelled, unless_stopped};
use crate::{script, shell};

const JOB_FAILED: &str = "a streaming INSERT has failed";

const EXAMPLES: &str = "\
Examples:
  paimon sql -c \"CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, name STRING)\"
  paimon sql -c \"INSERT INTO t SELECT * FROM 'names.parquet'\"
  paimon sql --format json -c \"SELECT * FROM t\"
  paimon sql --warehouse ./lake -f daily.sql

With neither -c nor -f, a terminal gets a shell, and other input is run as a script.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// Statements to run, separated by semicolons
    #[arg(short, long, value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    command: Option<String>,
    /// A file of statements to run
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// How to print rows
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    cluster: ClusterFlag,
    #[command(flatten)]
    catalog: CatalogFlags,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { command, file, format, cluster, catalog } = arguments;
    let mut session = SqlSession::new(catalog.open().await?);
    if let Some(cluster) = cluster.connect().await? {
        session.use_cluster(cluster);
    }
    if command.is_none() && file.is_none() && io::stdin().is_terminal() {
        return shell::run(session, format).await;
    }
    let text = command.map_or_else(|| script::read(file.as_deref()), Ok)?;
    let stop = signals::stop_request()?.shared();
    let mut script = Script::new(&text).peekable();
    let (mut is_only, mut jobs) = (true, session.run_inserts_in_background());
    while let Some(statement) = script.next() {
        is_only &= script.peek().is_none();
        let statement = statement?;
        let line = statement.line();
        check(&mut jobs)?;
        match run_statement(&mut session, statement, format, stop.clone(), &mut jobs).await {
            Ok(true) if script.peek().is_some() => {
                bail!("stopped after the statement on line {line}")
            }
            Ok(_) => {}
            // The reader has what it wanted, but later statements may write, and must still run.
            Err(error) if output::is_closed_pipe(&error) => {}
            Err(error) if is_only => return Err(error),
            Err(error) => return Err(error).context(format!("the statement on line {line}")),
        }
    }
    // A streaming job has no other end, and keeps what it has committed.
    unless_stopped(jobs.wait(), stop).await.transpose()?;
    Ok(())
}

/// Reports a streaming `INSERT` that has failed meanwhile.
pub(crate) fn check(jobs: &mut Jobs) -> Result<()> {
    jobs.failure().now_or_never().map_or(Ok(()), |error| Err(error).context(JOB_FAILED))
}

/// Runs a statement and prints its outcome. It says whether `stop` came too late to cancel it.
pub(crate) async fn run_statement(
    session: &mut SqlSession,
    statement: Statement,
    format: Format,
    stop: Shared<impl Future<Output = ()>>,
    jobs: &mut Jobs,
) -> Result<bool> {
    let (_progress, out) = (Progress::spinner("Running"), &mut output::stdout());
    // A streaming job has no other end, and keeps what it has committed.
    let stopped = if session.is_streaming() { Ok(true) } else { Err(Cancelled.into()) };
    let Some(outcome) = session.execute_until(statement, stop.clone()).await? else {
        return stopped;
    };
    match outcome {
        Outcome::Rows(rows) => {
            let rows = session.in_time_zone(rows)?;
            let is_endless = rows.is_unbounded();
            let printed = async {
                tokio::select! {
                    printed = output::print(rows, format, out) => printed,
                    error = jobs.failure(), if is_endless => Err(error).context(JOB_FAILED),
                }
            };
            match unless_stopped(printed, stop.clone()).await {
                Some(printed) => printed?,
                None => return stopped,
            }
            out.flush()?;
        }
        _ if format != Format::Table => {}
        Outcome::Report(report) if report.num_columns() > 0 => {
            let printed = output::print(report.into(), format, out).await;
            output::after_the_fact(printed.and_then(|()| Ok(out.flush()?)));
        }
        Outcome::Written(rows) => output::announce(format!("OK, {}", output::counted(rows, "row"))),
        Outcome::Started => output::announce("OK, running in the background"),
        _ => output::announce("OK"),
    }
    Ok(stop.now_or_never().is_some())
}
