//! Seeded random queries over random changes. What is kept fresh must equal the query run anew.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::TryStreamExt;
use paimon_core::Identifier;
use paimon_sql::Rows;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::streaming::{PATIENCE, follow, settle, start};
use crate::{Fixture, lines};

const TABLES: [&str; 3] = ["t0", "t1", "t2"];
const KEY: &str = ", PRIMARY KEY (a) NOT ENFORCED";

/// A table's key, its partitioning, its options, and whether rows can be updated and deleted.
const KINDS: [(&str, &str, &str, bool); 12] = [
    ("", "", "'bucket' = '-1'", true),
    ("", "PARTITIONED BY (b)", "'deletion-vectors.enabled' = 'true'", true),
    (KEY, "", "'bucket' = '2'", true),
    (KEY, "", "'bucket' = '1', 'num-sorted-run.compaction-trigger' = '2'", true),
    (KEY, "", "'changelog-producer' = 'lookup'", true),
    (KEY, "", "'changelog-producer' = 'input'", true),
    (KEY, "", "'deletion-vectors.enabled' = 'true'", true),
    (KEY, "PARTITIONED BY (b)", "'dynamic-partition-overwrite' = 'false'", true),
    (KEY, "", "'sequence.field' = 'c'", false),
    (KEY, "", "'merge-engine' = 'first-row'", false),
    (KEY, "", "'merge-engine' = 'partial-update'", false),
    (KEY, "", "'merge-engine' = 'aggregation', 'fields.c.aggregate-function' = 'sum'", false),
];

