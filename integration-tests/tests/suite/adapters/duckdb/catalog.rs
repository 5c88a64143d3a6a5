//! Schemas, tables and their definitions in an attached catalog.

use std::fs;

use integration_tests::engines::{DataFusion, Reader};
use integration_tests::{Definition, Location, Query};

use super::{attach, start_attached};
use crate::{JAVA, files_below, integers};

#[test]
fn names_match_in_any_letter_case() {
    let (folder, session) = start_attached();
    let sql = DataFusion::open(folder.path()).unwrap();
    sql.sql(
        "CREATE DATABASE Shop; CREATE TABLE Shop.Orders (Id INT, City STRING);
         CREATE TABLE twin (a INT); CREATE TABLE TWIN (b INT)",
    )
    .unwrap();
    session.execute("INSERT INTO LAKE.shop.ORDERS (city, id) VALUES ('Oslo', 1)");
    session.answers("SELECT CITY FROM sHoP.orders WHERE ID = 1", "Oslo");
    session.answers("SELECT snapshot_id FROM shop.orders$SNAPSHOTS", "1");
    session.answers("SELECT count(a) FROM twin; SELECT count(b) FROM TWIN", "0 0");
    session.refuses("FROM Twin", "`TWIN` or `twin`");
    session.refuses("CREATE TABLE shop.orders (x INT)", "already exists");
    session.refuses("CREATE SCHEMA SHOP", "already exists");
    session.refuses("ALTER TABLE shop.orders ADD COLUMN city TEXT", "already exists");
}

#[test]
fn the_listings_show_definitions_and_survive_a_broken_table() {
    let (folder, session) = start_attached();
    session.execute(
        "CREATE TABLE broken (x INT); CREATE SCHEMA shop;
         CREATE TABLE shop.orders (id BIGINT PRIMARY KEY, city TEXT NOT NULL DEFAULT 'Oslo', tags INT[]);
         COMMENT ON TABLE shop.orders IS 'sold'; COMMENT ON COLUMN shop.orders.city IS 'where'",
    );
    fs::write(folder.path().join("default.db/broken/schema/schema-0"), "{").unwrap();
    let session = attach(folder.path());
    session.answers(
        "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL",
        "default,broken shop,orders",
    );
    session.answers(
        "SELECT column_name, column_type, \"null\", key FROM (DESCRIBE shop.orders)",
        "id,BIGINT,NO,PRI city,VARCHAR,NO,NULL tags,INTEGER[],YES,NULL",
    );
    session.answers("SELECT comment FROM duckdb_tables() WHERE table_name = 'orders'", "sold");
    session.answers("SELECT comment FROM duckdb_columns() WHERE column_name = 'city'", "where");
    session.refuses("FROM broken", "schema-0");
    session.answers("DROP TABLE broken; SHOW TABLES; USE shop; SHOW TABLES", "orders");
}

#[test]
fn java_reads_a_table_that_was_defined_and_altered_here() {
    let (folder, session) = start_attached();
    session.execute(
        "CREATE TABLE draft (k INT, p INT, old INT, gone INT, PRIMARY KEY (p, k))
             PARTITIONED BY (p) WITH (bucket = 2, 'write-only' = true);
         INSERT INTO draft VALUES (1, 0, 10, 0), (2, 1, 20, 0);
         ALTER TABLE draft DROP COLUMN gone; ALTER TABLE draft RENAME old TO v;
         ALTER TABLE draft ALTER v TYPE BIGINT; ALTER TABLE draft ADD COLUMN w INT;
         ALTER TABLE draft ALTER w SET DEFAULT 7; ALTER TABLE draft RESET ('write-only');
         ALTER TABLE draft RENAME TO t;
         INSERT INTO t (k, p, v) VALUES (1, 0, 5000000000), (2, 1, 21)",
    );
    let shown = session.run("SELECT sql FROM duckdb_tables()");
    assert!(shown.contains("PARTITIONED BY (p)") && shown.contains("bucket"), "{shown}");
    session.answers("FROM t$options", "bucket,2");
    let definition = Definition::new("k INT, p INT, v BIGINT, w INT").unwrap();
    let table = Location::new(folder.path(), "t", definition.key(&["p", "k"]).partition(&["p"]));
    JAVA.verify(&table).unwrap();
    let mut rows = JAVA.read(&table, &Query::default()).unwrap();
    rows.sort();
    assert_eq!(rows, [integers([1, 0, 5_000_000_000, 7]), integers([2, 1, 21, 7])]);
    session.answers("SELECT old, gone FROM t AT (VERSION => 1) ORDER BY k", "10,0 20,0");
    session.answers("SELECT max(v) FROM t AT (TIMESTAMP => now())", "5000000000");
    session.refuses("FROM t AT (VERSION => 9)", "9");
}

