//! Views of the server's tables whose place in the log is known, taken without a lock.
//!
//! MariaDB names the place. MySQL does not, so there it is only known to lie in a short window.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use futures::future::try_join_all;
use mysql_async::{Conn, Row};

use super::log::Item;
use super::position::Position;
use super::server::{Server, rows_of};
use super::sql::literal;
use crate::sync::outage;

/// How long a commit may stay between the log and the engine, as while it waits for a replica.
const LONGEST_COMMIT: Duration = Duration::from_secs(30);

pub(super) struct Snapshot {
    /// Each is in a transaction that has the savepoint `start`.
    pub connections: Vec<Conn>,
    /// They all see what lies before this.
    pub from: Position,
    /// None sees what lies after this. It has no GTIDs.
    pub to: Position,
}

impl Server {
    pub(super) async fn snapshot(&mut self, connections: usize) -> Result<Snapshot> {
        let (address, is_mariadb) = (self.address.clone(), self.is_mariadb);
        let connect = |_| async {
            let mut connection = address.connect().await?;
            let limit = if is_mariadb { "max_statement_time" } else { "max_execution_time" };
            let setup =
                format!("SET {limit} = 0; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
            rows_of::<Row>(&mut connection, &setup).await?;
            anyhow::Ok(connection)
        };
        let mut connections = try_join_all((0..connections).map(connect)).await?;
        let settled = if is_mariadb { None } else { Some(self.settled().await?) };
        let begin = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
        try_join_all(connections.iter_mut().map(|it| rows_of::<Row>(it, begin))).await?;
        let (from, to) = match settled {
            Some(from) => (from, self.end_of_log().await?),
            None => {
                let mut places = Vec::new();
                for connection in &mut connections {
                    places.push(snapshot_place(connection).await?);
                }
                places.sort_by_key(Position::place);
                let (from, to) =
                    places.first().zip(places.last()).context("it has no connection")?;
                (self.with_gtids(from.clone()).await?, to.clone())
            }
        };
        try_join_all(connections.iter_mut().map(|it| rows_of::<Row>(it, "SAVEPOINT start")))
            .await?;
        Ok(Snapshot { connections, from, to })
    }

    async fn with_gtids(&mut self, place: Position) -> Result<Position> {
        let file = literal(&place.file);
        // The function reads the whole file, which is needless at its end.
        let mut gtids: Option<String> = self.value("SELECT @@gtid_binlog_pos").await?;
        if self.end_of_log().await?.place() != place.place() {
            gtids =
                self.value(&format!("SELECT BINLOG_GTID_POS({file}, {})", place.offset)).await?;
        }
        Ok(Position { gtids: gtids.map(|gtids| gtids.parse()).transpose()?, ..place })
    }

    /// The end of the log, once every transaction before it can be seen.
    ///
    /// MySQL logs a transaction before it commits it. In between, the transaction owns its GTID, or
    /// else counts as an ongoing anonymous one. The GTIDs may reach a little past the offset.
    pub(super) async fn settled(&mut self) -> Result<Position> {
        if self.is_mariadb {
            // Outside a transaction, this is the end of the last one that has committed.
            let place = snapshot_place(self.connection().await?).await?;
            return self.with_gtids(place).await;
        }
        let (mut end, began) = (self.end_of_log().await?, Instant::now());
        let pause = || async {
            if began.elapsed() > LONGEST_COMMIT {
                return Err(outage(anyhow!("a transaction has been committing for 30 seconds")));
            }
            tokio::time::sleep((began.elapsed() / 4).min(Duration::from_millis(100))).await;
            Ok(())
        };
        if self.variable("gtid_mode") != "OFF" {
            let mut owned = self.owned_gtids().await?;
            while !owned.is_empty() {
                pause().await?;
                let still = self.owned_gtids().await?;
                owned.retain(|gtid| still.contains(gtid));
            }
        }
        if self.has_gtids() {
            end.gtids = Some(self.value::<String>("SELECT @@global.gtid_executed").await?.parse()?);
            return Ok(end);
        }
        // Transactions commit in the log's order. So on a server that is never still, it is enough
        // that more have been logged since than are ongoing.
        let (mut log, mut logged_since) = (None, 0);
        for attempt in 0.. {
            let count = "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'";
            let (_, ongoing): (String, u64) = self.value(count).await?;
            if ongoing == 0
                || ongoing < logged_since && self.variable("binlog_order_commits") == "ON"
            {
                break;
            }
            if attempt >= 10 {
                pause().await?;
                let log = match &mut log {
                    Some(log) => log,
                    None => log.insert(self.log(&end, false).await?),
                };
                while logged_since <= ongoing {
                    match log.next().await? {
                        Item::End(_) => logged_since += 1,
                        Item::Idle => break,
                        _ => {}
                    }
                }
            }
        }
        Ok(end)
    }

    /// Each as its number, `#` and its thread's.
    async fn owned_gtids(&mut self) -> Result<Vec<String>> {
        let owned: String = self.value("SELECT @@global.gtid_owned").await?;
        Ok(owned
            .split([':', ','])
            .filter(|part| part.contains('#'))
            .map(|it| it.trim().into())
            .collect())
    }
}

async fn snapshot_place(connection: &mut Conn) -> Result<Position> {
    let status: Vec<(String, String)> =
        rows_of(connection, "SHOW STATUS LIKE 'binlog_snapshot_%'").await?;
    let value = |end| status.iter().find(|(name, _)| name.ends_with(end)).map(|(_, value)| value);
    let (file, offset) =
        value("file").zip(value("position")).context("the server names no position")?;
    Ok(Position { file: file.clone(), offset: offset.parse()?, origin: None, gtids: None })
}
