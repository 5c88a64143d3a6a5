//! Turns batches into level-0 files: checking, routing, buffering and flushing.

mod buffer;
mod cross_partition;
mod dynamic;
mod earlier;
mod file_summary;
mod flush;
mod hash_index;
mod input;
mod key_deletes;
mod missing_columns;
mod probe;
mod renumber;
mod rolling;
mod router;
mod unchanged;
mod view;
mod writer;

pub(crate) use cross_partition::find_keys;
pub(crate) use dynamic::{hash_entries, read_partition_index};
pub(crate) use input::{Input, Purpose, default_value, write_projection};
pub(crate) use missing_columns::refuse_erasure;
pub(crate) use renumber::renumber;
pub(crate) use rolling::{Destination, Numbering, RollingWriter};
pub use unchanged::Unchanged;
pub(crate) use view::View;
pub(crate) use writer::{Writer, Written};
