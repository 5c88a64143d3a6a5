//! A process that reads between commits builds on what it has learnt of the rows that survive.

use std::collections::BTreeMap;

use paimon_core::{Comparison, Literal, Predicate, RowKind, ScanRequest, WriteMode, block_on};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::support::{Fixture, Row, changes, collect, row, sorted};

const KEYS: i64 = 20_000;

/// Whether the new row replaces the old one.
type Rule = fn(&Row, &Row) -> bool;

fn check(fixture: &Fixture, model: &BTreeMap<i64, Row>, context: &str) {
    assert!(fixture.rows().iter().eq(model.values()), "{context}");
    let known = fixture.scan(None, 2).statistics();
    assert!(!known.exact || known.rows == model.len() as u64, "{context}");
    let is_late = Predicate::Compare("k".into(), Comparison::GtEq, Literal::Int(KEYS - 500));
    let late = sorted(collect(&fixture.scan(Some(is_late), 2)));
    assert!(late.iter().eq(model.range(KEYS - 500..).map(|(_, row)| row)), "{context}");
}

/// Most commits are tiny, so that compactions leave the load alone.
fn play(options: &str, replaces: Rule, deletes: bool) {
    let fixture = Fixture::new(&format!("primary-key=k {options}"));
    let random = &mut StdRng::seed_from_u64(options.len() as u64);
    let (mut model, mut versions) = (BTreeMap::new(), Vec::new());
    for commit in 0..30 {
        let count = *[1, 2, 3, 5, 8, 400].choose(random).unwrap();
        let mut key = || match random.random() {
            true => random.random_range(0..KEYS + 100),
            false => random.random_range(0..20) * 1_000,
        };
        let keys = match commit {
            0 => Vec::from_iter(0..KEYS),
            _ => Vec::from_iter((0..count).map(|_| key())),
        };
        let rows = Vec::from_iter(keys.iter().map(|k| row(*k, commit, random.random_range(0..50))));
        let kind = |_| match deletes && commit > 0 && random.random_ratio(1, 4) {
            true => RowKind::Delete,
            false => RowKind::Insert,
        };
        let kinds = Vec::from_iter(rows.iter().map(kind));
        let snapshot = fixture.write(WriteMode::Append, changes(&rows, &kinds)).unwrap();
        for (new, kind) in rows.into_iter().zip(kinds) {
            if kind == RowKind::Delete {
                model.remove(&new.k);
            } else if model.get(&new.k).is_none_or(|old| replaces(old, &new)) {
                model.insert(new.k, new);
            }
        }
        if commit % 4 == 0 {
            versions.push((snapshot.unwrap(), model.clone()));
        }
        if random.random_ratio(3, 4) {
            check(&fixture, &model, &format!("{options}: commit {commit}"));
        }
        // What the undone commits had replaced comes back, beside files that are new.
        if commit % 10 == 9 && !options.contains("vectors") && !options.contains("first-row") {
            versions.pop();
            let (snapshot, earlier) = versions.last().unwrap().clone();
            fixture.call("rollback_to", &[("snapshot_id", Literal::Int(snapshot))]).unwrap();
            model = earlier;
        }
    }
    check(&fixture, &model, options);
}

#[test]
fn reads_between_commits_and_rollbacks_agree_with_a_map() {
    play("", |_, _| true, true);
    play("bucket=1 write-only=true", |_, _| true, true);
    play("bucket=1 num-sorted-run.compaction-trigger=3", |_, _| true, true);
}

#[test]
fn reads_between_commits_agree_with_a_map_where_a_later_row_may_lose() {
    play("bucket=1 sequence.field=v", |old, new| new.v >= old.v, false);
    play("bucket=1 merge-engine=first-row", |_, _| false, false);
}

#[test]
fn a_second_read_needs_no_keys_and_counts_from_metadata() {
    let fixture = Fixture::new("primary-key=k write-only=true");
    fixture.insert(&Vec::from_iter((0..KEYS).map(|k| row(k * k, 0, 1))));
    let gone = Vec::from_iter((0..100).map(|k| row(k * k, 0, 0)));
    fixture.write(WriteMode::Append, changes(&gone, &[RowKind::Delete; 100])).unwrap();
    fixture.insert(&[row(0, 0, 2), row(200 * 200, 0, 2), row(-1, 0, 2)]);
    let scan = || {
        let mut request = ScanRequest::default();
        request.columns = Some(vec!["v".into()]);
        block_on(fixture.table.scan(request)).unwrap()
    };
    assert!(!scan().statistics().exact);
    assert_eq!(block_on(scan().count()).unwrap(), KEYS as u64 - 98);

    let again = scan();
    assert_eq!((again.statistics().exact, again.statistics().rows), (true, KEYS as u64 - 98));
    block_on(again.collect()).unwrap();
    assert!(again.metrics().bytes_read < 1_000, "{:?}", again.metrics());
}
