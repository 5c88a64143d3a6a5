//! Asks the server about itself and its log.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Row};

use super::address::Address;
use super::definition::Definition;
use super::errors::{Explained, has_code, timely};
use super::log::Log;
use super::position::Position;
use super::query::Query;
use super::sql::{Statement, quoted};
use super::values::{Charset, Reader};
use crate::sync::{SourceName, TypeMapping};

const OWN_DATABASES: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];
const ACCESS_DENIED: [u16; 2] = [1045, 1227];

pub(super) struct Server {
    pub address: Arc<Address>,
    pub is_mariadb: bool,
    /// `None` after an idle time, in which the server or a firewall might have ended it.
    connection: Option<Conn>,
    version: (u16, u16, u16),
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

    pub(super) fn folded(&self, name: &str) -> String {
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

    /// Fails with every setting and privilege that is missing, and how to mend it.
    pub(super) async fn check(&mut self, takes: impl Fn(&str) -> bool) -> Result<()> {
        let (oldest, version) =
            (if self.is_mariadb { (10, 5, 0) } else { (8, 0, 0) }, self.variable("version"));
        ensure!(
            self.version >= oldest,
            "sync needs MySQL 8.0 or MariaDB 10.5, or later; this is {version}"
        );
        let restart =
            |line: &str| format!("put `{line}` under [mysqld] in my.cnf, and restart the server");
        let mut faults = Vec::new();
        if self.variable("log_bin") != "ON" {
            faults.push(format!("the binary log is off: {}", restart("log_bin")));
        }
        let needed = [
            ("binlog_format", "ROW"),
            ("binlog_row_image", "FULL"),
            ("binlog_row_value_options", ""),
        ];
        for (name, value) in
            needed.into_iter().filter(|(name, value)| self.variable(name) != *value)
        {
            let mending = match self.is_mariadb {
                true => {
                    format!("SET GLOBAL {name} = '{value}'; and put `{name} = {value}` in my.cnf")
                }
                false => format!("SET PERSIST {name} = '{value}';"),
            };
            faults.push(format!("{name} is {}: run {mending}", self.variable(name)));
        }
        let account: String = self.value("SELECT CURRENT_USER()").await?;
        let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
        let account = format!("{}@{}", quoted(user), quoted(host));
        let replication =
            format!("GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO {account};");
        match self.check_log(takes).await {
            Err(error) if has_code(&error, &ACCESS_DENIED) => {
                faults.push(format!("{account} may not read the binary log: run {replication}"));
            }
            found => faults.extend(found?),
        }
        if let Some(database) = self.address.database.clone() {
            let name = quoted(&database);
            match self.query::<Row>(&format!("SHOW TABLES FROM {name}")).await {
                Err(error) if has_code(&error, &[1044]) => faults.push(format!(
                    "{account} may not read a database {name}: run GRANT SELECT ON {name}.* TO {account};"
                )),
                other => drop(other?),
            }
        }
        if self.logs_no_replicated_changes().await? {
            faults.push(format!(
                "this replica does not log what it receives: {}",
                restart("log_slave_updates")
            ));
        }
        ensure!(
            faults.is_empty(),
            "the server is not ready to be followed:\n- {}",
            faults.join("\n- ")
        );
        Ok(())
    }

    /// Tries both privileges, and looks for a filter that keeps a database out of the log.
    async fn check_log(&mut self, takes: impl Fn(&str) -> bool) -> Result<Option<String>> {
        let Some(status) = self.status().await? else { return Ok(None) };
        self.log(&position_in(&status)?, false).await?;
        let names =
            |index| status.get_opt::<String, _>(index).and_then(Result::ok).unwrap_or_default();
        let (only, ignored) = (names(2), names(3));
        let has = |list: &str, name: &str| list.split(',').any(|listed| listed == name);
        let is_left_out =
            |name: &String| has(&ignored, name) || !only.is_empty() && !has(&only, name);
        let databases: Vec<String> = self.query("SHOW DATABASES").await?;
        let left_out =
            databases.into_iter().find(|it| self.serves(it) && takes(it) && is_left_out(it));
        Ok(left_out.map(|name| {
            format!("the log leaves out {name}: change binlog_do_db or binlog_ignore_db in my.cnf, and restart the server")
        }))
    }

    async fn logs_no_replicated_changes(&mut self) -> Result<bool> {
        if ["log_slave_updates", "log_replica_updates"]
            .iter()
            .any(|name| self.variable(name) == "ON")
        {
            return Ok(false);
        }
        if self.is_mariadb {
            let (_, count): (String, u32) =
                self.value("SHOW GLOBAL STATUS LIKE 'Slaves_running'").await?;
            return Ok(count > 0);
        }
        let sql =
            if self.version >= (8, 0, 22) { "SHOW REPLICA STATUS" } else { "SHOW SLAVE STATUS" };
        match self.query::<Row>(sql).await {
            Err(error) if has_code(&error, &ACCESS_DENIED) => Ok(false),
            sources => Ok(!sources?.is_empty()),
        }
    }

    async fn status(&mut self) -> Result<Option<Row>> {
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

    /// Those that the address takes in, with about how many rows each has.
    pub(super) async fn tables(&mut self) -> Result<HashMap<SourceName, u64>> {
        if !self.is_mariadb {
            self.query::<Row>("SET information_schema_stats_expiry = 0").await?;
        }
        let named =
            self.address.database.as_ref().map(|name| mysql_async::Value::from(name).as_sql(false));
        let sql = format!(
            "SELECT table_schema, table_name, table_rows FROM information_schema.tables \
             WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema = {}",
            named.as_deref().unwrap_or("table_schema")
        );
        let tables: Vec<(String, String, Option<u64>)> = self.query(&sql).await?;
        let tables = tables.into_iter().map(|(database, table, rows)| {
            let name = SourceName {
                database: self.folded(&database),
                schema: None,
                table: self.folded(&table),
            };
            (name, rows.unwrap_or(0))
        });
        Ok(tables.filter(|(name, _)| self.serves(&name.database)).collect())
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

fn position_in(status: &Row) -> Result<Position> {
    let (file, offset) =
        (status.get_opt(0).and_then(Result::ok), status.get_opt(1).and_then(Result::ok));
    let (file, offset) = file.zip(offset).context("the server names no position in its log")?;
    Ok(Position { file, offset, origin: None, gtids: None })
}
