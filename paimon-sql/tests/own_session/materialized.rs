//! Materialized tables: their keys, what a refresh reads and writes, and tables built on tables.

use crate::Fixture;

const FRESH: &str = "FRESHNESS = INTERVAL '1' SECOND";
const TRIPS: &str = "
    CREATE TABLE stations (id INT PRIMARY KEY NOT ENFORCED, region STRING);
    CREATE TABLE trips (id INT PRIMARY KEY NOT ENFORCED, station INT, cents INT);
    INSERT INTO stations VALUES (1, 'north'), (2, 'south');
    INSERT INTO trips VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30)";
const BY_REGION: &str =
    "SELECT s.region, COUNT(*) AS n, SUM(t.cents) AS total, MAX(t.cents) AS most
    FROM trips t JOIN stations s ON t.station = s.id GROUP BY s.region";

async fn with_table(query: &str) -> Fixture {
    Fixture::new(&format!("{TRIPS}; CREATE MATERIALIZED TABLE m {FRESH} AS {query}")).await
}

impl Fixture {
    /// What the refresh of `m` after a script says.
    async fn refresh_after(&self, script: &str) -> String {
        self.run(&format!("{script}; ALTER MATERIALIZED TABLE m REFRESH")).await.remove(0)
    }

    async fn key(&self) -> String {
        let table = self.catalog.table(&paimon_core::Identifier::new("default", "m")).await;
        table.unwrap().schema().primary_keys.join(", ")
    }
}

#[tokio::test]
async fn a_refresh_writes_only_the_rows_that_changed() {
    let fixture = with_table(BY_REGION).await;
    assert_eq!(fixture.key().await, "region");
    for (script, said) in [
        ("DELETE FROM trips WHERE id = 2", "1|incremental|"),
        ("CALL sys.compact(`table` => 'default.trips')", "0|none|no source has changed"),
        ("INSERT INTO trips VALUES (1, 1, 10), (9, 9, 9)", "0|incremental|"),
        (
            "ALTER TABLE trips ADD note STRING; UPDATE stations SET region = 'east' WHERE id = 2",
            "2|incremental|",
        ),
        ("INSERT INTO m VALUES ('west', 1, 1, 1)", "1|full|another writer has changed it"),
        (
            "ALTER TABLE trips DROP cents; ALTER TABLE trips ADD cents INT",
            "2|full|its query, the definition of a source or the time zone has changed",
        ),
    ] {
        assert_eq!(fixture.refresh_after(script).await, said, "{script}");
        assert_eq!(fixture.run("SELECT * FROM m").await, fixture.run(BY_REGION).await, "{script}");
    }
}

#[tokio::test]
async fn sums_and_top_rows_follow_without_the_old_files() {
    for (query, expected) in [
        ("SELECT g, COUNT(*), SUM(v), MAX(v), AVG(v), COUNT(v) FROM t GROUP BY g", "1|3|9|5|3.0|3"),
        (
            "SELECT g, v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY g ORDER BY v DESC) AS n
             FROM t) WHERE n = 1",
            "1|5",
        ),
    ] {
        let fixture = Fixture::new(&format!(
            "CREATE TABLE t (g INT, v INT); INSERT INTO t VALUES (1, 1), (1, 3);
             CREATE MATERIALIZED TABLE m {FRESH} AS {query}"
        ))
        .await;
        std::fs::remove_dir_all(fixture.folder.path().join("default.db/t/bucket-0")).unwrap();
        assert_eq!(fixture.refresh_after("INSERT INTO t VALUES (1, 5)").await, "1|incremental|");
        assert_eq!(fixture.run("SELECT * FROM m").await, [expected]);
    }
}

#[tokio::test]
async fn explain_says_the_key_and_why_a_refresh_is_full() {
    let timed = "CREATE TABLE timed (k INT, a ARRAY<INT>, seen AS PROCTIME())";
    let fixture = Fixture::new(&format!("{TRIPS}; {timed}")).await;
    let explain = async |rest: &str| {
        let lines =
            fixture.run(&format!("EXPLAIN CREATE MATERIALIZED TABLE m {FRESH} {rest}")).await;
        Vec::from_iter(lines.into_iter().filter(|it| !it.starts_with("incremental_plan")))
            .join("; ")
    };
    for (rest, said) in [
        (
            "AS SELECT t.id, region FROM trips t LEFT JOIN stations s ON station = s.id",
            "key|id; refresh|incremental",
        ),
        ("AS SELECT DISTINCT station, cents FROM trips", "key|station, cents; refresh|incremental"),
        ("AS SELECT cents FROM trips", "key|none; refresh|incremental"),
        ("REFRESH_MODE = FULL AS SELECT * FROM trips", "because its REFRESH_MODE is FULL"),
        ("AS SELECT id, NOW() FROM trips", "because its query has NOW()"),
        ("AS SELECT id, id IN (SELECT k FROM timed) FROM trips", "key|id; refresh|incremental"),
        ("AS SELECT a, e FROM timed CROSS JOIN UNNEST(a) u (e)", "key|none; refresh|incremental"),
        ("AS SELECT * FROM trips$snapshots", "is a system table"),
    ] {
        let found = explain(rest).await;
        assert!(found.contains(said), "{rest}: {found}");
    }
}

