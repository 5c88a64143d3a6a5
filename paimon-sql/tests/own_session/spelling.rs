//! Spark's spellings, and the statements that look at definitions.

use crate::Fixture;

#[tokio::test]
async fn sparks_definition_is_the_same_table_as_flinks() {
    let fixture = Fixture::new(
        r#"CREATE NAMESPACE spark; USE paimon; USE NAMESPACE spark;
        CREATE TABLE t (
          Id LONG NOT NULL COMMENT "key", a BYTE, b SHORT, c REAL DEFAULT 1.5, d BINARY, e TIMESTAMP_NTZ,
          s STRUCT<x: INT COMMENT 'east', y: ARRAY<STRING>>
        ) USING paimon PARTITIONED BY (dt STRING COMMENT 'day')
        TBLPROPERTIES ('primary-key' = 'dt,Id', bucket = 2, snapshot.num-retained.min = "3", 'x' = 'y');
        ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS ('x'); COMMENT ON TABLE t IS 'both';
        USE `default`;
        CREATE TABLE t (
          Id BIGINT COMMENT 'key', a TINYINT, b SMALLINT, c FLOAT DEFAULT 1.5, d BYTES, e TIMESTAMP(6),
          s ROW<x INT 'east', y ARRAY<STRING>>, dt STRING COMMENT 'day', PRIMARY KEY (dt, Id) NOT ENFORCED
        ) COMMENT 'both' PARTITIONED BY (dt) WITH ('bucket' = '2', 'snapshot.num-retained.min' = '3')"#,
    )
    .await;
    let flink = fixture.run("SHOW CREATE TABLE t").await.remove(0);
    assert!(flink.contains("`x` INT 'east'"), "{flink}");
    let spark = fixture.run("SHOW CREATE TABLE spark.t").await.remove(0);
    assert_eq!(spark.replace("`spark`", "`default`"), flink);
    assert_eq!(Fixture::new(&flink).await.run("SHOW CREATE TABLE t").await, [flink]);
    assert_eq!(
        fixture.run("SHOW TBLPROPERTIES t").await,
        ["bucket|2", "snapshot.num-retained.min|3"]
    );
}

#[tokio::test]
async fn a_definition_with_a_clock_and_a_column_named_like_a_secret_round_trips() {
    let fixture = Fixture::new(
        "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, seen AS PROCTIME(), tokens INT)
         WITH ('merge-engine' = 'aggregation', 'fields.tokens.aggregate-function' = 'sum')",
    )
    .await;
    let copy = Fixture::new(&fixture.run("SHOW CREATE TABLE t").await[0]).await;
    let script = "INSERT INTO t VALUES (1, 2), (1, 3);
        SELECT c, b > TIMESTAMP '2020-01-01 00:00:00' FROM (SELECT * FROM t) AS x (a, b, c)";
    assert_eq!(copy.run(script).await, ["5|true"]);
}

#[tokio::test]
async fn partitions_are_listed_overwritten_and_dropped() {
    let fixture = Fixture::new(
        "CREATE TABLE t (v INT) PARTITIONED BY (d DATE, h INT);
         INSERT INTO t BY NAME SELECT value % 2 AS h, DATE '2026-01-01' AS d, 0 AS v FROM generate_series(1, 2);
         INSERT INTO TABLE t PARTITION (d = '2026-01-02', h) VALUES (0, 0), (0, 1), (0, 2)",
    )
    .await;
    assert_eq!(fixture.run("SHOW PARTITIONS t PARTITION (h = 1)").await.len(), 2);
    let both = "ALTER TABLE t DROP PARTITION (h = 2), PARTITION (d = '2026-01-01', h = 0)";
    fixture.refuses(&format!("{both}, PARTITION (h = 7)"), "has no partition (h = 7)").await;
    assert_eq!(fixture.run(&format!("{both}; SELECT COUNT(*) FROM t$snapshots")).await, ["3"]);
    let script = "SET spark.sql.sources.partitionOverwriteMode = static;
        INSERT OVERWRITE TABLE t PARTITION (d = '2026-01-02') VALUES (1, 5);
        RESET; INSERT OVERWRITE t PARTITION (d = '2026-01-02') VALUES (2, 6); SELECT v, h FROM t";
    assert_eq!(fixture.run(script).await, ["0|1", "1|5", "2|6"]);
    let script = "TRUNCATE TABLE t PARTITION (d = '2026-01-02'); SELECT v, h FROM t";
    assert_eq!(fixture.run(script).await, ["0|1"]);
}

#[tokio::test]
async fn names_are_listed_by_either_kind_of_pattern() {
    let fixture =
        Fixture::new("CREATE TABLE ab (x INT); CREATE TABLE ac (LIKE ab); CREATE TABLE b LIKE ab")
            .await;
    assert_eq!(fixture.run("SHOW TABLES LIKE 'a%'").await, ["ab", "ac"]);
    assert_eq!(fixture.run("SHOW TABLES LIKE '*c|b'").await, ["ac", "b"]);
    assert_eq!(fixture.run("DROP TABLE ab PURGE; SHOW TABLES NOT LIKE 'a_'").await, ["b"]);
    assert_eq!(fixture.run("SELECT IF(MOD(2 + 5, 4) = 3, 'y', 'n')").await, ["y"]);
}

#[tokio::test]
async fn a_tag_is_never_taken_for_a_number() {
    let fixture = Fixture::new(
        "CREATE TABLE t (k INT); INSERT INTO t VALUES (1); CALL sys.create_tag('t', 'release');
         INSERT INTO t VALUES (2)",
    )
    .await;
    assert_eq!(fixture.run("SELECT * FROM t VERSION AS OF 'release'").await, ["1"]);
}

#[tokio::test]
async fn an_audit_log_can_be_copied() {
    let fixture = Fixture::new(
        "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED); INSERT INTO t VALUES (1); DELETE FROM t;
         CREATE TABLE log AS SELECT rowkind AS kind, k
         FROM t$audit_log /*+ OPTIONS('incremental-between' = '1,2') */",
    )
    .await;
    assert_eq!(fixture.run("SELECT * FROM log").await, ["-D|1"]);
}
