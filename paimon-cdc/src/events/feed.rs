//! Gives converted events to the lake, and finds those that their table refuses.

use anyhow::Result;
use arrow::compute::concat;

use super::convert::Span;
use crate::sync::{Changes, Lake, TableId};

/// Debezium tells of a changed key by a delete and an insert at one place in the log. The insert's
/// unchanged values are then those of the old key, and a batch may end between the two.
#[derive(Default)]
pub(crate) struct Feed {
    /// The last event was this delete, at this place.
    last_delete: Option<(Changes, u64)>,
}

impl Feed {
    /// `refuse` gets the place and the fault of each bad event, and says whether to go on.
    pub(crate) async fn write(
        &mut self,
        lake: &mut Lake,
        id: TableId,
        rows: &Changes,
        events: &[Span],
        mut refuse: impl FnMut(usize, anyhow::Error) -> Result<bool> + Send,
    ) -> Result<()> {
        // Halves what is refused, the first half on top.
        let mut stretches =
            Vec::from_iter(std::iter::once(0..events.len()).filter(|it| !it.is_empty()));
        while let Some(stretch) = stretches.pop() {
            let first_row = stretch.start.checked_sub(1).map_or(0, |before| events[before].row_end);
            let some = &events[stretch.clone()];
            match self.attempt(lake, id, rows, first_row, some).await? {
                Ok(()) => {}
                Err(_) if some.len() > 1 => {
                    let middle = stretch.start + some.len() / 2;
                    stretches.extend([middle..stretch.end, stretch.start..middle]);
                }
                Err(fault) => {
                    if !refuse(events[stretch.start].place, fault)? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    async fn attempt(
        &mut self,
        lake: &mut Lake,
        id: TableId,
        all: &Changes,
        first_row: usize,
        events: &[Span],
    ) -> Result<Result<()>> {
        let Some(last) = events.last() else { return Ok(Ok(())) };
        let deleted_at = |event: &Span| event.log_position.filter(|_| event.is_delete);
        let mut rows = all.slice(first_row..last.row_end);
        let before = self.last_delete.as_ref().filter(|_| !rows.unchanged.is_empty());
        let joined = before.and_then(|(delete, place)| Some((joined(delete, &rows)?, *place)));
        let (lent, place_before) = (usize::from(joined.is_some()), joined.as_ref().map(|it| it.1));
        if let Some((joined, _)) = joined {
            rows = joined;
        }
        for value in &mut rows.unchanged {
            let event = events.partition_point(|it| it.row_end + lent <= value.row + first_row);
            let previous = event.checked_sub(1).map(|previous| &events[previous]);
            let deleted = previous.map_or(place_before, deleted_at);
            if deleted.is_some() && deleted == events[event].log_position {
                value.key_row = previous.map_or(0, |it| it.row_end - first_row) + lent - 1;
            }
        }
        let outcome = lake.offer(id, rows, lent).await?;
        if outcome.is_ok() {
            let row = || all.slice(last.row_end - 1..last.row_end);
            self.last_delete = deleted_at(last).map(|place| (row(), place));
        }
        Ok(outcome)
    }
}

/// `None` if the table has changed in between.
fn joined(delete: &Changes, rows: &Changes) -> Option<Changes> {
    let pairs = delete.columns.iter().zip(&rows.columns);
    let columns: Vec<_> = pairs.map(|(a, b)| concat(&[a, b]).ok()).collect::<Option<_>>()?;
    let mut unchanged = rows.unchanged.clone();
    unchanged.iter_mut().for_each(|it| (it.row, it.key_row) = (it.row + 1, it.key_row + 1));
    let kinds = [&delete.kinds[..], &rows.kinds].concat();
    let times = [&delete.times[..], &rows.times].concat();
    (columns.len() == rows.columns.len()).then_some(Changes { columns, kinds, times, unchanged })
}
