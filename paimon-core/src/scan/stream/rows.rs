//! The rows that one snapshot adds to a stream.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType as ArrowType, Field as ArrowField, Int8Type, Schema};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use hashbrown::HashSet;

use super::ChangeForm;
use crate::error::Result;
use crate::lsm::sections;
use crate::merge::Column;
use crate::metadata::{
    Context, Selection, live_buckets, live_entries, manifests, net_entries, snapshots,
};
use crate::options::ChangelogProducer;
use crate::read::{Section, SectionReader, Transitions};
use crate::scan::changes::added_sections;
use crate::scan::plan::plan_sections_of;
use crate::scan::{Batches, Query, ScanRequest};
use crate::spec::{CommitKind, ManifestEntry, Snapshot};
use crate::types::RowKind;
use crate::types::columns::Batch;

pub(super) type Changes = BoxStream<'static, Result<RecordBatch>>;

pub(super) struct Rows<'a> {
    context: &'a Arc<Context>,
    query: Query,
    partitions: Selection,
}

impl<'a> Rows<'a> {
    pub(super) fn new(context: &'a Arc<Context>, request: &ScanRequest) -> Result<Self> {
        let query = Query::bind(context, request.clone())?;
        let partitions = Selection::matching(query.filter.split(&context.layout.partition).0);
        Ok(Self { context, query, partitions })
    }

    /// The table as inserts, less what a later compaction will put in the changelog.
    pub(super) async fn all(&self, snapshot: &Snapshot) -> Result<Changes> {
        let context = self.context;
        let lowest = match context.options.changelog_producer() {
            ChangelogProducer::Lookup => 1,
            ChangelogProducer::FullCompaction => context.top_level(),
            ChangelogProducer::None | ChangelogProducer::Input => 0,
        };
        let mut entries = live_entries(context, Some(snapshot), &self.partitions).await?;
        entries.retain(|entry| entry.file.level >= lowest);
        self.merged(snapshot, entries, RowKind::Insert).await
    }

    pub(super) async fn changes(&self, snapshot: &Snapshot, form: ChangeForm) -> Result<Changes> {
        let form = if self.context.layout.has_key() { form } else { ChangeForm::AsWritten };
        let changes = self.changed_by(snapshot, form).await?;
        let is_input = self.context.options.changelog_producer() == ChangelogProducer::Input;
        if form != ChangeForm::RetractionsFirst || is_input {
            return Ok(changes);
        }
        // Reading twice keeps memory flat, however large the commit.
        let again = self.changed_by(snapshot, form).await?;
        Ok(with_sign(changes, '-').chain(with_sign(again, '+')).boxed())
    }

    async fn changed_by(&self, snapshot: &Snapshot, form: ChangeForm) -> Result<Changes> {
        let (context, options) = (self.context, &self.context.options);
        let has_producer = options.changelog_producer() != ChangelogProducer::None;
        let from_changelog = match snapshot.commit_kind {
            CommitKind::Overwrite if options.streaming_read_overwrite() => {
                return self.overwritten_by(snapshot).await;
            }
            CommitKind::Overwrite
                if options.streaming_read_append_overwrite() && !context.layout.has_key() =>
            {
                false
            }
            _ if has_producer => true,
            CommitKind::Append if form != ChangeForm::AsWritten => {
                return self.transitions(snapshot).await;
            }
            CommitKind::Append => false,
            _ => return Ok(stream::empty().boxed()),
        };
        let sections =
            added_sections(context, &[snapshot], from_changelog, &self.query.filter).await?;
        // A stream never comes back to them.
        manifests::forget(&context.storage, &snapshot.delta_manifest_list);
        snapshot
            .changelog_manifest_list
            .iter()
            .for_each(|list| manifests::forget(&context.storage, list));
        Ok(self.read(sections, None))
    }

