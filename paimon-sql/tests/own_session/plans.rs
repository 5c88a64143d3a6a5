//! What is pushed down, as `EXPLAIN` shows it.

use insta::assert_snapshot;

use crate::Fixture;

const SETUP: &str = "
    CREATE TABLE log (id INT, note STRING, score DOUBLE, dt STRING) PARTITIONED BY (dt);
    INSERT INTO log VALUES (1, 'a', 0.5, 'mon'), (2, 'b', 1.5, 'mon'), (3, 'c', 2.5, 'tue');
    CREATE TABLE keyed (id INT PRIMARY KEY NOT ENFORCED, note STRING) WITH ('bucket' = '1');
    INSERT INTO keyed VALUES (1, 'old'), (2, 'old');
    INSERT INTO keyed VALUES (1, 'new');";

async fn physical_plan(fixture: &Fixture, sql: &str) -> String {
    let rows = fixture.rows(&format!("EXPLAIN {sql}")).await;
    rows.last().unwrap().trim_start_matches("physical_plan|").to_owned()
}

#[tokio::test]
async fn columns_filters_and_limits_reach_the_scan() {
    let fixture = Fixture::new(SETUP).await;
    let sql = "SELECT note FROM paimon.default.log WHERE dt = 'mon' AND id > 1 LIMIT 5";
    assert_snapshot!(physical_plan(&fixture, sql).await, @r"
    GlobalLimitExec: skip=0, fetch=5
      PaimonScanExec: table=default.log, columns=[note], snapshot=1, filter=dt = 'mon' AND id > 1, limit=5, splits=1
    ");
}

#[tokio::test]
async fn a_filter_that_core_would_read_differently_stays_above_the_scan_with_the_limit() {
    let fixture = Fixture::new(SETUP).await;
    let sql = "SELECT id FROM paimon.default.log WHERE dt = 'mon' AND score > 1 LIMIT 1";
    assert_snapshot!(physical_plan(&fixture, sql).await, @r"
    CoalescePartitionsExec: fetch=1
      FilterExec: score@1 > 1, projection=[id@0], fetch=1
        RepartitionExec: partitioning=RoundRobinBatch(4), input_partitions=1
          PaimonScanExec: table=default.log, columns=[id, score], snapshot=1, filter=score >= 1.0 AND dt = 'mon', splits=1
    ");
    assert_eq!(fixture.rows(sql).await, ["2"]);
}

#[tokio::test]
async fn only_an_exact_count_comes_from_statistics() {
    let fixture = Fixture::new(SETUP).await;
    let (appended, merged) =
        ("SELECT count(*) FROM paimon.default.log", "SELECT count(*) FROM paimon.default.keyed");
    assert!(!physical_plan(&fixture, appended).await.contains("PaimonScanExec"));
    assert_eq!(fixture.rows(appended).await, ["3"]);
    assert_eq!(fixture.rows(merged).await, ["2"]);
    assert_eq!(fixture.rows(&format!("{appended} WHERE id > 1")).await, ["2"]);
}

#[tokio::test]
async fn only_exact_bounds_of_partition_columns_come_from_statistics() {
    let fixture = Fixture::new(
        "CREATE TABLE a (id INT, dt STRING, hh INT) PARTITIONED BY (dt, hh);
         INSERT INTO a VALUES (1, 'b', 9), (2, 'c', 10), (3, 'a', 11), (4, NULL, -1);
         CREATE TABLE k (id INT, hh INT, PRIMARY KEY (id, hh) NOT ENFORCED)
             PARTITIONED BY (hh) WITH ('bucket' = '1');
         INSERT INTO k VALUES (1, 1), (2, 2), (3, 3);
         DELETE FROM k WHERE id = 3",
    )
    .await;
    let bounds = "SELECT min(dt), max(dt), min(hh), max(hh) FROM paimon.default.a";
    for (sql, expected, is_read) in [
        (bounds.to_owned(), "a|c|-1|11", false),
        (format!("{bounds} WHERE hh < 11"), "b|c|-1|10", false),
        (format!("{bounds} WHERE id % 2 = 1"), "a|b|9|11", true),
        ("SELECT min(hh), max(hh) FROM paimon.default.k".into(), "1|2", true),
        // That read has found which rows survive.
        ("SELECT min(hh), max(hh) FROM paimon.default.k".into(), "1|2", false),
        ("SELECT min(hh), max(hh) FROM paimon.default.k WHERE hh < 3".into(), "1|2", false),
    ] {
        let plan = physical_plan(&fixture, &sql).await;
        assert_eq!(plan.contains("PaimonScanExec"), is_read, "{sql}");
        assert_eq!(fixture.rows(&sql).await, [expected], "{sql}");
    }
}

#[tokio::test]
async fn explain_analyze_counts_what_was_read_and_skipped() {
    let fixture = Fixture::new(SETUP).await;
    let plan =
        fixture.rows("EXPLAIN ANALYZE SELECT id FROM paimon.default.log WHERE dt = 'mon'").await;
    for metric in ["files_read=1", "files_skipped=1", "rows_read=2", "rows_skipped=1"] {
        assert!(plan[0].contains(metric), "no {metric} in {}", plan[0]);
    }
}

#[tokio::test]
async fn nothing_shuffles_rows_beneath_a_write() {
    let fixture = Fixture::new(SETUP).await;
    let sql = "INSERT INTO paimon.default.keyed
               SELECT id, upper(note) FROM paimon.default.log WHERE dt = 'mon' AND score > 1";
    assert_snapshot!(physical_plan(&fixture, sql).await, @r"
    PaimonWriteExec: table=default.keyed, mode=append
      ProjectionExec: expr=[id@0 as id, upper(note@1) as note]
        FilterExec: score@2 > 1, projection=[id@0, note@1]
          PaimonScanExec: table=default.log, columns=[id, note, score], snapshot=1, filter=score >= 1.0 AND dt = 'mon', splits=1
    ");
}

#[tokio::test]
async fn the_catalog_lists_what_the_warehouse_holds() {
    let fixture = Fixture::new(&format!("{SETUP} CREATE DATABASE other")).await;
    let catalog = fixture.context.catalog("paimon").unwrap();
    assert_eq!(catalog.schema_names(), ["default", "other"]);
    assert!(catalog.schema("missing").is_none());
    let database = catalog.schema("default").unwrap();
    assert_eq!(database.table_names(), ["keyed", "log"]);
    assert!(database.table_exist("log") && !database.table_exist("missing"));
    assert_eq!(
        fixture.rows(r#"SELECT count(*) FROM paimon.default."keyed$snapshots""#).await,
        ["2"]
    );
}

#[tokio::test]
async fn a_join_on_a_column_of_few_values_is_known_to_keep_its_rows() {
    let fixture = Fixture::new(
        "CREATE TABLE sales AS SELECT value % 10 AS shop, value % 100 AS item
             FROM generate_series(1, 5000);
         CREATE TABLE shops AS SELECT value AS shop FROM generate_series(0, 9);
         CREATE TABLE items AS SELECT value AS item FROM generate_series(0, 99)",
    )
    .await;
    let sql = "SELECT count(*) FROM paimon.default.sales JOIN paimon.default.shops USING (shop)
               JOIN paimon.default.items USING (item)";
    let plan = physical_plan(&fixture, sql).await;
    // A hash join holds its first input in memory.
    let places = ["items", "shops", "sales"].map(|name| plan.find(&format!(".{name},")).unwrap());
    assert!(places.is_sorted(), "{plan}");
    assert_eq!(fixture.rows(sql).await, ["5000"]);
}
