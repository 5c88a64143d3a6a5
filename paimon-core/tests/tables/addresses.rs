//! What adapters use: tables by path that are created when missing, versions, and procedures.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use paimon_core::{
    ErrorKind, Identifier, Literal, Result, RowKind, ScanRequest, Table, TableAddress, Version,
    Write, WriteRequest, block_on,
};

use crate::support::{Fixture, Row, batch, changes, collect, name, row, rows_of, sorted, text};

fn at(path: &Path) -> TableAddress {
    TableAddress::Path(path.display().to_string(), BTreeMap::new())
}

/// `options` are `key=value` words.
fn request(key: &[&str], partitions: &[&str], options: &str) -> WriteRequest {
    let mut request = WriteRequest::default();
    request.primary_key = key.iter().map(|name| name.to_string()).collect();
    request.partition_by = partitions.iter().map(|name| name.to_string()).collect();
    let pairs = options.split_whitespace().map(|word| word.split_once('=').unwrap());
    request.options = pairs.map(|(key, value)| (key.into(), value.into())).collect();
    request
}

fn begin(address: &TableAddress, request: WriteRequest, rows: &RecordBatch) -> Result<Write> {
    let mut write = block_on(address.begin_write(rows.schema_ref(), request))?;
    block_on(write.write(rows.clone()))?;
    Ok(write)
}

fn write(address: &TableAddress, request: WriteRequest, rows: &[Row]) -> Result<()> {
    block_on(begin(address, request, &batch(rows))?.commit()).map(drop)
}

fn rows(table: Result<Table>) -> Vec<Row> {
    sorted(collect(&block_on(table.unwrap().scan(ScanRequest::default())).unwrap()))
}

#[test]
fn a_missing_table_is_created_and_then_upserted_and_overwritten() {
    let fixture = Fixture::new("");
    let named = TableAddress::Named(fixture.catalog.clone(), Identifier::new("default", "new"));
    for address in [at(&fixture.folder.path().join("a/b")), named] {
        let keyed = || request(&["k"], &[], "bucket=2");
        write(&address, keyed(), &[row(1, 0, 1), row(2, 0, 2)]).unwrap();
        write(&address, keyed(), &[row(2, 0, 3)]).unwrap();
        write(&address, WriteRequest::default(), &[row(3, 0, 4)]).unwrap();
        assert_eq!(rows(block_on(address.open())), [row(1, 0, 1), row(2, 0, 3), row(3, 0, 4)]);
        let schema = block_on(address.open()).unwrap().schema().clone();
        let columns = schema.fields.iter().map(|f| format!("{} {}", f.name, f.data_type));
        assert_eq!(Vec::from_iter(columns), ["k BIGINT NOT NULL", "p INT", "v INT", "s STRING"]);

        let mut overwrite = WriteRequest::default();
        overwrite.mode = "overwrite".parse().unwrap();
        write(&address, overwrite, &[row(9, 0, 9)]).unwrap();
        assert_eq!(rows(block_on(address.open())), [row(9, 0, 9)]);
    }
}

#[test]
fn a_write_of_no_rows_creates_an_empty_table() {
    let folder = tempfile::tempdir().unwrap();
    write(&at(folder.path()), request(&["k"], &[], ""), &[]).unwrap();
    assert_eq!(rows(block_on(at(folder.path()).open())), []);
}

#[test]
fn a_definition_that_differs_from_the_table_is_refused() {
    let fixture = Fixture::new("primary-key=k bucket=2");
    let address = TableAddress::Named(fixture.catalog.clone(), name());
    for (request, reason) in [
        (request(&["k", "p"], &[], ""), "the primary key (k), not (k, p)"),
        (request(&[], &[], "primary-key=p"), "the primary key (k), not (p)"),
        (request(&[], &["p"], ""), "no partitioning, not (p)"),
        (request(&[], &[], "bucket=3"), "with 'bucket' = '2'"),
        (request(&[], &[], "merge-engine=first-row"), "without the option 'merge-engine'"),
    ] {
        let error = write(&address, request, &[row(1, 0, 1)]).unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains("default.t"), "{error}");
    }
    let unknown = [("kk", Arc::new(Int64Array::from_value(0, 0)) as ArrayRef)];
    let columns = RecordBatch::try_from_iter(unknown).unwrap().schema();
    let error = block_on(address.begin_write(&columns, WriteRequest::default())).unwrap_err();
    assert!(error.to_string().contains("no column `kk`"), "{error}");
    assert_eq!(fixture.rows(), []);

    let branch = at(&fixture.folder.path().join("default.db/t$branch_b"));
    let error = write(&branch, WriteRequest::default(), &[row(1, 0, 1)]).unwrap_err();
    assert!(error.to_string().contains("no branch `b`"), "{error}");
}