    async fn transitions(&self, snapshot: &Snapshot) -> Result<Changes> {
        let context = self.context;
        let list = &snapshot.delta_manifest_list;
        let delta = manifests::read_list(&context.storage, list, None).await?;
        let mut added = net_entries(context, delta.to_vec(), &self.partitions).await?;
        added.retain(|entry| !entry.is_delete && entry.bucket.bucket >= 0);
        let partitions = Selection::of(context, added.iter().map(|entry| &entry.bucket))?;
        let live = live_entries(context, Some(snapshot), &partitions).await?;
        manifests::forget(&context.storage, list);
        let names: HashSet<&str> = added.iter().map(|entry| entry.file.name.as_str()).collect();
        let mut buckets = Vec::new();
        for bucket in live_buckets(context, Some(snapshot), live).await? {
            let (added, earlier): (Vec<_>, _) =
                bucket.files.into_iter().partition(|file| names.contains(file.meta.name.as_str()));
            if !added.is_empty() {
                let output = self.reader(None);
                buckets.push(Transitions { output, folder: bucket.folder, earlier, added });
            }
        }
        Ok(self.labelled(stream::iter(buckets).flat_map(Transitions::read).boxed(), None))
    }

    /// Deletes of the replaced rows, and then inserts of the new ones.
    async fn overwritten_by(&self, snapshot: &Snapshot) -> Result<Changes> {
        let table = &self.context.storage;
        let delta = manifests::read_list(table, &snapshot.delta_manifest_list, None).await?;
        let entries = net_entries(self.context, delta.to_vec(), &self.partitions).await?;
        let (old, new): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.is_delete);
        let inserts = self.merged(snapshot, new, RowKind::Insert).await?;
        if old.is_empty() {
            return Ok(inserts);
        }
        let before = snapshots::read(table, snapshot.id - 1).await?;
        Ok(self.merged(&before, old, RowKind::Delete).await?.chain(inserts).boxed())
    }

    async fn merged(
        &self,
        snapshot: &Snapshot,
        mut entries: Vec<ManifestEntry>,
        kind: RowKind,
    ) -> Result<Changes> {
        let (context, Query { filter, metrics, .. }) = (self.context, &self.query);
        entries.retain(|entry| entry.bucket.bucket >= 0);
        if !context.hides_level_0() || entries.iter().all(|entry| entry.file.level > 0) {
            let planned =
                plan_sections_of(context, Some(snapshot), entries, filter, metrics).await?;
            return Ok(self.read(planned, Some(kind)));
        }
        // Batch reads wait for level 0 to be compacted, but a stream will not hear of it again.
        let mut planned = Vec::new();
        for bucket in live_buckets(context, Some(snapshot), entries).await? {
            planned.extend(
                sections(bucket.files).into_iter().map(|files| Section::new(&bucket.folder, files)),
            );
        }
        Ok(self.read(planned, Some(kind)))
    }

    /// With no `kind`, each record has its own and retractions are kept.
    fn read(&self, sections: Vec<Section>, kind: Option<RowKind>) -> Changes {
        self.labelled(Arc::new(self.reader(kind)).read(sections), kind)
    }

    fn reader(&self, kind: Option<RowKind>) -> SectionReader {
        let mut reader = self.query.reader(self.context);
        reader.output.extend(kind.is_none().then_some(Column::Kind));
        reader
    }

    fn labelled(&self, batches: Batches, kind: Option<RowKind>) -> Changes {
        let first = Arc::new(ArrowField::new(RowKind::COLUMN, ArrowType::Utf8View, false));
        let schema = Arc::new(Schema::new(
            [&[first], &self.query.schema(self.context).fields()[..]].concat(),
        ));
        let labelled = move |batch: Result<Batch>| {
            let Batch { mut columns, rows } = batch?;
            let kinds: StringViewArray = match columns.pop_if(|_| kind.is_none()) {
                Some(bytes) => {
                    let text =
                        |byte: &i8| RowKind::from_byte(*byte).map(|kind| Some(kind.as_str()));
                    bytes
                        .as_primitive::<Int8Type>()
                        .values()
                        .iter()
                        .map(text)
                        .collect::<Result<_>>()?
                }
                None => std::iter::repeat_n(kind.map(RowKind::as_str), rows).collect(),
            };
            columns.insert(0, Arc::new(kinds) as ArrayRef);
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        };
        without_empty(batches.map(labelled))
    }
}

fn with_sign(changes: Changes, sign: char) -> Changes {
    without_empty(changes.map(move |batch| {
        let batch = batch?;
        let kinds = batch.column(0).as_string_view();
        let keep = BooleanArray::from_unary(kinds, |kind| kind.starts_with(sign));
        Ok(filter_record_batch(&batch, &keep)?)
    }))
}

fn without_empty(changes: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Changes {
    changes.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).boxed()
}
