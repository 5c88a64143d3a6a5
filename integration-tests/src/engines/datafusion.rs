//! DataFusion, through the SQL session that `paimon sql` runs.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, RecordBatch, StringArray};
use paimon_core::{RowKind, Table, WriteMode, open_catalog};
use paimon_datafusion::SqlSession;
use parking_lot::Mutex;
use parquet::arrow::ArrowWriter;
use tokio::runtime::Runtime;

use super::{Reader, Writer};
use crate::query::{quote, quote_pairs};
use crate::table::Partition;
use crate::value::{batch_rows, to_batch};
use crate::{Action, Change, Location, Query, Row};

/// A session on one warehouse.
pub struct DataFusion {
    runtime: Runtime,
    session: Mutex<SqlSession>,
}

impl DataFusion {
    pub fn open(warehouse: &Path) -> Result<Self> {
        Self::with_catalog([("warehouse".to_owned(), warehouse.display().to_string())].into())
    }

    pub fn with_catalog(options: BTreeMap<String, String>) -> Result<Self> {
        let runtime = Runtime::new()?;
        let session = SqlSession::new(runtime.block_on(open_catalog(options))?);
        Ok(Self { runtime, session: Mutex::new(session) })
    }

    /// Runs statements and returns the rows of the last.
    pub fn sql(&self, sql: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.run(sql, &mut |row| rows.push(row))?;
        Ok(rows)
    }

    /// Fails if a level's files overlap, or the levels are out of sequence order.
    pub fn check_levels(&self, table: &Location) -> Result<()> {
        self.sql(&format!("CALL sys.check_levels('default.{}')", table.name)).map(drop)
    }

    fn run(&self, sql: &str, each: &mut dyn FnMut(Row)) -> Result<()> {
        for batch in self.runtime.block_on(self.session.lock().run(sql))? {
            batch_rows(&batch)?.into_iter().for_each(&mut *each);
        }
        Ok(())
    }

    /// Loads the rows from a Parquet file, which holds values that SQL cannot spell.
    fn insert(&self, table: &Location, verb: &str, at: &Partition, rows: &[Change]) -> Result<()> {
        let batch = values(table, rows)?;
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("input.parquet");
        let mut file = ArrowWriter::try_new(File::create(&path)?, batch.schema(), None)?;
        file.write(&batch)?;
        file.close()?;

        let mut sql = format!("INSERT {verb} {}", table.name);
        if !at.is_empty() {
            let fixed = at.iter().map(|(name, value)| format!("{name} = {}", quote(value)));
            sql += &format!(" PARTITION ({})", fixed.collect::<Vec<_>>().join(", "));
        }
        let names = table.definition.schema.fields.iter().map(|field| field.name.as_str());
        let free = names.filter(|name| !at.contains_key(*name)).collect::<Vec<_>>().join(", ");
        self.sql(&format!("{sql} SELECT {free} FROM {}", quote(&path.to_string_lossy()))).map(drop)
    }

    /// SQL has no row kinds, so these go to core directly.
    fn write_changes(&self, table: &Location, changes: &[Change]) -> Result<()> {
        let batch = change_batch(table, changes)?;
        self.runtime.block_on(async {
            let table = Table::open(&table.folder().to_string_lossy(), BTreeMap::new()).await?;
            let mut write = table.begin_write(WriteMode::Append).await?;
            write.write(batch).await?;
            write.commit().await?;
            Ok(())
        })
    }
}

fn values(table: &Location, changes: &[Change]) -> Result<RecordBatch> {
    let rows: Vec<&Row> = changes.iter().map(|(_, row)| row).collect();
    to_batch(&table.definition.schema.to_arrow(), &rows)
}

fn change_batch(table: &Location, changes: &[Change]) -> Result<RecordBatch> {
    let values = values(table, changes)?;
    let kinds = StringArray::from_iter_values(changes.iter().map(|(kind, _)| kind.as_str()));
    let names = table.definition.schema.fields.iter().map(|field| field.name.as_str());
    let columns = names.zip(values.columns().iter().cloned());
    Ok(RecordBatch::try_from_iter(columns.chain([(RowKind::COLUMN, Arc::new(kinds) as ArrayRef)]))?)
}

impl Writer for DataFusion {
    fn apply(&self, table: &Location, action: &Action) -> Result<()> {
        let name = &table.name;
        let call = |procedure: &str, arguments: String| {
            format!("CALL sys.{procedure}(`table` => 'default.{name}'{arguments})")
        };
        let chosen = |argument: &str, partition: &Partition| {
            let pairs: Vec<String> = partition.iter().map(|(k, v)| format!("{k}={v}")).collect();
            let given = !pairs.is_empty();
            if given {
                format!(", {argument} => {}", quote(&pairs.join(",")))
            } else {
                String::new()
            }
        };
        let sql = match action {
            Action::Create => create_table(table),
            Action::Write(rows) if rows.iter().all(|(kind, _)| *kind == RowKind::Insert) => {
                return self.insert(table, "INTO", &Partition::new(), rows);
            }
            Action::Write(changes) => return self.write_changes(table, changes),
            Action::Overwrite(at, rows) => return self.insert(table, "OVERWRITE", at, rows),
            Action::Compact(at) => call("compact", chosen("partitions", at)),
            Action::CompactMinor => call("compact", ", compact_strategy => 'minor'".to_owned()),
            Action::Rescale(buckets, at) => {
                call("rescale", format!(", bucket_num => {buckets}{}", chosen("`partition`", at)))
            }
            Action::Sort(strategy, columns) => call(
                "compact",
                format!(", order_strategy => '{strategy}', order_by => '{}'", columns.join(",")),
            ),
            Action::SetOption(key, value) => {
                format!("ALTER TABLE {name} SET ({} = {})", quote(key), quote(value))
            }
            Action::ResetOption(key) => format!("ALTER TABLE {name} RESET ({})", quote(key)),
            Action::SetDefault(column, value) => format!(
                "CALL sys.alter_column_default_value('default.{name}', '{column}', {})",
                quote(value)
            ),
        };
        self.sql(&sql).map(drop)
    }
}

fn create_table(table: &Location) -> String {
    let schema = &table.definition.schema;
    let mut sql = format!("CREATE TABLE {} ({}", table.name, table.definition.columns);
    if !schema.primary_keys.is_empty() {
        sql += &format!(", PRIMARY KEY ({}) NOT ENFORCED", schema.primary_keys.join(", "));
    }
    sql += ")";
    if !schema.partition_keys.is_empty() {
        sql += &format!(" PARTITIONED BY ({})", schema.partition_keys.join(", "));
    }
    if !schema.options.is_empty() {
        sql += &format!(" WITH ({})", quote_pairs(&schema.options, " = "));
    }
    sql
}

impl Reader for DataFusion {
    fn scan(&self, table: &Location, query: &Query, each: &mut dyn FnMut(Row)) -> Result<()> {
        let mut from = format!("{}{}", table.name, query.suffix);
        if !query.options.is_empty() {
            from += &format!(" /*+ OPTIONS({}) */", quote_pairs(&query.options, " = "));
        }
        self.run(&query.to_sql(&from, |_, _| None), each)
    }

    /// It gathers its partitions as they finish.
    fn keeps_order(&self) -> bool {
        false
    }
}
