//! Jobs that rearrange a table's rows, or remove what it no longer needs.

mod automatic;
mod curve;
mod expiry;
mod files;
mod manifests;
mod orphans;
mod partitions;
mod rearrange;
mod retained;
mod sort;
mod tag_expiry;

pub(crate) use automatic::{after_commit, clean_up};
pub(crate) use curve::Curve;
pub(crate) use expiry::{Retention, expire_changelogs, expire_snapshots};
pub(crate) use manifests::compact_manifests;
pub(crate) use orphans::remove_orphans;
pub(crate) use partitions::expire_partitions;
pub(crate) use rearrange::rescale;
pub(crate) use retained::delete_unreferenced;
pub(crate) use sort::sort;
pub(crate) use tag_expiry::expire_tags;
