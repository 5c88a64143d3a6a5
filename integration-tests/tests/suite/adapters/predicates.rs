//! The same random predicates in every engine, pushed down and not, against a row-by-row model.

use std::cmp::Ordering;

use anyhow::Result;
use integration_tests::engines::{DataFusion, DuckDb, Polars, PythonPolars, Reader};
use integration_tests::{Definition, Location, Operator, Query, Row, Value, difference};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::fixtures::Fixture;
use crate::JAVA;

const PREDICATES: usize = 80;

/// A column's position, an operator and its constants.
type Test = (usize, Operator, Vec<Value>);

fn location(fixture: &Fixture) -> Result<Location> {
    let fields = fixture.table.schema().fields.iter();
    let columns: Vec<_> = fields.map(|f| format!("{} {}", f.name, f.data_type)).collect();
    Ok(Location::new(fixture.warehouse.path(), "t", Definition::new(&columns.join(", "))?))
}

fn engines(table: &Location) -> Result<Vec<(&'static str, Box<dyn Reader>)>> {
    Ok(vec![
        ("DataFusion", Box::new(DataFusion::open(&table.warehouse)?)),
        ("Polars", Box::new(Polars)),
        ("Python's Polars", Box::new(PythonPolars::start()?)),
        ("DuckDB", Box::new(DuckDb::start()?)),
    ])
}

#[test]
fn every_engine_keeps_the_rows_of_the_model_in_an_append_table() -> Result<()> {
    compare(false)
}

#[test]
fn every_engine_keeps_the_rows_of_the_model_in_a_merged_table() -> Result<()> {
    compare(true)
}

fn compare(keyed: bool) -> Result<()> {
    let seed = std::env::var("PAIMON_TEST_SEED").map_or(Ok(0), |seed| seed.parse::<u64>())?;
    let mut random = StdRng::seed_from_u64(2 * seed + u64::from(keyed));
    let fixture = Fixture::scalars(keyed);
    let table = location(&fixture)?;
    let (engines, rows) = (engines(&table)?, JAVA.read(&table, &Query::default())?);
    let mut selective = 0;
    for _ in 0..PREDICATES {
        let (mut query, mut alternatives) = (Query::default().columns(&["id"]), Vec::new());
        for _ in 0..random.random_range(1..=2) {
            let count = random.random_range(1..=2);
            let tests = Vec::from_iter((0..count).map(|_| random_test(&mut random, &rows)));
            let name = |column: usize| table.definition.schema.fields[column].name.as_str();
            let named =
                tests.iter().map(|(column, how, values)| (name(*column), *how, values.clone()));
            query = query.or(&table.definition, &Vec::from_iter(named))?;
            alternatives.push(tests);
        }
        let passes = |row: &&Row| alternatives.iter().any(|all| all.iter().all(|t| holds(t, row)));
        let expected: Vec<Row> = rows.iter().filter(passes).map(|row| row[..1].to_vec()).collect();
        for (name, engine) in &engines {
            for query in [query.clone(), query.clone().unpushed()] {
                let fault = difference(&expected, &engine.read(&table, &query)?);
                assert_eq!(fault, None, "{name}, seed {seed}: {query:?}");
            }
        }
        selective += usize::from((1..rows.len()).contains(&expected.len()));
    }
    assert!(selective > PREDICATES / 2, "only {selective} predicates told rows apart");
    Ok(())
}

/// Without this, the comparison above might be of one plan with itself.
#[test]
fn only_the_pushed_form_leaves_files_unread() -> Result<()> {
    let fixture = Fixture::three_partitions();
    fixture.damage(0);
    let table = location(&fixture)?;
    let query = Query::default().and(&table.definition, "id", Operator::Eq, Value::Int(12))?;
    for (name, engine) in engines(&table)? {
        assert_eq!(engine.read(&table, &query)?.len(), 1, "{name}");
        let error = engine.read(&table, &query.clone().unpushed()).unwrap_err();
        assert!(format!("{error:#}").contains("damaged"), "{name}: {error:#}");
    }
    Ok(())
}

fn random_test(random: &mut StdRng, rows: &[Row]) -> Test {
    let column = random.random_range(0..rows[0].len());
    let present: Vec<_> =
        rows.iter().map(|row| &row[column]).filter(|v| **v != Value::Null).collect();
    let operator = Operator::ALL.choose(random).unwrap().0;
    let count = match operator {
        Operator::StartsWith if !matches!(present[0], Value::Text(_)) => {
            return random_test(random, rows);
        }
        Operator::IsNull | Operator::IsNotNull => 0,
        Operator::In | Operator::NotIn => random.random_range(1..=4),
        _ => 1,
    };
    (column, operator, (0..count).map(|_| (*present.choose(random).unwrap()).clone()).collect())
}

fn holds((column, operator, constants): &Test, row: &Row) -> bool {
    let value = &row[*column];
    let first = || order(value, &constants[0]);
    let is_listed = || constants.iter().any(|constant| order(value, constant).is_eq());
    match operator {
        Operator::IsNull => *value == Value::Null,
        _ if *value == Value::Null => false,
        Operator::IsNotNull => true,
        Operator::Eq | Operator::In => is_listed(),
        Operator::NotEq | Operator::NotIn => !is_listed(),
        Operator::Lt => first().is_lt(),
        Operator::LtEq => first().is_le(),
        Operator::Gt => first().is_gt(),
        Operator::GtEq => first().is_ge(),
        Operator::StartsWith => {
            matches!((value, &constants[0]), (Value::Text(text), Value::Text(start)) if text.starts_with(start))
        }
    }
}

/// The zeros are equal, and NaN is above every other number.
fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => {
            (f64::from_bits(*a) + 0.0).total_cmp(&(f64::from_bits(*b) + 0.0))
        }
        _ => a.cmp(b),
    }
}
