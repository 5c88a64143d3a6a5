//! Publishes changes as snapshots. Commits win in snapshot order.

mod attempt;
mod guard;
mod manifest_merge;
mod message;
mod placement;
mod removal;
mod rows;
mod standing;
mod stopping;

pub(crate) use attempt::{Author, Change, Proposal, commit};
pub(crate) use guard::Guard;
pub use message::CommitMessage;
pub(crate) use removal::{Removal, Touched};
pub(crate) use rows::{Replace, RowsCommit};
pub use stopping::unless_stopped;
pub(crate) use stopping::{even_if_dropped, finishing};
