//! Streaming reads: a table's changes, snapshot after snapshot.

mod checkpoint;
mod follower;
mod rows;
mod start;

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
pub use checkpoint::Checkpoint;
pub(crate) use follower::follow;

use crate::predicate::Predicate;
use crate::runtime::Patience;

/// What to follow. Start from `StreamRequest::default()`, which gives the rows and then all changes.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StreamRequest {
    /// The columns to return after the kind. By default all, including those that are added later.
    pub columns: Option<Vec<String>>,
    /// Applied to each change on its own.
    pub filter: Option<Predicate>,
    /// Options for this stream alone, such as `scan.mode` and `consumer-id`.
    pub options: BTreeMap<String, String>,
    /// How the changes of a table with a primary key are told.
    pub form: ChangeForm,
    /// Whether the stream and its checkpoints wait when storage fails. No change then comes twice.
    pub patience: Patience,
    /// A [`Checkpoint::position`] to go on from, whatever the options and the consumer say.
    pub resume: Option<String>,
}

/// How a stream tells the changes of a table with a primary key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeForm {
    /// As the changelog producer left them. With `none`, an update has no `-U`.
    #[default]
    AsWritten,
    /// With `none` too, each change has the whole old row, so that a filter can follow it. This
    /// costs a lookup of the changed keys.
    Complete,
    /// Complete, with a snapshot's retractions before its additions, for a sink that has another
    /// key. The `input` producer may change a key twice in one snapshot, so it keeps its order.
    RetractionsFirst,
}

/// An item of [`Table::stream`](crate::Table::stream).
#[derive(Debug, Clone)]
pub enum StreamEvent {
    /// Changed rows, whose first column is [`RowKind::COLUMN`](crate::RowKind::COLUMN) as text.
    /// Those of one bucket come in order.
    Changes(RecordBatch),
    /// Follows the last changes of each snapshot, and each look that found nothing new.
    Checkpoint(Checkpoint),
}
