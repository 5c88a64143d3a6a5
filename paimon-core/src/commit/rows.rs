//! Commits a writer's files, adjusting them to whatever was committed in the meantime.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use hashbrown::{HashMap, HashSet};

use super::guard::{Guard, has_changed};
use super::{Author, Change, Proposal, Removal, commit, placement};
use crate::error::{Error, ErrorKind, Result};
use crate::lsm::{TreeFile, sections};
use crate::metadata::positions::{self, Advance};
use crate::metadata::{BucketMode, Context, Selection, live_entries, manifests};
use crate::spec::{BucketId, CommitKind, ManifestEntry, SnapshotFile};
use crate::storage::Scratch;
use crate::write::{Destination, Written, renumber};

/// Renumbered files leave this much room, so that a busy rival does not reach them again.
const SEQUENCE_MARGIN: i64 = 1 << 20;

/// What a commit replaces.
#[derive(Debug, Clone)]
pub(crate) enum Replace {
    Nothing,
    /// The partitions that it has rows for.
    Written,
    These(Selection),
    /// Single rows of an append table.
    Rows(Arc<Removal>),
}

pub(crate) struct RowsCommit {
    pub context: Arc<Context>,
    pub(super) scratch: Arc<Scratch>,
    /// What adjusting has written, and a commit may by now refer to.
    adjusted_files: Vec<String>,
    pub written: Written,
    pub replace: Replace,
    pub guard: Option<Guard>,
    pub advance: Option<Advance>,
    /// For a message that may have been committed before: its author, and the snapshot up to which
    /// it has not.
    pub once: Option<(Author, i64)>,
    /// The snapshot that holds it already.
    pub committed_in: Option<i64>,
    /// Whether another writer's keys had to be taken into the hash index.
    pub met_rival_keys: bool,
}

#[async_trait]
impl Proposal for RowsCommit {
    async fn change(&mut self, base: Option<&SnapshotFile>) -> Result<Option<Change>> {
        let context = self.context.clone();
        let newest = base.map_or(0, |base| base.id);
        if let Some((author, checked)) = &mut self.once {
            self.committed_in = author.find_commit(&context, *checked, base).await?;
            *checked = newest;
            if self.committed_in.is_some() {
                return Ok(None);
            }
        }
        if let Some(guard) = &mut self.guard {
            if guard.is_broken(&context, base).await? {
                return Err(Error::conflict("another writer changed the rows that were read"));
            }
            guard.read = base.cloned().map(Arc::new);
        }
        if let Some(Advance { source, from, .. }) = &self.advance
            && positions::find(&context, base, source).await? != *from
        {
            return Err(Error::conflict(format!(
                "another writer has read on in the source '{source}'"
            )));
        }
        let change = match self.replace.clone() {
            Replace::Nothing | Replace::Written if self.written.data.is_empty() => Ok(None),
            Replace::Nothing => self.append(base).await.map(Some),
            Replace::Written => self.overwrite(base, &self.written_partitions()?).await.map(Some),
            Replace::These(partitions) => self.overwrite(base, &partitions).await.map(Some),
            Replace::Rows(removal) => match self.append(base).await {
                Ok(change) => removal.extend(change, self, base).await.map(Some),
                Err(error) => Err(error),
            },
        };
        self.adjusted_files.extend(self.scratch.release());
        Ok(match self.advance.clone() {
            // Input that gave no rows has been read all the same.
            advance @ Some(_) => Some(Change { advance, ..change?.unwrap_or_default() }),
            None => change?,
        })
    }
}

impl RowsCommit {
    pub(crate) fn new(context: &Arc<Context>, written: Written, replace: Replace) -> Self {
        Self {
            context: context.clone(),
            scratch: Arc::new(Scratch::new(&context.storage)),
            adjusted_files: Vec::new(),
            written,
            replace,
            guard: None,
            advance: None,
            once: None,
            committed_in: None,
            met_rival_keys: false,
        }
    }

    /// Commits, and then deletes those of `own_files` and of its own that no snapshot refers to.
    pub(crate) async fn run(
        &mut self,
        author: &Author,
        own_files: Vec<String>,
    ) -> Result<Option<SnapshotFile>> {
        let context = self.context.clone();
        let outcome = commit(&context, author, self).await;
        let mut unused = [own_files, std::mem::take(&mut self.adjusted_files)].concat();
        match &outcome {
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => unused.clear(),
            Ok(Some(_)) => {
                let Written { data, changelog, index_after, .. } = &self.written;
                let replacements = match &self.replace {
                    Replace::Rows(removal) => &removal.replacements[..],
                    _ => &[],
                };
                let files = data.iter().chain(changelog).chain(replacements);
                let files = files.flat_map(|e| e.file.extra_files.iter().chain([&e.file.name]));
                let files = files.map(String::as_str);
                let names: HashSet<&str> =
                    files.chain(index_after.iter().map(|e| e.name.as_str())).collect();
                unused.retain(|path| {
                    !path.rsplit('/').next().is_some_and(|name| names.contains(name))
                });
            }
            _ => {}
        }
        context.storage.discard(unused).await;
        outcome
    }

    fn written_partitions(&self) -> Result<Selection> {
        Selection::of(&self.context, self.written.data.iter().map(|entry| &entry.bucket))
    }

