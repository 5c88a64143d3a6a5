//! Streaming reads and writes.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use paimon_core::{
    CommitMessage, Error, ErrorKind, Field, Literal, Result, RowKind, SchemaChange, StreamEvent,
    StreamRequest, Table, WriteMode, block_on,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::*;

type Events = BoxStream<'static, Result<StreamEvent>>;

pub(crate) fn open(table: &Table, options: &str) -> Result<Events> {
    let mut request = StreamRequest::default();
    let words = options.split_whitespace().chain(["continuous.discovery-interval=1"]);
    let pairs = words.map(|word| word.split_once('=').unwrap());
    request.options = pairs.map(|(key, value)| (key.into(), value.into())).collect();
    block_on(table.stream(request))
}

/// The changes until it has caught up, each as `+I k=v`. It acknowledges them all.
pub(crate) fn drain(events: &mut Events) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    loop {
        match block_on(events.try_next())?.unwrap() {
            StreamEvent::Changes(batch) => {
                let kinds = batch[RowKind::COLUMN].as_string_view().iter().flatten();
                let line =
                    |(kind, row): (&str, Row)| format!("{kind} {}={}", row.k, row.v.unwrap());
                lines.extend(kinds.zip(rows_of(&batch)).map(line));
            }
            StreamEvent::Checkpoint(checkpoint) => {
                block_on(checkpoint.acknowledge())?;
                if checkpoint.is_caught_up() {
                    return Ok(lines);
                }
            }
        }
    }
}

pub(crate) fn read(table: &Table, options: &str) -> Result<String> {
    Ok(drain(&mut open(table, options)?)?.join(", "))
}

#[test]
fn each_producer_gives_its_changes() {
    for (options, expected) in [
        ("changelog-producer=none", "+I 1=11, -D 2=0"),
        ("deletion-vectors.enabled=true", "+I 1=11, -D 2=0"),
        ("changelog-producer=input", "+I 1=11, -D 2=0"),
        ("changelog-producer=lookup", "-U 1=10, +U 1=11, -D 2=20"),
        ("changelog-producer=full-compaction", "-U 1=10, +U 1=11, -D 2=20"),
    ] {
        let fixture = Fixture::new(&format!("primary-key=k bucket=1 {options}"));
        fixture.insert(&[row(1, 0, 10), row(2, 0, 20)]);
        let mut events = open(&fixture.table, "").unwrap();
        assert_eq!(drain(&mut events).unwrap(), ["+I 1=10", "+I 2=20"], "{options}");
        let kinds = [RowKind::Insert, RowKind::Delete];
        fixture.write(WriteMode::Append, changes(&[row(1, 0, 11), row(2, 0, 0)], &kinds)).unwrap();
        assert_eq!(drain(&mut events).unwrap().join(", "), expected, "{options}");
    }
}

#[test]
fn rows_that_await_compaction_come_exactly_once() {
    for (options, at_start) in [
        ("changelog-producer=lookup", 0),
        ("changelog-producer=full-compaction", 0),
        ("deletion-vectors.enabled=true", 1),
    ] {
        let fixture = Fixture::new(&format!("primary-key=k bucket=1 write-only=true {options}"));
        (1..=2).for_each(|v| fixture.insert(&[row(1, 0, v)]));
        let mut events = open(&fixture.table, "").unwrap();
        let first = drain(&mut events).unwrap();
        fixture.call("compact", &[]).unwrap();
        assert_eq!(first.len(), at_start, "{options}");
        assert_eq!([first, drain(&mut events).unwrap()].concat(), ["+I 1=2"], "{options}");
    }
}

