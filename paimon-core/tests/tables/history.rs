//! Tags, branches, rollback and incremental reads.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use paimon_core::{
    Comparison, ErrorKind, Identifier, Literal, Predicate, Result, RowKind, Scan, ScanRequest,
    SchemaChange, Table, WriteMode, block_on,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{Fixture, Row, batch, changes, collect, name, row, rows_of, sorted, text};

const KEYED: &str = "primary-key=k bucket=1";

fn open(fixture: &Fixture, suffix: &str, options: &[(&str, &str)]) -> Result<Table> {
    let options = options.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    let name = Identifier::new("default", format!("t{suffix}"));
    block_on(block_on(fixture.catalog.table(&name))?.with_options(options.collect()))
}

fn scan(fixture: &Fixture, suffix: &str, options: &[(&str, &str)]) -> Result<Scan> {
    block_on(open(fixture, suffix, options)?.scan(ScanRequest::default()))
}

fn read(fixture: &Fixture, suffix: &str, options: &[(&str, &str)]) -> Vec<Row> {
    sorted(collect(&scan(fixture, suffix, options).unwrap()))
}

fn overwrite(table: &Table, rows: &[Row]) {
    let mode = WriteMode::Overwrite { partition: Vec::new() };
    let mut write = block_on(table.begin_write(mode)).unwrap();
    block_on(write.write(batch(rows))).unwrap();
    block_on(write.commit()).unwrap();
}

fn call(fixture: &Fixture, procedure: &str, named: &[(&str, &str)]) -> Result<()> {
    let literal = |value: &str| value.parse().map_or_else(|_| text(value), Literal::Int);
    let named: Vec<_> = named.iter().map(|(name, value)| (*name, literal(value))).collect();
    fixture.call(procedure, &named).map(drop)
}

fn expire_all_but_one(fixture: &Fixture) {
    call(fixture, "expire_snapshots", &[("retain_max", "1"), ("retain_min", "1")]).unwrap();
}

#[test]
fn a_diff_turns_the_earlier_rows_into_the_later() {
    let modes = [
        KEYED,
        "primary-key=k,p partition=p bucket=2 num-sorted-run.compaction-trigger=2",
        "primary-key=k deletion-vectors.enabled=true",
        "primary-key=k bucket=1 sequence.field=v",
        "primary-key=k merge-engine=aggregation fields.v.aggregate-function=sum",
        "compaction.min.file-num=2",
    ];
    for (seed, options) in modes.into_iter().enumerate() {
        let (fixture, mut random) = (Fixture::new(options), StdRng::seed_from_u64(seed as u64));
        let (has_key, mut states) = (options.contains("primary-key"), Vec::new());
        for round in 0..6 {
            let mut rows = Vec::from_iter((0..12).map(|k| row(k, k as i32 % 2, 0)));
            rows.retain(|row| row.k == round || random.random_bool(0.4));
            rows.iter_mut().for_each(|row| row.v = Some(random.random_range(0..3)));
            let deletes = has_key && !options.contains("aggregation");
            let kind = |_| match deletes && random.random_bool(0.3) {
                true => RowKind::Delete,
                false => RowKind::Insert,
            };
            let kinds: Vec<_> = rows.iter().map(kind).collect();
            match round {
                4 => overwrite(&fixture.table, &rows),
                _ => drop(fixture.write(WriteMode::Append, changes(&rows, &kinds)).unwrap()),
            }
            call(&fixture, "create_tag", &[("tag", &format!("v{round}"))]).unwrap();
            states.push(fixture.rows());
        }
        for (from, to) in (0..6).flat_map(|from| (from..6).map(move |to| (from, to))) {
            let (mut state, range) = (states[from].clone(), format!("v{from},v{to}"));
            let diff = scan(&fixture, "$audit_log", &[("incremental-between", &range)]).unwrap();
            for batch in block_on(diff.collect()).unwrap() {
                for (kind, new) in batch["rowkind"].as_string_view().iter().zip(rows_of(&batch)) {
                    let is_gone = kind == Some("-D");
                    let is_old =
                        |old: &Row| if has_key { old.k == new.k } else { is_gone && *old == new };
                    state.iter().position(is_old).map(|old| state.remove(old));
                    state.extend((!is_gone).then_some(new));
                }
            }
            assert_eq!(sorted(state), states[to], "{options}: {range}");
        }
    }
}

