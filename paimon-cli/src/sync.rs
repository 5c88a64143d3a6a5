//! `paimon sync`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ArgAction;
use paimon_cdc::{ComputedColumn, SyncJob, SyncProgress, SyncRequest, TablePattern, TypeMapping};

use crate::flags::{self, CatalogFlags, key_and_value};
use crate::output::{announce, counted};
use crate::progress::{self, Progress};
use crate::{log, signals};

const EXAMPLES: &str = "\
Examples:
  paimon sync postgres://app@db/shop --warehouse s3://lake --database shop
  paimon sync mysql://app@db/shop --database shop --including_tables 'order.*' --commit-interval 1s
  paimon sync kafka://broker:9092/shop.events --format debezium-json --database shop
  paimon sync postgres://app@db/shop --once

It creates the tables, copies what is there, and follows the changes until it is stopped.
Run again, it goes on where it left off.";

/// How often the state is written to a log, where there is no terminal to show it.
const BETWEEN_LINES: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A URL that starts with postgres://, mysql:// or kafka://
    source: String,
    /// The database to fill [default: the source's]
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// End after catching up with the moment of the start
    #[arg(long)]
    once: bool,
    /// How often to commit
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = flags::duration)]
    commit_interval: Duration,
    /// What Kafka's events look like: debezium-json, debezium-avro, canal-json or maxwell-json
    #[arg(long)]
    format: Option<String>,
    /// Add Kafka's bad events to this file and go on, instead of stopping their tables
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// An option of the source's client; also spelled --postgres_conf, --mysql_conf and --kafka_conf
    #[arg(long = "source_conf", value_name = "KEY=VALUE", value_parser = key_and_value)]
    #[arg(aliases = ["postgres_conf", "mysql_conf", "kafka_conf", "source-conf", "postgres-conf", "mysql-conf", "kafka-conf"])]
    source_conf: Vec<(String, String)>,
    /// A name for this job, if several fill one database from one source
    #[arg(long)]
    name: Option<String>,
    /// Let the first copy replace rows that this job has not written
    #[arg(long)]
    overwrite: bool,
    /// Drop all that this job has created at the source, and end; the lake stays
    #[arg(long, conflicts_with = "once")]
    remove: bool,
    #[command(flatten)]
    names: NameFlags,
    #[command(flatten)]
    shape: ShapeFlags,
    #[command(flatten)]
    catalog: CatalogFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which tables, and their names", rename_all = "snake_case")]
