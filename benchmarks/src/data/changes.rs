//! Commits of chosen keys, and their model: the last change of each key, in a plain vector.

use anyhow::Result;
use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::shape::ID_BITS;
use super::{Digest, Shape, shuffle};
use crate::protocol::Way;

/// `count` ids, `step` apart. Tables are loaded with even ids, so that new keys can lie among the
/// old ones, where no file's range of keys rules them out.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Keys {
    pub(crate) first: u64,
    pub(crate) step: u64,
    pub(crate) count: u64,
}

/// The rows of one commit. A row's values follow from its id and the `version`, which is not 0.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) version: u16,
    pub(crate) ids: Ids,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Ids {
    /// In random order.
    All(Keys),
    Listed(Vec<u64>),
}

/// What a table must hold.
#[derive(Clone)]
pub(crate) struct Model {
    shape: Shape,
    /// By id; 0 where there is no row.
    versions: Vec<u16>,
}

impl Keys {
    pub(crate) fn even(count: u64) -> Self {
        Self { first: 0, step: 2, count }
    }

    pub(crate) fn odd(count: u64) -> Self {
        Self { first: 1, step: 2, count }
    }

    /// An id at random. None comes again until all have come.
    pub(crate) fn draw(self, turn: u64) -> u64 {
        self.id(shuffle(turn % self.count, self.count, 1))
    }

    fn id(self, index: u64) -> u64 {
        self.first + self.step * index
    }
}

impl Change {
    pub(crate) fn of_all(version: u16, keys: Keys) -> Self {
        Self { version, ids: Ids::All(keys) }
    }

    pub(crate) fn of_one(version: u16, id: u64) -> Self {
        Self { version, ids: Ids::Listed(vec![id]) }
    }

    pub(crate) fn batches(&self, shape: Shape) -> Result<Vec<RecordBatch>> {
        let row = |id| (id, self.version);
        match self.ids {
            Ids::All(keys) => {
                let ids = (0..keys.count).map(|index| keys.id(shuffle(index, keys.count, 0)));
                batches(shape, ids.map(row)).collect()
            }
            Ids::Listed(ref ids) => batches(shape, ids.iter().copied().map(row)).collect(),
        }
    }
}

impl Model {
    pub(crate) fn new(shape: Shape) -> Self {
        Self { shape, versions: Vec::new() }
    }

    pub(crate) fn apply(&mut self, way: Way, change: &Change) {
        let apply = |id: u64| {
            if self.versions.len() <= id as usize {
                self.versions.resize(id as usize + 1, 0);
            }
            let version = &mut self.versions[id as usize];
            *version = match (way, *version) {
                (Way::Delete, _) | (Way::Update, 0) => 0,
                _ => change.version,
            };
        };
        match change.ids {
            Ids::All(keys) => (0..keys.count).map(|index| keys.id(index)).for_each(apply),
            Ids::Listed(ref ids) => ids.iter().copied().for_each(apply),
        }
    }

    pub(crate) fn digest(&self) -> Result<Digest> {
        let rows = (0..).zip(self.versions.iter().copied()).filter(|&(_, version)| version != 0);
        batches(self.shape, rows).map(|batch| Digest::of_batch(&batch?)).sum()
    }
}

fn batches(
    shape: Shape,
    rows: impl Iterator<Item = (u64, u16)>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    // The version lies above the bits that make the id, where it changes only the other columns.
    shape.batches(0, rows.map(|(id, version)| id | u64::from(version) << ID_BITS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_holds_the_last_version_of_each_key() {
        let rows = |change: &Change| Digest::of_batches(&change.batches(Shape::Narrow).unwrap());
        let (load, update) = (Change::of_all(1, Keys::even(3)), Change::of_one(2, 4));
        let mut model = Model::new(Shape::Narrow);
        model.apply(Way::Write, &load);
        assert_eq!(model.digest().unwrap(), rows(&load).unwrap());

        model.apply(Way::Delete, &Change::of_all(3, Keys::even(2)));
        model.apply(Way::Update, &Change::of_one(4, 0));
        assert_ne!(model.digest().unwrap(), rows(&update).unwrap());
        model.apply(Way::Update, &update);
        assert_eq!(model.digest().unwrap(), rows(&update).unwrap());
    }
}
