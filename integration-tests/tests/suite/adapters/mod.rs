//! What is particular to the adapters: pushdown, order, types, arguments and errors.

mod duckdb;
mod fixtures;
mod manual;
mod on_s3;
mod polars;
mod polars_writes;
mod predicates;
mod session;
mod types;
