//! What the command says about bad statements.

use insta::assert_snapshot;

use crate::Folder;

const SETUP: &str = "
    CREATE TABLE t (
      id INT PRIMARY KEY NOT ENFORCED, small TINYINT, price DECIMAL(4, 2), code VARCHAR(3),
      seen TIMESTAMP(3), tags ARRAY<INT>, ratio FLOAT
    );
    CREATE TABLE log (line STRING, dt STRING) PARTITIONED BY (dt)";

/// Each statement with its message. None may leave a snapshot behind.
fn messages(statements: &[&str]) -> String {
    let folder = Folder::after(SETUP);
    let messages = statements.iter().map(|sql| format!("{sql}\n{}", folder.error(sql)));
    let messages = messages.collect::<Vec<_>>().join("\n");
    for table in ["t", "log"] {
        let snapshot = format!("warehouse/default.db/{table}/snapshot/snapshot-1");
        assert!(!folder.0.path().join(snapshot).exists());
    }
    assert_eq!(folder.rows("SHOW TABLES"), ["log", "t"]);
    messages
}

#[test]
fn wrong_names() {
    assert_snapshot!(messages(&[
        "SELECT * FROM missing",
        "SELECT * FROM nowhere.t",
        "SELECT * FROM other.`default`.t",
        "SELECT prize FROM t",
        "INSERT INTO t (id, Code) VALUES (1, 'a')",
        "INSERT INTO t (id, id) VALUES (1, 1)",
        "INSERT INTO t VALUES (1)",
        "INSERT INTO log PARTITION (line = 'a') VALUES ('mon')",
        "UPDATE t SET smal = 1",
        "SELECT id,\n  uper(code) FROM t",
        "SELECT id FROM t\nWHERE id > 0 AND x.code = 'a'",
        "DROP TABLE lg",
        "CALL sys.compac('t')",
        "MERGE INTO t USING log ON TRUE WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)",
        "USE nowhere",
        "ALTER TABLE log DROP PARTITION (dt = 'mon')",
        "SELECT * FROM 'missing.parquet'",
    ]));
}

#[test]
fn values_that_do_not_fit() {
    assert_snapshot!(messages(&[
        "INSERT INTO t (id, small) VALUES (1, 1), (2, 128)",
        "INSERT INTO t (id, small) VALUES (1, 1.5)",
        "INSERT INTO t (id, small) SELECT value, value FROM generate_series(1, 200)",
        "INSERT INTO t (id, price) VALUES (1, 100.00)",
        "INSERT INTO t (id, code) VALUES (1, 'four')",
        "INSERT INTO t (id, seen) VALUES (1, 'yesterday')",
        "INSERT INTO t (id, tags) VALUES (1, ARRAY[3000000000])",
        "INSERT INTO t (id, small) VALUES (1, CAST(300 AS TINYINT))",
        "INSERT INTO t (id, ratio) VALUES (1, '1e39')",
        "INSERT INTO t (id) VALUES (NULL)",
        "CREATE TABLE copy WITH ('primary-key' = 'k') AS SELECT CAST(NULL AS INT) AS k, 1 AS v",
    ]));
}

#[test]
fn bad_syntax_and_refusals() {
    assert_snapshot!(messages(&[
        "SELEC 1",
        "SELECT 1 FROM t WHERE )",
        "CREATE TABLE u (id INTT)",
        "SELECT /*+ OPTIONS('scan.snapshot-id' = '1') */ * FROM t",
        "SELECT * FROM t /*+ OPTION('scan.snapshot-id' = '1') */",
        "SELECT * FROM t TABLESAMPLE (10 PERCENT)",
        "MERGE INTO t USING log ON TRUE WHEN MATCHED THEN INSERT *",
        "MERGE INTO t USING log ON TRUE WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE",
        "CREATE TABLE u (ts TIMESTAMP(3) METADATA)",
        "CREATE VIEW v AS SELECT 1",
        "SET 'execution.runtime-mode' = 'streming'",
    ]));
}

#[test]
fn the_first_error_ends_a_script_and_names_its_line() {
    let folder = Folder::new();
    let message =
        folder.error("CREATE TABLE a (id INT);\n\nSELECT * FROM b;\nCREATE TABLE c (id INT)");
    assert!(message.starts_with("error: the statement on line 3: "), "{message}");
    assert_eq!(folder.rows("SHOW TABLES"), ["a"]);
}

#[test]
fn secrets_are_never_shown() {
    let folder = Folder::new();
    for sql in [
        "CREATE CATALOG c WITH ('s3.secret-key' 'hunter2')",
        "CREATE CATALOG c WITH ('s3.secret-key' = \"hunter2\")",
        "CREATE CATALOG c WITH ('s3.secret-key' = 'hunter2)",
        "CREATE CATALOG c WITH ('s3.secret-key' = 'hunter2')",
        "SELECT * FROM t /*+ OPTIONS('s3.secret-key' = hunter2) */",
        "SET 's3.secret-key' = 'hunter2'",
        "SELECT * FROM 's3://key:hunter2@bucket/a.parquet'",
    ] {
        assert!(!folder.error(sql).contains("hunter2"), "{sql}");
    }
    let shown = folder
        .json("CREATE TABLE t (id INT) WITH ('my.password' = 'hunter2'); SHOW CREATE TABLE t");
    assert!(shown.contains("my.password") && !shown.contains("hunter2"), "{shown}");
}
