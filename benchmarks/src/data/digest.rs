//! A checksum of a set of rows, in any order. `BenchReads.java` computes the same.

use std::iter::Sum;

use anyhow::Result;
use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use serde::{Deserialize, Serialize};

const NULL: i64 = i64::MIN;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(crate) rows: u64,
    hash: i64,
}

impl Digest {
    pub(crate) fn of_batch(batch: &RecordBatch) -> Result<Self> {
        let mut hashes = vec![0; batch.num_rows()];
        for column in batch.columns() {
            Self::add_column(&mut hashes, column)?;
        }
        Ok(Self::of_rows(&hashes))
    }

    pub(crate) fn of_batches(batches: &[RecordBatch]) -> Result<Self> {
        batches.iter().map(Self::of_batch).sum()
    }

    pub(super) fn of_rows(hashes: &[i64]) -> Self {
        hashes.iter().map(|&hash| Self { rows: 1, hash }).sum()
    }

    /// Folds a column into the hashes of its rows.
    pub(super) fn add_column(hashes: &mut [i64], column: &dyn Array) -> Result<()> {
        match column.data_type() {
            DataType::Utf8View => {
                let hash = |text: &str| {
                    text.bytes()
                        .fold(1_i64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
                };
                add(hashes, column.as_string_view().iter().map(|text| text.map(hash)));
            }
            DataType::Float64 => {
                let values = column.as_primitive::<Float64Type>().iter();
                add(hashes, values.map(|value| Some(value?.to_bits() as i64)));
            }
            _ => add(hashes, cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().iter()),
        }
        Ok(())
    }
}

fn add(hashes: &mut [i64], values: impl Iterator<Item = Option<i64>>) {
    for (hash, value) in hashes.iter_mut().zip(values) {
        *hash = hash
            .wrapping_add(value.unwrap_or(NULL))
            .wrapping_mul(0x2545_F491_4F6C_DD1D)
            .rotate_left(29);
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            rows: sum.rows + part.rows,
            hash: sum.hash.wrapping_add(part.hash),
        })
    }
}