#[test]
fn each_mode_starts_where_it_says() {
    let fixture = Fixture::new("primary-key=k bucket=1");
    (1..=2).for_each(|v| fixture.insert(&[row(1, 0, v)]));
    fixture.call("compact", &[]).unwrap();
    fixture.insert(&[row(1, 0, 4)]);
    std::thread::sleep(std::time::Duration::from_millis(2));
    let now = chrono::Utc::now().timestamp_millis();
    fixture.insert(&[row(1, 0, 5)]);
    for (options, expected) in [
        ("scan.mode=latest-full", "+I 1=5"),
        ("scan.mode=latest", ""),
        ("scan.mode=compacted-full", "+I 1=2, +I 1=4, +I 1=5"),
        ("scan.snapshot-id=3", "+I 1=4, +I 1=5"),
        ("scan.snapshot-id=3 scan.mode=from-snapshot-full", "+I 1=2, +I 1=4, +I 1=5"),
        ("scan.timestamp-millis=0", "+I 1=1, +I 1=2, +I 1=4, +I 1=5"),
        (&format!("scan.timestamp-millis={now}"), "+I 1=5"),
        ("scan.snapshot-id=1 streaming.read.snapshot.delay=1h", ""),
    ] {
        assert_eq!(read(&fixture.table, options).unwrap(), expected, "{options}");
    }
    for options in ["scan.snapshot-id=7", "scan.tag-name=a", "consumer-id=../x"] {
        assert!(read(&fixture.table, options).is_err(), "{options}");
    }
}

#[test]
fn an_overwrite_is_its_removed_and_added_rows_unless_the_options_say_otherwise() {
    let whole = "-D 1=1, +I 2=2";
    for (table, option, expected) in [
        ("primary-key=k", "", whole),
        ("primary-key=k changelog-producer=lookup", "", whole),
        ("primary-key=k changelog-producer=full-compaction", "", whole),
        ("primary-key=k deletion-vectors.enabled=true", "", whole),
        ("", "", whole),
        ("primary-key=k", "streaming-read-overwrite=true", whole),
        ("primary-key=k streaming-read-overwrite=false", "", ""),
        ("", "streaming-read-append-overwrite=true", "+I 2=2, +I 3=3"),
        ("streaming-read-append-overwrite=false", "", ""),
    ] {
        let fixture = Fixture::new(&format!(
            "{table} snapshot.num-retained.min=1 snapshot.num-retained.max=1"
        ));
        fixture.insert(&[row(1, 0, 1), row(3, 0, 3)]);
        assert_eq!(read(&fixture.table, "consumer-id=c").unwrap(), "+I 1=1, +I 3=3");
        let rows = batch(&[row(2, 0, 2), row(3, 0, 3)]);
        fixture.write(WriteMode::Overwrite { partition: vec![] }, rows).unwrap();
        let changes = read(&fixture.table, &format!("consumer-id=c {option}")).unwrap();
        assert_eq!(changes, expected, "{table} {option}");
    }
}

#[test]
fn an_overwrite_whose_old_rows_have_expired_is_an_error() {
    let fixture = Fixture::new("snapshot.num-retained.min=1 snapshot.num-retained.max=1");
    fixture.insert(&[row(1, 0, 1)]);
    fixture.write(WriteMode::Overwrite { partition: vec![] }, batch(&[row(2, 0, 2)])).unwrap();
    let error = read(&fixture.table, "scan.snapshot-id=2").unwrap_err().to_string();
    assert!(error.contains("the rows that snapshot 2 replaced have expired"), "{error}");
}

#[test]
fn a_stream_that_expiry_overtakes_fails_and_ends() {
    let fixture = Fixture::new("snapshot.num-retained.min=1 snapshot.num-retained.max=1");
    let mut events = open(&fixture.table, "scan.mode=latest").unwrap();
    (1..=3).for_each(|k| fixture.insert(&[row(k, 0, 0)]));
    let error = drain(&mut events).unwrap_err().to_string();
    assert!(error.contains("no snapshot 1; there are 3 to 3"), "{error}");
    assert!(block_on(events.try_next()).unwrap().is_none());
}

#[test]
fn a_stream_notices_a_rollback() {
    let fixture = Fixture::new("");
    (1..=2).for_each(|k| fixture.insert(&[row(k, 0, 0)]));
    let mut events = open(&fixture.table, "").unwrap();
    drain(&mut events).unwrap();
    fixture.call("rollback_to", &[("snapshot_id", Literal::Int(1))]).unwrap();
    (3..=4).for_each(|k| fixture.insert(&[row(k, 0, 0)]));
    assert_eq!(drain(&mut events).unwrap_err().kind(), ErrorKind::Conflict);
}

#[test]
fn a_stream_takes_up_new_columns() {
    let fixture = Fixture::new("");
    let mut events = open(&fixture.table, "scan.mode=latest").unwrap();
    let field = Field::new("extra", "INT".parse().unwrap());
    let change = SchemaChange::AddColumn { parent: vec![], field, position: None };
    block_on(fixture.catalog.alter_table(&name(), &[change])).unwrap();
    fixture.insert(&[row(1, 0, 1)]);
    let Some(StreamEvent::Changes(batch)) = block_on(events.try_next()).unwrap() else { panic!() };
    assert_eq!(batch["extra"].null_count(), 1);
}

