//! The command's input and output.

use std::io::{BufRead, BufReader};

use insta::assert_snapshot;

use crate::Folder;

#[test]
fn the_quickstart_runs_twice() {
    let folder = Folder::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/quickstart.sql");
    let printed = folder.stdout(&["-f", script], b"");
    assert_eq!(folder.stdout(&["-f", script], b""), printed);
    assert!(folder.0.path().join("warehouse/quickstart.db/orders/snapshot/snapshot-2").exists());
    assert_snapshot!(printed, @r"
    OK
    OK
    OK
    OK
    OK, 3 rows
    OK, 2 rows
    +----------+----------+--------+---------+------------+
    | order_id | customer | amount | status  | dt         |
    +----------+----------+--------+---------+------------+
    |        1 | Ada      |  25.00 | placed  | 2026-01-01 |
    |        2 | Ben      |  89.90 | shipped | 2026-01-01 |
    |        3 | Cleo     |  12.50 | placed  | 2026-01-02 |
    |        4 | Ada      |  40.00 | placed  | 2026-01-02 |
    +----------+----------+--------+---------+------------+
    4 rows
    +----------+-------+
    | customer | total |
    +----------+-------+
    | Ben      | 89.90 |
    | Ada      | 65.00 |
    | Cleo     | 12.50 |
    +----------+-------+
    3 rows
    ");
}

#[test]
fn every_value_has_one_exact_spelling() {
    let spelled = |value: &str| Folder::new().json(&format!("SELECT {value} AS v"));
    for (value, json) in [
        ("CAST(NULL AS INT)", "null"),
        ("1234567890123456789012345678.0123456789", "1234567890123456789012345678.0123456789"),
        (
            "ARRAY[CAST('NaN' AS DOUBLE), CAST('-Infinity' AS DOUBLE), 1E-20, 0.1]",
            r#"["NaN","-Infinity",1e-20,0.1]"#,
        ),
        ("x'00fF'", r#""00ff""#),
        ("'a\"\\\n'", r#""a\"\\\n""#),
        ("TIMESTAMP '9999-12-31 23:59:59.5'", r#""9999-12-31T23:59:59.500""#),
        ("CAST(TIMESTAMP '2026-01-01 00:00:00' AS TIMESTAMP_LTZ)", r#""2026-01-01T00:00:00Z""#),
        ("MAP['a', 1, 'b', NULL]", r#"{"a":1,"b":null}"#),
        ("MAP[1, 'a']", r#"[[1,"a"]]"#),
        ("CAST(ROW(1, ARRAY['x']) AS ROW<n INT, tags ARRAY<STRING>>)", r#"{"n":1,"tags":["x"]}"#),
    ] {
        assert_eq!(spelled(value), format!("{{\"v\":{json}}}\n"));
    }
}

#[test]
fn csv_tells_null_from_empty_and_only_queries_print() {
    let script = "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, s STRING);
                  INSERT INTO t VALUES (1, NULL), (2, ''), (3, 'a,\"b\"');
                  CALL sys.compact('default.t');
                  SELECT * FROM t ORDER BY id";
    let printed = Folder::new().stdout(&["--format", "csv"], script.as_bytes());
    assert_eq!(printed, "id,s\n1,\n2,\"\"\n3,\"a,\"\"b\"\"\"\n");
}

#[test]
fn columns_of_one_name_all_reach_json() {
    let sql = "SELECT * FROM (SELECT 1 AS id) a, (SELECT 2 AS id) b";
    assert_eq!(Folder::new().json(sql), "{\"id\":1,\"id0\":2}\n");
}

#[test]
fn a_script_reads_the_same_however_it_was_saved() {
    let script = "-- a comment; with a semicolon\nSELECT 'é;\n' AS v;\n";
    let utf16: Vec<_> =
        format!("\u{feff}{script}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    let folder = Folder::new();
    for saved in
        [script.as_bytes(), windows.as_bytes(), script.replace('\n', "\r").as_bytes(), &utf16]
    {
        folder.write("script.sql", saved);
        let expected = "{\"v\":\"é;\\n\"}\n";
        assert_eq!(folder.stdout(&["--format", "json", "-f", "script.sql"], b""), expected);
        assert_eq!(folder.stdout(&["--format", "json"], saved), expected);
    }
    let latin1 = folder.run(&[], b"\nSELECT '\xE9'");
    assert!(String::from_utf8_lossy(&latin1.stderr).contains("line 2 is not UTF-8"));
}

#[test]
fn a_closed_pipe_ends_the_query_quietly_and_skips_no_write() {
    let folder = Folder::new();
    let script = "SELECT * FROM generate_series(1, 1000000000000); CREATE TABLE later (id INT)";
    let mut child = folder.command(&["--format", "csv", "-c", script]).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert_eq!(first.unwrap().unwrap(), "value");
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
    assert_eq!(folder.rows("SHOW TABLES"), ["later"]);
}

#[test]
fn warnings_go_to_standard_error() {
    let sql = "CREATE DATABASE shop COMMENT 'ours'";
    let output = Folder::new().run(&["--format", "json", "-c", sql], b"");
    let warning = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && output.stdout.is_empty());
    assert!(warning.starts_with("warning: ") && warning.contains("comment"), "{warning}");
}
