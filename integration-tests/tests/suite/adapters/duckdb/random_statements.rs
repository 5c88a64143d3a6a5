//! Seeded statements on an attached table and on one of DuckDB's own, which must stay the same.

use integration_tests::engines::Reader;
use integration_tests::{Definition, Location, Query, Value};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::start_attached;
use crate::adapters::session::Session;
use crate::{JAVA, size};

const KEYS: usize = 30;
const SHAPES: [(&[&str], &str); 9] = [
    (&[], "'write-only' = true"),
    (&[], "'deletion-vectors.enabled' = true"),
    (&[], "bucket = 2, 'bucket-key' = 'k', 'compaction.min.file-num' = 2"),
    (&["k", "p"], "bucket = 2, 'num-sorted-run.compaction-trigger' = 3"),
    (&["k", "p"], "'dynamic-bucket.target-row-num' = 4"),
    (&["k", "p"], "bucket = 1, 'deletion-vectors.enabled' = true"),
    (&["k", "p"], "bucket = 1, 'changelog-producer' = 'lookup'"),
    (&["k", "p"], "bucket = 1, 'changelog-producer' = 'input'"),
    (&["k"], "bucket = -1"),
];

struct Draws {
    random: StdRng,
    has_key: bool,
}

impl Draws {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    /// With distinct keys. The partition follows from the key.
    fn rows(&mut self) -> String {
        let count = self.random.random_range(1..9);
        let keys = rand::seq::index::sample(&mut self.random, KEYS, count);
        let row = |k: usize| {
            let v = self.random.random_range(-10..100);
            format!("({k}, {k} % 3, nullif(greatest({v}, 0), 0))")
        };
        format!("(VALUES {}) s(k, p, v)", Vec::from_iter(keys.iter().map(row)).join(", "))
    }

    fn filter(&mut self) -> String {
        let (k, v) = (self.random.random_range(0..KEYS), self.random.random_range(0..100));
        self.pick(&[
            format!("k = {k}"),
            format!("k > {k} AND p = {v} % 3"),
            format!("v % 5 = {v} % 5"),
            format!("v IS NULL OR v BETWEEN {v} AND {v} + 9"),
            format!("k IN (SELECT range * 7 + {k} % 7 FROM range(3))"),
            "v = (SELECT max(v) FROM THIS)".into(),
        ])
    }

    fn change(&mut self) -> String {
        let (rows, filter) = (self.rows(), self.filter());
        let returning = self.pick(&["", "RETURNING *"]);
        let mut choices = vec![
            format!("UPDATE THIS SET v = (v + k) % 100 WHERE {filter} {returning}"),
            format!("UPDATE THIS t SET v = s.v FROM {rows} WHERE t.k = s.k"),
            format!("DELETE FROM THIS WHERE {filter} {returning}"),
            format!("DELETE FROM THIS t USING {rows} WHERE t.v // 4 = s.v // 4"),
            format!(
                "MERGE INTO THIS USING {rows} USING (k, p)
                 WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
            ),
            format!(
                "MERGE INTO THIS t USING {rows} ON t.k = s.k
                 WHEN MATCHED AND s.v < 30 THEN DELETE
                 WHEN MATCHED AND s.v < 80 THEN UPDATE SET v = (t.v + s.v) % 100
                 WHEN NOT MATCHED AND s.v > 10 THEN INSERT *
                 WHEN NOT MATCHED BY SOURCE AND t.v > 90 THEN DELETE
                 WHEN NOT MATCHED BY SOURCE AND t.v IS NULL THEN UPDATE SET v = k"
            ),
        ];
        choices.extend(match self.has_key {
            true => [
                format!("INSERT OR REPLACE INTO THIS FROM {rows}"),
                format!("INSERT OR IGNORE INTO THIS BY NAME SELECT p, k FROM {rows}"),
                format!(
                    "INSERT INTO THIS AS t FROM {rows}
                     ON CONFLICT DO UPDATE SET v = t.v - excluded.v WHERE t.v > excluded.v"
                ),
            ],
            false => [
                format!("INSERT INTO THIS FROM {rows} {returning}"),
                format!("INSERT INTO THIS FROM THIS WHERE {filter}"),
                format!("UPDATE THIS SET k = (k + 1) % {KEYS}, p = (p + 1) % 3 WHERE {filter}"),
            ],
        });
        self.pick(&choices)
    }

