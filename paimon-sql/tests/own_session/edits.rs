//! `UPDATE`, `DELETE` and `MERGE INTO`.

use futures::FutureExt;
use paimon_core::{EditRequest, ErrorKind, Identifier, ScanRequest};

use crate::Fixture;

const KEYED: &str = "'primary-key' = 'k', 'bucket' = '2'";
const APPEND: &str = "'write-only' = 'false'";
const VECTORS: &str = "'deletion-vectors.enabled' = 'true'";

async fn table(options: &str) -> Fixture {
    Fixture::new(&format!(
        "CREATE TABLE t (k INT, n INT, s STRING) WITH ({options});
         INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'b'), (3, NULL, 'c')"
    ))
    .await
}

const UNCHANGED: [&str; 3] = ["1|10|a", "2|20|b", "3||c"];

#[tokio::test]
async fn each_row_takes_the_first_clause_that_holds() {
    for options in [KEYED, APPEND, VECTORS] {
        let fixture = table(options).await;
        let merge = "MERGE INTO t USING VALUES (1, 0, 'x'), (2, 5, 'y'), (8, 0, 'p'), (9, 2, 'q') AS u (k, N, s)
            ON t.k = u.k
            WHEN MATCHED AND u.N = 0 THEN UPDATE SET *
            WHEN MATCHED THEN UPDATE SET t.n = t.n / u.N
            WHEN NOT MATCHED AND k IN (SELECT n + 8 - 10 FROM t) THEN INSERT *
            WHEN NOT MATCHED THEN INSERT (s, k, n) VALUES (s || '!', k, 10 / N)
            WHEN NOT MATCHED BY SOURCE AND NOT EXISTS (SELECT 1 FROM t o WHERE o.k > t.k) THEN DELETE";
        let rows = fixture.run(&format!("{merge}; SELECT * FROM t")).await;
        assert_eq!(rows, ["1|0|x", "2|4|b", "8|0|p", "9|5|q!"], "{options}");
    }
}

#[tokio::test]
async fn a_failed_statement_changes_nothing() {
    for options in [KEYED, APPEND, VECTORS] {
        let fixture = table(options).await;
        let twice = "MERGE INTO t USING (VALUES (7), (2), (2)) u (k) ON t.k = u.k";
        let insert = "WHEN NOT MATCHED THEN INSERT (k) VALUES (k)";
        for (statement, reason) in [
            (format!("{twice} WHEN MATCHED THEN DELETE {insert}"), "more than one source row"),
            (format!("{twice} WHEN MATCHED AND FALSE THEN DELETE"), "more than one source row"),
            (format!("{twice} WHEN MATCHED THEN UPDATE SET *"), "no column `n`"),
            ("UPDATE t SET n = 3000000000 / k".into(), "does not fit INT"),
            ("UPDATE t SET n = 1 / (k - 3)".into(), "by zero"),
        ] {
            fixture.refuses(&statement, reason).await;
            assert_eq!(fixture.run("SELECT * FROM t").await, UNCHANGED, "{statement}");
        }
        let rows = fixture.run(&format!("{twice} {insert}; SELECT k FROM t")).await;
        assert_eq!(rows, ["1", "2", "3", "7"]);
    }
}

#[tokio::test]
async fn equal_rows_of_an_append_table_are_told_apart() {
    for options in [APPEND, VECTORS] {
        let fixture = table(options).await;
        let script = "INSERT INTO t SELECT * FROM t;
            MERGE INTO t USING (SELECT 1 AS one) ON k = one WHEN MATCHED THEN UPDATE SET n = n + 1;
            DELETE FROM t WHERE k = 2; SELECT k, n FROM t";
        assert_eq!(fixture.run(script).await, ["1|11", "1|11", "3|", "3|"]);
        assert_eq!(fixture.run("SELECT COUNT(*) FROM t").await, ["4"]);
        assert_eq!(fixture.run("SELECT k FROM t LIMIT 4").await.len(), 4);
    }
}

#[tokio::test]
async fn rows_that_stay_in_a_bucket_keep_their_order() {
    let fixture = table("'bucket' = '1', 'bucket-key' = 'k'").await;
    fixture.run("INSERT INTO t (k) VALUES (4), (5); DELETE FROM t WHERE k = 2").await;
    assert_eq!(fixture.rows("SELECT k FROM paimon.default.t").await, ["1", "3", "4", "5"]);
}

