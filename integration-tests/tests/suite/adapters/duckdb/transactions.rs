//! `BEGIN`, `COMMIT` and `ROLLBACK`.

use super::{attach, start, start_attached};
use crate::files_below;

const TABLES: &str = "CREATE TABLE t (k INT PRIMARY KEY, v INT); CREATE TABLE log (k INT, v INT);
    INSERT INTO t VALUES (1, 10), (2, 20); INSERT INTO log FROM t";

#[test]
fn a_transaction_sees_one_snapshot_and_its_own_changes_and_commits_once() {
    let (folder, session) = start_attached();
    let other = attach(folder.path());
    session.execute(TABLES);
    for table in ["t", "log"] {
        let sums = format!("SELECT count(*) FROM {table}; SELECT sum(v) FROM {table}");
        session.answers(&format!("BEGIN; {sums}"), "2 30");
        other.execute(&format!("INSERT INTO {table} VALUES (9, 900)"));
        session.answers(&sums, "2 30");
        session.answers(&format!("SELECT sum(v) FROM paimon_scan('default.db/{table}')"), "30");
        session.answers(&format!("COMMIT; BEGIN; {sums}"), "3 930");

        session.execute(&format!(
            "INSERT INTO {table} VALUES (3, 30), (4, 40); UPDATE {table} SET v = v + 1 WHERE k IN (1, 3);
             DELETE FROM {table} WHERE k IN (2, 4)"
        ));
        session.answers(&sums, "3 942");
        other.answers(&sums, "3 930");
        session.execute("COMMIT");
        other.answers(&sums, "3 942");
        other.answers(
            &format!("SELECT count(*) FROM {table}$snapshots WHERE commit_kind <> 'COMPACT'"),
            "3",
        );
    }
}

#[test]
fn a_rollback_leaves_no_file() {
    let (folder, session) = start_attached();
    session.execute(TABLES);
    let files = files_below(folder.path());
    for changes in [
        "INSERT INTO t VALUES (3, 30); UPDATE t SET v = 0; DELETE FROM t WHERE k = 1",
        "INSERT INTO log VALUES (3, 30); UPDATE log SET v = 0; DELETE FROM log WHERE k = 1",
        "COPY t TO 'default.db/log' (FORMAT paimon, OVERWRITE)",
        "COPY t TO 'loose' (FORMAT paimon); COPY (FROM paimon_scan('loose')) TO 'loose' (FORMAT paimon)",
        "CREATE TABLE new AS FROM t; INSERT INTO new FROM new",
        "CREATE OR REPLACE TABLE t AS SELECT 1",
        "ALTER TABLE t ADD COLUMN w INT; ALTER TABLE t RENAME w TO x",
        "DROP TABLE t",
        "CREATE SCHEMA shop",
    ] {
        session.execute(&format!("BEGIN; {changes}; ROLLBACK"));
        assert_eq!(files_below(folder.path()), files, "{changes}");
    }
    session.refuses("BEGIN; DELETE FROM t; INSERT INTO t VALUES (NULL, 1)", "`k`");
    session.run("COMMIT");
    assert_eq!(files_below(folder.path()), files);
    session.answers("SHOW TABLES; FROM t ORDER BY k", "log t 1,10 2,20");
}

#[test]
fn a_commit_fails_if_a_rival_changed_what_it_read() {
    let (folder, session) = start_attached();
    let other = attach(folder.path());
    session.execute(TABLES);
    for table in ["t", "log"] {
        session.execute(&format!("BEGIN; UPDATE {table} SET v = v + 1 WHERE k = 1"));
        other.execute(&format!("UPDATE {table} SET v = v + 100 WHERE k = 1"));
        session.refuses("COMMIT", "another");
        session.answers(&format!("FROM {table} ORDER BY k"), "1,110 2,20");
    }
    // A blind upsert read nothing, and is the newer of the two.
    session.execute("BEGIN; INSERT INTO t VALUES (2, 21), (3, 31)");
    other.execute("INSERT INTO t VALUES (2, 22), (4, 42); INSERT INTO t VALUES (2, 23), (3, 33)");
    session.answers("COMMIT; FROM t ORDER BY k", "1,110 2,21 3,31 4,42");
    let orphans =
        "SELECT count(*) FROM paimon_call('remove_orphan_files', 'default.*', older_than := now())
                   WHERE bytes > 0";
    session.answers(orphans, "0");
}

