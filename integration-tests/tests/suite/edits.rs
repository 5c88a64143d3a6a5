//! `UPDATE`, `DELETE` and `MERGE` between Java's writes, against a list of rows.

use anyhow::{Context, Result};
use integration_tests::engines::{DataFusion, Java, Reader, Writer};
use integration_tests::{Action, Definition, Location, Query, difference};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::{JAVA, insert, integers};

/// `k`, `p` and `v`.
type Row = [i64; 3];

const KEYS: i64 = 24;
const SHAPES: [(&[&str], &str); 11] = [
    (&[], "write-only=true"),
    (&[], "bucket=2 bucket-key=k"),
    (&[], "deletion-vectors.enabled=true write-only=true"),
    (&[], "deletion-vectors.enabled=true"),
    (&[], "deletion-vectors.enabled=true bucket=2 bucket-key=k write-only=true"),
    (&["p", "k"], "bucket=2"),
    (&["p", "k"], "bucket=-1"),
    (&["p", "k"], "bucket=1 deletion-vectors.enabled=true"),
    (&["p", "k"], "bucket=1 changelog-producer=lookup"),
    (&["p", "k"], "bucket=1 changelog-producer=input"),
    (
        &["p", "k"],
        "bucket=1 merge-engine=partial-update partial-update.remove-record-on-delete=true",
    ),
];

struct Model {
    rows: Vec<Row>,
    has_key: bool,
    random: StdRng,
}

impl Model {
    /// With distinct keys.
    fn draw(&mut self) -> Vec<Row> {
        let keys = rand::seq::index::sample(&mut self.random, KEYS as usize, 8);
        keys.iter().map(|k| [k as i64, k as i64 % 3, self.random.random_range(0..100)]).collect()
    }

    fn insert(&mut self, new: &[Row]) {
        self.rows.retain(|row| !self.has_key || new.iter().all(|other| other[0] != row[0]));
        self.rows.extend(new);
    }

    /// Applies a random statement, and gives its text.
    fn edit(&mut self, table: &str) -> String {
        let (k, v) = (self.random.random_range(0..KEYS), self.random.random_range(0..100));
        match self.random.random_range(0..5) {
            0 => {
                self.rows.retain(|row| row[2] % 4 != v % 4);
                format!("DELETE FROM {table} WHERE v % 4 = {}", v % 4)
            }
            1 => {
                let chosen = self.rows.iter_mut().filter(|row| row[0] >= k && row[1] == v % 3);
                chosen.for_each(|row| row[2] += row[0]);
                format!("UPDATE {table} SET v = v + k WHERE k >= {k} AND p = {}", v % 3)
            }
            2 if !self.has_key => {
                let chosen = self.rows.iter_mut().filter(|row| row[2] < v / 2);
                chosen.for_each(|row| *row = [(row[0] + 1) % KEYS, (row[1] + 1) % 3, row[2]]);
                format!(
                    "UPDATE {table} SET k = (k + 1) % {KEYS}, p = (p + 1) % 3 WHERE v < {}",
                    v / 2
                )
            }
            _ => self.merge(table, k, v),
        }
    }

    fn merge(&mut self, table: &str, k: i64, v: i64) -> String {
        let source = self.draw();
        let is_new = |new: &&Row| new[2] > 10 && self.rows.iter().all(|row| row[0] != new[0]);
        let inserted: Vec<Row> = source.iter().filter(is_new).copied().collect();
        self.rows.retain_mut(|row| {
            match source.iter().find(|new| new[0] == row[0]) {
                Some(new) if new[2] < v / 3 => return false,
                Some(new) if new[2] % 2 == 0 => row[2] += new[2],
                None if row[0] == k => return false,
                None if row[2] > 90 => row[2] = 0,
                _ => {}
            }
            true
        });
        self.rows.extend(inserted);
        let values: Vec<_> = source.iter().map(|[k, p, v]| format!("({k}, {p}, {v})")).collect();
        format!(
            "MERGE INTO {table} t USING (VALUES {}) s (k, p, v) ON t.k = s.k
             WHEN MATCHED AND s.v < {} THEN DELETE
             WHEN MATCHED AND s.v % 2 = 0 THEN UPDATE SET v = t.v + s.v
             WHEN NOT MATCHED AND v > 10 THEN INSERT *
             WHEN NOT MATCHED BY SOURCE AND k IN (SELECT {k}) THEN DELETE
             WHEN NOT MATCHED BY SOURCE AND v > 90 THEN UPDATE SET v = 0",
            values.join(", "),
            v / 3
        )
    }
}

