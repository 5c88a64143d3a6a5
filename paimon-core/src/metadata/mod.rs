//! A table's metadata on storage: schemas, the snapshot log, manifests and index files.

pub(crate) mod branches;
pub(crate) mod changelogs;
pub(crate) mod consumers;
mod context;
mod controls;
mod decoded;
mod file_stats;
pub(crate) mod hash_files;
pub(crate) mod history;
pub(crate) mod index;
mod layout;
pub(crate) mod lineage;
mod live;
pub(crate) mod manifests;
mod pins;
pub(crate) mod positions;
mod publisher;
pub(crate) mod schemas;
mod selection;
mod snapshot;
pub(crate) mod snapshots;
pub(crate) mod strays;
pub(crate) mod tags;

pub(crate) use context::{Context, Recipe};
pub use controls::{CompactionRunner, Controls};
pub(crate) use decoded::IndexManifest;
pub(crate) use file_stats::FileStats;
pub(crate) use layout::{BucketMode, Layout};
pub(crate) use live::{LiveBucket, net_entries};
pub use pins::Pins;
pub(crate) use publisher::{BranchChange, FilePublisher, SnapshotPublisher};
pub(crate) use selection::Selection;
pub(crate) use snapshot::Snapshot;
