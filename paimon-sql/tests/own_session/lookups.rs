//! Joins that look keys up.

use crate::Fixture;

const ROWS: u64 = 200_000;

async fn customers() -> Fixture {
    Fixture::new(&format!(
        "CREATE TABLE c (id INT, code STRING, v BIGINT) WITH ('primary-key' = 'id', 'bucket' = '2');
         INSERT INTO c SELECT value, CAST(value % 7 AS STRING), value * 2 FROM generate_series(1, {ROWS});
         INSERT INTO c VALUES (5, 'new', -5);
         CREATE TABLE pairs WITH ('primary-key' = 'id,code') AS SELECT * FROM c;
         CREATE TABLE o (id BIGINT, code STRING);
         INSERT INTO o VALUES (5, 'new'), (5, 'old'), (199999, '2'), (-1, ''), (NULL, NULL), (5000000000, '')"
    ))
    .await
}

/// By the scans of the tables `c` and `pairs`.
fn rows_read(plan: &[String]) -> u64 {
    let scans = plan.iter().flat_map(|text| text.lines());
    let scans = scans.filter(|line| line.contains("default.c,") || line.contains("default.pairs,"));
    let count = |line: &str| {
        let text = line.split("rows_read=").nth(1).unwrap().split([',', ']']).next().unwrap();
        let thousands = text.strip_suffix(" K").map(|number| number.parse::<f64>().unwrap());
        thousands.map_or_else(|| text.parse().unwrap(), |number| (number * 1e3) as u64)
    };
    scans.map(count).reduce(|sum, rows| sum + rows).unwrap()
}

#[tokio::test]
async fn a_few_keys_are_looked_up_and_give_the_rows_of_a_scan() {
    let fixture = customers().await;
    let file = fixture.folder.path().join("keys.csv");
    std::fs::write(&file, "id\n5\n199999\n").unwrap();
    let both = &["-5", "-5", "399998"][..];
    for (query, expected) in [
        ("SELECT v FROM o JOIN c ON o.id = c.id", both),
        ("SELECT v FROM c JOIN o ON o.id = c.id", both),
        ("SELECT v FROM o LEFT JOIN c ON o.id = c.id", &["", "", "", "-5", "-5", "399998"]),
        ("SELECT v FROM c WHERE id IN (SELECT id FROM o)", &both[1..]),
        ("SELECT v FROM o JOIN pairs p ON o.id = p.id AND o.code = p.code", &both[1..]),
        ("SELECT v FROM o JOIN c FOR SYSTEM_TIME AS OF o.proc_time AS x ON o.id = x.id", both),
        ("SELECT v FROM o JOIN c FOR SYSTEM_TIME AS OF PROCTIME() ON o.id = c.id", both),
        ("SELECT c.v FROM c JOIN pairs p ON c.id = p.v WHERE p.id = 4 AND p.code = '4'", &["16"]),
        (&format!("SELECT v FROM c JOIN '{}' f ON f.id = c.id", file.display()), &both[1..]),
    ] {
        assert_eq!(fixture.run(query).await, expected, "{query}");
        let plan = fixture.run(&format!("EXPLAIN ANALYZE {query}")).await;
        assert!(rows_read(&plan) < 20, "{query}: {plan:?}");
    }
    let own = "SELECT v FROM paimon.default.o JOIN paimon.default.c ON o.id = c.id";
    assert!(rows_read(&fixture.rows(&format!("EXPLAIN ANALYZE {own}")).await) < 20);

    for (query, expected) in [
        ("SELECT COUNT(*) FROM o RIGHT JOIN c ON o.id = c.id", ROWS + 1),
        ("SELECT COUNT(*) FROM c WHERE NOT EXISTS (SELECT 1 FROM o WHERE o.id = c.id)", ROWS - 2),
        ("SELECT COUNT(*) FROM c JOIN pairs p ON c.id = p.id + 10", ROWS - 10),
        ("SELECT COUNT(*) FROM o JOIN (SELECT * FROM c ORDER BY id LIMIT 3) c ON o.id = c.id", 0),
        (
            "WITH RECURSIVE r AS (SELECT CAST(3 AS BIGINT) AS id UNION ALL
               SELECT c.v FROM r JOIN c ON c.id = r.id) SELECT COUNT(*) FROM r",
            18,
        ),
    ] {
        assert_eq!(fixture.run(query).await, [expected.to_string()], "{query}");
    }
}

#[tokio::test]
async fn a_merge_opens_only_the_files_that_may_hold_its_keys() {
    for options in ["'primary-key' = 'id', 'bucket' = '1',", ""] {
        let fixture = Fixture::new(&format!(
            "CREATE TABLE t (id INT, v INT) WITH ({options} 'write-only' = 'true');
             INSERT INTO t SELECT value, 0 FROM generate_series(5000, 9000)"
        ))
        .await;
        let bucket = fixture.folder.path().join("default.db/t/bucket-0");
        let untouched = std::fs::read_dir(bucket).unwrap().next().unwrap().unwrap().path();
        fixture.run("INSERT INTO t VALUES (1, 0), (2, 0)").await;
        std::fs::write(untouched, "whoever opens this fails").unwrap();
        let script = "MERGE INTO t USING (VALUES (2, 1), (9999, 1)) u (id, v) ON t.id = u.id
              WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
            DELETE FROM t WHERE id IN (SELECT 1);
            SELECT * FROM t WHERE id IN (1, 2, 9999)";
        assert_eq!(fixture.run(script).await, ["2|1", "9999|1"], "{options}");
    }
}