fn write_randomly(table: &Table, seed: u64) -> Result<()> {
    let mut random = StdRng::seed_from_u64(seed);
    block_on(async {
        let mut write = table.begin_write(WriteMode::Append).await?;
        for identifier in 1..=30 {
            let rows: Vec<_> =
                (0..4).map(|_| row(random.random_range(0..20), 0, random.random())).collect();
            let kinds = [RowKind::Insert, RowKind::Insert, RowKind::Delete, RowKind::Insert];
            write.write(changes(&rows, &kinds)).await?;
            let message = write.prepare_commit(identifier).await?;
            write.commit_prepared(message).await?;
        }
        write.commit().await.map(drop)
    })
}

#[test]
fn a_consumer_that_is_killed_again_and_again_misses_nothing() {
    for (producer, seed) in ["none", "input", "lookup", "full-compaction"].into_iter().zip(0..) {
        let fixture = Fixture::new(&format!(
            "primary-key=k bucket=2 changelog-producer={producer} \
             snapshot.num-retained.min=1 snapshot.num-retained.max=2"
        ));
        fixture.insert(&[row(100, 0, 0)]);
        assert_eq!(read(&fixture.table, "consumer-id=c").unwrap(), "+I 100=0");
        let mut folded = BTreeMap::from([(100, row(100, 0, 0))]);
        let (mut random, mut lives) = (StdRng::seed_from_u64(seed), 0);
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| write_randomly(&fixture.table, seed).unwrap());
            loop {
                let (is_last_life, mut events) =
                    (writer.is_finished(), open(&fixture.table, "consumer-id=c")?);
                lives += 1;
                while is_last_life || random.random_ratio(4, 5) {
                    match block_on(events.try_next())?.unwrap() {
                        StreamEvent::Changes(batch) => {
                            let kinds = batch[RowKind::COLUMN].as_string_view().iter().flatten();
                            for (kind, row) in kinds.zip(rows_of(&batch)) {
                                folded.remove(&row.k);
                                folded.extend(kind.starts_with('+').then_some((row.k, row)));
                            }
                        }
                        StreamEvent::Checkpoint(checkpoint) => {
                            block_on(checkpoint.acknowledge())?;
                            if is_last_life && checkpoint.is_caught_up() {
                                return Ok::<_, Error>(());
                            }
                        }
                    }
                }
            }
        })
        .unwrap();
        assert_eq!(Vec::from_iter(folded.into_values()), fixture.rows(), "{producer}");
        assert!(lives > 1);
        fixture.call("expire_snapshots", &[("max_deletes", Literal::Int(1000))]).unwrap();
        assert_eq!(fixture.files("snapshot-").len(), 2, "{producer}");
    }
}

#[test]
fn stored_checkpoints_are_replayed_exactly_once_after_a_crash() {
    for retention in ["", "snapshot.num-retained.min=1 snapshot.num-retained.max=1"] {
        for committed_before_the_crash in 0..=3 {
            let fixture = Fixture::new(retention);
            let stored = block_on(async {
                let mut write = fixture.table.begin_write(WriteMode::Append).await?;
                let mut stored = Vec::new();
                for identifier in 1..=3 {
                    write.write(batch(&[row(identifier, 0, 0)])).await?;
                    let message = write.prepare_commit(identifier).await?;
                    stored.push(message.to_bytes()?);
                    if identifier <= committed_before_the_crash {
                        write.commit_prepared(message).await?;
                    }
                }
                write.write(batch(&[row(99, 0, 0)])).await?;
                Ok::<_, Error>(stored)
            });
            (4..=5).for_each(|k| fixture.insert(&[row(k, 0, 0)]));
            let stored = stored.unwrap();
            for _restart in 0..2 {
                let mut write = block_on(fixture.table.begin_write(WriteMode::Append)).unwrap();
                for bytes in &stored {
                    block_on(write.commit_prepared(CommitMessage::from_bytes(bytes).unwrap()))
                        .unwrap();
                }
            }
            assert_eq!(fixture.rows(), Vec::from_iter((1..=5).map(|k| row(k, 0, 0))));
        }
    }
}