/// Each has the columns a, b and c, and `{}` for each of its inputs.
const SHAPES: [&str; 36] = [
    "SELECT a, b, c FROM {} x WHERE c > 0 OR b IS NULL",
    "SELECT a, c % 2 AS b, b + c AS c FROM {} x",
    "SELECT * FROM {} x UNION ALL SELECT c, b, a FROM {} y",
    "SELECT * FROM {} x UNION SELECT * FROM {} y",
    "SELECT * FROM {} x EXCEPT SELECT a, b, b FROM {} y",
    "SELECT x.a, y.b, x.c + y.c AS c FROM {} x JOIN {} y ON x.b = y.a",
    "SELECT x.a, y.a AS b, y.c FROM {} x JOIN {} y ON x.b = y.b AND x.c < y.c",
    "SELECT x.a, y.b, y.c FROM {} x JOIN {} y ON x.a BETWEEN y.b AND y.c",
    "SELECT x.a, y.b, y.c FROM {} x LEFT JOIN {} y ON x.b = y.a",
    "SELECT x.a, x.b, y.c FROM {} x LEFT JOIN {} y ON x.c > y.a + y.b",
    "SELECT y.a, x.b, x.c FROM {} x RIGHT JOIN {} y ON x.b + 1 = y.c AND x.a <> y.b",
    "SELECT x.a, y.b, COALESCE(x.c, y.c) AS c FROM {} x FULL JOIN {} y ON x.a = y.b",
    "SELECT x.a, y.a AS b, x.c FROM {} x JOIN {} y ON x.b IS NOT DISTINCT FROM y.c",
    "SELECT * FROM {} x WHERE b IN (SELECT c FROM {} y)",
    "SELECT * FROM {} x WHERE a NOT IN (SELECT b FROM {} y WHERE a < 3)",
    "SELECT * FROM {} x WHERE NOT EXISTS (SELECT 1 FROM {} y WHERE y.b = x.b AND y.c > x.c)",
    "SELECT * FROM {} x WHERE c = 1 OR EXISTS (SELECT 1 FROM {} y WHERE y.b = x.a)",
    "SELECT * FROM {} x WHERE c >= (SELECT MAX(b) FROM {} y)",
    "SELECT DISTINCT b AS a, c % 2 AS b, 1 AS c FROM {} x",
    "SELECT b AS a, COUNT(*) AS b, SUM(c) AS c FROM {} x GROUP BY b",
    "SELECT COALESCE(b, 9) AS a, MAX(c) AS b, MIN(a) AS c FROM {} x GROUP BY COALESCE(b, 9)",
    "SELECT a, b, SUM(c) AS c FROM {} x GROUP BY a, b",
    "SELECT a % 3 AS a, COUNT(c) AS b, SUM(c) AS c FROM {} x GROUP BY a % 3 HAVING SUM(c) > 0",
    "SELECT c AS a, COUNT(DISTINCT b) AS b, MAX(a) AS c FROM {} x GROUP BY c HAVING COUNT(*) > 1",
    "SELECT b AS a, CAST(AVG(c) * 4 AS BIGINT) AS b, COUNT(c) AS c FROM {} x GROUP BY b",
    "SELECT b AS a, CAST(AVG(CAST(c AS DECIMAL(9, 1))) * 1000000 AS BIGINT) AS b,
     CAST(SUM(CAST(c AS DOUBLE) / 4) * 4 AS BIGINT) AS c FROM {} x GROUP BY b",
    "SELECT b AS a, COUNT(*) FILTER (WHERE c > 0) AS b, MIN(c) AS c FROM {} x GROUP BY b",
    "SELECT COUNT(*) AS a, MAX(b) AS b, SUM(c) AS c FROM {} x",
    "SELECT a, b, c FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY b ORDER BY c DESC, a) AS n
     FROM {} x) WHERE n = 1",
    "SELECT n AS a, b, c FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY b ORDER BY c) AS n
     FROM {} x) WHERE n <= 2",
    "SELECT a, n AS b, c FROM (SELECT *, RANK() OVER (ORDER BY c DESC) AS n FROM {} x) WHERE n < 3",
    "SELECT a, b, SUM(c) OVER (PARTITION BY b ORDER BY a) AS c FROM {} x",
    "SELECT a, b, LAG(c) OVER (PARTITION BY b ORDER BY a, c) AS c FROM {} x",
    "SELECT * FROM {} x ORDER BY c DESC, b, a LIMIT 3",
    "SELECT a, b, e AS c FROM {} x CROSS JOIN UNNEST(ARRAY[b, c]) AS u (e)",
    "SELECT UNIX_TIMESTAMP(CAST(window_end AS STRING)) % 60 AS a, COUNT(*) AS b, MAX(c) AS c
     FROM TABLE(HOP((SELECT c, TIMESTAMPADD(SECOND, CAST(a % 9 AS INT), TIMESTAMP '2026-01-01 00:00:09')
     AS ts FROM {} x), DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '4' SECOND)) GROUP BY window_end",
];

struct World {
    random: StdRng,
    fixture: Fixture,
    can_edit: Vec<bool>,
    /// The statements so far, to repeat a failure with.
    log: String,
}

/// `PAIMON_TEST_FULL=1` runs many more, and `PAIMON_TEST_SEED` one.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    match std::env::var("PAIMON_TEST_SEED").map(|seed| seed.parse::<u64>().unwrap()) {
        Ok(seed) => seed..seed + 1,
        Err(_) if std::env::var_os("PAIMON_TEST_FULL").is_some() => 0..usual * 10,
        Err(_) => 0..usual,
    }
}

impl World {
    async fn new(seed: u64) -> Self {
        let (random, log) = (StdRng::seed_from_u64(seed), format!("-- seed {seed}\n"));
        let mut world = Self { random, fixture: Fixture::new("").await, can_edit: Vec::new(), log };
        for (table, number) in TABLES.into_iter().zip(seed as usize * TABLES.len()..) {
            let (key, partitioning, options, can_edit) = KINDS[number * 5 % KINDS.len()];
            world.can_edit.push(can_edit);
            let rows = world.rows(8);
            let script = format!(
                "CREATE TABLE {table} (a INT, b INT, c BIGINT{key}) {partitioning}
                 WITH ({options}, 'continuous.discovery-interval' = '10 ms');
                 INSERT INTO {table} VALUES {rows}"
            );
            world.run(&script).await;
        }
        world
    }