#[tokio::test]
async fn a_null_in_the_key_leaves_a_table_with_no_key() {
    let fixture = with_table(BY_REGION).await;
    let null = "INSERT INTO stations VALUES (2, NULL)";
    let tagged = format!("CALL sys.create_tag('default.m', 'kept'); {null}");
    fixture
        .refuses(&format!("{tagged}; ALTER MATERIALIZED TABLE m REFRESH"), "lose its tags")
        .await;
    let said = fixture.refresh_after("CALL sys.delete_tag('default.m', 'kept')").await;
    assert_eq!((&*said, &*fixture.key().await), ("2|full|its key (region) is NULL in a row", ""));
    assert_eq!(fixture.refresh_after("INSERT INTO trips VALUES (4, 2, 5)").await, "2|incremental|");
    assert_eq!(fixture.run("SELECT * FROM m").await, ["north|2|30|20", "|2|35|30"]);
    assert_eq!(fixture.run("SELECT COUNT(*) FROM trips$consumers").await, ["1"]);
    assert_eq!(fixture.run("SHOW TABLES").await, ["m", "stations", "trips"]);
}

#[tokio::test]
async fn a_range_of_floats_is_followed() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, x DOUBLE);
         INSERT INTO t SELECT CAST(value AS INT), value FROM generate_series(-1000, 3);
         CREATE MATERIALIZED TABLE m {FRESH} AS SELECT k FROM t WHERE x > 2.5e0"
    ))
    .await;
    fixture.refresh_after("INSERT INTO t VALUES (3, 2.5)").await;
    assert_eq!(fixture.refresh_after("INSERT INTO t VALUES (4, 7)").await, "1|incremental|");
    assert_eq!(fixture.run("SELECT * FROM m").await, ["4"]);
}

#[tokio::test]
async fn floats_do_not_drift() {
    let fixture = Fixture::new(&format!(
        "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v DOUBLE); INSERT INTO t VALUES (1, 0.1);
         CREATE MATERIALIZED TABLE m {FRESH} AS SELECT SUM(v), AVG(v) FROM t"
    ))
    .await;
    for script in ["INSERT INTO t VALUES (2, 1e30)", "DELETE FROM t WHERE k = 2"] {
        assert_eq!(fixture.refresh_after(script).await, "2|incremental|");
    }
    assert_eq!(fixture.run("SELECT * FROM m").await, ["0.1|0.1"]);
}

