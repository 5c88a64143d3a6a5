//! Commits finished compactions, less those that another commit has made useless.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use hashbrown::{HashMap, HashSet};

use super::job::Compacted;
use super::rebase::Marks;
use crate::commit::{Author, Change, Proposal, Rivals, Turn, commit_in_turn, unless_expired};
use crate::error::{ErrorKind, Result};
use crate::metadata::{LiveBucket, Selection, Snapshot, index};
use crate::runtime::in_waves;
use crate::spec::{BucketId, CommitKind, IndexKind};

struct CompactionCommit {
    /// A version that has the buckets as the standing compactions do.
    seen: Snapshot,
    standing: Vec<Standing>,
    lost: Vec<BucketId>,
    /// Files that no snapshot can refer to.
    unused: Vec<String>,
}

struct Standing {
    done: Compacted,
    /// Those that it wrote.
    files: Vec<String>,
    marks: Marks,
}

/// Commits compactions that were picked in `seen`, and gives the buckets whose had to be dropped.
pub(super) async fn publish(
    seen: &Snapshot,
    author: &Author,
    done: Vec<Compacted>,
    turn: &mut Turn,
) -> Result<Vec<BucketId>> {
    if done.is_empty() {
        return Ok(Vec::new());
    }
    let with_files =
        |done: Compacted| Standing { files: done.scratch.release(), done, marks: Marks::new() };
    let (standing, lost, unused) = (done.into_iter().map(with_files).collect(), vec![], vec![]);
    let mut proposal = CompactionCommit { seen: seen.clone(), standing, lost, unused };
    let outcome = commit_in_turn(seen.context(), author, &mut proposal, turn).await;
    let CompactionCommit { standing, lost, mut unused, .. } = proposal;
    if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::OutcomeUnknown) {
        unused.extend(standing.into_iter().flat_map(|standing| standing.files));
    }
    seen.context().storage.discard(unused).await;
    outcome.map(|_| lost)
}

impl CompactionCommit {
    /// Rebases or drops each compaction whose bucket has changed.
    async fn follow(&mut self, base: &Snapshot) -> Result<()> {
        let context = base.context();
        let ids = self.standing.iter().map(|standing| &standing.done.bucket.id);
        let selection = Selection::of_buckets(context, ids)?;
        let live = base.buckets(&selection).await?;
        let live: HashMap<_, _> = live.iter().map(|bucket| (&bucket.id, bucket)).collect();
        let is_overtaken =
            |done: &Compacted| !live.get(&done.bucket.id).is_some_and(|now| stands(done, now));
        let mut has_lost = Vec::from_iter(self.standing.iter().map(|s| is_overtaken(&s.done)));
        if has_lost.contains(&true) && context.layout.has_key() && self.has_only_grown(base).await?
        {
            let mut rebases = Vec::new();
            for (standing, has_lost) in self.standing.iter_mut().zip(&mut has_lost) {
                let now = live.get(&standing.done.bucket.id).filter(|_| *has_lost);
                rebases.extend(now.map(|now| async move {
                    let vectors = standing.done.vectors.iter().flatten();
                    let replaced: Result<Vec<_>> =
                        vectors.map(|e| index::path(context, e)).collect();
                    let rebased = standing.done.rebase(context, now, &mut standing.marks).await;
                    standing.files.extend(standing.done.scratch.release());
                    *has_lost = unless_expired(rebased)? != Some(true);
                    replaced
                }));
            }
            self.unused.extend(in_waves(rebases).await?.concat());
            self.seen = base.clone();
        }
        // Where compaction brings rows out, part of it would show part of a commit.
        let brings_out = |standing: &Standing| {
            context.options.needs_lookup() && standing.done.removed.iter().any(|f| f.level == 0)
        };
        let is_torn = self.standing.iter().zip(&has_lost).any(|(s, lost)| *lost && brings_out(s));
        for (standing, has_lost) in std::mem::take(&mut self.standing).into_iter().zip(has_lost) {
            if has_lost || is_torn && brings_out(&standing) {
                self.lost.push(standing.done.bucket.id);
                self.unused.extend(standing.files);
            } else {
                self.standing.push(standing);
            }
        }
        Ok(())
    }

    /// Whether the table has since been only appended to and compacted.
    async fn has_only_grown(&self, base: &Snapshot) -> Result<bool> {
        let rivals = Rivals::between(&self.seen, base).await?;
        Ok(rivals
            .is_some_and(|all| all.commits.iter().all(|c| c.commit_kind == CommitKind::Append)))
    }
}

#[async_trait]
impl Proposal for CompactionCommit {
    async fn change(&mut self, base: &Snapshot) -> Result<Option<Change>> {
        self.follow(base).await?;
        let mut change = Change { kind: CommitKind::Compact, ..Change::default() };
        let mut new_vectors = BTreeMap::new();
        for Standing { done, .. } in &self.standing {
            let Compacted { bucket, removed, added, changelog, vectors, .. } = done;
            change.data.extend(removed.iter().map(|file| bucket.entry(file.clone()).deletion()));
            change.data.extend(added.iter().map(|file| bucket.entry(file.clone())));
            change.changelog.extend(changelog.iter().map(|file| bucket.entry(file.clone())));
            new_vectors.extend(vectors.as_ref().map(|vectors| (&bucket.id, vectors)));
        }
        if !new_vectors.is_empty() {
            let mut index = base.index().await?.to_vec();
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
