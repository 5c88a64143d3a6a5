//! `FROM 'file'`

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::parquet::arrow::ArrowWriter;

use crate::Folder;

const TABLE: &str =
    "CREATE TABLE t (id BIGINT PRIMARY KEY NOT ENFORCED, zip STRING, paid DECIMAL(6, 2))";

#[test]
fn a_csv_file_reads_the_same_however_it_was_saved() {
    let clean = "id,zip,paid\n9007199254740993,01234,0.10\n2,99999,\n";
    let folder = Folder::new();
    for saved in [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', ", "),
        clean.replace('\n', ",\n"),
        clean.replace('\n', "\n\n,,\n"),
        clean.trim_end().to_owned(),
    ] {
        folder.write("a.csv", &saved);
        assert_eq!(
            folder.json("SELECT * FROM 'a.csv'"),
            "{\"id\":9007199254740993,\"zip\":\"01234\",\"paid\":0.10}\n\
             {\"id\":2,\"zip\":\"99999\",\"paid\":null}\n",
            "{saved:?}"
        );
    }
}

#[test]
fn a_doubtful_file_is_refused_with_its_line() {
    let folder = Folder::new();
    for (name, contents, fault) in [
        ("a.csv", &b"id,n\n1,2\n3,4,5\n"[..], "line 3 has 3 fields"),
        ("a.csv", b"1,a\n2,b\n", "line 1 must name the columns"),
        ("a.csv", b"id,s\n1,\"open\n2,b\n", "line 2 has a quote that is never closed"),
        ("a.csv", b"id,s\n1,a\nid,s\n", "line 3 repeats the header"),
        ("a.csv", b"id,s\n1,\xE9\n", "line 2 is not UTF-8"),
        ("a.json", b"{\"a\":1}\n{\"a\":[1]}\n", "line 2, column `a`"),
        ("a.json", b"[{\"a\":1}]", "one JSON object"),
        ("a.parquet", b"id,s\n1,not Parquet at all\n", "footer"),
    ] {
        folder.write(name, contents);
        let message = folder.error(&format!("SELECT * FROM '{name}'"));
        assert!(message.contains(name) && message.contains(fault), "{message}");
    }
}

#[test]
fn a_parquet_file_loads_unless_it_is_damaged() {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..1000));
    let rows = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(&rows).unwrap();
    let mut bytes = writer.into_inner().unwrap();
    let folder = Folder::after(TABLE);
    folder.write("good.parquet", &bytes);
    bytes[4..100].fill(0xFF);
    folder.write("bad.parquet", &bytes);

    let message = folder.error("INSERT INTO t (id) SELECT * FROM 'bad.parquet'");
    assert!(message.contains("file 'bad.parquet'"), "{message}");
    let load = "INSERT INTO t (id) SELECT * FROM 'good.parquet'; SELECT COUNT(*), MAX(id) FROM t";
    assert_eq!(folder.rows(load), ["1000,999"]);
}

#[test]
fn json_numbers_keep_their_digits() {
    let line =
        "{\"id\":123456789012345678901,\"at\":{\"x\":0.1234567890123456789},\"tags\":[\"a\"]}\n";
    let folder = Folder::new();
    folder.write("a.jsonl", format!("\u{feff}{line}"));
    assert_eq!(folder.json("SELECT * FROM 'a.jsonl'"), line);
}

#[test]
fn a_loaded_csv_file_takes_the_types_of_the_table() {
    let folder = Folder::after(TABLE);
    folder.write("a.csv", "id,zip,paid\n1,1.5,7\n2,1.25,0.5\n1,1.1,8\n");
    assert_eq!(
        folder.rows("INSERT INTO t SELECT * FROM 'a.csv'; SELECT * FROM t ORDER BY id"),
        ["1,1.1,8.00", "2,1.25,0.50"]
    );
}

#[test]
fn columns_in_another_order_are_not_swapped() {
    let folder = Folder::after(TABLE);
    folder.write("a.csv", "zip,id,paid\n10115,1,7\n");
    assert!(folder.error("INSERT INTO t SELECT * FROM 'a.csv'").contains("`zip` would go into"));
    let load = "INSERT INTO t SELECT id, zip, paid FROM 'a.csv'; SELECT * FROM t";
    assert_eq!(folder.rows(load), ["1,10115,7.00"]);
}
