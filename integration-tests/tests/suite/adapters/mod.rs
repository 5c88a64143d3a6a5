//! What is particular to the Polars and DuckDB adapters: pushdown, order, arguments and errors.

mod duckdb;
mod fixtures;
mod on_s3;
mod polars;