    fn question(&mut self) -> String {
        let filter = self.filter();
        self.pick(&[
            "SELECT count(*) FROM THIS".into(),
            "SELECT min(v), max(k), count(v) FROM THIS".into(),
            "SELECT v FROM THIS ORDER BY v DESC NULLS FIRST LIMIT 3".into(),
            "SELECT k FROM THIS ORDER BY k LIMIT 2 OFFSET 1".into(),
            format!("FROM THIS WHERE {filter}"),
        ])
    }

    /// A change and some queries, or a transaction of those.
    fn round(&mut self) -> Vec<String> {
        let changes = self.pick(&[1, 1, 1, 2, 4]);
        let steps = (0..changes).flat_map(|_| [self.change(), self.question(), "FROM THIS".into()]);
        let mut steps = Vec::from_iter(steps);
        if changes > 1 {
            steps.insert(0, "BEGIN".into());
            steps.push(self.pick(&["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"]).into());
            steps.push("FROM THIS".into());
        }
        steps
    }
}

/// Each step's rows, sorted, and for a change how many rows it changed.
fn play(session: &Session, table: &str, steps: &[String]) -> Vec<Vec<String>> {
    let lines = |step: &String| {
        let sql = step.replace("THIS", table);
        let output = session.run(&format!(".changes on\n{sql};\n.changes off\n"));
        assert!(!output.contains("Error"), "{sql}: {output}");
        let (rows, counts) = output.split_once("changes:").unwrap();
        let mut lines = Vec::from_iter(rows.split_whitespace().map(String::from));
        lines.sort();
        let is_change = ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|v| step.starts_with(v));
        if is_change && !step.contains("RETURNING") {
            lines.extend(counts.split_whitespace().next().map(String::from));
        }
        lines
    };
    steps.iter().map(lines).collect()
}

#[test]
fn an_attached_table_stays_the_same_as_a_native_one() {
    let (folder, session) = start_attached();
    for (seed, (key, options)) in SHAPES.into_iter().enumerate() {
        let (name, has_key) = (format!("t{seed}"), !key.is_empty());
        let constraint = format!(", PRIMARY KEY ({})", key.join(", "));
        let columns = format!("k INT, p INT, v INT{}", if has_key { &constraint } else { "" });
        session.execute(&format!(
            "CREATE TABLE {name} ({columns}) PARTITIONED BY (p) WITH ({options});
             CREATE TABLE memory.{name} ({columns})"
        ));
        let mut draws = Draws { random: StdRng::seed_from_u64(seed as u64), has_key };
        let mut most_rows = 0;
        for _ in 0..size(25, 300) {
            let steps = draws.round();
            let expected = play(&session, &format!("memory.{name}"), &steps);
            assert_eq!(play(&session, &name, &steps), expected, "{options}: {steps:#?}");
            most_rows = most_rows.max(expected[steps.len() - 1].len());
        }
        assert!(most_rows > 10, "{options}: the table never had more than {most_rows} rows");

        let definition = Definition::new("k INT, p INT, v INT").unwrap().key(key).partition(&["p"]);
        let table = Location::new(folder.path(), &name, definition);
        let line = |row: Vec<Value>| Vec::from_iter(row.iter().map(Value::to_string)).join(",");
        let rows = JAVA.read(&table, &Query::default()).unwrap();
        let mut rows = Vec::from_iter(rows.into_iter().map(|row| line(row).to_uppercase()));
        rows.sort();
        assert_eq!([rows], play(&session, &format!("memory.{name}"), &["FROM THIS".into()])[..]);
        JAVA.verify(&table).unwrap();
        assert_eq!(JAVA.upkeep(&table, "orphans", &[]).unwrap(), [""; 0], "{options}");
    }
}
