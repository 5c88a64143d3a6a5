//! Reads tables from a snapshot, in ranges of their keys.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value as Queried};
use paimon_core::RowKind;
use paimon_core::foreign::Value;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::address::Address;
use super::copy::Plan;
use super::definition::Kind;
use super::describe::shown;
use super::errors::{Explained, has_code, timely};
use super::position::Position;
use super::server::Server;
use super::sql::{qualified, quoted};
use super::window::identity;
use crate::sync::{Copier, CopyAgain, CopyRows, TableId, copy_workers};

/// Between two ranges the table is let go of, so DDL, and the writers that queue behind it, can pass.
const RANGE_ROWS: u64 = 100_000;
/// The table or a column is gone, or the table is newer than the snapshot.
const ALTERED: [u16; 4] = [1049, 1054, 1146, 1412];

impl Plan {
    /// The first column of the key, if the server can find ranges of it quickly.
    fn range_column(&self) -> Option<String> {
        let column = &self.definition.columns[*self.definition.key_indexes().first()?];
        let is_number =
            matches!(column.kind, Kind::Integer { .. } | Kind::Date | Kind::DateTime(_));
        let is_string = matches!(
            column.kind,
            Kind::Char(_) | Kind::VarChar(_) | Kind::Binary(_) | Kind::VarBinary(_)
        );
        (is_number || is_string && !self.definition.key_has_prefix).then(|| quoted(&column.name))
    }

    pub(super) fn parts(&self) -> usize {
        let ranges = (self.estimated_rows / RANGE_ROWS) as usize + 1;
        self.range_column().map_or(1, |_| ranges.min(copy_workers()))
    }

    fn select(&self) -> String {
        let columns = self.definition.columns.iter().zip(&self.readers);
        let columns =
            Vec::from_iter(columns.map(|(column, reader)| reader.selection(&column.name)));
        format!("SELECT {} FROM {}", columns.join(", "), qualified(&self.name))
    }

    #[inline]
    fn value<'a>(&self, row: &'a Row, index: usize) -> Result<Value<'a>> {
        let value = self.readers[index].queried(row.as_ref(index).unwrap_or(&Queried::NULL));
        value.with_context(|| format!("column `{}`", self.definition.columns[index].name))
    }

    fn values<'a>(&self, row: &'a Row) -> Result<Vec<Value<'a>>> {
        (0..self.readers.len()).map(|index| self.value(row, index)).collect()
    }

    /// Keeps DDL off the table until it is let go of, and fails if some has come first.
    async fn hold(&self, connection: &mut Conn) -> Result<()> {
        let touch = format!("SELECT 1 FROM {} LIMIT 0", qualified(&self.name));
        connection.query_drop(touch).await.explained()?;
        if shown(connection, &self.name).await?.is_none_or(|(now, _)| now != self.shown) {
            bail!(CopyAgain);
        }
        Ok(())
    }
}

/// Where the next range begins.
enum Next {
    Start,
    After(Queried),
    Done,
}

pub(super) struct Scan {
    plan: Plan,
    left_out: HashSet<String>,
    added: Vec<Vec<Value<'static>>>,
    next: tokio::sync::Mutex<Next>,
}

impl Scan {
    pub(super) fn new(
        plan: Plan,
        left_out: HashSet<String>,
        added: Vec<Vec<Value<'static>>>,
    ) -> Self {
        Self { plan, left_out, added, next: Next::Start.into() }
    }

    /// A query and its parameters.
    async fn next_range(&self, connection: &mut Conn) -> Result<Option<(String, Vec<Queried>)>> {
        let (mut next, select) = (self.next.lock().await, self.plan.select());
        let after = match std::mem::replace(&mut *next, Next::Done) {
            Next::Done => return Ok(None),
            Next::Start => None,
            Next::After(value) => Some(value),
        };
        let Some(column) = self.plan.range_column() else { return Ok(Some((select, Vec::new()))) };
        let mut filter = if after.is_some() { format!("{column} > ?") } else { "TRUE".into() };
        let mut bounds = Vec::from_iter(after);
        let table = qualified(&self.plan.name);
        let find =
            format!("SELECT {column} FROM {table} WHERE {filter} ORDER BY 1 LIMIT {RANGE_ROWS}, 1");
        let last: Option<Queried> =
            connection.exec_first(find, bounds.clone()).await.explained()?;
        if let Some(last) = last.filter(|last| !bounds.contains(last)) {
            filter += &format!(" AND {column} <= ?");
            bounds.push(last.clone());
            *next = Next::After(last);
        }
        Ok(Some((format!("{select} WHERE {filter}"), bounds)))
    }

