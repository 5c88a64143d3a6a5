//! Long work beside steady writers. Each must end, leave no dead files, and give what running the
//! commits one after another in their order gives.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use rand::Rng;
use rand::seq::IndexedRandom;

use super::inventory::assert_nothing_is_dead;
use super::on_all_cores;
use super::store::Trouble;
use super::sweep::Label;
use super::world::{Files, World, batch, call, read, rows_of};
use crate::runtime::simulate;
use crate::{Edit, EditRequest, Finished, Literal, Predicate, ScanRequest, Table, WriteMode};

const COLUMNS: [&str; 3] = ["id", "part", "amount"];
const KEYS: i64 = 400;
const LATENCY: Trouble = Trouble::Random { fault: 0.0, stall: 0.0 };

type Row = [i64; 3];

#[derive(Debug, Clone)]
enum Work {
    Upsert(Vec<Row>),
    /// Adds each row's amount to its key's and moves it to the row's partition, deletes it if the sum
    /// is a multiple of 5, and inserts a row whose key is missing.
    Merge(Vec<Row>),
}

/// The partition and the amount of each key.
#[derive(Default)]
struct Model(BTreeMap<i64, (i64, i64)>);

impl Model {
    fn apply(&mut self, work: &Work, sums: bool) {
        let (Work::Upsert(rows) | Work::Merge(rows)) = work;
        for [id, part, amount] in rows.iter().copied() {
            match (work, self.0.get(&id).copied()) {
                (Work::Upsert(_), Some((home, old))) if sums => {
                    self.0.insert(id, (home, old + amount))
                }
                (Work::Merge(_), Some((_, old))) if (old + amount) % 5 == 0 => self.0.remove(&id),
                (Work::Merge(_), Some((_, old))) => self.0.insert(id, (part, old + amount)),
                _ => self.0.insert(id, (part, amount)),
            };
        }
    }

    fn rows(&self) -> Vec<Row> {
        self.0.iter().map(|(id, (part, amount))| [*id, *part, *amount]).collect()
    }
}

/// Gives the snapshot, and how many passes were for a few keys only.
async fn run(table: &Table, work: &Work, is_by_key: bool) -> (i64, usize) {
    let rows = match work {
        Work::Merge(rows) => rows,
        Work::Upsert(rows) => {
            let mut write = table.begin_write(WriteMode::Append).await.unwrap();
            write.set_buffer_size(2048);
            for rows in rows.chunks(50) {
                write.write(batch(COLUMNS, rows)).await.unwrap();
            }
            return (write.commit().await.unwrap().snapshot_id.unwrap(), 0);
        }
    };
    let updates = [vec!["part".into(), "amount".into()], vec!["amount".into()]];
    let moves = table.schema().primary_keys.len() == 1;
    let request =
        EditRequest { updates: vec![updates[usize::from(!moves)].clone()], deletes: true };
    let (mut edit, mut partial) = (table.begin_edit(request).await.unwrap(), 0);
    loop {
        partial += usize::from(edit.rows().keys().is_some());
        if is_by_key {
            edit.decide_by_key();
        }
        merge(&mut edit, rows, moves).await;
        match edit.finish().await.unwrap() {
            Finished::Again(next) => edit = *next,
            Finished::Committed(summary) => {
                assert_eq!(summary.rows, rows.len() as u64);
                return (summary.snapshot_id.unwrap(), partial);
            }
        }
    }
}

async fn merge(edit: &mut Edit, source: &[Row], moves: bool) {
    let ids = source.iter().map(|row| Literal::Int(row[0])).collect();
    let filter = (source.len() < 10).then(|| Predicate::In("id".into(), ids));
    let scan = edit.rows().scan(ScanRequest { filter, ..Default::default() }).await.unwrap();
    let batches = scan.collect().await.unwrap();
    let stored = Vec::from_iter(batches.iter().flat_map(|batch| rows_of(COLUMNS, batch)));
    for [id, part, amount] in source.iter().copied() {
        let Some(old) = stored.iter().find(|row| row[0] == id) else {
            edit.inserts().write(batch(COLUMNS, &[[id, part, amount]])).await.unwrap();
            continue;
        };
        let (sum, old) = (old[2] + amount, batch(COLUMNS, &[*old]));
        match sum % 5 {
            0 => edit.delete(&old).await,
            _ if moves => edit.update(&old, &batch(["part", "amount"], &[[part, sum]])).await,
            _ => edit.update(&old, &batch(["amount"], &[[sum]])).await,
        }
        .unwrap();
    }
}

