//! Key sorting and merging, and the merge engines.

mod fold;
mod gather;
pub(crate) mod kernels;
mod keys;
mod merger;
mod projection;

pub use fold::{Accumulation, Deletion, MergeRules};
pub(crate) use fold::{Folder, check_delete, check_update, check_updated_rows, rows_to_delete};
pub(crate) use gather::gather;
pub(crate) use kernels::{KeyGroups, RowRef};
pub(crate) use merger::Merger;
pub(crate) use projection::{Column, Projection, is_addition};
