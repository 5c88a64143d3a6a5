//! Checks a changed definition against the table's files, and stores it.

use std::sync::Arc;

use super::SchemaChange;
use super::evolution::Evolution;
use crate::error::{Error, Result};
use crate::format::file_index::IndexWriter;
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection};
use crate::metadata::{Context, Selection, live_buckets, live_entries, snapshots};
use crate::options::TableOptions;
use crate::read::FileRead;
use crate::spec::{Snapshot, TableSchema};
use crate::types::Schema;
use crate::types::convert::{from_file, rules};
use crate::validate;
use crate::write::default_value;

pub(crate) async fn alter(mut context: Arc<Context>, changes: &[SchemaChange]) -> Result<()> {
    loop {
        let old = &context.stored;
        let mut evolution = Evolution::new(old, &context.options);
        changes.iter().try_for_each(|change| evolution.apply(change))?;
        let Evolution { schema: definition, renamed_only, highest_field_id, .. } = evolution;
        let latest = snapshots::latest(&context.storage).await?;
        validate::check_option_change(&renamed_only, &definition, latest.is_some())?;
        validate::check(&definition)?;
        check_defaults_and_indexes(&definition)?;
        check_mode_switch(
            &context,
            latest.as_ref(),
            &TableOptions::new(definition.options.clone())?,
        )
        .await?;
        let time_millis = context.storage.ambient().now_millis();
        let new = TableSchema { id: old.id + 1, time_millis, definition, highest_field_id };
        let evolved = context.with(Arc::new(new.clone()), context.dynamic_options.clone())?;
        check_stored_values(&context, &evolved, latest.as_ref()).await?;
        if context.publisher.store_schema(&context, &new, changes).await? {
            return Ok(());
        }
        context = context.refreshed().await?;
    }
}

pub(super) fn check_defaults_and_indexes(schema: &Schema) -> Result<()> {
    IndexWriter::new(schema, &TableOptions::new(schema.options.clone())?)?;
    schema.fields.iter().try_for_each(|field| default_value(field).map(drop))
}

/// Reads the columns whose stored values might not convert, so that no change leaves the table
/// unreadable.
async fn check_stored_values(
    old: &Context,
    new: &Arc<Context>,
    latest: Option<&Snapshot>,
) -> Result<()> {
    let is_retyped = |column: &usize| {
        let field = &new.schema.fields[*column];
        old.schema.fields.iter().any(|old| old.id == field.id && old.data_type != field.data_type)
    };
    let retyped: Vec<usize> = new.all_columns().into_iter().filter(is_retyped).collect();
    if retyped.is_empty() {
        return Ok(());
    }
    let entries = live_entries(old, latest, &Selection::default()).await?;
    for bucket in live_buckets(old, latest, entries).await? {
        for file in bucket.files {
            let stored = old.schema_at(file.meta.schema_id).await?;
            for field in retyped.iter().map(|column| &new.schema.fields[*column]) {
                let was = stored.definition.fields.iter().find(|was| was.id == field.id);
                if was.map_or(field.data_type.nullable, |was| {
                    rules::always_reads(&was.data_type, &field.data_type)
                }) {
                    continue;
                }
                // Under the file's own schema, so that a misfit is not taken for damage.
                let own = old.with(stored.clone(), old.dynamic_options.clone())?;
                let column = was.map(|was| own.schema.index_of(&was.name)).transpose()?;
                let projection = Arc::new(Projection::new(&[], [], column.map(Column::Table)));
                let file = TreeFile { deletions: None, ..file.clone() };
                let mut reader =
                    FileRead::new(&own, &bucket.folder, file, &projection).open().await?;
                while let Some(batch) = reader.next().await? {
                    let converted = match was.zip(batch.columns.first()) {
                        Some((was, values)) => from_file(values, &was.data_type, &field.data_type),
                        None => Err(Error::invalid("rows from before it was added hold NULL")),
                    };
                    converted.map_err(|error| {
                        error.within(format_args!("column `{}` cannot change", field.name))
                    })?;
                }
            }
        }
    }
    Ok(())
}

/// Some modes read the same files differently, and agree only on a fully compacted table.
async fn check_mode_switch(
    context: &Context,
    latest: Option<&Snapshot>,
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
    let entries = live_entries(context, latest, &Selection::default()).await?;
    let is_settled = live_buckets(context, latest, entries).await?.iter().all(|bucket| {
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
        "'{cause}' can change only on a fully compacted table; first run CALL sys.compact('{}')",
        context.name
    )))
}
