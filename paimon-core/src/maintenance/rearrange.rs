//! Replaces some partitions with their own rows, which is all that a rescale takes.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::stream::BoxStream;

use crate::commit::{Author, Guard, Replace, RowsCommit};
use crate::compact::{Compactor, settled};
use crate::error::{Error, Result};
use crate::lsm::sections;
use crate::merge::Column;
use crate::metadata::{BucketMode, Context, Selection};
use crate::read::{Section, SectionReader};
use crate::spec::BATCH_IDENTIFIER;
use crate::storage::Scratch;
use crate::types::columns::Batch;
use crate::write::{View, Writer, write_projection};

/// Commits only if no other writer changes the partitions meanwhile.
pub(super) struct Rearrangement {
    context: Arc<Context>,
    guard: Guard,
    /// Of each partition.
    pub sections: Vec<Vec<Section>>,
    scratch: Arc<Scratch>,
    pub writer: Writer,
}

/// Lays partitions out in `count` buckets; by default as many as the `bucket` option says.
pub(crate) async fn rescale(
    context: &Arc<Context>,
    partitions: Selection,
    count: Option<i64>,
) -> Result<()> {
    let BucketMode::Fixed(configured) = context.layout.mode else {
        return Err(Error::invalid("only a table with a fixed 'bucket' can be rescaled"));
    };
    let count = count.unwrap_or(configured.into());
    if !(1..=i32::MAX.into()).contains(&count) {
        return Err(Error::invalid(format!("{count} is not a number of buckets")));
    }
    let mut options = context.dynamic_options.clone();
    options.insert("bucket".to_owned(), count.to_string());
    let mut job =
        Rearrangement::begin(&context.with(context.stored.clone(), options)?, partitions).await?;
    let mut batches = job.read(job.sections.concat());
    while let Some(batch) = batches.try_next().await? {
        job.writer.write(batch).await?;
    }
    job.commit().await
}

impl Rearrangement {
    pub(super) async fn begin(context: &Arc<Context>, partitions: Selection) -> Result<Self> {
        context.check_writable()?;
        let guard = Guard::on_partitions(settled(context, &partitions).await?, partitions);
        if !Arc::ptr_eq(&context.refreshed().await?, context) {
            return Err(Error::conflict("its definition changed meanwhile"));
        }
        let mut buckets = guard.read.buckets(&guard.partitions).await?;
        buckets.sort_by(|left, right| left.id.cmp(&right.id));
        let sections_of = |bucket: &crate::metadata::LiveBucket| {
            let groups = match context.layout.has_key() {
                true => sections(bucket.files.clone()),
                false => bucket.files.chunks(1).map(<[_]>::to_vec).collect(),
            };
            groups.into_iter().map(|files| Section::new(&bucket.folder, files)).collect::<Vec<_>>()
        };
        let partitions = buckets.chunk_by(|left, right| left.id.partition == right.id.partition);
        let scratch = Arc::new(Scratch::new(&context.storage));
        Ok(Self {
            sections: partitions
                .map(|buckets| buckets.iter().flat_map(sections_of).collect())
                .collect(),
            writer: Writer::new(context, &scratch, View::Replacing),
            context: context.clone(),
            guard,
            scratch,
        })
    }

    /// The live rows, as the writer takes them.
    pub(super) fn read(&self, sections: Vec<Section>) -> BoxStream<'static, Result<Batch>> {
        use futures::StreamExt;
        let projection = write_projection(&self.context);
        let output: Vec<Column> = projection.columns.clone();
        let reader = Arc::new(SectionReader { output, ..SectionReader::new(&self.context, &[]) });
        reader.read(sections).map(move |batch| projection.without_retractions(batch?)).boxed()
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        if self.sections.is_empty() {
            return Ok(());
        }
        let (context, written) = (&self.context, self.writer.checkpoint().await?);
        let author = Author::new(context, BATCH_IDENTIFIER);
        let mut commit = RowsCommit::new(
            context,
            written,
            Replace::These(self.guard.partitions.clone()),
            Some(&self.scratch),
        );
        commit.guard = Some(self.guard);
        commit.run(&author).await?;
        Compactor::default().after_commit(context, &author, &commit.written.data, false).await
    }
}
