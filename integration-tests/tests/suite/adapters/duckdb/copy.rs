//! `COPY ... (FORMAT paimon)`.

use integration_tests::engines::Reader;
use integration_tests::{Definition, Location, Query, Value};

use super::start;
use crate::{JAVA, files_below, integers};

#[test]
fn java_reads_a_table_that_was_created_upserted_and_overwritten() {
    let (folder, session) = start();
    let copy = |query: &str, options: &str| {
        session.execute(&format!("COPY ({query}) TO 'default.db/t' (FORMAT paimon{options})"));
    };
    let definition = ", PRIMARY_KEY ('p', 'k'), PARTITION_KEY ['p'], OPTIONS MAP {'bucket': 2}";
    copy("SELECT range AS k, range % 2 AS p, 0::BIGINT AS v FROM range(4)", definition);
    copy("SELECT 7 AS v, 0 AS p, 2 AS k", definition);
    copy("SELECT 5 AS k, 1 AS p, 8 AS v", ", MODE 'overwrite'");
    copy("SELECT 6 AS k, 0 AS p", ", ALLOW_MISSING_COLUMNS");

    let definition = Definition::new("k BIGINT, p BIGINT, v BIGINT").unwrap();
    let table = Location::new(folder.path(), "t", definition.key(&["p", "k"]).partition(&["p"]));
    JAVA.verify(&table).unwrap();
    let mut rows = JAVA.read(&table, &Query::default()).unwrap();
    rows.sort();
    let partial = vec![Value::Int(6), Value::Int(0), Value::Null];
    assert_eq!(rows, [integers([0, 0, 0]), integers([2, 0, 7]), integers([5, 1, 8]), partial]);
    assert_eq!(JAVA.snapshots(&table).unwrap().len(), 4);
}

#[test]
fn overwrite_is_a_snapshot_and_deletes_no_file() {
    let (folder, session) = start();
    let copy = |rows: &str, options: &str| {
        session.execute(&format!(
            "COPY (FROM (VALUES {rows}) v(k, p)) TO 't' (FORMAT paimon, {options})"
        ));
    };
    copy("(1, 1), (2, 2)", "PARTITION_BY (p)");
    let first_files = files_below(folder.path());
    assert!(folder.path().join("t/p=2").is_dir());
    copy("(3, 2), (4, 3)", "OVERWRITE, PARTITION_BY (p)");
    copy("(5, 3)", "APPEND");
    copy("(6, 3)", "OVERWRITE, OVERWRITE_PARTITION {'p': 3}");
    copy("(7, 1)", "OVERWRITE");
    for (snapshot, keys) in ["1 2", "3 4", "3 4 5", "3 6", "7"].into_iter().enumerate() {
        let query =
            format!("SELECT k FROM paimon_scan('t', snapshot := {snapshot} + 1) ORDER BY k");
        assert_eq!(session.run(&query), keys);
    }
    assert!(first_files.iter().all(|file| file.exists()));
}

#[test]
fn bare_keys_delete_but_do_not_upsert() {
    let (_folder, session) = start();
    session.execute(
        "COPY (SELECT range AS k, 7 AS v FROM range(2)) TO 't' (FORMAT paimon, PRIMARY_KEY 'k');
         COPY (SELECT '-D' AS rowkind, 0 AS k) TO 't' (FORMAT paimon)",
    );
    session.refuses("COPY (SELECT '+U' AS rowkind, 1 AS k) TO 't' (FORMAT paimon)", "column `v`");
    assert_eq!(session.run("FROM paimon_scan('t')"), "1,7");
}

#[test]
fn the_last_row_of_a_key_wins_on_many_threads() {
    let (_folder, session) = start();
    session.execute(
        "CREATE TABLE source AS SELECT range % 1000 AS k, range AS v FROM range(300000);
         COPY source TO 't' (FORMAT paimon, PRIMARY_KEY 'k', OPTIONS {'bucket': 2})",
    );
    let check = "SELECT count(*), count(*) FILTER (v = 299000 + k) FROM paimon_scan('t')";
    assert_eq!(session.run(check), "1000,1000");
    assert_eq!(session.run("SELECT count(*) FROM paimon_scan('t$snapshots')"), "1");
}

