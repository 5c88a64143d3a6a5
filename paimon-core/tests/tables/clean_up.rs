//! Expiry and orphan removal.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use paimon_core::Literal::{Boolean, Int};
use paimon_core::{Literal, Result, ScanRequest, Table, WriteMode, block_on, call_procedure};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::streams::read;
use crate::support::*;

const SHORT: &str = "snapshot.num-retained.min=1 snapshot.num-retained.max=1";

/// With nothing cached. `suffix` may name a branch.
fn reopened(fixture: &Fixture, suffix: &str) -> Table {
    let folder = fixture.folder.path().join(format!("default.db/t{suffix}"));
    block_on(Table::open(folder.to_str().unwrap(), BTreeMap::new())).unwrap()
}

fn rows_at(table: &Table, key: &str, value: &str) -> Result<Vec<Row>> {
    block_on(async {
        let table = table.with_options([(key.into(), value.into())].into()).await?;
        let batches = table.scan(ScanRequest::default()).await?.collect().await?;
        Ok(sorted(batches.iter().flat_map(rows_of).collect()))
    })
}

fn texts(batch: RecordBatch) -> Vec<String> {
    batch.column(0).as_string_view().iter().flatten().map(Into::into).collect()
}

/// An `older_than` that covers every file so far.
fn now() -> (&'static str, Literal) {
    std::thread::sleep(Duration::from_millis(15));
    ("older_than", text(&chrono::Utc::now().format("%F %T%.3fZ").to_string()))
}

/// What each snapshot and tag of each branch holds, by its file.
fn versions(fixture: &Fixture) -> Result<BTreeMap<PathBuf, (Vec<Row>, String)>> {
    let mut versions = BTreeMap::new();
    for file in [fixture.files("snapshot-"), fixture.files("tag-")].concat() {
        let part = |up| file.ancestors().nth(up).unwrap().file_name().unwrap().to_str().unwrap();
        let branch = part(2).strip_prefix("branch-").map(|name| format!("$branch_{name}"));
        let table = reopened(fixture, &branch.unwrap_or_default());
        let version = match part(0).split_once('-').unwrap() {
            ("tag", name) => (rows_at(&table, "scan.tag-name", name)?, String::new()),
            (_, id) => {
                let range = format!("{},{id}", id.parse::<i64>().unwrap() - 1);
                let changes = rows_at(&table, "incremental-between", &range)?;
                (rows_at(&table, "scan.snapshot-id", id)?, format!("{changes:?}"))
            }
        };
        versions.insert(file, version);
    }
    Ok(versions)
}

fn take_random_step(fixture: &Fixture, random: &mut StdRng, step: usize) {
    let has_branch = fixture.folder.path().join("default.db/t/branch/branch-b/snapshot").exists();
    let target = if has_branch && random.random() { "$branch_b" } else { "" };
    let call = |name: &str, rest: &[Literal]| {
        let all =
            [&[text(&format!("t{target}"))], rest].concat().into_iter().map(|value| (None, value));
        block_on(call_procedure(fixture.catalog.as_ref(), "default", name, all.collect())).unwrap()
    };
    let tag = text(&format!("s{step}"));
    match if step == 0 { 0 } else { random.random_range(0..12) } {
        choice @ 0..6 => {
            let rows = [0; 3].map(|_| {
                row(random.random_range(0..6), random.random_range(0..2), random.random())
            });
            let overwrite = WriteMode::Overwrite { partition: vec![] };
            let mode = if choice == 5 { overwrite } else { WriteMode::Append };
            let mut write = block_on(reopened(fixture, target).begin_write(mode)).unwrap();
            block_on(write.write(batch(&rows))).unwrap();
            block_on(write.commit()).unwrap();
        }
        6 => drop(call("compact", &[])),
        7 => drop(call("compact_manifest", &[])),
        8 => drop(call("expire_snapshots", &[Int(1)])),
        9 => drop(call("expire_tags", &[now().1])),
        _ => {
            call("create_tag", std::slice::from_ref(&tag));
            if !has_branch {
                call("create_branch", &[text("b"), tag]);
            }
        }
    }
}

