//! Keeps Apache Paimon tables in step with a source of changes.
//!
//! [`SyncJob`] follows PostgreSQL, MySQL or Kafka, and [`Ingest`] applies a file of events. All are
//! sources of the one pipeline in `sync`.

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod events;
mod ingest;
mod kafka;
mod mysql;
mod pattern;
mod postgres;
mod sync;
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