fn definition(key: &[&str], options: &str) -> Result<Definition> {
    let table = Definition::new("k INT, p INT, v INT")?.key(key).partition(&["p"]);
    let pairs = options.split(' ').filter_map(|option| option.split_once('='));
    Ok(pairs.fold(table, |table, (key, value)| table.option(key, value)))
}

#[test]
fn java_reads_and_builds_on_every_edit() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let (sql, oldest) = (DataFusion::open(warehouse.path())?, Java::start(Java::OLDEST)?);
    for (seed, (key, options)) in SHAPES.into_iter().enumerate() {
        let table = Location::new(warehouse.path(), &format!("t{seed}"), definition(key, options)?);
        let random = StdRng::seed_from_u64(seed as u64);
        let mut model = Model { rows: Vec::new(), has_key: !key.is_empty(), random };
        JAVA.apply(&table, &Action::Create)?;
        for round in 0..4 {
            let writer: &dyn Writer = if round % 2 == 0 { &*JAVA } else { &sql };
            for _ in 0..2 {
                let rows = model.draw();
                writer.apply(&table, &insert(rows.iter().copied().map(integers)))?;
                model.insert(&rows);
            }
            if round >= 2 {
                writer.apply(&table, &Action::Compact(Default::default()))?;
            }
            for _ in 0..3 {
                let statement = model.edit(&table.name);
                sql.sql(&statement).with_context(|| format!("{options}: {statement}"))?;
                let expected: Vec<_> = model.rows.iter().copied().map(integers).collect();
                for reader in [&sql as &dyn Reader, &*JAVA, &oldest] {
                    let found = reader.read(&table, &Query::default())?;
                    assert_eq!(difference(&expected, &found), None, "{options}: {statement}");
                }
            }
            JAVA.verify(&table)?;
        }
        assert_eq!(JAVA.upkeep(&table, "orphans", &[])?, [""; 0], "{options}");
    }
    Ok(())
}

#[test]
fn an_edit_of_an_append_table_leaves_the_other_files_alone() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let sql = DataFusion::open(warehouse.path())?;
    for (has_vectors, rows_in_files) in [(false, [2, 3, 3]), (true, [3, 3, 3])] {
        let options = format!("write-only=true deletion-vectors.enabled={has_vectors}");
        let name = format!("t_{has_vectors}");
        let table = Location::new(warehouse.path(), &name, definition(&[], &options)?);
        JAVA.apply(&table, &Action::Create)?;
        for first in [0, 10, 20, 30] {
            JAVA.apply(&table, &insert((first..first + 3).map(|k| integers([k, 0, 0]))))?;
        }
        let before = JAVA.files(&table)?;
        sql.sql(&format!("DELETE FROM {name} WHERE k = 11 OR k >= 30"))?;
        let after = JAVA.files(&table)?;
        let kept = after.iter().filter(|file| before.iter().any(|old| old.name == file.name));
        assert_eq!(kept.count(), if has_vectors { 3 } else { 2 });
        let mut rows: Vec<_> = after.iter().map(|file| file.rows).collect();
        rows.sort();
        assert_eq!(rows, rows_in_files);
        assert_eq!(JAVA.read(&table, &Query::default())?.len(), 8);
        // Java's streams pass over it, and so deliver no copied row a second time.
        assert_eq!(JAVA.upkeep(&table, "consume", &[("scan.snapshot-id", "5")])?, [""; 0]);
    }
    Ok(())
}
