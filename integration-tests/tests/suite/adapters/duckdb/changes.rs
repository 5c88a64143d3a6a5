//! `INSERT`, `UPDATE`, `DELETE` and `MERGE` outside a transaction.

use std::thread;

use integration_tests::engines::Reader;
use integration_tests::{Definition, Location, Query, Value};

use super::{attach, start_attached};
use crate::{JAVA, files_below};

#[test]
fn rows_keep_their_order_on_many_threads_and_in_little_memory() {
    let (_folder, session) = start_attached();
    session.execute(
        "COPY (SELECT range % 1000 AS k, range AS v FROM range(600000)) TO 'source.parquet' (ROW_GROUP_SIZE 20000);
         CREATE TABLE keyed (k BIGINT PRIMARY KEY, v BIGINT) WITH (bucket = 2, 'write-buffer-size' = '1 mb');
         CREATE TABLE log (k BIGINT, v BIGINT) WITH ('write-buffer-size' = '1 mb')",
    );
    for (verb, how) in [("INSERT", ""), ("INSERT OR REPLACE", ""), ("INSERT OR REPLACE", "BY NAME")]
    {
        session
            .execute(&format!("DELETE FROM keyed; {verb} INTO keyed {how} FROM 'source.parquet'"));
        session
            .answers("SELECT count(*), count(*) FILTER (v = 599000 + k) FROM keyed", "1000,1000");
    }
    session.execute("INSERT INTO log FROM 'source.parquet'; CREATE TEMP TABLE back AS FROM log");
    session.answers("SELECT count(*) FROM back WHERE v = rowid", "600000");
    session.execute(
        "INSERT INTO keyed SELECT k, v - (SELECT count(*) FROM keyed) FROM 'source.parquet'",
    );
    session.answers("SELECT count(*) FILTER (v = 598000 + k) FROM keyed", "1000");
    session.answers("SELECT count(*) FROM log$snapshots WHERE commit_kind = 'APPEND'", "1");
}

#[test]
fn conflict_clauses_keep_their_meaning_whatever_the_merge_engine() {
    let (_folder, session) = start_attached();
    session.execute(
        "CREATE TABLE t (k INT PRIMARY KEY, a INT, b INT) WITH ('merge-engine' = 'partial-update');
         INSERT INTO t VALUES (1, 1, 1); INSERT INTO t VALUES (1, NULL, 2);
         INSERT OR IGNORE INTO t VALUES (1, 9, 9), (2, 2, 2)",
    );
    session.answers("FROM t ORDER BY k", "1,1,2 2,2,2");
    session.execute("INSERT OR REPLACE INTO t VALUES (1, 3, 4); CREATE TABLE log (k INT)");
    session.answers("FROM t ORDER BY k", "1,3,4 2,2,2");
    session.refuses("INSERT OR REPLACE INTO log VALUES (1)", "PRIMARY KEY");
}

#[test]
fn returning_shows_what_is_stored() {
    let (_folder, session) = start_attached();
    session.execute("CREATE TABLE t (k INT PRIMARY KEY, v INT DEFAULT 5)");
    session.answers("INSERT INTO t VALUES (1, NULL) RETURNING *; FROM t", "1,5 1,5");
    session.answers("UPDATE t SET v = NULL RETURNING *; FROM t", "1,NULL 1,NULL");
}

#[test]
fn a_key_that_matched_no_row_replaces_none() {
    let (_folder, session) = start_attached();
    session.execute(
        "CREATE TABLE t (second TIMESTAMP_S, p TEXT DEFAULT 'x', v INT, PRIMARY KEY (second, p));
         INSERT INTO t VALUES ('2020-01-01', 'x', 1)",
    );
    session.refuses("INSERT OR IGNORE INTO t VALUES ('2020-01-01 00:00:00.2', 'x', 2)", "`second`");
    session.refuses("INSERT OR IGNORE INTO t VALUES ('2020-01-01', NULL, 2)", "`p`");
    session.answers("SELECT v FROM t", "1");
}

