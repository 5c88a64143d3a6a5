//! Expiry and rollback let a second commit have a snapshot's number, and nothing may mistake one for
//! the other.

use std::sync::Arc;

use futures::TryStreamExt;

use super::world::{Files, World, batch, call, read, rows_of};
use crate::metadata::{snapshots, strays};
use crate::runtime::simulate;
use crate::spec::SnapshotFile;
use crate::{
    CommitMessage, Edit, EditRequest, ErrorKind, Result, StreamEvent, StreamRequest, Table,
    WriteMode,
};

const COLUMNS: [&str; 2] = ["id", "amount"];
const OPTIONS: &str = "primary-key=id bucket=1 write-only=true";

async fn upsert(table: &Table, amount: i64) {
    let mut write = table.begin_write(WriteMode::Append).await.unwrap();
    write.write(batch(COLUMNS, &[[1, amount]])).await.unwrap();
    write.commit().await.unwrap();
}

async fn prepare(table: &Table, amount: i64) -> CommitMessage {
    let mut write = table.begin_write(WriteMode::Append).await.unwrap();
    write.write(batch(COLUMNS, &[[1, amount]])).await.unwrap();
    write.prepare_commit(1).await.unwrap()
}

async fn commit(table: &Table, message: &CommitMessage) -> Result<()> {
    table.begin_write(WriteMode::Append).await?.commit_prepared(message.clone()).await.map(drop)
}

/// What a writer that stalls now takes the table to be.
fn stall(world: &World, seed: u64) -> Arc<World> {
    World::new(seed, world.files.lock().clone())
}

/// All but the newest snapshot expire, and then the stalled writer's snapshot `id` arrives. If the
/// newest `is_by_java`, it does not say what it was built on.
async fn land_late(world: &Arc<World>, stalled: &World, id: i64, is_by_java: bool) {
    call(&world.table().await, "expire_snapshots", "retain_min=1 retain_max=1").await.unwrap();
    let mut late = stalled.files.lock().clone();
    late.retain(|path, _| !path.starts_with("snapshot/") || *path == snapshots::path(id));
    world.files.lock().extend(late);
    if is_by_java {
        let newest = snapshots::latest(&world.table().await.context.storage).await.unwrap();
        store(world, &SnapshotFile { properties: None, ..newest.unwrap() });
    }
}

fn store(world: &World, snapshot: &SnapshotFile) {
    let json = serde_json::to_vec(snapshot).unwrap();
    world.files.lock().insert(snapshots::path(snapshot.id), (json.into(), 0));
}

/// Two snapshots, and an edit of the second that is ready to commit.
async fn pending_edit(table: &Table) -> Edit {
    upsert(table, 10).await;
    upsert(table, 20).await;
    let request = EditRequest { updates: vec![vec!["amount".into()]], deletes: false };
    let mut edit = table.begin_edit(request).await.unwrap();
    edit.depend_on_whole_table();
    edit.update(&batch(COLUMNS, &[[1, 20]]), &batch(["amount"], &[[21]])).await.unwrap();
    edit
}

