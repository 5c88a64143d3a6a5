//! `paimon tail`

use std::io::Write;

use anyhow::Result;
use futures::TryStreamExt;
use paimon_core::{Identifier, Patience, StreamEvent, StreamRequest};

use crate::flags::{CatalogFlags, key_and_value, table_name};
use crate::output::{self, Format};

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
    #[arg(value_name = "DB.TABLE", value_parser = table_name)]
    table: Identifier,
    /// Store progress under this name, and resume from it
    #[arg(long, value_name = "NAME")]
    consumer_id: Option<String>,
    /// A table option for this read, such as scan.snapshot-id=3
    #[arg(short = 'o', long = "option", id = "option", value_name = "KEY=VALUE", value_parser = key_and_value)]
    options: Vec<(String, String)>,
    /// Stop when there is nothing more to read
    #[arg(long)]
    no_follow: bool,
    #[command(flatten)]
    catalog: CatalogFlags,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { table, consumer_id, options, no_follow, catalog } = arguments;
    let table = catalog.open().await?.table(&table).await?;
    let mut request = StreamRequest::default();
    request.patience = Patience::unlimited();
    // Java's ten seconds are too long for someone who is watching.
    if !table.schema().options.contains_key(INTERVAL) {
        request.options.insert(INTERVAL.into(), "500 ms".into());
    }
    request.options.extend(options);
    request.options.extend(consumer_id.map(|id| ("consumer-id".into(), id)));

    let mut events = table.stream(request).await?;
    let mut out = output::stdout();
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