#[test]
fn a_replacement_is_the_lakes_table_and_a_failed_one_leaves_the_old() {
    let (folder, session) = start_attached();
    session.execute(
        "CREATE TABLE t AS SELECT 1 AS a; CREATE OR REPLACE TABLE t AS SELECT a + 1 AS a FROM t",
    );
    session.answers("FROM t; FROM t AT (VERSION => 1)", "2 1");
    let files = files_below(folder.path());
    for columns in ["a", "b"] {
        let failing =
            format!("SELECT if(range < 9000, 1, error('late')) AS {columns} FROM range(9999)");
        session.refuses(&format!("CREATE OR REPLACE TABLE t AS {failing}"), "late");
    }
    assert_eq!(files_below(folder.path()), files);
    session.execute("CREATE OR REPLACE TABLE t AS SELECT a, 'x' AS b FROM t");
    session.execute("CREATE TABLE IF NOT EXISTS t AS SELECT 9");
    attach(folder.path()).answers("SHOW TABLES; FROM t", "t 2,x");
}

#[test]
fn dbt_swaps_a_table_in_one_transaction() {
    let (folder, session) = start_attached();
    let other = attach(folder.path());
    session.execute("CREATE SCHEMA IF NOT EXISTS mart; CREATE TABLE mart.t AS SELECT 0 AS n");
    for (end, n) in [("ROLLBACK", "0"), ("COMMIT", "1"), ("COMMIT", "2")] {
        let before = other.run("FROM mart.t");
        session.execute(
            "BEGIN; CREATE TABLE lake.mart.t__dbt_tmp AS (SELECT n + 1 AS n FROM mart.t);
             ALTER TABLE lake.mart.t RENAME TO t__dbt_backup;
             ALTER TABLE lake.mart.t__dbt_tmp RENAME TO t; COMMENT ON TABLE lake.mart.t IS 'new'",
        );
        other.answers("FROM mart.t; SHOW TABLES FROM mart", &format!("{before} t"));
        session.execute(&format!("{end}; DROP TABLE IF EXISTS lake.mart.t__dbt_backup CASCADE"));
        other.answers("FROM mart.t; SHOW TABLES FROM mart", &format!("{n} t"));
    }
    other.answers("SELECT comment FROM duckdb_tables()", "new");
    session.refuses("DROP SCHEMA mart", "CASCADE");
    session.execute("DROP SCHEMA mart CASCADE");
    assert!(!folder.path().join("mart.db").exists());
}

#[test]
fn what_paimon_lacks_is_refused_by_name() {
    let (folder, session) = start_attached();
    session.execute("CREATE TABLE t (k INT PRIMARY KEY, v INT)");
    let files = files_below(folder.path());
    for (statement, reason) in [
        ("CREATE TABLE u (k INT UNIQUE)", "UNIQUE"),
        ("CREATE TABLE u (k INT CHECK (k > 0))", "CHECK"),
        ("CREATE TABLE u (k INT, g INT AS (k + 1))", "generated"),
        ("CREATE TABLE u (s TEXT COLLATE nocase)", "collation"),
        ("CREATE TABLE u (t TIMESTAMP DEFAULT now())", "not a constant"),
        ("CREATE TABLE u (d DATE DEFAULT current_date + 1)", "not a constant"),
        ("CREATE TABLE u (k INT) PARTITIONED BY (k % 2)", "not a column"),
        ("CREATE TABLE u (k INT) SORTED BY (k)", "SORTED BY"),
        ("CREATE TABLE u (k INT) WITH (bucket = 'many')", "bucket"),
        ("CREATE TABLE u (k INTERVAL)", "k"),
        ("CREATE VIEW u AS FROM t", "view"),
        ("CREATE INDEX u ON t (v)", "CREATE INDEX"),
        ("CREATE SEQUENCE u", "sequence"),
        ("ALTER TABLE t ADD COLUMN w INT DEFAULT 1", "takes no DEFAULT"),
        ("ALTER TABLE t ALTER v TYPE BIGINT USING v + 1", "USING"),
        ("ALTER TABLE t DROP COLUMN k", "`k`"),
        ("INSERT INTO t$options VALUES ('a', 'b')", "system table"),
        ("DROP TABLE t$files", "system table"),
        ("ATTACH ':memory:' AS other (TYPE paimon)", "folder"),
        ("ATTACH '.' AS other (TYPE paimon, warehouse 'w')", "not both"),
        ("ATTACH 'default.db/t/schema/schema-0' AS other (TYPE paimon)", "schema-0"),
        ("ATTACH '.' AS other (TYPE paimon, colour 'red')", "colour"),
    ] {
        session.refuses(statement, reason);
    }
    assert_eq!(files_below(folder.path()), files);
}
