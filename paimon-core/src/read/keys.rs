//! Some keys that are looked for among many rows.

use std::hash::BuildHasher;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::error::Result;
use crate::metadata::Context;
use crate::predicate::Filter;
use crate::types::Datum;
use crate::types::binary_row::BinaryRows;
use crate::types::columns::Batch;

/// With more keys, the leading column alone decides which pages are read.
const FEW_KEYS: usize = 1024;

/// A key's rank is the first row of `batch` that has it.
pub(crate) struct Keys {
    /// The table's columns that `batch` has. They include those that files are sorted by.
    pub columns: Vec<usize>,
    pub batch: Batch,
    /// The rank of each row.
    pub ranks: Vec<u32>,
    encoded: BinaryRows,
    table: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl Keys {
    pub(crate) fn new(columns: &[usize], batch: Batch) -> Result<Self> {
        let encoded = BinaryRows::encode(&batch.columns, batch.rows)?;
        let (hasher, mut table) =
            (DefaultHashBuilder::default(), HashTable::with_capacity(batch.rows));
        let hash = |row: &u32| hasher.hash_one(encoded.row(*row as usize));
        let rank = |row: u32| {
            let is_same = |other: &u32| encoded.row(*other as usize) == encoded.row(row as usize);
            *table.entry(hash(&row), is_same, hash).or_insert(row).get()
        };
        let ranks = (0..batch.rows as u32).map(rank).collect();
        Ok(Self { columns: columns.to_vec(), batch, ranks, encoded, table, hasher })
    }

    /// Those with these ranks, each once.
    pub(crate) fn only(&self, mut ranks: Vec<u32>) -> Result<Self> {
        ranks.sort_unstable();
        ranks.dedup();
        Self::new(&self.columns, self.batch.take(ranks)?)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.batch.rows == 0
    }

    /// For each row of `arrays`, which are the keys' columns, the rank of its key.
    pub(crate) fn find(&self, arrays: &[ArrayRef], rows: usize) -> Result<Vec<Option<u32>>> {
        let encoded = BinaryRows::encode(arrays, rows)?;
        let rank = |row: usize| {
            let key = encoded.row(row);
            let is_same = |rank: &u32| self.encoded.row(*rank as usize) == key;
            self.table.find(self.hasher.hash_one(key), is_same).copied()
        };
        Ok((0..rows).map(rank).collect())
    }

    pub(crate) fn contain(&self, arrays: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        Ok(self.find(arrays, rows)?.iter().map(Option::is_some).collect())
    }

    /// The arrays of some table columns, if it has them all.
    pub(crate) fn select(&self, columns: &[usize]) -> Option<Vec<ArrayRef>> {
        let array = |column: &usize| {
            Some(self.batch.columns[self.columns.iter().position(|own| own == column)?].clone())
        };
        columns.iter().map(array).collect()
    }

    /// Holds at least for these keys, and tests only columns that files are sorted by.
    pub(crate) fn hint(&self, context: &Context) -> Filter {
        let tested = if self.batch.rows <= FEW_KEYS { usize::MAX } else { 1 };
        self.filter_on(context.layout.keys.iter().take(tested))
    }

    /// Holds at least for the partitions that can have these keys.
    pub(crate) fn partition_filter(&self, context: &Context) -> Filter {
        self.filter_on(context.layout.partition.iter())
    }

    fn filter_on<'a>(&self, columns: impl Iterator<Item = &'a usize>) -> Filter {
        let test = |column: &usize| {
            let array = self.select(&[*column])?.pop().filter(|array| array.null_count() == 0)?;
            Some(Filter::one_of(*column, (0..array.len()).map(|row| Datum::at(&array, row))))
        };
        Filter::all(columns.filter_map(test))
    }
}

impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} keys", self.table.len())
    }
}
