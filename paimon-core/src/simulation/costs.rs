//! What a commit and its clean-up cost in a table with much history, and in one with little.

use std::sync::Arc;
use std::time::Duration;

use super::inventory::assert_tidy;
use super::store::Trouble;
use super::world::{Files, World, batch, call, read};
use crate::runtime::simulate;
use crate::spec::{ManifestEntry, SnapshotFile};
use crate::{Table, WriteMode};

const COLUMNS: [&str; 2] = ["id", "amount"];
/// Each commit replaces the one data file. With so few manifests, all commits are alike.
const CHURNING: &str = "manifest.merge-min-count=2";
const EXPIRING: &str = "snapshot.num-retained.min=2 snapshot.num-retained.max=2";
const SIZES: [i64; 2] = [12, 48];

/// A second and a bit later, so that nothing is skipped for having just been done.
async fn write(table: &Table, mode: &str, amount: i64) {
    tokio::time::sleep(Duration::from_millis(1001)).await;
    let mut write = table.begin_write(mode.parse::<WriteMode>().unwrap()).await.unwrap();
    write.write(batch(COLUMNS, &[[1, amount]])).await.unwrap();
    write.commit().await.unwrap();
}

/// The requests of a commit in a new process, and of its next.
async fn commit_costs(world: &Arc<World>) -> [usize; 2] {
    let process = world.process(Trouble::None);
    let table = process.open().await.unwrap();
    write(&table, "overwrite", -1).await;
    let first = process.calls().len();
    write(&table, "overwrite", -2).await;
    [first, process.calls().len() - first]
}

/// A table whose `options` are followed, after each of `size` commits, by some `calls`.
async fn burdened(options: &str, size: i64, calls: &[(&str, &str)]) -> Arc<World> {
    let world = World::new(1, Files::new());
    let table = world.create(&COLUMNS, &format!("{CHURNING} {options}")).await;
    for amount in 0..size + 4 {
        write(&table, "overwrite", amount).await;
        for (procedure, arguments) in calls.iter().filter(|_| amount < size) {
            call(&table, procedure, &arguments.replace('#', &format!("{amount:02}")))
                .await
                .unwrap();
        }
    }
    world
}

async fn read_tag(world: &Arc<World>, name: &str) -> Vec<[i64; 2]> {
    let options = [("scan.tag-name".into(), name.into())].into();
    read(COLUMNS, &world.table().await.with_options(options).await.unwrap()).await.unwrap()
}

#[test]
fn a_commit_costs_the_same_with_more_tags_or_branches() {
    let (tag, branch) = (("create_tag", "tag=v#"), ("create_branch", "branch=b# tag=v#"));
    let automatic = format!(
        "{EXPIRING} tag.automatic-creation=process-time tag.creation-period-duration=1000d"
    );
    for (options, calls) in [
        ("", &[tag][..]),
        (EXPIRING, &[tag]),
        (EXPIRING, &[tag, branch]),
        (&automatic, &[("create_tag", "tag=v# time_retained=1d")]),
    ] {
        let [few, many] = SIZES.map(|size| {
            simulate(async {
                let world = burdened(options, size, calls).await;
                let costs = commit_costs(&world).await;
                assert_eq!(read_tag(&world, "v03").await, [[1, 3]]);
                assert_tidy(&world).await;
                costs
            })
        });
        assert_eq!(few, many, "{options} {calls:?}");
    }
}

#[test]
fn a_running_process_reads_no_idle_consumer_again() {
    let [few, many] = SIZES.map(|size| {
        simulate(async {
            let consumer = ("reset_consumer", "consumer_id=c# next_snapshot_id=1");
            commit_costs(&burdened(EXPIRING, size, &[consumer]).await).await[1]
        })
    });
    assert_eq!(few, many);
}

#[test]
fn deleting_a_tag_costs_the_same_with_more_tags_and_takes_just_its_files() {
    let [few, many] = SIZES.map(|size| {
        simulate(async {
            let world = burdened(EXPIRING, size, &[("create_tag", "tag=v#")]).await;
            let data = || world.files.lock().keys().filter(|path| path.contains("/data-")).count();
            let (before, process) = (data(), world.process(Trouble::None));
            call(&process.open().await.unwrap(), "delete_tag", "tag=v05").await.unwrap();
            assert_eq!(data(), before - 1);
            assert_eq!(read_tag(&world, "v04").await, [[1, 4]]);
            assert_tidy(&world).await;
            process.calls().len()
        })
    });
    assert_eq!(few, many);
}

