//! A table kept one record at a time in a map: slow, and plainly right.

use std::collections::BTreeMap;

use integration_tests::{Row, Value};
use paimon_core::RowKind;

pub(super) const COLUMNS: &str = "id INT, pt INT, seq INT, a INT, b INT, trail STRING";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    Deduplicate,
    /// `deduplicate`, ordered by `seq`.
    SequenceField,
    FirstRow,
    /// `partial-update`, where a delete removes the row.
    PartialUpdate,
    /// `partial-update`, where `seq` orders `a` and the sum in `b`.
    SequenceGroup,
    /// The sum of `a`, the greatest `b`, and all of `trail` joined.
    Aggregation,
}

impl Engine {
    pub(super) fn options(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Deduplicate => &[],
            Self::SequenceField => &[("sequence.field", "seq")],
            Self::FirstRow => &[("merge-engine", "first-row")],
            Self::PartialUpdate => &[
                ("merge-engine", "partial-update"),
                ("partial-update.remove-record-on-delete", "true"),
            ],
            Self::SequenceGroup => &[
                ("merge-engine", "partial-update"),
                ("fields.seq.sequence-group", "a,b"),
                ("fields.b.aggregate-function", "sum"),
            ],
            Self::Aggregation => &[
                ("merge-engine", "aggregation"),
                ("fields.seq.ignore-retract", "true"),
                ("fields.a.aggregate-function", "sum"),
                ("fields.b.aggregate-function", "max"),
                ("fields.b.ignore-retract", "true"),
                ("fields.trail.aggregate-function", "listagg"),
                ("fields.trail.ignore-retract", "true"),
            ],
        }
    }

    /// The row that `records`, all of one key and oldest first, come to.
    fn merge(self, records: &[Record]) -> Record {
        let (first, last) = (&records[0], &records[records.len() - 1]);
        match self {
            _ if records.len() == 1 => first.clone(),
            Self::FirstRow => first.clone(),
            Self::Deduplicate => last.clone(),
            Self::SequenceField => records.iter().max_by_key(|record| record.seq).unwrap().clone(),
            _ => records
                .iter()
                .fold(Record::blank(first.id, first.pt), |row, next| self.add(row, next)),
        }
    }

    fn add(self, row: Record, next: &Record) -> Record {
        let sum =
            |old: Option<i64>, new: Option<i64>| new.map(|new| new + old.unwrap_or(0)).or(old);
        let trail = next.trail.clone().or(row.trail.clone());
        let patched = Record {
            kind: RowKind::Insert,
            seq: next.seq.or(row.seq),
            a: next.a.or(row.a),
            b: next.b.or(row.b),
            trail,
            ..row
        };
        match self {
            Self::PartialUpdate if next.retracts() => next.clone(),
            Self::SequenceGroup if next.seq.is_none() => Record { a: row.a, b: row.b, ..patched },
            Self::SequenceGroup => {
                let newest = if next.seq >= row.seq { next } else { &row };
                Record { seq: newest.seq, a: newest.a, b: sum(row.b, next.b), ..patched }
            }
            Self::Aggregation if next.retracts() => {
                Record { a: sum(row.a, next.a.map(|a| -a)), ..row }
            }
            Self::Aggregation => {
                let parts = [row.trail, next.trail.clone()].into_iter().flatten();
                let trail = parts.reduce(|old, new| format!("{old},{new}"));
                Record { a: sum(row.a, next.a), b: row.b.max(next.b), trail, ..patched }
            }
            _ => patched,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Record {
    pub(super) kind: RowKind,
    pub(super) id: i64,
    pub(super) pt: i64,
    pub(super) seq: Option<i64>,
    pub(super) a: Option<i64>,
    pub(super) b: Option<i64>,
    pub(super) trail: Option<String>,
}

impl Record {
    pub(super) fn blank(id: i64, pt: i64) -> Self {
        Self { kind: RowKind::Insert, id, pt, seq: None, a: None, b: None, trail: None }
    }

    pub(super) fn retracts(&self) -> bool {
        matches!(self.kind, RowKind::UpdateBefore | RowKind::Delete)
    }

    pub(super) fn row(&self) -> Row {
        let numbers = [Some(self.id), Some(self.pt), self.seq, self.a, self.b];
        let numbers = numbers.into_iter().map(|number| number.map_or(Value::Null, Value::Int));
        numbers.chain([self.trail.clone().map_or(Value::Null, Value::Text)]).collect()
    }

    /// As a changelog shows it.
    pub(super) fn change(&self, kind: RowKind) -> Row {
        [vec![Value::text(kind.as_str())], self.row()].concat()
    }
}

pub(super) struct Model {
    engine: Engine,
    /// Whether `id` alone is the key, rather than `id` and `pt`.
    pub(super) cross_partition: bool,
    /// By `id` and `pt`.
    pub(super) rows: BTreeMap<(i64, i64), Record>,
}

/// What a commit did, in the two forms that changelogs take.
pub(super) struct Effect {
    /// The records as they reached their partitions.
    pub(super) input: Vec<Record>,
    /// Each touched key's row before and after.
    pub(super) changes: Vec<(Option<Record>, Option<Record>)>,
}

impl Model {
    pub(super) fn new(engine: Engine, cross_partition: bool) -> Self {
        Self { engine, cross_partition, rows: BTreeMap::new() }
    }

    pub(super) fn commit(&mut self, records: &[Record]) -> Effect {
        let input = if self.cross_partition { self.route(records) } else { records.to_vec() };
        let mut by_key: BTreeMap<_, Vec<Record>> = BTreeMap::new();
        for record in &input {
            by_key.entry((record.id, record.pt)).or_default().push(record.clone());
        }
        let mut changes = Vec::new();
        for (key, records) in by_key {
            // A commit's records merge with each other before they meet the stored row.
            let before = self.rows.remove(&key);
            let versions =
                Vec::from_iter(before.clone().into_iter().chain([self.engine.merge(&records)]));
            let after = Some(self.engine.merge(&versions)).filter(|row| !row.retracts());
            self.rows.extend(after.clone().map(|row| (key, row)));
            changes.push((before, after));
        }
        Effect { input, changes }
    }

    /// Decides the partition of each record whose key already has one.
    fn route(&self, records: &[Record]) -> Vec<Record> {
        let mut homes: BTreeMap<i64, i64> = self.rows.keys().copied().collect();
        let mut routed = Vec::new();
        for record in records {
            let home = homes.entry(record.id).or_insert(record.pt);
            match self.engine {
                _ if *home == record.pt => routed.push(record.clone()),
                Engine::FirstRow => {}
                Engine::Deduplicate => {
                    let pt = std::mem::replace(home, record.pt);
                    routed.extend([
                        Record { kind: RowKind::Delete, pt, ..record.clone() },
                        record.clone(),
                    ]);
                }
                _ => routed.push(Record { pt: *home, ..record.clone() }),
            }
        }
        routed
    }
}
