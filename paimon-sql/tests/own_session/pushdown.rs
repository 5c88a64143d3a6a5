//! Random filters keep the same rows of a Paimon table as of a copy in DataFusion's memory.

use std::sync::Arc;

use datafusion::datasource::MemTable;
use rand::prelude::*;

use crate::Fixture;

/// Each column's name, type and values. Filters compare with the values of the same family.
const COLUMNS: [(&str, &str, &[&str]); 9] = [
    ("tiny", "TINYINT", &["-128", "0", "1", "127"]),
    ("big", "BIGINT", &["-9223372036854775807", "0", "1", "300", "9223372036854775807"]),
    ("price", "DECIMAL(6, 2)", &["-0.01", "0.05", "1.00", "9999.99"]),
    ("single", "FLOAT", &FLOATS),
    ("wide", "DOUBLE", &FLOATS),
    (
        "word",
        "STRING",
        &["''", "'a'", "'a%'", "'ab'", "'a_'", "'é'", "'a long text with a long tail'"],
    ),
    ("day", "DATE", &["DATE '1969-12-31'", "DATE '1970-01-01'", "DATE '2026-02-01'"]),
    ("moment", "TIMESTAMP(3)", &MOMENTS),
    ("flag", "BOOLEAN", &["TRUE", "FALSE"]),
];
const FLOATS: [&str; 7] = [
    "CAST('NaN' AS DOUBLE)",
    "-CAST('NaN' AS DOUBLE)",
    "CAST('-0.0' AS DOUBLE)",
    "CAST('0.0' AS DOUBLE)",
    "CAST('-Infinity' AS DOUBLE)",
    "CAST(0.1 AS FLOAT)",
    "1.5",
];
const MOMENTS: [&str; 2] =
    ["TIMESTAMP '1969-12-31 23:59:59.999'", "TIMESTAMP '2026-02-01 00:00:00.001'"];

/// Constants that no row holds, or that the column's type cannot.
fn strangers(column: &str) -> &'static [&'static str] {
    match column {
        "tiny" | "big" | "price" => {
            &["300", "-129", "CAST(0.055 AS DECIMAL(9, 3))", "CAST(1 AS DECIMAL(30, 5))"]
        }
        "single" | "wide" => &["0.1", "1e300"],
        "word" => &["'aa'", "'z'"],
        "moment" => {
            &["TIMESTAMP '2026-02-01 00:00:00.0015'", "TIMESTAMP '1969-12-31 23:59:59.9995'"]
        }
        _ => &[],
    }
}

fn filter(random: &mut StdRng, depth: u32) -> String {
    let (column, _, values) = COLUMNS.choose(random).unwrap();
    let constants = [values, strangers(column), &["NULL"]].concat();
    let [a, b, c, d] = [(); 4].map(|()| *constants.choose(random).unwrap());
    let operator = ["=", "<>", "<", "<=", ">", ">="].choose(random).unwrap();
    let not = ["", "NOT"].choose(random).unwrap();
    match random.random_range(0..if depth == 0 { 7 } else { 11 }) {
        0 | 1 => format!("{column} {operator} {a}"),
        2 => format!("{a} {operator} {column}"),
        3 => format!("{column} {not} IN ({a}, {b}, {c}, {d})"),
        4 => format!("{column} {not} BETWEEN {a} AND {b}"),
        5 => format!("{column} IS {not} NULL"),
        6 => format!(
            "word {not} LIKE '{}'",
            ["a%", "a_%", "a\\%%", "%", "é%"].choose(random).unwrap()
        ),
        7 => format!("NOT ({})", filter(random, depth - 1)),
        8 => format!("({} AND {})", filter(random, depth - 1), filter(random, depth - 1)),
        _ => format!("({} OR {})", filter(random, depth - 1), filter(random, depth - 1)),
    }
}

/// Several small commits, so that file statistics prune and keys are replaced.
fn setup(random: &mut StdRng, key: &str) -> String {
    let columns = COLUMNS.map(|(name, data_type, _)| format!("{name} {data_type}")).join(", ");
    let mut script = format!("CREATE TABLE t (id INT {key}, {columns});");
    for _ in 0..8 {
        let rows = [(); 4].map(|()| {
            let cells =
                COLUMNS.map(|(_, _, values)| *[values, &["NULL"]].concat().choose(random).unwrap());
            format!("({}, {})", random.random_range(0..40), cells.join(", "))
        });
        script += &format!("INSERT INTO t VALUES {};", rows.join(", "));
    }
    script
}

async fn compare(seed: u64, key: &str) {
    let mut random = StdRng::seed_from_u64(seed);
    let fixture = Fixture::new(&setup(&mut random, key)).await;
    let all = fixture.batches("SELECT * FROM paimon.default.t").await.unwrap();
    let copy = MemTable::try_new(all[0].schema(), vec![all]).unwrap();
    fixture.context.register_table("unpushed", Arc::new(copy)).unwrap();
    let mut pushed = 0;
    for _ in 0..150 {
        let filter = filter(&mut random, 2);
        let query = |table| format!("SELECT id FROM {table} WHERE {filter} ORDER BY id");
        // DataFusion refuses a few of the filters, such as one whose constant overflows.
        if fixture.batches(&query("unpushed")).await.is_err() {
            continue;
        }
        let (paimon, unpushed) = (query("paimon.default.t"), query("unpushed"));
        assert_eq!(
            fixture.rows(&paimon).await,
            fixture.rows(&unpushed).await,
            "seed {seed}: {filter}"
        );
        let plan = fixture.context.sql(&paimon).await.unwrap().into_optimized_plan().unwrap();
        pushed += usize::from(plan.to_string().contains("full_filters"));
    }
    assert!(pushed >= 60, "only {pushed} filters were pushed down");
}

#[tokio::test]
async fn append_table() {
    compare(1, "").await;
}

#[tokio::test]
async fn primary_key_table() {
    compare(2, "PRIMARY KEY NOT ENFORCED").await;
}
