//! `paimon sql`

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use paimon_datafusion::{Outcome, Script, SqlSession, Statement};

use crate::output::{self, Format};
use crate::script;

const EXAMPLES: &str = "\
Examples:
  paimon sql -c \"CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, name STRING)\"
  paimon sql -c \"INSERT INTO t SELECT * FROM 'names.parquet'\"
  paimon sql --format json -c \"SELECT * FROM t\"
  paimon sql --warehouse /data/lake -f daily.sql

With neither -c nor -f, statements are read from standard input.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The folder that holds the databases
    #[arg(long, value_name = "DIR", default_value = "./warehouse")]
    warehouse: String,
    /// Statements to run, separated by semicolons
    #[arg(short, long, value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    command: Option<String>,
    /// A file of statements to run
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// How to print rows
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { warehouse, command, file, format } = arguments;
    if command.is_none() && file.is_none() && io::stdin().is_terminal() {
        writeln!(io::stderr(), "Type statements, then Ctrl-D to run them.")?;
    }
    let text = command.map_or_else(|| script::read(file.as_deref()), Ok)?;
    let catalog = paimon_core::open_catalog(BTreeMap::from([("warehouse".into(), warehouse)]));
    let mut session = SqlSession::new(catalog.await?);
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut script = Script::new(&text).peekable();
    let mut is_only = true;
    while let Some(statement) = script.next() {
        is_only &= script.peek().is_none();
        let statement = statement?;
        let line = statement.line();
        let printed = run_statement(&mut session, statement, format, &mut out).await;
        match printed.and_then(|()| Ok(out.flush()?)) {
            Ok(()) => {}
            // The reader has what it wanted, but later statements may write, and must still run.
            Err(error) if is_closed_pipe(&error) => {}
            Err(error) if is_only => return Err(error),
            Err(error) => return Err(error).context(format!("the statement on line {line}")),
        }
    }
    Ok(())
}

async fn run_statement(
    session: &mut SqlSession,
    statement: Statement,
    format: Format,
    out: &mut impl Write,
) -> Result<()> {
    match session.execute(statement).await? {
        Outcome::Rows(rows) => output::print(rows, format, out).await,
        _ if format != Format::Table => Ok(()),
        Outcome::Report(report) if report.num_columns() > 0 => {
            output::print(report.into(), format, out).await
        }
        Outcome::Written(rows) => Ok(writeln!(out, "OK, {}", output::row_count(rows))?),
        _ => Ok(writeln!(out, "OK")?),
    }
}

pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