#[test]
fn system_tables_filter_project_and_limit_exactly_and_refuse_writes() {
    let fixture =
        Fixture::new("primary-key=k bucket=1 changelog-producer=lookup read.batch-size=3");
    fixture.insert(&Vec::from_iter((0..5).map(|k| row(k, 0, 1))));
    fixture.insert(&Vec::from_iter((0..5).map(|k| row(k, 0, 2))));
    let count = |suffix, column: &str, value, limit| {
        let mut request = ScanRequest::default();
        request.filter = Some(Predicate::Compare(column.into(), Comparison::Eq, value));
        (request.columns, request.limit) = (Some(Vec::new()), limit);
        let table = open(&fixture, suffix, &[("incremental-between", "0,4")]).unwrap();
        let batches = block_on(block_on(table.scan(request)).unwrap().collect()).unwrap();
        batches.iter().map(|batch| batch.num_rows()).sum::<usize>()
    };
    assert_eq!(count("$audit_log", "v", Literal::Int(1), None), 10);
    assert_eq!(count("$audit_log", "rowkind", text("+U"), Some(4)), 4);
    assert_eq!(count("$binlog", "rowkind", text("+U"), None), 5);
    assert_eq!(count("$binlog", "rowkind", text("-U"), None), 0);
    assert_eq!(count("$snapshots", "commit_kind", text("COMPACT"), None), 2);
    assert_eq!(count("$snapshots", "commit_kind", text("COMPACT"), Some(1)), 1);

    let refusal = block_on(open(&fixture, "$ro", &[]).unwrap().begin_write(WriteMode::Append));
    assert!(refusal.unwrap_err().to_string().contains("system table"));
    assert!(block_on(fixture.catalog.drop_table(&Identifier::new("default", "t$ro"))).is_err());
    assert!(open(&fixture, "$snapshot", &[]).unwrap_err().to_string().contains("`snapshots`"));
}

#[test]
fn files_stay_while_any_tag_or_branch_needs_them_and_no_longer() {
    let fixture = Fixture::new(KEYED);
    let data_files = || fixture.files("data-").len();
    fixture.insert(&[row(1, 0, 1)]);
    call(&fixture, "create_tag", &[("tag", "one")]).unwrap();
    call(&fixture, "create_branch", &[("branch", "b"), ("tag", "one")]).unwrap();
    overwrite(&fixture.table, &[row(2, 0, 2)]);
    call(&fixture, "create_tag", &[("tag", "two")]).unwrap();
    overwrite(&fixture.table, &[row(3, 0, 3)]);
    expire_all_but_one(&fixture);
    call(&fixture, "delete_tag", &[("tag", "one")]).unwrap();
    assert_eq!(read(&fixture, "$branch_b", &[]), [row(1, 0, 1)]);

    overwrite(&open(&fixture, "", &[("branch", "b")]).unwrap(), &[row(4, 0, 4)]);
    assert_eq!(data_files(), 4);
    call(&fixture, "rename_branch", &[("from_branch", "b"), ("to_branch", "c")]).unwrap();
    assert_eq!(read(&fixture, "$branch_c", &[]), [row(4, 0, 4)]);
    call(&fixture, "delete_branch", &[("branch", "c")]).unwrap();
    assert_eq!(data_files(), 2);

    // Its snapshot has expired, so the tag has to stand in for it.
    call(&fixture, "rollback", &[("version", "two")]).unwrap();
    assert_eq!((fixture.rows(), data_files()), (vec![row(2, 0, 2)], 1));
    let hint = |name| std::fs::read_to_string(&fixture.files(name)[0]).unwrap();
    assert_eq!([hint("EARLIEST"), hint("LATEST")], ["2", "2"]);

    overwrite(&fixture.table, &[row(5, 0, 5)]);
    expire_all_but_one(&fixture);
    call(&fixture, "replace_tag", &[("tag", "two")]).unwrap();
    assert_eq!(read(&fixture, "", &[("scan.tag-name", "two")]), [row(5, 0, 5)]);
    assert_eq!((data_files(), fixture.files("manifest-list-").len()), (1, 2));
}

