//! Makes sure that no key ends up in two buckets when writers choose buckets at the same time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashMap;

use super::RowsCommit;
use crate::error::{Error, Result};
use crate::merge::Projection;
use crate::metadata::{BucketMode, Context, Selection, live_buckets, live_entries};
use crate::read::FileRead;
use crate::spec::{IndexEntry, ManifestEntry, SnapshotFile};
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;
use crate::write::{View, Writer, find_keys, hash_entries, read_partition_index, write_projection};

/// Keys are looked up in other partitions this many at a time.
const PROBE_ROWS: usize = 1 << 20;

/// Brings the commit's hash index up to date with `current`, and says whether it had changed.
pub(super) async fn reconcile(
    commit: &mut RowsCommit,
    base: Option<&SnapshotFile>,
    current: &[IndexEntry],
) -> Result<bool> {
    let context = commit.context.clone();
    let mut partitions: BTreeMap<Bytes, Vec<ManifestEntry>> = BTreeMap::new();
    for entry in &commit.written.data {
        partitions.entry(entry.bucket.partition.clone()).or_default().push(entry.clone());
    }
    let (now, then) = (by_partition(current), by_partition(&commit.written.index_before));
    partitions.retain(|partition, _| now.get(partition) != then.get(partition));

    let keys = Arc::new(Projection::new(&context.layout.keys, [], []));
    for (partition, entries) in &partitions {
        let mut index = read_partition_index(&context, current, partition).await?;
        for entry in entries {
            let mut reader = read(&context, entry, &keys)?.open().await?;
            while let Some(batch) = reader.next().await? {
                let hashes = hash_rows(&batch.columns, batch.rows)?;
                if !hashes.into_iter().all(|hash| index.confirm(hash, entry.bucket.bucket)) {
                    write_again(commit, base).await?;
                    return Ok(true);
                }
            }
        }
        index.save(&context, &commit.scratch).await?;
        let written = &mut commit.written;
        for (list, files) in [
            (&mut written.index_before, hash_entries(current, partition)),
            (&mut written.index_after, index.files),
        ] {
            list.retain(|entry| entry.bucket.partition != partition);
            list.extend(files);
        }
    }
    Ok(!partitions.is_empty())
}

/// The names of each partition's hash files.
fn by_partition(index: &[IndexEntry]) -> HashMap<Bytes, BTreeSet<String>> {
    let mut names: HashMap<Bytes, BTreeSet<String>> = HashMap::new();
    for entry in index.iter().filter(|entry| entry.kind == crate::spec::IndexKind::Hash) {
        names.entry(entry.bucket.partition.clone()).or_default().insert(entry.name.clone());
    }
    names
}

/// Routes the commit's rows afresh, as a writer that began at `base` would have.
pub(super) async fn write_again(
    commit: &mut RowsCommit,
    base: Option<&SnapshotFile>,
) -> Result<()> {
    let context = commit.context.clone();
    let projection = Arc::new(write_projection(&context));
    let mut writer = Writer::new(&context, &commit.scratch, View::At(base.cloned().map(Box::new)));
    let written = &commit.written;
    let mut passes: Vec<(&[ManifestEntry], Option<bool>)> = Vec::new();
    if context.layout.mode == BucketMode::CrossPartition {
        // A key that moved is a retraction in one bucket and then an addition in another.
        let starts = [0].into_iter().chain(written.flush_ends.iter().copied());
        for flush in
            starts.zip(&written.flush_ends).filter_map(|(from, to)| written.data.get(from..*to))
        {
            passes.extend([(flush, Some(false)), (flush, Some(true))]);
        }
    } else {
        // The changelog of the `input` producer holds the rows before they were merged.
        passes.push((
            if written.changelog.is_empty() { &written.data } else { &written.changelog },
            None,
        ));
    }
    for (entries, wants_additions) in passes {
        for entry in entries {
            let mut reader = read(&context, entry, &projection)?.open().await?;
            while let Some(batch) = reader.next().await? {
                let additions = projection.additions(&batch);
                let batch = match wants_additions {
                    Some(true) => batch.filter(additions)?,
                    Some(false) => batch.filter(!&additions)?,
                    None => batch,
                };
                writer.write(batch).await?;
            }
        }
    }
    commit.written = writer.checkpoint().await?;
    Ok(())
}

/// An overwrite cannot move a key, because that would change a partition that it does not replace.
pub(super) async fn refuse_keys_outside(
    commit: &RowsCommit,
    base: Option<&SnapshotFile>,
    replaced: &Selection,
) -> Result<()> {
    let context = &commit.context;
    let entries = live_entries(context, base, &Selection::default()).await?;
    let mut others = Vec::new();
    for bucket in live_buckets(context, base, entries).await? {
        if !replaced.contains(context, &bucket.id.partition)? {
            others.push(bucket);
        }
    }
    let keys = Arc::new(Projection::new(&context.layout.primary_key, [], []));
    for entry in commit.written.data.iter().filter(|_| !others.is_empty()) {
        let mut reader = read(context, entry, &keys)?.open().await?;
        while !reader.is_exhausted() {
            let mut batches: Vec<Batch> = Vec::new();
            while batches.iter().map(|batch| batch.rows).sum::<usize>() < PROBE_ROWS
                && let Some(batch) = reader.next().await?
            {
                batches.push(batch);
            }
            let found = find_keys(context, &others, &Batch::concat(&batches)?).await?;
            if let Some(bucket) = found.into_iter().find_map(|(_, bucket)| bucket) {
                return Err(Error::invalid(format!(
                    "a key being written is also in {}, which the overwrite keeps; delete it there first",
                    others[bucket].folder
                )));
            }
        }
    }
    Ok(())
}

fn read(
    context: &Arc<Context>,
    entry: &ManifestEntry,
    projection: &Arc<Projection>,
) -> Result<FileRead> {
    let folder = context.bucket_folder(&entry.bucket)?.into();
    Ok(FileRead::new(context, &folder, context.tree_file(entry.file.clone())?, projection))
}
