//! `SET 'execution.runtime-mode' = 'streaming'`

use std::time::Duration;

use futures::TryStreamExt;
use paimon_sql::{Outcome, Rows, Script, SqlSession};

use crate::{Fixture, lines};

const STREAMING: &str = "SET 'execution.runtime-mode' = 'streaming'";
const OFTEN: &str = "'continuous.discovery-interval' = '10 ms'";
/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

async fn streaming(fixture: &Fixture) -> SqlSession {
    let mut session = fixture.session();
    session.run(STREAMING).await.unwrap();
    session
}

async fn follow(fixture: &Fixture, query: &str) -> Rows {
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

/// Runs `insert` until its consumer `job` of the table `t` has passed the newest snapshot.
async fn catch_up(fixture: &Fixture, insert: &str) {
    let behind = "SELECT id FROM (SELECT MAX(snapshot_id) + 1 AS id FROM t$snapshots)
                  WHERE id NOT IN (SELECT next_snapshot_id FROM t$consumers)";
    let caught_up = async {
        while !fixture.run(behind).await.is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let mut session = streaming(fixture).await;
    tokio::select! {
        ended = session.run(insert) => panic!("{insert} ended with {ended:?}"),
        waited = tokio::time::timeout(PATIENCE, caught_up) => waited.unwrap(),
    }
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
async fn an_insert_resumes_where_its_consumer_stopped() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (n INT) WITH ({OFTEN}); CREATE TABLE copy (n INT, s STRING DEFAULT 'x')"
    ))
    .await;
    let insert = "INSERT INTO copy (n) SELECT n * 10 FROM t /*+ OPTIONS('consumer-id' = 'job') */ WHERE n > 0";
    for values in ["(1), (2)", "(0)", "(3)"] {
        fixture.run(&format!("INSERT INTO t VALUES {values}")).await;
        catch_up(&fixture, insert).await;
    }
    assert_eq!(fixture.run("SELECT * FROM copy").await, ["10|x", "20|x", "30|x"]);
    fixture.run("CALL sys.reset_consumer('default.t', 'job', 3)").await;
    catch_up(&fixture, insert).await;
    assert_eq!(fixture.run("SELECT n FROM copy").await, ["10", "20", "30", "30"]);
}

#[tokio::test]
async fn a_sink_stays_equal_to_the_query_whatever_its_key() {
    let sum = "WITH ('merge-engine' = 'aggregation', 'fields.v.aggregate-function' = 'sum')";
    for (sink, query, batch) in [
        ("", "SELECT k, v FROM {} WHERE v > 5", "SELECT k, v FROM t WHERE v > 5"),
        ("", "SELECT v, k FROM {}", "SELECT v, k FROM t"),
        (sum, "SELECT 0, v FROM {}", "SELECT 0, SUM(v) FROM t"),
    ] {
        let fixture = Fixture::new(&format!(
            "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT, p INT) PARTITIONED BY (p) WITH ({OFTEN});
             CREATE TABLE sink (k INT PRIMARY KEY NOT ENFORCED, v INT) {sink}"
        ))
        .await;
        let source = "t /*+ OPTIONS('consumer-id' = 'job') */";
        for change in [
            "INSERT INTO t VALUES (1, 10, 1), (2, 20, 1), (3, 30, 2)",
            "INSERT INTO t VALUES (1, 20, 1), (2, 10, 2), (3, 31, 1)",
            "UPDATE t SET v = 1 WHERE k = 1; DELETE FROM t WHERE k = 2",
        ] {
            fixture.run(change).await;
            catch_up(&fixture, &format!("INSERT INTO sink {}", query.replace("{}", source))).await;
            let expected = fixture.run(batch).await;
            assert_eq!(fixture.run("SELECT * FROM sink").await, expected, "{query}: {change}");
        }
    }
}

#[tokio::test]
async fn any_other_query_is_refused_by_name() {
    let fixture = Fixture::new("CREATE TABLE t (k INT); CREATE TABLE u LIKE t").await;
    for (statement, name) in [
        ("SELECT COUNT(*) FROM t", "an aggregate function"),
        ("INSERT INTO u SELECT k FROM t GROUP BY k", "GROUP BY"),
        ("SELECT DISTINCT k FROM t", "DISTINCT"),
        ("SELECT k FROM t ORDER BY k", "ORDER BY"),
        ("SELECT k FROM t LIMIT 1", "LIMIT"),
        ("SELECT k FROM t UNION ALL SELECT k FROM u", "UNION"),
        ("SELECT SUM(k) OVER () FROM t", "a window function"),
        ("SELECT k FROM t WHERE k IN (SELECT k FROM u)", "a subquery"),
        ("SELECT t.k FROM t JOIN u ON t.k = u.k", "FOR SYSTEM_TIME AS OF"),
        ("SELECT t.k FROM t FULL JOIN u FOR SYSTEM_TIME AS OF t.pt ON t.k = u.k", "FULL JOIN"),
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
