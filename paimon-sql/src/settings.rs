//! `SET` and `RESET`.

use paimon_core::suggestion;

use super::SqlSession;
use super::error::{Failure, Result};

const MODE: &str = "execution.runtime-mode";
const WAITS: &str = "table.dml-sync";
const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";
const NOT_NULL_ENFORCER: &str = "table.exec.sink.not-null-enforcer";
const TIME_ZONES: [&str; 3] =
    ["table.local-time-zone", "spark.sql.session.timeZone", "datafusion.execution.time_zone"];
/// A session has catalogs, a parser and a printer of its own, which do not look at these.
const UNUSED_OF_DATAFUSION: [&str; 4] =
    ["catalog.", "format.", "sql_parser.dialect", "sql_parser.recursion_limit"];

/// These steer a client or a cluster, and never change a result.
const INERT: [&str; 8] = [
    "execution.checkpointing.interval",
    "execution.checkpointing.mode",
    "parallelism.default",
    "pipeline.name",
    "spark.sql.shuffle.partitions",
    "sql-client.execution.result-mode",
    "sql-client.verbose",
    "table.exec.sink.upsert-materialize",
];

#[derive(Default)]
pub(super) struct Settings {
    pub is_streaming: bool,
    /// Whether a streaming `INSERT` holds up the statements after it.
    pub waits_for_inserts: bool,
    /// In place of each table's `dynamic-partition-overwrite`.
    pub overwrites_dynamically: Option<bool>,
    /// Whether `INSERT` leaves out the rows that have a null for a `NOT NULL` column.
    pub drops_null_rows: bool,
}

impl SqlSession {
    /// With no `value`, goes back to the default.
    pub(super) fn set(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        let is_second = |first: &str, second: &str| match value {
            None => Ok(None),
            Some(value) if value.eq_ignore_ascii_case(first) => Ok(Some(false)),
            Some(value) if value.eq_ignore_ascii_case(second) => Ok(Some(true)),
            Some(value) => {
                let hint = suggestion(value, [first, second]);
                Err(Failure::invalid(format!(
                    "'{key}' is {first} or {second}, not '{value}'{hint}"
                )))
            }
        };
        let is_used =
            |name: &str| !UNUSED_OF_DATAFUSION.iter().any(|start| name.starts_with(start));
        match key {
            MODE => self.settings.is_streaming = is_second("batch", "streaming")?.unwrap_or(false),
            WAITS => self.settings.waits_for_inserts = is_second("false", "true")?.unwrap_or(false),
            OVERWRITE_MODE => {
                self.settings.overwrites_dynamically = is_second("static", "dynamic")?
            }
            NOT_NULL_ENFORCER => {
                self.settings.drops_null_rows = is_second("ERROR", "DROP")?.unwrap_or(false)
            }
            _ if TIME_ZONES.contains(&key) => self.set_time_zone(value)?,
            _ if INERT.contains(&key) => {}
            _ if key.strip_prefix("datafusion.").is_some_and(is_used) => {
                let defaults = self.defaults.options().entries();
                let default = defaults.iter().find(|entry| entry.key == key);
                let options = self.state.config_mut().options_mut();
                match value.or(default.and_then(|entry| entry.value.as_deref())) {
                    Some(value) => options.set(key, value)?,
                    None => datafusion::config::ConfigField::reset(options, key)?,
                }
            }
            _ if self.catalogs.table_options.set(key, value)? => {}
            _ => {
                let known = [MODE, WAITS, OVERWRITE_MODE, NOT_NULL_ENFORCER]
                    .into_iter()
                    .chain(TIME_ZONES)
                    .chain(INERT);
                let refusal = Failure::unsupported(format_args!("SET '{key}'"));
                return Err(refusal.followed_by(&suggestion(key, known)));
            }
        }
        Ok(())
    }

    pub(super) fn reset(&mut self) {
        self.settings = Settings::default();
        self.catalogs.table_options = Default::default();
        *self.state.config_mut().options_mut() = self.defaults.options().as_ref().clone();
    }
}
