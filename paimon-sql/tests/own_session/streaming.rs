//! `SET 'execution.runtime-mode' = 'streaming'`

use std::time::{Duration, Instant};

use futures::TryStreamExt;
use paimon_sql::{Jobs, Outcome, Rows, Script, SqlSession};

use crate::{Fixture, lines};

const STREAMING: &str = "SET 'execution.runtime-mode' = 'streaming'";
const OFTEN: &str = "'continuous.discovery-interval' = '10 ms'";
/// Only a test that has failed waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

async fn streaming(fixture: &Fixture) -> SqlSession {
    let mut session = fixture.session();
    session.run(STREAMING).await.unwrap();
    session
}

pub(crate) async fn follow(fixture: &Fixture, query: &str) -> Rows {
    let statement = Script::new(query).next().unwrap().unwrap();
    match streaming(fixture).await.execute(statement).await.unwrap() {
        Outcome::Rows(rows) if rows.is_unbounded() => rows,
        _ => panic!("{query} does not stream"),
    }
}

async fn expect(rows: &mut Rows, expected: &[&str]) {
    let mut found = Vec::new();
    while found.len() < expected.len() {
        let next = tokio::time::timeout(PATIENCE, rows.try_next()).await;
        found.extend(lines(&[next.expect("no rows came").unwrap().unwrap()]));
    }
    assert_eq!(found, expected);
}

/// Waits until one query gives the rows of another.
pub(crate) async fn settle(fixture: &Fixture, jobs: &mut Jobs, found: &str, expected: &str) {
    let (expected, started) = (fixture.run(expected).await, Instant::now());
    loop {
        let rows = fixture.run(found).await;
        assert!(rows == expected || started.elapsed() < PATIENCE, "{rows:?}, not {expected:?}");
        if rows == expected {
            return;
        }
        if let Ok(error) = tokio::time::timeout(Duration::from_millis(20), jobs.failure()).await {
            panic!("{error}");
        }
    }
}

/// The script's inserts run until this is dropped.
pub(crate) async fn start(fixture: &Fixture, script: &str) -> Jobs {
    let mut session = streaming(fixture).await;
    let jobs = session.run_inserts_in_background();
    session.run(script).await.unwrap_or_else(|error| panic!("{script}: {error}"));
    jobs
}

#[tokio::test]
async fn a_filter_sees_whole_changes_with_any_producer_that_has_them() {
    for options in [
        "'changelog-producer' = 'none'",
        "'changelog-producer' = 'lookup'",
        "'changelog-producer' = 'full-compaction'",
        "'deletion-vectors.enabled' = 'true'",
    ] {
        let fixture = Fixture::new(&format!(
            "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT, s STRING)
             WITH ('bucket' = '1', {OFTEN}, {options});
             INSERT INTO t VALUES (1, 10, 'a'), (2, 1, 'b')"
        ))
        .await;
        let mut rows = follow(&fixture, "SELECT k, v * 2 AS twice FROM t WHERE v > 5").await;
        assert_eq!(rows.schema().field(0).name(), "op");
        expect(&mut rows, &["+I|1|20"]).await;
        fixture.run("INSERT INTO t VALUES (1, 11, 'a'), (2, 12, 'b'), (3, 13, 'c')").await;
        expect(&mut rows, &["-U|1|20", "+U|1|22", "+U|2|24", "+I|3|26"]).await;
        fixture.run("UPDATE t SET v = 0 WHERE k = 1; DELETE FROM t WHERE k = 3").await;
        expect(&mut rows, &["-U|1|22", "-D|3|26"]).await;
    }
}

#[tokio::test]
async fn an_aggregation_table_streams_its_totals() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (k STRING, j INT, n INT, PRIMARY KEY (k, j) NOT ENFORCED)
         WITH ({OFTEN}, 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum');
         INSERT INTO t VALUES ('a', 1, 1), ('a', 2, 1)"
    ))
    .await;
    let mut rows = follow(&fixture, "SELECT * FROM t /*+ OPTIONS('scan.mode' = 'latest') */").await;
    fixture.run("INSERT INTO t VALUES ('a', 1, 2), ('b', 1, 5)").await;
    expect(&mut rows, &["-U|a|1|1", "+U|a|1|3", "+I|b|1|5"]).await;
}