    async fn read(&self, connection: &mut Conn, into: &mut CopyRows) -> Result<()> {
        let (plan, key) = (&self.plan, self.plan.definition.key_indexes());
        loop {
            plan.hold(connection).await?;
            let Some((select, bounds)) = self.next_range(connection).await? else {
                return let_go(connection).await;
            };
            let mut rows = connection.exec_iter(select, bounds).await.explained()?;
            while let Some(row) = rows.next().await.explained()? {
                if !self.left_out.is_empty()
                    && self.left_out.contains(&identity(&key, &plan.values(&row)?))
                {
                    continue;
                }
                for index in 0..plan.readers.len() {
                    into.rows.push(index, &plan.value(&row, index)?);
                }
                into.rows.end(RowKind::Insert);
                if into.rows.is_full() {
                    into.flush().await?;
                }
            }
            let_go(connection).await?;
        }
    }
}

async fn let_go(connection: &mut Conn) -> Result<()> {
    connection.query_drop("ROLLBACK TO start").await.explained()
}

/// The rows that have one of these identities. `None` if the table has been altered.
pub(super) async fn rows_among(
    mut connection: Conn,
    plan: &Plan,
    identities: &HashSet<String>,
) -> Result<Option<Vec<Vec<Value<'static>>>>> {
    let found = async {
        plan.hold(&mut connection).await?;
        let (mut rows, mut found) =
            (connection.exec_iter(plan.select(), ()).await.explained()?, Vec::new());
        while let Some(row) = rows.next().await.explained()? {
            // The copy reports a value that does not fit.
            let values =
                plan.values(&row).ok().filter(|it| identities.contains(&identity(&[], it)));
            found.extend(values.map(|it| it.into_iter().map(Value::into_owned).collect()));
        }
        anyhow::Ok(found)
    };
    match found.await {
        Err(error) if error.is::<CopyAgain>() || has_code(&error, &ALTERED) => Ok(None),
        found => found.map(Some),
    }
}

/// The tables of one snapshot.
pub(super) struct Scans {
    tables: HashMap<TableId, Scan>,
    idle: Mutex<Vec<Conn>>,
    turns: Semaphore,
    address: Arc<Address>,
    position: Position,
}

impl Scans {
    pub(super) fn new(
        tables: HashMap<TableId, Scan>,
        connections: Vec<Conn>,
        address: Arc<Address>,
        position: Position,
    ) -> Self {
        Self {
            tables,
            turns: Semaphore::new(connections.len()),
            idle: connections.into(),
            address,
            position,
        }
    }

    pub(super) async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for connection in idle {
            _ = timely(connection.disconnect()).await;
        }
    }

    /// An engine without snapshots shows later changes too, which the log then brings again. That
    /// does no harm to rows that have a key.
    async fn require_untouched(&self, plan: &Plan) -> Result<()> {
        let mut server = Server::connect(self.address.clone()).await?;
        let end = server.end_of_log().await?;
        let (_, mut since) = server.window(&self.position, &end, &[plan]).await?;
        server.hang_up().await;
        if since.pop().flatten().is_none_or(|changes| !changes.touched.is_empty()) {
            bail!(CopyAgain);
        }
        Ok(())
    }
}

#[async_trait]
impl Copier for Scans {
    fn parts(&self, table: TableId) -> usize {
        self.tables.get(&table).map_or(0, |scan| scan.plan.parts())
    }

    fn estimated_rows(&self, table: TableId) -> u64 {
        self.tables.get(&table).map_or(0, |scan| scan.plan.estimated_rows)
    }

    async fn read(&self, table: TableId, part: usize, into: &mut CopyRows) -> Result<()> {
        let scan = self.tables.get(&table).context("it is not part of the snapshot")?;
        let _turn = self.turns.acquire().await?;
        // A copy that failed has taken its connection with it.
        let Some(mut connection) = self.idle.lock().pop() else { bail!(CopyAgain) };
        into.rows.set_time(chrono::Utc::now().timestamp_millis());
        match scan.read(&mut connection, into).await {
            Err(error) if has_code(&error, &ALTERED) => bail!(CopyAgain),
            read => read?,
        }
        self.idle.lock().push(connection);
        if !scan.plan.definition.has_snapshots && scan.plan.definition.key.is_empty() {
            self.require_untouched(&scan.plan).await?;
        }
        for row in scan.added.iter().filter(|_| part == 0) {
            row.iter().enumerate().for_each(|(index, value)| into.rows.push(index, value));
            into.rows.end(RowKind::Insert);
        }
        Ok(())
    }
}
