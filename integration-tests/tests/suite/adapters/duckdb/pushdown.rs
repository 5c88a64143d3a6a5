//! What DuckDB hands to the scan besides plain filters.

use super::start_attached;
use crate::adapters::fixtures::Fixture;
use crate::adapters::session::Session;

#[test]
fn joins_limits_and_counts_leave_other_files_unread() {
    let fixture = Fixture::three_partitions();
    let session = Session::new(&fixture);
    fixture.damage(1);
    session.execute("CREATE TABLE wanted AS FROM (VALUES (3), (27)) v(id)");
    for (query, expected) in [
        ("SELECT word FROM t JOIN wanted USING (id) ORDER BY id", "w3 w27"),
        ("SELECT word FROM t WHERE id IN (FROM wanted) ORDER BY id", "w3 w27"),
        ("SELECT word FROM t LIMIT 2", "w0 w1"),
        ("SELECT count(*) FROM t", "30"),
        ("SELECT count(*) FROM t WHERE part > 0", "20"),
        ("SELECT count(*) FROM t WHERE id + 1 > 99", "0"),
    ] {
        session.answers(query, expected);
    }
    session.refuses("SELECT max(word) FROM t", ".parquet");
}

#[test]
fn the_first_rows_by_any_column_are_those_of_a_native_table() {
    let (_folder, session) = start_attached();
    session.execute(
        "CREATE TEMP TABLE plain AS SELECT range AS id, nullif(hash(id) % 9999, 7)::INT AS number,
             CASE id WHEN 5 THEN 'NaN' WHEN 6 THEN -0.0::DOUBLE ELSE sqrt(number) END AS real,
             'a prefix longer than sixteen ' || number AS word, DATE '2020-01-01' + id::INT // 999 AS day,
             (id / 8)::DECIMAL(9, 2) AS price FROM range(48000)",
    );
    let columns = "id BIGINT, number INT, real DOUBLE, word TEXT, day DATE, price DECIMAL(9, 2)";
    let vectors = "'deletion-vectors.enabled' = true";
    for (name, key, mode) in [("log", "", vectors), ("keyed", ", PRIMARY KEY (id)", "bucket = 2")] {
        session.execute(&format!("CREATE TABLE {name} ({columns}{key}) WITH ({mode})"));
        for part in 0..3 {
            session.execute(&format!("INSERT INTO {name} FROM plain WHERE id // 16000 = {part}"));
        }
    }
    // Statistics go on covering these.
    for table in ["plain", "log", "keyed"] {
        session.execute(&format!("DELETE FROM {table} WHERE id > 47000 OR number < 3"));
    }
    for column in ["id", "number", "real", "word", "day", "price"] {
        for order in ["ASC", "DESC", "ASC NULLS FIRST", "DESC NULLS FIRST"] {
            let first = |table| {
                let sorted = format!("ORDER BY {column} {order}, id");
                session.run(&format!(
                    "SELECT id, word FROM {table} {sorted} LIMIT 3;
                     SELECT id FROM {table} WHERE number > 5000 {sorted} LIMIT 2 OFFSET 9"
                ))
            };
            let expected = first("plain");
            assert!(!expected.contains("Error"), "{expected}");
            assert_eq!([first("log"), first("keyed")], [&*expected; 2], "{column} {order}");
        }
    }
    let log = session.log_of("FROM log ORDER BY id LIMIT 2");
    assert!(log.contains("files_read=1 "), "{log}");
}

#[test]
fn only_the_filters_that_paimon_cannot_apply_stay_in_the_plan() {
    let fixture = Fixture::three_partitions();
    let session = Session::new(&fixture);
    let has_filter = |filter: &str| {
        let plan = session.run(&format!("EXPLAIN (FORMAT json) SELECT word FROM t WHERE {filter}"));
        assert!(plan.contains("Paimon Filter"), "{plan}");
        plan.contains("FILTER")
    };
    assert!(!has_filter("id > 3 AND (word = 'w5' OR part = 2)"));
    assert!(has_filter("id > 3 AND (length(word) = 2 OR part = 2)"));
    assert!(session.run("SELECT stats(id) FROM t LIMIT 1").contains("29"));
}

#[test]
fn few_distinct_strings_arrive_as_a_dictionary() {
    let (_folder, session) = start_attached();
    session.execute(
        "CREATE TEMP TABLE plain AS SELECT range AS id, md5(range::TEXT) AS digest,
             ['a', 'a text longer than twelve', '', NULL][range % 4 + 1] AS few FROM range(50000);
         CREATE TABLE t AS FROM plain",
    );
    session.answers("SELECT vector_type(few) FROM t LIMIT 1", "DICTIONARY_VECTOR");
    for query in [
        "SELECT few, count(*), sum(id), max(digest) FROM THIS GROUP BY few ORDER BY few",
        "SELECT sum(id) FROM THIS WHERE few > 'a' OR few IS NULL",
        "SELECT sum(id) FROM THIS JOIN (VALUES ('a'), ('')) v(few) USING (few)",
    ] {
        let expected = session.run(&query.replace("THIS", "plain"));
        session.answers(&query.replace("THIS", "t"), &expected);
    }
}
