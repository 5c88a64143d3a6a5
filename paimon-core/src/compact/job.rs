//! One bucket's compaction: which files are rewritten, and which only change level.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;

use super::Effort;
use super::changelog::Producer;
use super::expiry::expired_rows;
use super::rewrite::{Rewrite, Rewritten};
use crate::error::Result;
use crate::lsm::{Levels, Pick, RAISED_FILE_BYTES, TreeFile, sections};
use crate::metadata::{Context, FileStats, LiveBucket, index};
use crate::options::ChangelogProducer;
use crate::read::{Section, SectionReader};
use crate::runtime::in_waves;
use crate::spec::deletion_vector::DeletionVector;
use crate::spec::{DataFile, FileSource, IndexEntry};
use crate::storage::Scratch;
use crate::write::{Destination, Numbering, RollingWriter, write_projection};

pub(crate) struct Job {
    pub context: Arc<Context>,
    pub bucket: LiveBucket,
    pub work: Work,
    pub effort: Effort,
}

pub(crate) enum Work {
    Merge {
        levels: Levels,
        pick: Pick,
    },
    /// Files that only change their level.
    Raise {
        files: Vec<TreeFile>,
        level: i32,
    },
    /// Groups of an append table's files.
    Concatenate(Vec<Vec<TreeFile>>),
}

/// A finished compaction that is not committed yet.
pub(crate) struct Compacted {
    /// As the job found it.
    pub bucket: LiveBucket,
    pub scratch: Arc<Scratch>,
    pub removed: Vec<Arc<DataFile>>,
    pub added: Vec<Arc<DataFile>>,
    pub changelog: Vec<Arc<DataFile>>,
    /// What replaces all the bucket's deletion-vector files, if they change.
    pub vectors: Option<Vec<IndexEntry>>,
}

impl Job {
    /// `None` if it turns out that nothing would change.
    pub(crate) async fn run(self, emits_changelog: bool) -> Result<Option<Compacted>> {
        let scratch = Arc::new(Scratch::new(&self.context.storage));
        let destination = Destination {
            source: FileSource::Compact,
            ..Destination::for_flush(&self.context, &scratch, &self.bucket.id)?
        };
        let mut result = Rewritten::default();
        match &self.work {
            Work::Merge { levels, pick } => {
                let destination = Destination { level: pick.output_level, ..destination };
                self.merge(levels, *pick, destination, emits_changelog, &mut result).await?;
            }
            Work::Raise { files, level } => files.iter().for_each(|f| result.raise(f, *level)),
            Work::Concatenate(groups) => {
                for group in groups {
                    result.added.extend(self.concatenate(group, destination.clone()).await?);
                    result.removed.extend(group.iter().map(|file| file.meta.clone()));
                }
            }
        }
        let Rewritten { removed, added, changelog, superseded } = result;
        if removed.is_empty() {
            return Ok(None);
        }
        let mut compacted =
            Compacted { bucket: self.bucket, scratch, removed, added, changelog, vectors: None };
        compacted.update_vectors(&self.context, superseded).await?;
        Ok(Some(compacted))
    }

    async fn concatenate(
        &self,
        files: &[TreeFile],
        destination: Destination,
    ) -> Result<Vec<Arc<DataFile>>> {
        let context = &self.context;
        let first = files.iter().map(|file| file.meta.min_sequence).min().unwrap_or(0);
        let mut writer = RollingWriter::new(
            destination,
            &write_projection(context),
            Numbering::Counting(first),
        )?;
        let sections = files
            .iter()
            .map(|file| Section::new(&self.bucket.folder, vec![file.clone()]))
            .collect();
        let mut batches =
            Arc::new(SectionReader::new(context, &context.all_columns())).read(sections);
        while let Some(batch) = batches.try_next().await? {
            writer.write(batch).await?;
        }
        writer.finish().await
    }

