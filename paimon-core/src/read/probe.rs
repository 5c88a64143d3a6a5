//! Finds the rows of some keys, reading only the pages that may hold them.

use std::sync::Arc;

use futures::TryStreamExt;
use hashbrown::{HashMap, HashSet};

use super::key_filters::KeyFilters;
use super::{Keys, Section, SectionReader, SharedMetrics};
use crate::error::Result;
use crate::lsm::sections;
use crate::merge::Column;
use crate::metadata::{Context, FileStats, LiveBucket, Selection, Snapshot};
use crate::predicate::Filter;
use crate::runtime::{cores, in_parallel};
use crate::types::columns::Batch;

pub(crate) struct Probe {
    context: Arc<Context>,
    pub keys: Arc<Keys>,
    /// Read after the keys' own columns. With [`Column::Kind`], retractions are found too.
    values: Vec<Column>,
    pub metrics: SharedMetrics,
}

/// Merged rows of one bucket: the keys' columns, and then the probe's values.
pub(crate) struct Found {
    /// Its place among the buckets that were probed.
    pub bucket: usize,
    pub rows: Batch,
    /// Of each row's key.
    pub ranks: Vec<u32>,
}

impl Snapshot {
    /// The buckets of the partitions that can have some of the keys.
    pub(crate) async fn buckets_for(&self, keys: &Keys) -> Result<Vec<LiveBucket>> {
        self.buckets(&Selection::matching(keys.partition_filter(self.context()))).await
    }
}

impl Probe {
    pub(crate) fn new(
        context: &Arc<Context>,
        keys: impl Into<Arc<Keys>>,
        values: impl IntoIterator<Item = Column>,
    ) -> Self {
        let (keys, values) = (keys.into(), values.into_iter().collect());
        Self { context: context.clone(), keys, values, metrics: SharedMetrics::default() }
    }

    /// In the order of the buckets.
    pub(crate) async fn read(&self, buckets: &[LiveBucket]) -> Result<Vec<Found>> {
        if self.keys.is_empty() {
            return Ok(Vec::new());
        }
        let (context, hint) = (&self.context, self.keys.hint(&self.context));
        let planned = self.plan(buckets, &hint).await?;
        let filters = KeyFilters::new(context, &self.keys, planned.len())?.map(Arc::new);
        let output = self.keys.columns.iter().copied().map(Column::Table);
        let reader = SectionReader {
            output: output.chain(self.values.iter().copied()).collect(),
            hint,
            metrics: self.metrics.clone(),
            ..SectionReader::new(context, &[])
        };
        let job = |(bucket, section)| {
            search(reader.clone(), self.keys.clone(), filters.clone(), bucket, section)
        };
        let mut jobs = Vec::from_iter(planned.into_iter().map(job));
        // A point read is over before another thread could help.
        let own = jobs.pop_if(|_| self.keys.batch.rows == 1);
        let own = async { futures::future::OptionFuture::from(own).await.transpose() };
        let (own, others) = futures::try_join!(own, in_parallel(jobs, cores() * 4))?;
        Ok(others.into_iter().chain(own).flatten().collect())
    }

    async fn plan(&self, buckets: &[LiveBucket], hint: &Filter) -> Result<Vec<(usize, Section)>> {
        let layout = &self.context.layout;
        let schema_ids = buckets.iter().flat_map(|b| &b.files).map(|file| file.meta.schema_id);
        let stats = FileStats::load(&self.context, schema_ids.collect()).await?;
        // Equal floats can hash differently.
        let bucket_keys = (self.keys.select(&layout.bucket_keys)).filter(|keys| {
            keys.iter().all(|k| !k.data_type().is_floating() && k.null_count() == 0)
        });
        let (mut planned, mut wanted) = (Vec::new(), HashMap::<i32, HashSet<i32>>::new());
        for (place, bucket) in buckets.iter().enumerate() {
            let count = bucket.total_buckets;
            if let Some(keys) = bucket_keys.as_ref().filter(|_| count > 1)
                && !wanted.contains_key(&count)
            {
                let numbers = layout.buckets(keys, self.keys.batch.rows, count)?;
                wanted.insert(count, numbers.into_iter().collect());
            }
            let is_wanted = wanted.get(&count).is_none_or(|all| all.contains(&bucket.id.bucket));
            let files = bucket.files.iter().filter(|file| {
                (is_wanted || !stats.has_same_types(&file.meta, &layout.bucket_keys))
                    && stats.may_match(&file.meta, hint)
            });
            let section = |files| (place, Section::new(&bucket.folder, files));
            planned.extend(sections(files.cloned().collect()).into_iter().map(section));
        }
        Ok(planned)
    }
}

async fn search(
    mut reader: SectionReader,
    keys: Arc<Keys>,
    filters: Option<Arc<KeyFilters>>,
    bucket: usize,
    mut section: Section,
) -> Result<Vec<Found>> {
    if let Some(filters) = filters {
        reader.hint = keys.only(filters.narrow(&mut section).await?)?.hint(&reader.context);
    }
    let sections = Vec::from_iter(Some(section).filter(|section| !section.files.is_empty()));
    let (mut batches, mut found) = (Arc::new(reader).read(sections), Vec::new());
    while let Some(batch) = batches.try_next().await? {
        let ranks = keys.find(&batch.columns[..keys.columns.len()], batch.rows)?;
        let (rows, ranks): (Vec<u32>, Vec<u32>) =
            (0..).zip(ranks).filter_map(|(row, rank)| Some((row, rank?))).unzip();
        if !rows.is_empty() {
            found.push(Found { bucket, rows: batch.take(rows)?.detached(), ranks });
        }
    }
    Ok(found)
}
