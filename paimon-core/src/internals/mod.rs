//! What the project's own benchmarks and fuzzers reach. Not a stable interface.

pub mod decoders;
pub mod kernels;
pub mod parsers;
