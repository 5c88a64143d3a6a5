//! Publishes changes as snapshots. Commits win in snapshot order.

mod attempt;
mod guard;
mod hash_merge;
mod manifest_merge;
mod message;
mod net;
mod placement;
mod removal;
mod rivals;
mod rows;
mod sequences;
mod standing;
mod stopping;
mod turn;

pub(crate) use attempt::{Author, Change, Proposal, commit, commit_in_turn, rehearse, timeout};
pub(crate) use guard::{Clash, Guard};
pub use message::CommitMessage;
pub(crate) use net::Net;
pub(crate) use removal::{Removal, Touched};
pub(crate) use rivals::{Rivals, unless_expired};
pub(crate) use rows::{Outcome, Replace, RowsCommit};
pub(crate) use stopping::even_if_dropped;
pub(crate) use turn::{Stopwatch, Turn};
