//! Runs jobs on this process's cores, or hands them to a cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::remote::run_by;
use super::{Compacted, Job};
use crate::error::Result;
use crate::lsm::total_size;
use crate::runtime::{cores, in_parallel};

pub(super) async fn run(jobs: Vec<Job>, emits_changelog: bool) -> Result<Vec<Compacted>> {
    match jobs.first().and_then(|job| job.context.controls.compactions.clone()) {
        Some(runner) => run_by(&runner, jobs, emits_changelog).await,
        None => run_here(jobs, emits_changelog).await,
    }
}

pub(super) async fn run_here(jobs: Vec<Job>, emits_changelog: bool) -> Result<Vec<Compacted>> {
    let size = |job: &Job| total_size(&job.bucket.files);
    // Small jobs mostly wait for storage.
    let is_small = jobs.iter().all(|job| size(job) < 1 << 20);
    let (total, finished) = (jobs.iter().map(size).sum::<u64>(), Arc::new(AtomicU64::new(0)));
    let reporting = |job: Job| {
        let (bytes, finished) = (size(&job), finished.clone());
        async move {
            let compacted = job.run(emits_changelog).await?;
            let done = finished.fetch_add(bytes, Ordering::Relaxed) + bytes;
            tracing::debug!(target: "paimon::compaction", done, total, "compacted a bucket");
            Ok(compacted)
        }
    };
    let jobs = jobs.into_iter().map(reporting).collect();
    let done = in_parallel(jobs, if is_small { 16 } else { cores() }).await?;
    Ok(done.into_iter().flatten().collect())
}
