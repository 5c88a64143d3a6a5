//! Applies Debezium's and Canal's change events to an Apache Paimon table: see [`Ingest`].
//!
//! `input` cuts the stream into chunks of whole lines. On every core, `convert` turns a chunk into
//! one batch in the table's types, and stops at an event that is bad or needs the table changed.
//! `sink` takes the chunks in order, deals with such events, and commits rows and position together.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod events;
mod ingest;
mod kafka;
mod mysql;
mod pattern;
mod postgres;
#[allow(dead_code, unused_imports)]
mod sync;
#[allow(dead_code)]
mod tls;

use std::io;

pub use events::event::Format;
pub use ingest::{Ingest, IngestRequest, Input, SourceTables, Summary};
use paimon_core::{Error, ErrorKind};
pub use paimon_files::TableDefinition;
pub use pattern::TablePattern;
pub use sync::{ComputedColumn, CopyProgress, SyncJob, SyncProgress, SyncRequest, TypeMapping};

/// What neither core nor the system has failed at is a fault of the events or of the request.
fn into_core(error: anyhow::Error) -> Error {
    let kind = match (error.downcast_ref::<Error>(), error.downcast_ref().map(io::Error::kind)) {
        (Some(cause), _) => cause.kind(),
        (_, Some(io::ErrorKind::NotFound)) => ErrorKind::NotFound,
        (_, Some(_)) => ErrorKind::Storage,
        (None, None) => ErrorKind::InvalidInput,
    };
    Error::new(kind, format!("{error:#}"))
}
