//! Turns lines of events into one batch in the table's types.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, Int8Array, RecordBatch};
use paimon_core::foreign::Column;
use paimon_core::{RowKind, Unchanged};

use super::event::Format;
use super::reader::Reader;
use super::sources::Verdict;
use super::target::{Growth, Target};

pub(super) struct Converted {
    /// The table that it was converted for.
    pub target: Arc<Target>,
    pub rows: Result<Option<RecordBatch>>,
    /// The events that gave rows.
    pub events: Vec<Span>,
    /// The values that the source left out of the rows, in order.
    pub unchanged: Vec<Unchanged>,
    /// The events of tables that are not taken.
    pub skipped: u64,
    /// The length of the lines that were converted.
    pub length: usize,
    /// What is the matter with the line after them.
    pub obstacle: Option<Obstacle>,
}

/// Where an event ends, in the text and in the rows.
pub(super) struct Span {
    pub line_end: usize,
    pub row_end: usize,
    /// Its place in the source's log, which the two events of a changed key share.
    pub log_position: Option<u64>,
    pub is_delete: bool,
}

pub(super) enum Obstacle {
    Bad(anyhow::Error),
    /// With the primary key, if the event names it.
    Grows(Growth, Vec<String>),
    /// It is the first event to name its source table.
    NamesItsTable(String),
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::Bad(error)
    }
}

pub(super) fn first_line(text: &[u8]) -> &[u8] {
    memchr::memchr(b'\n', text).map_or(text, |end| &text[..=end])
}

/// Files that were joined have a byte-order mark in the middle.
fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

pub(super) fn convert(text: &[u8], format: Format, target: &Arc<Target>) -> Converted {
    let fields = &target.schema.fields;
    let mut columns: Vec<_> = fields.iter().map(|field| Column::new(&field.data_type)).collect();
    let mut reader = Reader::new(format, target);
    let (mut kinds, mut events, mut unchanged) = (Vec::new(), Vec::new(), Vec::new());
    let (mut length, mut obstacle) = (0, None);
    while length < text.len() {
        let line = first_line(&text[length..]);
        if let Err(found) = reader.read(trimmed(line)) {
            obstacle = Some(found);
            break;
        }
        length += line.len();
        for (value, index) in reader.values.iter().zip((0..columns.len()).cycle()) {
            columns[index].push(value);
        }
        unchanged.extend(reader.unchanged.iter().map(|value| shifted(value, kinds.len())));
        kinds.extend(reader.kinds.iter().map(|kind| *kind as i8));
        events.extend(reader.kinds.last().map(|last| Span {
            line_end: length,
            row_end: kinds.len(),
            log_position: reader.log_position,
            is_delete: *last == RowKind::Delete,
        }));
    }
    let rows = (!kinds.is_empty()).then(|| {
        let kinds: ArrayRef = Arc::new(Int8Array::from(kinds));
        let arrays = fields
            .iter()
            .zip(&mut columns)
            .map(|(field, column)| Ok((&*field.name, column.finish()?)));
        let arrays = arrays.chain([Ok((RowKind::COLUMN, kinds))]).collect::<Result<Vec<_>>>()?;
        Ok(RecordBatch::try_from_iter(arrays)?)
    });
    let (target, rows, skipped) = (target.clone(), rows.transpose(), reader.skipped);
    Converted { target, rows, events, unchanged, skipped, length, obstacle }
}

/// The same value, with `rows` more rows before it.
pub(super) fn shifted(value: &Unchanged, rows: usize) -> Unchanged {
    Unchanged { row: value.row + rows, key_row: value.key_row + rows, ..*value }
}

/// The first event of a second source table: the number of lines before it, and its fault.
pub(super) fn second_table(
    text: &[u8],
    format: Format,
    target: &Target,
) -> Option<(u64, anyhow::Error)> {
    let reader = Reader::new(format, target);
    (0..).zip(text.split(|byte| *byte == b'\n')).find_map(|(number, line)| {
        let event = reader.event(trimmed(line)).ok()??;
        match target.sources.judge(&event.table, target.followed.as_deref()) {
            Verdict::Second(fault) => Some((number, fault)),
            _ => None,
        }
    })
}
