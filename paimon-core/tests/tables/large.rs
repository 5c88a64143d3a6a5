//! Tables with many pages, row groups and files, where pruning, spilling and splitting all act.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use paimon_core::{Comparison, Literal, Predicate, RowKind, WriteMode, block_on};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{Fixture, Row, batch, changes, collect, row, rows_of, sorted, text};

const KEYS: i64 = 40_000;

fn compare(column: &str, comparison: Comparison, value: i64) -> Predicate {
    Predicate::Compare(column.into(), comparison, Literal::Int(value))
}

/// `v` follows `k`, so that its page statistics are selective.
fn random_row(random: &mut StdRng, k: i64) -> Row {
    let v = random.random_ratio(9, 10).then(|| k as i32 / 10 + random.random_range(0..3));
    let s = match random.random_range(0..4) {
        0 => None,
        1 => Some(format!("short {}", k % 7)),
        _ => Some(format!("a string too long for a view {}", random.random::<u32>())),
    };
    Row { k, p: (k % 3) as i32, v, s }
}

fn check_reads(fixture: &Fixture, model: &BTreeMap<i64, Row>, context: &str) {
    type Test = fn(&Row) -> bool;
    let range = [compare("k", Comparison::GtEq, 9_000), compare("k", Comparison::Lt, 17_000)];
    let filters: [(Option<Predicate>, Test); 5] = [
        (None, |_| true),
        (Some(Predicate::And(range.to_vec())), |row| (9_000..17_000).contains(&row.k)),
        (Some(compare("v", Comparison::Eq, 2_500)), |row| row.v == Some(2_500)),
        (Some(Predicate::Not(compare("v", Comparison::Gt, 70).into())), |row| {
            row.v.is_some_and(|v| v <= 70)
        }),
        (Some(Predicate::In("k".into(), [5, 8_192, 39_999].map(Literal::Int).to_vec())), |row| {
            [5, 8_192, 39_999].contains(&row.k)
        }),
    ];
    for (filter, test) in filters {
        let expected: Vec<_> = model.values().filter(|row| test(row)).cloned().collect();
        let scan = fixture.scan(filter.clone(), 3);
        assert!(sorted(collect(&scan)) == expected, "{context}: {filter:?}");
        let streamed: Vec<_> = block_on(scan.stream().try_collect()).unwrap();
        assert!(streamed == block_on(scan.collect()).unwrap(), "{context}: {filter:?}");
        let statistics = scan.statistics();
        let rows = expected.len() as u64;
        assert!(if statistics.exact { statistics.rows == rows } else { statistics.rows >= rows });
    }
    let keys: Vec<_> =
        (0..30).rev().map(|n| n * 1_500).map(|k| row(k, (k % 3) as i32, 0)).collect();
    let expected: Vec<_> = keys.iter().filter_map(|key| model.get(&key.k)).cloned().collect();
    assert_eq!(
        rows_of(&block_on(fixture.table.lookup(&batch(&keys))).unwrap()),
        expected,
        "{context}"
    );
}

/// Loads all keys, then changes a random fifth, a few, and a dense range of them.
fn check_history(options: &str, apply: fn(Option<&Row>, Row) -> Row, deletes: bool) {
    let fixture = Fixture::new(options);
    let random = &mut StdRng::seed_from_u64(options.len() as u64);
    let mut model: BTreeMap<i64, Row> = BTreeMap::new();
    let commits: [Vec<i64>; 5] = [
        (0..KEYS).map(|n| n * 7_919 % KEYS).collect(),
        (0..KEYS / 5).map(|_| random.random_range(0..KEYS + 500)).collect(),
        vec![5, 25_000, 25_000],
        (20_000..36_000).collect(),
        (0..5).map(|_| random.random_range(0..KEYS)).collect(),
    ];
    for (number, keys) in commits.into_iter().enumerate() {
        let rows: Vec<_> = keys.into_iter().map(|k| random_row(random, k)).collect();
        let kind = |_| match deletes && number > 0 && random.random_ratio(1, 5) {
            true => RowKind::Delete,
            false => RowKind::Insert,
        };
        let kinds: Vec<_> = rows.iter().map(kind).collect();
        fixture.write(WriteMode::Append, changes(&rows, &kinds)).unwrap();
        for (row, kind) in rows.into_iter().zip(kinds) {
            match kind {
                RowKind::Delete => model.remove(&row.k),
                _ => model.insert(row.k, apply(model.get(&row.k), row)),
            };
        }
        assert_eq!(fixture.call("check", &[]).unwrap().num_rows(), 0);
    }
    check_reads(&fixture, &model, options);
    fixture.call("compact", &[]).unwrap();
    check_reads(&fixture, &model, options);
    assert!(fixture.scan(None, 1).statistics().exact, "{options}");
}