#[test]
fn a_random_history_leaves_exactly_what_is_retained() {
    let tables = [
        "",
        "primary-key=k,p bucket=1",
        "primary-key=k,p bucket=1 changelog-producer=input",
        "primary-key=k,p bucket=1 changelog-producer=lookup",
    ];
    for (options, seed) in tables.into_iter().zip(0..) {
        let fixture = Fixture::new(&format!(
            "{options} partition=p manifest.merge-min-count=4 \
             snapshot.num-retained.min=1 snapshot.num-retained.max=3"
        ));
        let (mut random, mut as_made) = (StdRng::seed_from_u64(seed), BTreeMap::new());
        for step in 0..30 {
            take_random_step(&fixture, &mut random, step);
            for (file, version) in versions(&fixture).unwrap() {
                assert_eq!(*as_made.entry(file).or_insert(version.clone()), version, "{options}");
            }
        }
        assert!(as_made.len() > 2 * fixture.files("snapshot-").len(), "too little expired");

        let table = fixture.folder.path().join("default.db/t");
        let id = "0d5b3a6e-51c4-4b1f-9f0a-7c2e8d4a6b13";
        let strays = [
            format!("manifest/manifest-{id}-0"),
            format!("p=0/bucket-0/data-{id}-0.parquet"),
            format!("snapshot/.snapshot-1.{id}.tmp"),
        ];
        let strays = strays.map(|path| table.join(path).display().to_string());
        strays.iter().for_each(|path| fs::write(path, "stray").unwrap());
        fs::write(table.join("notes.txt"), "not ours").unwrap();
        let remove =
            |arguments: &[_]| texts(fixture.call("remove_orphan_files", arguments).unwrap());
        assert!(remove(&[]).is_empty());
        assert_eq!(remove(&[now(), ("dry_run", Boolean(true))]), strays, "{options}");
        assert_eq!(remove(&[now()]), strays, "{options}");

        // Every file that is left is needed: without it, some version cannot be read.
        assert!(
            versions(&fixture).unwrap().iter().all(|(file, version)| as_made[file] == *version)
        );
        for file in
            ["manifest-", "data-", "changelog-"].iter().flat_map(|prefix| fixture.files(prefix))
        {
            fs::rename(&file, table.join("hidden")).unwrap();
            assert!(versions(&fixture).is_err(), "{options}: nothing needs {}", file.display());
            fs::rename(table.join("hidden"), &file).unwrap();
        }
    }
}

#[test]
fn no_version_loses_a_file_where_changelogs_outlive_snapshots() {
    let tables = ["", "primary-key=k,p bucket=1", "primary-key=k,p changelog-producer=lookup"];
    for (options, seed) in tables.into_iter().zip(10..) {
        let fixture = Fixture::new(&format!(
            "{options} partition=p manifest.merge-min-count=4 snapshot.num-retained.min=1 \
             snapshot.num-retained.max=2 changelog.num-retained.min=1 changelog.num-retained.max=4"
        ));
        let (mut random, mut as_made) = (StdRng::seed_from_u64(seed), BTreeMap::new());
        for step in 0..30 {
            take_random_step(&fixture, &mut random, step);
            for (file, version) in versions(&fixture).unwrap() {
                assert_eq!(*as_made.entry(file).or_insert(version.clone()), version, "{options}");
            }
        }
    }
}