#[tokio::test]
async fn a_table_holds_back_expiry_until_it_is_dropped() {
    let fixture = with_table(BY_REGION).await;
    let brief = "'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '1'";
    fixture.refresh_after(&format!("ALTER TABLE trips SET ({brief})")).await;
    let changes = "UPDATE trips SET cents = cents + 1;".repeat(3);
    assert_eq!(fixture.refresh_after(&changes).await, "2|incremental|");
    let cleared = "CALL sys.clear_consumers(`table` => 'default.trips')";
    let said = fixture.refresh_after(&format!("{cleared}; {changes}")).await;
    assert_eq!(said, "2|full|its place in default.trips has expired or was rolled back");
    fixture.run(&format!("DROP MATERIALIZED TABLE m; {changes}")).await;
    assert_eq!(fixture.run("SELECT COUNT(*) FROM trips$snapshots").await, ["1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_diamond_never_joins_old_with_new() {
    let fixture = Fixture::new(&format!(
        "{TRIPS};
         CREATE MATERIALIZED TABLE plus {FRESH} AS SELECT station, SUM(cents) AS n FROM trips GROUP BY station;
         CREATE MATERIALIZED TABLE minus {FRESH} AS SELECT id, station, -cents AS n FROM trips;
         CREATE MATERIALIZED TABLE m {FRESH} AS SELECT station, SUM(n) AS n
         FROM (SELECT * FROM plus UNION ALL SELECT station, n FROM minus) GROUP BY station"
    ))
    .await;
    let writer = async {
        for _ in 0..6 {
            fixture.run("UPDATE trips SET cents = cents + id").await;
        }
    };
    let refresher = async |name: &str| {
        for _ in 0..3 {
            fixture.run(&format!("ALTER MATERIALIZED TABLE {name} REFRESH")).await;
            assert_eq!(fixture.run("SELECT * FROM m").await, ["1|0", "2|0"]);
        }
    };
    tokio::join!(writer, refresher("m"), refresher("m"), refresher("plus"));
    fixture.refresh_after("INSERT INTO trips VALUES (4, 3, 1)").await;
    assert_eq!(fixture.run("SELECT * FROM plus").await, ["1|48", "2|48", "3|1"]);
    let suspended = "ALTER MATERIALIZED TABLE plus SUSPEND; ALTER MATERIALIZED TABLE m REFRESH";
    fixture
        .refuses(suspended, "two versions of default.trips, since default.plus is suspended")
        .await;
}

#[tokio::test]
async fn alter_gives_a_table_another_query() {
    let fixture = with_table("SELECT station, COUNT(*) AS n FROM trips GROUP BY station").await;
    for (query, key, snapshots) in [
        (
            "SELECT station, COUNT(*) AS n, MIN(cents) AS least FROM trips GROUP BY station",
            "station",
            "2",
        ),
        ("SELECT region, id FROM stations", "id", "1"),
    ] {
        fixture.run(&format!("ALTER MATERIALIZED TABLE m AS {query}")).await;
        assert_eq!(fixture.run("SELECT * FROM m").await, fixture.run(query).await);
        assert_eq!(fixture.run("SELECT COUNT(*) FROM m$snapshots").await, [snapshots]);
        assert_eq!(fixture.key().await, key);
    }
    assert!(fixture.run("SELECT * FROM trips$consumers").await.is_empty());
    fixture
        .refuses("ALTER MATERIALIZED TABLE m AS SELECT 1 / (id - 1) FROM stations", "zero")
        .await;
    assert_eq!(fixture.refresh_after("DELETE FROM stations WHERE id = 1").await, "1|incremental|");
    assert_eq!(fixture.run("SELECT * FROM m").await, ["south|2"]);
}

#[tokio::test]
async fn a_source_that_changes_its_shape_gives_no_wrong_rows() {
    let table = "CREATE TABLE t (k INT, a INT, v DECIMAL(5, 1), r ROW<x INT, y INT>);
                 INSERT INTO t VALUES (1, 2, 0.5, ROW(3, 4))";
    let create = |query| format!("{table}; CREATE MATERIALIZED TABLE m {FRESH} AS {query}");
    let fixture = Fixture::new(&create("SELECT k, r.y FROM t")).await;
    fixture.refresh_after("ALTER TABLE t DROP COLUMN r.y; ALTER TABLE t ADD COLUMN r.y INT").await;
    assert_eq!(fixture.run("SELECT * FROM m").await, ["1|"]);
    let fixture = Fixture::new(&create("SELECT * FROM t")).await;
    for (script, reason) in [
        ("ALTER TABLE t MODIFY v DECIMAL(9, 3); INSERT INTO t (v) VALUES (0.123)", "query's types"),
        ("ALTER TABLE t DROP a; ALTER TABLE t ADD z INT", "no longer gives its columns"),
    ] {
        fixture.refuses(&format!("{script}; ALTER MATERIALIZED TABLE m REFRESH"), reason).await;
    }
}

#[tokio::test]
async fn another_writer_is_noticed_after_its_snapshot_has_expired() {
    let fixture = with_table(BY_REGION).await;
    let script =
        "INSERT INTO m VALUES ('north', 9, 9, 9); CALL sys.compact(`table` => 'default.m');
        CALL sys.expire_snapshots(`table` => 'default.m', retain_max => 1, retain_min => 1);
        INSERT INTO trips VALUES (4, 1, 5)";
    fixture.refresh_after(script).await;
    assert_eq!(fixture.run("SELECT * FROM m").await, fixture.run(BY_REGION).await);
}

#[tokio::test]
async fn a_full_refresh_is_due_when_the_query_has_changed() {
    let create = format!("CREATE MATERIALIZED TABLE m {FRESH} REFRESH_MODE = FULL");
    let fixture = Fixture::new(&format!("{TRIPS}; {create} AS SELECT id FROM stations")).await;
    let name = paimon_core::Identifier::new("default", "m");
    assert_eq!(fixture.session().refresh(&name).await.unwrap().unwrap().rows, None);
    let alter =
        "ALTER MATERIALIZED TABLE m AS SELECT CAST(1 / (id - 1) AS INT) AS id FROM stations";
    fixture.refuses(alter, "the query is changed, but its refresh failed").await;
    assert!(fixture.session().refresh(&name).await.unwrap_err().to_string().contains("zero"));
}
