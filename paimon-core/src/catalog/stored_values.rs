//! Refuses a change of type under which a stored value would read as another, or not at all.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::lsm::TreeFile;
use crate::merge::{Column, Projection};
use crate::metadata::{Context, Selection, live_buckets, live_entries};
use crate::read::FileRead;
use crate::spec::Snapshot;
use crate::types::convert::rules::always_keeps;
use crate::types::convert::{check_unchanged, from_file};
use crate::types::{DataType, Field, Schema};

/// A column whose type or nullability changes.
pub(super) struct Retyped<'a> {
    /// In the old schema.
    position: usize,
    old: &'a DataType,
    pub new: &'a Field,
}

pub(super) fn retyped<'a>(old: &'a Schema, new: &'a Schema) -> Vec<Retyped<'a>> {
    let change = |(position, old): (usize, &'a Field)| {
        let is_changed = |new: &&Field| new.id == old.id && new.data_type != old.data_type;
        Some(Retyped { position, old: &old.data_type, new: new.fields.iter().find(is_changed)? })
    };
    old.fields.iter().enumerate().filter_map(change).collect()
}

impl Retyped<'_> {
    /// Whether a key's records could merge to another row although each keeps its value: a sum may
    /// outgrow the type, and text does not sort as numbers do.
    pub(super) fn may_merge_differently(&self, table: &Context) -> bool {
        let (old, new, merger) = (self.old, &self.new.data_type, &table.merger);
        let computes = merger.folder().is_some_and(|folder| folder.computes(self.position));
        table.layout.has_key()
            && (computes && old.kind != new.kind && !always_keeps(old, new)
                || merger.orders_by(self.position) && old.kind.is_text() != new.kind.is_text())
    }

    /// Whether a file that has the column as `stored` need not be read.
    fn is_safe(&self, stored: Option<&DataType>) -> bool {
        let new = &self.new.data_type;
        stored.map_or(new.nullable, |stored| {
            stored == new || always_keeps(stored, new) && always_keeps(stored, self.old)
        })
    }
}

/// Old files are cast straight from their own type, so each is compared as it reads now and as it
/// would read. `left_out` is as for [`check_unchanged`].
pub(super) async fn check_stored_values(
    table: &Context,
    latest: Option<&Snapshot>,
    changes: &[Retyped<'_>],
    left_out: &[i32],
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let entries = live_entries(table, latest, &Selection::default()).await?;
    for bucket in live_buckets(table, latest, entries).await? {
        for file in bucket.files {
            let schema = table.schema_at(file.meta.schema_id).await?;
            for change in changes {
                let (fields, new) = (&schema.definition.fields, &change.new.data_type);
                let column = fields.iter().position(|field| field.id == change.new.id);
                let stored = column.map(|column| &fields[column].data_type);
                if change.is_safe(stored) && (stored.is_none() || left_out.is_empty()) {
                    continue;
                }
                let blame = |error: Error| {
                    error.within(format_args!("column `{}` cannot change", change.new.name))
                };
                // Under the file's own schema, so that a misfit is not taken for damage.
                let own = table.with(schema.clone(), table.dynamic_options.clone())?;
                let projection = Arc::new(Projection::new(&[], [], column.map(Column::Table)));
                let file = TreeFile { deletions: None, ..file.clone() };
                let mut reader =
                    FileRead::new(&own, &bucket.folder, file, &projection).open().await?;
                while let Some(batch) = reader.next().await? {
                    let Some((stored, values)) = stored.zip(batch.columns.first()) else {
                        return Err(blame(Error::invalid(
                            "rows from before it was added hold NULL",
                        )));
                    };
                    let after = from_file(values, stored, new).map_err(blame)?;
                    // Java lets a column take a type as which its files cannot be read.
                    let now = from_file(values, stored, change.old).ok();
                    let before =
                        now.as_ref().map_or((values, &stored.kind), |now| (now, &change.old.kind));
                    check_unchanged(before, (&after, &new.kind), left_out).map_err(blame)?;
                }
            }
        }
    }
    Ok(())
}
