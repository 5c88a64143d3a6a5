//! Checks a changed definition against the table's files, and stores it.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::SchemaChange;
use super::evolution::Evolution;
use crate::error::{Error, Result};
use crate::format::file_index::IndexWriter;
use crate::metadata::{Context, Selection, Snapshot, snapshots};
use crate::options::TableOptions;
use crate::read::TypeChanges;
use crate::spec::{SnapshotFile, TableSchema};
use crate::table::Table;
use crate::types::Schema;
use crate::validate;
use crate::write::default_value;

pub(crate) async fn alter(mut context: Arc<Context>, changes: &[SchemaChange]) -> Result<()> {
    loop {
        let new = evolved(&context, changes).await?;
        if context.publisher.store_schema(&context, &new, changes).await? {
            return Ok(());
        }
        context = context.refreshed().await?;
    }
}

impl Table {
    /// The table as it would read after [`Catalog::alter_table`](super::Catalog), which would refuse
    /// what this refuses. Nothing is stored.
    pub async fn as_altered(&self, changes: &[SchemaChange]) -> Result<Self> {
        let context = self.data()?;
        let new = evolved(context, changes).await.map_err(|error| context.blame(error))?;
        context.with(Arc::new(new), context.dynamic_options.clone()).map(Self::of)
    }
}

fn evolved<'a>(
    context: &'a Arc<Context>,
    changes: &'a [SchemaChange],
) -> BoxFuture<'a, Result<TableSchema>> {
    Box::pin(async move {
        let old = &context.stored;
        let mut evolution = Evolution::new(old, &context.options);
        changes.iter().try_for_each(|change| evolution.apply(change))?;
        let Evolution { schema: definition, renamed_only, highest_field_id, left_out, .. } =
            evolution;
        let latest = snapshots::latest(&context.storage).await?;
        validate::check_option_change(&renamed_only, &definition, latest.is_some())?;
        validate::check(&definition)?;
        validate::check_unique_keys(Some(&old.definition), &definition)?;
        super::given::check_alteration(context, &renamed_only, &definition, latest.as_ref())
            .await?;
        check_defaults_and_indexes(&definition)?;
        check_mode_switch(
            context,
            latest.as_ref(),
            &TableOptions::new(definition.options.clone())?,
        )
        .await?;
        let time_millis = context.storage.ambient().now_millis();
        let new = TableSchema { id: old.id + 1, time_millis, definition, highest_field_id };
        context.with(Arc::new(new.clone()), context.dynamic_options.clone())?;
        let mut retyped = TypeChanges::between(&old.definition, &new.definition);
        retyped.left_out = &left_out;
        retyped.check_snapshot(context, latest.as_ref(), &cannot_change).await?;
        if let Some(column) = retyped.column_that_merges_differently(context) {
            let subject = format!("the type of `{column}`, by which rows merge,");
            require_compacted(context, latest.as_ref(), &subject).await?;
        }
        Ok(new)
    })
}

fn cannot_change(column: &str, why: Error) -> String {
    format!(
        "column `{column}` cannot change: {why}; first change the rows that hold such values, and \
         compact the table so that no file keeps them"
    )
}

pub(super) fn check_defaults_and_indexes(schema: &Schema) -> Result<()> {
    IndexWriter::new(schema, &TableOptions::new(schema.options.clone())?)?;
    schema.fields.iter().try_for_each(|field| default_value(field).map(drop))
}

/// Some modes read the same files differently, and agree only on a fully compacted table.
async fn check_mode_switch(
    context: &Context,
    latest: Option<&SnapshotFile>,
    new: &TableOptions,
) -> Result<()> {
    let old = &context.options;
    let cause = if old.deletion_vectors_enabled() != new.deletion_vectors_enabled() {
        "deletion-vectors.enabled"
    } else if old.needs_lookup() != new.needs_lookup() && context.merger.folder().is_some() {
        "changelog-producer"
    } else {
        return Ok(());
    };
    require_compacted(context, latest, &format!("'{cause}'")).await
}

async fn require_compacted(
    context: &Context,
    latest: Option<&SnapshotFile>,
    subject: &str,
) -> Result<()> {
    let buckets = Snapshot::new(context, latest.cloned()).buckets(&Selection::default()).await?;
    let is_settled = buckets.iter().all(|bucket| {
        let is_one_run = |level: i32| level > 0 && level == bucket.files[0].meta.level;
        bucket.files.iter().all(|file| {
            file.deletions.is_none()
                && (!context.layout.has_key()
                    || is_one_run(file.meta.level) && !file.meta.may_hold_retractions())
        })
    });
    if is_settled {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{subject} can change only on a fully compacted table; first run CALL sys.compact('{}')",
        context.name
    )))
}
