//! Read-only catalogs, confinement and credentials.

use integration_tests::tools;

use super::{start, start_attached};
use crate::files_below;
use crate::s3::Warehouse;

#[test]
fn a_read_only_catalog_takes_no_change() {
    let (folder, session) = start_attached();
    session.execute(
        "CREATE TABLE t AS SELECT 1 AS k; ATTACH '.' AS shown (TYPE paimon, READ_ONLY); USE shown",
    );
    let files = files_below(folder.path());
    for statement in [
        "INSERT INTO t VALUES (2)",
        "UPDATE t SET k = 2",
        "DELETE FROM t",
        "MERGE INTO t USING t s USING (k) WHEN MATCHED THEN DELETE",
        "CREATE TABLE u AS FROM t",
        "ALTER TABLE t RENAME TO u",
        "DROP TABLE t",
        "CREATE SCHEMA shop",
        "COPY t TO 'default.t' (FORMAT paimon)",
        "CALL paimon_call('compact', 'shown.default.t')",
    ] {
        session.refuses(statement, "read-only");
    }
    assert_eq!(files_below(folder.path()), files);
    session.answers("FROM t", "1");
}

#[test]
fn without_external_access_only_the_allowed_directories_are_reached() {
    let (folder, session) = start();
    for name in ["open", "open_not"] {
        session.execute(&format!(
            "ATTACH '{name}' AS {name} (TYPE paimon); CREATE TABLE {name}.t AS SELECT 1 AS k"
        ));
    }
    let (open, closed) = (folder.path().join("open"), folder.path().join("open_not"));
    std::os::unix::fs::symlink(&closed, open.join("link")).unwrap();
    let files = files_below(&closed);
    session.execute(&format!(
        "PREPARE early AS FROM paimon_scan('open_not/default.db/t');
         SET allowed_directories = ['{}']; SET enable_external_access = false",
        open.display()
    ));
    session.answers("INSERT INTO open.t VALUES (2); FROM paimon_scan('open/default.db/t')", "1 2");
    for statement in [
        "EXECUTE early",
        "FROM open_not.t",
        "DROP TABLE open_not.t",
        "ATTACH 'open_not' AS again (TYPE paimon)",
        "CALL paimon_attach('open_not')",
        "FROM paimon_scan('open/../open_not/default.db/t')",
        "FROM paimon_scan('open/link/default.db/t')",
        "FROM paimon_scan('default.t', catalog := {'warehouse': 'open_not'})",
        "FROM paimon_scan('open_not/default.db/t', storage := {'allowed-directories': '[\"/\"]'})",
        "FROM paimon_changes('open_not/default.db/t', 0, 1)",
        "CALL paimon_call('compact', 'open_not/default.db/t')",
        "COPY open.t TO 'open_not/new' (FORMAT paimon)",
    ] {
        session.refuses(statement, "Permission Error");
    }
    assert_eq!(files_below(&closed), files);
    session.answers("SELECT database_name FROM duckdb_tables()", "open");
}

#[test]
fn secrets_supply_the_keys_and_nothing_shows_them() {
    let warehouse = Warehouse::new("duckdb-secrets").unwrap();
    let (url, option) = (warehouse.url(), |name: &str| &warehouse.storage[&format!("s3.{name}")]);
    let (key, secret) = (option("access-key"), option("secret-key"));
    let pairs = warehouse.storage.iter().map(|(name, value)| format!("'{name}': '{value}'"));
    let storage = format!("MAP {{{}}}", Vec::from_iter(pairs).join(", "));
    let s3_secret = |name: &str, secret: &str, scope: &str| {
        format!(
            "CREATE SECRET {name} (TYPE s3, KEY_ID '{key}', SECRET '{secret}', SCOPE '{scope}', ENDPOINT '{}',
                 REGION '{}', URL_STYLE 'path', USE_SSL false)",
            option("endpoint").trim_start_matches("http://"),
            option("region"),
        )
    };
    let s3_secrets = format!(
        "LOAD '{}'; {}; {}",
        tools::duckdb_s3_secrets().unwrap().display(),
        s3_secret("near", secret, &url),
        s3_secret("far", "wrong", "s3://")
    );
    for (number, (keys, options)) in [
        (s3_secrets, String::new()),
        (format!("CREATE SECRET (TYPE paimon, STORAGE {storage})"), String::new()),
        (format!("SET paimon_storage = {storage}"), String::new()),
        (format!("SET GLOBAL paimon_storage = {storage}"), String::new()),
        (format!("SET paimon_storage = {storage}"), format!(", STORAGE {storage}")),
    ]
    .into_iter()
    .enumerate()
    {
        let (_folder, session) = start();
        assert!(!session.run(&keys).contains("Error"), "{keys}");
        session.execute(&format!(
            "ATTACH '{url}' AS lake (TYPE paimon{options}); CREATE TABLE IF NOT EXISTS lake.t (k INT);
             INSERT INTO lake.t VALUES (1)"
        ));
        let count = format!("SELECT sum(k) FROM paimon_scan('{url}/default.db/t')");
        session.answers(&count, &(number + 1).to_string());
        let shown = session.run(
            "FROM duckdb_settings(); FROM duckdb_secrets(); FROM duckdb_databases(); FROM duckdb_tables();
             SELECT current_setting('paimon_storage'); FROM lake.sys.catalog_options; EXPLAIN FROM lake.t",
        );
        assert!(!shown.contains(secret.as_str()) && !shown.contains("Error:"), "{keys}: {shown}");
    }
}
