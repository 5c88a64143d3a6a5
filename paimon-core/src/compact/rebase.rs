//! Saves a long compaction whose bucket a rival has compacted a little meanwhile.
//!
//! The rival's files are newer and go on top of the output, which still has the rows that they
//! replace. With deletion vectors those rows are marked; otherwise reads merge them away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use hashbrown::HashMap;

use super::Compacted;
use crate::error::Result;
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection};
use crate::metadata::{Context, LiveBucket, index};
use crate::options::{ChangelogProducer, MergeEngine};
use crate::read::{FileRead, Keys, Probe};
use crate::spec::DataFile;
use crate::spec::deletion_vector::DeletionVector;
use crate::types::columns::Batch;

/// If the rival took more than one in so many of the input's rows, little is left to save.
const LEAST_RATIO: u64 = 4;
/// With more keys to look up than this, starting over is the quicker way.
const MOST_KEYS: u64 = 1 << 22;

/// By file name, the rows of a compaction's output that rivals have replaced or deleted.
pub(super) type Marks = BTreeMap<String, DeletionVector>;

fn identity(file: &DataFile) -> (&str, i32) {
    (&file.name, file.level)
}

impl Compacted {
    /// Makes it a compaction of `now`, if it can. Rivals must have only appended and compacted.
    pub(super) async fn rebase(
        &mut self,
        context: &Arc<Context>,
        now: &LiveBucket,
        marks: &mut Marks,
    ) -> Result<bool> {
        let live: HashMap<_, _> = now.files.iter().map(|f| (identity(&f.meta), f)).collect();
        let inputs = BTreeSet::from_iter(self.removed.iter().map(|file| identity(file)));
        let inputs = self.bucket.files.iter().filter(|f| inputs.contains(&identity(&f.meta)));
        let (left, taken): (Vec<_>, Vec<_>) =
            inputs.partition(|file| live.contains_key(&identity(&file.meta)));
        if !self.is_beneath(context, now, &left, &taken) {
            return Ok(false);
        }
        let has_vectors = context.options.deletion_vectors_enabled();
        let projection = Arc::new(Projection::new(&context.layout.keys, [], []));
        let read = |file: &TreeFile| FileRead::new(context, &now.folder, file.clone(), &projection);
        let mut reads = Vec::from_iter(taken.iter().map(|file| read(file)));
        for then in left.iter().filter(|_| has_vectors) {
            let gone = newly_deleted(context, then, live[&identity(&then.meta)]).await?;
            let rows = gone.iter().map(|row| row..row + 1).collect();
            reads.extend((!gone.is_empty()).then(|| FileRead { rows: Some(rows), ..read(then) }));
        }
        let rows = |read: &FileRead| read.rows.as_ref().map_or(read.file.meta.rows, |r| r.rows());
        if reads.iter().map(rows).fold(0, u64::saturating_add) > MOST_KEYS {
            return Ok(false);
        }
        match read_keys(context, reads).await? {
            Some(keys) if has_vectors => self.mark(context, keys, marks).await?,
            Some(keys) => {
                let mut rivals = now.clone();
                rivals.files.retain(|file| !left.iter().any(|own| own.meta.name == file.meta.name));
                // A full compaction leaves no record of a deleted key, which would then come back.
                if !has_all(context, rivals, keys).await? {
                    return Ok(false);
                }
            }
            None => {}
        }
        self.removed = left.into_iter().map(|file| file.meta.clone()).collect();
        self.bucket = now.clone();
        self.update_vectors(context, marks.clone()).await?;
        Ok(true)
    }