    async fn append(&mut self, base: Option<&SnapshotFile>) -> Result<Change> {
        let context = self.context.clone();
        let mut index = None;
        match context.layout.mode {
            BucketMode::Dynamic => {
                let current = manifests::read_index(&context.storage, base).await?;
                self.met_rival_keys |= placement::reconcile(self, base, &current).await?;
                if self.written.index_before != self.written.index_after {
                    let replaced: HashSet<_> =
                        self.written.index_before.iter().map(|e| &e.name).collect();
                    let kept = current.iter().filter(|entry| !replaced.contains(&entry.name));
                    index = Some(kept.chain(&self.written.index_after).cloned().collect());
                }
            }
            BucketMode::CrossPartition
                if has_changed(&context, self.written.probed_snapshot, base).await? =>
            {
                placement::write_again(self, base).await?;
            }
            _ => {}
        }
        if context.layout.mode != BucketMode::Unaware {
            let live = live_entries(&context, base, &self.written_partitions()?).await?;
            let count = self.written.data.first().map_or(-1, |entry| entry.total_buckets);
            live.iter().try_for_each(|entry| context.check_bucket_count(entry, count))?;
            self.outrank(&live).await?;
        }
        let Written { data, changelog, .. } = self.written.clone();
        Ok(Change { kind: CommitKind::Append, data, changelog, index, ..Change::default() })
    }

    /// Raises the sequence numbers of each bucket in which a live file could beat ours to a key.
    async fn outrank(&mut self, live: &[ManifestEntry]) -> Result<()> {
        let context = &self.context;
        let mut ours: HashMap<BucketId, (i64, Vec<TreeFile>)> = HashMap::new();
        for entry in &self.written.data {
            let (lowest, files) =
                ours.entry(entry.bucket.clone()).or_insert((i64::MAX, Vec::new()));
            *lowest = entry.file.min_sequence.min(*lowest);
            files.push(context.tree_file(entry.file.clone())?);
        }
        let mut raises: HashMap<&BucketId, i64> = HashMap::new();
        for rival in live {
            if let Some((lowest, files)) = ours.get(&rival.bucket)
                && rival.file.max_sequence >= *lowest
                && let theirs = context.tree_file(rival.file.clone())?
                && files.iter().any(|file| file.overlaps(&theirs))
            {
                let needed = (rival.file.max_sequence.checked_add(2 * SEQUENCE_MARGIN))
                    .map(|above| above - SEQUENCE_MARGIN - lowest)
                    .ok_or_else(|| Error::corrupt("its sequence numbers have run out"))?;
                let raise = raises.entry(&rival.bucket).or_default();
                *raise = needed.max(*raise);
            }
        }
        let mut copies = Vec::new();
        for entry in &mut self.written.data {
            if let Some(raise) = raises.get(&entry.bucket).copied() {
                let destination = Destination::for_flush(context, &self.scratch, &entry.bucket)?;
                copies.push(async move {
                    entry.file = Arc::new(renumber(&destination, &entry.file, raise).await?);
                    Ok::<_, Error>(())
                });
            }
        }
        crate::runtime::in_waves(copies).await.map(drop)
    }

    async fn overwrite(
        &self,
        base: Option<&SnapshotFile>,
        partitions: &Selection,
    ) -> Result<Change> {
        let context = &self.context;
        if context.layout.mode == BucketMode::CrossPartition {
            placement::refuse_keys_outside(self, base, partitions).await?;
        }
        let replaced = live_entries(context, base, partitions).await?;
        let mut data: Vec<_> = replaced.iter().map(ManifestEntry::deletion).collect();
        data.extend(self.lifted()?);

        let current = manifests::read_index(&context.storage, base).await?;
        let mut verdicts: HashMap<&Bytes, bool> = HashMap::new();
        let mut index = self.written.index_after.clone();
        for entry in current.iter() {
            let partition = &entry.bucket.partition;
            if !verdicts.contains_key(partition) {
                verdicts.insert(partition, partitions.contains(context, partition)?);
            }
            index.extend((!verdicts[partition]).then(|| entry.clone()));
        }
        let index = (index != *current).then_some(index);
        Ok(Change { kind: CommitKind::Overwrite, data, index, ..Change::default() })
    }

    /// A replaced bucket whose new files need no merging is fully compacted as it stands.
    fn lifted(&self) -> Result<Vec<ManifestEntry>> {
        let context = &self.context;
        if !context.layout.has_key() || !context.options.overwrite_upgrade() {
            return Ok(self.written.data.clone());
        }
        let mut buckets: HashMap<&BucketId, Vec<TreeFile>> = HashMap::new();
        for entry in &self.written.data {
            buckets.entry(&entry.bucket).or_default().push(context.tree_file(entry.file.clone())?);
        }
        buckets.retain(|_, files| {
            files.iter().all(|file| !file.meta.may_hold_retractions())
                && sections(files.clone()).len() == files.len()
        });
        let lift = |entry: &ManifestEntry| match buckets.contains_key(&entry.bucket) {
            true => entry.at_level(context.top_level()),
            false => entry.clone(),
        };
        Ok(self.written.data.iter().map(lift).collect())
    }
}
