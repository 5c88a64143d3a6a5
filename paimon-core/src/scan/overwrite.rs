//! The changes of a commit that replaced rows: an overwrite, or an edit of an append table.
//!
//! Such a commit has no changelog. Its changes are `-D` for each row that it removed, and then `+I`
//! for each that it added. A row that it only wrote again is neither, so a sort changes nothing.

use std::sync::Arc;

use arrow::array::Int8Array;
use futures::{StreamExt, TryStreamExt, stream};

use super::diff::{buckets, identities, remove_common};
use super::plan::plan_sections_of;
use super::{Batches, Query, Split};
use crate::error::{Error, Result};
use crate::merge::Column;
use crate::metadata::{Context, Selection, Snapshot, manifests, net_entries, snapshots};
use crate::read::{Section, SectionReader, Surplus};
use crate::spec::{CommitKind, ManifestEntry, SnapshotFile};
use crate::types::RowKind;
use crate::types::columns::Batch;

/// What a reader of changes makes of a commit.
#[derive(PartialEq, Eq)]
pub(super) enum Treatment {
    /// Its changelog, or the files that it appended.
    Ordinary,
    /// [`plan_overwrite`].
    Compare,
    /// The files that it added, and no word of the rows that it removed.
    AddedFiles,
    PassOver,
}

pub(super) async fn treatment(context: &Context, commit: &SnapshotFile) -> Result<Treatment> {
    let (options, has_key) = (&context.options, context.layout.has_key());
    let is_overwrite = commit.commit_kind == CommitKind::Overwrite;
    let for_append = options.streaming_read_append_overwrite().filter(|_| !has_key);
    Ok(match (for_append, options.streaming_read_overwrite()) {
        (Some(true), _) if is_overwrite => Treatment::AddedFiles,
        (Some(false), _) | (_, Some(false)) if is_overwrite => Treatment::PassOver,
        _ if is_overwrite => Treatment::Compare,
        (None, None) if !has_key && appends_and_removes(context, commit).await? => {
            Treatment::Compare
        }
        _ => Treatment::Ordinary,
    })
}

/// Older releases of Java Paimon commit Spark's edits of an append table as `APPEND`.
pub(super) async fn appends_and_removes(context: &Context, commit: &SnapshotFile) -> Result<bool> {
    if commit.commit_kind != CommitKind::Append {
        return Ok(false);
    }
    let has_vectors = context.options.deletion_vectors_enabled() && commit.index_manifest.is_some();
    Ok(removes_files(context, commit).await?
        || has_vectors
            && snapshots::find(&context.storage, commit.id - 1)
                .await?
                .is_some_and(|before| before.index_manifest != commit.index_manifest))
}

async fn removes_files(context: &Context, commit: &SnapshotFile) -> Result<bool> {
    let (list, size) = (&commit.delta_manifest_list, commit.delta_manifest_list_size);
    Ok(manifests::read_list(&context.storage, list, size).await?.iter().any(|m| m.deleted > 0))
}

/// One split, whose removed rows come first: a key may have moved to another bucket. They are left
/// out unless the query's last column is [`Column::Kind`].
pub(super) async fn plan_overwrite(
    context: &Arc<Context>,
    commit: &SnapshotFile,
    query: &Query,
) -> Result<Split> {
    let before = Snapshot::new(context, snapshot_before(context, commit).await?);
    let after = Snapshot::of(context, commit);
    let [mut old, new] = replaced_files(&before, &after, commit, query).await?;
    // A stream has heard of only some of the rows that await their changelog, so both the rows that
    // it has for certain and those are deleted, and none stands for a new one.
    let lowest = context.lowest_level_in_changelog();
    let unsettled = Vec::from_iter(old.extract_if(.., |entry| entry.file.level < lowest));
    let is_comparable = unsettled.is_empty();
    let plan = |snapshot, files| plan_sections_of(snapshot, files, &query.filter, &query.metrics);
    let old = [plan(&before, old).await?, plan(&before, unsettled).await?].concat();
    let sides = [old, plan(&after, new).await?];
    // Rows are compared as wholes, so that the choice of columns does not decide which have changed.
    let whole = context.all_columns().into_iter().map(Column::Table);
    Ok(compared(context, query, sides, is_comparable.then(|| whole.collect())))
}

