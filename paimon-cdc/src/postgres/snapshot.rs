//! Reads tables as they are at one position of the log, over several connections.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use paimon_core::RowKind;
use parking_lot::Mutex;
use postgres_protocol::escape::{escape_identifier, escape_literal};

use super::Server;
use super::catalog::{self, Listed, oid_array};
use super::connection::Connection;
use super::definition::Definition;
use super::login::Purpose;
use super::objects::create_slot;
use super::wire::{Fields, Lsn, Refusal};
use crate::sync::{Copier, CopyAgain, CopyRows, TableId, copy_workers};

/// A smaller table is not worth a second connection.
const PART_PAGES: u64 = 2048;

pub(super) struct Snapshot {
    server: Arc<Server>,
    pub position: Lsn,
    /// The statements that begin a transaction in it.
    begin: String,
    /// The snapshot lasts as long as this.
    exporter: Connection,
    idle: Mutex<Vec<Connection>>,
    tables: HashMap<TableId, Planned>,
}

struct Planned {
    listed: Listed,
    definition: Definition,
    /// Of its largest file, and of all.
    pages: (u64, u64),
}

impl Snapshot {
    pub(super) async fn take(server: &Arc<Server>) -> Result<Self> {
        let mut exporter = server.address.connect(Purpose::Replication).await?;
        let slot = format!("{}_copy_{:08x}", server.name, uuid::Uuid::new_v4().as_fields().0);
        let definition = format!("{slot} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT");
        let (position, name) = create_slot(&mut exporter, &definition).await?;
        let begin = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {};",
            escape_literal(&name)
        );
        Ok(Self {
            server: server.clone(),
            position,
            begin,
            exporter,
            idle: Mutex::default(),
            tables: HashMap::new(),
        })
    }

    async fn connection(&self) -> Result<Connection> {
        let idle = self.idle.lock().pop();
        match idle {
            Some(connection) => Ok(connection),
            None => self.server.address.connect(Purpose::Statements).await,
        }
    }

    pub(super) async fn list(&self, oids: &[u32]) -> Result<Vec<Listed>> {
        let mut connection = self.connection().await?;
        connection.run(&self.begin).await?;
        let tables = catalog::list(&mut connection, &self.server, Some(oids)).await?;
        connection.run("COMMIT").await?;
        self.idle.lock().push(connection);
        Ok(tables)
    }

    /// Adds a table to read, and makes text of the columns whose values need it.
    pub(super) async fn plan(
        &mut self,
        id: TableId,
        listed: Listed,
        definition: &mut Definition,
    ) -> Result<()> {
        let oids = oid_array(&Vec::from_iter(listed.parts.iter().map(|part| part.oid)));
        let pages = "pg_relation_size(part) / current_setting('block_size')::int";
        let sizes = format!(
            "(SELECT max({pages}) AS most, sum({pages}) AS total FROM unnest({oids}) part) sizes"
        );
        let mut doubtful = Vec::new();
        let mut asked = String::from("most, total");
        let forms = definition.forms(self.server.all_as_text());
        for (column, form) in definition.columns.iter_mut().zip(forms) {
            if let Some(overflow) =
                form.overflow(&format!("source.{}", escape_identifier(&column.name)))
            {
                asked +=
                    &format!(", EXISTS (SELECT FROM {} source WHERE {overflow})", from(&listed));
                doubtful.push(column);
            }
        }
        let mut connection = self.connection().await?;
        // What makes this fail makes the table's own read fail too, which says why.
        let row =
            connection.run(&format!("{} SELECT {asked} FROM {sizes}; COMMIT", self.begin)).await;
        self.idle.lock().extend(row.is_ok().then_some(connection));
        let mut row = row.unwrap_or_default().into_iter();
        let mut count = || row.next().and_then(|count| count.parse().ok()).unwrap_or(0);
        let pages = (count(), count());
        doubtful
            .into_iter()
            .zip(row)
            .for_each(|(column, overflows)| column.is_text = overflows == "t");
        self.tables.insert(id, Planned { listed, definition: definition.clone(), pages });
        Ok(())
    }

    pub(super) async fn close(self) {
        let all = self.idle.into_inner().into_iter().chain([self.exporter]);
        futures::future::join_all(all.map(Connection::close)).await;
    }

    fn query(&self, id: TableId, table: &Planned, part: usize) -> String {
        let (parts, part) = (self.parts(id) as u64, part as u64);
        let edge = |part: u64| format!("'({},0)'::tid", table.pages.0 * part / parts);
        let from_edge = (part > 0).then(|| format!(" AND ctid >= {}", edge(part)));
        let to_edge = (part + 1 < parts).then(|| format!(" AND ctid < {}", edge(part + 1)));
        let names = table.definition.columns.iter().map(|column| escape_identifier(&column.name));
        format!(
            "{} SELECT {} FROM {} WHERE true{}",
            self.begin,
            Vec::from_iter(names).join(", "),
            from(&table.listed),
            String::from_iter(from_edge.into_iter().chain(to_edge))
        )
    }
}