#[test]
fn a_write_that_does_not_commit_leaves_no_table_and_no_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t");
    let many: Vec<_> = (0..20_000).map(|k| row(k, (k % 2) as i32, 0)).collect();
    let mut write =
        begin(&at(&path), request(&["k", "p"], &["p"], "bucket=1"), &batch(&[])).unwrap();
    write.set_buffer_size(64 << 10);
    block_on(write.write(batch(&many))).unwrap();
    assert!(path.join("p=0").exists(), "the test needs a flush");
    assert_eq!(block_on(at(&path).open()).unwrap_err().kind(), ErrorKind::NotFound);
    block_on(write.abort()).unwrap();
    assert!(!path.exists());
}

#[test]
fn rivals_that_create_one_table_both_commit_unless_their_definitions_differ() {
    for options in ["bucket=2", "bucket=-1", "deletion-vectors.enabled=true"] {
        let folder = tempfile::tempdir().unwrap();
        let (address, keyed) = (at(folder.path()), || request(&["k"], &[], options));
        let slow = begin(&address, keyed(), &batch(&[row(1, 0, 2), row(3, 0, 2)])).unwrap();
        let other = begin(&address, request(&["p"], &[], ""), &batch(&[row(4, 0, 3)])).unwrap();
        write(&address, keyed(), &[row(1, 0, 1), row(2, 0, 1)]).unwrap();
        block_on(slow.commit()).unwrap();
        assert_eq!(block_on(other.commit()).unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(rows(block_on(address.open())), [row(1, 0, 2), row(2, 0, 1), row(3, 0, 2)]);
    }
}

#[test]
fn versions_changes_and_procedures_need_no_catalog() {
    let folder = tempfile::tempdir().unwrap();
    let address = at(folder.path());
    write(&address, request(&["k"], &[], "bucket=1"), &[row(1, 0, 1)]).unwrap();
    let table = block_on(address.open()).unwrap();
    let call = |name, arguments: &[&str]| {
        block_on(table.call(name, arguments.iter().map(|value| (None, text(value))).collect()))
    };
    // Tags named like the snapshots' numbers, but both of the first.
    for tag in ["1", "2"] {
        call("create_tag", &[tag]).unwrap();
    }
    call("create_branch", &["fix", "1"]).unwrap();
    let second = changes(&[row(1, 0, 1), row(2, 0, 2)], &[RowKind::Delete, RowKind::Insert]);
    block_on(begin(&address, WriteRequest::default(), &second).unwrap().commit()).unwrap();
    call("alter_column_default_value", &["v", "7"]).unwrap();
    assert_eq!(call("remove_orphan_files", &[]).unwrap().num_rows(), 0);

    let version = |set: fn(&mut Version)| {
        let mut version = Version::default();
        set(&mut version);
        block_on(table.at(&version))
    };
    assert_eq!(rows(version(|v| v.snapshot = Some(1))), [row(1, 0, 1)]);
    assert_eq!(rows(version(|v| v.tag = Some("2".into()))), [row(1, 0, 1)]);
    assert_eq!(rows(version(|v| v.branch = Some("fix".into()))), [row(1, 0, 1)]);
    assert_eq!(rows(version(|v| v.timestamp = Some(text("2200-01-01")))), [row(2, 0, 2)]);
    let both = version(|v| (v.snapshot, v.tag) = (Some(1), Some("1".into())));
    assert!(both.unwrap_err().to_string().contains("only one of"));

    let changed = |from: Literal, to: Literal| {
        let log = block_on(table.changes_between(&from, &to)).unwrap();
        let scan = block_on(log.scan(ScanRequest::default())).unwrap();
        let mut found = Vec::new();
        for batch in block_on(scan.collect()).unwrap() {
            let kinds = batch["rowkind"].as_string_view().iter().flatten();
            found.extend(kinds.zip(rows_of(&batch)).map(|(kind, row)| format!("{kind}{}", row.k)));
        }
        found.join(" ")
    };
    assert_eq!(changed(Literal::Int(1), Literal::Int(2)), "-D1 +I2");
    assert_eq!(changed(text("2"), Literal::Null), "-D1 +I2");
    assert_eq!(changed(Literal::Timestamp(0), Literal::Null), "+I1 -D1 +I2");
    assert_eq!(changed(text("1"), text("2")), "");
}
