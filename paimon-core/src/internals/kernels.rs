//! The hash, sort and merge kernels, for benchmarks.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;

use crate::error::Result;
use crate::merge::kernels;

/// The bucket hash of each row.
pub fn hash_rows(columns: &[ArrayRef]) -> Result<Vec<i32>> {
    crate::types::hash::hash_rows(columns, columns.first().map_or(0, |column| column.len()))
}

/// The rows in key order.
pub fn sort_order(keys: &[ArrayRef]) -> Result<Vec<u32>> {
    let all = 0..keys.first().map_or(0, |column| column.len());
    let mut order = Vec::from_iter(0..all.end as u32);
    kernels::sort_spans(keys, &mut order, &[all])?;
    Ok(order)
}

/// For sorted runs of keys, oldest first: which rows no newer run replaces.
pub fn survivors(runs: &[Vec<ArrayRef>]) -> Result<Vec<BooleanBuffer>> {
    let beaten_by = kernels::successors(&runs.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    Ok(beaten_by.iter().map(|part| !&part.losers()).collect())
}
