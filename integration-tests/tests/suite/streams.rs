//! Consumers and clean-up, with Java and this project taking turns on one table.

use std::process::Command;

use anyhow::{Result, ensure};
use integration_tests::engines::{DataFusion, Reader, Writer};
use integration_tests::{Action, Definition, Location, Query, difference, tools};
use serde_json::Value as Json;

use crate::{JAVA, insert, integers};

/// What `paimon tail` prints, in the form of Java's `consume`.
fn tail(table: &Location, option: (&str, &str)) -> Result<Vec<String>> {
    let mut command = Command::new(tools::paimon()?);
    command.args(["tail", &format!("default.{}", table.name), "--no-follow", "--warehouse"]);
    let output =
        command.arg(&table.warehouse).arg(format!("-o{}={}", option.0, option.1)).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let change = |line: &str| {
        let row: Json = serde_json::from_str(line)?;
        Ok(format!("{}[{},{}]", row["rowkind"].as_str().unwrap(), row["k"], row["v"]))
    };
    String::from_utf8(output.stdout)?.lines().map(change).collect()
}

fn consume(table: &Location, option: (&str, &str)) -> Result<Vec<String>> {
    JAVA.upkeep(table, "consume", &[option])
}

fn short_lived(options: &str) -> Result<Definition> {
    let short = "snapshot.num-retained.min=1 snapshot.num-retained.max=2";
    let pairs =
        short.split(' ').chain(options.split(' ')).filter_map(|option| option.split_once('='));
    Ok(pairs
        .fold(Definition::new("k INT, v INT")?.key(&["k"]), |d, (key, value)| d.option(key, value)))
}

#[test]
fn a_consumer_passes_between_java_and_this_project() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let sql = DataFusion::open(warehouse.path())?;
    for (number, producer) in ["none", "input", "lookup", "full-compaction"].into_iter().enumerate()
    {
        let definition = short_lived(&format!("bucket=1 changelog-producer={producer}"))?;
        let table = Location::new(warehouse.path(), &format!("t{number}"), definition);
        sql.apply(&table, &Action::Create)?;
        for round in 0..4 {
            let writer: &dyn Writer = if round < 2 { &*JAVA } else { &sql };
            for v in 0..3 {
                writer.apply(
                    &table,
                    &insert([integers([1, 10 * round + v]), integers([2 + round, v])]),
                )?;
            }
            // Two consumers, each resumed in turn by the side that did not store it.
            let ids = if round % 2 == 0 { ["a", "b"] } else { ["b", "a"] };
            let expected = consume(&table, ("consumer-id", ids[0]))?;
            assert_eq!(
                tail(&table, ("consumer-id", ids[1]))?,
                expected,
                "{producer}, round {round}"
            );
            assert!(expected.len() >= if round == 0 { 2 } else { 6 }, "{producer}: {expected:?}");
        }
    }
    Ok(())
}

#[test]
fn java_finds_nothing_missing_and_nothing_left_over_after_expiry() -> Result<()> {
    let warehouse = tempfile::tempdir()?;
    let sql = DataFusion::open(warehouse.path())?;
    let tables = [
        "deletion-vectors.enabled=true",
        "bucket=1 changelog.num-retained.max=6",
        "bucket=1 changelog-producer=lookup changelog.num-retained.max=6",
    ];
    for (number, options) in tables.into_iter().enumerate() {
        let definition = short_lived(&format!("manifest.merge-min-count=4 {options}"))?;
        let table = Location::new(warehouse.path(), &format!("t{number}"), definition);
        sql.apply(&table, &Action::Create)?;
        for (turn, writer) in [&sql as &dyn Writer, &*JAVA, &sql].into_iter().enumerate() {
            for v in 0..8 {
                writer
                    .apply(&table, &insert([integers([0, v]), integers([1 + v, turn as i64])]))?;
            }
            if turn == 0 {
                assert_eq!(JAVA.upkeep(&table, "orphans", &[])?, [""; 0], "{options}");
                assert_eq!(JAVA.snapshots(&table)?.len(), 2);
            }
            let expected: Vec<_> =
                (1..=8).map(|k| integers([k, turn as i64])).chain([integers([0, 7])]).collect();
            assert_eq!(difference(&expected, &JAVA.read(&table, &Query::default())?), None);
            let oldest = ("scan.snapshot-id", "0");
            let changes = consume(&table, oldest)?;
            assert!(changes.len() >= if number == 0 { 2 } else { 6 }, "{options}: {changes:?}");
            assert_eq!(tail(&table, oldest)?, changes, "{options}, turn {turn}");
        }
    }
    Ok(())
}