#[test]
fn deduplicate_agrees_with_a_map() {
    for options in [
        "primary-key=k bucket=1 write-only=true parquet.delta-integers=true",
        "primary-key=k bucket=2 write-buffer-size=300kb sort-spill-threshold=2 read.batch-size=500",
        "primary-key=k,p partition=p dynamic-bucket.target-row-num=400 write-buffer-size=500kb",
        "primary-key=k partition=p write-buffer-size=2mb file.compression=snappy",
        "primary-key=k bucket=1 deletion-vectors.enabled=true target-file-size=100kb",
        "primary-key=k bucket=1 changelog-producer=lookup data-file.thin-mode=true",
    ] {
        check_history(options, |_, new| new, true);
    }
}

#[test]
fn other_engines_agree_with_a_map() {
    let first = |old: Option<&Row>, new| old.cloned().unwrap_or(new);
    check_history("primary-key=k bucket=1 merge-engine=first-row", first, false);
    let patch = |old: Option<&Row>, new: Row| match old.cloned() {
        Some(old) => Row { v: new.v.or(old.v), s: new.s.clone().or(old.s), ..new },
        None => new,
    };
    check_history("primary-key=k bucket=1 merge-engine=partial-update", patch, false);
    check_history(
        "primary-key=k bucket=1 merge-engine=partial-update deletion-vectors.enabled=true",
        patch,
        false,
    );
    let greatest =
        |old: Option<&Row>, new: Row| old.filter(|old| old.v > new.v).cloned().unwrap_or(new);
    check_history("primary-key=k bucket=1 sequence.field=v", greatest, false);
    check_history(
        "primary-key=k bucket=1 sequence.field=v deletion-vectors.enabled=true",
        greatest,
        false,
    );
}

#[test]
fn one_bucket_is_split_and_its_value_pages_are_skipped() {
    let fixture = Fixture::new("primary-key=k bucket=1 write-only=true");
    fixture.insert(&Vec::from_iter((0..100_000).map(|k| row(k, 0, k as i32))));
    fixture.insert(&Vec::from_iter((0..50_000).map(|k| row(k * 2, 0, -1))));

    let whole = fixture.scan(None, 4);
    assert_eq!(whole.splits().len(), 4);
    assert_eq!(collect(&whole).len(), 100_000);

    // Key 70,000 had that value once, and the file that replaced it has no page that matches.
    let values = Predicate::In("v".into(), vec![Literal::Int(70_000), Literal::Int(70_001)]);
    let selective = fixture.scan(Some(values), 1);
    assert_eq!(collect(&selective), [row(70_001, 0, 70_001)]);
    assert_eq!(selective.metrics().rows_read, 8_192);

    let point = fixture.scan(Some(compare("k", Comparison::Eq, 70_001)), 1);
    assert_eq!(collect(&point), [row(70_001, 0, 70_001)]);
    assert_eq!(point.metrics().rows_read, 1);
}