#[test]
fn a_long_log_is_neither_walked_nor_listed_by_each_commit() {
    simulate(async {
        let world = burdened("snapshot.num-retained.max=290", 300, &[]).await;
        let process = world.process(Trouble::None);
        let table = process.open().await.unwrap();
        let opening = process.calls().len();
        assert_eq!(table.source_position("new").await.unwrap(), None);
        assert!(process.calls().len() - opening < 10);

        // Only a listing shows this file, and the clean-up that lists deletes it as a stray.
        let stray = world.archive.lock().iter().find(|(p, _)| p.ends_with("snapshot-3")).cloned();
        let (path, json) = stray.unwrap();
        let mut listings = 0;
        for amount in 0..16 {
            world.files.lock().insert(path.clone(), (json.clone(), 0));
            write(&table, "overwrite", amount).await;
            listings += usize::from(!world.files.lock().contains_key(&path));
        }
        assert_eq!(listings, 4);
    });
}

/// Another program's tags come with no word to the summary, and need not follow from each other.
#[test]
fn a_tag_that_another_program_replaces_keeps_its_files() {
    for replaced in ["v00", "v06", "v11"] {
        simulate(async {
            let world = burdened(EXPIRING, 12, &[("create_tag", "tag=v#")]).await;
            let table = world.table().await;
            write(&table, "overwrite", 100).await;
            {
                let mut files = world.files.lock();
                let mut tag = SnapshotFile::from_json(&files["snapshot/snapshot-17"].0).unwrap();
                // As if it were of a history that was rolled back.
                tag.id = 4;
                files.get_mut(&format!("tag/tag-{replaced}")).unwrap().0 =
                    tag.to_json().unwrap().into();
            }
            for amount in 101..105 {
                write(&table, "overwrite", amount).await;
            }
            assert!(!world.files.lock().contains_key("snapshot/snapshot-17"));
            assert_eq!(read_tag(&world, replaced).await, [[1, 100]]);
        });
    }
}

#[test]
fn a_damaged_summary_is_made_again() {
    simulate(async {
        let world = burdened(EXPIRING, 12, &[("create_tag", "tag=v#")]).await;
        call(&world.table().await, "create_tag", "tag=last").await.unwrap();
        let whole = world.files.lock()["tag/SUMMARY"].0.clone();
        let damaged = String::from_utf8_lossy(&whole).replace("\"id\":1", "\"id\":9");
        world.files.lock().get_mut("tag/SUMMARY").unwrap().0 = damaged.into();
        commit_costs(&world).await;
        assert_eq!(world.files.lock()["tag/SUMMARY"].0, whole);
        assert_eq!(read_tag(&world, "last").await, [[1, 15]]);
    });
}

#[test]
fn small_commits_do_not_rewrite_the_manifest_of_a_large_one() {
    let [few, many] = [300, 900].map(|files| {
        simulate(async {
            let world = World::new(1, Files::new());
            let table = world.create(&COLUMNS, "partition=id write-only=true").await;
            let mut load = table.begin_write(WriteMode::Append).await.unwrap();
            let rows = Vec::from_iter((0..files).map(|id| [id, 0]));
            load.write(batch(COLUMNS, &rows)).await.unwrap();
            load.commit().await.unwrap();
            world.archive.lock().clear();
            for amount in 0..70 {
                write(&table, "append", amount).await;
            }
            assert_eq!(read(COLUMNS, &table).await.unwrap().len() as i64, files + 70);
            let archive = world.archive.lock();
            let manifests = archive.iter().filter(|(path, _)| {
                path.starts_with("manifest/manifest-") && !path.contains("-list-")
            });
            let entries = manifests.map(|(_, file)| ManifestEntry::read_all(file.clone()).unwrap());
            entries.map(|entries| entries.len()).sum::<usize>()
        })
    });
    assert_eq!(few, many);
    assert!((71..3 * 70).contains(&many), "{many}");
}
