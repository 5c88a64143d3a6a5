//! Jobs that rearrange a table's rows, or remove what it no longer needs.

mod analyze;
mod auto_tags;
mod automatic;
mod branching;
mod curve;
mod expiry;
mod fast_forward;
mod files;
mod manifests;
mod orphans;
mod partitions;
mod rearrange;
mod retained;
mod rollback;
mod sort;
mod tag_expiry;
mod tagging;

pub(crate) use analyze::analyze;
pub(crate) use auto_tags::create_due_tags;
pub(crate) use automatic::{after_commit, clean_up};
pub(crate) use branching::{create_branch, delete_branches, rename_branch};
pub(crate) use curve::Curve;
pub(crate) use expiry::{Retention, expire_changelogs, expire_snapshots};
pub(crate) use fast_forward::fast_forward;
pub(crate) use manifests::compact_manifests;
pub(crate) use orphans::remove_orphans;
pub(crate) use partitions::expire_partitions;
pub(crate) use rearrange::rescale;
pub(crate) use retained::delete_unreferenced;
pub(crate) use rollback::roll_back;
pub(crate) use sort::sort;
pub(crate) use tag_expiry::expire_tags;
pub(crate) use tagging::{create_tag, delete_tags, rename_tag, replace_tag, retained_snapshot};