#[test]
fn rivals_get_definite_outcomes_under_the_shortest_retention() {
    for options in [
        "",
        "primary-key=k changelog-producer=input",
        "primary-key=k bucket=2 deletion-vectors.enabled=true",
    ] {
        let fixture = Fixture::new(&format!("{options} {SHORT} commit.min-retry-wait=1"));
        std::thread::scope(|scope| {
            for writer in 0..6 {
                let fixture = &fixture;
                scope.spawn(move || {
                    for k in writer * 10..(writer + 1) * 10 {
                        let table = reopened(fixture, "");
                        let mut write = block_on(table.begin_write(WriteMode::Append)).unwrap();
                        block_on(write.write(batch(&[row(k, 0, 0)]))).unwrap();
                        block_on(write.commit()).unwrap();
                    }
                });
            }
        });
        let rows = rows_at(&reopened(&fixture, ""), "scan.mode", "latest-full").unwrap();
        assert_eq!(rows, Vec::from_iter((0..60).map(|k| row(k, 0, 0))), "{options}");
    }
}

#[test]
fn changelogs_outlive_their_snapshots() {
    for producer in ["none", "input"] {
        let fixture = Fixture::new(&format!(
            "primary-key=k bucket=1 changelog-producer={producer} {SHORT} changelog.num-retained.max=4"
        ));
        (1..=5).for_each(|v| fixture.insert(&[row(1, 0, v)]));
        let stream = || read(&reopened(&fixture, ""), "scan.snapshot-id=0").unwrap();
        for start in ["scan.snapshot-id=1", "scan.timestamp-millis=0"] {
            let error = read(&reopened(&fixture, ""), start).unwrap_err().to_string();
            assert!(error.contains("the changes before snapshot 3 have expired"), "{error}");
        }
        // The sixth snapshot is a compaction.
        assert_eq!(stream(), "+I 1=3, +I 1=4, +I 1=5", "{producer}");
        assert!(texts(fixture.call("remove_orphan_files", &[now()]).unwrap()).is_empty());
        fixture.call("expire_changelogs", &[("delete_all", Boolean(true))]).unwrap();
        assert_eq!(stream(), "");
        assert_eq!((fixture.files("data-").len(), fixture.files("changelog-").len()), (1, 0));
        assert_eq!(fixture.rows(), [row(1, 0, 5)]);
    }
}

#[test]
fn an_expiring_changelog_leaves_the_files_that_are_still_live() {
    for producer in ["none", "input"] {
        let fixture = Fixture::new(&format!(
            "primary-key=k bucket=1 changelog-producer={producer} \
             snapshot.num-retained.min=1 snapshot.num-retained.max=2 changelog.num-retained.min=1 changelog.num-retained.max=4 \
             num-sorted-run.compaction-trigger=50"
        ));
        for k in 1..=9 {
            fixture.insert(&[row(k, 0, 0)]);
            if k == 2 {
                fixture.call("compact", &[]).unwrap();
            }
        }
        assert_eq!(fixture.rows(), Vec::from_iter((1..=9).map(|k| row(k, 0, 0))), "{producer}");
    }
}

#[test]
fn snapshots_and_idle_consumers_expire_by_time() {
    let fixture = Fixture::new("snapshot.num-retained.min=2 snapshot.time-retained=20ms");
    read(&fixture.table, "scan.mode=latest consumer-id=idle").unwrap();
    (1..=3).for_each(|k| fixture.insert(&[row(k, 0, 0)]));
    std::thread::sleep(Duration::from_millis(40));
    fixture.insert(&[row(4, 0, 0)]);
    assert_eq!(fixture.files("snapshot-").len(), 4);
    let options = [("consumer.expiration-time".into(), "20ms".into())].into();
    let table = block_on(reopened(&fixture, "").with_options(options)).unwrap();
    let fixture = Fixture { table, ..fixture };
    fixture.write(WriteMode::Append, batch(&[row(5, 1, 0)])).unwrap();
    assert!(fixture.files("consumer-").is_empty());
    assert!(fixture.files("snapshot-1").is_empty() && fixture.files("snapshot-").len() >= 2);
}