/// Gives how many passes were for a few keys only.
async fn race(seed: u64) -> usize {
    let world = World::new(seed, Files::new());
    let pick = |choices: &[&'static str]| *choices.choose(&mut *world.dice()).unwrap();
    let layout = pick(&[
        "primary-key=id,part partition=part dynamic-bucket.target-row-num=40",
        "primary-key=id,part partition=part bucket=2",
        "primary-key=id partition=part dynamic-bucket.target-row-num=40",
        "primary-key=id partition=part write-buffer-size=256b",
    ]);
    let engine = pick(&["", "", "merge-engine=aggregation fields.amount.aggregate-function=sum"]);
    let mode = pick(&[
        "",
        "changelog-producer=input",
        "changelog-producer=lookup",
        "deletion-vectors.enabled=true",
    ]);
    let options = format!("{layout} {engine} {mode}");
    let _label = Label(format!("seed {seed}: {options}"));
    world.create(&COLUMNS, &options).await;
    *world.hides_turns.lock() = seed % 2 == 1;

    let (sums, moves) = (!engine.is_empty(), layout.starts_with("primary-key=id "));
    let draw = |count: usize| {
        let dice = &mut *world.dice();
        let ids = BTreeSet::from_iter((0..count).map(|_| dice.random_range(0..KEYS)));
        let mut row = |id| {
            [id, if moves { dice.random_range(0..3) } else { id % 2 }, dice.random_range(1..99)]
        };
        let rows = Vec::from_iter(ids.into_iter().map(&mut row));
        if sums || dice.random() { Work::Upsert(rows) } else { Work::Merge(rows) }
    };
    let (log, partial) = (Mutex::new(BTreeMap::new()), Mutex::new(0));
    let work = async |table: &Table, count: usize| {
        let (work, is_by_key) = (draw(count), world.dice().random_bool(0.8));
        let (snapshot, passes) = run(table, &work, is_by_key).await;
        *partial.lock() += passes;
        assert!(log.lock().insert(snapshot, work).is_none());
    };
    let writer = async |times: usize, count: usize| {
        let table = world.process(LATENCY).open().await.unwrap();
        for _ in 0..times {
            work(&table, count).await;
        }
    };
    let compactor = async {
        for _ in 0..2 {
            tokio::time::sleep(Duration::from_millis(800)).await;
            call(&world.process(LATENCY).open().await.unwrap(), "compact", "").await.unwrap();
        }
    };
    futures::join!(writer(3, 150), writer(8, 3), writer(8, 3), compactor);

    let mut model = Model::default();
    log.lock().values().for_each(|work| model.apply(work, sums));
    assert_eq!(read(COLUMNS, &world.table().await).await.unwrap(), model.rows());
    assert_nothing_is_dead(&world).await;
    partial.into_inner()
}

/// `PAIMON_TEST_FULL` makes it twenty times as many.
#[test]
fn racing_work_gives_what_its_commits_give_in_order() {
    let seeds = if std::env::var_os("PAIMON_TEST_FULL").is_some() { 0..800 } else { 0..40 };
    let partial = on_all_cores(seeds, |seed| simulate(race(seed)));
    assert!(partial.iter().sum::<usize>() > partial.len() / 4, "too few edits were redone by key");
}

fn data_files(world: &World) -> BTreeSet<String> {
    let archive = world.archive.lock();
    archive.iter().map(|(path, _)| path.clone()).filter(|path| path.contains("/data-")).collect()
}

/// Lets work go on until it has written data files, and gives them.
async fn until_written(world: &World, mut work: Pin<&mut impl Future>) -> BTreeSet<String> {
    let before = data_files(world);
    while data_files(world) == before {
        assert!(work.as_mut().now_or_never().is_none());
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    &data_files(world) - &before
}

async fn overtaken_compaction(options: &str) {
    let _label = Label(options.to_owned());
    let world = World::new(1, Files::new());
    let table = world.create(&COLUMNS, &format!("primary-key=id {options}")).await;
    let mut model = Model::default();
    let mut commit = async |work: Work| {
        run(&table, &work, true).await;
        model.apply(&work, false);
    };
    let rows = |ids: std::ops::Range<i64>, step| {
        ids.step_by(step).map(|id| [id, 0, id * id % 97]).collect()
    };
    commit(Work::Upsert(rows(0..40, 1))).await;
    let mut load = table.begin_write(WriteMode::Append).await.unwrap();
    load.write(batch(COLUMNS, &Vec::from_iter((0..3000).map(|id| [id, 0, id * id % 97]))))
        .await
        .unwrap();
    load.commit().await.unwrap();
    call(&table, "compact", "").await.unwrap();
    commit(Work::Merge(rows(0..40, 7))).await;

    let slow = world.process(LATENCY).open().await.unwrap();
    let mut compaction = pin!(call(&slow, "compact", ""));
    let output = until_written(&world, compaction.as_mut()).await;
    for round in 0..8 {
        commit(Work::Merge(rows(round..40, 6))).await;
    }
    let by_rivals = data_files(&world);
    compaction.await.unwrap();

    assert_eq!(data_files(&world), by_rivals, "it was done again");
    assert!(output.iter().all(|path| world.files.lock().contains_key(path)), "it was dropped");
    (40..3000).for_each(|id| _ = model.0.insert(id, (0, id * id % 97)));
    assert_eq!(read(COLUMNS, &table).await.unwrap(), model.rows());
    assert_nothing_is_dead(&world).await;
}

#[test]
fn a_full_compaction_is_kept_when_a_writer_compacts_a_little_meanwhile() {
    let modes = ["", "deletion-vectors.enabled=true", "changelog-producer=lookup"];
    on_all_cores(modes.into_iter(), |options| simulate(overtaken_compaction(options)));
}

#[test]
fn an_overtaken_compaction_does_not_bring_back_rows_that_a_full_one_has_dropped() {
    let test = async || {
        let world = World::new(1, Files::new());
        let table = world.create(&COLUMNS, "primary-key=id bucket=1").await;
        let with = async |table: &Table, key: &str, value: &str| {
            table.with_options([(key.to_owned(), value.to_owned())].into()).await.unwrap()
        };
        let kept = Vec::from_iter((0..1000).map(|id| [id, 0, id * id % 997]));
        let mut load = table.begin_write(WriteMode::Append).await.unwrap();
        load.write(batch(COLUMNS, &kept)).await.unwrap();
        load.commit().await.unwrap();
        // To this writer the first file is large, so that its compactions leave it alone.
        let rival = with(&table, "target-file-size", "4kb").await;
        run(&rival, &Work::Upsert(vec![[5000, 0, 1]]), false).await;
        call(&rival, "compact", "").await.unwrap();

        let slow = world.process(LATENCY).open().await.unwrap();
        let slow = with(&slow, "compaction.force-rewrite-all-files", "true").await;
        let mut compaction = pin!(call(&slow, "compact", ""));
        until_written(&world, compaction.as_mut()).await;
        run(&rival, &Work::Merge(vec![[5000, 0, 4]]), false).await;
        let before = data_files(&world);
        call(&rival, "compact", "").await.unwrap();
        assert_eq!(data_files(&world), before, "the rival has rewritten the large file");
        compaction.await.unwrap();
        assert_eq!(read(COLUMNS, &table).await.unwrap(), kept);
    };
    on_all_cores([()].into_iter(), |()| simulate(test()));
}

/// An append table's edit cannot be redone in part, and takes longer than the writer ever pauses.
async fn slow_edit(world: Arc<World>) -> usize {
    let table = world.create(&COLUMNS, "").await;
    let is_done = Mutex::new(false);
    let steady = async {
        while !*is_done.lock() {
            run(&table, &Work::Upsert(vec![[1, 0, 0]]), false).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let slow = async {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let request = EditRequest { deletes: true, ..Default::default() };
        let mut edit = world.table().await.begin_edit(request).await.unwrap();
        for passes in 1.. {
            let scan = edit.rows().scan(ScanRequest::default()).await.unwrap();
            for old in scan.collect().await.unwrap() {
                edit.delete(&old).await.unwrap();
            }
            tokio::time::sleep(Duration::from_secs(5)).await;
            match edit.finish().await.unwrap() {
                Finished::Again(next) if passes < 5 => edit = *next,
                _ => return passes,
            }
        }
        0
    };
    let ((), passes) = futures::join!(steady, slow.inspect(|_| *is_done.lock() = true));
    passes
}

#[test]
fn work_that_has_lost_gets_a_turn() {
    let passes = |hides_turns: bool| {
        simulate(async {
            let world = World::new(1, Files::new());
            *world.hides_turns.lock() = hides_turns;
            slow_edit(world).await
        })
    };
    assert_eq!(on_all_cores([()].into_iter(), |()| (passes(false), passes(true))), [(2, 5)]);
}
