//! A large load and ten upserts through `paimon sql`, read back by every engine.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::engines::{DataFusion, DuckDb, Java, Polars, Reader};
use crate::{Definition, Location, Operator, Query, Row, Value, tools};

const UPSERTS: i64 = 10;
const COLUMNS: &str = "id BIGINT, version INT, name STRING, score DOUBLE, amount DECIMAL(12, 2)";

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// How many rows to load before the upserts.
    #[arg(long, default_value_t = 5_000_000, value_parser = clap::value_parser!(i64).range(100..))]
    rows: i64,
}

/// A summary of a multiset of rows.
#[derive(Debug, Default, PartialEq, Eq)]
struct Digest {
    rows: u64,
    hash: u64,
}

impl Digest {
    fn add(&mut self, row: &[Value]) {
        let mut hasher = DefaultHasher::new();
        row.hash(&mut hasher);
        self.rows += 1;
        self.hash = self.hash.wrapping_add(hasher.finish());
    }
}

/// The keys that one commit writes: `first`, `first + step` and so on, below `end`.
struct Keys {
    first: i64,
    step: i64,
    end: i64,
}

/// Each upsert changes about 2% of the rows, some of which others change too, and adds a few.
fn keys(version: i64, rows: i64) -> Keys {
    match version {
        0 => Keys { first: 0, step: 1, end: rows },
        _ => Keys { first: version, step: 45 + version, end: rows + rows / 100 * version },
    }
}

fn insert(version: i64, rows: i64) -> String {
    let Keys { first, step, end } = keys(version, rows);
    format!(
        "INSERT INTO big SELECT value, {version}, concat('name-', value % 9973, '-{version}'), \
         CAST(value AS DOUBLE) / 8, CAST(value % 100000 AS DECIMAL(10, 0)) * 0.01 \
         FROM range({first}, {end}, {step})"
    )
}

/// The rows that the statements must leave, worked out without reading the table.
fn model(rows: i64) -> impl Iterator<Item = Row> {
    (0..keys(UPSERTS, rows).end).filter_map(move |id| {
        let version = (0..=UPSERTS).rfind(|version| {
            let Keys { first, step, end } = keys(*version, rows);
            (first..end).contains(&id) && (id - first) % step == 0
        })?;
        Some(vec![
            Value::Int(id),
            Value::Int(version),
            Value::Text(format!("name-{}-{version}", id % 9973)),
            Value::float(id as f64 / 8.0),
            Value::Decimal((id % 100_000).into(), 2),
        ])
    })
}

pub fn run(&Arguments { rows }: &Arguments) -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let table = Location::new(warehouse.path(), "big", Definition::new(COLUMNS)?);
    let sql = |statement: &str| {
        let mut paimon = Command::new(tools::paimon()?);
        paimon.args(["sql", "--format", "csv", "--warehouse"]).arg(warehouse.path());
        ensure!(paimon.args(["-c", statement]).status()?.success(), "`{statement}` failed");
        Ok(())
    };
    timed(&format!("load {rows} rows"), || {
        sql(&format!("CREATE TABLE big ({COLUMNS}, PRIMARY KEY (id) NOT ENFORCED)"))?;
        sql(&insert(0, rows))
    })?;
    timed("ten upserts", || (1..=UPSERTS).try_for_each(|version| sql(&insert(version, rows))))?;

    // Later upserts replace some rows of version 3, which a filter must not bring back.
    let third = Value::Int(3);
    let names = Query { columns: Some(vec!["name".to_owned()]), ..Query::default() };
    let filtered = names.and(&table.definition, "version", Operator::Eq, third.clone())?;
    let mut expected = [Digest::default(), Digest::default()];
    for row in model(rows) {
        expected[0].add(&row);
        if row[1] == third {
            expected[1].add(&row[2..3]);
        }
    }

    let readers: [(&str, &dyn Reader); 4] = [
        ("Java", &Java::start(Java::REFERENCE)?),
        ("DataFusion", &DataFusion::open(warehouse.path())?),
        ("Polars", &Polars),
        ("DuckDB", &DuckDb::start()?),
    ];
    for (name, reader) in readers {
        timed(&format!("{name} returns the {} rows", expected[0].rows), || {
            for (query, expected) in [&Query::default(), &filtered].into_iter().zip(&expected) {
                let mut found = Digest::default();
                reader.scan(&table, query, &mut |row| found.add(&row))?;
                ensure!(
                    found == *expected,
                    "{name} returns {found:?}, not {expected:?}: {query:?}"
                );
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// The times show progress. They are no benchmark: most of a read's is spent checking the rows.
fn timed(what: &str, action: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    action()?;
    println!("{what} ({:.1} s)", start.elapsed().as_secs_f64());
    Ok(())
}