#[tokio::test]
async fn a_lookup_join_sees_the_table_as_it_is_when_a_row_comes() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE o (id INT, customer INT, proc_time AS PROCTIME()) WITH ({OFTEN});
         CREATE TABLE c (id INT PRIMARY KEY NOT ENFORCED, name STRING);
         INSERT INTO c VALUES (1, 'Ada'); INSERT INTO o VALUES (10, 2), (11, 1), (12, NULL)"
    ))
    .await;
    let query = "SELECT o.id, x.name FROM o
                 LEFT JOIN c FOR SYSTEM_TIME AS OF o.proc_time AS x ON o.customer = x.id";
    let mut rows = follow(&fixture, query).await;
    expect(&mut rows, &["+I|10|", "+I|11|Ada", "+I|12|"]).await;
    fixture
        .run("INSERT INTO c VALUES (1, 'Eve'), (2, 'Ben'); INSERT INTO o VALUES (13, 2), (14, 1)")
        .await;
    expect(&mut rows, &["+I|13|Ben", "+I|14|Eve"]).await;
}

#[tokio::test]
async fn a_restart_applies_no_change_twice() {
    let sum = "'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum'";
    for hint in ["", "/*+ OPTIONS('consumer-id' = 'job') */"] {
        let fixture = Fixture::new(&format!(
            "CREATE TABLE t (n INT) WITH ({OFTEN}); CREATE TABLE copy (n INT, s STRING DEFAULT 'x');
             CREATE TABLE total (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ({sum})"
        ))
        .await;
        let script = format!(
            "INSERT INTO copy (n) SELECT n * 10 FROM t {hint} WHERE n > 0;
             INSERT INTO total SELECT n % 2, SUM(n) FROM t GROUP BY n % 2"
        );
        for values in ["(1), (2)", "(0), (4)", "(3)"] {
            fixture.run(&format!("INSERT INTO t VALUES {values}")).await;
            let jobs = &mut start(&fixture, &script).await;
            settle(&fixture, jobs, "SELECT * FROM copy", "SELECT n * 10, 'x' FROM t WHERE n > 0")
                .await;
            settle(
                &fixture,
                jobs,
                "SELECT * FROM total",
                "SELECT n % 2, SUM(n) FROM t GROUP BY n % 2",
            )
            .await;
            // As if it was killed between its commit and its acknowledgement.
            if !hint.is_empty() {
                fixture.run("CALL sys.reset_consumer('default.t', 'job', 1)").await;
            }
        }
    }
}

#[tokio::test]
async fn a_sink_holds_back_expiry_until_it_is_dropped() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (n INT) WITH ({OFTEN}, 'snapshot.num-retained.min' = '1',
         'snapshot.num-retained.max' = '1'); INSERT INTO t VALUES (1); CREATE TABLE copy (n INT);
         CREATE TABLE counts (n INT PRIMARY KEY NOT ENFORCED, c BIGINT)"
    ))
    .await;
    let (copy, counts) = ("SELECT n FROM t", "SELECT n, COUNT(*) FROM t GROUP BY n");
    let script = format!(
        "EXECUTE STATEMENT SET BEGIN INSERT INTO copy {copy}; INSERT INTO counts {counts}; END"
    );
    for _ in 0..2 {
        let mut jobs = start(&fixture, &script).await;
        settle(&fixture, &mut jobs, "SELECT * FROM copy", copy).await;
        settle(&fixture, &mut jobs, "SELECT * FROM counts", counts).await;
        settle(&fixture, &mut jobs, "SELECT COUNT(*) FROM t$consumers", "SELECT 2").await;
        drop(jobs);
        fixture.run(&"INSERT INTO t VALUES (2);".repeat(3)).await;
    }
    let script = "DROP TABLE copy; DROP TABLE counts; INSERT INTO t VALUES (3)";
    assert_eq!(fixture.run(&format!("{script}; SELECT COUNT(*) FROM t$snapshots")).await, ["1"]);
}

