//! Data file formats. Parquet is the only one.

pub(crate) mod parquet;
mod row_ranges;

pub(crate) use row_ranges::RowRanges;
