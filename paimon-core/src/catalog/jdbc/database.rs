//! A connection pool from a JDBC URL, and statements whose names are all bound parameters.

use std::collections::BTreeMap;
use std::time::Duration;

use sqlx::any::{AnyArguments, AnyPoolOptions, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Row};

use super::connection_url::{Translated, translate};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::on_io;

const PATIENCE: Duration = Duration::from_secs(20);
/// SQLite's code for a locked file, and SQL's for the loser of a deadlock.
const BUSY: [&str; 3] = ["5", "40001", "40P01"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

#[derive(Clone)]
pub(super) struct Database {
    pool: AnyPool,
    pub dialect: Dialect,
    /// The URL, less any user, password or parameter.
    endpoint: String,
}

/// A statement with a `?` for each value.
pub(super) struct Statement(pub &'static str, pub Vec<String>);

pub(super) fn statement(sql: &'static str, values: &[&str]) -> Statement {
    Statement(sql, values.iter().map(|value| (*value).to_owned()).collect())
}

impl Database {
    /// `properties` are the `jdbc.*` options.
    pub(super) async fn connect(uri: &str, properties: BTreeMap<String, String>) -> Result<Self> {
        let Translated { dialect, url, endpoint } = translate(uri, properties)?;
        sqlx::any::install_default_drivers();
        on_io(async move {
            // A pool would keep trying a dead server, and then hide the cause.
            let first = tokio::time::timeout(PATIENCE, AnyConnection::connect(&url)).await;
            let first = first.map_err(|_| failure(&endpoint, &sqlx::Error::PoolTimedOut))?;
            let _ = first.map_err(|error| failure(&endpoint, &error))?.close().await;
            let pool = AnyPoolOptions::new().max_connections(4).acquire_timeout(PATIENCE);
            let pool = pool.connect_lazy(&url).map_err(|error| failure(&endpoint, &error))?;
            Ok(Self { pool, dialect, endpoint })
        })
        .await
    }

    /// The first column of each row.
    pub(super) async fn texts(&self, statement: Statement) -> Result<Vec<String>> {
        self.run(move |this| {
            let query = this.query(&statement);
            async move { query.fetch_all(&this.pool).await?.iter().map(text).collect() }
        })
        .await
    }

    /// Runs statements as one transaction. A key that is taken gives `AlreadyExists`.
    pub(super) async fn change(&self, statements: Vec<Statement>) -> Result<()> {
        self.run(move |this| {
            let mut queries: Vec<_> =
                statements.iter().map(|statement| this.query(statement)).collect();
            async move {
                // Alone it needs no transaction, and so holds up rivals for less long.
                if queries.len() == 1 {
                    return queries.remove(0).execute(&this.pool).await.map(drop);
                }
                let mut transaction = this.pool.begin().await?;
                for query in queries {
                    query.execute(&mut *transaction).await?;
                }
                transaction.commit().await
            }
        })
        .await
    }

    /// Tries again whatever the database has turned down in favour of a rival.
    async fn run<T: Send + 'static, F: Future<Output = sqlx::Result<T>> + Send>(
        &self,
        work: impl Fn(Self) -> F + Send + Sync + 'static,
    ) -> Result<T> {
        let this = self.clone();
        on_io(async move {
            let tries = async {
                loop {
                    match work(this.clone()).await {
                        Err(sqlx::Error::Database(cause))
                            if cause.code().is_some_and(|code| BUSY.contains(&&*code)) =>
                        {
                            tokio::time::sleep(Duration::from_millis(10)).await;
                        }
                        other => return other,
                    }
                }
            };
            let done = tokio::time::timeout(PATIENCE * 3, tries).await;
            done.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map_err(|e| failure(&this.endpoint, &e))
        })
        .await
    }

    fn query(&self, Statement(sql, values): &Statement) -> Query<'static, Any, AnyArguments> {
        values.iter().fold(sqlx::query(self.spelled(sql)), |query, value| query.bind(value.clone()))
    }

    /// PostgreSQL numbers its parameters.
    fn spelled(&self, sql: &'static str) -> AssertSqlSafe<String> {
        if self.dialect != Dialect::Postgres {
            return AssertSqlSafe(sql.to_owned());
        }
        let numbered = sql.split('?').enumerate().map(|(number, part)| match number {
            0 => part.to_owned(),
            _ => format!("${number}{part}"),
        });
        AssertSqlSafe(numbered.collect())
    }
}

/// MySQL gives long text as bytes.
fn text(row: &AnyRow) -> sqlx::Result<String> {
    row.try_get(0).or_else(|_| Ok(String::from_utf8_lossy(&row.try_get::<Vec<u8>, _>(0)?).into()))
}

fn failure(endpoint: &str, error: &sqlx::Error) -> Error {
    let (kind, cause) = match error {
        sqlx::Error::Database(cause) if cause.is_unique_violation() => {
            (ErrorKind::AlreadyExists, "the name is taken".to_owned())
        }
        sqlx::Error::PoolTimedOut => (ErrorKind::Storage, "it does not answer".to_owned()),
        other => (ErrorKind::Storage, other.to_string()),
    };
    Error::new(kind, format!("the catalog at {endpoint}: {cause}"))
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.endpoint)
    }
}
