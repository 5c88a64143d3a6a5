//! `ORDER BY ... LIMIT`, `min`, `max` and ranges of floats read few pages, and give the right rows.

use crate::{Fixture, lines};

/// The greatest keys are then deleted or changed, so that the files' statistics mislead.
const SETUP: &str = "
    CREATE TABLE t (k BIGINT PRIMARY KEY NOT ENFORCED, v BIGINT, x DOUBLE) WITH ('write-only' = 'true');
    INSERT INTO t SELECT value, NULLIF(value * 2, 100), value FROM generate_series(0, 199999);
    DELETE FROM t WHERE k > 199996;
    INSERT INTO t VALUES (199996, -1, CAST('NaN' AS DOUBLE));";

#[tokio::test]
async fn few_pages_give_the_first_rows() {
    let fixture = Fixture::new(SETUP).await;
    let mut session = fixture.session();
    for (query, expected) in [
        ("SELECT k FROM t ORDER BY k DESC LIMIT 2", vec!["199996", "199995"]),
        ("SELECT k FROM t ORDER BY k LIMIT 2 OFFSET 3", vec!["3", "4"]),
        (
            "SELECT k, w FROM (SELECT k, v AS w FROM t) u ORDER BY w LIMIT 3",
            vec!["50|", "199996|-1", "0|0"],
        ),
        ("SELECT k FROM t WHERE k < 9000 ORDER BY v DESC LIMIT 1", vec!["8999"]),
        ("SELECT max(v) FROM t", vec!["399990"]),
        ("SELECT min(v) FROM t", vec!["-1"]),
    ] {
        assert_eq!(lines(&session.run(query).await.unwrap()), expected, "{query}");
        let plan = lines(&session.run(&format!("EXPLAIN ANALYZE {query}")).await.unwrap());
        assert!(rows_read(&plan) < 50_000.0, "{query}: {plan:?}");
    }
    let thinned = "SELECT k FROM t WHERE k % 100000 = 7 ORDER BY k DESC LIMIT 1";
    assert_eq!(lines(&session.run(thinned).await.unwrap()), ["100007"]);
}

#[tokio::test]
async fn a_range_of_floats_skips_pages() {
    let fixture = Fixture::new(SETUP).await;
    let query = "SELECT k FROM paimon.default.t WHERE x > 99999.0 AND x <= 100001.0 ORDER BY k";
    assert_eq!(fixture.rows(query).await, ["100000", "100001"]);
    assert!(rows_read(&fixture.rows(&format!("EXPLAIN ANALYZE {query}")).await) < 20_000.0);
}

fn rows_read(plan: &[String]) -> f64 {
    let after = plan.iter().find_map(|line| line.split_once("rows_read=")).unwrap().1;
    let shown = after.split([',', ']']).next().unwrap();
    match shown.strip_suffix(" K") {
        Some(thousands) => thousands.parse::<f64>().unwrap() * 1e3,
        None => shown.parse().unwrap(),
    }
}
