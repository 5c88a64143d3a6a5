//! Commits finished compactions, less those that another commit has overtaken.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use hashbrown::{HashMap, HashSet};

use super::job::Compacted;
use crate::commit::{Author, Change, Proposal, commit};
use crate::error::{ErrorKind, Result};
use crate::metadata::{Context, LiveBucket, Selection, live_buckets, live_entries, manifests};
use crate::spec::{BucketId, CommitKind, IndexKind, SnapshotFile};

struct CompactionCommit {
    context: Arc<Context>,
    /// Each with the files that it wrote.
    standing: Vec<(Compacted, Vec<String>)>,
    lost: Vec<(BucketId, Vec<String>)>,
}

/// Gives the buckets whose compaction had to be dropped.
pub(super) async fn publish(
    context: &Arc<Context>,
    author: &Author,
    done: Vec<Compacted>,
) -> Result<Vec<BucketId>> {
    if done.is_empty() {
        return Ok(Vec::new());
    }
    let with_files = |compacted: Compacted| {
        let files = compacted.scratch.release();
        (compacted, files)
    };
    let standing = done.into_iter().map(with_files).collect();
    let mut proposal = CompactionCommit { context: context.clone(), standing, lost: Vec::new() };
    let outcome = commit(context, author, &mut proposal).await;
    let (lost, mut unused): (Vec<_>, Vec<_>) = proposal.lost.into_iter().unzip();
    if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown) {
        unused.extend(proposal.standing.into_iter().map(|(_, files)| files));
    }
    context.storage.discard(unused.concat()).await;
    outcome.map(|_| lost)
}

#[async_trait]
impl Proposal for CompactionCommit {
    async fn change(&mut self, base: Option<&SnapshotFile>) -> Result<Option<Change>> {
        let context = self.context.clone();
        let partitions =
            Selection::of(&context, self.standing.iter().map(|(done, _)| &done.bucket.id))?;
        let entries = live_entries(&context, base, &partitions).await?;
        let live = live_buckets(&context, base, entries).await?;
        let live: HashMap<_, _> = live.iter().map(|bucket| (&bucket.id, bucket)).collect();
        let has_lost =
            |done: &Compacted| !live.get(&done.bucket.id).is_some_and(|now| stands(done, now));
        // Where compaction brings rows out, part of it would show part of a commit.
        let all_lose =
            context.options.needs_lookup() && self.standing.iter().any(|(done, _)| has_lost(done));
        let lost = self.standing.extract_if(.., |(done, _)| all_lose || has_lost(done));
        self.lost.extend(lost.map(|(done, files)| (done.bucket.id, files)));

        let mut change = Change { kind: CommitKind::Compact, ..Change::default() };
        let mut new_vectors = BTreeMap::new();
        for (Compacted { bucket, removed, added, changelog, vectors, .. }, _) in &self.standing {
            change.data.extend(removed.iter().map(|file| bucket.entry(file.clone()).deletion()));
            change.data.extend(added.iter().map(|file| bucket.entry(file.clone())));
            change.changelog.extend(changelog.iter().map(|file| bucket.entry(file.clone())));
            new_vectors.extend(vectors.as_ref().map(|vectors| (&bucket.id, vectors)));
        }
        if !new_vectors.is_empty() {
            let mut index = manifests::read_index(&context.storage, base).await?.to_vec();
            index.retain(|e| {
                e.kind != IndexKind::DeletionVectors || !new_vectors.contains_key(&e.bucket)
            });
            index.extend(new_vectors.into_values().flatten().cloned());
            change.index = Some(index);
        }
        Ok((!self.standing.is_empty()).then_some(change))
    }
}

/// New level-0 files do no harm. Any other change to the bucket may have undone the job's premises.
fn stands(done: &Compacted, now: &LiveBucket) -> bool {
    fn settled(bucket: &LiveBucket) -> BTreeSet<(&str, i32, Option<&str>)> {
        let files =
            bucket.files.iter().filter(|file| file.meta.level > 0 || file.deletions.is_some());
        files
            .map(|file| {
                let vectors = file.deletions.as_ref().map(|marks| marks.index_path.as_str());
                (file.meta.name.as_str(), file.meta.level, vectors)
            })
            .collect()
    }
    let live: HashSet<_> =
        now.files.iter().map(|file| (&file.meta.name, file.meta.level)).collect();
    done.removed.iter().all(|file| live.contains(&(&file.name, file.level)))
        && settled(&done.bucket) == settled(now)
}
