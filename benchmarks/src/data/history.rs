//! Which keys each commit writes, and the model: the same commits replayed over plain vectors.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow::array::RecordBatch;

use super::shape::{Column, Merge, status_name};
use super::{Digest, Shape, shuffle};
use crate::protocol::BATCH_ROWS;

/// Commit 0 loads the keys below `rows` in random order. In each later one, 80% of the keys exist
/// already, chosen uniformly, and none comes twice.
#[derive(Clone, Copy)]
pub(crate) struct History {
    pub(crate) shape: Shape,
    pub(crate) rows: u64,
    pub(crate) upserts: u64,
    pub(crate) upsert_rows: u64,
}

impl History {
    pub(crate) fn load_only(shape: Shape, rows: u64) -> Self {
        Self { shape, rows, upserts: 0, upsert_rows: 0 }
    }

    /// A load, then commits that each write a twentieth as many rows.
    pub(crate) fn with_upserts(shape: Shape, rows: u64, upserts: u64) -> Self {
        Self { shape, rows, upserts, upsert_rows: rows / 20 }
    }

    pub(crate) fn rows_written(&self) -> u64 {
        self.rows + self.upserts * self.upsert_rows
    }

    /// Keys spread over the final table.
    pub(crate) fn sample_keys(&self, count: u64) -> Vec<i64> {
        (0..count)
            .map(|index| shuffle(index, self.keys_after(self.upserts), u64::MAX) as i64)
            .collect()
    }

    pub(crate) fn batches(self, commit: u64) -> impl Iterator<Item = Result<RecordBatch>> {
        self.shape.batches(commit, self.keys(commit))
    }

    /// The digest of the final rows whose keys are `chosen`.
    pub(crate) fn digest(&self, chosen: impl Fn(u64) -> bool) -> Digest {
        let keys: Vec<u64> =
            (0..self.keys_after(self.upserts)).filter(|&key| chosen(key)).collect();
        let mut hashes = vec![0; keys.len()];
        for column in self.shape.columns() {
            let codes = self.replay(&column);
            for (keys, hashes) in keys.chunks(BATCH_ROWS).zip(hashes.chunks_mut(BATCH_ROWS)) {
                let array = column.data_type.array(keys.iter().map(|&key| codes[key as usize]));
                Digest::add_column(hashes, &array).expect("every generated type has a digest");
            }
        }
        Digest::of_rows(&hashes)
    }

    /// `sum(amount)` by `status`, over the final rows.
    pub(crate) fn sums(&self) -> BTreeMap<String, f64> {
        self.sums_over(|column| self.replay(column))
    }

    /// The same over every row that was written, as a reader that does not merge sees them.
    pub(crate) fn unmerged_sums(&self) -> BTreeMap<String, f64> {
        self.sums_over(|column| {
            (0..=self.upserts)
                .flat_map(|commit| self.keys(commit).map(column.codes(commit)))
                .collect()
        })
    }

    fn sums_over(&self, codes: impl Fn(&Column) -> Vec<Option<u64>>) -> BTreeMap<String, f64> {
        let columns = self.shape.columns();
        let codes = |name: &'static str| {
            columns.iter().filter(move |c| c.name == name).flat_map(&codes).flatten()
        };
        let mut cents = BTreeMap::<u64, u64>::new();
        for (status, amount) in codes("status").zip(codes("amount")) {
            *cents.entry(status).or_default() += amount;
        }
        cents
            .into_iter()
            .map(|(status, sum)| (status_name(status).into(), sum as f64 / 100.0))
            .collect()
    }

    /// A column's final code for each key.
    fn replay(&self, column: &Column) -> Vec<Option<u64>> {
        let mut merged: Vec<_> = (0..self.rows).map(column.codes(0)).collect();
        merged.resize(self.keys_after(self.upserts) as usize, None);
        for commit in 1..=self.upserts {
            let code = column.codes(commit);
            for key in self.keys(commit) {
                let cell = &mut merged[key as usize];
                *cell = match (column.merge, *cell, code(key)) {
                    (Merge::Sum, Some(old), Some(new)) => Some(old + new),
                    (Merge::Max, Some(old), Some(new)) => Some(old.max(new)),
                    (_, old, new) => new.or(old),
                };
            }
        }
        merged
    }

    fn keys_after(&self, commit: u64) -> u64 {
        self.rows + commit * (self.upsert_rows / 5)
    }

    fn keys(self, commit: u64) -> impl Iterator<Item = u64> {
        let (rows, old_keys) = match commit {
            0 => (self.rows, 0),
            _ => (self.upsert_rows, self.keys_after(commit - 1)),
        };
        let new_keys = self.keys_after(commit) - old_keys;
        (0..rows).map(move |row| match shuffle(row, rows, 2 * commit) {
            slot if slot < new_keys => old_keys + slot,
            slot => shuffle(slot - new_keys, old_keys, 2 * commit + 1),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn an_upsert_has_distinct_keys_of_which_four_fifths_exist() {
        let history = History::with_upserts(Shape::Orders, 3_000, 4);
        let mut known: BTreeSet<u64> = history.keys(0).collect();
        assert_eq!(known, (0..3_000).collect());
        assert!(!history.keys(0).is_sorted());
        for commit in 1..=4 {
            let keys: BTreeSet<u64> = history.keys(commit).collect();
            assert_eq!((keys.len(), keys.intersection(&known).count()), (150, 120));
            known.extend(keys);
        }
    }

    #[test]
    fn the_digest_ignores_order_and_notices_a_lost_commit() {
        let load = History::load_only(Shape::Orders, 1_000);
        let batches: Vec<_> = load.batches(0).map(Result::unwrap).collect();
        assert_eq!(Digest::of_batches(&batches).unwrap(), load.digest(|_| true));

        let old_keys = |upserts| {
            History::with_upserts(Shape::Orders, 1_000, upserts).digest(|key| key < 1_000)
        };
        assert_ne!(old_keys(1), old_keys(2));
    }
}
