//! Metadata that is well formed and untrue: the checker must find it, and hints must do no harm.

use std::sync::Arc;

use arrow::array::AsArray;

use super::world::{Files, World, batch, call, read};
use crate::metadata::manifests::ManifestWriter;
use crate::metadata::{Selection, Snapshot, snapshots};
use crate::runtime::simulate;
use crate::spec::{DataFile, IndexEntry, IndexKind, ManifestEntry, SnapshotFile};
use crate::{Table, WriteMode};

const COLUMNS: [&str; 2] = ["id", "amount"];
const FIXED: &str = "primary-key=id bucket=1 write-only=true";
const VECTORS: &str = "primary-key=id deletion-vectors.enabled=true";
const ROWS: [[i64; 2]; 4] = [[1, 10], [2, 21], [3, 31], [4, 40]];

/// It gets the live files, oldest first, and the index files.
type Falsehood = fn(&mut Vec<ManifestEntry>, &mut Vec<IndexEntry>);

async fn write(table: &Table, rows: &[[i64; 2]]) -> crate::Result<()> {
    let mut write = table.begin_write(WriteMode::Append).await?;
    write.write(batch(COLUMNS, rows)).await?;
    write.commit().await.map(drop)
}

async fn loaded(options: &str) -> Arc<World> {
    let world = World::new(0, Files::new());
    // Files of such different sizes are not compacted into one.
    let table = world.create(&COLUMNS, &format!("{options} compaction.size-ratio=0")).await;
    let more = (5..500).filter(|_| options == VECTORS).map(|id| [id, id * id]);
    write(&table, &Vec::from_iter([[1, 10], [2, 20], [3, 30], [4, 40]].into_iter().chain(more)))
        .await
        .unwrap();
    write(&table, &ROWS[1..3]).await.unwrap();
    world
}

async fn faults(world: &Arc<World>) -> Vec<String> {
    let report = call(&world.table().await, "check", "").await.unwrap();
    report.column(0).as_string_view().iter().flatten().map(Into::into).collect()
}

async fn falsify(world: &Arc<World>, falsehood: Falsehood) {
    let context = world.table().await.context;
    let latest = snapshots::latest(&context.storage).await.unwrap().unwrap();
    let mut files = Snapshot::of(&context, &latest).entries(&Selection::default()).await.unwrap();
    files.sort_by_key(|entry| entry.file.max_sequence);
    let mut index = Snapshot::of(&context, &latest).index().await.unwrap().to_vec();
    falsehood(&mut files, &mut index);

    let mut writer = ManifestWriter::new(&context);
    let all = writer.manifests(&files).unwrap();
    let falsified = SnapshotFile {
        base_manifest_list: writer.list(&[]).unwrap().0,
        delta_manifest_list: writer.list(&all).unwrap().0,
        base_manifest_list_size: None,
        delta_manifest_list_size: None,
        index_manifest: Some(writer.index(&index).unwrap()),
        ..latest
    };
    writer.flush().await.unwrap();
    writer.scratch.release();
    let json = falsified.to_json().unwrap().into();
    world.files.lock().insert(snapshots::path(falsified.id), (json, 0));
}

fn file(entry: &mut ManifestEntry) -> &mut DataFile {
    Arc::make_mut(&mut entry.file)
}

