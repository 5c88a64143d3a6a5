//! Commits a writer's files, adjusting them to whatever was committed in the meantime.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use hashbrown::{HashMap, HashSet};

use super::attempt::commit_in_turn;
use super::{
    Author, Change, Clash, Guard, Net, Proposal, Removal, Turn, hash_merge, placement, sequences,
};
use crate::error::{Error, ErrorKind, Result};
use crate::lsm::{TreeFile, sections};
use crate::metadata::positions::Advance;
use crate::metadata::{BucketMode, Context, Selection, Snapshot};
use crate::spec::{BucketId, CommitKind, ManifestEntry, SnapshotFile};
use crate::storage::Scratch;
use crate::write::Written;

/// What a commit replaces.
#[derive(Debug, Clone)]
pub(crate) enum Replace {
    Nothing,
    /// The partitions that it has rows for.
    Written,
    These(Selection),
    /// Single rows of an append table.
    Rows(Arc<Removal>),
    Net(Arc<Net>),
}

/// How a commit has ended, short of a failure that committed nothing.
pub(crate) enum Outcome<T> {
    Committed(T),
    /// A rival changed what it was computed from.
    Conflicted(Clash),
    /// It may have landed, so none of its files may be deleted.
    Unknown(Error),
}

impl<T> Outcome<T> {
    pub(crate) fn into_result(self) -> Result<T> {
        match self {
            Self::Committed(value) => Ok(value),
            Self::Conflicted(_) => Err(conflict()),
            Self::Unknown(error) => Err(error),
        }
    }
}

fn conflict() -> Error {
    Error::conflict("another writer changed the rows that were read")
}

pub(crate) struct RowsCommit {
    pub context: Arc<Context>,
    /// Has the files that nobody else can commit, which are deleted unless this does.
    pub(super) scratch: Arc<Scratch>,
    /// Those of them that an attempt may by now refer to.
    owned: Vec<String>,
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
    pub(super) clash: Option<Clash>,
}

#[async_trait]
impl Proposal for RowsCommit {
    async fn change(&mut self, base: &Snapshot) -> Result<Option<Change>> {
        let context = self.context.clone();
        if let Some((author, checked)) = &mut self.once {
            self.committed_in = author.find_commit(&context, *checked, base.file()).await?;
            *checked = base.id().unwrap_or(0);
            if self.committed_in.is_some() {
                return Ok(None);
            }
        }
        if let Some(guard) = &mut self.guard
            && let Some(clash) = guard.check(base).await?
        {
            self.clash = Some(clash);
            return Err(conflict());
        }
        if let Some(Advance { source, from, .. }) = &self.advance
            && base.position(source).await? != *from
        {
            return Err(Error::conflict(format!(
                "another writer has read on in the source '{source}'"
            )));
        }
        // An attempt that failed halfway may have left the files and their index at odds.
        let (before, change) = (self.written.clone(), self.adjusted(base).await);
        if change.is_err() {
            self.written = before;
        }
        self.discard_unused().await;
        self.owned = self.scratch.release();
        Ok(match self.advance.clone() {
            // Input that gave no rows has been read all the same.
            advance @ Some(_) => Some(Change { advance, ..change?.unwrap_or_default() }),
            None => change?,
        })
    }
}

impl RowsCommit {
    /// The files that `scratch` tracks become this commit's own.
    pub(crate) fn new(
        context: &Arc<Context>,
        written: Written,
        replace: Replace,
        scratch: Option<&Arc<Scratch>>,
    ) -> Self {
        Self {
            context: context.clone(),
            scratch: scratch.cloned().unwrap_or_else(|| Arc::new(Scratch::new(&context.storage))),
            owned: Vec::new(),
            written,
            replace,
            guard: None,
            advance: None,
            once: None,
            committed_in: None,
            met_rival_keys: false,
            clash: None,
        }
    }

    /// After a conflict its own files are back in the scratch, for another try.
    pub(crate) async fn try_once(
        &mut self,
        author: &Author,
        turn: &mut Turn,
    ) -> Result<Outcome<Option<SnapshotFile>>> {
        let context = self.context.clone();
        let committed = commit_in_turn(&context, author, self, turn).await;
        let owned = std::mem::take(&mut self.owned);
        match (committed, self.clash.take()) {
            (Ok(Some(snapshot)), _) => Ok(Outcome::Committed(Some(snapshot))),
            (Err(error), _) if error.kind() == ErrorKind::OutcomeUnknown => {
                Ok(Outcome::Unknown(error))
            }
            (other, clash) => {
                owned.into_iter().for_each(|path| drop(self.scratch.track(path)));
                match clash {
                    Some(clash) => Ok(Outcome::Conflicted(clash)),
                    None => {
                        self.scratch.discard().await;
                        other.map(Outcome::Committed)
                    }
                }
            }
        }
    }

