//! Drives this project's engines and Java Paimon through one interface, so that tests can compare
//! them. docs/testing.md describes the tests and the format of the cases.

pub mod committer;
pub mod conformance;
pub mod engines;
pub mod scale;
pub mod tools;

mod query;
mod table;
mod value;

pub use query::{Operator, Query};
pub use table::{Action, Change, Definition, Location};
pub use value::{Row, Value, difference};