async fn assert_conflict(edit: Edit, table: &Table) {
    assert_eq!(edit.commit().await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(Vec::from_iter(read(COLUMNS, table).await.unwrap()), [[1, 30]]);
}

#[test]
fn a_stray_compaction_does_not_hide_the_write_that_had_its_number() {
    for is_by_java in [false, true] {
        simulate(async {
            let world = World::new(1, Files::new());
            let table = world.create(&COLUMNS, OPTIONS).await;
            let edit = pending_edit(&table).await;
            let stalled = stall(&world, 2);
            call(&stalled.table().await, "compact", "").await.unwrap();

            upsert(&table, 30).await;
            call(&table, "compact", "").await.unwrap();
            land_late(&world, &stalled, 3, is_by_java).await;
            assert_conflict(edit, &table).await;
        });
    }
}

#[test]
fn a_rollback_does_not_pass_another_write_off_as_the_one_that_was_read() {
    for compacts in [false, true] {
        simulate(async {
            let world = World::new(1, Files::new());
            let table = world.create(&COLUMNS, OPTIONS).await;
            let edit = pending_edit(&table).await;
            call(&table, "rollback_to", "snapshot_id=1").await.unwrap();
            upsert(&table, 30).await;
            if compacts {
                call(&table, "compact", "").await.unwrap();
            }
            assert_conflict(edit, &table).await;
        });
    }
}

#[test]
fn a_retry_does_not_take_its_own_stray_for_the_commit() {
    let unknown = Err(ErrorKind::OutcomeUnknown);
    let cases = [(2, false, Ok(()), 30), (2, true, unknown, 20), (3, false, unknown, 20)];
    for (rivals, is_by_java, outcome, amount) in cases {
        simulate(async {
            let world = World::new(1, Files::new());
            let table = world.create(&COLUMNS, OPTIONS).await;
            upsert(&table, 10).await;
            let message = prepare(&table, 30).await;
            let stalled = stall(&world, 2);
            commit(&stalled.table().await, &message).await.unwrap();

            for _ in 0..rivals {
                upsert(&table, 20).await;
            }
            land_late(&world, &stalled, 2, is_by_java).await;
            assert_eq!(commit(&table, &message).await.map_err(|error| error.kind()), outcome);
            assert_eq!(read(COLUMNS, &table).await.unwrap(), [[1, amount]]);
        });
    }
}

#[test]
fn the_position_of_a_stray_is_not_the_sources() {
    simulate(async {
        let world = World::new(1, Files::new());
        let table = world.create(&COLUMNS, OPTIONS).await;
        upsert(&table, 10).await;
        let message = prepare(&table, 30).await.with_position("log", None, "7");
        let stalled = stall(&world, 2);
        commit(&stalled.table().await, &message).await.unwrap();

        upsert(&table, 20).await;
        upsert(&table, 25).await;
        land_late(&world, &stalled, 2, true).await;
        assert_eq!(table.source_position("log").await.unwrap(), None);
    });
}

#[test]
fn a_stream_neither_reads_a_stray_nor_takes_it_for_a_rollback() {
    let outcomes = [(1, Err(ErrorKind::NotFound)), (2, Ok(vec![[1, 25]]))];
    let cases = [false, true].map(|is_by_java| outcomes.clone().map(|case| (is_by_java, case)));
    for (is_by_java, (read_so_far, outcome)) in cases.into_iter().flatten() {
        simulate(async {
            let world = World::new(1, Files::new());
            let table = world.create(&COLUMNS, OPTIONS).await;
            upsert(&table, 10).await;
            let stalled = stall(&world, 2);
            upsert(&stalled.table().await, 99).await;
            upsert(&table, 20).await;
            upsert(&table, 25).await;

            let options = [("scan.snapshot-id".into(), "1".into())].into();
            let request = StreamRequest { options, ..Default::default() };
            let mut events = table.stream(request).await.unwrap();
            let mut next_rows = async || loop {
                match events.try_next().await {
                    Ok(Some(StreamEvent::Changes(rows))) => break Ok(rows_of(COLUMNS, &rows)),
                    Ok(event) => assert!(event.is_some()),
                    Err(error) => break Err(error.kind()),
                }
            };
            for amount in &[10, 20][..read_so_far] {
                assert_eq!(next_rows().await, Ok(vec![[1, *amount]]));
            }
            land_late(&world, &stalled, 2, is_by_java).await;
            assert_eq!(next_rows().await, outcome);
        });
    }
}

#[test]
fn time_travel_does_not_reach_a_stray() {
    for (rivals, is_by_java) in [(2, false), (2, true), (3, false), (3, true)] {
        simulate(async {
            let world = World::new(1, Files::new());
            let table = world.create(&COLUMNS, OPTIONS).await;
            upsert(&table, 10).await;
            let stalled = stall(&world, 2);
            upsert(&stalled.table().await, 99).await;
            let stray = snapshots::read(&stalled.table().await.context.storage, 2).await.unwrap();
            for _ in 0..rivals {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                upsert(&table, 20).await;
            }
            land_late(&world, &stalled, 2, is_by_java).await;

            let time = stray.time_millis.to_string();
            for (key, value) in
                [("scan.snapshot-id", "2"), ("scan.version", "2"), ("scan.timestamp-millis", &time)]
            {
                let error = table.with_options([(key.into(), value.into())].into()).await;
                assert_eq!(error.unwrap_err().kind(), ErrorKind::NotFound, "{key}");
            }
            for (procedure, arguments) in
                [("rollback_to", "snapshot_id=2"), ("create_tag", "tag=t snapshot_id=2")]
            {
                let error = call(&table, procedure, arguments).await.unwrap_err();
                assert!(error.to_string().contains("there is no snapshot 2"), "{error}");
            }
            let listed = table.system_table("snapshots").unwrap();
            assert_eq!(
                Vec::from_iter(read(["snapshot_id"], &listed).await.unwrap()),
                [[rivals + 1]]
            );
        });
    }
}

#[test]
fn a_stray_whose_manifests_are_gone_is_removed_with_the_next() {
    simulate(async {
        let world = World::new(1, Files::new());
        let table = world.create(&COLUMNS, OPTIONS).await;
        let mut writers = Vec::new();
        for seed in [2, 3] {
            upsert(&table, 10).await;
            writers.push(stall(&world, seed));
        }
        for stalled in &writers {
            upsert(&stalled.table().await, 99).await;
            upsert(&table, 20).await;
        }
        land_late(&world, &writers[1], 3, true).await;
        for (stalled, id) in writers.iter().zip([2, 3]) {
            let stray = snapshots::read(&stalled.table().await.context.storage, id).await.unwrap();
            store(&world, &SnapshotFile { properties: None, ..stray });
        }

        let context = &world.table().await.context.clone();
        assert!(strays::remove(context).await.unwrap());
        assert_eq!(snapshots::ids(&context.storage).await.unwrap(), [4]);
    });
}

#[test]
fn a_stray_that_moved_the_same_file_as_the_true_compaction_is_removed() {
    simulate(async {
        let world = World::new(1, Files::new());
        let table = world.create(&COLUMNS, OPTIONS).await;
        upsert(&table, 10).await;
        let stalled = stall(&world, 2);
        call(&stalled.table().await, "compact", "").await.unwrap();
        call(&table, "compact", "").await.unwrap();
        upsert(&table, 20).await;
        land_late(&world, &stalled, 2, false).await;

        assert!(strays::remove(&table.context).await.unwrap());
        assert_eq!(snapshots::ids(&table.context.storage).await.unwrap(), [3]);
    });
}

#[test]
fn a_record_that_java_copied_into_the_next_snapshot_makes_no_stray() {
    simulate(async {
        let world = World::new(1, Files::new());
        let table =
            world.create(&COLUMNS, &format!("{OPTIONS} snapshot.num-retained.max=50")).await;
        for amount in [10, 20, 30] {
            upsert(&table, amount).await;
        }
        call(&table, "expire_snapshots", "retain_min=2 retain_max=2").await.unwrap();
        let read = |id| snapshots::read(&table.context.storage, id);
        let properties = read(2).await.unwrap().properties;
        store(&world, &SnapshotFile { properties, ..read(3).await.unwrap() });

        assert!(!strays::remove(&table.context).await.unwrap());
        assert_eq!(snapshots::ids(&table.context.storage).await.unwrap(), [2, 3]);
    });
}
