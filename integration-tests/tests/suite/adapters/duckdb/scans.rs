//! `paimon_scan`, in the stock DuckDB CLI.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::adapters::fixtures::{Fixture, NESTED_ROWS, SCALARS, integers};
use crate::adapters::session::Session;

#[test]
fn pushed_filters_keep_the_rows_that_duckdb_keeps() {
    for keyed in [false, true] {
        let fixture = Fixture::scalars(keyed);
        let session = Session::new(&fixture);
        session.run("CREATE TABLE plain AS FROM t");
        let rows = if keyed { 45 } else { 60 };
        assert_eq!(session.run("SELECT count(*) FROM plain"), rows.to_string());
        let mut random = StdRng::seed_from_u64(keyed.into());
        let mut selective = 0;
        for _ in 0..300 {
            let filter = random_filter(&mut random, 2);
            let expected = session.run(&format!("SELECT id FROM plain WHERE {filter} ORDER BY id"));
            // DuckDB refuses some mixtures of types, and some casts overflow.
            if expected.contains("Error") {
                continue;
            }
            let pushed = session.run(&format!("SELECT id FROM t WHERE {filter} ORDER BY id"));
            assert_eq!(pushed, expected, "{filter}");
            selective += usize::from((1..rows).contains(&expected.split_whitespace().count()));
        }
        assert!(selective > 150, "only {selective} filters told rows apart");
    }
}

fn random_filter(random: &mut StdRng, depth: u32) -> String {
    if depth > 0 && random.random_bool(0.4) {
        let left = random_filter(random, depth - 1);
        return match *["AND", "OR", "NOT"].choose(random).unwrap() {
            "NOT" => format!("NOT ({left})"),
            both => format!("({left}) {both} ({})", random_filter(random, depth - 1)),
        };
    }
    let &(name, _, _) = SCALARS.choose(random).unwrap();
    let kin: &[&str] = match name {
        "tiny" | "number" | "big" | "single" | "real" | "price" | "wide" => {
            &["tiny", "number", "big", "single", "real", "price", "wide"]
        }
        "day" | "millis" | "micros" | "nanos" | "instant" => {
            &["day", "millis", "micros", "nanos", "instant"]
        }
        _ => &[name],
    };
    let source = if random.random_bool(0.5) { name } else { kin.choose(random).unwrap() };
    let &(_, sql, values) = SCALARS.iter().find(|column| column.0 == source).unwrap();
    let sql = match sql {
        "BYTES" => "BLOB",
        "TIME(3)" => "TIME",
        _ if sql.ends_with("ZONE") => "TIMESTAMPTZ",
        _ => sql,
    };
    let mut value = || match values.choose(random).filter(|_| random.random_bool(0.95)) {
        Some(value) => format!("'{value}'::{sql}"),
        None => "NULL".into(),
    };
    let (a, b) = (value(), value());
    let column =
        if random.random_bool(0.15) { format!("TRY_CAST({name} AS {sql})") } else { name.into() };
    let operator = ["=", "<>", "<", "<=", ">", ">="].choose(random).unwrap();
    let not = ["", "NOT"].choose(random).unwrap();
    match random.random_range(0..11) {
        0..3 => format!("{column} {operator} {a}"),
        3 => format!("{a} {operator} {column}"),
        4 => format!("{column} IS {not} NULL"),
        5 => format!("{column} {not} IN ({a}, {b})"),
        6 => format!("{column} {not} BETWEEN {a} AND {b}"),
        7 => format!("{column} > {a} AND {column} < {b}"),
        8 => format!("{column} IS {not} DISTINCT FROM {a}"),
        9 => format!(
            "word {not} LIKE '{}%'",
            ["a", "a longer text than s", "é"].choose(random).unwrap()
        ),
        _ => ["flag", "id % 3 = 0", "word COLLATE nocase = 'a'", "price > 0.049", "single = 0.1"]
            .choose(random)
            .unwrap()
            .to_string(),
    }
}

#[test]
fn filters_leave_other_files_unread() {
    let fixture = Fixture::three_partitions();
    fixture.damage(0);
    fixture.damage(2);
    let session = Session::new(&fixture);
    let error = session.run("SELECT id FROM t");
    assert!(error.contains("Error") && error.contains(".parquet"), "{error}");

    for (filter, expected) in [
        ("part = 1 AND id % 5 = 0", "10 15"),
        ("id = 12", "12"),
        ("12::BIGINT = id", "12"),
        ("id > 16.5 AND id < 20", "17 18 19"),
        ("id BETWEEN 18 AND 19", "18 19"),
        ("id IN (11, 13, 14)", "11 13 14"),
        ("id = 11 OR (part = 1 AND suffix(word, '3'))", "11 13"),
        ("part NOT IN (0, 2) AND id % 10 = 0", "10"),
        ("word IS NULL", "15"),
        ("word LIKE 'w12%' AND id > 9", "12"),
    ] {
        assert_eq!(session.run(&format!("SELECT id FROM t WHERE {filter}")), expected, "{filter}");
    }
    session.run("PREPARE by_id AS SELECT word FROM t WHERE id = $1");
    assert_eq!(session.run("EXECUTE by_id(12); EXECUTE by_id(13)"), "w12 w13");
}

