//! `paimon import`

mod columns;
mod flags;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::{Result, anyhow};
use paimon_core::{Catalog, Controls, Field, Identifier, TableAddress, Write, WriteRequest};
use paimon_files::{InputFile, TableDefinition, files_at};

use crate::flags::{CatalogFlags, TableFlags, ensure_database, if_found, table_name};
use crate::output::{after_the_fact, announce, counted};
use crate::progress::Progress;
use crate::signals::{self, Cancelled};
use flags::FileFlags;

const BATCH_ROWS: usize = 16_384;

const EXAMPLES: &str = "\
Examples:
  paimon import shop.orders orders.csv --primary-key id
  paimon import shop.daily orders.csv --primary-key dt,id --partition-by dt --table_conf bucket=2
  paimon import shop.prices prices.csv --date-order dmy --null n/a --text sku

A missing table is created, with types that hold every value. Columns match by name.
A value that is ambiguous or does not fit stops the import, and nothing is committed.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The table to load
    #[arg(value_name = "DB.TABLE", value_parser = table_name)]
    table: Identifier,
    /// Parquet, CSV or JSON Lines files, or folders of them; of two rows with one key, the later wins
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Leave out the columns that the table lacks
    #[arg(long)]
    ignore_extra_columns: bool,
    /// Let an upsert erase the stored values of columns that a file lacks
    #[arg(long)]
    allow_missing_columns: bool,
    #[command(flatten)]
    definition: TableFlags,
    /// Columns to create as text, whatever they look like
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "A new table")]
    text: Vec<String>,
    #[command(flatten)]
    spelling: FileFlags,
    #[command(flatten)]
    catalog: CatalogFlags,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        table: name,
        files,
        ignore_extra_columns,
        allow_missing_columns,
        definition,
        text,
        spelling,
        catalog,
    } = arguments;
    let (controls, definition) = (Controls::default(), TableDefinition::from(definition));
    let catalog = catalog.open().await?.with_controls(&controls);
    let existing = if_found(catalog.table(&name).await)?;
    if let Some(table) = &existing {
        definition.check(&name, table.schema())?;
    }
    let files = files.iter().map(|path| files_at(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let (done, total) =
        (Arc::new(AtomicU64::new(0)), files.iter().map(|path| spelling.work(path)).sum());
    let progress = Progress::bar("Importing", done.clone(), total);
    let mut options = spelling.options();
    options.bytes_read = done;
    options.shows_absent_keys = existing.is_some();
    let open = move || {
        let open = |path: PathBuf| {
            Ok(InputFile::open(path.clone(), spelling.format(&path)?, options.clone())?)
        };
        files.into_iter().map(open).collect()
    };
    let sources: Result<Vec<InputFile>> = tokio::task::spawn_blocking(open).await?;
    let sources = sources?;
    let schema = match &existing {
        Some(table) => table.schema().clone(),
        None => columns::of_new_table(&sources, &definition, &text)?,
    };
    let targets =
        sources.iter().map(|source| columns::targets(source, &schema, ignore_extra_columns));
    let targets = targets.collect::<Result<Vec<_>>>()?;

    let (stop, file_count) = (signals::stop_request()?, sources.len() as u64);
    let has_new_database = existing.is_none() && ensure_database(&*catalog, &name.database).await?;
    let load = async {
        let mut request = WriteRequest::default();
        request.allow_missing_columns = allow_missing_columns;
        let address = match &existing {
            Some(table) => TableAddress::Open(table.clone()),
            None => {
                request.primary_key = schema.primary_keys.clone();
                request.partition_by = schema.partition_keys.clone();
                request.options = schema.options.clone();
                TableAddress::Named(catalog.clone(), name.clone())
            }
        };
        let mut write = address.begin_write(&schema.to_arrow(), request).await?;
        if let Err(error) = feed(&mut write, sources.into_iter().zip(targets).collect()).await {
            write
                .abort()
                .await
                .unwrap_or_else(|error| tracing::warn!("files were left behind: {error}"));
            return Err(error);
        }
        drop(progress);
        let _progress = Progress::spinner("Committing");
        Ok(write.commit().await?.rows)
    };
    let rows =
        controls.gate.unless_stopped(load, stop).await.unwrap_or_else(|| Err(Cancelled.into()));
    if rows.is_err() && has_new_database {
        // This is refused if anyone has put a table into it.
        let _ = catalog.drop_database(&name.database, false).await;
    }
    let rows = counted(rows?, "row");
    if existing.is_none() {
        after_the_fact(announce_columns(&*catalog, &name).await);
    }
    announce(format!("Imported {rows} from {} into {name}", counted(file_count, "file")));
    Ok(())
}

async fn announce_columns(catalog: &dyn Catalog, name: &Identifier) -> Result<()> {
    let column = |field: &Field| format!("{} {}", field.name, field.data_type.kind);
    let columns = Vec::from_iter(catalog.table(name).await?.schema().fields.iter().map(column));
    announce(format!("Created {name} ({})", columns.join(", ")));
    Ok(())
}

/// Reads on one thread while the write sorts and encodes on the others.
async fn feed(write: &mut Write, files: Vec<(InputFile, Vec<Option<Field>>)>) -> Result<()> {
    let (sender, mut batches) = tokio::sync::mpsc::channel(4);
    let paths = Vec::from_iter(files.iter().map(|(file, _)| file.path().to_owned()));
    let reader = tokio::task::spawn_blocking(move || {
        let mut wanted = files.iter().enumerate().take_while(|_| !sender.is_closed());
        wanted.try_for_each(|(number, (file, targets))| {
            file.read(targets, BATCH_ROWS, &mut |batch| {
                sender.blocking_send((number, batch)).is_ok()
            })
        })
    });
    while let Some((number, batch)) = batches.recv().await {
        write.write(batch).await.map_err(|error| {
            let error = error
                .to_string()
                .replace("set `allow_missing_columns`", "give --allow-missing-columns");
            anyhow!("file '{}': {error}", paths[number].display())
        })?;
    }
    Ok(reader.await??)
}