#[tokio::test]
async fn groups_and_joins_come_as_flinks_change_rows() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, g STRING, v INT) WITH ({OFTEN});
         CREATE TABLE names (g STRING PRIMARY KEY NOT ENFORCED, name STRING);
         INSERT INTO t VALUES (1, 'a', 10)"
    ))
    .await;
    let mut groups = follow(&fixture, "SELECT g, COUNT(*), MAX(v) FROM t GROUP BY g").await;
    let mut joined = follow(&fixture, "SELECT k, name FROM t LEFT JOIN names USING (g)").await;
    expect(&mut groups, &["+I|a|1|10"]).await;
    expect(&mut joined, &["+I|1|"]).await;
    fixture.run("INSERT INTO t VALUES (2, 'a', 20)").await;
    expect(&mut groups, &["-U|a|1|10", "+U|a|2|20"]).await;
    expect(&mut joined, &["+I|2|"]).await;
    fixture.run("DELETE FROM t WHERE k = 2").await;
    expect(&mut groups, &["-U|a|2|20", "+U|a|1|10"]).await;
    expect(&mut joined, &["-D|2|"]).await;
    fixture.run("INSERT INTO names VALUES ('a', 'Ada')").await;
    expect(&mut joined, &["-U|1|", "+U|1|Ada"]).await;
    fixture.run("UPDATE t SET g = NULL").await;
    expect(&mut groups, &["-D|a|1|10", "+I||1|10"]).await;
}

#[tokio::test]
async fn a_rollback_is_followed_unless_the_sink_has_rows_of_others() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (n INT) WITH ({OFTEN}); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2);
         CREATE TABLE own (n INT PRIMARY KEY NOT ENFORCED, c BIGINT); CREATE TABLE shared LIKE own;
         INSERT INTO shared VALUES (9, 9)"
    ))
    .await;
    let counts = "SELECT n, COUNT(*) FROM t GROUP BY n";
    let mut own = start(&fixture, &format!("INSERT INTO own {counts}")).await;
    let mut shared = start(&fixture, &format!("INSERT INTO shared {counts}")).await;
    settle(&fixture, &mut own, "SELECT * FROM own", counts).await;
    settle(&fixture, &mut shared, "SELECT * FROM shared WHERE n < 9", counts).await;
    fixture.run("CALL sys.rollback_to(`table` => 'default.t', snapshot_id => 1)").await;
    settle(&fixture, &mut own, "SELECT * FROM own", "SELECT 1, 1").await;
    let error = tokio::time::timeout(PATIENCE, shared.failure()).await.unwrap().to_string();
    assert!(error.contains("rolled back"), "{error}");
}

#[tokio::test]
async fn a_sink_stays_equal_to_the_query_whatever_its_key() {
    let sum = "WITH ('merge-engine' = 'aggregation', 'fields.v.aggregate-function' = 'sum')";
    for (sink, query, batch) in [
        ("", "SELECT k, v FROM t WHERE v > 5", "SELECT k, v FROM t WHERE v > 5"),
        ("", "SELECT v, k FROM t", "SELECT v, k FROM t"),
        (sum, "SELECT 0, v FROM t", "SELECT 0, SUM(v) FROM t"),
    ] {
        let fixture = Fixture::new(&format!(
            "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT, p INT) PARTITIONED BY (p) WITH ({OFTEN});
             CREATE TABLE sink (k INT PRIMARY KEY NOT ENFORCED, v INT) {sink}"
        ))
        .await;
        for change in [
            "INSERT INTO t VALUES (1, 10, 1), (2, 20, 1), (3, 30, 2)",
            "INSERT INTO t VALUES (1, 20, 1), (2, 10, 2), (3, 31, 1)",
            "UPDATE t SET v = 1 WHERE k = 1; DELETE FROM t WHERE k = 2",
        ] {
            fixture.run(change).await;
            let jobs = &mut start(&fixture, &format!("INSERT INTO sink {query}")).await;
            settle(&fixture, jobs, "SELECT * FROM sink", batch).await;
        }
    }
}