#[tokio::test]
async fn an_unknown_condition_changes_no_row() {
    let fixture = table(APPEND).await;
    for condition in [
        "k NOT IN (SELECT n FROM t)",
        "k = 0 OR k NOT IN (SELECT n FROM t)",
        "(k IN (SELECT n FROM t)) IS FALSE",
        "k = 3 AND NOT (s = 'x' OR n IN (SELECT 5))",
        "k = 3 AND k NOT IN (SELECT o.n FROM t o WHERE o.k = t.k)",
    ] {
        let rows = fixture.run(&format!("DELETE FROM t WHERE {condition}; SELECT * FROM t")).await;
        assert_eq!(rows, UNCHANGED, "{condition}");
    }
    let script =
        "DELETE FROM t WHERE k = 0 OR n NOT IN (SELECT k FROM t WHERE k > 5); SELECT * FROM t";
    assert_eq!(fixture.run(script).await, [""; 0]);
}

#[tokio::test]
async fn the_last_source_row_of_a_new_key_wins_and_an_insert_beats_a_delete() {
    let fixture = table(KEYED).await;
    let script =
        "MERGE INTO t USING (SELECT value % 4 AS k, value AS n FROM generate_series(1, 40000)) u
        ON t.n = -u.n WHEN NOT MATCHED THEN INSERT (k, n) VALUES (k, n)
        WHEN NOT MATCHED BY SOURCE THEN DELETE; SELECT k, n FROM t";
    assert_eq!(fixture.run(script).await, ["0|40000", "1|39997", "2|39998", "3|39999"]);
}

#[tokio::test]
async fn a_merge_engine_gives_a_statement_its_full_effect_or_refuses_it() {
    let sum = "'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum'";
    let (partial, first) = ("'merge-engine' = 'partial-update'", "'merge-engine' = 'first-row'");
    let sequenced = "'sequence.field' = 'n'";
    let merge = |row: &str, clause: &str| {
        format!("MERGE INTO t USING (VALUES ({row})) u (k, n, s) ON t.k = u.k WHEN {clause}")
    };
    let (update, insert) = ("MATCHED THEN UPDATE SET *", "NOT MATCHED THEN INSERT *");
    for (options, statement, outcome) in [
        (sum, "UPDATE t SET n = n + 1".into(), Err("aggregation")),
        (sum, merge("1, 5, 'x'", update), Err("aggregation")),
        (sum, "DELETE FROM t WHERE k = 1".into(), Err("remove-record-on-delete")),
        (sum, merge("1, 5, 'x'), (0, 5, 'x'", insert), Ok("0|5|x")),
        (first, merge("1, 5, 'x'", update), Err("first-row")),
        (first, merge("1, 5, 'x'", "MATCHED THEN DELETE"), Err("first-row")),
        (first, merge("0, 5, 'x'", insert), Ok("0|5|x")),
        (partial, "UPDATE t SET s = NULL".into(), Err("cannot be set to NULL")),
        (partial, merge("1, NULL, 'x'", update), Err("cannot be set to NULL")),
        (partial, merge("3, NULL, 'x'), (1, 5, 'x'", update), Ok("1|5|x")),
        (sequenced, "UPDATE t SET n = n - 1".into(), Err("sequence.field")),
        (sequenced, merge("1, 9, 'x'", update), Err("sequence.field")),
        (sequenced, merge("1, 10, 'x'", update), Ok("1|10|x")),
        (sequenced, merge("1, 11, 'x'", update), Ok("1|11|x")),
        (sequenced, "DELETE FROM t WHERE k = 1".into(), Ok("2|20|b")),
        ("'ignore-delete' = 'true'", "DELETE FROM t".into(), Err("ignore-delete")),
        (APPEND, merge("1, 5, 'x'", "MATCHED THEN UPDATE SET k = 9"), Err("primary key")),
    ] {
        let fixture = table(&format!("{KEYED}, {options}")).await;
        match outcome {
            Ok(first_row) => {
                let rows = fixture.run(&format!("{statement}; SELECT * FROM t")).await;
                assert_eq!(rows[0], first_row, "{options}: {statement}");
            }
            Err(reason) => {
                fixture.refuses(&statement, reason).await;
                assert_eq!(fixture.run("SELECT * FROM t").await, UNCHANGED);
            }
        }
    }
}