#[test]
fn what_cannot_be_atomic_is_refused() {
    let (folder, session) = start_attached();
    session.execute(&format!("{TABLES}; CREATE TABLE memory.native (k INT)"));
    let files = files_below(folder.path());
    for (second, reason) in [
        ("INSERT INTO log VALUES (3, 30)", "one table at a time"),
        ("COPY t TO 'default.log' (FORMAT paimon)", "one table at a time"),
        ("ALTER TABLE t ADD COLUMN w INT", "one table at a time"),
        ("CREATE TABLE new (k INT)", "one table at a time"),
        ("DROP TABLE log", "one table at a time"),
        ("CREATE SCHEMA shop", "one table at a time"),
        ("CALL paimon_call('compact', 'default.t')", "transaction"),
        ("INSERT INTO memory.native VALUES (1)", "single transaction"),
        ("COPY t TO 'loose' (FORMAT paimon)", "single transaction"),
    ] {
        session.execute("BEGIN; INSERT INTO t VALUES (3, 30); CREATE TEMP TABLE free AS FROM t");
        session.refuses(second, reason);
        session.execute("ROLLBACK");
        assert_eq!(files_below(folder.path()), files, "{second}");
    }
}

#[test]
fn the_statements_of_a_transaction_agree_on_the_table() {
    let (folder, session) = start_attached();
    let other = attach(folder.path());
    session.execute(
        "CREATE TABLE t (a INT, k INT PRIMARY KEY, v INT) WITH ('changelog-producer' = 'input');
         INSERT INTO t VALUES (0, 1, 100)",
    );
    let copy = "COPY (SELECT 2 AS k, 2 AS v) TO 'default.t' (FORMAT paimon, ALLOW_MISSING_COLUMNS";
    for (rival, options, reason) in [
        ("", ", WRITE_OPTIONS {'write-only': true}", "'write-only'"),
        ("", ", OVERWRITE", "changelog"),
        ("ALTER TABLE t DROP a; UPDATE t SET v = v + 1000", "", "definition changed"),
    ] {
        session.execute("BEGIN; UPDATE t SET v = v + 1 WHERE k = 1");
        other.execute(rival);
        session.refuses(&format!("{copy}{options})"), reason);
        session.execute("ROLLBACK");
    }
    session.answers("FROM t", "1,1100");
    // Its rows may yet join those of a rival's table, which is not this transaction's to rename.
    session.execute("BEGIN; COPY t TO 'default.new' (FORMAT paimon)");
    session.refuses("ALTER TABLE new RENAME TO newer", "cannot also rename");
}

#[test]
fn a_commit_does_not_touch_a_table_that_took_the_name_meanwhile() {
    let (folder, session) = start_attached();
    let other = attach(folder.path());
    session.execute("CREATE TABLE t AS SELECT 0 AS a, 0 AS b");
    for change in [
        "DROP TABLE t",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t DROP b",
        "CREATE OR REPLACE TABLE t AS SELECT 'another' AS definition",
    ] {
        session.execute(&format!("BEGIN; {change}"));
        other.execute("DROP TABLE t; CREATE TABLE t AS SELECT 1 AS a, 2 AS b");
        session.refuses("COMMIT", "dropped or replaced");
        session.answers("SHOW TABLES; FROM t", "t 1,2");
    }
}

#[test]
fn copies_by_path_commit_together() {
    let (_folder, session) = start();
    let copy = "COPY (SELECT 1 AS k) TO 't' (FORMAT paimon)";
    session.answers(&format!("BEGIN; {copy}; {copy}; COMMIT; FROM paimon_scan('t')"), "1 1");
    session.answers("SELECT count(*) FROM paimon_scan('t$snapshots'); SHOW DATABASES", "1 memory");
}
