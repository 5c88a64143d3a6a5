//! Changes to a table's definition.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::metadata::{Context, Selection, live_buckets, live_entries, schemas, snapshots};
use crate::options::TableOptions;
use crate::spec::{Snapshot, TableSchema};
use crate::types::Schema;
use crate::validate;
use crate::write::default_value;

/// One change to a table's definition.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum SchemaChange {
    /// Sets a table option.
    SetOption {
        /// The option.
        key: String,
        /// Its new value.
        value: String,
    },
    /// Gives an option its default again.
    RemoveOption {
        /// The option.
        key: String,
    },
    /// Sets or removes the value that replaces nulls in rows written from now on.
    SetDefault {
        /// The column.
        column: String,
        /// The value as text.
        value: Option<String>,
    },
}

pub(super) async fn alter(mut context: Arc<Context>, changes: &[SchemaChange]) -> Result<()> {
    loop {
        let old = &context.stored;
        let mut definition = old.definition.clone();
        changes.iter().try_for_each(|change| change.apply(&mut definition))?;
        let latest = snapshots::latest(&context.storage).await?;
        validate::check_option_change(&old.definition, &definition, latest.is_some())?;
        validate::check(&definition)?;
        check_defaults(&definition)?;
        check_mode_switch(
            &context,
            latest.as_ref(),
            &TableOptions::new(definition.options.clone())?,
        )
        .await?;
        let time_millis = context.storage.ambient().now_millis();
        let new = TableSchema { id: old.id + 1, time_millis, definition, ..**old };
        if schemas::create(&context.storage, &new).await? {
            return Ok(());
        }
        context = context.refreshed().await?;
    }
}

pub(super) fn check_defaults(schema: &Schema) -> Result<()> {
    schema.fields.iter().try_for_each(|field| default_value(field).map(drop))
}

impl SchemaChange {
    fn apply(&self, schema: &mut Schema) -> Result<()> {
        match self {
            Self::SetOption { key, value } => {
                drop(schema.options.insert(key.clone(), value.clone()))
            }
            Self::RemoveOption { key } => drop(schema.options.remove(key)),
            Self::SetDefault { column, value } => {
                let position = schema.index_of(column)?;
                schema.fields[position].default_value = value.clone();
            }
        }
        Ok(())
    }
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
