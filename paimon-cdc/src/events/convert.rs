//! Turns the events of one table into rows in its types.

use std::sync::Arc;

use anyhow::Result;
use paimon_core::foreign::Column;
use paimon_core::{RowKind, Unchanged};

use super::event::{Event, Format};
use super::reader::Reader;
use super::target::{Growth, Target};
use crate::sync::Changes;

pub(crate) struct Converted {
    /// The table that it was converted for.
    pub target: Arc<Target>,
    /// With the columns that events fill.
    pub rows: Result<Changes>,
    /// The events that gave rows.
    pub events: Vec<Span>,
    /// The place of the event after them, and why that was not converted.
    pub obstacle: Option<(usize, Obstacle)>,
}

pub(crate) struct Span {
    /// What the caller knows the event by.
    pub place: usize,
    pub row_end: usize,
    /// Its place in the source's log, which the two events of a changed key share.
    pub log_position: Option<u64>,
    pub is_delete: bool,
}

pub(crate) enum Obstacle {
    Bad(anyhow::Error),
    /// With the primary key, if the event names it.
    Grows(Growth, Vec<String>),
    Truncates,
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::Bad(error)
    }
}

/// Takes events, each with its place, up to the first obstacle.
pub(crate) fn convert<'a>(
    input: impl Iterator<Item = (usize, Result<Event<'a>>)>,
    format: Format,
    target: &'a Arc<Target>,
) -> Converted {
    let (fields, filled) = (&target.schema.fields, &target.filled);
    let mut columns = Vec::from_iter(filled.iter().map(|at| Column::new(&fields[*at].data_type)));
    let mut reader = Reader::new(format, target);
    let (mut rows, mut events, mut obstacle) = (Changes::default(), Vec::new(), None);
    for (place, event) in input {
        let (log_position, time) =
            event.as_ref().map_or((None, None), |it| (it.log_position, it.time));
        if let Err(found) = event.map_err(Obstacle::Bad).and_then(|event| reader.read(event)) {
            obstacle = Some((place, found));
            break;
        }
        let Some(last) = reader.kinds.last() else { continue };
        for row in reader.values.chunks_exact(fields.len()) {
            columns.iter_mut().zip(filled).for_each(|(column, at)| column.push(&row[*at]));
        }
        let first = rows.kinds.len();
        rows.unchanged.extend(reader.unchanged.iter().map(|value| Unchanged {
            row: first + value.row,
            key_row: first + value.key_row,
            column: filled.partition_point(|at| *at < value.column),
        }));
        rows.kinds.extend(reader.kinds.iter().map(|kind| *kind as i8));
        if let Some(time) = time {
            rows.times.resize(rows.kinds.len(), time);
        }
        let (row_end, is_delete) = (rows.kinds.len(), *last == RowKind::Delete);
        events.push(Span { place, row_end, log_position, is_delete });
    }
    let columns = columns.iter_mut().map(|column| Ok(column.finish()?)).collect::<Result<_>>();
    let rows = columns.map(|columns| Changes { columns, ..rows });
    Converted { target: target.clone(), rows, events, obstacle }
}
