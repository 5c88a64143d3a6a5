//! What an event says, in either format. All of it borrows from the event's line.

use anyhow::{Result, anyhow};
use paimon_core::TypeKind;
use paimon_core::foreign::{Members, json_fault};

use super::decode::Encoding;
use super::sources::SourceTable;

/// What events look like. Each is one line of JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Debezium's envelopes, with or without their schema.
    DebeziumJson,
    /// Canal's flat messages.
    CanalJson,
}

/// A message that changes rows.
pub(super) struct Event<'a> {
    pub table: SourceTable<'a>,
    pub connector: Connector,
    /// Its place in the source's log.
    pub log_position: Option<u64>,
    /// The JSON that gives the columns' types. It seldom differs from the previous event's.
    pub types: Option<&'a str>,
    /// The JSON that names the primary key.
    pub key: Option<&'a str>,
    /// A fault here does not matter if the table is skipped.
    pub changes: Result<Vec<Change<'a>>>,
}

/// How much of a deleted row the source tells.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Connector {
    LogsWholeRows,
    /// By default, only the key.
    Postgres,
    #[default]
    Other,
}

pub(super) enum Change<'a> {
    Insert(Members<'a>),
    /// The old row, if the source sends it, and the new one.
    Update(Option<Members<'a>>, Members<'a>),
    Delete(Members<'a>),
}

/// A column of the source.
pub(super) struct Declared {
    pub name: String,
    pub kind: TypeKind,
    pub encoding: Encoding,
    /// As JSON.
    pub default: Option<String>,
}

pub(super) fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => anyhow!("it is not an event of this --format: {}", json_fault(&error)),
        false => anyhow!("it is not one JSON object: {}", json_fault(&error)),
    })
}

pub(super) fn utf8(line: &[u8]) -> Result<&str> {
    str::from_utf8(line).map_err(|_| anyhow!("it is not UTF-8"))
}

/// A stream may mix the shards of a table, so emptying one must not empty them all.
pub(super) fn truncation() -> anyhow::Error {
    anyhow!(
        "a TRUNCATE of the source is not applied; run TRUNCATE TABLE, and pass it with --rejects"
    )
}

pub(super) fn decimal(precision: u32, scale: u32) -> TypeKind {
    match (u8::try_from(precision.max(scale)), u8::try_from(scale)) {
        (Ok(precision @ 1..=38), Ok(scale)) => TypeKind::Decimal(precision, scale),
        _ => TypeKind::STRING,
    }
}
