//! A DuckDB extension with one table function, `paimon_scan`.
//!
//! `ffi` speaks DuckDB's v2 C API and holds all the `unsafe`; the rest sees plain Rust values.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod expression;
#[allow(unsafe_code)]
mod ffi;
mod filter;
mod scan;
