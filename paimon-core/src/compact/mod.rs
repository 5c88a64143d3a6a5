//! Compaction. It always works on committed files, and lands as a COMPACT snapshot of its own.

mod changelog;
mod compactor;
mod expiry;
mod job;
mod on_demand;
mod policy;
mod publish;
mod rebase;
mod remote;
mod rewrite;
mod running;

pub(crate) use compactor::Compactor;
pub(crate) use job::{Compacted, Job};
pub(crate) use on_demand::{compact, settled};
pub(crate) use policy::Effort;
pub(crate) use remote::run_task;
