//! Gives the rows of a chunk the stored values that their events left out.

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use paimon_core::{Unchanged, Write};

use super::convert::{Span, shifted};

/// Debezium tells of a changed key by a delete and an insert at one place in the log. The insert's
/// unchanged values are then those of the old key, and a chunk may end between the two.
#[derive(Default)]
pub(super) struct Filler {
    /// The chunk before ended with this delete, at this place.
    last_delete: Option<(RecordBatch, u64)>,
}

impl Filler {
    /// Also gives the values that the table does not have either.
    pub(super) async fn fill(
        &mut self,
        write: &mut Write,
        rows: RecordBatch,
        events: &[Span],
        values: &[Unchanged],
    ) -> Result<(RecordBatch, Vec<Unchanged>)> {
        let deleted_at = |event: &Span| event.log_position.filter(|_| event.is_delete);
        let last = events.last().and_then(deleted_at);
        let last = last.map(|place| (rows.slice(rows.num_rows() - 1, 1), place));
        let before = std::mem::replace(&mut self.last_delete, last);
        if values.is_empty() {
            return Ok((rows, Vec::new()));
        }
        let before = before.filter(|(row, _)| row.num_columns() == rows.num_columns());
        let joined = before.and_then(|(row, place)| {
            // The nullability of a column follows its values.
            let fields = rows.schema_ref().fields().iter();
            let fields = fields.map(|field| field.as_ref().clone().with_nullable(true));
            let schema = arrow::datatypes::Schema::new(Vec::from_iter(fields)).into();
            Some((concat_batches(&schema, [&row, &rows]).ok()?, place))
        });
        let (extra, place_before) = (usize::from(joined.is_some()), joined.as_ref().map(|it| it.1));
        let with_old_key = |value: &Unchanged| {
            let event = events.partition_point(|event| event.row_end <= value.row);
            let previous = event.checked_sub(1).map(|previous| &events[previous]);
            let deleted = previous.map_or(place_before, deleted_at);
            let mut value = shifted(value, extra);
            if deleted.is_some() && deleted == events[event].log_position {
                value.key_row = previous.map_or(0, |previous| previous.row_end) + extra - 1;
            }
            value
        };
        let values = Vec::from_iter(values.iter().map(with_old_key));
        let all = joined.as_ref().map_or(&rows, |(all, _)| all);
        let (filled, mut unknown) = write.fill_in(all, &values).await?;
        unknown.iter_mut().for_each(|value| value.row -= extra);
        Ok((filled.slice(extra, rows.num_rows()), unknown))
    }
}
