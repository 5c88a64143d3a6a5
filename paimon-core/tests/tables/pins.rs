//! The versions that one query reads, and the gate at which its commits can be stopped.

use futures::channel::oneshot;
use futures::{FutureExt, StreamExt};
use paimon_core::{
    Controls, EditRequest, Literal, Pins, ScanRequest, StreamEvent, StreamRequest, Table, Version,
    WriteMode, block_on,
};

use crate::support::{Fixture, batch, name, row, text};

fn count(table: &Table) -> usize {
    let scan = block_on(table.scan(ScanRequest::default())).unwrap();
    block_on(scan.collect()).unwrap().iter().map(|batch| batch.num_rows()).sum()
}

fn with_option(table: &Table, key: &str, value: &str) -> paimon_core::Result<Table> {
    block_on(table.with_options([(key.into(), value.into())].into()))
}

fn at(table: &Table, set: impl FnOnce(&mut Version)) -> Table {
    let mut version = Version::default();
    set(&mut version);
    block_on(table.at(&version)).unwrap()
}

#[test]
fn every_view_of_a_table_reads_the_snapshot_that_the_first_read_found() {
    let (fixture, pins) = (Fixture::new(""), Pins::default());
    let table = fixture.table.with_pins(&pins).unwrap();
    fixture.insert(&[row(1, 0, 0)]);
    assert!(!pins.is_used());
    assert_eq!(count(&table), 1);
    fixture.insert(&[row(2, 0, 0)]);

    let folder = fixture.folder.path().join("default.db/t/");
    let by_path = block_on(Table::open(folder.to_str().unwrap(), [].into())).unwrap();
    let views = [
        by_path.with_pins(&pins).unwrap(),
        block_on(table.refresh()).unwrap(),
        with_option(&table, "scan.mode", "compacted-full").unwrap(),
        at(&table, |version| version.timestamp = Some(Literal::Int(i64::MAX))),
        at(&table, |version| version.branch = Some("main".into())),
        table.system_table("files").unwrap(),
        table.system_table("snapshots").unwrap(),
        table.system_table("audit_log").unwrap(),
        block_on(table.changes_between(&Literal::Int(0), &Literal::Null)).unwrap(),
    ];
    assert_eq!(views.each_ref().map(count), [1; 9]);
    assert_eq!(count(&at(&table, |version| version.snapshot = Some(2))), 2);
    assert_eq!(count(&table.with_pins(&Pins::default()).unwrap()), 2);
    assert_eq!(count(&fixture.table), 2);
}

#[test]
fn an_empty_table_a_tag_and_a_branch_are_each_pinned_apart() {
    let (fixture, pins) = (Fixture::new(""), Pins::default());
    let table = fixture.table.with_pins(&pins).unwrap();
    assert_eq!(count(&table), 0);
    fixture.insert(&[row(1, 0, 0)]);
    fixture.call("create_tag", &[("tag", text("a"))]).unwrap();
    fixture.call("create_branch", &[("branch", text("b")), ("tag", text("a"))]).unwrap();
    let tagged = at(&table, |version| version.tag = Some("a".into()));
    fixture.insert(&[row(2, 0, 0)]);
    fixture.call("replace_tag", &[("tag", text("a"))]).unwrap();
    let branch = at(&table, |version| version.branch = Some("b".into()));
    assert_eq!([&table, &tagged, &branch].map(count), [0, 1, 1]);
}

#[test]
fn writes_and_streams_pass_the_pins_and_an_edit_moves_them() {
    let fixture = Fixture::new("primary-key=k bucket=1");
    let table = fixture.table.with_pins(&Pins::default()).unwrap();
    assert_eq!(count(&table), 0);
    fixture.insert(&[row(1, 0, 0)]);
    let mut write = block_on(table.begin_write(WriteMode::Append)).unwrap();
    block_on(write.write(batch(&[row(1, 0, 1)]))).unwrap();
    block_on(write.commit()).unwrap();
    assert_eq!((count(&table), fixture.rows()), (0, vec![row(1, 0, 1)]));

    let mut stream = block_on(table.stream(StreamRequest::default())).unwrap();
    assert!(matches!(block_on(stream.next()), Some(Ok(StreamEvent::Changes(_)))));
    let _edit = block_on(table.begin_edit(EditRequest::default())).unwrap();
    fixture.insert(&[row(2, 0, 0)]);
    assert_eq!(count(&table), 1);
}

#[test]
fn a_chosen_version_gives_way_only_to_another_or_to_its_own_option() {
    let fixture = Fixture::new("");
    fixture.insert(&[row(1, 0, 0)]);
    fixture.insert(&[row(2, 0, 0)]);
    fixture.call("create_tag", &[("tag", text("1"))]).unwrap();
    let first = at(&fixture.table, |version| version.snapshot = Some(1));
    assert_eq!(count(&with_option(&first, "scan.mode", "from-snapshot").unwrap()), 1);
    assert_eq!(count(&with_option(&first, "scan.snapshot-id", "2").unwrap()), 2);
    assert_eq!(count(&at(&first, |version| version.tag = Some("1".into()))), 2);
    for (key, value, reason) in
        [("scan.tag-name", "1", "both choose"), ("scan.mode", "latest", "does not go with")]
    {
        assert!(with_option(&first, key, value).unwrap_err().to_string().contains(reason));
    }
    assert!(block_on(first.begin_write(WriteMode::Append)).is_err());
}

#[test]
fn work_is_stopped_until_its_commit_passes_the_gate_and_never_after() {
    for is_late in [false, true] {
        let (fixture, controls) = (Fixture::new(""), Controls::default());
        let table = block_on(fixture.catalog.with_controls(&controls).table(&name())).unwrap();
        let begin = || {
            let mut write = block_on(table.begin_write(WriteMode::Append)).unwrap();
            block_on(write.write(batch(&[row(1, 0, 0)]))).unwrap();
            write
        };
        let (write, straggler, (request, stop)) = (begin(), begin(), oneshot::channel());
        let work = async {
            if is_late {
                write.commit().await.unwrap();
            }
            request.send(()).unwrap();
            tokio::task::yield_now().await;
        };
        let outcome = block_on(controls.gate.unless_stopped(work, stop.map(drop)));
        assert_eq!(outcome.is_some(), is_late);
        assert_eq!(block_on(straggler.commit()).is_ok(), is_late);
        let rows = 2 * usize::from(is_late);
        assert_eq!((fixture.rows().len(), fixture.files("snapshot-").len()), (rows, rows));
    }
}
