//! What an event says, in any format. All of it borrows from the event's line.

use anyhow::{Result, anyhow};
use paimon_core::TypeKind;
use paimon_core::foreign::{Members, Text, json_fault};
use serde_json::value::RawValue;

use super::decode::Encoding;
use super::{canal, debezium, maxwell};
use crate::sync::{SourceName, TypeMapping};

/// What events look like. Each is one line of JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Debezium's envelopes, with or without their schema.
    DebeziumJson,
    /// Canal's flat messages.
    CanalJson,
    /// Maxwell's rows.
    MaxwellJson,
}

/// How many schemas a parser looks for at the start of an event.
const KNOWN_SCHEMAS: usize = 32;

pub(crate) struct Parser<'a> {
    format: Format,
    /// Those of the last events, the newest first. A schema is most of its event, and one that is
    /// known need not be parsed again.
    schemas: Vec<&'a str>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(format: Format) -> Self {
        Self { format, schemas: Vec::new() }
    }

    /// `None` if it says nothing of rows or transactions.
    pub(crate) fn event(&mut self, text: &'a [u8]) -> Result<Option<Event<'a>>> {
        // Files that were joined have a byte-order mark in the middle.
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
        match self.format {
            _ if text.is_empty() => Ok(None),
            Format::CanalJson => canal::event(text),
            Format::MaxwellJson => maxwell::event(text),
            Format::DebeziumJson => {
                let event = debezium::event(text, &self.schemas)?;
                if let Some(schema) = event.as_ref().and_then(|event| event.types) {
                    self.remember(schema);
                }
                Ok(event)
            }
        }
    }

    fn remember(&mut self, schema: &'a str) {
        match self.schemas.iter().position(|known| std::ptr::eq(*known, schema)) {
            Some(at) => self.schemas[..=at].rotate_right(1),
            None => {
                self.schemas.truncate(KNOWN_SCHEMAS - 1);
                self.schemas.insert(0, schema);
            }
        }
    }
}

/// The database, schema and table that an event names, each as JSON.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct NamedTable<'a>(pub [Option<&'a str>; 3]);

impl NamedTable<'_> {
    pub(crate) fn name(&self) -> Option<SourceName> {
        let [database, schema, table] = self.0.map(|json| Some(Text::of(json?)?.into_owned()));
        let schema = schema.filter(|schema| !schema.is_empty());
        Some(SourceName { database: database.unwrap_or_default(), schema, table: table? })
    }
}

/// What an event says of the source's transaction. Each id is JSON.
#[derive(Clone, Copy)]
pub(crate) enum Transaction<'a> {
    Begins(&'a str),
    /// The end of this one will tell how many events it has.
    Has(&'a str),
    /// With those numbers by table.
    Ends(&'a str, &'a str),
    /// Each of its events tells whether it is the last.
    Row {
        id: &'a str,
        is_last: bool,
    },
}

/// A message that changes rows, or marks a transaction.
pub(crate) struct Event<'a> {
    pub table: NamedTable<'a>,
    pub connector: Connector,
    /// Its place in the source's log.
    pub log_position: Option<u64>,
    /// When the source made the change, in milliseconds.
    pub time: Option<i64>,
    /// Grows from each event of its producer to the next, as JSON.
    pub order: Option<&'a str>,
    pub transaction: Option<Transaction<'a>>,
    /// The JSON that gives the columns' types. It seldom differs from the previous event's.
    pub types: Option<&'a str>,
    /// The JSON that names the primary key.
    pub key: Option<&'a str>,
    /// A fault here does not matter if the table is skipped.
    pub changes: Result<Vec<Change<'a>>>,
}

impl Default for Event<'_> {
    fn default() -> Self {
        Self {
            table: NamedTable::default(),
            connector: Connector::default(),
            log_position: None,
            time: None,
            order: None,
            transaction: None,
            types: None,
            key: None,
            changes: Ok(Vec::new()),
        }
    }
}

impl Event<'_> {
    pub(crate) fn first_change(&self) -> Option<&Change<'_>> {
        self.changes.as_ref().ok()?.first()
    }
}

/// How much of a deleted row the source tells.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Connector {
    LogsWholeRows,
    /// By default, only the key.
    Postgres,
    #[default]
    Other,
}

pub(crate) enum Change<'a> {
    Insert(Members<'a>),
    /// The old row, if the source sends it, and the new one.
    Update(Option<Members<'a>>, Members<'a>),
    Delete(Members<'a>),
    Truncate,
}

/// A column of the source.
pub(super) struct Declared {
    pub name: String,
    pub kind: TypeKind,
    pub encoding: Encoding,
    /// As JSON.
    pub default: Option<String>,
}

pub(super) fn declared(
    format: Format,
    types: &str,
    mappings: &[TypeMapping],
) -> Result<Vec<Declared>> {
    match format {
        Format::CanalJson => canal::columns(types, mappings),
        _ => debezium::columns(types),
    }
}

pub(crate) fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => anyhow!("it is not an event of this --format: {}", json_fault(&error)),
        false => anyhow!("it is not one JSON object: {}", json_fault(&error)),
    })
}

pub(super) fn utf8(line: &[u8]) -> Result<&str> {
    str::from_utf8(line).map_err(|_| anyhow!("it is not UTF-8"))
}

pub(super) fn number<T: std::str::FromStr>(json: Option<&RawValue>) -> Option<T> {
    json?.get().parse().ok()
}

/// The old row of an update, of which `old` has the columns that changed.
pub(super) fn overlaid<'a>(row: &Members<'a>, Members(old): Members<'a>) -> Members<'a> {
    let value = |member: &_| {
        let (name, _): &(_, _) = member;
        old.iter().find(|(changed, _)| changed == name).unwrap_or(member).clone()
    };
    Members(row.0.iter().map(value).collect())
}

pub(super) fn decimal(precision: u32, scale: u32) -> TypeKind {
    match (u8::try_from(precision.max(scale)), u8::try_from(scale)) {
        (Ok(precision @ 1..=38), Ok(scale)) => TypeKind::Decimal(precision, scale),
        _ => TypeKind::STRING,
    }
}