    async fn merge(
        &self,
        levels: &Levels,
        pick: Pick,
        destination: Destination,
        emits_changelog: bool,
        result: &mut Rewritten,
    ) -> Result<()> {
        let (context, options) = (&self.context, &self.context.options);
        let (taken, left) = levels.runs.split_at(pick.runs);
        let inputs: Vec<TreeFile> = taken.iter().flat_map(|run| &run.files).cloned().collect();
        let producer = match options.changelog_producer() {
            ChangelogProducer::Lookup if emits_changelog => Producer::Lookup,
            ChangelogProducer::FullCompaction if emits_changelog && left.is_empty() => {
                Producer::FullCompaction { top_level: levels.top_level }
            }
            _ => Producer::None,
        };
        let has_vectors = options.deletion_vectors_enabled();
        let looks_up = options.needs_lookup()
            && (has_vectors || producer == Producer::Lookup || !context.merger.newest_wins());
        let rewrite = Rewrite {
            destination,
            producer,
            older: left.iter().filter(|_| looks_up).flat_map(|run| &run.files).cloned().collect(),
            drops_retractions: left.is_empty() || has_vectors,
            expired: expired_rows(context)?,
        };
        let schema_ids = inputs.iter().map(|file| file.meta.schema_id).collect();
        let stats = FileStats::load(context, schema_ids).await?;
        let is_full = self.effort == Effort::Full;
        let is_dirty = |file: &TreeFile| {
            is_full && (options.compaction_force_rewrite_all_files() || file.deletions.is_some())
                || rewrite.drops_retractions && file.meta.may_hold_retractions()
                || stats.may_match(&file.meta, &rewrite.expired)
                || !context.merger.newest_wins() && rewrite.meets_older_records(file)
        };
        if inputs.iter().all(|file| file.meta.level == pick.output_level && !is_dirty(file)) {
            return Ok(());
        }

        // Neighbouring sections are rewritten together, up to the next large file that can stay.
        let can_stay = |files: &[TreeFile]| matches!(files, [only] if !is_dirty(only));
        let is_large = |files: &[TreeFile]| {
            let DataFile { size, level, .. } = *files[0].meta;
            size >= context.target_file_size() / 10 * 7
                || !is_full && level == 0 && size >= RAISED_FILE_BYTES
        };
        let sections = sections(inputs);
        let joins = |files: &Vec<TreeFile>| !(can_stay(files) && is_large(files));
        let batches: Vec<_> =
            sections.chunk_by(|a, b| joins(a) && joins(b)).map(<[_]>::concat).collect();
        for files in batches {
            match can_stay(&files) {
                true => rewrite.upgrade(&files[0], result).await?,
                false => rewrite.rewrite(&files, result).await?,
            }
        }
        Ok(())
    }
}

impl Compacted {
    /// `vectors` are the rows to delete, beyond those that the bucket has deleted.
    pub(super) async fn update_vectors(
        &mut self,
        context: &Context,
        mut vectors: BTreeMap<String, DeletionVector>,
    ) -> Result<()> {
        let is_among =
            |files: &[Arc<DataFile>], name: &str| files.iter().any(|file| file.name == name);
        let is_gone = |name: &str| is_among(&self.removed, name) && !is_among(&self.added, name);
        let marked = self.bucket.files.iter().filter_map(|file| file.deletions.as_deref());
        let (gone, kept): (Vec<_>, Vec<_>) =
            marked.partition(|marks| is_gone(&marks.range.data_file));
        if gone.is_empty() && vectors.is_empty() {
            self.vectors = None;
            return Ok(());
        }
        let reads = kept.iter().map(|marks| index::read_vector(&context.storage, marks)).collect();
        let old_vectors = in_waves(reads).await?;
        for (marks, old) in kept.iter().zip(old_vectors) {
            *vectors.entry(marks.range.data_file.clone()).or_default() |= old;
        }
        let mut files = Vec::new();
        if !vectors.is_empty() {
            files.push(
                index::write_vectors(context, &self.scratch, self.bucket.id.clone(), vectors)
                    .await?,
            );
        }
        self.vectors = Some(files);
        Ok(())
    }
}
