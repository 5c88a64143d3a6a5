//! Apache Paimon tables without a JVM.
//!
//! Open a [`Table`] from a path or through a [`Catalog`], write Arrow batches to it with
//! [`Table::begin_write`], and read them back with [`Table::scan`]. Every future here runs on any
//! executor, or under [`block_on`].

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod address;
mod catalog;
mod check;
pub mod cluster;
mod commit;
mod compact;
mod draft;
mod error;
mod folder_table;
pub mod foreign;
mod format;
mod iceberg;
#[cfg(feature = "internals")]
pub mod internals;
mod limits;
mod lsm;
mod maintenance;
mod merge;
mod metadata;
mod options;
mod predicate;
mod procedure;
mod read;
mod runtime;
mod scan;
mod secrets;
#[cfg(test)]
mod simulation;
mod spec;
mod storage;
mod system;
mod table;
mod transaction;
mod types;
mod validate;
mod wire;
mod write;

pub use address::{TableAddress, WriteRequest};
pub use arrow;
pub use catalog::{Catalog, Functions, Identifier, Replacement, View, open_catalog};
pub use commit::CommitMessage;
pub use error::{Error, ErrorKind, Result, suggestion};
pub use folder_table::{FolderFile, TextDialect, files_in};
pub use merge::{Accumulation, Deletion, MergeRules};
pub use metadata::{CompactionRunner, Controls, Pins};
pub use options::{check_option_key, parse_duration, parse_size};
pub use predicate::{Comparison, Predicate};
pub use procedure::{ProcedureSummary, call_procedure, procedure_result, procedures};
pub use read::ScanMetrics;
pub use runtime::{Gate, Patience, block_on, engine_runtime};
pub use scan::stream::{ChangeForm, Checkpoint, StreamEvent, StreamRequest};
pub use scan::{ColumnBounds, EditedRows, Scan, ScanRequest, ScanStatistics, Split, Top};
pub use secrets::{
    MASK, check_location, is_secret_option, masked_location, masked_options, masked_value,
};
pub use storage::{ALLOWED_DIRECTORIES, NewFile};
pub use table::{Mark, Table, Version};
pub use transaction::{CommitSummary, Edit, EditRequest, Finished, Pending, Write, WriteMode};
pub use types::{
    ColumnPosition, DataType, Field, Fit, Literal, RowKind, Schema, SchemaChange, TypeKind,
};
pub use write::Unchanged;
