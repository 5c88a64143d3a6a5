//! Change events as other programs write them, turned into rows in a table's types.
//!
//! A [`Parser`](event::Parser) reads an event. On any core, `convert` turns the events of one table
//! into rows, and stops at one that is bad or needs the table changed. `feed` gives them to the lake.

pub(crate) mod avro;
mod canal;
mod changes;
pub(crate) mod convert;
mod debezium;
mod decode;
pub(crate) mod defaults;
pub(crate) mod event;
pub(crate) mod feed;
pub(crate) mod keys;
mod maxwell;
mod placeholders;
mod reader;
pub(crate) mod rejects;
pub(crate) mod target;
pub(crate) mod varint;