#[test]
fn a_query_that_fails_late_leaves_nothing() {
    let (folder, session) = start();
    let failing = "COPY (SELECT if(range < 150000, range, error('late')) AS k FROM range(200000))
        TO 't' (FORMAT paimon, PRIMARY_KEY 'k', OPTIONS {'bucket': 1},
                WRITE_OPTIONS {'write-buffer-size': '512 kb'}";
    session.refuses(&format!("{failing})"), "late");
    assert!(!folder.path().join("t").exists());

    session.execute("COPY (SELECT 1::BIGINT AS k) TO 't' (FORMAT paimon, PRIMARY_KEY 'k', OPTIONS {'bucket': 1})");
    let files = files_below(folder.path());
    session.refuses(&format!("{failing}, MODE 'overwrite')"), "late");
    let null_key =
        "COPY (SELECT nullif(range, 99999) AS k FROM range(100000)) TO 't' (FORMAT paimon)";
    session.refuses(null_key, "column `k`: NULL does not fit");
    assert_eq!(files_below(folder.path()), files);
}

#[test]
fn only_running_a_statement_writes() {
    let (folder, session) = start();
    session.run("EXPLAIN COPY (SELECT 1 AS k) TO 't' (FORMAT paimon)");
    session.execute("PREPARE add AS COPY (SELECT $1::INT AS k) TO 't' (FORMAT paimon)");
    assert!(!folder.path().join("t").exists());
    session.execute("EXECUTE add(1); EXECUTE add(2)");
    assert_eq!(session.run("FROM paimon_scan('t')"), "1 2");
    session.execute("COPY (SELECT 1 AS k WHERE false) TO 't' (FORMAT paimon, MODE 'overwrite')");
    assert_eq!(session.run("SELECT count(*) FROM paimon_scan('t')"), "0");
}

#[test]
fn mistakes_are_named_and_change_no_file() {
    let (folder, session) = start();
    let rows = "COPY (SELECT 1 AS k, 2 AS p)";
    session.execute(&format!("{rows} TO 't' (FORMAT paimon, PARTITION_KEY 'p')"));
    let files = files_below(folder.path());
    for (target, options, reason) in [
        ("t", "PRIMARY_KEY 'k'", "it exists with no primary key"),
        ("t", "OPTIONS {'bucket': 3}", "without the option 'bucket'"),
        ("t", "MODE 'merge'", "'append' or 'overwrite'"),
        ("t", "OVERWRITE_PARTITION {'p': 2}", "goes with MODE 'overwrite'"),
        ("t", "COMPRESSION 'zstd'", "option \"compression\""),
        ("t", "BRANCH 'absent'", "no branch `absent`"),
        ("t", "PARTITION_BY (k), OVERWRITE", "it exists with"),
        ("t", "APPEND, OVERWRITE", "ask for different things"),
        ("t", "PER_THREAD_OUTPUT, OVERWRITE", "no option PER_THREAD_OUTPUT"),
        ("t", "OVERWRITE_OR_IGNORE", "no option OVERWRITE_OR_IGNORE"),
        ("t", "FILE_SIZE_BYTES '1MB', OVERWRITE", "no option FILE_SIZE_BYTES"),
        ("t", "USE_TMP_FILE", "no option USE_TMP_FILE"),
        ("t$files", "ALLOW_MISSING_COLUMNS", "is a system table"),
        ("new", "PARTITION_BY (p), PARTITION_KEY 'p'", "not both"),
        ("new", "PRIMARY_KEY 'kk'", "kk"),
        ("new", "PRIMARY_KEY 1", "names no column"),
        ("new", "OPTIONS {'bucket': 'many'}", "bucket"),
    ] {
        session.refuses(&format!("{rows} TO '{target}' (FORMAT paimon, {options})"), reason);
    }
    session.refuses("COPY (SELECT 1 AS k) TO 't' (FORMAT paimon)", "lack its column `p`");
    session.refuses("COPY (SELECT 1 AS k, 2 AS p, 3 AS x) TO 't' (FORMAT paimon)", "no column `x`");
    assert_eq!(files_below(folder.path()), files);
}

#[test]
fn nested_values_survive_many_chunks_in_each_arrow_layout() {
    let (_folder, session) = start();
    session.execute(
        "CREATE TABLE source AS SELECT range AS id,
             if(id % 5 = 0, NULL, [id, NULL, id][1:id % 4]) AS items,
             if(id % 7 = 0, NULL, MAP {'a key longer than twelve ' || id: {n: id / 8}}) AS pairs,
             if(id % 11 = 0, NULL, {price: id::DECIMAL(9, 2), words: [id::TEXT]}) AS detail
         FROM range(40000)",
    );
    let views = "SET arrow_output_version = '1.5'; SET arrow_output_list_view = true;
                 SET produce_arrow_string_view = true; SET arrow_large_buffer_size = true";
    let lossless = "SET arrow_lossless_conversion = true";
    for (name, settings) in [("plain", "SET threads = 2"), ("views", views), ("exact", lossless)] {
        // DuckDB warns that one of them is deprecated.
        assert!(!session.run(settings).contains("Error"));
        session.execute(&format!("COPY source TO '{name}' (FORMAT paimon)"));
        let same =
            format!("SELECT count(*) FROM (FROM source INTERSECT FROM paimon_scan('{name}'))");
        assert_eq!(session.run(&same), "40000");
    }
}
