//! Java's lock: whoever inserts a table's row holds it, until it is deleted or too old.

use async_trait::async_trait;
use futures::FutureExt;

use super::database::{Database, Dialect, statement};
use crate::catalog::Identifier;
use crate::catalog::locking::Locking;
use crate::error::{ErrorKind, Result};
use crate::storage::{Held, TableLock};

pub(super) const TABLE: (&str, &str) = (
    "SELECT lock_id FROM paimon_distributed_locks WHERE 1 = 0",
    "CREATE TABLE IF NOT EXISTS paimon_distributed_locks (lock_id VARCHAR(255) NOT NULL, \
     acquired_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL, \
     expire_time_seconds BIGINT DEFAULT 0 NOT NULL, PRIMARY KEY (lock_id))",
);

#[derive(Debug)]
pub(super) struct RowLock {
    pub database: Database,
    pub locking: Locking,
    pub catalog_key: String,
    pub table: Identifier,
}

impl RowLock {
    async fn try_insert(&self, id: &str) -> Result<bool> {
        let seconds = self.locking.timeout.as_secs().max(1).to_string();
        // PostgreSQL stores the session's local time, and Java's session has its machine's zone.
        let offset = chrono::Local::now().offset().local_minus_utc().to_string();
        let (expire, insert) = match self.database.dialect {
            Dialect::Postgres => (
                statement(
                    "DELETE FROM paimon_distributed_locks WHERE lock_id = ? AND EXTRACT(EPOCH FROM \
                     (NOW() AT TIME ZONE 'UTC') - acquired_at) + CAST(? AS INT) > expire_time_seconds",
                    &[id, &offset],
                ),
                statement(
                    "INSERT INTO paimon_distributed_locks (lock_id, expire_time_seconds, acquired_at) \
                     VALUES (?, CAST(? AS BIGINT), \
                     (NOW() AT TIME ZONE 'UTC') + CAST(? AS INT) * INTERVAL '1 second')",
                    &[id, &seconds, &offset],
                ),
            ),
            dialect => (
                statement(
                    match dialect {
                        Dialect::MySql => {
                            "DELETE FROM paimon_distributed_locks WHERE lock_id = ? AND \
                             TIMESTAMPDIFF(SECOND, acquired_at, NOW()) > expire_time_seconds"
                        }
                        _ => {
                            "DELETE FROM paimon_distributed_locks WHERE lock_id = ? AND \
                             unixepoch() - unixepoch(acquired_at) > expire_time_seconds"
                        }
                    },
                    &[id],
                ),
                statement(
                    "INSERT INTO paimon_distributed_locks (lock_id, expire_time_seconds) VALUES (?, ?)",
                    &[id, &seconds],
                ),
            ),
        };
        match self.database.change(vec![insert]).await {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.database.change(vec![expire]).await.map(|()| false)
            }
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl TableLock for RowLock {
    async fn acquire(&self, branch: Option<&str>) -> Result<Held> {
        let id = format!("{}.{}", self.catalog_key, self.table.on_branch(branch));
        self.locking.wait_for(&id, || self.try_insert(&id)).await?;
        let database = self.database.clone();
        let delete = statement("DELETE FROM paimon_distributed_locks WHERE lock_id = ?", &[&id]);
        Ok(Held(Some(async move { database.change(vec![delete]).await }.boxed())))
    }
}
