//! Refuses a change of type under which a stored value would read as another, or not at all.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::FileRead;
use crate::error::{Error, Result};
use crate::merge::{Column, Projection};
use crate::metadata::{Context, LiveBucket, Selection, Snapshot};
use crate::spec::{ManifestEntry, SnapshotFile};
use crate::types::convert::rules::always_keeps;
use crate::types::convert::{check_unchanged, from_file};
use crate::types::{DataType, Field, Schema};

/// The columns whose type or nullability differs between two schemas.
pub(crate) struct TypeChanges<'a> {
    columns: Vec<Retyped<'a>>,
    /// The ids of the fields that a new `ROW` type lacks although nobody dropped them.
    pub left_out: &'a [i32],
}

struct Retyped<'a> {
    /// In the old schema.
    position: usize,
    old: &'a DataType,
    new: &'a Field,
}

/// Words the refusal, from a column's name and what is wrong with its values.
type Refusal<'a> = &'a (dyn Fn(&str, Error) -> String + Sync);

impl<'a> TypeChanges<'a> {
    pub(crate) fn between(old: &'a Schema, new: &'a Schema) -> Self {
        let change = |(position, old): (usize, &'a Field)| {
            let is_changed = |new: &&Field| new.id == old.id && new.data_type != old.data_type;
            let new = new.fields.iter().find(is_changed)?;
            Some(Retyped { position, old: &old.data_type, new })
        };
        Self { columns: old.fields.iter().enumerate().filter_map(change).collect(), left_out: &[] }
    }

    /// A column by which a key's records could merge to another row although each keeps its value:
    /// a sum may outgrow the type, and text does not sort as numbers do. `table` has the old schema.
    pub(crate) fn column_that_merges_differently(&self, table: &Context) -> Option<&'a str> {
        let differs = |column: &&Retyped| {
            let (old, new, merger) = (column.old, &column.new.data_type, &table.merger);
            let computes = merger.folder().is_some_and(|folder| folder.computes(column.position));
            computes && old.kind != new.kind && !always_keeps(old, new)
                || merger.orders_by(column.position) && old.kind.is_text() != new.kind.is_text()
        };
        let column = self.columns.iter().find(differs).filter(|_| table.layout.has_key())?;
        Some(&column.new.name)
    }

    pub(crate) async fn check_snapshot(
        &self,
        table: &Context,
        snapshot: Option<&SnapshotFile>,
        refusal: Refusal<'_>,
    ) -> Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        let entries =
            Snapshot::new(table, snapshot.cloned()).entries(&Selection::default()).await?;
        self.check_files(table, &entries, refusal).await
    }

    /// A file is cast straight from its own type, so it is read under both schemas and compared.
    pub(crate) async fn check_files(
        &self,
        table: &Context,
        entries: &[ManifestEntry],
        refusal: Refusal<'_>,
    ) -> Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        let added = entries.iter().filter(|entry| !entry.is_delete).cloned().collect();
        for bucket in LiveBucket::group(table, added)? {
            for file in bucket.files {
                let schema = table.schema_at(file.meta.schema_id).await?;
                for change in &self.columns {
                    let fields = &schema.definition.fields;
                    let column = fields.iter().position(|field| field.id == change.new.id);
                    let stored = column.map(|column| &fields[column].data_type);
                    if change.is_safe(stored) && (stored.is_none() || self.left_out.is_empty()) {
                        continue;
                    }
                    // Under the file's own schema, so that a misfit is not taken for damage.
                    let own = table.with(schema.clone(), table.dynamic_options.clone())?;
                    let projection = Arc::new(Projection::new(&[], [], column.map(Column::Table)));
                    let read = FileRead::new(&own, &bucket.folder, file.clone(), &projection);
                    let mut reader = read.open().await?;
                    while let Some(batch) = reader.next().await? {
                        let checked = match stored.zip(batch.columns.first()) {
                            Some((stored, values)) => change.check(values, stored, self.left_out),
                            None => Err(Error::invalid("rows from before it was added hold NULL")),
                        };
                        checked.map_err(|why| {
                            Error::new(why.kind(), refusal(&change.new.name, why))
                        })?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Retyped<'_> {
    /// Whether a file that has the column as `stored` need not be read.
    fn is_safe(&self, stored: Option<&DataType>) -> bool {
        let new = &self.new.data_type;
        stored.map_or(new.nullable, |stored| {
            stored == new || always_keeps(stored, new) && always_keeps(stored, self.old)
        })
    }

    fn check(&self, values: &ArrayRef, stored: &DataType, left_out: &[i32]) -> Result<()> {
        let after = from_file(values, stored, &self.new.data_type)?;
        // Java lets a column take a type as which its files cannot be read.
        let now = from_file(values, stored, self.old).ok();
        let before = now.as_ref().map_or((values, &stored.kind), |now| (now, &self.old.kind));
        check_unchanged(before, (&after, self.new.kind()), left_out)
    }
}
