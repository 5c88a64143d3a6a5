//! Takes some keys out of a write's files, after a rival has touched them. Only the files that hold
//! one are written again.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use hashbrown::{HashMap, HashSet};

use super::{Destination, Numbering, RollingWriter, View, Writer, Written, write_projection};
use crate::error::Result;
use crate::merge::Projection;
use crate::metadata::{BucketMode, Context, FileStats, Snapshot};
use crate::read::{FileRead, Keys};
use crate::runtime::{cores, in_parallel};
use crate::spec::{BucketId, ManifestEntry};
use crate::storage::Scratch;
use crate::types::columns::Batch;
use crate::types::hash::hash_rows;

/// Which of a write's rows are meant. It is all or none of each key's.
pub(crate) enum Picked {
    All,
    /// Primary keys.
    Keys(Arc<Keys>),
    /// The keys that have these hashes in these buckets.
    Hashes(HashMap<BucketId, HashSet<u32>>),
}

pub(crate) struct Sieve {
    context: Arc<Context>,
    scratch: Arc<Scratch>,
    picked: Picked,
}

impl Sieve {
    pub(crate) fn new(context: &Arc<Context>, scratch: &Arc<Scratch>, picked: Picked) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), scratch: scratch.clone(), picked })
    }

    /// The write without the picked rows.
    pub(crate) async fn without(self: &Arc<Self>, written: &Written) -> Result<Written> {
        if matches!(self.picked, Picked::All) {
            return Ok(Written::default());
        }
        let data = written.data.iter().map(|entry| (entry, false));
        let all = data.chain(written.changelog.iter().map(|entry| (entry, true)));
        let jobs = all.map(|(entry, is_changelog)| self.clone().rest(entry.clone(), is_changelog));
        let mut data = in_parallel(jobs.collect(), cores() * 2).await?;
        let changelog = data.split_off(written.data.len()).concat();
        let moved = |end: &usize| data.iter().take(*end).map(Vec::len).sum();
        let flush_ends = written.flush_ends.iter().map(moved).collect();
        Ok(Written { data: data.concat(), flush_ends, changelog, ..written.clone() })
    }

    /// The write with the picked rows routed afresh, as by a writer that began at `base`. Its hash
    /// index must be up to date with that.
    pub(crate) async fn reroute(
        self: &Arc<Self>,
        written: &Written,
        base: &Snapshot,
    ) -> Result<Written> {
        let context = &self.context;
        let rest = self.without(written).await?;
        let mut writer = Writer::new(context, &self.scratch, View::At(base.clone()));
        writer.go_on_from(&rest);
        let mut passes: Vec<(&[ManifestEntry], Option<bool>)> = Vec::new();
        if context.layout.mode == BucketMode::CrossPartition {
            // A key that moved is a retraction in one bucket and then an addition in another.
            passes.extend(written.flushes().flat_map(|f| [(f, Some(false)), (f, Some(true))]));
        } else {
            // The changelog of the `input` producer holds the rows before they were merged.
            let files =
                if written.changelog.is_empty() { &written.data } else { &written.changelog };
            passes.push((files, None));
        }
        let kept = HashSet::<_>::from_iter(rest.file_names());
        let projection = Arc::new(write_projection(context));
        for (entries, wants_additions) in passes {
            let is_needed = |entry: &&ManifestEntry| {
                !kept.contains(entry.file.name.as_str())
                    && (wants_additions != Some(false) || entry.file.may_hold_retractions())
            };
            for entry in Vec::from_iter(entries.iter().filter(is_needed)) {
                let mut reader = self.read_picked(entry, &projection)?.open().await?;
                while let Some(batch) = reader.next().await? {
                    let picked = self.mask(entry, &projection, &batch)?;
                    let wanted = match wants_additions {
                        Some(true) => &picked & &projection.additions(&batch),
                        Some(false) => &picked & &!&projection.additions(&batch),
                        None => picked,
                    };
                    writer.write(batch.filter(wanted)?).await?;
                }
            }
        }
        Ok(rest.clone().followed_by(writer.checkpoint().await?))
    }

    /// What takes a file's place.
    async fn rest(
        self: Arc<Self>,
        entry: ManifestEntry,
        is_changelog: bool,
    ) -> Result<Vec<ManifestEntry>> {
        if !self.is_picked_from(&entry).await? {
            return Ok(vec![entry]);
        }
        let (context, projection) = (&self.context, Arc::new(write_projection(&self.context)));
        let destination = Destination::for_flush(context, &self.scratch, &entry.bucket)?;
        let numbering = match is_changelog {
            true => Numbering::Counting(entry.file.min_sequence),
            false => Numbering::Constant(entry.file.max_sequence),
        };
        let mut writer = RollingWriter::new(
            Destination { is_changelog, ..destination },
            &projection,
            numbering,
        )?;
        let mut reader = FileRead::of_entry(context, &entry, &projection)?.open().await?;
        while let Some(batch) = reader.next().await? {
            let picked = self.mask(&entry, &projection, &batch)?;
            writer.write(batch.filter(!&picked)?).await?;
        }
        let files = writer.finish().await?.into_iter();
        Ok(files.map(|file| ManifestEntry { file, ..entry.clone() }).collect())
    }

    async fn is_picked_from(&self, entry: &ManifestEntry) -> Result<bool> {
        let context = &self.context;
        let may_be = match &self.picked {
            Picked::All => true,
            Picked::Hashes(hashes) => hashes.contains_key(&entry.bucket),
            Picked::Keys(keys) => {
                let stats = FileStats::load(context, vec![entry.file.schema_id]).await?;
                stats.may_match(&entry.file, &keys.hint(context))
            }
        };
        if !may_be {
            return Ok(false);
        }
        let primary_key =
            context.layout.primary_key.iter().copied().map(crate::merge::Column::Table);
        let projection = Arc::new(Projection::new(&context.layout.keys, [], primary_key));
        let mut reader = self.read_picked(entry, &projection)?.open().await?;
        while let Some(batch) = reader.next().await? {
            if self.mask(entry, &projection, &batch)?.count_set_bits() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// At least the picked rows.
    fn read_picked(&self, entry: &ManifestEntry, projection: &Arc<Projection>) -> Result<FileRead> {
        let mut read = FileRead::of_entry(&self.context, entry, projection)?;
        if let Picked::Keys(keys) = &self.picked {
            read.row_filter = Arc::new(keys.hint(&self.context));
        }
        Ok(read)
    }

    fn mask(
        &self,
        entry: &ManifestEntry,
        projection: &Projection,
        batch: &Batch,
    ) -> Result<BooleanBuffer> {
        match &self.picked {
            Picked::All => Ok(BooleanBuffer::new_set(batch.rows)),
            Picked::Keys(keys) => {
                keys.contain(&projection.select(batch, &keys.columns)?, batch.rows)
            }
            Picked::Hashes(picked) => {
                let picked = picked.get(&entry.bucket);
                let hashes = hash_rows(&batch.columns[..projection.keys], batch.rows)?.into_iter();
                Ok(hashes.map(|hash| picked.is_some_and(|p| p.contains(&(hash as u32)))).collect())
            }
        }
    }
}
