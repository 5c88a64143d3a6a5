//! DataFusion, through the SQL session that `paimon sql` runs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use arrow::datatypes::SchemaRef;
use paimon_core::{Table, WriteMode, open_catalog};
use paimon_sql::SqlSession;
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::staging::{change_batch, has_kinds, parquet_file};
use super::{Reader, Writer};
use crate::query::{quote, quote_pairs};
use crate::table::Partition;
use crate::value::batch_rows;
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

    /// The columns of a query that has rows.
    pub fn schema_of(&self, sql: &str) -> Result<SchemaRef> {
        let batches = self.runtime.block_on(self.session.lock().run(sql))?;
        Ok(batches.first().context("the query has no rows")?.schema())
    }

    /// Fails if a level's files overlap, or the levels are out of sequence order.
    pub fn check(&self, table: &Location) -> Result<()> {
        let faults = self.sql(&format!("CALL sys.check('default.{}')", table.name))?;
        anyhow::ensure!(faults.is_empty(), "{faults:?}");
        Ok(())
    }

    fn run(&self, sql: &str, each: &mut dyn FnMut(Row)) -> Result<()> {
        for batch in self.runtime.block_on(self.session.lock().run(sql))? {
            batch_rows(&batch)?.into_iter().for_each(&mut *each);
        }
        Ok(())
    }

    fn insert(&self, table: &Location, verb: &str, at: &Partition, rows: &[Change]) -> Result<()> {
        let file = parquet_file(table, rows)?;
        let mut sql = format!("INSERT {verb} {}", table.name);
        if !at.is_empty() {
            let fixed = at.iter().map(|(name, value)| format!("{name} = {}", quote(value)));
            sql += &format!(" PARTITION ({})", fixed.collect::<Vec<_>>().join(", "));
        }
        let names = table.definition.schema.fields.iter().map(|field| field.name.as_str());
        let free = names.filter(|name| !at.contains_key(*name)).collect::<Vec<_>>().join(", ");
        self.sql(&format!("{sql} SELECT {free} FROM {}", quote(&file.path().to_string_lossy())))
            .map(drop)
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

impl Writer for DataFusion {
    fn apply(&self, table: &Location, action: &Action) -> Result<()> {
        let name = &table.name;
        let sql = match action {
            Action::Create => create_table(table),
            Action::Write(rows) if !has_kinds(rows) => {
                return self.insert(table, "INTO", &Partition::new(), rows);
            }
            Action::Write(changes) => return self.write_changes(table, changes),
            Action::Overwrite(at, rows) => return self.insert(table, "OVERWRITE", at, rows),
            _ if let Some(statement) = action.statement(name) => statement,
            _ => {
                let (procedure, arguments) = action.procedure().context("it is no procedure")?;
                let arguments =
                    arguments.iter().map(|(name, value)| format!(", `{name}` => {value}"));
                format!(
                    "CALL sys.{procedure}(`table` => 'default.{name}'{})",
                    String::from_iter(arguments)
                )
            }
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
