//! The shape of one bucket's LSM tree, and what to compact in it.
//!
//! Each level-0 file is a sorted run of its own. Each higher level is one sorted run: its files
//! have disjoint key ranges. For any key, a lower level holds the newer record.

mod append;
mod levels;
mod universal;

use std::sync::Arc;

pub(crate) use append::{AppendPolicy, pick_append_groups};
pub(crate) use levels::{Levels, longest_run, needs_sequence_numbers, sections};
pub(crate) use universal::{Pick, RAISED_FILE_BYTES, Universal};

use crate::spec::{DataFile, DeletionRange};
use crate::types::Datum;

/// A live data file, with what reading it takes.
#[derive(Debug, Clone, Default)]
pub(crate) struct TreeFile {
    pub meta: Arc<DataFile>,
    /// Both keys are empty in an append table.
    pub min_key: Vec<Datum>,
    pub max_key: Vec<Datum>,
    pub deletions: Option<Arc<Deletions>>,
}

/// Where a data file's deletion vector is.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Deletions {
    pub index_path: String,
    pub index_size: u64,
    pub range: DeletionRange,
}

impl TreeFile {
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.min_key <= other.max_key && other.min_key <= self.max_key
    }

    /// The rows that its deletion vector hides, if the index says.
    pub(crate) fn hidden_rows(&self) -> Option<u64> {
        self.deletions.as_ref().map_or(Some(0), |deletions| deletions.range.cardinality)
    }
}

pub(crate) fn total_size<'a>(files: impl IntoIterator<Item = &'a TreeFile>) -> u64 {
    files.into_iter().map(|file| file.meta.size).fold(0, u64::saturating_add)
}

#[cfg(test)]
pub(crate) fn test_file(
    level: i32,
    keys: (i128, i128),
    sequences: (i64, i64),
    size: u64,
) -> TreeFile {
    let (min_sequence, max_sequence) = sequences;
    let name = format!("{level}:{}", keys.0);
    let meta =
        DataFile { name, level, size, rows: 1, min_sequence, max_sequence, ..Default::default() };
    let meta = DataFile { delete_rows: Some(0), ..meta };
    let key = |key| vec![Datum::Int(key)];
    TreeFile { meta: Arc::new(meta), min_key: key(keys.0), max_key: key(keys.1), deletions: None }
}