#[test]
fn a_refused_change_leaves_no_file() {
    let (folder, session) = start_attached();
    session.execute(
        "CREATE TABLE t (k INT PRIMARY KEY, v INT NOT NULL); CREATE TABLE log (k INT, v INT NOT NULL);
         INSERT INTO t SELECT range, 0 FROM range(5000); INSERT INTO log FROM t",
    );
    let files = files_below(folder.path());
    for table in ["t", "log"] {
        for (statement, reason) in [
            ("INSERT INTO THIS SELECT range, nullif(range, 9000) FROM range(9999)", "`v`"),
            ("UPDATE THIS SET v = nullif(k, 4999)", "`v`"),
            ("UPDATE THIS SET v = if(k < 4999, 1, error('late'))", "late"),
            ("UPDATE THIS SET v = n FROM range(2) s(n) WHERE k = 7", "at most one may"),
            (
                "MERGE INTO THIS USING (VALUES (7), (7)) s(k) USING (k) WHEN MATCHED THEN DELETE",
                "at most one may",
            ),
        ] {
            session.refuses(&statement.replace("THIS", table), reason);
        }
    }
    let upsert = "MERGE INTO t USING (VALUES (7, 1), (7, 2)) s(k, v) USING (k)
                  WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT";
    session.refuses(upsert, "at most one may");
    session.refuses("UPDATE t SET k = k + 1", "`k`");
    session.refuses(
        "CREATE TEMP TABLE gone AS WITH d AS (DELETE FROM t RETURNING *) FROM d",
        "only after BEGIN",
    );
    session.run("EXPLAIN DELETE FROM t; PREPARE unused AS UPDATE log SET v = 1");
    assert_eq!(files_below(folder.path()), files);
}

#[test]
fn large_merges_leave_the_load_as_it_is_and_java_reads_them() {
    let (folder, session) = start_attached();
    let columns = "(k INT, line INT, v INT, noise TEXT, PRIMARY KEY (k, line))";
    session.execute(&format!(
        "CREATE TABLE t {columns} WITH (bucket = 1); CREATE TEMP TABLE plain {columns};
         INSERT INTO plain SELECT range // 3, range % 3, 0, sha256(range::TEXT) || sha256('x' || range) FROM range(90000);
         INSERT INTO t FROM plain; CREATE TEMP TABLE loaded AS SELECT file_path FROM t$files"
    ));
    let clauses = [
        "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
        "WHEN MATCHED THEN UPDATE SET v = t.v + s.v WHEN NOT MATCHED THEN INSERT",
        "WHEN MATCHED AND s.k % 5 = 0 THEN DELETE",
    ];
    for (v, clauses) in clauses.repeat(2).into_iter().enumerate() {
        for table in ["t", "plain"] {
            session.execute(&format!(
                "MERGE INTO {table} t USING (SELECT (range * 17 + {v} % 2)::INT AS k, (range % 4)::INT AS line,
                     {v} + 1 AS v, 'new' AS noise FROM range(-9, 1900)) s USING (k, line) {clauses}"
            ));
        }
        let differences = "(FROM t EXCEPT ALL FROM plain) UNION ALL (FROM plain EXCEPT ALL FROM t)";
        session.answers(&format!("SELECT count(*) FROM ({differences})"), "0");
    }
    session.answers("SELECT level FROM t$files JOIN loaded USING (file_path)", "5");

    let definition = Definition::new("k INT, line INT, v INT, noise STRING").unwrap();
    let table = Location::new(folder.path(), "t", definition.key(&["k", "line"]));
    JAVA.verify(&table).unwrap();
    let rows = JAVA.read(&table, &Query::default()).unwrap();
    let changed = rows.iter().filter(|row| row[2] != Value::Int(0)).count();
    session.answers(
        "SELECT count(*), count(*) FILTER (v <> 0) FROM plain",
        &format!("{},{changed}", rows.len()),
    );
}

#[test]
fn edits_of_several_processes_lose_nothing() {
    let (folder, session) = start_attached();
    session.execute(
        "CREATE TABLE t (k INT PRIMARY KEY, v INT) WITH (bucket = 1); CREATE TABLE log (k INT, v INT);
         INSERT INTO t VALUES (1, 0), (2, 0); INSERT INTO log FROM t",
    );
    let statements = [
        "UPDATE THIS SET v = v + 1 WHERE k = 1",
        "UPDATE THIS SET v = (SELECT max(v) FROM THIS) + 1 WHERE k = 1",
        "WITH one AS MATERIALIZED (SELECT 1 AS k) MERGE INTO THIS USING one USING (k)
         WHEN MATCHED THEN UPDATE SET v = v + 1",
        "WITH RECURSIVE up(n) AS (SELECT 1 UNION SELECT n + 1 FROM up WHERE n < 3)
         UPDATE THIS SET v = v + 1 FROM up WHERE k = n - 2",
    ];
    thread::scope(|scope| {
        let session = attach(folder.path());
        let upsert = "INSERT OR REPLACE INTO t SELECT k, v + 1 FROM t WHERE k = 1;";
        scope.spawn(move || session.execute(&upsert.repeat(5)));
        for statement in statements {
            let session = attach(folder.path());
            scope.spawn(move || {
                for table in ["t", "log"].repeat(5) {
                    session.execute(&statement.replace("THIS", table));
                }
            });
        }
    });
    session.answers("FROM t ORDER BY k; FROM log ORDER BY k", "1,25 2,0 1,20 2,0");
}
