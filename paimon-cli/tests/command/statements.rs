//! The SQL that the cases recorded from Flink do not reach.

use insta::assert_snapshot;

use crate::Folder;

#[test]
fn show_create_table_round_trips() {
    let folder = Folder::after(
        "CREATE TABLE `a b` (
           `i``d` BIGINT COMMENT 'it''s the key', n INT NOT NULL DEFAULT -5, s VARCHAR DEFAULT 'o''k',
           bag MULTISET<STRING>, m MAP<INT, ARRAY<ROW<x TIMESTAMP_LTZ(3), y BYTES NOT NULL>>>, dt DATE,
           PRIMARY KEY (dt, `i``d`) NOT ENFORCED
         ) COMMENT 'all of it' PARTITIONED BY (dt) WITH ('bucket' = '2')",
    );
    let show = |folder: &Folder| {
        let row: serde_json::Value =
            serde_json::from_str(&folder.json("SHOW CREATE TABLE `a b`")).unwrap();
        row["result"].as_str().unwrap().to_owned()
    };
    let statement = show(&folder);
    assert_eq!(show(&Folder::after(&statement)), statement);
    assert_snapshot!(statement, @r"
    CREATE TABLE `default`.`a b` (
      `i``d` BIGINT NOT NULL COMMENT 'it''s the key',
      `n` INT NOT NULL DEFAULT -5,
      `s` STRING DEFAULT 'o''k',
      `bag` MULTISET<STRING>,
      `m` MAP<INT, ARRAY<ROW<`x` TIMESTAMP(3) WITH LOCAL TIME ZONE, `y` BYTES NOT NULL>>>,
      `dt` DATE NOT NULL,
      PRIMARY KEY (`dt`, `i``d`) NOT ENFORCED
    ) COMMENT 'all of it' PARTITIONED BY (`dt`) WITH (
      'bucket' = '2'
    )
    ");
    let insert = "INSERT INTO `a b` (`i``d`, n, dt) VALUES (1, DEFAULT, '2026-01-01')";
    assert_eq!(folder.rows(&format!("{insert}; SELECT n, s FROM `a b`")), ["-5,o'k"]);
    assert_eq!(folder.rows("DESCRIBE `a b`")[1], "n,INT,false,,-5,");
}

#[test]
fn catalogs_join_and_names_follow_use() {
    let script = "CREATE TABLE t (id INT); INSERT INTO t VALUES (1), (2);
        CREATE CATALOG other WITH ('type' = 'paimon', 'warehouse' = 'elsewhere');
        USE CATALOG other; CREATE DATABASE db; USE db;
        CREATE TABLE u AS SELECT id * 2 AS id FROM paimon.`default`.t;
        USE CATALOG paimon; ALTER TABLE other.db.u RENAME TO v;
        SELECT t.id FROM t JOIN other.db.v ON t.id = v.id";
    let folder = Folder::new();
    assert_eq!(folder.rows(script), ["2"]);
    assert!(folder.0.path().join("elsewhere/db.db/v/schema/schema-0").exists());
}

#[test]
fn each_mention_of_a_table_has_its_own_hint() {
    let folder =
        Folder::after("CREATE TABLE t (n INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)");
    let first = "/*+ OPTIONS('scan.snapshot-id' = '1') */";
    let sums = format!(
        "SELECT (SELECT SUM(n) FROM t {first}), (SELECT SUM(t.n) FROM t), (SELECT SUM(n) FROM t a {first})"
    );
    assert_eq!(folder.rows(&sums), ["1,3,1"]);
    assert_eq!(
        folder.rows("WITH t AS (SELECT n + 10 AS n FROM t VERSION AS OF 1) SELECT * FROM t"),
        ["11"]
    );
}

#[test]
fn floats_and_decimals_meet_as_doubles() {
    let folder = Folder::after(
        "CREATE TABLE t (x DOUBLE); INSERT INTO t VALUES (1E300), (1E-20), (0.30000000000000004), (-1)",
    );
    assert_eq!(
        folder.rows("SELECT x FROM t WHERE x > 0.0 ORDER BY x"),
        ["1e-20", "0.30000000000000004", "1e300"]
    );
    assert_eq!(folder.rows("SELECT COUNT(*) FROM t WHERE x IN (0.3, 0.30000000000000004)"), ["1"]);
    assert_eq!(
        folder
            .rows("SELECT MAX(COALESCE(x, 0.5)) FROM (SELECT 0.5 AS x UNION ALL SELECT x FROM t)"),
        ["1e300"]
    );
}

#[test]
fn long_literals_become_the_nearest_double() {
    let mut state = 1_u64;
    let literals = [(); 200].map(|()| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        format!("1.{state}")
    });
    let values = literals.join("), (");
    let folder =
        Folder::after(&format!("CREATE TABLE t (x DOUBLE); INSERT INTO t VALUES ({values})"));
    let expected = literals.map(|literal| literal.parse::<f64>().unwrap().to_string());
    assert_eq!(folder.rows("SELECT x FROM t"), expected);
}

#[test]
fn a_double_inside_a_literal_keeps_its_value() {
    let sql = "SELECT ARRAY[ROW(1, ARRAY[0.5]), ROW(2, ARRAY[1E-20])][2]['c1'][1]";
    assert_eq!(Folder::new().rows(sql), ["1e-20"]);
}

#[test]
fn maps_are_read_by_any_key() {
    let folder = Folder::after(
        "CREATE TABLE t (k INT, m MAP<INT, STRING>);
         INSERT INTO t VALUES (1, MAP[1, 'a', 2, 'b']), (2, MAP[1, 'c']), (3, NULL)",
    );
    assert_eq!(folder.rows("SELECT m[k], m[1] FROM t ORDER BY k"), ["a,a", ",c", ","]);
}

#[test]
fn concurrent_updates_lose_no_increment() {
    let folder = Folder::after(
        "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n INT); INSERT INTO t VALUES (1, 0)",
    );
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope
                .spawn(|| folder.json(&"UPDATE t SET n = n + 1 WHERE id IN (SELECT 1);".repeat(8)));
        }
    });
    assert_eq!(folder.rows("SELECT n FROM t"), ["24"]);
}
