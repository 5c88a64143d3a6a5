//! Writers move money between accounts while a compactor, an expirer, readers and a consumer run.
//!
//! Each transfer also leaves a receipt, so the balances of any version follow from its receipts.

mod actors;
mod books;
mod setting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use books::{COLUMNS, Receipts};
use parking_lot::Mutex;
use rand::Rng;
use setting::Setting;

use super::inventory::{assert_tidy, is_snapshot};
use super::on_all_cores;
use super::store::Process;
use super::sweep::Label;
use super::world::{Files, World, batch, call, read};
use crate::WriteMode;
use crate::metadata::consumers;
use crate::runtime::simulate;
use crate::spec::SnapshotFile;

const HISTORIES_IN_CI: u64 = 150;

struct Bank {
    world: Arc<World>,
    setting: Setting,
    /// The transfers whose writer was told that they are committed.
    acknowledged: Mutex<Receipts>,
    /// Those whose writer was told that they are not.
    refused: Mutex<Receipts>,
    is_open: Mutex<bool>,
}

#[derive(Debug, Default, PartialEq)]
struct Summary {
    trace: u64,
    acknowledged: usize,
    snapshots: usize,
    /// Snapshots that a stalled writer published under a number that had expired.
    strays: usize,
    faults: u64,
}

/// `PAIMON_TEST_SEEDS` is one seed, or a range such as `0..10000`.
#[test]
fn every_history_keeps_the_books() {
    let seeds = std::env::var("PAIMON_TEST_SEEDS").map_or(0..HISTORIES_IN_CI, |seeds| {
        let number = |text: &str| text.parse::<u64>().unwrap();
        let range = seeds.split_once("..").map(|(first, end)| number(first)..number(end));
        range.unwrap_or_else(|| number(&seeds)..number(&seeds) + 1)
    });
    let all = on_all_cores(seeds, |seed| simulate(history(seed)));
    let total = |count: fn(&Summary) -> usize| all.iter().map(count).sum::<usize>();
    let (transfers, strays) = (total(|s| s.acknowledged), total(|s| s.strays));
    eprintln!(
        "{} histories: {transfers} acknowledged transfers, {} snapshots, {} faults, {strays} \
         claims of an expired number",
        all.len(),
        total(|s| s.snapshots),
        total(|s| s.faults as usize),
    );
    assert!(all.len() < HISTORIES_IN_CI as usize || strays > 0 && transfers > all.len());
}

#[test]
fn a_seed_replays_its_history() {
    on_all_cores(0..20, |seed| {
        assert_eq!(simulate(history(seed)), simulate(history(seed)), "seed {seed}");
    });
}

async fn history(seed: u64) -> Summary {
    let world = World::new(seed, Files::new());
    let setting = Setting::draw(&mut world.dice());
    let _label = Label(format!("replay it with `cargo xtask soak {seed}`; {setting:?}"));
    let table = world.create(&COLUMNS, &setting.options).await;
    *world.hides_turns.lock() = seed % 2 == 1;
    if setting.has_consumer {
        // An expiry that is under way would not see a consumer that starts later.
        consumers::store(&table.context.storage, "books", 1).await.unwrap();
    }
    let mut opening = table.begin_write(WriteMode::Append).await.unwrap();
    opening.write(batch(COLUMNS, &books::opening())).await.unwrap();
    opening.commit().await.unwrap();

    let (acknowledged, refused) = Default::default();
    let bank = &Bank { world, setting, acknowledged, refused, is_open: true.into() };
    let writers = async {
        let writers = (0..bank.setting.writers).map(|writer| bank.write(writer));
        futures::future::join_all(writers).await;
        *bank.is_open.lock() = false;
    };
    let others =
        async { futures::join!(bank.compact(), bank.expire(), bank.audit(), bank.audit()) };
    let (_, _, consumer) = futures::join!(writers, others, bank.consume());
    tokio::time::sleep(Duration::from_secs(3600)).await;

    let table = bank.world.table().await;
    call(&table, "compact", "").await.unwrap();
    let receipts = books::audit(&read(COLUMNS, &table).await.unwrap());
    bank.assert_complete(&receipts, &bank.acknowledged.lock());
    if let Some(consumer) = consumer {
        assert_eq!(bank.catch_up(consumer).await, receipts, "the consumer's books differ");
    }
    assert_tidy(&bank.world).await;
    let (snapshots, strays) = bank.audit_every_snapshot().await;
    let (acknowledged, faults) = (bank.acknowledged.lock().len(), *bank.world.faults.lock());
    Summary { trace: bank.world.trace(), acknowledged, snapshots, strays, faults }
}

/// A failed history shows each snapshot that was published.
impl Drop for Bank {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let files = self.world.files.lock();
        for (path, json) in self.world.archive.lock().iter().filter(|(path, _)| is_snapshot(path)) {
            let Ok(snapshot) = SnapshotFile::from_json(json) else { continue };
            let SnapshotFile { id, commit_kind, commit_user, time_millis, .. } = &snapshot;
            let is_left = files.get(path).is_some_and(|(left, _)| left == json);
            eprintln!(
                "{id} {commit_kind:?} by {commit_user} at {time_millis}, of {:?} rows, with {:?}{}",
                snapshot.total_record_count,
                snapshot.index_manifest,
                if is_left { "" } else { "; gone" }
            );
        }
    }
}

impl Bank {
    fn process(&self) -> Process {
        self.world.process(self.setting.trouble)
    }

    /// Waits for a random time, and says whether the writers are still at work.
    async fn pause(&self, longest_millis: u64) -> bool {
        let millis = self.world.dice().random_range(0..longest_millis);
        tokio::time::sleep(Duration::from_millis(millis)).await;
        *self.is_open.lock()
    }

    fn assert_complete(&self, found: &Receipts, acknowledged: &Receipts) {
        assert_eq!(acknowledged - found, Receipts::new(), "acknowledged transfers are lost");
        assert_eq!(found & &*self.refused.lock(), Receipts::new(), "refused ones are there");
    }

    /// Reads each snapshot that was ever published, from files that never expire.
    async fn audit_every_snapshot(&self) -> (usize, usize) {
        let archive = self.world.archive.lock().clone();
        let file = |(path, contents): (String, bytes::Bytes)| (path, (contents, 0));
        let (snapshots, others): (Vec<_>, Vec<_>) =
            archive.into_iter().map(file).partition(|(path, _)| is_snapshot(path));
        let world = World::new(0, others.into_iter().collect());
        let table = world.table().await;
        for (path, snapshot) in &snapshots {
            world.files.lock().insert(path.clone(), snapshot.clone());
            let id = ("scan.snapshot-id".into(), path.rsplit('-').next().unwrap().into());
            let rows =
                read(COLUMNS, &table.with_options([id].into()).await.unwrap()).await.unwrap();
            // Before the first compaction, a table that hides level 0 shows nothing.
            if !rows.is_empty() || path != "snapshot/snapshot-1" {
                let _label = Label(path.clone());
                books::audit(&rows);
            }
        }
        let numbers = BTreeSet::from_iter(snapshots.iter().map(|(path, _)| path));
        (snapshots.len(), snapshots.len() - numbers.len())
    }
}