#[test]
fn a_bad_argument_changes_no_file() {
    let fixture = Fixture::new(KEYED);
    fixture.insert(&[row(1, 0, 1)]);
    fixture.insert(&[row(2, 0, 2)]);
    call(&fixture, "create_tag", &[("tag", "a"), ("snapshot", "1")]).unwrap();
    call(&fixture, "create_tag", &[("tag", "b")]).unwrap();
    call(&fixture, "create_branch", &[("branch", "empty")]).unwrap();
    call(&fixture, "create_branch", &[("branch", "live"), ("tag", "a")]).unwrap();
    let option =
        SchemaChange::SetOption { key: "scan.fallback-branch".into(), value: "live".into() };
    block_on(fixture.catalog.alter_table(&name(), &[option])).unwrap();
    let contents = || -> BTreeMap<_, _> {
        fixture
            .files("")
            .into_iter()
            .map(|path| (path.clone(), std::fs::read(path).unwrap()))
            .collect()
    };
    let before = contents();
    type Call = (&'static str, &'static [(&'static str, &'static str)], &'static str);
    let calls: [Call; 17] = [
        ("create_tag", &[("tag", "../x")], "cannot name"),
        ("create_tag", &[("tag", "c"), ("time_retained", "soon")], "duration"),
        ("create_tag", &[("tag", "c"), ("snapshot_id", "9")], "there are 1 to 2"),
        ("replace_tag", &[("tag", "c")], "no tag `c`"),
        ("rename_tag", &[("tag", "a"), ("target_tag", "b")], "already exists"),
        ("delete_tag", &[("tag", "a,../x")], "cannot name"),
        ("create_branch", &[("branch", "main")], "already exists"),
        ("create_branch", &[("branch", "a$b")], "cannot name"),
        ("create_branch", &[("branch", "new"), ("tag", "c")], "no tag `c`"),
        ("delete_branch", &[("branch", "empty,absent")], "no branch `absent`"),
        ("delete_branch", &[("branch", "live")], "scan.fallback-branch"),
        ("delete_branch", &[("branch", "main")], "other than `main`"),
        ("fast_forward", &[("branch", "empty")], "no snapshot"),
        ("rollback_to", &[], "one tag or one snapshot"),
        ("rollback_to", &[("tag", "a"), ("snapshot_id", "2")], "one tag or one snapshot"),
        ("rollback_to_timestamp", &[("timestamp", "5")], "as old as"),
        ("rollback_to_watermark", &[("watermark", "5")], "watermark"),
    ];
    for (procedure, arguments, cause) in calls {
        let error = call(&fixture, procedure, arguments).unwrap_err().to_string();
        assert!(error.contains(cause), "{procedure} {arguments:?}: {error}");
        assert!(contents() == before, "{procedure} {arguments:?}");
    }
}

#[test]
fn a_time_or_watermark_finds_its_snapshot() {
    let fixture = Fixture::new("write-only=true");
    (0..9).for_each(|k| fixture.insert(&[row(k, 0, 0)]));
    for path in fixture.files("snapshot-") {
        let mut json: serde_json::Value =
            serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let time = json["id"].as_i64().unwrap() * 10;
        (json["timeMillis"], json["watermark"]) = (time.into(), time.into());
        std::fs::write(path, json.to_string()).unwrap();
    }
    let found = |key, value: i64| {
        let scan = scan(&fixture, "", &[(key, &value.to_string())]);
        scan.map(|scan| scan.snapshot_id().unwrap()).map_err(|error| error.kind())
    };
    let existing = |id: i64| if (1..=9).contains(&id) { Ok(id) } else { Err(ErrorKind::NotFound) };
    for time in (5..=95).step_by(5) {
        assert_eq!(found("scan.timestamp-millis", time), existing(time / 10));
        assert_eq!(found("scan.watermark", time), existing((time + 9) / 10));
    }
    let between = read(&fixture, "", &[("incremental-between-timestamp", "20,45")]);
    assert_eq!(between, [row(2, 0, 0), row(3, 0, 0)]);

    call(&fixture, "create_tag_from_timestamp", &[("tag", "t"), ("timestamp", "15")]).unwrap();
    assert_eq!(read(&fixture, "", &[("scan.version", "t")]).len(), 2);
    call(&fixture, "reset_consumer", &[("consumer_id", "c"), ("next_snapshot_id", "9")]).unwrap();
    call(&fixture, "rollback_to_watermark", &[("watermark", "75")]).unwrap();
    assert_eq!(fixture.rows().len(), 7);
    call(&fixture, "rollback_to_timestamp", &[("timestamp", "30")]).unwrap();
    assert_eq!(fixture.rows().len(), 3);
    let consumer = std::fs::read_to_string(&fixture.files("consumer-c")[0]).unwrap();
    assert!(consumer.contains(": 4"), "{consumer}");
}

#[test]
fn a_commit_creates_the_tag_that_is_due_once() {
    let fixture =
        Fixture::new("tag.automatic-creation=process-time tag.creation-period-duration=9000d");
    fixture.insert(&[row(1, 0, 1)]);
    fixture.insert(&[row(2, 0, 2)]);
    let tags = block_on(scan(&fixture, "$tags", &[]).unwrap().collect()).unwrap();
    assert_eq!(tags[0].num_rows(), 1);
    let name = tags[0]["tag_name"].as_string_view().value(0);
    assert_eq!(read(&fixture, "", &[("scan.version", name)]), [row(1, 0, 1)]);
}

#[test]
fn fast_forward_leaves_no_gap_in_the_log() {
    let fixture = Fixture::new(KEYED);
    fixture.insert(&[row(1, 0, 1)]);
    call(&fixture, "create_branch", &[("branch", "b")]).unwrap();
    let retention = [("snapshot.num-retained.min", "1"), ("snapshot.num-retained.max", "1")];
    let branch = open(&fixture, "$branch_b", &retention).unwrap();
    (2..5).for_each(|k| overwrite(&branch, &[row(k, 0, 0)]));
    call(&fixture, "fast_forward", &[("branch", "b")]).unwrap();
    call(&fixture, "delete_branch", &[("branch", "b")]).unwrap();
    assert_eq!(fixture.rows(), [row(4, 0, 0)]);
    assert_eq!((fixture.files("snapshot-").len(), fixture.files("data-").len()), (1, 1));
}

#[test]
fn lists_of_options_hold_no_secret() {
    let fixture = Fixture::new("s3.secret-key=hush team=open");
    for (database, table) in
        [("default", "t$options"), ("default", "t$schemas"), ("sys", "all_table_options")]
    {
        let table = block_on(fixture.catalog.table(&Identifier::new(database, table))).unwrap();
        let scan = block_on(table.scan(ScanRequest::default())).unwrap();
        let shown = format!("{:?}", block_on(scan.collect()).unwrap());
        assert!(shown.contains("open") && !shown.contains("hush"), "{shown}");
    }

    let table = block_on(fixture.catalog.table(&Identifier::new("default", "t"))).unwrap();
    let table = block_on(table.with_options([("kafka.password".into(), "hush".into())].into()));
    let address = paimon_core::TableAddress::Path("s3://key:hush@bucket".into(), [].into());
    let shown = format!("{table:?} {:?} {address:?}", table.as_ref().unwrap().schema());
    assert!(shown.contains("open") && !shown.contains("hush"), "{shown}");

    let options = [
        ("warehouse", "/nowhere"),
        ("s3.region", "eu-west-1"),
        ("s3.access-key", "hush"),
        ("fs.s3a.secret.key", "hush"),
        ("table-default.kafka.password", "hush"),
    ];
    let options = options.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let catalog = block_on(paimon_core::open_catalog(options.into())).unwrap();
    let table = block_on(catalog.table(&Identifier::new("sys", "catalog_options"))).unwrap();
    let batches =
        block_on(block_on(table.scan(ScanRequest::default())).unwrap().collect()).unwrap();
    let values: Vec<_> = batches[0]["value"].as_string_view().iter().flatten().collect();
    assert_eq!(values, ["******", "******", "eu-west-1", "******", "/nowhere"]);
}
