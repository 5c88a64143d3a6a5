//! `paimon tail`

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use futures::TryStreamExt;
use paimon_core::{Identifier, StreamEvent, StreamRequest};

use crate::output::{self, Format};
use crate::sql::is_closed_pipe;

const INTERVAL: &str = "continuous.discovery-interval";

const EXAMPLES: &str = "\
Examples:
  paimon tail shop.orders
  paimon tail shop.orders -o scan.mode=latest
  paimon tail shop.orders --consumer-id billing --no-follow";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The table to follow
    #[arg(value_name = "DB.TABLE")]
    table: String,
    /// The folder that holds the databases
    #[arg(long, value_name = "DIR", default_value = "./warehouse")]
    warehouse: String,
    /// Store progress under this name, and resume from it
    #[arg(long, value_name = "NAME")]
    consumer_id: Option<String>,
    /// A table option for this read, such as scan.snapshot-id=3
    #[arg(short, long = "option", value_name = "KEY=VALUE", value_parser = key_and_value)]
    options: Vec<(String, String)>,
    /// Stop when there is nothing more to read
    #[arg(long)]
    no_follow: bool,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    match print_changes(arguments).await {
        Err(error) if is_closed_pipe(&error) => Ok(()),
        other => other,
    }
}

async fn print_changes(arguments: Arguments) -> Result<()> {
    let Arguments { table, warehouse, consumer_id, options, no_follow } = arguments;
    let catalog =
        paimon_core::open_catalog(BTreeMap::from([("warehouse".into(), warehouse)])).await?;
    let (database, table) = table.split_once('.').unwrap_or(("default", &table));
    let table = catalog.table(&Identifier::new(database, table)).await?;
    let mut request = StreamRequest::default();
    // Java's ten seconds are too long for someone who is watching.
    if !table.schema().options.contains_key(INTERVAL) {
        request.options.insert(INTERVAL.into(), "500 ms".into());
    }
    request.options.extend(options);
    request.options.extend(consumer_id.map(|id| ("consumer-id".into(), id)));

    let mut events = table.stream(request).await?;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    while let Some(event) = events.try_next().await? {
        match event {
            StreamEvent::Changes(batch) => {
                output::print(batch.into(), Format::Json, &mut out).await?
            }
            StreamEvent::Checkpoint(checkpoint) => {
                out.flush()?;
                checkpoint.acknowledge().await?;
                if no_follow && checkpoint.is_caught_up() {
                    break;
                }
            }
        }
    }
    Ok(())
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it needs the form KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
