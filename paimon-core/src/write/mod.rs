//! Turns batches into level-0 files: checking, routing, buffering and flushing.

mod buffer;
mod cross_partition;
mod dynamic;
mod earlier;
mod file_summary;
mod filling;
mod flush;
mod hash_index;
mod homes;
mod input;
mod key_deletes;
mod missing_columns;
mod nested_default;
mod renumber;
mod rolling;
mod router;
mod sift;
mod unchanged;
mod view;
mod writer;
mod written;

pub(crate) use dynamic::PartitionIndex;
pub(crate) use input::{Input, Purpose, default_value, write_projection};
pub(crate) use renumber::renumber;
pub(crate) use rolling::{Destination, Numbering, RollingWriter};
pub(crate) use sift::{Picked, Sieve};
pub use unchanged::Unchanged;
pub(crate) use view::View;
pub(crate) use writer::Writer;
pub(crate) use written::Written;