fn from(table: &Listed) -> String {
    format!("{}{}", if table.is_partitioned { "" } else { "ONLY " }, table.quoted())
}

#[async_trait]
impl Copier for Snapshot {
    fn parts(&self, id: TableId) -> usize {
        // Older servers would read the whole table for each range.
        let table = self.tables.get(&id).filter(|_| self.server.version >= 14);
        table.map_or(1, |table| {
            (table.pages.1 / PART_PAGES).clamp(1, copy_workers() as u64) as usize
        })
    }

    fn estimated_rows(&self, id: TableId) -> u64 {
        self.tables.get(&id).map_or(0, |table| {
            match table.listed.parts.iter().map(|part| part.rows).sum() {
                0 => table.pages.1 * 50,
                counted => counted,
            }
        })
    }

    async fn read(&self, id: TableId, part: usize, into: &mut CopyRows) -> Result<()> {
        let table = self.tables.get(&id).context("it is not in the snapshot")?;
        let needs = table.listed.needs(&self.server)?;
        ensure!(needs.is_empty(), "as a superuser, run: {}", needs.join("\n"));
        ensure!(
            table.listed.parts.iter().all(|part| !part.is_foreign),
            "one of its partitions is a foreign table"
        );
        let (definition, mut connection) = (&table.definition, self.connection().await?);
        let forms = definition.forms(self.server.all_as_text());
        connection.begin(&self.query(id, table, part)).await?;
        into.rows.set_time(chrono::Utc::now().timestamp_millis());
        let mut is_done = false;
        while !is_done {
            let rows = &mut into.rows;
            let read = connection.read_until(|tag, mut fields| {
                match tag {
                    b'D' => {
                        fields.short()?;
                        for (index, form) in forms.iter().enumerate() {
                            if let Err(misfit) = form.push(fields.value()?, rows, index) {
                                bail!("column `{}`: {misfit}", definition.columns[index].name);
                            }
                        }
                        rows.end(RowKind::Insert);
                    }
                    b'T' => ensure!(has_columns(fields, definition)?, CopyAgain),
                    _ => {}
                }
                Ok((tag == b'Z' || rows.is_full()).then_some(tag == b'Z'))
            });
            is_done = read.await.map_err(|error| {
                if Refusal::is_of_name(&error) { CopyAgain.into() } else { error }
            })?;
            into.flush().await?;
        }
        // A table that was rewritten after the snapshot looks empty in it. These calls see the present.
        let (oid, parts) = (definition.oid, table.listed.parts.iter());
        let files = format!(
            "SELECT string_agg(pg_relation_filenode(part)::text, ',' ORDER BY part) FROM (SELECT relid::oid AS part \
             FROM pg_partition_tree({oid}) UNION SELECT {oid}::oid) parts \
             WHERE EXISTS (SELECT FROM pg_class WHERE oid = part); COMMIT"
        );
        let is_same = connection.value(&files).await?
            == Vec::from_iter(parts.map(|it| it.file.to_string())).join(",");
        self.idle.lock().push(connection);
        ensure!(is_same, CopyAgain);
        Ok(())
    }
}

/// Whether the names in a query have led to the columns that the snapshot has under them.
fn has_columns(mut description: Fields<'_>, definition: &Definition) -> Result<bool> {
    description.short()?;
    for column in &definition.columns {
        description.text()?;
        let origin = (description.int()?, description.short()?);
        description.bytes(12)?;
        if origin != (definition.oid, column.number) {
            return Ok(false);
        }
    }
    Ok(true)
}