#[tokio::test]
async fn any_other_query_is_refused_by_name() {
    let fixture = Fixture::new("CREATE TABLE t (k INT); CREATE TABLE u LIKE t").await;
    for (statement, name) in [
        ("SELECT k FROM t ORDER BY k", "ORDER BY without LIMIT"),
        ("SELECT k FROM t ORDER BY k LIMIT 1 OFFSET 1", "OFFSET"),
        ("SELECT k, COUNT(*) FROM t GROUP BY ROLLUP (k)", "ROLLUP"),
        ("SELECT k, NOW() FROM t GROUP BY k", "NOW()"),
        ("SELECT COUNT(*) FROM t /*+ OPTIONS('scan.mode' = 'latest') */", "'scan.mode'"),
        ("SELECT COUNT(*) FROM t /*+ OPTIONS('consumer-id' = 'c') */", "'consumer-id'"),
        ("SELECT t.k FROM t FULL JOIN u FOR SYSTEM_TIME AS OF t.pt ON t.k = u.k", "SYSTEM_TIME"),
        ("SELECT * FROM t$snapshots", "system table"),
        ("INSERT OVERWRITE u SELECT * FROM t", "INSERT OVERWRITE"),
        ("CREATE TABLE v AS SELECT * FROM t", "CREATE TABLE AS"),
        ("UPDATE t SET k = 1", "UPDATE"),
        ("DELETE FROM t", "DELETE"),
    ] {
        fixture.refuses(&format!("{STREAMING}; {statement}"), name).await;
    }
    let script = format!(
        "{STREAMING}; INSERT INTO t VALUES (1); RESET 'execution.runtime-mode'; SELECT COUNT(*) FROM t"
    );
    assert_eq!(fixture.run(&script).await, ["1"]);
}

#[tokio::test]
async fn a_job_goes_on_under_a_new_name_and_starts_again_after_its_sinks_rollback() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (n INT) WITH ({OFTEN}); CREATE TABLE s (n INT); INSERT INTO s VALUES (0)"
    ))
    .await;
    let rollback = "CALL sys.rollback_to(`table` => 'default.s', snapshot_id => 1);";
    for (before, n, hint) in
        [("", 1, ""), (rollback, 2, ""), ("", 3, "/*+ OPTIONS('consumer-id' = 'c') */")]
    {
        fixture.run(&format!("{before} INSERT INTO t VALUES ({n})")).await;
        let jobs = &mut start(&fixture, &format!("INSERT INTO s SELECT * FROM t {hint}")).await;
        settle(&fixture, jobs, "SELECT * FROM s WHERE n > 0", "SELECT * FROM t").await;
        settle(&fixture, jobs, "SELECT COUNT(*) FROM t$consumers", "SELECT 1").await;
    }
}

#[tokio::test]
async fn a_key_that_two_rows_share_stays_until_both_have_left() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, k INT) WITH ({OFTEN});
         CREATE TABLE d (k INT PRIMARY KEY NOT ENFORCED, n INT); CREATE TABLE s LIKE d;
         INSERT INTO t VALUES (1, 1), (2, 1); INSERT INTO d VALUES (1, 7), (2, 8)"
    ))
    .await;
    let rows = "d.k, n FROM t JOIN d ON t.k = d.k";
    let jobs = &mut start(&fixture, &format!("INSERT INTO s SELECT {rows}")).await;
    for change in ["SELECT 1", "UPDATE t SET k = 2 WHERE id = 2", "DELETE FROM t WHERE id = 1"] {
        fixture.run(change).await;
        settle(&fixture, jobs, "SELECT * FROM s", &format!("SELECT DISTINCT {rows}")).await;
    }
}