struct NameFlags {
    /// Take only the tables that match, such as 'orders|items_.*'
    #[arg(long, alias = "including-tables", value_name = "REGEX")]
    including_tables: Option<TablePattern>,
    /// Leave out the tables that match
    #[arg(long, alias = "excluding-tables", value_name = "REGEX")]
    excluding_tables: Option<TablePattern>,
    /// Take only the databases that match; in PostgreSQL, the schemas
    #[arg(long, alias = "including-dbs", value_name = "REGEX")]
    including_dbs: Option<TablePattern>,
    /// Leave out the databases that match; in PostgreSQL, the schemas
    #[arg(long, alias = "excluding-dbs", value_name = "REGEX")]
    excluding_dbs: Option<TablePattern>,
    /// Merge all that are taken into this one table
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Merge the tables of one name [default: true for databases, false for schemas]
    #[arg(long, alias = "merge-shards", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    merge_shards: Option<bool>,
    /// The lake's name for one table
    #[arg(long, alias = "table-mapping", value_name = "SOURCE=NAME", value_parser = key_and_value)]
    table_mapping: Vec<(String, String)>,
    /// Put this before each other name
    #[arg(long, alias = "table-prefix", value_name = "TEXT")]
    table_prefix: Option<String>,
    /// Put this after each other name
    #[arg(long, alias = "table-suffix", value_name = "TEXT")]
    table_suffix: Option<String>,
    /// The prefix for one database or schema
    #[arg(long, alias = "table-prefix-db", value_name = "DB=TEXT", value_parser = key_and_value)]
    table_prefix_db: Vec<(String, String)>,
    /// The suffix for one database or schema
    #[arg(long, alias = "table-suffix-db", value_name = "DB=TEXT", value_parser = key_and_value)]
    table_suffix_db: Vec<(String, String)>,
    /// Succeed even if some tables cannot be followed
    #[arg(long, alias = "ignore-incompatible", value_name = "BOOL", action = ArgAction::Set)]
    #[arg(num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    ignore_incompatible: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Columns, keys and options", rename_all = "snake_case")]
struct ShapeFlags {
    /// The key of each table that has these columns
    #[arg(long, aliases = ["primary-keys", "primary-key"], value_name = "COLS", value_delimiter = ',')]
    primary_keys: Vec<String>,
    /// Give other tables the source's key
    #[arg(long, alias = "sync-primary-keys-from-source-schema", value_name = "BOOL")]
    #[arg(action = ArgAction::Set, default_value = "true")]
    sync_primary_keys_from_source_schema: bool,
    /// The partition columns of each table that has them
    #[arg(long, aliases = ["partition-keys", "partition-by"], value_name = "COLS", value_delimiter = ',')]
    partition_keys: Vec<String>,
    /// The partition columns of one table
    #[arg(long, alias = "multiple-table-partition-keys", value_name = "TABLE=COLS", value_parser = key_and_value)]
    multiple_table_partition_keys: Vec<(String, String)>,
    /// A column to add, such as 'day=date_format(created,yyyy-MM-dd)'
    #[arg(long, alias = "computed-column", value_name = "NAME=CALL")]
    computed_column: Vec<ComputedColumn>,
    /// Columns to add, such as table_name,op_ts
    #[arg(long, alias = "metadata-column", value_name = "NAMES", value_delimiter = ',')]
    metadata_column: Vec<String>,
    /// Put this before their names
    #[arg(long, alias = "metadata-column-prefix", value_name = "TEXT")]
    metadata_column_prefix: Option<String>,
    /// Changes to how types are mapped, such as to-nullable,char-to-string
    #[arg(long, alias = "type-mapping", value_name = "MODES", value_delimiter = ',')]
    type_mapping: Vec<TypeMapping>,
    /// An option of the tables, such as bucket=4
    #[arg(long, alias = "table-conf", value_name = "KEY=VALUE", value_parser = key_and_value)]
    table_conf: Vec<(String, String)>,
}

impl NameFlags {
    fn apply(self, request: &mut SyncRequest) {
        request.including_tables = self.including_tables;
        request.excluding_tables = self.excluding_tables;
        request.including_dbs = self.including_dbs;
        request.excluding_dbs = self.excluding_dbs;
        request.table = self.table;
        request.merge_shards = self.merge_shards;
        request.table_mapping.extend(self.table_mapping);
        request.table_prefix.extend(self.table_prefix);
        request.table_suffix.extend(self.table_suffix);
        request.table_prefix_db.extend(self.table_prefix_db);
        request.table_suffix_db.extend(self.table_suffix_db);
        request.ignore_incompatible = self.ignore_incompatible;
    }
}

impl ShapeFlags {
    fn apply(self, request: &mut SyncRequest) {
        request.primary_keys = self.primary_keys;
        request.sync_primary_keys_from_source_schema = self.sync_primary_keys_from_source_schema;
        request.partition_keys = self.partition_keys;
        for (table, columns) in self.multiple_table_partition_keys {
            let columns = columns.split(',').map(|name| name.trim().to_owned());
            request.multiple_table_partition_keys.insert(table, columns.collect());
        }
        request.computed_columns = self.computed_column;
        request.metadata_columns = self.metadata_column;
        request.metadata_column_prefix.extend(self.metadata_column_prefix);
        request.type_mapping = self.type_mapping;
        request.table_conf.extend(self.table_conf);
    }
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let mut request = SyncRequest::new(arguments.source);
    request.database = arguments.database;
    request.once = arguments.once;
    request.commit_interval = arguments.commit_interval;
    request.format = arguments.format;
    request.rejects = arguments.rejects;
    request.source_conf.extend(arguments.source_conf);
    request.name = arguments.name;
    request.overwrite = arguments.overwrite;
    arguments.names.apply(&mut request);
    arguments.shape.apply(&mut request);
    let job = SyncJob::new(arguments.catalog.open().await?, request)?;
    if arguments.remove {
        let removed = job.remove().await?;
        announce(match removed.is_empty() {
            true => "The source has nothing of this job".into(),
            false => format!("Removed {}", removed.join(", ")),
        });
        return Ok(());
    }

    let (database, spinner) = (job.database().to_owned(), Progress::spinner("Syncing"));
    let (is_logged, mut last_line) = (!io::stderr().is_terminal(), None::<(Instant, bool)>);
    let show = |now: SyncProgress| {
        let is_copying = now.copy.is_some();
        let (done, all) = now.copy.map_or((0, 0), |copy| (copy.rows, copy.estimated_rows));
        progress::advance(done, all);
        progress::say(|| state(&now));
        let is_news = last_line.is_none_or(|(time, was_copying)| {
            time.elapsed() >= BETWEEN_LINES || was_copying && !is_copying
        });
        if is_logged && is_news && (is_copying || now.lag.is_some()) {
            log::line(&format!("{database}: {}", state(&now)));
            last_line = Some((Instant::now(), is_copying));
        }
    };
    let end = job.run(signals::stop_request()?, show).await?;
    drop(spinner);
    announce(format!(
        "Synced {} of {database}: copied {}, applied {}",
        counted(end.tables as u64, "table"),
        counted(end.copied_rows, "row"),
        counted(end.changes, "change")
    ));
    Ok(())
}

fn state(now: &SyncProgress) -> String {
    let mut text = match (now.copy, now.lag) {
        (Some(copy), _) => format!(
            "copying, {} of {} done, {}",
            copy.finished_tables,
            counted(copy.tables as u64, "table"),
            counted(copy.rows, "row")
        ),
        (None, Some(lag)) => format!(
            "following {}, {}, lag {:.1} s",
            counted(now.tables as u64, "table"),
            counted(now.changes, "change"),
            lag.as_secs_f64()
        ),
        (None, None) => "starting".into(),
    };
    if !now.stopped.is_empty() {
        text += &format!("; stopped: {}", Vec::from_iter(now.stopped.keys().cloned()).join(", "));
    }
    text
}