    /// After [`rehearse`](super::rehearse): puts its files back in the scratch.
    pub(crate) fn take_back(self) -> (Written, Replace) {
        self.owned.into_iter().for_each(|path| drop(self.scratch.track(path)));
        (self.written, self.replace)
    }

    /// A conflict is an error.
    pub(crate) async fn run(&mut self, author: &Author) -> Result<Option<SnapshotFile>> {
        let mut turn = Turn::default();
        let outcome = self.try_once(author, &mut turn).await;
        turn.end().await;
        self.scratch.discard().await;
        outcome?.into_result()
    }

    /// Deletes the copies that adjusting has replaced. No snapshot can refer to them, since every
    /// earlier attempt has clearly lost.
    async fn discard_unused(&mut self) {
        let replacements = match &self.replace {
            Replace::Rows(removal) => &removal.replacements[..],
            _ => &[],
        };
        let names =
            self.written.file_names().chain(replacements.iter().flat_map(|e| e.file_names()));
        let names: HashSet<&str> = names.collect();
        self.owned.drain(..).for_each(|path| drop(self.scratch.track(path)));
        self.scratch.discard_except(|name| names.contains(name)).await;
    }

    async fn adjusted(&mut self, base: &Snapshot) -> Result<Option<Change>> {
        Ok(Some(match self.replace.clone() {
            Replace::Nothing | Replace::Written if self.written.data.is_empty() => return Ok(None),
            Replace::Nothing => self.append(base).await?,
            Replace::Written => {
                let buckets = self.written.data.iter().map(|entry| &entry.bucket);
                self.overwrite(base, &Selection::of(&self.context, buckets)?).await?
            }
            Replace::These(partitions) => self.overwrite(base, &partitions).await?,
            Replace::Rows(removal) => removal.extend(self.append(base).await?, self, base).await?,
            Replace::Net(net) => net.change(self, base).await?,
        }))
    }

    async fn append(&mut self, base: &Snapshot) -> Result<Change> {
        let (mode, written, mut index) = (self.context.layout.mode, &mut self.written, None);
        if mode == BucketMode::Dynamic {
            self.met_rival_keys |= hash_merge::reconcile(written, &self.scratch, base).await?;
            if written.index_before != written.index_after {
                let replaced: HashSet<_> = written.index_before.iter().map(|e| &e.name).collect();
                let current = base.index().await?;
                let kept = current.iter().filter(|entry| !replaced.contains(&entry.name));
                index = Some(kept.chain(&written.index_after).cloned().collect());
            }
        }
        if mode == BucketMode::CrossPartition {
            placement::reconcile(written, &self.scratch, base).await?;
        }
        if mode != BucketMode::Unaware {
            sequences::outrank(&mut written.data, &self.scratch, base).await?;
        }
        let (data, changelog) = (written.data.clone(), written.changelog.clone());
        Ok(Change { kind: CommitKind::Append, data, changelog, index, ..Change::default() })
    }

    async fn overwrite(&self, base: &Snapshot, partitions: &Selection) -> Result<Change> {
        let context = &self.context;
        if context.layout.mode == BucketMode::CrossPartition {
            placement::refuse_keys_outside(&self.written, base, partitions).await?;
        }
        let replaced = base.entries(partitions).await?;
        let mut data: Vec<_> = replaced.iter().map(ManifestEntry::deletion).collect();
        data.extend(self.lifted()?);

        let current = base.index().await?;
        let mut verdicts: HashMap<&Bytes, bool> = HashMap::new();
        let mut index = self.written.index_after.clone();
        for entry in current.iter() {
            let partition = &entry.bucket.partition;
            if !verdicts.contains_key(partition) {
                verdicts.insert(partition, partitions.contains(context, partition)?);
            }
            index.extend((!verdicts[partition]).then(|| entry.clone()));
        }
        let index = (index != **current).then_some(index);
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
