//! The settings and privileges that following a server needs.

use anyhow::{Result, ensure};
use mysql_async::Row;

use super::errors::has_code;
use super::server::{Server, position_in};
use super::sql::quoted;

const ACCESS_DENIED: [u16; 2] = [1045, 1227];

impl Server {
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
        let account = self.account().await?;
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
}
