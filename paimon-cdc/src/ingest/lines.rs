//! Converts a chunk of lines, as far as they are events of the table that is followed.

use std::sync::Arc;

use super::sources::{SourceTables, Verdict};
use crate::events::convert::{Converted, convert};
use crate::events::event::{Format, NamedTable, Parser};
use crate::events::target::Target;

/// What the meaning of a line depends on.
#[derive(Clone)]
pub(super) struct View {
    pub format: Format,
    pub target: Arc<Target>,
    pub sources: SourceTables,
    /// The source table, once an event has named it.
    pub followed: Option<String>,
}

/// The place of an event is where its line starts.
pub(super) struct Lines {
    pub view: Arc<View>,
    pub converted: Converted,
    /// The events of tables that are not taken.
    pub skipped: u64,
    /// The first event to name its source table, at which the conversion has stopped.
    pub first_named: Option<(usize, String)>,
}

pub(super) fn first_line(text: &[u8]) -> &[u8] {
    memchr::memchr(b'\n', text).map_or(text, |end| &text[..=end])
}

impl Lines {
    pub(super) fn of(text: &[u8], view: Arc<View>) -> Self {
        let (mut parser, mut end) = (Parser::new(view.format), 0);
        let (mut skipped, mut first_named) = (0, None);
        // The last source table that was judged, and whether it is taken.
        let mut judged = (NamedTable::default(), true);
        let events = std::iter::from_fn(|| {
            while end < text.len() {
                let (start, line) = (end, first_line(&text[end..]));
                end += line.len();
                let event = match parser.event(line) {
                    Ok(Some(event)) => event,
                    Ok(None) => continue,
                    Err(fault) => return Some((start, Err(fault))),
                };
                if event.table != judged.0 {
                    judged = match view.sources.judge(&event.table, view.followed.as_deref()) {
                        Verdict::Take => (event.table, true),
                        Verdict::Skip => (event.table, false),
                        Verdict::Second(fault) => return Some((start, Err(fault))),
                        Verdict::First(name) => {
                            first_named = Some((start, name));
                            return None;
                        }
                    };
                }
                if judged.1 {
                    return Some((start, Ok(event)));
                }
                skipped += 1;
            }
            None
        });
        let converted = convert(events, view.format, &view.target);
        Self { view, converted, skipped, first_named }
    }
}

impl View {
    /// The first event of a second source table: the number of lines before it, and its fault.
    pub(super) fn second_table(&self, text: &[u8]) -> Option<(u64, anyhow::Error)> {
        let mut parser = Parser::new(self.format);
        (0..).zip(text.split(|byte| *byte == b'\n')).find_map(|(number, line)| {
            let event = parser.event(line).ok()??;
            match self.sources.judge(&event.table, self.followed.as_deref()) {
                Verdict::Second(fault) => Some((number, fault)),
                _ => None,
            }
        })
    }
}
