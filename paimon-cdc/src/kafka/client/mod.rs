//! The few requests of Kafka's protocol that reading needs, for brokers from 2.1 on.
//!
//! The Rust clients that need no C library return the records of aborted transactions, hide the
//! offsets of control records and do not know topic ids. Exactly once needs all three.

mod batches;
mod cluster;
mod connection;
mod fetch;
mod sasl;
mod wire;

pub(super) use batches::{Batch, Record};
pub(super) use cluster::{Cluster, Moment, Partition, Topic};
pub(super) use connection::Access;
pub(super) use fetch::{Fetched, Wanted};
pub(super) use sasl::Login;
