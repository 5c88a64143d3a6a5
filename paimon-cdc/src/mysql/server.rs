//! Asks the server about itself and its log.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Row};

use super::address::Address;
use super::definition::Definition;
use super::errors::{Explained, timely};
use super::log::Log;
use super::position::Position;
use super::query::Query;
use super::sql::{Statement, literal, quoted};
use super::values::{Charset, Reader};
use crate::sync::{SourceName, TypeMapping};

const OWN_DATABASES: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

pub(super) struct Server {
    pub address: Arc<Address>,
    pub is_mariadb: bool,
    /// `None` after an idle time, in which the server or a firewall might have ended it.
    connection: Option<Conn>,
    pub version: (u16, u16, u16),
    variables: BTreeMap<String, String>,
    charsets: HashMap<String, Charset>,
}

impl Server {
    pub(super) async fn connect(address: Arc<Address>) -> Result<Self> {
        let connection = address.connect().await?;
        let mut server = Self {
            address,
            is_mariadb: false,
            version: connection.server_version(),
            connection: Some(connection),
            variables: BTreeMap::new(),
            charsets: HashMap::new(),
        };
        let variables = "SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'binlog%' OR variable_name IN \
            ('version', 'log_bin', 'gtid_mode', 'log_slave_updates', 'log_replica_updates', 'lower_case_table_names')";
        server.variables = server.query::<(String, String)>(variables).await?.into_iter().collect();
        server.is_mariadb = server.variable("version").contains("MariaDB");
        Ok(server)
    }

    pub(super) fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub(super) fn has_gtids(&self) -> bool {
        self.is_mariadb || self.variable("gtid_mode") == "ON"
    }

    fn folds_case(&self) -> bool {
        self.variable("lower_case_table_names") != "0"
    }

    pub(super) fn name(&self, database: &str, table: &str) -> SourceName {
        SourceName { database: self.folded(database), schema: None, table: self.folded(table) }
    }

    /// The user's, as `GRANT` takes it.
    pub(super) async fn account(&mut self) -> Result<String> {
        let account: String = self.value("SELECT CURRENT_USER()").await?;
        let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
        Ok(format!("{}@{}", quoted(user), quoted(host)))
    }

    fn folded(&self, name: &str) -> String {
        if self.folds_case() { name.to_lowercase() } else { name.into() }
    }

    /// Whether the address takes in its tables.
    pub(super) fn serves(&self, database: &str) -> bool {
        let named = self.address.database.as_ref();
        named.map_or(!OWN_DATABASES.contains(&database), |named| self.folded(named) == database)
    }

    pub(super) async fn connection(&mut self) -> Result<&mut Conn> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.address.connect().await?,
        };
        Ok(self.connection.insert(connection))
    }

    pub(super) async fn hang_up(&mut self) {
        if let Some(connection) = self.connection.take() {
            _ = timely(connection.disconnect()).await;
        }
    }

    pub(super) async fn query<T: FromRow + Send + 'static>(&mut self, sql: &str) -> Result<Vec<T>> {
        rows_of(self.connection().await?, sql).await
    }

    pub(super) async fn value<T: FromRow + Send + 'static>(&mut self, sql: &str) -> Result<T> {
        self.query(sql).await?.pop().with_context(|| format!("`{sql}` has no answer"))
    }

    pub(super) async fn status(&mut self) -> Result<Option<Row>> {
        let is_new = !self.is_mariadb && self.version >= (8, 2, 0);
        Ok(self
            .query(if is_new { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" })
            .await?
            .pop())
    }

    /// Every transaction that can be seen lies before it. The last few may not be seen yet.
    pub(super) async fn end_of_log(&mut self) -> Result<Position> {
        position_in(&self.status().await?.context("the binary log is off")?)
    }

    pub(super) async fn log(&mut self, from: &Position, by_gtid: bool) -> Result<Log> {
        Log::open(
            self.address.connect().await?,
            from,
            by_gtid,
            (self.is_mariadb, self.folds_case()),
        )
        .await
    }

    /// Those that the address takes in, in order.
    pub(super) async fn tables(&mut self) -> Result<Vec<SourceName>> {
        let sql = format!(
            "SELECT table_schema, table_name FROM information_schema.tables \
             WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema = {}",
            self.address.database.as_deref().map_or("table_schema".into(), literal)
        );
        let tables: Vec<(String, String)> = self.query(&sql).await?;
        let tables = tables.iter().map(|(database, table)| self.name(database, table));
        let tables = BTreeSet::from_iter(tables.filter(|name| self.serves(&name.database)));
        Ok(Vec::from_iter(tables))
    }

    pub(super) async fn estimated_rows(&mut self, name: &SourceName) -> Result<u64> {
        // MySQL would give a figure up to a day old.
        if !self.is_mariadb {
            self.query::<Row>("SET information_schema_stats_expiry = 0").await?;
        }
        let sql = format!(
            "SELECT table_rows FROM information_schema.tables \
             WHERE table_schema = {} AND table_name = {}",
            literal(&name.database),
            literal(&name.table)
        );
        Ok(self.query::<Option<u64>>(&sql).await?.pop().flatten().unwrap_or(0))
    }

    async fn charset(&mut self, name: Option<&str>) -> Result<Charset> {
        let Some(name) = name else { return Ok(Charset::Utf8) };
        if let Some(known) = self.charsets.get(name) {
            return Ok(known.clone());
        }
        let charset = timely(Charset::load(name, self.connection().await?)).await??;
        Ok(self.charsets.entry(name.into()).or_insert(charset).clone())
    }

    pub(super) async fn readers(
        &mut self,
        table: &Definition,
        mapping: &[TypeMapping],
    ) -> Result<Vec<Reader>> {
        let mut readers = Vec::new();
        for column in &table.columns {
            readers.push(Reader::new(
                column,
                self.charset(column.charset.as_deref()).await?,
                mapping,
            ));
        }
        Ok(readers)
    }

    pub(super) async fn statement(&mut self, query: &Query) -> Result<Statement> {
        let is_utf8 = query.text.is_ascii() || query.text.ends_with(b"/* generated by server */");
        let mut charset = Charset::Utf8;
        if let Some(id) = query.collation.filter(|_| !is_utf8) {
            let sql = format!(
                "SELECT character_set_name FROM information_schema.collations WHERE id = {id}"
            );
            let name: Option<String> = self.query(&sql).await?.pop().flatten();
            charset = self.charset(name.as_deref()).await?;
        }
        // Only a binary literal is not in the session's character set.
        let text =
            charset.read(&query.text).unwrap_or_else(|_| String::from_utf8_lossy(&query.text));
        Ok(Statement::new(&text, query.database.clone(), query.mode, self.folds_case()))
    }
}

pub(super) async fn rows_of<T: FromRow + Send + 'static>(
    connection: &mut Conn,
    sql: &str,
) -> Result<Vec<T>> {
    let rows: Vec<Row> = timely(connection.query(sql)).await?.explained()?;
    rows.into_iter()
        .map(|row| {
            T::from_row_opt(row).map_err(|_| anyhow!("`{sql}` has an answer of another form"))
        })
        .collect()
}

pub(super) fn position_in(status: &Row) -> Result<Position> {
    let (file, offset) =
        (status.get_opt(0).and_then(Result::ok), status.get_opt(1).and_then(Result::ok));
    let (file, offset) = file.zip(offset).context("the server names no position in its log")?;
    Ok(Position { file, offset, origin: None, gtids: None })
}
