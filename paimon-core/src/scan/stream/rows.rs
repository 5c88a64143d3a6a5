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
use crate::lsm::TreeFile;
use crate::merge::Column;
use crate::metadata::{Context, Selection, Snapshot, manifests, net_entries};
use crate::options::ChangelogProducer;
use crate::read::{Section, SectionReader, Transitions};
use crate::scan::changes::added_sections;
use crate::scan::overwrite::{Treatment, plan_overwrite, treatment};
use crate::scan::plan::plan_sections_of;
use crate::scan::{Batches, Query, ScanRequest};
use crate::spec::{CommitKind, SnapshotFile};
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
    pub(super) async fn all(&self, snapshot: &SnapshotFile) -> Result<Changes> {
        let context = self.context;
        let Query { filter, metrics, .. } = &self.query;
        let lowest = context.lowest_level_in_changelog();
        let snapshot = Snapshot::of(context, snapshot);
        let mut entries = snapshot.entries(&self.partitions).await?;
        entries.retain(|entry| entry.file.level >= lowest && entry.bucket.bucket >= 0);
        let sections = plan_sections_of(&snapshot, entries, filter, metrics).await?;
        Ok(self.read(sections, Some(RowKind::Insert)))
    }

    pub(super) async fn changes(
        &self,
        snapshot: &SnapshotFile,
        form: ChangeForm,
    ) -> Result<Changes> {
        match treatment(self.context, snapshot).await? {
            Treatment::Ordinary => {}
            Treatment::Compare => return self.overwritten_by(snapshot).await,
            Treatment::AddedFiles => return self.added_by(snapshot, false).await,
            Treatment::PassOver => return Ok(stream::empty().boxed()),
        }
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

    async fn changed_by(&self, snapshot: &SnapshotFile, form: ChangeForm) -> Result<Changes> {
        let has_producer = self.context.options.changelog_producer() != ChangelogProducer::None;
        match snapshot.commit_kind {
            _ if has_producer => self.added_by(snapshot, true).await,
            CommitKind::Append if form != ChangeForm::AsWritten => self.transitions(snapshot).await,
            CommitKind::Append => self.added_by(snapshot, false).await,
            _ => Ok(stream::empty().boxed()),
        }
    }

    async fn added_by(&self, snapshot: &SnapshotFile, from_changelog: bool) -> Result<Changes> {
        let context = self.context;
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

    async fn transitions(&self, snapshot: &SnapshotFile) -> Result<Changes> {
        let context = self.context;
        let list = &snapshot.delta_manifest_list;
        let delta = manifests::read_list(&context.storage, list, None).await?;
        let mut added = net_entries(context, &delta, &self.partitions).await?;
        added.retain(|entry| !entry.is_delete && entry.bucket.bucket >= 0);
        let touched = Selection::of_buckets(context, added.iter().map(|entry| &entry.bucket))?;
        let live = Snapshot::of(context, snapshot).buckets(&touched).await?;
        manifests::forget(&context.storage, list);
        let names: HashSet<&str> = added.iter().map(|entry| entry.file.name.as_str()).collect();
        let mut buckets = Vec::new();
        for mut bucket in live {
            let is_added = |file: &mut TreeFile| names.contains(file.meta.name.as_str());
            let added = Vec::from_iter(bucket.files.extract_if(.., is_added));
            if !added.is_empty() {
                let output = self.reader(None);
                let after = [&bucket.files[..], &added].concat();
                buckets.push(Transitions { output, bucket, after, touched: added });
            }
        }
        Ok(self.labelled(stream::iter(buckets).flat_map(Transitions::read).boxed(), None))
    }

    async fn overwritten_by(&self, snapshot: &SnapshotFile) -> Result<Changes> {
        let query = Query { output: self.reader(None).output, ..self.query.clone() };
        let split = plan_overwrite(self.context, snapshot, &query).await?;
        Ok(self.labelled((split.open)(), None))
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