#[test]
fn the_log_shows_the_columns_and_files_that_were_read() {
    let fixture = Fixture::three_partitions();
    let log = Session::new(&fixture).log_of("SELECT word FROM t WHERE id = 12");
    for part in ["columns=word ", "files_read=1 ", "files_skipped=2 "] {
        assert!(log.contains(part), "{log}");
    }
}

#[test]
fn a_filter_on_one_use_of_a_scan_does_not_reach_another() {
    let fixture = Fixture::three_partitions();
    let session = Session::new(&fixture);
    for hint in ["", "MATERIALIZED", "NOT MATERIALIZED"] {
        let with = format!("WITH c AS {hint} (SELECT id, part FROM t WHERE id > 0)");
        let counts = "(SELECT count(*) FROM c WHERE part = 0), (SELECT count(*) FROM c WHERE part = 1), (SELECT count(*) FROM c)";
        assert_eq!(session.run(&format!("{with} SELECT {counts}")), "9,10,29", "{hint}");
    }
    let union =
        "SELECT sum(id) FROM t WHERE part = 0 UNION ALL SELECT sum(id) FROM t WHERE part = 2";
    assert_eq!(session.run(union), "45 245");
    let outer = "SELECT count(*), count(b.id) FROM t a LEFT JOIN t b ON a.id = b.id AND b.part = 1";
    assert_eq!(session.run(outer), "30,10");
}

#[test]
fn a_default_collation_is_not_pushed_as_a_plain_comparison() {
    let fixture = Fixture::three_partitions();
    let session = Session::new(&fixture);
    session.run("CREATE TABLE plain AS FROM t; SET default_collation = 'nocase'");
    assert_eq!(session.run("SELECT id FROM t WHERE word = 'W12'"), "12");
    for filter in ["word IN ('W1', 'W22')", "word BETWEEN 'W11' AND 'W13'", "word LIKE 'W2%'"] {
        let ids = |table| session.run(&format!("SELECT id FROM {table} WHERE {filter}"));
        assert_eq!(ids("t"), ids("plain"), "{filter}");
    }
}

#[test]
fn an_append_table_keeps_its_order_across_threads() {
    let fixture = Fixture::counting(8, 20_000);
    let session = Session::new(&fixture);
    let log = session.log_of("CREATE TABLE copied AS FROM t");
    assert!(log.contains("splits=") && !log.contains("splits=1 "), "{log}");
    assert_eq!(
        session.run("SELECT count(*), count(*) FILTER (id = rowid) FROM copied"),
        "160000,160000"
    );
    assert_eq!(session.run("FROM t LIMIT 2 OFFSET 99999"), "99999 100000");
    let plan = session.run("EXPLAIN (FORMAT json) FROM t");
    assert!(plan.contains("160000"), "{plan}");
}

#[test]
fn nested_values_arrive_whole() {
    let fixture = Fixture::nested();
    let right = "SELECT count(*) FROM t WHERE
        items IS NOT DISTINCT FROM if(id % 5 = 0, NULL, [id, id][1:id % 3])
        AND pairs IS NOT DISTINCT FROM if(id % 7 = 0, NULL, MAP {'k' || id: id})
        AND detail IS NOT DISTINCT FROM
            if(id % 11 = 0, NULL, {clock: TIME '00:00' + to_milliseconds(id), even: id % 2 = 0})";
    assert_eq!(Session::new(&fixture).run(right), NESTED_ROWS.to_string());
}

#[test]
fn each_run_reads_the_latest_snapshot_unless_told_otherwise() {
    let fixture = Fixture::counting(0, 0);
    let session = Session::new(&fixture);
    assert_eq!(session.run("PREPARE size AS SELECT count(*) FROM t; EXECUTE size"), "0");
    fixture.commit(vec![("id", integers([1, 2]))]);
    fixture.commit(vec![("id", integers([3]))]);
    assert_eq!(session.run("EXECUTE size"), "3");

    let (folder, warehouse) = (fixture.folder(), fixture.warehouse.path().display());
    let first = format!(
        "FROM paimon_scan('{}', options := MAP {{'scan.snapshot-id': 1}})",
        folder.display()
    );
    assert_eq!(session.run(&first), "1 2");
    let by_name =
        format!("FROM paimon_scan('default.t', catalog := MAP {{'warehouse': '{warehouse}'}})");
    assert_eq!(session.run(&by_name), "1 2 3");
}

#[test]
fn mistakes_are_named_and_the_session_goes_on() {
    let fixture = Fixture::counting(1, 2);
    let session = Session::new(&fixture);
    let folder = fixture.folder().display().to_string();
    for (arguments, expected) in [
        (format!("'{folder}_absent'"), "t_absent"),
        ("NULL".into(), "the argument `table` is NULL"),
        (
            format!("'{folder}', options := MAP {{'scan.snapshot-id': NULL}}"),
            "option 'scan.snapshot-id' is NULL",
        ),
        (format!("'{folder}', options := MAP {{'scan.snapshot-id': '77'}}"), "77"),
        (format!("'t', catalog := MAP {{'warehouse': '{folder}'}}"), "'database.table'"),
    ] {
        session.refuses(&format!("FROM paimon_scan({arguments})"), expected);
    }
    assert_eq!(session.run("FROM t"), "0 1");
}