#[test]
fn partitions_expire_by_their_values_or_their_files() {
    let fixture = Fixture::new(&format!(
        "partition=p partition.expiration-time=7d partition.timestamp-formatter=yyyyMMdd \
         partition.expiration-check-interval=0 snapshot.clean-empty-directories=true {SHORT}"
    ));
    fixture.insert(&[row(1, 20200131, 0), row(2, 29990101, 0), row(3, 7, 0)]);
    assert_eq!(fixture.rows(), [row(2, 29990101, 0), row(3, 7, 0)]);
    assert!(!fixture.folder.path().join("default.db/t/p=20200131").exists());
    let expire = |arguments: &[_]| texts(fixture.call("expire_partitions", arguments).unwrap());
    let pattern = ("timestamp_pattern", text("2020-01-0$p 08"));
    assert_eq!(expire(&[pattern, ("timestamp_formatter", text("yyyy-MM-dd HH"))]), ["p=7"]);
    let by_files = ("expire_strategy", text("update-time"));
    assert!(expire(std::slice::from_ref(&by_files)).is_empty());
    assert_eq!(expire(&[by_files, ("expiration_time", text("1 ms"))]), ["p=29990101"]);
}

#[test]
fn a_bad_argument_deletes_nothing() {
    let fixture = Fixture::new("partition=p");
    (1..=3).for_each(|k| fixture.insert(&[row(k, 20200101, 0)]));
    fixture
        .call("reset_consumer", &[("consumer_id", text("c")), ("next_snapshot_id", Int(3))])
        .unwrap();
    let before = fixture.files("");
    let (one, day) = (("retain_min", Int(1)), ("expiration_time", text("1 d")));
    for (procedure, arguments, named) in [
        ("expire_snapshots", vec![("retain_max", Int(0)), ("retain_min", Int(0))], "retain_min"),
        ("expire_snapshots", vec![("retain_max", Int(1)), ("retain_min", Int(2))], "retain_max"),
        ("expire_snapshots", vec![one.clone(), ("older_than", text("soon"))], "older_than"),
        ("expire_snapshots", vec![one.clone(), now(), ("max_deletes", Int(-1))], "max_deletes"),
        ("expire_changelogs", vec![one, ("delete_all", Boolean(true))], "delete_all"),
        ("expire_partitions", vec![], "expiration_time"),
        ("expire_partitions", vec![day.clone(), ("expire_strategy", text("size"))], "strategy"),
        ("expire_partitions", vec![day, ("timestamp_formatter", text("yyyyww"))], "ww"),
        ("remove_orphan_files", vec![("older_than", text("2999-01-01"))], "future"),
        ("remove_orphan_files", vec![now(), ("dry_run", text("yes"))], "dry_run"),
        (
            "reset_consumer",
            vec![("consumer_id", text("c")), ("next_snapshot_id", Int(9))],
            "1 to 3",
        ),
        ("clear_consumers", vec![("excluding_consumers", text("("))], "pattern"),
    ] {
        let error = fixture.call(procedure, &arguments).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
        assert_eq!(fixture.files(""), before, "{error}");
    }
}

#[test]
fn a_damaged_tag_stops_deletion_but_not_the_commit() {
    let fixture = Fixture::new(SHORT);
    fixture.insert(&[row(1, 0, 0)]);
    fixture.call("create_tag", &[("tag", text("kept"))]).unwrap();
    let tag = fixture.files("tag-").remove(0);
    let contents = fs::read(&tag).unwrap();
    fs::write(&tag, "{").unwrap();
    fixture.write(WriteMode::Overwrite { partition: vec![] }, batch(&[row(2, 0, 0)])).unwrap();
    assert!(fixture.call("remove_orphan_files", &[now()]).is_err());
    fs::write(&tag, contents).unwrap();
    assert_eq!(rows_at(&reopened(&fixture, ""), "scan.tag-name", "kept").unwrap(), [row(1, 0, 0)]);
}
