//! Compactions that are picked and committed here, and run in other processes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::policy::due;
use super::{Compacted, Effort, Job};
use crate::error::Result;
use crate::metadata::{CompactionRunner, LiveBucket};
use crate::runtime::on_cpu;
use crate::spec::{AvroCodec, BucketId, IndexEntry};
use crate::storage::{Scratch, Storage};
use crate::wire::{self, Blob, TableView, TreeFiles, malformed};

#[derive(Serialize, Deserialize)]
struct Task {
    number: usize,
    table: TableView,
    partition: Blob,
    bucket: i32,
    total_buckets: i32,
    files: TreeFiles,
    is_full: bool,
    emits_changelog: bool,
}

#[derive(Serialize, Deserialize)]
struct Finished {
    number: usize,
    /// The removed, the added and the changelog files.
    files: [Blob; 3],
    vectors: Option<Blob>,
    paths: Vec<String>,
}

pub(super) async fn run_by(
    runner: &CompactionRunner,
    jobs: Vec<Job>,
    emits_changelog: bool,
) -> Result<Vec<Compacted>> {
    let tasks = jobs.iter().enumerate().map(|(number, job)| task(number, job, emits_changelog));
    let tasks = tasks.collect::<Result<_>>()?;
    gather(jobs, runner.run(tasks).await?)
}

fn task(
    number: usize,
    Job { context, bucket, effort, .. }: &Job,
    emits_changelog: bool,
) -> Result<Vec<u8>> {
    wire::encode(&Task {
        number,
        table: TableView::of(context)?,
        partition: Blob::of(&bucket.id.partition),
        bucket: bucket.id.bucket,
        total_buckets: bucket.total_buckets,
        files: TreeFiles::of(bucket.files.iter())?,
        is_full: *effort == Effort::Full,
        emits_changelog,
    })
}

fn gather(jobs: Vec<Job>, results: Vec<Vec<u8>>) -> Result<Vec<Compacted>> {
    if jobs.len() != results.len() {
        return Err(malformed(format_args!("{} tasks gave {} results", jobs.len(), results.len())));
    }
    let (mut jobs, mut done) = (Vec::from_iter(jobs.into_iter().map(Some)), Vec::new());
    for result in results {
        let Some(Finished { number, files, vectors, paths }) = wire::decode(&result)? else {
            continue;
        };
        let job = jobs.get_mut(number).and_then(Option::take);
        let Job { context, bucket, .. } = job.ok_or_else(|| malformed("it is of no task"))?;
        let scratch = Arc::new(Scratch::new(&context.storage));
        paths.into_iter().for_each(|path| drop(scratch.track(path)));
        let [removed, added, changelog] = files.map(|files| files.files());
        let vectors = vectors.map(|vectors| IndexEntry::read_all(vectors.bytes()?)).transpose()?;
        done.push(Compacted {
            bucket,
            scratch,
            removed: removed?,
            added: added?,
            changelog: changelog?,
            vectors,
        });
    }
    Ok(done)
}

/// The other process's part.
pub(crate) async fn run_task(reach: &Storage, task: &[u8]) -> Result<Vec<u8>> {
    let Task { number, table, partition, bucket, total_buckets, files, is_full, emits_changelog } =
        wire::decode(task)?;
    let (context, id) = (table.open(reach)?, BucketId { partition: partition.bytes()?, bucket });
    let (folder, files) = (context.bucket_folder(&id)?.into(), files.restore(&context)?);
    let effort = if is_full { Effort::Full } else { Effort::Minor };
    let compacted = match due(&context, LiveBucket { id, total_buckets, folder, files }, effort) {
        Some(job) => on_cpu(job.run(emits_changelog)).await?,
        None => None,
    };
    let finished = |Compacted { scratch, removed, added, changelog, vectors, .. }| -> Result<_> {
        let files =
            [Blob::of_files(&removed)?, Blob::of_files(&added)?, Blob::of_files(&changelog)?];
        let vectors =
            vectors.map(|all| IndexEntry::write_all(&all, AvroCodec::Null)).transpose()?;
        Ok(Finished {
            number,
            files,
            vectors: vectors.as_deref().map(Blob::of),
            paths: scratch.release(),
        })
    };
    wire::encode(&compacted.map(finished).transpose()?)
}