#[tokio::test]
async fn an_update_stores_what_it_says_whatever_the_defaults() {
    for options in [KEYED, APPEND] {
        let fixture = table(options).await;
        let script = "ALTER TABLE t ALTER COLUMN n SET DEFAULT 7; UPDATE t SET s = 'x' WHERE k = 3;
            UPDATE t SET n = NULL WHERE k = 1; UPDATE t SET n = DEFAULT WHERE k = 2; SELECT * FROM t";
        assert_eq!(fixture.run(script).await, ["1||a", "2|7|b", "3||x"]);
    }
}

#[tokio::test]
async fn an_update_moves_a_key_between_partitions() {
    let fixture = Fixture::new(
        "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, p STRING) PARTITIONED BY (p);
         INSERT INTO t VALUES (1, 'a'), (2, 'a'); UPDATE t SET p = 'b' WHERE k = 1",
    )
    .await;
    assert_eq!(fixture.run("SELECT * FROM t").await, ["1|b", "2|a"]);
}

#[tokio::test]
async fn nested_values_and_newer_columns_survive_a_rewrite() {
    let fixture = Fixture::new(
        "CREATE TABLE t (k INT, a ARRAY<INT>, m MAP<STRING, INT>, r ROW<x INT, y STRING>);
         INSERT INTO t VALUES (1, ARRAY[1], MAP['a', 1], ROW(1, 'x')), (2, ARRAY[2], NULL, NULL);
         ALTER TABLE t ADD d DOUBLE FIRST; ALTER TABLE t RENAME k TO id;
         MERGE INTO t USING (VALUES (2), (3)) u (id) ON t.id = u.id
         WHEN MATCHED THEN UPDATE SET d = 0.1, m = MAP['b', u.id], r = ROW(u.id, 'y')
         WHEN NOT MATCHED THEN INSERT (id, a) VALUES (id, ARRAY[id, id])",
    )
    .await;
    assert_eq!(
        fixture.run("SELECT id, d, a, m, r FROM t").await,
        ["1||[1]|{a: 1}|{x: 1, y: x}", "2|0.1|[2]|{b: 2}|{x: 2, y: y}", "3||[3, 3]||"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_statements_lose_no_update_and_insert_a_key_once() {
    for options in [KEYED, APPEND, VECTORS, &format!("{KEYED}, {VECTORS}")] {
        let fixture = table(options).await;
        let script = "MERGE INTO t USING (SELECT 9 AS k) u ON t.k = u.k
              WHEN MATCHED THEN UPDATE SET n = n + 1 WHEN NOT MATCHED THEN INSERT (k, n) VALUES (k, 1);
            UPDATE t SET n = n + 1 WHERE k = 1;"
            .repeat(3);
        let compactions = "CALL sys.compact('default.t');".repeat(4);
        let tasks = [&script, &script, &script, &compactions].map(|script| {
            let (mut session, script) = (fixture.session(), script.clone());
            tokio::spawn(async move { session.run(&script).await.unwrap() })
        });
        futures::future::try_join_all(tasks).await.unwrap();
        let rows = fixture.run("SELECT k, n FROM t").await;
        assert_eq!(rows, ["1|19", "2|20", "3|", "9|9"], "{options}");
    }
}

#[tokio::test]
async fn an_edit_conflicts_only_with_changes_to_what_it_read() {
    for (options, rival, conflicts) in [
        (APPEND, "INSERT INTO t VALUES (5, 2)", false),
        (APPEND, "INSERT INTO t VALUES (5, 1)", false),
        (APPEND, "INSERT INTO t VALUES (0, 1), (5, 1)", true),
        (APPEND, "CALL sys.compact('default.t')", true),
        (VECTORS, "DELETE FROM t WHERE k = 4", true),
        (VECTORS, "DELETE FROM t WHERE k = 7", false),
    ] {
        let fixture = Fixture::new(&format!(
            "CREATE TABLE t (k INT, p INT) PARTITIONED BY (p) WITH ({options});
             INSERT INTO t VALUES (1, 1), (2, 1), (7, 2), (8, 2); INSERT INTO t VALUES (3, 1), (4, 1)"
        ))
        .await;
        let table = fixture.catalog.table(&Identifier::new("default", "t")).await.unwrap();
        let (mut request, mut scan) = (EditRequest::default(), ScanRequest::default());
        request.deletes = true;
        let is_one = |column: &str| {
            paimon_core::Predicate::In(column.into(), vec![paimon_core::Literal::Int(1)])
        };
        scan.filter = Some(paimon_core::Predicate::And(vec![is_one("k"), is_one("p")]));
        let mut edit = table.begin_edit(request).await.unwrap();
        let old = edit.rows().scan(scan).await.unwrap().collect().await.unwrap();
        edit.delete(&old[0]).await.unwrap();
        fixture.run(rival).await;
        let outcome = edit.commit().await.map(|summary| summary.rows).map_err(|e| e.kind());
        assert_eq!(outcome, if conflicts { Err(ErrorKind::Conflict) } else { Ok(1) }, "{rival}");
        let left = fixture.run("SELECT k FROM t WHERE k = 1").await;
        assert_eq!(left.len(), usize::from(conflicts), "{rival}");
    }
}

#[tokio::test]
async fn an_edit_of_keys_conflicts_with_a_rival_that_changed_them_or_the_definition() {
    for (rival, conflicts) in [
        ("INSERT INTO t VALUES (2, 9, 5), (3, 3, 3)", false),
        ("INSERT INTO t VALUES (1, 9, 5)", true),
        ("INSERT INTO t VALUES (2, 2, 1)", true),
        ("ALTER TABLE t DROP w; INSERT INTO t VALUES (3, 3)", true),
        ("ALTER TABLE t SET ('bucket' = '4'); CALL sys.rescale('default.t')", true),
    ] {
        let fixture = Fixture::new(
            "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT, w INT NOT NULL) WITH ('bucket' = '1');
             INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)",
        )
        .await;
        let table = fixture.catalog.table(&Identifier::new("default", "t")).await.unwrap();
        let (mut request, mut scan) = (EditRequest::default(), ScanRequest::default());
        request.deletes = true;
        scan.filter =
            Some(paimon_core::Predicate::In("w".into(), vec![paimon_core::Literal::Int(1)]));
        let mut edit = table.begin_edit(request).await.unwrap();
        let old = edit.rows().scan(scan).await.unwrap().collect().await.unwrap();
        edit.delete(&old[0]).await.unwrap();
        fixture.run(rival).await;
        let outcome = edit.commit().await.map(|summary| summary.rows).map_err(|e| e.kind());
        assert_eq!(outcome, if conflicts { Err(ErrorKind::Conflict) } else { Ok(1) }, "{rival}");
    }
}

#[tokio::test]
async fn a_dropped_statement_takes_full_effect_or_none() {
    let state = "SELECT COUNT(*), SUM(n) FROM t";
    for (statement, done) in [
        ("INSERT INTO t SELECT k + 3, 1, s FROM t", "6|33"),
        ("UPDATE t SET n = 0 WHERE k < 3", "3|0"),
        ("MERGE INTO t USING (SELECT 1 AS k) u ON t.k = u.k WHEN MATCHED THEN DELETE", "2|20"),
        ("CREATE TABLE u AS SELECT * FROM t", "3|30"),
    ] {
        let mut fixture = table(VECTORS).await;
        for polls in (0..).map(|step| step * step) {
            let mut session = fixture.session();
            let mut running = Box::pin(session.run(statement));
            let mut is_finished = false;
            for _ in 0..polls {
                is_finished = is_finished || running.as_mut().now_or_never().is_some();
                tokio::time::sleep(std::time::Duration::from_micros(200)).await;
            }
            drop(running);
            let (rows, tables) = (fixture.run(state).await, fixture.run("SHOW TABLES").await);
            assert!(rows == [done] || rows == ["3|30"] && !is_finished, "{statement}: {rows:?}");
            if tables.len() > 1 {
                assert_eq!(fixture.run("SELECT * FROM u").await, UNCHANGED);
            }
            if is_finished {
                break;
            }
            if rows != ["3|30"] || tables.len() > 1 {
                fixture = table(VECTORS).await;
            }
        }
    }
}
