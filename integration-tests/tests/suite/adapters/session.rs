//! The stock DuckDB CLI, for tests that read what it prints.

use std::path::Path;

use integration_tests::engines::DuckDb;

use super::fixtures::Fixture;

pub(super) struct Session(DuckDb);

impl Session {
    /// The view `t` scans the fixture.
    pub(super) fn new(fixture: &Fixture) -> Self {
        let session = Self::in_folder(fixture.warehouse.path());
        let view = format!("CREATE VIEW t AS FROM paimon_scan('{}')", fixture.folder().display());
        assert_eq!(session.run(&view), "");
        session
    }

    pub(super) fn in_folder(folder: &Path) -> Self {
        let session = Self(DuckDb::start().unwrap());
        assert_eq!(session.run(&format!(".cd '{}'\nSET threads = 4", folder.display())), "");
        session
    }

    /// The output, with spaces between its lines.
    pub(super) fn run(&self, sql: &str) -> String {
        self.0.output_of(sql).unwrap().lines().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub(super) fn answers(&self, sql: &str, expected: &str) {
        assert_eq!(self.run(sql), expected, "{sql}");
    }

    #[track_caller]
    pub(super) fn execute(&self, sql: &str) {
        self.answers(sql, "");
    }

    #[track_caller]
    pub(super) fn refuses(&self, sql: &str, reason: &str) {
        let output = self.run(sql);
        // DuckDB goes on to quote the statement.
        let message = output.split("LINE 1").next().unwrap();
        assert!(message.contains("Error") && message.contains(reason), "{sql}: {output}");
    }

    /// The line that the scan of a query leaves in DuckDB's log.
    pub(super) fn log_of(&self, sql: &str) -> String {
        // The query ends the line that DuckDB's warning about the new setting leaves open.
        self.run("CALL enable_logging(storage = 'memory'); CALL truncate_duckdb_logs(); SELECT 1");
        self.run(sql);
        self.run("SELECT message FROM duckdb_logs WHERE type = 'paimon'")
    }
}