#[test]
fn a_bucket_of_many_files_under_a_wide_one_is_split_evenly() {
    let fixture = Fixture::new("primary-key=k bucket=1 write-only=true");
    let mut expected = Vec::from_iter((0..240_000).map(|k| row(k, 0, 0)));
    expected.chunks(40_000).for_each(|file| fixture.insert(file));
    let upserts = Vec::from_iter((0..240_000).step_by(100).map(|k| row(k, 0, 1)));
    fixture.insert(&upserts);
    expected.iter_mut().step_by(100).for_each(|row| row.v = Some(1));

    let scan = fixture.scan(None, 4);
    let rows = |split| scan.read_blocking(split).map(|batch| batch.unwrap().num_rows()).sum();
    let shares: Vec<usize> = scan.splits().iter().map(rows).collect();
    // A cut falls on a page's start.
    assert!(shares.iter().all(|share| share.abs_diff(60_000) <= 2 * 8_192), "{shares:?}");
    assert!(sorted(collect(&scan)) == expected);
}

#[test]
fn many_partitions_spill_rather_than_make_tiny_files() {
    let rows = Vec::from_iter((0..30_000).map(|k| row(k, (k % 100) as i32, 1)));
    for options in ["partition=p", "primary-key=k,p partition=p bucket=1"] {
        let fixture = Fixture::new(&format!("{options} write-only=true write-buffer-size=1mb"));
        fixture.insert(&rows);
        assert_eq!(fixture.files("data-").len(), 100, "{options}");
        assert!(fixture.rows() == rows, "{options}");
    }
}

#[test]
fn a_load_of_many_flushes_fills_one_file_of_an_append_table() {
    let rows = Vec::from_iter((0..60_000).map(|k| row(k, (k / 50_000) as i32, 1)));
    // A flush in which one partition gives way to the next may leave a small file.
    for (options, most) in [("", 1), ("bucket=1 bucket-key=k", 1), ("partition=p", 3)] {
        let fixture = Fixture::new(&format!("{options} write-buffer-size=200kb"));
        fixture.insert(&rows);
        assert!(fixture.files("data-").len() <= most, "{options}");
        let mut read = collect(&fixture.scan(None, 1));
        read.sort_by_key(|row| row.p);
        assert!(read == rows, "{options}");
        assert_eq!(fixture.call("check", &[]).unwrap().num_rows(), 0);
    }
}

#[test]
fn a_point_read_opens_one_dynamic_bucket() {
    let fixture = Fixture::new("primary-key=k dynamic-bucket.target-row-num=100");
    fixture.insert(&Vec::from_iter((0..1_000).map(|n| row(n * 7_919 % 1_000 * 2, 0, 1))));
    let point = fixture.scan(Some(compare("k", Comparison::Eq, 1_000)), 1);
    assert_eq!(collect(&point), [row(1_000, 0, 1)]);
    assert_eq!(point.metrics().files_read, 1);
    assert_eq!(collect(&fixture.scan(Some(compare("k", Comparison::Eq, 1_001)), 1)), []);
}

#[test]
fn sort_compaction_makes_files_selective() {
    let random = &mut StdRng::seed_from_u64(1);
    let rows = Vec::from_iter(
        (0..32_768).map(|_| row(random.random_range(0..256), 0, random.random_range(0..256))),
    );
    for (strategy, by_k, by_v) in [("order", 2, 32), ("zorder", 14, 14), ("hilbert", 14, 14)] {
        let fixture = Fixture::new("target-file-size=1kb write-only=true");
        fixture.insert(&rows);
        fixture
            .call("compact", &[("order_strategy", text(strategy)), ("order_by", text("k,v"))])
            .unwrap();
        assert!(fixture.rows() == sorted(rows.clone()), "{strategy}");
        for (column, most_files) in [("k", by_k), ("v", by_v)] {
            let scan = fixture.scan(Some(compare(column, Comparison::Eq, 77)), 1);
            collect(&scan);
            let metrics = scan.metrics();
            assert!(metrics.files_read + metrics.files_skipped >= 30, "{strategy}: {metrics:?}");
            assert!(metrics.files_read <= most_files, "{strategy} by {column}: {metrics:?}");
        }
    }
}