/// The old rows and then the new, less those that cancel by their `columns`, if there are such.
pub(super) fn compared(
    context: &Arc<Context>,
    query: &Query,
    sides: [Vec<Section>; 2],
    columns: Option<Vec<Column>>,
) -> Split {
    let rows = sides.iter().flatten().flat_map(|s| &s.files).map(|file| file.meta.rows).sum();
    let (mut reader, is_comparable) = (query.reader(context), columns.is_some());
    let has_kinds = reader.output.pop_if(|column| *column == Column::Kind).is_some();
    let whole = Arc::new(SectionReader { output: columns.unwrap_or_default(), ..reader.clone() });
    let reader = Arc::new(reader);
    let overwrite = Arc::new(Overwrite { reader, whole, sides, is_comparable, has_kinds });
    Split::new(rows, move || stream::once(overwrite.clone().read()).try_flatten().boxed())
}

async fn snapshot_before(context: &Context, commit: &SnapshotFile) -> Result<Option<SnapshotFile>> {
    let before = snapshots::find(&context.storage, commit.id - 1).await?;
    if before.is_some() || commit.id == 1 {
        return Ok(before);
    }
    if !context.options.deletion_vectors_enabled() && !removes_files(context, commit).await? {
        // It only filled empty partitions.
        return Ok(None);
    }
    Err(Error::not_found(format!(
        "the rows that snapshot {} replaced have expired; start from the table's rows again, or set \
         'streaming-read-overwrite' to false to pass over it",
        commit.id
    )))
}

/// The files in which the two snapshots differ, with those that are merged with them.
async fn replaced_files(
    before: &Snapshot,
    after: &Snapshot,
    commit: &SnapshotFile,
    query: &Query,
) -> Result<[Vec<ManifestEntry>; 2]> {
    let context = after.context();
    let selection = Selection::matching(query.filter.split(&context.layout.partition).0);
    let (old, mut new) = match before.file() {
        Some(_) => futures::try_join!(before.entries(&selection), after.entries(&selection))?,
        None => {
            let delta = manifests::read_list(&context.storage, &commit.delta_manifest_list, None);
            (Vec::new(), net_entries(context, &delta.await?, &selection).await?)
        }
    };
    new.retain(|entry| !entry.is_delete);
    let stands_alone = !context.layout.has_key() && !context.options.data_evolution_enabled();
    let mut replaced = [Vec::new(), Vec::new()];
    for (id, mut bucket) in buckets([(before, old), (after, new)]).await? {
        if stands_alone {
            remove_common(&mut bucket.files);
        }
        if id.bucket < 0 || identities(&bucket.files[0]) == identities(&bucket.files[1]) {
            continue;
        }
        bucket.add_entries(&id, &mut replaced);
    }
    Ok(replaced)
}

struct Overwrite {
    reader: Arc<SectionReader>,
    /// Gives the columns by which rows are compared.
    whole: Arc<SectionReader>,
    /// The old rows and the new.
    sides: [Vec<Section>; 2],
    is_comparable: bool,
    has_kinds: bool,
}

impl Overwrite {
    async fn read(self: Arc<Self>) -> Result<Batches> {
        let read = |side: usize| self.whole.read(self.sides[side].clone());
        let [removed, added] = match self.is_comparable && !self.sides.iter().any(Vec::is_empty) {
            true => Surplus::between([read(0), read(1)]).await?,
            false => [Surplus::All, Surplus::All],
        };
        let added = self.select(added, 1);
        if !self.has_kinds {
            return Ok(added);
        }
        let removed = self.select(removed, 0);
        Ok(with_kind(removed, RowKind::Delete).chain(with_kind(added, RowKind::Insert)).boxed())
    }

    fn select(&self, surplus: Surplus, side: usize) -> Batches {
        let sections = self.sides[side].clone();
        match surplus {
            Surplus::None => stream::empty().boxed(),
            Surplus::All => self.reader.read(sections),
            Surplus::These(rows) => {
                let output = [&self.whole.output[..], &self.reader.output].concat();
                let reader = Arc::new(SectionReader { output, ..(*self.reader).clone() });
                rows.select(reader.read(sections), self.whole.output.len())
            }
        }
    }
}

fn with_kind(batches: Batches, kind: RowKind) -> Batches {
    let label = move |mut batch: Batch| {
        batch.columns.push(Arc::new(Int8Array::from_value(kind as i8, batch.rows)));
        batch
    };
    batches.map_ok(label).boxed()
}