#[test]
fn the_checker_finds_each_falsehood() {
    let cases: [(&str, &str, Falsehood); _] = [
        (FIXED, "is missing", |all, _| file(&mut all[0]).name = "data-gone.parquet".into()),
        (FIXED, "bytes, not", |all, _| file(&mut all[0]).size += 1),
        (FIXED, "rows, not", |all, _| file(&mut all[0]).rows += 1),
        (FIXED, "overlap", |all, _| all.iter_mut().for_each(|entry| file(entry).level = 2)),
        (FIXED, "first and last keys", |all, _| {
            file(&mut all[0]).max_key = all[1].file.max_key.clone()
        }),
        (FIXED, "sequence number", |all, _| file(&mut all[1]).max_sequence = -1),
        (FIXED, "retractions", |all, _| file(&mut all[0]).delete_rows = Some(1)),
        (FIXED, "does not belong in bucket 0", |all, _| {
            all.iter_mut().for_each(|entry| entry.total_buckets = 64)
        }),
        (FIXED, "`amount` has a value outside", |all, _| {
            file(&mut all[0]).value_stats = all[1].file.value_stats.clone()
        }),
        (FIXED, "`amount` has 0 nulls, not 1", |all, _| {
            file(&mut all[0]).value_stats.null_counts[1] = Some(1)
        }),
        (VECTORS, "does not belong in bucket 0", |_, index| {
            index.retain(|entry| entry.kind != IndexKind::Hash)
        }),
        (VECTORS, "no deletion vector hides", |_, index| {
            index.retain(|entry| entry.kind == IndexKind::Hash)
        }),
        (VECTORS, "deletes a row that", |all, index| {
            let ranges = index.iter_mut().flat_map(|entry| entry.deletion_ranges.iter_mut());
            ranges.flatten().for_each(|range| range.data_file = all[1].file.name.clone())
        }),
    ];
    for (options, expected, falsehood) in cases {
        simulate(async {
            let world = loaded(options).await;
            falsify(&world, |_, _| {}).await;
            assert_eq!(faults(&world).await, [""; 0]);
            falsify(&world, falsehood).await;
            let found = faults(&world).await;
            assert!(found.iter().any(|fault| fault.contains(expected)), "{expected}: {found:?}");
        });
    }
}

#[test]
fn the_checker_finds_keys_out_of_order() {
    simulate(async {
        // The key of one table is `amount`, so its file has `id` in descending order.
        let donor = World::new(0, Files::new());
        let table = donor.create(&COLUMNS, "primary-key=amount bucket=1").await;
        write(&table, &[[2, 1], [1, 2]]).await.unwrap();
        let mut files = loaded(FIXED).await.files.lock().clone();
        files.retain(|path, _| path.starts_with("schema/"));
        donor.files.lock().extend(files);
        let found = faults(&donor).await;
        assert!(found.iter().any(|fault| fault.contains("do not ascend")), "{found:?}");
    });
}

#[test]
fn a_wrong_or_missing_hint_is_harmless() {
    for hint in ["snapshot/LATEST", "snapshot/EARLIEST"] {
        for text in
            [None, Some(""), Some("x"), Some("-1"), Some("0"), Some("1"), Some("2"), Some("99")]
        {
            simulate(async {
                let world = loaded(FIXED).await;
                match text {
                    Some(text) => world.files.lock().insert(hint.into(), (text.into(), 0)),
                    None => world.files.lock().remove(hint),
                };
                let table = world.table().await;
                assert_eq!(read(COLUMNS, &table).await.unwrap(), ROWS, "{hint} {text:?}");
                assert_eq!(faults(&world).await, [""; 0]);
                write(&table, &[[1, 11]]).await.unwrap();
                assert_eq!(snapshots::ids(&table.context.storage).await.unwrap(), [1, 2, 3]);
                assert_eq!(read(COLUMNS, &table).await.unwrap()[..2], [[1, 11], [2, 21]]);
            });
        }
    }
}

#[test]
fn a_lost_newest_snapshot_stops_reads_and_writes_until_its_hint_is_deleted() {
    simulate(async {
        let world = loaded(FIXED).await;
        world.files.lock().remove("snapshot/snapshot-2");
        let table = world.table().await;
        for outcome in [read(COLUMNS, &table).await.map(drop), write(&table, &ROWS).await] {
            assert!(outcome.unwrap_err().to_string().contains("snapshot-2 is missing"));
        }
        world.files.lock().remove("snapshot/LATEST");
        assert_eq!(read(COLUMNS, &table).await.unwrap(), [[1, 10], [2, 20], [3, 30], [4, 40]]);
    });
}