    /// Whether the output can lie beneath the rival's files. `taken` are the inputs that those have
    /// replaced, and `left` the others.
    fn is_beneath(
        &self,
        context: &Context,
        now: &LiveBucket,
        left: &[&TreeFile],
        taken: &[&TreeFile],
    ) -> bool {
        let options = &context.options;
        let Some(level) = self.added.first().map(|file| file.level) else { return false };
        let levels = |files: &[&TreeFile]| BTreeSet::from_iter(files.iter().map(|f| f.meta.level));
        let rows = |files: &[&TreeFile]| files.iter().map(|file| file.meta.rows).sum::<u64>();
        let older = |files: &'_ [TreeFile]| -> BTreeSet<(String, i32)> {
            let is_input = |f: &DataFile| self.removed.iter().any(|r| identity(r) == identity(f));
            let files = files.iter().filter(|f| f.meta.level >= level && !is_input(&f.meta));
            files.map(|file| (file.meta.name.clone(), file.meta.level)).collect()
        };
        // What leaves level 0 in lookup mode is looked up and reported, which must happen once.
        let looks_up =
            options.needs_lookup() && [left, taken].iter().any(|f| levels(f).contains(&0));
        let keeps_a_taken_file =
            taken.iter().any(|file| self.added.iter().any(|own| own.name == file.meta.name));
        // A record that is in both must count once, and must not be older than one that was dropped.
        let may_repeat = options.merge_engine() == MergeEngine::Deduplicate
            && options.sequence_field().is_empty()
            && levels(left).first() >= levels(taken).last().max(Some(&1));
        context.layout.has_key()
            && options.changelog_producer() != ChangelogProducer::FullCompaction
            && !looks_up
            && !keeps_a_taken_file
            && !left.is_empty()
            && rows(taken).saturating_mul(LEAST_RATIO) <= rows(left)
            && older(&self.bucket.files) == older(&now.files)
            && (taken.is_empty() || may_repeat || options.deletion_vectors_enabled())
    }

    /// Marks the rows of some keys in the output.
    async fn mark(&self, context: &Arc<Context>, keys: Keys, marks: &mut Marks) -> Result<()> {
        let alone = |file: &Arc<DataFile>| {
            let LiveBucket { id, total_buckets, folder, .. } = &self.bucket;
            let (id, folder, files) =
                (id.clone(), folder.clone(), vec![context.tree_file(file.clone())?]);
            Ok(LiveBucket { id, total_buckets: *total_buckets, folder, files })
        };
        let outputs = self.added.iter().map(alone).collect::<Result<Vec<_>>>()?;
        for found in Probe::new(context, keys, [Column::Position]).read(&outputs).await? {
            let positions =
                found.rows.columns[context.layout.keys.len()].as_primitive::<Int64Type>();
            let vector = marks.entry(self.added[found.bucket].name.clone()).or_default();
            vector.extend(positions.values().iter().map(|position| *position as u64));
        }
        Ok(())
    }
}

async fn read_keys(context: &Context, reads: Vec<FileRead>) -> Result<Option<Keys>> {
    let mut batches = Vec::new();
    for read in reads {
        let mut reader = read.open().await?;
        while let Some(batch) = reader.next().await? {
            batches.push(batch);
        }
    }
    let keys = || Keys::new(&context.layout.keys, Batch::concat(&batches)?);
    (!batches.is_empty()).then(keys).transpose()
}

/// Whether it has a record of each key, be it a retraction.
async fn has_all(context: &Arc<Context>, bucket: LiveBucket, keys: Keys) -> Result<bool> {
    let distinct = keys.ranks.iter().zip(0..).filter(|(rank, row)| *rank == row).count();
    let found = Probe::new(context, keys, [Column::Kind]).read(&[bucket]).await?;
    Ok(found.iter().map(|found| found.ranks.len()).sum::<usize>() == distinct)
}

async fn newly_deleted(
    context: &Context,
    then: &TreeFile,
    now: &TreeFile,
) -> Result<DeletionVector> {
    let read = async |file: &TreeFile| match &file.deletions {
        Some(deletions) => index::read_vector(&context.storage, deletions).await,
        None => Ok(DeletionVector::new()),
    };
    // A vector only ever grows, so its size tells whether it changed.
    if then.hidden_rows().is_some() && then.hidden_rows() == now.hidden_rows() {
        return Ok(DeletionVector::new());
    }
    let (then, now) = futures::try_join!(read(then), read(now))?;
    Ok(now - then)
}
