//! Draws the records of a random history.

use std::collections::BTreeMap;

use paimon_core::RowKind;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::model::{Engine, Model, Record};

const PARTITIONS: i64 = 2;
const SEQUENCE_SPREAD: i64 = 4;

pub(super) struct History {
    pub(super) engine: Engine,
    /// How many ids there are. A commit has up to half as many records again, so keys repeat.
    pub(super) ids: i64,
    pub(super) random: StdRng,
    /// For each id, the sequence number of its last retraction.
    floors: BTreeMap<i64, i64>,
}

impl History {
    pub(super) fn new(engine: Engine, ids: i64, random: StdRng) -> Self {
        Self { engine, ids, random, floors: BTreeMap::new() }
    }

    pub(super) fn next_commit(&mut self, model: &Model) -> Vec<Record> {
        // A key that left its partition and came back within one commit may land in another bucket,
        // which turns its update into a delete and an insert.
        let destinations: Vec<i64> =
            (0..self.ids).map(|_| self.random.random_range(0..PARTITIONS)).collect();
        let mut records = Vec::new();
        for _ in 0..self.random.random_range(1..=self.ids * 3 / 2) {
            let id = self.random.random_range(0..self.ids);
            let any = self.random.random_range(0..PARTITIONS);
            let pt = if model.cross_partition { destinations[id as usize] } else { any };
            records.push(self.next_record(id, pt, model));
        }
        records
    }

    /// Leaves out records whose outcome in Java depends on which files a compaction happened to
    /// rewrite: one older than a delete, a retraction from a sum that is not there, and the values
    /// of a sequence group that lacks its ordering field.
    fn next_record(&mut self, id: i64, pt: i64, model: &Model) -> Record {
        use RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};
        let random = &mut self.random;
        let kinds: &[RowKind] = match self.engine {
            // Java turns whatever it redirects to another partition into an insert.
            engine if model.cross_partition && engine != Engine::Deduplicate => &[Insert],
            Engine::FirstRow | Engine::SequenceGroup => &[Insert, UpdateAfter],
            Engine::Aggregation if !model.rows.contains_key(&(id, pt)) => &[Insert, UpdateAfter],
            Engine::PartialUpdate => &[Insert, Insert, UpdateAfter, Delete],
            _ => &[Insert, Insert, Insert, UpdateAfter, Delete, UpdateBefore],
        };
        let mut number = |end| random.random_ratio(3, 4).then(|| random.random_range(0..end));
        let (seq, a, b, letter) = (number(SEQUENCE_SPREAD), number(5), number(5), number(26));
        let trail = letter.map(|letter| char::from(b'a' + letter as u8).to_string());
        let mut record = Record { kind: *kinds.choose(random).unwrap(), id, pt, seq, a, b, trail };
        match self.engine {
            Engine::PartialUpdate if record.retracts() => {
                record = Record { kind: Delete, ..Record::blank(id, pt) };
            }
            Engine::SequenceGroup if seq.is_none() => (record.a, record.b) = (None, None),
            Engine::SequenceField => {
                let floor = self.floors.entry(id).or_default();
                if record.retracts() {
                    record.seq = Some(*floor + seq.unwrap_or(0));
                    *floor += seq.unwrap_or(0) + 1;
                } else if *floor > 0 {
                    record.seq = Some(*floor + seq.unwrap_or(0));
                }
            }
            _ => {}
        }
        record
    }
}