    async fn run(&mut self, script: &str) -> Vec<String> {
        self.log += &format!("{script};\n");
        let found = self.fixture.session().run(script).await;
        lines(&found.unwrap_or_else(|error| panic!("{}\n{error}", self.log)))
    }

    /// Of few values, so that rows repeat, keys match and groups empty.
    fn rows(&mut self, most: usize) -> String {
        let count = self.random.random_range(1..=most);
        let mut pick = |values: &[&'static str]| *values.choose(&mut self.random).unwrap();
        let row = |_| {
            let a = pick(&["0", "1", "2", "3", "4", "5", "6"]);
            let (b, c) =
                (pick(&["0", "1", "2", "3", "NULL"]), pick(&["-2", "0", "1", "2", "3", "NULL"]));
            format!("({a}, {b}, {c})")
        };
        Vec::from_iter((0..count).map(row)).join(", ")
    }

    /// The shape with this number on top, and others below it.
    fn query(&mut self, shape: usize, depth: u32) -> String {
        let mut parts = SHAPES[shape % SHAPES.len()].split("{}");
        let mut query = parts.next().unwrap().to_owned();
        for part in parts {
            let below = self.random.random_range(0..SHAPES.len());
            query += &match depth > 0 && self.random.random_bool(0.5) {
                true => format!("({})", self.query(below, depth - 1)),
                false => TABLES.choose(&mut self.random).unwrap().to_string(),
            };
            query += part;
        }
        query
    }

    async fn change(&mut self, rolls_back: bool) {
        for _ in 0..self.random.random_range(1..5) {
            let at = self.random.random_range(0..TABLES.len());
            let (table, value, rows) = (TABLES[at], self.random.random_range(0..4), self.rows(3));
            let statement = match (self.random.random_range(0..24), self.can_edit[at]) {
                (0..4, true) => format!("DELETE FROM {table} WHERE b = {value} OR a = {value}"),
                (4, true) => format!("DELETE FROM {table} WHERE a > {value} OR b IS NULL"),
                (5..9, true) => format!("UPDATE {table} SET c = 1 - c WHERE a % 4 = {value}"),
                (9..11, _) => format!("INSERT OVERWRITE {table} VALUES {rows}"),
                (11, _) => format!("TRUNCATE TABLE {table}"),
                (12..14, _) => format!("CALL sys.compact(`table` => 'default.{table}')"),
                (14, _) if rolls_back => {
                    let ids =
                        format!("SELECT GREATEST(1, MAX(snapshot_id) - 2) FROM {table}$snapshots");
                    let id = &self.run(&ids).await[0];
                    format!(
                        "CALL sys.rollback_to(`table` => 'default.{table}', snapshot_id => {id})"
                    )
                }
                _ => format!("INSERT INTO {table} VALUES {rows}"),
            };
            self.run(&statement).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_materialized_table_equals_its_query_after_every_refresh() {
    const QUERIES: usize = 9;
    let (mut incremental, mut full) = (0, 0);
    for seed in seeds(4) {
        let (mut world, mut queries) = (World::new(seed).await, Vec::new());
        for number in 0..QUERIES {
            let query = world.query(seed as usize * QUERIES + number, (seed % 3) as u32);
            let create =
                format!("CREATE MATERIALIZED TABLE m{number} FRESHNESS = INTERVAL '1' SECOND");
            world.run(&format!("{create} AS {query}")).await;
            queries.push((Identifier::new("default", format!("m{number}")), query));
        }
        let mut session = world.fixture.session();
        for _ in 0..if seeds(1).count() > 1 { 8 } else { 4 } {
            world.change(true).await;
            // A new process remembers nothing.
            if world.random.random_bool(0.2) {
                session = world.fixture.session();
            }
            for (name, query) in &queries {
                let expected = world.fixture.run(query).await;
                // A table that is made anew has no name between two renames.
                let is_keyed = !world
                    .fixture
                    .catalog
                    .table(name)
                    .await
                    .unwrap()
                    .schema()
                    .primary_keys
                    .is_empty();
                let may_lose_key =
                    is_keyed && expected.iter().any(|row| row.split('|').any(str::is_empty));
                if world.random.random_bool(0.3) && !may_lose_key {
                    let patience = Duration::from_millis(world.random.random_range(0..80));
                    let _ = tokio::time::timeout(patience, session.refresh(name)).await;
                }
                let refresh = session.refresh(name).await;
                let refresh =
                    refresh.unwrap_or_else(|it| panic!("{}\n{name}: {it}", world.log)).unwrap();
                let stored = world.fixture.run(&format!("SELECT * FROM {}", name.table)).await;
                assert_eq!(stored, expected, "{}\n{name}: {refresh:?}", world.log);
                match (refresh.rows, refresh.full_because) {
                    (None, _) => {}
                    (_, None) => incremental += 1,
                    (_, Some(reason)) => {
                        let is_due =
                            reason.contains("rolled back") || reason.contains("NULL in a row");
                        assert!(is_due, "{}\n{name}: {reason}", world.log);
                        full += 1;
                    }
                }
            }
        }
    }
    assert!(incremental > 2 * full, "{incremental} were incremental, and {full} full");
}

/// Applies a streaming query's changes to `held` until it has the `expected` rows.
async fn follow_until(
    rows: &mut Rows,
    held: &mut BTreeMap<String, usize>,
    expected: &[String],
    log: &str,
) {
    loop {
        let all = held.iter().flat_map(|(row, count)| std::iter::repeat_n(row, *count));
        if all.eq(expected) {
            return;
        }
        let next = tokio::time::timeout(PATIENCE, rows.try_next()).await;
        let next = next.unwrap_or_else(|_| panic!("{log}\n{held:?}, not {expected:?}"));
        for line in lines(&[next.unwrap_or_else(|error| panic!("{log}\n{error}")).unwrap()]) {
            let count = held.entry(line[3..].to_owned()).or_default();
            let after =
                if line.starts_with('+') { count.checked_add(1) } else { count.checked_sub(1) };
            *count = after.unwrap_or_else(|| panic!("{log}\n{line} takes back no row"));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn streaming_queries_equal_their_batch_runs_however_often_they_are_stopped() {
    for seed in seeds(1) {
        let (mut world, mut selects) = (World::new(seed + 1000).await, Vec::new());
        for number in 0..4 {
            // The first two shapes pass changes on as they are written.
            let query = world.query(2 + (seed as usize * 4 + number) * 9 % (SHAPES.len() - 2), 1);
            world.log += &format!("{query};\n");
            selects.push((follow(&world.fixture, &query).await, BTreeMap::new(), query));
        }
        let below = world.query(seed as usize * 7 + 8, 1);
        let totals = format!(
            "SELECT COALESCE(b, 9), COUNT(*), SUM(c), MAX(a) FROM ({below}) GROUP BY COALESCE(b, 9)"
        );
        let insert = format!("INSERT INTO totals {totals}");
        world.log += &format!("{insert};\n");
        world.run("CREATE TABLE totals (k BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT, s BIGINT, m BIGINT)").await;
        for _ in 0..4 {
            // Two at once must share the work, and neither lives to finish it.
            let doomed =
                [start(&world.fixture, &insert).await, start(&world.fixture, &insert).await];
            world.change(false).await;
            drop(doomed);
            let mut jobs = start(&world.fixture, &insert).await;
            settle(&world.fixture, &mut jobs, "SELECT * FROM totals", &totals).await;
            for (rows, held, query) in &mut selects {
                let log = format!("{}\n{query}", world.log);
                follow_until(rows, held, &world.fixture.run(query).await, &log).await;
            }
        }
    }
}
